//! The pools' part of `wake`, `sleep`, `explain`, `doctor` and `pause`.

use jiff::Timestamp;
use remediator_core::capacity::pools::{
    PoolsState, Step, access_outcome, cluster_gone, left_limited, limited_outcome, unfinished_command,
};
use remediator_core::capacity::reason::HOLD_SET;
use remediator_core::capacity::{Group, GroupId, HoldEnd};
use remediator_core::change::{Change, ChangeState};
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason::Status;
use remediator_core::scope::{Job, Scope, short_name};
use remediator_core::settings::Mode;
use remediator_core::tags::{KARPENTER, Tags};

use super::reconciler::ClusterPools;
use crate::capacity::api::CapacityApi;
use crate::capacity::observe::cluster_arn;
use crate::{AwsError, Context, Error, Platform, Resource, Store, Versioned};

/// The name of the cluster that has this name or ARN, if there is one.
pub async fn cluster_of_target(ctx: &Context<'_, impl CapacityApi>, target: &str) -> Result<Option<String>, Error> {
    let (cluster, arn) = (short_name(target), cluster_arn(&ctx.scope, short_name(target)));
    if !GroupId::is_eks_name(cluster) || (target != cluster && target != arn) {
        return Ok(None);
    }
    Ok(AwsError::ignore_not_found(ctx.aws.cluster_tags(cluster).await)?.map(|_| cluster.to_owned()))
}

/// The cluster whose pools a wake of this group restores too. The wake itself reports a read that fails here.
pub async fn cluster_of_group(ctx: &Context<'_, impl CapacityApi>, id: &GroupId) -> Option<String> {
    match id {
        GroupId::Nodegroup { cluster, .. } => Some(cluster.clone()),
        GroupId::Asg(name) => {
            let cluster = Group::from_asg(ctx.aws.asgs(Some(name)).await.ok()?.pop()?).cluster()?.to_owned();
            // The tags may name a cluster that is not in EKS.
            ctx.store.get::<PoolsState>(&cluster_arn(&ctx.scope, &cluster)).await.ok()?.map(|_| cluster)
        }
    }
}

/// `wake` or `sleep`, for one cluster's pools.
pub struct PoolsCommand {
    pools: ClusterPools,
    is_wake: bool,
    /// After an error the command only watches the record, so that its attempts do not delay the function's.
    has_failed: bool,
}

impl PoolsCommand {
    /// Records the decision, and carries out what the caller's own credentials allow. `end` is `None` for a sleep.
    ///
    /// `is_named` says that the command named the cluster. It is then asked even if no tag and no record show that a
    /// pool may be limited, because both can be lost.
    pub async fn start(
        ctx: &Context<'_, impl CapacityApi>,
        (cluster, is_named): (&str, bool),
        has_groups: bool,
        end: Option<&HoldEnd>,
        cause: &str,
    ) -> Option<Self> {
        let arn = cluster_arn(&ctx.scope, cluster);
        let start = async {
            let stored = ctx.store.get(&arn).await?;
            let tags = ctx.aws.cluster_tags(cluster).await?;
            let mut pools = ClusterPools::new(ctx, &arn, stored, (tags, has_groups), Trigger::Command);
            cause.clone_into(&mut pools.cause);
            pools.run(ctx, end.map_or(Step::SleepCommand, Step::WakeCommand)).await?;
            let mut command = Self { pools, is_wake: end.is_some(), has_failed: false };
            let is_refused = command.pools.target.resource.outcomes.iter().any(|it| it.status == Status::NeedsPerson);
            let is_needed = command.pools.inspect(ctx, |input| input.needs_pools()) || (is_named && command.is_wake);
            command.report(ctx).await?;
            if is_refused || !is_needed {
                return Ok(None);
            }
            command.advance(ctx).await.map(|()| Some(command))
        };
        start.await.unwrap_or_else(|error: Error| {
            ctx.report(error.outcome(ctx.job, &arn));
            None
        })
    }

    /// Follows the command until the pools are restored, or the drain is over. See [`run_command`] for `wait`.
    ///
    /// [`run_command`]: crate::capacity::run_command
    pub async fn finish(
        mut self,
        ctx: &Context<'_, impl CapacityApi>,
        is_awaited: bool,
        mut wait: impl AsyncFnMut(&Outcome) -> bool,
    ) {
        let follow = async {
            let can_continue = ctx.settings.mode == Mode::Enforce && ctx.read_pause().await?.is_none();
            let mut has_time = true;
            loop {
                let unfinished = |can| self.pools.inspect(ctx, |input| unfinished_command(input, self.is_wake, can));
                // After a wait in vain, the function cannot be relied on.
                match unfinished(can_continue && (has_time || !is_awaited)) {
                    Some(it) if it.status == Status::Waiting && has_time => has_time = wait(&it).await,
                    last => return Ok(last),
                }
                if has_time {
                    self.pools.target.resource.reload(ctx).await?;
                }
                if has_time && !self.has_failed {
                    (self.pools.target.observed.pools, self.pools.target.observed.claims) = (None, None);
                    self.advance(ctx).await?;
                }
            }
        };
        let last = follow.await;
        let last = last.unwrap_or_else(|error: Error| Some(error.outcome(ctx.job, &self.pools.target.resource.arn)));
        last.into_iter().for_each(|outcome| ctx.report(outcome));
    }

