//! The job's part of `scan`, `explain`, `undo`, `pause` and `resume`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::capacity::karpenter::refuse_undo;
use remediator_core::capacity::{
    Freshness, Group, GroupId, GroupState, PlanInput, ScaleRequest, ScheduledGroup, Step, explain_idle, later_change,
    waiting_changes,
};
use remediator_core::change::Change;
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason::{GONE, NOT_OPTED_IN, Status};
use remediator_core::scope::Job;
use remediator_core::tags::KARPENTER;

use super::api::CapacityApi;
use super::cluster::{has_schedule, report_nodes};
use super::observe::{add_asg, cluster_arn, read_by_arn, read_by_name, rejections};
use super::operation::Operation;
use super::pools;
use super::ready::ReadyCache;
use super::reconciler::{new_target, reconcile_group, report_findings, state};
use super::sweep::sweep;
use crate::runtime::call_cache::CallCache;
use crate::{AwsError, Context, Error, Platform, Store};

/// A sleeping group, with the sizes that it wakes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SleepingGroup {
    pub arn: String,
    pub since: Timestamp,
    pub min: u32,
    pub desired: u32,
    pub wake_at: Option<Timestamp>,
}

/// The groups that are asleep, from the job's table alone. A state that cannot be read may belong to one.
pub async fn asleep(store: &Store<'_, impl Platform>) -> Result<Vec<Result<SleepingGroup, Error>>, Error> {
    let groups = store.list::<GroupState>().await?.into_iter().filter_map(|(arn, stored)| {
        let saved = stored.map(|stored| stored.value.asleep()).transpose()?;
        Some(saved.map(|saved| SleepingGroup {
            arn,
            since: saved.since,
            min: saved.min,
            desired: saved.desired,
            wake_at: saved.wake_at,
        }))
    });
    Ok(groups.collect())
}

/// The requests, sleeps and wakes that the next sweep will apply, from the job's table alone.
pub async fn waiting(store: &Store<'_, impl Platform>, now: Timestamp) -> Result<Vec<Outcome>, Error> {
    let outcomes = store.list::<GroupState>().await?.into_iter().flat_map(|(arn, stored)| match stored {
        Ok(stored) => waiting_changes(&arn, &stored.value, now),
        Err(error) => vec![error.outcome(Job::Capacity, &arn)],
    });
    Ok(outcomes.collect())
}

/// Reports what the next sweep will do and what is wrong with untagged groups, and lists the scheduled groups.
pub async fn scan(ctx: &Context<'_, impl CapacityApi>, scheduled: &mut Vec<ScheduledGroup>) -> Result<(), Error> {
    sweep(ctx, Some(scheduled)).await
}

/// Says what will happen to a group, when and why. False if there is no group of this name.
pub async fn explain(ctx: &Context<'_, impl CapacityApi>, name: &str) -> Result<bool, Error> {
    let Some(group) = read_by_name(ctx.aws, name).await? else { return Ok(false) };
    let mut shared = ClusterReads::default();
    if let GroupId::Nodegroup { cluster, .. } = &group.id {
        shared.groups = Some(ctx.aws.nodegroups(cluster).await?);
    }
    explain_group(ctx, group, &mut shared).await.map(|()| true)
}

