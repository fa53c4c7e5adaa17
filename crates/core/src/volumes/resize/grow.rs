//! The `ModifyVolume` write.

use jiff::Timestamp;
use serde_json::json;

use super::messages::{BLOCKED_SUBJECT, PROGRESS_SUBJECT};
use super::state::{GROW_VOLUME, ResizeSpec, ResizeState, Stage};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind};
use crate::change::Change;
use crate::gate::Gate;
use crate::ids::VolumeId;
use crate::plan::{Env, NoticeKey, Plan, Report};
use crate::quota::{Quota, QuotaRequest, ReachedLimit};
use crate::retry::MODIFY_VOLUME;
use crate::scope::Job;
use crate::settings::Mode;
use crate::time::days;
use crate::volumes::messages::messages;
use crate::write::{Handling, Write, WriteSpec};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grow {
    pub volume: VolumeId,
    pub spec: ResizeSpec,
    change: Change,
    /// The state after the last attempt at the same size.
    previous: Option<ResizeState>,
}

impl Grow {
    pub(super) fn new(volume: &VolumeId, spec: ResizeSpec, previous: Option<&ResizeState>, env: Env<'_>) -> Self {
        let mut change = Change {
            summary: format!("Grow {spec}."),
            cause: format!("the tag {} on {}", spec.tag_key(), spec.instance),
            before: json!({"gib": spec.from}),
            after: json!(spec),
            ..Change::new(Job::Volumes, &volume.arn(env.scope), GROW_VOLUME, env.now)
        };
        // All attempts at one size share a history entry, unless a modification has begun and failed.
        if let Some(previous) = previous.filter(|previous| !matches!(previous.stage, Stage::Failed { .. })) {
            change.id = previous.change.clone();
        }
        Self { volume: volume.clone(), spec, change, previous: previous.cloned() }
    }

    /// A retry has the same key, so it reserves nothing more.
    pub(super) fn quota_request(&self, env: Env<'_>) -> QuotaRequest {
        let quota = Quota { name: "gib", limit: env.settings.max_gib_added_per_day };
        QuotaRequest {
            quota,
            key: format!("{}:{}", self.volume, self.spec.to.0),
            amount: self.spec.added_gib(),
            reserved: None,
        }
    }

    /// The plan for a volume that is known to be over the daily limit, so that no attempt is needed.
    pub(super) fn over_quota(&self, env: Env<'_>) -> Plan<ResizeState> {
        let earlier = self.previous.as_ref().and_then(|previous| self.attempt(previous));
        let state = self.store(None, earlier.unwrap_or(Attempt { first_at: env.now, lease: None, backoff: None }), env);
        let mut plan = self.finish(state, &CallResult::OverQuota(ReachedLimit::Own), env);
        // In observe mode no volume is waiting for the limit, so no wait is recorded.
        if env.settings.mode != Mode::Enforce {
            plan.state.clone_from(&self.previous);
            plan.reports.iter_mut().for_each(|report| report.expected_end = None);
        }
        plan
    }
}

impl Write for Grow {
    type State = ResizeState;
    type Output = ();

    fn spec(&self, env: Env<'_>) -> WriteSpec {
        let spec = WriteSpec::new("ec2:ModifyVolume", format!("grow {}", self.spec), MODIFY_VOLUME);
        WriteSpec { is_asynchronous: true, quota: Some(self.quota_request(env)), ..spec }
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let notice = NoticeKey::new(BLOCKED_SUBJECT, self.spec.to.to_string());
        gate.blocked_report(messages(&self.volume, env).resize_intent(&self.spec), Some(notice), env)
    }

    fn change(&self, _: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(self.change.clone())
    }

    fn attempt(&self, state: &ResizeState) -> Option<Attempt> {
        let (first_at, lease) = match state.stage {
            Stage::Requesting { lease } => (state.requested_at, Some(lease)),
            Stage::Deferred => (state.requested_at, None),
            _ => (self.change.at, None),
        };
        Some(Attempt { first_at, lease, backoff: state.backoff.clone() })
    }

    fn store(&self, _: Option<ResizeState>, Attempt { first_at, lease, backoff }: Attempt, _: Env<'_>) -> ResizeState {
        // After an unknown result the earlier time stays, so that the modification of that call is still recognised.
        let was_deferred = self.previous.as_ref().is_some_and(|previous| previous.stage == Stage::Deferred);
        let requested_at = if lease.is_some() && was_deferred { self.change.at } else { first_at };
        let stage = lease.map_or(Stage::Deferred, |lease| Stage::Requesting { lease });
        ResizeState { spec: self.spec.clone(), change: self.change.id.clone(), requested_at, stage, backoff }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(matches!(rejection.kind, ErrorKind::InUse | ErrorKind::Rejected))
    }

    fn finish(&self, mut state: ResizeState, result: &CallResult<()>, env: Env<'_>) -> Plan<ResizeState> {
        let (messages, requested_at) = (messages(&self.volume, env), self.change.at);
        let blocked = |outcome| Report::notice(outcome, BLOCKED_SUBJECT, self.spec.to.to_string());
        // The daily limit, and AWS's limit of four modifications, both end within a day.
        let expected_end = state.requested_at + days(1);
        let report = match result {
            CallResult::Ok(()) => {
                let started = ResizeState { backoff: None, requested_at, ..state.with_stage(Stage::Modifying) };
                let notice =
                    Report::notice(messages.resize_started(&started), PROGRESS_SUBJECT, started.change.as_str());
                return Plan::new(Some(started)).report(notice).resolve(BLOCKED_SUBJECT);
            }
            CallResult::OverQuota(_) => blocked(messages.resize_limit_reached(&self.spec)).expected_by(expected_end),
            CallResult::Stale(stale) => messages.attempt_cancelled(*stale).into(),
            CallResult::Rejected(error) if error.kind == ErrorKind::InUse => {
                blocked(messages.resize_deferred(&self.spec, &error.cause())).expected_by(expected_end)
            }
            CallResult::Rejected(error) if error.kind == ErrorKind::Rejected => {
                let rejected = ResizeState { requested_at, ..state.with_stage(Stage::Rejected { why: error.cause() }) };
                let report = blocked(messages.resize_rejected(&rejected, &error.cause()));
                // The call may have failed because an earlier one succeeded, so that one stays unconfirmed.
                state = if state.stage == Stage::Deferred { rejected } else { state };
                report
            }
            _ => return Plan::new(Some(state)),
        };
        Plan::new(Some(state)).report(report)
    }
}
