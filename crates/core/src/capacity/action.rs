//! The pure parts of the `ResizeGroup` action: its reports, its last check and the state after each result.

use jiff::Timestamp;

use super::cluster::Node;
use super::guards::check_protection;
use super::input::{Lookup, REQUEST_SUBJECT, REQUEST_TTL, ResizeGroup, SCHEDULE_SUBJECT, UPDATE_SUBJECT};
use super::model::{Group, GroupStatus};
use super::progress::plan_success;
use super::resize::{PendingResize, ResizeKind, ResizeResult};
use super::state::GroupState;
use super::{fix, reason};
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::record::Lease;
use crate::scope::Job;

/// The subject of the notice for a group's first planned sleep in observe mode.
const PLANNED_SLEEP_SUBJECT: &str = "planned-sleep";

/// How one attempt at the call ended. The text is AWS's error, as a clause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResizeAttempt {
    /// With the id of the update, if the group is a node group.
    Accepted(Option<String>),
    /// The last read showed that the group had changed.
    Stale,
    NotCalled,
    Busy(String),
    Denied(String),
    Rejected(String),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WakeObstacle {
    Pause,
    ObserveMode,
}

impl ResizeGroup {
    pub fn intent(&self) -> (Outcome, Option<NoticeKey>) {
        let notice = match (&self.resize.kind, self.resize.kind.request_id()) {
            (_, Some(id)) => NoticeKey::new(REQUEST_SUBJECT, id),
            (ResizeKind::Sleep, _) => NoticeKey::new(PLANNED_SLEEP_SUBJECT, ""),
            _ => NoticeKey::new(SCHEDULE_SUBJECT, ""),
        };
        (self.resize.intent(&self.group.arn), Some(notice))
    }

    /// If this is a scheduled wake of a sleeping group, the report that asks a person to remove the obstacle.
    pub fn wake_blocked(&self, obstacle: WakeObstacle, env: Env<'_>) -> Option<Report> {
        self.resize.decided_at.filter(|_| matches!(self.resize.kind, ResizeKind::Wake { restores: true, .. }))?;
        let (cause, remedy) = match obstacle {
            WakeObstacle::Pause => {
                ("changes are paused", format!("To end the pause:\n{}", fix::remediator(env, "resume --job capacity")))
            }
            WakeObstacle::ObserveMode => {
                ("the function is in observe mode", "Or set the mode of the capacity function to enforce.".to_owned())
            }
        };
        let message = format!("The group is due to wake to {}, but {cause}.", self.resize.after);
        let outcome = Outcome::new(Job::Capacity, &self.group.arn, reason::WAKE_BLOCKED, message)
            .with_fix(format!("{}\n{remedy}", fix::wake_now(env, &self.group.id)));
        Some(Report::notice(outcome, SCHEDULE_SUBJECT, ""))
    }

    /// In observe mode no request and no sleep is left waiting. A wake is, because the group really is asleep.
    pub fn state_in_observe_mode(planned: Option<GroupState>) -> Option<GroupState> {
        let state = planned?;
        GroupState { scale_request: None, due: state.due.filter(|due| due.wakes), ..state }.into_stored()
    }

    pub fn leased(&self, planned: Option<GroupState>, lease: Lease) -> GroupState {
        let state = planned.unwrap_or_default();
        let pending = PendingResize { resize: self.resize.clone(), lease, update_id: None };
        GroupState { pending: Some(pending), saved: self.saves.or(state.saved), ..state }
    }

    /// Compares a new read of the group with the planned one. `Some` says why the call must not be made.
    ///
    /// `was_sent` is true if an earlier request of this attempt had an unknown result.
    pub fn verify(&self, live: &Group, nodes: Option<&[Node]>, was_sent: bool) -> Result<Option<&'static str>, Lookup> {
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
        })
    }

    /// Whether the max is below the node group's `maxUnavailable`, which explains a rejection.
    pub fn breaks_update_config(&self) -> bool {
        self.resize.after.max() < self.group.smallest_max
    }

    pub fn finish(&self, mut state: GroupState, attempt: &ResizeAttempt, env: Env<'_>) -> Plan<GroupState> {
        let ended = |state: GroupState, result| Plan::new(state.after(&result, env.now).into_stored());
        match attempt {
            ResizeAttempt::Accepted(None) => plan_success(&self.group, state, &self.resize, env),
            ResizeAttempt::Accepted(Some(id)) => {
                state.pending.iter_mut().for_each(|pending| pending.update_id = Some(id.clone()));
                Plan::new(Some(state))
            }
            // Without the lease, the next invocation reads the group at once to learn the result.
            ResizeAttempt::Unknown => {
                state.pending.iter_mut().for_each(|pending| pending.lease.until = env.now);
                Plan::new(Some(state))
            }
            ResizeAttempt::Stale => ended(state, ResizeResult::NotApplied).then(Next::Refresh),
            ResizeAttempt::NotCalled => ended(state, ResizeResult::NotApplied),
            ResizeAttempt::Busy(error) => {
                ended(state, ResizeResult::NotApplied).report(self.busy_report(error, env.now))
            }
            ResizeAttempt::Rejected(error) if self.breaks_update_config() => {
                ended(state, ResizeResult::Refused(error.clone())).report(self.update_config_report(error))
            }
            ResizeAttempt::Denied(error) | ResizeAttempt::Rejected(error) => {
                ended(state, ResizeResult::Refused(error.clone()))
            }
        }
    }

    /// AWS answered that the group is busy, although its status did not show that.
    fn busy_report(&self, error: &str, now: Timestamp) -> Report {
        let message = format!("The change to {} waits until the group is free: {error}.", self.resize.after);
        Report::from(Outcome::new(Job::Capacity, &self.group.arn, reason::GROUP_BUSY, message))
            .expected_by(self.resize.decided_at.unwrap_or(now) + REQUEST_TTL)
    }

    fn update_config_report(&self, error: &str) -> Report {
        let (after, limit) = (self.resize.after, self.group.smallest_max);
        let message = format!("EKS rejected {after}, and the node group's maxUnavailable is {limit}: {error}.");
        let fix = format!(
            "Ask for a max of {limit} or more, or first lower `max_unavailable` in the node group's `update_config` to {}.",
            after.max()
        );
        let outcome = Outcome::new(Job::Capacity, &self.group.arn, reason::IMPOSSIBLE_SIZES, message).with_fix(fix);
        Report::notice(outcome, UPDATE_SUBJECT, "")
    }
}
