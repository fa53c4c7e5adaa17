//! The `Groups` reconciler, and the order in which a group's planners run.

use remediator_core::capacity::reason::GROUP_BUSY;
use remediator_core::capacity::scheduled_actions::ScheduledAction;
use remediator_core::capacity::{
    Freshness, Group, GroupId, GroupState, GroupStatus, Lookup, Observed, PlanInput, ResizeGroup, ScaleRequest, Step,
    nodes_confirmation,
};
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, Trigger};

use super::api::CapacityApi;
use super::observe::{cluster_arn, group_nodes, node_counts, read_by_arn, updates};
use super::ready::ReadyCache;
use crate::runtime::call_cache::CallCache;
use crate::{
    Action, AwsError, Caller, Context, Error, Execution, Permit, Planned, Reconciler, Resource, Stale, Target,
    Versioned, reconcile,
};

pub(super) type GroupTarget = Target<Observed, GroupState>;

/// Runs one of a group's planners.
struct Groups<'a> {
    step: Step<'a>,
    trigger: Trigger,
    calls: &'a CallCache,
}

impl<C: CapacityApi> Reconciler<C> for Groups<'_> {
    type Observed = Observed;
    type State = GroupState;
    type Lookup = Lookup;
    type Write = Box<ResizeGroup>;

    fn plan(&self, observed: &Observed, state: Option<&GroupState>, env: Env<'_>) -> Planned<C, Self> {
        self.step.plan(&PlanInput::new(observed, state.unwrap_or(&GroupState::default()), env))
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, what: Lookup) -> Result<(), Error> {
        let group = &observed.group;
        match what {
            Lookup::Group => refresh(ctx, observed).await?,
            // The count only adds a sentence to the outcome, so a failure of this read must not prevent the sleep.
            Lookup::ClusterNodes => {
                let nodes = match &group.id {
                    GroupId::Nodegroup { cluster, .. } => node_counts(ctx, cluster).await.ok(),
                    GroupId::Asg(_) => None,
                };
                observed.cluster_nodes = Some(nodes.unwrap_or_default());
            }
            Lookup::Nodes => observed.nodes = Some(group_nodes(ctx.aws, group).await?),
            Lookup::VolumeZones(cluster) => {
                let ids: Vec<_> = group.instances().iter().map(|instance| instance.id.clone()).collect();
                observed.volume_zones = Some(ctx.aws.volume_zones(&cluster, &ids).await?);
            }
            Lookup::Calls(name, since) => {
                observed.calls.insert(name, (since, self.calls.get(ctx, name, since).await?));
            }
            Lookup::UpdatesSince(since) => observed.updates = Some((since, updates(ctx, group, since).await?)),
            Lookup::Update(id) => {
                let update = match &group.id {
                    GroupId::Nodegroup { cluster, name } => {
                        AwsError::ignore_not_found(ctx.aws.update(cluster, name, &id).await)
                    }
                    GroupId::Asg(_) => Ok(None),
                };
                // The live sizes show the result too, so a failure of this read must not block the next wake.
                if let Some(error) =
                    update.as_ref().err().filter(|it| !it.is_retryable() && self.trigger != Trigger::Command)
                {
                    ctx.report_error(&group.arn, error.clone().into()).await;
                }
                observed.pending_update = Some((id, update.ok().flatten().map(|update| update.status)));
            }
        }
        Ok(())
    }

    async fn refresh(
        &self,
        ctx: &Context<'_, C>,
        observed: &mut Observed,
        _: Option<&GroupState>,
    ) -> Result<(), Error> {
        refresh(ctx, observed).await
    }

    fn action(&self, write: Box<ResizeGroup>) -> Execution<'_, C, GroupState> {
        Execution::new(self, *write)
    }

    fn after_write(&self, target: &mut GroupTarget) {
        target.observed.freshness = Freshness::Stale;
    }
}

impl<C: CapacityApi> Action<C, ResizeGroup> for Groups<'_> {
    async fn verify(
        &self,
        ctx: &Context<'_, C>,
        write: &mut ResizeGroup,
        was_sent: bool,
    ) -> Result<Option<Stale>, Error> {
        let Some(live) = read_by_arn(ctx.aws, &write.group.arn).await? else {
            return Ok(Some(Stale("the group was deleted")));
        };
        let mut nodes = None;
        loop {
            match write.verify(&live, nodes.as_deref(), was_sent) {
                Ok(stale) => return Ok(stale),
                Err(_) => nodes = Some(group_nodes(ctx.aws, &live).await?),
            }
        }
    }

    async fn call(&self, aws: &C, write: &ResizeGroup, permit: Permit) -> Result<Option<String>, AwsError> {
        let ResizeGroup { group, resize, .. } = write;
        match &group.id {
            GroupId::Nodegroup { cluster, name } => {
                aws.resize_nodegroup(permit, cluster, name, resize.after, &resize.token(&group.arn)).await.map(Some)
            }
            GroupId::Asg(name) => aws.resize_asg(permit, name, resize.after).await.map(|()| None),
        }
    }
}

pub(super) async fn refresh(ctx: &Context<'_, impl CapacityApi>, observed: &mut Observed) -> Result<(), Error> {
    let group = read_by_arn(ctx.aws, &observed.group.arn).await?;
    observed.replace_group(group.unwrap_or_else(|| Group { status: GroupStatus::Deleting, ..observed.group.clone() }));
    Ok(())
}

