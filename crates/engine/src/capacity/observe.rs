//! Reads groups from EKS and Auto Scaling, and rejected updates from CloudTrail.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use jiff::Timestamp;
use remediator_core::capacity::{
    ClusterNodes, Group, GroupId, Node, NodeCounts, REQUEST_TTL, RegionNodes, ScaleRequest, UPDATE_CALL, Update,
};
use remediator_core::ids::InstanceId;
pub(super) use remediator_core::kubernetes::access::cluster_arn;
use remediator_core::scope::{Scope, short_name};
use remediator_core::tags::SCHEDULE;

use super::api::CapacityApi;
use crate::{AwsError, Context, Error};

/// EKS lists updates in no order, so each must be read. With more than this, `modifiedAt` may rule them all out.
const MAX_UPDATES_TO_DESCRIBE: usize = 20;
/// Concurrent calls to EKS for one cluster or one node group.
pub(super) const EKS_CONCURRENCY: usize = 4;

/// Used in place of a group's ARN, which has a generated id, if the group could not be read.
pub(super) fn placeholder_arn(scope: &Scope, id: &GroupId) -> String {
    match id {
        GroupId::Nodegroup { .. } => scope.arn("eks", format!("nodegroup/{id}")),
        GroupId::Asg(name) => scope.asg_arn(name),
    }
}

/// The group with its tags. A node group's Auto Scaling group is not read.
pub(super) async fn describe_group(aws: &impl CapacityApi, id: &GroupId) -> Result<Option<Group>, AwsError> {
    match id {
        GroupId::Nodegroup { cluster, name } => {
            let (nodegroup, tags) = try_join!(aws.nodegroup(cluster, name), aws.cluster_tags(cluster))?;
            Ok(Some(Group::from_nodegroup(id.clone(), nodegroup, &tags)))
        }
        GroupId::Asg(name) => Ok(aws.asgs(Some(name)).await?.pop().map(Group::from_asg)),
    }
}

/// Everything that a resize depends on. `None` if there is no such group.
pub(super) async fn read_group(aws: &impl CapacityApi, id: &GroupId) -> Result<Option<Group>, AwsError> {
    let Some(group) = AwsError::ignore_not_found(describe_group(aws, id).await)?.flatten() else { return Ok(None) };
    add_asg(aws, group).await.map(Some)
}

/// Reads a node group's Auto Scaling group.
pub(super) async fn add_asg(aws: &impl CapacityApi, group: Group) -> Result<Group, AwsError> {
    let asg = match &group.asg_name {
        Some(name) if group.id.is_nodegroup() => aws.asgs(Some(name)).await?.pop(),
        _ => None,
    };
    Ok(group.with_asg(asg))
}

/// The group with this ARN, and not a later one of the same name.
pub(super) async fn read_by_arn(aws: &impl CapacityApi, arn: &str) -> Result<Option<Group>, AwsError> {
    let Some(id) = GroupId::parse(arn) else { return Ok(None) };
    Ok(read_group(aws, &id).await?.filter(|group| group.arn == arn))
}

/// The name of an Auto Scaling group can look like `CLUSTER/GROUP`.
pub(super) async fn read_by_name(aws: &impl CapacityApi, name: &str) -> Result<Option<Group>, AwsError> {
    let Some(id) = GroupId::parse(name) else { return Ok(None) };
    match read_group(aws, &id).await? {
        None if id.is_nodegroup() && !name.starts_with("arn:") => read_group(aws, &GroupId::Asg(name.into())).await,
        found => Ok(found),
    }
}

pub(super) async fn group_nodes(aws: &impl CapacityApi, group: &Group) -> Result<Vec<Node>, AwsError> {
    let ids: Vec<_> = group.instances().iter().map(|instance| instance.id.clone()).collect();
    nodes_with_volumes(aws, &ids).await
}

pub(super) async fn nodes_with_volumes(aws: &impl CapacityApi, ids: &[InstanceId]) -> Result<Vec<Node>, AwsError> {
    let mut nodes = aws.nodes_by_id(ids).await?;
    add_volume_tags(aws, nodes.iter_mut().collect()).await.map(|()| nodes)
}

pub(super) async fn cluster_nodes(aws: &impl CapacityApi, cluster: &str) -> Result<ClusterNodes, AwsError> {
    let mut nodes = ClusterNodes::default();
    for filter in ClusterNodes::filters(cluster) {
        aws.nodes(&filter, |node| nodes.add(cluster, node)).await?;
    }
    add_volume_tags(aws, nodes.karpenter.values_mut().collect()).await.map(|()| nodes)
}

