//! The `ResizeGroup` write: one call that sets a group's three sizes.

use jiff::Timestamp;

use super::cluster::Node;
use super::guards::check_protection;
use super::input::{Lookup, REQUEST_SUBJECT, REQUEST_TTL, ResizeGroup, SCHEDULE_SUBJECT, UPDATE_SUBJECT};
use super::model::{Group, GroupStatus};
use super::progress::plan_success;
use super::resize::{PendingResize, Resize, ResizeKind};
use super::state::GroupState;
use super::{fix, reason};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind, Stale};
use crate::change::Change;
use crate::fix::Fix;
use crate::gate::Gate;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::retry::RESIZE_GROUP;
use crate::scope::Job;
use crate::settings::Mode;
use crate::write::{Handling, Write, WriteSpec};

/// The subject of the notice for a group's first planned sleep in observe mode.
const PLANNED_SLEEP_SUBJECT: &str = "planned-sleep";

impl Write for ResizeGroup {
    type State = GroupState;
    /// The id of a node group's update.
    type Output = Option<String>;

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        let is_nodegroup = self.group.id.is_nodegroup();
        let operation = if is_nodegroup { "eks:UpdateNodegroupConfig" } else { "autoscaling:UpdateAutoScalingGroup" };
        WriteSpec {
            is_asynchronous: true,
            ..WriteSpec::new(operation, format!("set {}", self.resize.after), RESIZE_GROUP)
        }
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let notice = match (&self.resize.kind, self.resize.kind.request_id()) {
            (_, Some(id)) => Some(NoticeKey::new(REQUEST_SUBJECT, id)),
            // A planned sleep is notified only once, but a paused sleep is notified in every pause.
            (ResizeKind::Sleep, _) => (*gate == Gate::DryRun).then(|| NoticeKey::new(PLANNED_SLEEP_SUBJECT, "")),
            _ => Some(NoticeKey::new(SCHEDULE_SUBJECT, "")),
        };
        self.wake_blocked(gate, env)
            .unwrap_or_else(|| gate.blocked_report(self.resize.intent(&self.group.arn), notice, env))
    }

    /// In observe mode no request and no sleep is left waiting. A wake is, because the group really is asleep.
    fn state_if_blocked(&self, planned: Option<GroupState>, gate: &Gate) -> Option<GroupState> {
        let (Some(state), Gate::DryRun) = (&planned, gate) else { return planned };
        GroupState { scale_request: None, due: state.due.filter(|due| due.wakes), ..state.clone() }.into_stored()
    }

    fn change(&self, first_at: Timestamp, _: Env<'_>) -> Option<Change> {
        let stopped = self.group.stopped().filter(|_| self.resize.kind == ResizeKind::Sleep).map(Box::new);
        Some(Change { stopped, ..self.retry_of(first_at).change(&self.group.arn) })
    }

    fn attempt(&self, state: &GroupState) -> Option<Attempt> {
        Some(state.attempt(&self.resize))
    }

    fn store(&self, state: Option<GroupState>, attempt: Attempt, env: Env<'_>) -> GroupState {
        let state = state.unwrap_or_default();
        let Some(lease) = attempt.lease else { return state.not_applied(&self.resize, attempt, env.now) };
        let pending = PendingResize { resize: self.retry_of(attempt.first_at), lease, update_id: None };
        let saved = if state.pending.is_none() { self.saves.or(state.saved) } else { state.saved };
        GroupState { pending: Some(pending), saved, ..state }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        match rejection.kind {
            ErrorKind::Rejected if self.breaks_update_config() => Handling::Explained,
            kind => Handling::expected_if(kind == ErrorKind::InUse),
        }
    }

    fn finish(&self, mut state: GroupState, result: &CallResult<Option<String>>, env: Env<'_>) -> Plan<GroupState> {
        if let (CallResult::Ok(update_id), Some(pending)) = (result, &mut state.pending) {
            pending.update_id.clone_from(update_id);
            let resize = pending.resize.clone();
            return if update_id.is_some() {
                Plan::new(Some(state))
            } else {
                plan_success(&self.group, state, &resize, env)
            };
        }
        let plan = Plan::new(Some(state));
        match result {
            CallResult::Stale(_) => plan.then(Next::Refresh),
            CallResult::Rejected(error) => match self.handling(error) {
                Handling::Expected => plan.report(self.busy_report(&error.cause(), env.now)),
                Handling::Explained => plan.report(self.update_config_report(&error.cause())),
                Handling::Failure => plan,
            },
            _ => plan,
        }
    }
}

