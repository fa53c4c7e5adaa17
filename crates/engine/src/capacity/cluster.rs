//! What a sweep does for a whole cluster after its node groups: a repeated sleep, and the `Karpenter` reconciler.

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use remediator_core::capacity::karpenter::{
    self, ClusterLookup, IDLE_SCHEDULE_SUBJECT, KarpenterState, Member, ObservedCluster, TerminateNodes, nodes_report,
};
use remediator_core::capacity::pools::PoolsSummary;
use remediator_core::capacity::reason::CANNOT_BE_SCHEDULED;
use remediator_core::capacity::{GroupId, PlanInput, SCALING_CALLS, Step, is_restarted_by_autoscaler, restarted_after};
use remediator_core::plan::{Env, Trigger};
use remediator_core::scope::short_name;
use remediator_core::tags::{KARPENTER, SCHEDULE, Tags, parse_bool};

use super::api::CapacityApi;
use super::observe::{EKS_CONCURRENCY, cluster_arn, cluster_nodes, node_counts, read_group};
use super::reconciler::{GroupTarget, run, state};
use crate::{
    Action, AwsError, Caller, Context, Error, Execution, NoticeStatus, Permit, Planned, Reconciler, Resource, Stale,
    Target, reconcile,
};

/// `groups` must be all of the cluster's node groups.
pub(super) async fn reconcile_whole_cluster(
    ctx: &Context<'_, impl CapacityApi>,
    name: &str,
    tags: Tags,
    pools: PoolsSummary,
    groups: &mut [GroupTarget],
) -> Result<(), Error> {
    repeat_sleeps(ctx, groups).await?;
    let members: Vec<_> = groups.iter().map(|group| inspect(ctx, group, Member::of)).collect();
    if members.is_empty() {
        report_idle_schedule(ctx, name, &tags).await?;
    } else if ctx.caller == Caller::DryRun && members.iter().any(|member| member.has_schedule) {
        report_nodes(ctx, name, &tags, true).await?;
    }
    if !tags.has(KARPENTER) {
        return Ok(());
    }
    let arn = cluster_arn(&ctx.scope, name);
    let resource = Resource::new(&arn, &arn, Trigger::Sweep, ctx.store.get(&arn).await?);
    let observed = ObservedCluster { arn, tags, members, pools, nodes: None, fargate_profiles: None };
    reconcile(ctx, &Karpenter, &mut Target { resource, observed }).await
}

/// For `scan` and `explain`.
pub(super) async fn report_nodes(
    ctx: &Context<'_, impl CapacityApi>,
    name: &str,
    tags: &Tags,
    has_groups: bool,
) -> Result<(), Error> {
    let (arn, nodes) = (cluster_arn(&ctx.scope, name), node_counts(ctx, name).await?);
    nodes_report(&arn, tags, has_groups, nodes, ctx.env(Trigger::Sweep)).into_iter().for_each(|it| ctx.report(it));
    Ok(())
}

/// For a cluster with no node group. The region is listed only until the notice has been sent.
async fn report_idle_schedule(ctx: &Context<'_, impl CapacityApi>, name: &str, tags: &Tags) -> Result<(), Error> {
    let (arn, has_schedule) = (cluster_arn(&ctx.scope, name), has_schedule(tags));
    if has_schedule && ctx.caller == Caller::DryRun {
        return report_nodes(ctx, name, tags, false).await;
    }
    if !has_schedule || tags.has(KARPENTER) {
        return ctx.resolve_notice(&arn, IDLE_SCHEDULE_SUBJECT).await;
    }
    let status = ctx.notice_status(&arn, IDLE_SCHEDULE_SUBJECT, CANNOT_BE_SCHEDULED, "").await?;
    if status.is_none_or(|status| status == NoticeStatus::NoTopic) {
        let outcome = nodes_report(&arn, tags, false, node_counts(ctx, name).await?, ctx.env(Trigger::Sweep));
        if let Some(outcome) = outcome.filter(|outcome| outcome.reason == CANNOT_BE_SCHEDULED) {
            ctx.notify(outcome, IDLE_SCHEDULE_SUBJECT, "").await?;
        }
    }
    Ok(())
}