/// An invocation lists the region once, however many groups ask.
pub(super) async fn node_counts(ctx: &Context<'_, impl CapacityApi>, cluster: &str) -> Result<NodeCounts, AwsError> {
    let mut known = ctx.region_nodes.lock().await;
    let nodes = match &mut *known {
        Some(nodes) => nodes,
        None => {
            let mut nodes = RegionNodes::default();
            let listed = ctx.aws.nodes(&RegionNodes::filter(), |node| nodes.add(&node)).await;
            known.insert(listed.map(|()| nodes))
        }
    };
    nodes.as_ref().map(|nodes| nodes.of(cluster)).map_err(Clone::clone)
}

async fn add_volume_tags(aws: &impl CapacityApi, nodes: Vec<&mut Node>) -> Result<(), AwsError> {
    let ids: Vec<_> = nodes.iter().flat_map(|node| node.volumes.keys().cloned()).collect();
    if !ids.is_empty() {
        let found = aws.volume_tags(&ids).await?;
        for (id, tags) in nodes.into_iter().flat_map(|node| &mut node.volumes) {
            *tags = found.get(id).cloned().unwrap_or_default();
        }
    }
    Ok(())
}

/// At least the updates since this time.
pub(super) async fn updates(
    ctx: &Context<'_, impl CapacityApi>,
    group: &Group,
    since: Timestamp,
) -> Result<Vec<Update>, Error> {
    let GroupId::Nodegroup { cluster, name } = &group.id else { return Ok(Vec::new()) };
    let ids = ctx.aws.update_ids(cluster, name).await?;
    if ids.len() > MAX_UPDATES_TO_DESCRIBE && group.modified_at.is_some_and(|modified| modified < since) {
        return Ok(Vec::new());
    }
    let describe = async |id: String| match ctx.deadline_reached() {
        true => Err(Error::DeadlineExceeded),
        false => Ok(ctx.aws.update(cluster, name, &id).await?),
    };
    stream::iter(ids).map(describe).buffer_unordered(EKS_CONCURRENCY).try_collect().await
}

/// Each node group's latest rejection of the last hour, whether or not its event was delivered.
pub(super) async fn rejections(ctx: &Context<'_, impl CapacityApi>) -> Result<BTreeMap<GroupId, ScaleRequest>, Error> {
    let now = ctx.now();
    let pick = |call| if ctx.is_own_call(&call) { None } else { ScaleRequest::from_call(&call).ok().flatten() };
    let newest_first = ctx.lookup_events(UPDATE_CALL, now - REQUEST_TTL, now, pick).await?;
    Ok(newest_first.into_iter().rev().collect())
}

/// What the target of `wake` or `sleep` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TargetMatch {
    Groups(Vec<GroupId>),
    /// A cluster and an Auto Scaling group have this name. These are their ARNs.
    Ambiguous(String, String),
}

/// Finds a node group, an Auto Scaling group, or a cluster's node groups and scheduled self-managed groups.
pub async fn find_target(ctx: &Context<'_, impl CapacityApi>, target: &str) -> Result<TargetMatch, Error> {
    let is_cluster_arn = target.starts_with("arn:") && target.contains(":cluster/");
    if target.contains('/') && !is_cluster_arn {
        let group = read_by_name(ctx.aws, target).await?.filter(|it| !target.starts_with("arn:") || it.arn == target);
        return Ok(TargetMatch::Groups(Vec::from_iter(group.map(|group| group.id))));
    }
    let cluster = short_name(target);
    if is_cluster_arn && target != cluster_arn(&ctx.scope, cluster) {
        return Ok(TargetMatch::Groups(Vec::new()));
    }
    let names = match GroupId::is_eks_name(cluster) {
        true => AwsError::ignore_not_found(ctx.aws.nodegroups(cluster).await)?.unwrap_or_default(),
        false => Vec::new(),
    };
    let mut members: Vec<_> = names.iter().filter_map(|name| GroupId::nodegroup(cluster, name)).collect();
    let asgs: Vec<_> = ctx.aws.asgs(None).await?.into_iter().map(Group::from_asg).collect();
    let cluster_tag = format!("kubernetes.io/cluster/{cluster}");
    let is_member =
        |asg: &&Group| asg.owner().is_none() && asg.tags.exact(&cluster_tag).is_some() && asg.tags.has(SCHEDULE);
    members.extend(asgs.iter().filter(is_member).map(|asg| asg.id.clone()));
    Ok(match asgs.into_iter().find(|asg| asg.id.to_string() == target) {
        Some(asg) if members.iter().all(|member| *member == asg.id) => TargetMatch::Groups(vec![asg.id]),
        Some(asg) => TargetMatch::Ambiguous(cluster_arn(&ctx.scope, cluster), asg.arn),
        None => TargetMatch::Groups(members),
    })
}