impl ResizeGroup {
    fn retry_of(&self, first_at: Timestamp) -> Resize {
        Resize { first_attempt_at: Some(first_at).filter(|at| *at != self.resize.at), ..self.resize.clone() }
    }

    /// If this is a scheduled wake of a sleeping group, the report that asks a person to open the gate.
    fn wake_blocked(&self, gate: &Gate, env: Env<'_>) -> Option<Report> {
        self.resize.decided_at.filter(|_| matches!(self.resize.kind, ResizeKind::Wake { restores: true, .. }))?;
        let (cause, remedy) = match (gate, env.settings.mode) {
            (Gate::Paused(_), _) => {
                ("changes are paused", Fix::from("To end the pause:\n") + fix::remediator(env, "resume --job capacity"))
            }
            (_, Mode::Observe) => {
                ("the function is in observe mode", "Or set the mode of the capacity function to enforce.".into())
            }
            _ => return None,
        };
        let message = format!("The group cannot wake, because {cause}. It is due to wake to {}.", self.resize.after);
        let outcome = Outcome::new(Job::Capacity, &self.group.arn, reason::WAKE_BLOCKED, message).with_fix(
            fix::wake_now(env, &self.group.id, self.resize.after.min(), self.resize.after.desired()) + "\n" + remedy,
        );
        Some(Report::notice(outcome, SCHEDULE_SUBJECT, ""))
    }

    /// Compares a new read of the group with the planned one. `Some` says why the call must not be made.
    ///
    /// `was_sent` is true if an earlier request of this attempt had an unknown result.
    pub fn verify(&self, live: &Group, nodes: Option<&[Node]>, was_sent: bool) -> Result<Option<Stale>, Lookup> {
        // The client token makes EKS return the first request's update, whose id is still needed.
        let shows_own_update = was_sent
            && live.id.is_nodegroup()
            && (live.sizes == self.resize.after || matches!(live.status, GroupStatus::Busy(_)));
        Ok(if (&live.tags, live.keep) != (&self.group.tags, self.group.keep) {
            Some("the group's tags changed")
        } else if shows_own_update {
            None
        } else if live.status != GroupStatus::Ready {
            Some("another change of the group began")
        } else if live.sizes != self.group.sizes {
            Some("the group's sizes changed")
        } else {
            check_protection(live, nodes, self.resize.after)?.map(|_| "an instance became protected")
        }
        .map(Stale))
    }

    /// Whether the max is below the node group's `maxUnavailable`, which explains a rejection.
    fn breaks_update_config(&self) -> bool {
        self.resize.after.max() < self.group.smallest_max
    }

    /// AWS answered that the group is busy, although its status did not show that.
    fn busy_report(&self, error: &str, now: Timestamp) -> Report {
        let message = format!("The change to {} waits until the group is free: {error}.", self.resize.after);
        Report::from(Outcome::new(Job::Capacity, &self.group.arn, reason::GROUP_BUSY, message))
            .expected_by(self.resize.decided_at.unwrap_or(now) + REQUEST_TTL)
    }

    fn update_config_report(&self, error: &str) -> Report {
        let (after, limit) = (self.resize.after, self.group.smallest_max);
        let message = format!(
            "EKS rejected the new sizes. They were {after}, and the node group's maxUnavailable is {limit}: {error}."
        );
        let fix = format!(
            "Ask for a max of {limit} or more, or first lower `max_unavailable` in the node group's `update_config` to {}.",
            after.max()
        );
        let outcome = Outcome::new(Job::Capacity, &self.group.arn, reason::IMPOSSIBLE_SIZES, message).with_fix(fix);
        Report::notice(outcome, UPDATE_SUBJECT, "")
    }
}
