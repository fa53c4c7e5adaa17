//! What a sweep does for a whole cluster after its node groups: a repeated sleep, and the `Karpenter` reconciler.

use futures_util::{StreamExt, TryStreamExt, stream, try_join};
use remediator_core::capacity::karpenter::{
    self, ClusterLookup, KarpenterState, Member, ObservedCluster, TerminateNodes,
};
use remediator_core::capacity::{GroupId, PlanInput, SCALING_CALLS, Step, is_restarted_by_autoscaler, restarted_after};
use remediator_core::plan::{Env, Trigger};
use remediator_core::scope::short_name;
use remediator_core::tags::{KARPENTER, Tags};

use super::api::CapacityApi;
use super::observe::{EKS_CONCURRENCY, cluster_arn, cluster_nodes, read_group};
use super::reconciler::{GroupTarget, run, state};
use crate::{
    Action, AwsError, Caller, Context, Error, Execution, Permit, Planned, Reconciler, Resource, Stale, Target,
    reconcile,
};

/// `groups` must be all of the cluster's node groups.
pub(super) async fn reconcile_whole_cluster(
    ctx: &Context<'_, impl CapacityApi>,
    name: &str,
    tags: Tags,
    groups: &mut [GroupTarget],
) -> Result<(), Error> {
    repeat_sleeps(ctx, groups).await?;
    let members: Vec<_> = groups.iter().map(|group| inspect(ctx, group, Member::of)).collect();
    if ctx.caller == Caller::DryRun && members.iter().any(|member| member.has_schedule) {
        report_nodes(ctx, name, &tags).await?;
    }
    if !tags.has(KARPENTER) {
        return Ok(());
    }
    let arn = cluster_arn(&ctx.scope, name);
    let resource = Resource::new(&arn, &arn, Trigger::Sweep, ctx.store.get(&arn).await?);
    let observed = ObservedCluster { arn, tags, members, nodes: None, fargate_profiles: None };
    reconcile(ctx, &Karpenter, &mut Target { resource, observed }).await
}

/// For `scan` and `explain`.
pub(super) async fn report_nodes(ctx: &Context<'_, impl CapacityApi>, name: &str, tags: &Tags) -> Result<(), Error> {
    let (arn, nodes) = (cluster_arn(&ctx.scope, name), cluster_nodes(ctx.aws, name).await?);
    karpenter::nodes_report(&arn, tags, &nodes, ctx.env(Trigger::Sweep)).into_iter().for_each(|it| ctx.report(it));
    Ok(())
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
        let ids = ctx.aws.nodegroups(cluster).await?.into_iter().filter_map(|name| GroupId::nodegroup(cluster, &name));
        let reads = stream::iter(ids).map(async |id| read_group(ctx.aws, &id).await).buffered(EKS_CONCURRENCY);
        let groups: Vec<_> = reads.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
        let (tags, nodes) = try_join!(ctx.aws.cluster_tags(cluster), cluster_nodes(ctx.aws, cluster))?;
        Ok(write.verify(&tags, &groups, &nodes))
    }

    async fn call(&self, aws: &C, write: &TerminateNodes, permit: Permit) -> Result<(), AwsError> {
        aws.terminate_instances(permit, &write.instances).await
    }
}