    async fn advance(&mut self, ctx: &Context<'_, impl CapacityApi>) -> Result<(), Error> {
        let result = self.pools.apply(ctx).await;
        self.report(ctx).await.and(result)
    }

    /// A wait is reported only if it outlasts the command.
    async fn report(&mut self, ctx: &Context<'_, impl CapacityApi>) -> Result<(), Error> {
        for mut outcome in std::mem::take(&mut self.pools.target.resource.outcomes) {
            if outcome.reason == HOLD_SET {
                let (summary, cause) = (outcome.message.clone(), self.pools.cause.clone());
                let hold = Change::new(ctx.job, &outcome.resource, "hold", ctx.now());
                let hold = Change { state: ChangeState::Done, summary, cause, ..hold };
                outcome = outcome.with_change(ctx.history().add(hold).await?.value.id);
            }
            self.has_failed |= outcome.status == Status::Failed;
            if outcome.status != Status::Waiting {
                ctx.report(outcome);
            }
        }
        Ok(())
    }
}

/// Restores a cluster's pools now, in a member that a hub does not serve in full.
pub(in crate::capacity) async fn restore(
    ctx: &Context<'_, impl CapacityApi>,
    arn: &str,
    cause: &str,
) -> Result<(), Error> {
    let stored = ctx.store.get(arn).await?;
    let Some(tags) = AwsError::ignore_not_found(ctx.aws.cluster_tags(short_name(arn)).await)? else {
        let mut resource = Resource::new(arn, arn, Trigger::Sweep, stored);
        let plan = cluster_gone(&resource.state().cloned().unwrap_or_default(), ctx.now());
        return resource.apply(ctx, plan).await.map(drop);
    };
    let mut pools = ClusterPools::new(ctx, arn, stored, (tags, true), Trigger::Sweep);
    cause.clone_into(&mut pools.cause);
    pools.run(ctx, Step::WakeCommand(&HoldEnd::NextClosing)).await?;
    pools.apply(ctx).await
}

pub(in crate::capacity) async fn explain(
    ctx: &Context<'_, impl CapacityApi>,
    cluster: &str,
    tags: &Tags,
    has_groups: bool,
) -> Result<(), Error> {
    let arn = cluster_arn(&ctx.scope, cluster);
    let stored = ctx.store.get(&arn).await?;
    if stored.is_none() && !tags.has(KARPENTER) {
        return Ok(());
    }
    let mut pools = ClusterPools::new(ctx, &arn, stored, (tags.clone(), has_groups), Trigger::Event);
    pools.follow_schedule(ctx).await?;
    let overdue = pools.inspect(ctx, |it| limited_outcome(&arn, &ctx.scope.region, it.state, false, ctx.now()));
    let is_unexplained = pools.target.observed.pools.as_ref().is_some_and(Result::is_err);
    overdue.filter(|it| is_unexplained || it.status == Status::NeedsPerson).into_iter().for_each(|it| ctx.report(it));
    Ok(())
}

/// The pools that are limited, with the command that lifts each limit, from the job's table alone.
pub async fn limited(store: &Store<'_, impl Platform>, scope: &Scope, is_paused: bool, now: Timestamp) -> Vec<Outcome> {
    from_records(store, scope, |arn, state| limited_outcome(arn, &scope.region, state, is_paused, now)).await
}

/// The same, in an account or region that the hub no longer serves.
pub async fn not_served(store: &Store<'_, impl Platform>, scope: &Scope) -> Vec<Outcome> {
    from_records(store, scope, |arn, state| left_limited(arn, &scope.region, state)).await
}

/// Whether the function has its rights in each cluster that it drains, from the job's table alone.
pub async fn function_access(store: &Store<'_, impl Platform>, scope: &Scope) -> Vec<Outcome> {
    from_records(store, scope, |arn, state| access_outcome(arn, state, scope)).await
}

async fn from_records(
    store: &Store<'_, impl Platform>,
    scope: &Scope,
    describe: impl Fn(&str, &PoolsState) -> Option<Outcome>,
) -> Vec<Outcome> {
    let describe = |(arn, stored): (String, Result<_, Error>)| match stored {
        Ok(Versioned { value, .. }) => describe(&arn, &value),
        Err(error) => Some(error.outcome(Job::Capacity, &arn)),
    };
    match store.list::<PoolsState>().await {
        Ok(states) => states.into_iter().filter_map(describe).collect(),
        Err(error) => vec![error.outcome(Job::Capacity, &scope.account_arn())],
    }
}