pub(super) fn has_schedule(tags: &Tags) -> bool {
    tags.read(SCHEDULE, |value| Ok(parse_bool(value) != Some(false))) == Ok(Some(true))
}

fn inspect<T>(ctx: &Context<'_, impl CapacityApi>, group: &GroupTarget, read: impl Fn(&PlanInput<'_>) -> T) -> T {
    read(&PlanInput::new(&group.observed, &state(group), ctx.env(Trigger::Sweep)))
}

/// Sets groups to zero once more, if the cluster would be asleep without Cluster Autoscaler's changes.
async fn repeat_sleeps(ctx: &Context<'_, impl CapacityApi>, groups: &mut [GroupTarget]) -> Result<(), Error> {
    let up: Vec<_> = groups.iter_mut().filter(|group| !inspect(ctx, group, Member::of).is_stopped).collect();
    let sleeps: Option<Vec<_>> = up.iter().map(|group| inspect(ctx, group, restarted_after)).collect();
    let Some(since) = sleeps.and_then(|sleeps| sleeps.into_iter().min()) else { return Ok(()) };
    let mut calls = Vec::new();
    for name in SCALING_CALLS {
        calls.extend(ctx.lookup_events(name, since, ctx.now(), Some).await?);
    }
    if up.iter().all(|group| inspect(ctx, group, |input| is_restarted_by_autoscaler(input, &calls))) {
        for group in up {
            run(ctx, group, Step::RepeatedSleep(&calls)).await?;
        }
    }
    Ok(())
}

struct Karpenter;

impl<C: CapacityApi> Reconciler<C> for Karpenter {
    type Observed = ObservedCluster;
    type State = KarpenterState;
    type Lookup = ClusterLookup;
    type Write = TerminateNodes;

    fn plan(&self, cluster: &ObservedCluster, state: Option<&KarpenterState>, env: Env<'_>) -> Planned<C, Self> {
        karpenter::plan(cluster, state, env)
    }

    async fn lookup(
        &self,
        ctx: &Context<'_, C>,
        cluster: &mut ObservedCluster,
        what: ClusterLookup,
    ) -> Result<(), Error> {
        let name = short_name(&cluster.arn);
        match what {
            ClusterLookup::Nodes => cluster.nodes = Some(cluster_nodes(ctx.aws, name).await?),
            ClusterLookup::FargateProfiles => cluster.fargate_profiles = Some(ctx.aws.fargate_profiles(name).await?),
        }
        Ok(())
    }

    /// The groups are not read again here, because the action's last read checks them.
    async fn refresh(
        &self,
        _: &Context<'_, C>,
        cluster: &mut ObservedCluster,
        _: Option<&KarpenterState>,
    ) -> Result<(), Error> {
        cluster.nodes = None;
        Ok(())
    }

    fn action(&self, write: TerminateNodes) -> Execution<'_, C, KarpenterState> {
        Execution::new(self, write)
    }
}

impl<C: CapacityApi> Action<C, TerminateNodes> for Karpenter {
    async fn verify(&self, ctx: &Context<'_, C>, write: &mut TerminateNodes, _: bool) -> Result<Option<Stale>, Error> {
        let cluster = short_name(&write.arn);
        let may_be_replaced = if write.limited_pools.is_some() {
            write.verify_pools(&ctx.aws.node_pools(&ctx.aws.cluster_endpoint(cluster).await?).await?)
        } else {
            let ids = ctx.aws.nodegroups(cluster).await?.into_iter().filter_map(|it| GroupId::nodegroup(cluster, &it));
            let reads = stream::iter(ids).map(async |id| read_group(ctx.aws, &id).await).buffered(EKS_CONCURRENCY);
            TerminateNodes::verify_groups(
                &reads.try_collect::<Vec<_>>().await?.into_iter().flatten().collect::<Vec<_>>(),
            )
        };
        let (tags, nodes) = try_join!(ctx.aws.cluster_tags(cluster), cluster_nodes(ctx.aws, cluster))?;
        Ok(may_be_replaced.or_else(|| write.verify(&tags, &nodes)))
    }

    async fn call(&self, aws: &C, write: &TerminateNodes, permit: Permit) -> Result<(), AwsError> {
        if write.instances.is_empty() { Ok(()) } else { aws.terminate_instances(permit, &write.instances).await }
    }
}
