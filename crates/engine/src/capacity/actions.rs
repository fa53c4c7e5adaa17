//! The `ResizeGroup` action: one call that sets a group's three sizes.

use std::cell::Cell;

use jiff::SignedDuration;
use remediator_core::capacity::{GroupId, GroupState, ResizeAttempt, ResizeGroup, ResizeKind, WakeObstacle};
use remediator_core::change::Change;
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, NoticeKey, Plan, Report};
use remediator_core::record::Lease;
use remediator_core::settings::Mode;

use super::api::CapacityApi;
use super::observe::{group_nodes, read_by_arn};
use crate::{Action, ActionResult, AwsError, CallResult, Context, Error, ErrorKind, Gate, Permit};

pub(super) struct ResizeGroupAction {
    plan: ResizeGroup,
    /// Whether a request with an unknown result has been sent.
    was_sent: Cell<bool>,
}

impl ResizeGroupAction {
    pub fn new(plan: ResizeGroup) -> Self {
        Self { plan, was_sent: Cell::new(false) }
    }
}

impl<C: CapacityApi> Action<C> for ResizeGroupAction {
    type State = GroupState;
    /// The id of a node group's update.
    type Output = Option<String>;
    type Stale = &'static str;

    const IS_IDEMPOTENT: bool = true;
    const IS_ASYNCHRONOUS: bool = true;
    /// Shorter than the time between sweeps, so that a crash delays a wake by one sweep at most.
    const MAX_LEASE: Option<SignedDuration> = Some(SignedDuration::from_mins(2));

    fn operation(&self) -> &'static str {
        if self.plan.group.id.is_nodegroup() {
            "eks:UpdateNodegroupConfig"
        } else {
            "autoscaling:UpdateAutoScalingGroup"
        }
    }

    fn intent(&self, _env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        self.plan.intent()
    }

    fn blocked(&self, gate: &Gate, env: Env<'_>) -> Report {
        let (intent, mut notice) = self.plan.intent();
        let obstacle = match gate {
            Gate::Paused(_) => Some(WakeObstacle::Pause),
            _ => (env.settings.mode == Mode::Observe).then_some(WakeObstacle::ObserveMode),
        };
        // A planned sleep is notified only once, but a paused sleep is notified in every pause.
        notice.take_if(|_| obstacle == Some(WakeObstacle::Pause) && self.plan.resize.kind == ResizeKind::Sleep);
        let wake = obstacle.and_then(|obstacle| self.plan.wake_blocked(obstacle, env));
        wake.unwrap_or_else(|| gate.blocked_report(intent, notice, env))
    }

    fn state_if_blocked(&self, planned: Option<GroupState>, gate: &Gate) -> Option<GroupState> {
        if *gate == Gate::DryRun { ResizeGroup::state_in_observe_mode(planned) } else { planned }
    }

    fn change(&self) -> Option<Change> {
        Some(self.plan.resize.change(&self.plan.group.arn))
    }

    fn leased(&self, planned: Option<GroupState>, lease: Lease) -> GroupState {
        self.plan.leased(planned, lease)
    }

    fn is_in_progress(&self, state: &GroupState) -> bool {
        state.pending.as_ref().is_some_and(|pending| pending.resize == self.plan.resize)
    }

    async fn verify(&self, ctx: &Context<'_, C>) -> Result<Option<&'static str>, Error> {
        let Some(live) = read_by_arn(ctx.aws, &self.plan.group.arn).await? else {
            return Ok(Some("the group was deleted"));
        };
        let mut nodes = None;
        loop {
            match self.plan.verify(&live, nodes.as_deref(), self.was_sent.get()) {
                Ok(stale) => return Ok(stale),
                Err(_) => nodes = Some(group_nodes(ctx.aws, &live).await?),
            }
        }
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<Option<String>, AwsError> {
        let ResizeGroup { group, resize, .. } = &self.plan;
        let result = match &group.id {
            GroupId::Nodegroup { cluster, name } => {
                aws.resize_nodegroup(permit, cluster, name, resize.after, &resize.token(&group.arn)).await.map(Some)
            }
            GroupId::Asg(name) => aws.resize_asg(permit, name, resize.after).await.map(|()| None),
        };
        self.was_sent.update(|was_sent| was_sent || result.as_ref().is_err_and(|it| it.kind == ErrorKind::Transient));
        result
    }

    fn reports_rejection(&self, error: &AwsError) -> bool {
        error.kind == ErrorKind::InUse || (error.kind == ErrorKind::Rejected && self.plan.breaks_update_config())
    }

    fn finish(&self, leased: GroupState, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<GroupState> {
        let attempt = match result {
            CallResult::Ok(update_id) => ResizeAttempt::Accepted(update_id.clone()),
            CallResult::Stale(_) => ResizeAttempt::Stale,
            CallResult::Unknown(_) => ResizeAttempt::Unknown,
            CallResult::Rejected(error) => match error.kind {
                ErrorKind::InUse => ResizeAttempt::Busy(error.cause()),
                ErrorKind::Throttled => ResizeAttempt::NotCalled,
                ErrorKind::Rejected => ResizeAttempt::Rejected(error.cause()),
                _ => ResizeAttempt::Denied(error.cause()),
            },
            _ => ResizeAttempt::NotCalled,
        };
        self.plan.finish(leased, &attempt, env)
    }
}