/// Also reports misspelt tag keys on the group and its cluster, unless this is an operator's command.
pub(super) fn new_target(
    ctx: &Context<'_, impl CapacityApi>,
    group: Group,
    stored: Option<Versioned<GroupState>>,
    trigger: Trigger,
    freshness: Freshness,
) -> GroupTarget {
    if trigger != Trigger::Command {
        ctx.lint_tag_keys(&group.arn, &group.own_tags);
        group.asg.iter().for_each(|asg| ctx.lint_tag_keys(&asg.arn, &asg.tags));
        if let GroupId::Nodegroup { cluster, .. } = &group.id {
            ctx.lint_tag_keys(&cluster_arn(&ctx.scope, cluster), &group.cluster_tags);
        }
    }
    // A preview writes nothing, so it does not need to read twice.
    let freshness = if ctx.caller == Caller::DryRun { Freshness::Fresh } else { freshness };
    Target {
        resource: Resource::new(&group.arn, &group.arn, trigger, stored),
        observed: Observed::new(group, freshness),
    }
}

pub(super) fn state(target: &GroupTarget) -> GroupState {
    target.resource.state().cloned().unwrap_or_default()
}

/// Runs one planner, then checks once on any EKS update that it started. Returns the last new outcome.
pub(super) async fn run(
    ctx: &Context<'_, impl CapacityApi>,
    target: &mut GroupTarget,
    step: Step<'_>,
) -> Result<Option<Outcome>, Error> {
    run_sharing(ctx, target, step, &CallCache::default()).await
}

async fn run_sharing(
    ctx: &Context<'_, impl CapacityApi>,
    target: &mut GroupTarget,
    step: Step<'_>,
    calls: &CallCache,
) -> Result<Option<Outcome>, Error> {
    let pending = |target: &GroupTarget| target.resource.state().and_then(|state| state.pending.clone());
    let (trigger, reported, mut before) = (target.resource.trigger, target.resource.outcomes.len(), pending(target));
    target.observed.pending_update = None;
    reconcile(ctx, &Groups { step, trigger, calls }, target).await?;
    let started = pending(target).filter(|pending| before.is_none() && pending.update_id.is_some());
    if started.is_some() && target.resource.outcomes[reported..].iter().all(|outcome| outcome.reason != GROUP_BUSY) {
        before = started;
        reconcile(ctx, &Groups { step: Step::Progress, trigger, calls }, target).await?;
    }
    if before.is_some() && pending(target).is_none() {
        target.observed.freshness = Freshness::Stale;
    }
    Ok(target.resource.outcomes[reported..].last().cloned())
}

/// Reports problems in the group's configuration, and records its size. A failure here does not stop the other planners.
pub(super) async fn report_findings(
    ctx: &Context<'_, impl CapacityApi>,
    target: &mut GroupTarget,
    actions: Option<&[ScheduledAction]>,
    rejection: Option<&ScaleRequest>,
) {
    for step in [Step::Findings { actions, rejection }, Step::LastDesired(actions), Step::Zones] {
        try_run(ctx, target, step, &CallCache::default()).await;
    }
}

/// Everything that a sweep does for a group, given its latest rejection.
pub(super) async fn reconcile_group(
    ctx: &Context<'_, impl CapacityApi>,
    target: &mut GroupTarget,
    rejection: Option<&ScaleRequest>,
    calls: &CallCache,
    ready: &ReadyCache,
) -> Result<(), Error> {
    let is_idle = |target: &GroupTarget| target.resource.state().is_none_or(|state| state.pending.is_none());
    try_run(ctx, target, Step::Keep, calls).await;
    run(ctx, target, Step::Progress).await?;
    if !is_idle(target) {
        return Ok(());
    }
    confirm_nodes(ctx, target, ready).await;
    let waiting = state(target).scale_request;
    let is_newer = |found: &&ScaleRequest| waiting.as_ref().is_none_or(|waiting| found.at > waiting.at);
    if let Some(found) = rejection.filter(is_newer).filter(|_| target.observed.policy.allows_repair()) {
        try_run(ctx, target, Step::Rejection(found), calls).await;
    }
    // The newer request may have replaced the waiting one.
    if let Some(waiting) = waiting.filter(|waiting| state(target).scale_request.is_some_and(|it| it.id == waiting.id)) {
        try_run(ctx, target, Step::Request(&waiting), calls).await;
    }
    if is_idle(target) && target.observed.group.status != GroupStatus::Deleting {
        run_sharing(ctx, target, Step::Schedule, calls).await?;
    }
    Ok(())
}

/// A complete wake is only logged, with what was seen of it.
async fn confirm_nodes(ctx: &Context<'_, impl CapacityApi>, target: &mut GroupTarget, cache: &ReadyCache) {
    let is_waking = |target: &GroupTarget| target.resource.state().is_some_and(|it| it.awaiting_nodes_since.is_some());
    let was_waking = is_waking(target);
    let ready = if was_waking { cache.of(ctx.aws, &target.observed.group).await } else { None };
    try_run(ctx, target, Step::Nodes(ready.as_deref()), &CallCache::default()).await;
    if was_waking && !is_waking(target) {
        let seen = nodes_confirmation(&target.observed.group, ready.as_deref());
        tracing::info!(resource = target.resource.arn, "The wake has ended.{seen}");
    }
}

/// For a step whose failure must not prevent a wake.
async fn try_run(ctx: &Context<'_, impl CapacityApi>, target: &mut GroupTarget, step: Step<'_>, calls: &CallCache) {
    if let Err(error) = run_sharing(ctx, target, step, calls).await {
        ctx.report_error(&target.resource.arn, error).await;
    }
}