/// Explains each of these node groups, and the cluster's other nodes. An error stops only its own group.
pub async fn explain_cluster(
    ctx: &Context<'_, impl CapacityApi>,
    cluster: &str,
    names: Vec<String>,
) -> Result<(), Error> {
    let (tags, has_groups) = (ctx.aws.cluster_tags(cluster).await?, !names.is_empty());
    let mut shared = ClusterReads { groups: Some(names.clone()), ..ClusterReads::default() };
    for name in names {
        let Some(id) = GroupId::nodegroup(cluster, &name) else { continue };
        let explained = async {
            let Some(found) = AwsError::ignore_not_found(ctx.aws.nodegroup(cluster, &name).await)? else {
                return Ok(());
            };
            let group = add_asg(ctx.aws, Group::from_nodegroup(id.clone(), found, &tags)).await?;
            explain_group(ctx, group, &mut shared).await
        };
        if let Err(error) = explained.await {
            ctx.report_error(&id.to_string(), error).await;
        }
    }
    if shared.has_reported_nodes {
        return Ok(());
    }
    pools::explain(ctx, cluster, &tags, has_groups).await?;
    if !has_groups && has_schedule(&tags) {
        report_nodes(ctx, cluster, &tags, false).await?;
    }
    if !has_groups && (!has_schedule(&tags) || !tags.has(KARPENTER)) {
        let message = "The cluster has no node group. Karpenter's nodes need both a schedule and remediator:karpenter.";
        ctx.report(Outcome::new(ctx.job, cluster_arn(&ctx.scope, cluster), NOT_OPTED_IN, message));
    }
    Ok(())
}

/// What `explain` reads once for all the groups of a cluster.
#[derive(Default)]
struct ClusterReads {
    groups: Option<Vec<String>>,
    rejections: Option<BTreeMap<GroupId, ScaleRequest>>,
    calls: CallCache,
    ready: ReadyCache,
    has_reported_nodes: bool,
}

async fn explain_group(
    ctx: &Context<'_, impl CapacityApi>,
    group: Group,
    shared: &mut ClusterReads,
) -> Result<(), Error> {
    let actions = match &group.asg_name {
        Some(asg) => ctx.aws.scheduled_actions(Some(asg)).await?,
        None => Vec::new(),
    };
    let (id, stored) = (group.id.clone(), ctx.store.get(&group.arn).await?);
    let mut target = new_target(ctx, group, stored, Trigger::Event, Freshness::Fresh);
    target.observed.cluster_groups.clone_from(&shared.groups);
    let allows_repair = target.observed.policy.allows_repair();
    if allows_repair && shared.rejections.is_none() {
        shared.rejections = Some(rejections(ctx).await?);
    }
    let rejection = shared.rejections.as_ref().filter(|_| allows_repair).and_then(|all| all.get(&id));

    report_findings(ctx, &mut target, Some(&actions), None).await;
    let findings = target.resource.outcomes.len();
    reconcile_group(ctx, &mut target, rejection, &shared.calls, &shared.ready).await?;
    if target.resource.outcomes[findings..].iter().all(|outcome| outcome.status == Status::Skipped) {
        ctx.report(explain_idle(&PlanInput::new(&target.observed, &state(&target), ctx.env(Trigger::Event))));
    }
    if let (GroupId::Nodegroup { cluster, .. }, Some(_)) = (&id, target.observed.policy.calendar())
        && !shared.has_reported_nodes
    {
        pools::explain(ctx, cluster, &target.observed.group.cluster_tags, true).await?;
        report_nodes(ctx, cluster, &target.observed.group.cluster_tags, true).await?;
        shared.has_reported_nodes = true;
    }
    Ok(())
}

/// Restores the sizes from before a change.
pub async fn undo(ctx: &Context<'_, impl CapacityApi>, change: &Change) -> Result<(), Error> {
    if change.resource.contains(":cluster/") {
        ctx.report(refuse_undo(change, ctx.env(Trigger::Command)));
        return Ok(());
    }
    let Some(group) = read_by_arn(ctx.aws, &change.resource).await? else {
        ctx.report(Outcome::new(ctx.job, &change.resource, GONE, "The group no longer exists."));
        return Ok(());
    };
    let history = ctx.history().of_resource(&change.resource).await?;
    let change = history.iter().find(|entry| entry.id == change.id).unwrap_or(change);
    let step = Step::UndoCommand { change, later: later_change(change, history.iter()) };
    ctx.report(Operation::new(ctx, group, step).advance(ctx).await?);
    Ok(())
}
