//! The `ModifyVolume` write.

use jiff::Timestamp;
use serde_json::json;

use super::messages::{BLOCKED_SUBJECT, PROGRESS_SUBJECT, verb};
use super::spec::{GROW_VOLUME, MODIFY_VOLUME, ResizeSpec, UNDO_MODIFY_VOLUME};
use super::state::{ResizeState, Stage};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind};
use crate::change::{Change, ChangeEvent};
use crate::gate::Gate;
use crate::ids::VolumeId;
use crate::plan::{Env, NoticeKey, Plan, Report};
use crate::quota::{Quota, QuotaRequest, ReachedLimit};
use crate::retry;
use crate::scope::Job;
use crate::settings::Mode;
use crate::time::days;
use crate::volumes::messages::messages;
use crate::write::{Handling, Write, WriteSpec};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modify {
    pub volume: VolumeId,
    pub spec: ResizeSpec,
    change: Change,
    /// Unless its modification has ended, this is the state after the last attempt at the same target.
    pub(super) planned_from: Option<ResizeState>,
}

impl Modify {
    pub(super) fn new(volume: &VolumeId, spec: ResizeSpec, state: Option<&ResizeState>, env: Env<'_>) -> Self {
        let (action, cause) = match (spec.undoes(), &spec.performance) {
            (Some(undoes), _) => (UNDO_MODIFY_VOLUME, format!("remediator undo {}", undoes.change)),
            (_, None) => (GROW_VOLUME, format!("the tag {} on {}", spec.tag_key(), spec.instance)),
            _ => (
                if spec.grows() { GROW_VOLUME } else { MODIFY_VOLUME },
                format!("the tags for {} on {}", spec.device, spec.instance),
            ),
        };
        let mut change = Change {
            summary: format!("{} {spec}.", verb(&spec, "Grow", "Change")),
            cause,
            before: json!({"gib": spec.from}),
            after: json!(spec),
            ..Change::new(Job::Volumes, &volume.arn(env.scope), action, env.now)
        };
        // All attempts at one target share a history entry, unless a modification has begun and failed.
        let is_retry = |state: &&ResizeState| {
            !matches!(state.stage, Stage::Failed { .. } | Stage::Ended) && state.spec.undoes() == spec.undoes()
        };
        if let Some(previous) = state.filter(is_retry) {
            change.id = previous.change.clone();
        }
        Self { volume: volume.clone(), spec, change, planned_from: state.cloned() }
    }

    /// A retry has the same keys, so it reserves nothing more. A saving makes no room for other changes.
    pub(super) fn quota_requests(&self, env: Env<'_>) -> Vec<QuotaRequest> {
        let request = |name, limit, target, amount| {
            let key = format!("{}:{target}", self.volume);
            QuotaRequest { quota: Quota { name, limit }, key, amount, reserved: None }
        };
        let cents = self.spec.price().filter(|_| !self.is_undo()).map_or(0, |price| price.added);
        let (cents, most_cents) =
            (cents.try_into().unwrap_or(u32::MAX), env.settings.max_monthly_cost_added_per_day.saturating_mul(100));
        let requests = [
            request("gib", env.settings.max_gib_added_per_day, self.spec.to.0.to_string(), self.spec.added_gib()),
            request("cost", most_cents, format!("{}:{cents}", self.spec.target()), cents),
        ];
        requests.into_iter().filter(|request| request.amount > 0).collect()
    }

    fn is_undo(&self) -> bool {
        self.spec.undoes().is_some()
    }

    /// The plan for a volume that is known to be over the daily limit, so that no attempt is needed.
    pub(super) fn over_quota(&self, planned: Option<ResizeState>, env: Env<'_>) -> Plan<ResizeState> {
        let earlier = planned.as_ref().and_then(|planned| self.attempt(planned));
        let state = self.store(
            planned.clone(),
            earlier.unwrap_or(Attempt { first_at: env.now, lease: None, backoff: None }),
            env,
        );
        let mut plan = self.finish(state, &CallResult::OverQuota(ReachedLimit::Own), env);
        // In observe mode no volume is waiting for the limit, so no wait is recorded.
        if env.settings.mode != Mode::Enforce {
            plan.state = planned;
            plan.reports.iter_mut().for_each(|report| report.expected_end = None);
        }
        plan
    }
}

/// Ends the modification's entry, and that of the change which it reverses.
pub(super) fn succeeded<A>(plan: Plan<ResizeState, A>, state: &ResizeState) -> Plan<ResizeState, A> {
    let plan = plan.update_change(&state.change, ChangeEvent::Succeeded);
    match state.spec.undoes().filter(|undoes| undoes.is_whole) {
        Some(undoes) => plan.update_change(&undoes.change, ChangeEvent::Undone),
        None => plan,
    }
}

impl Write for Modify {
    type State = ResizeState;
    type Output = ();

    fn spec(&self, env: Env<'_>) -> WriteSpec {
        let purpose = format!("{} {}", verb(&self.spec, "grow", "change"), self.spec);
        let spec = WriteSpec::new("ec2:ModifyVolume", purpose, retry::MODIFY_VOLUME);
        WriteSpec { is_asynchronous: true, quotas: self.quota_requests(env), ..spec }
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let (messages, notice) = (messages(&self.volume, env), NoticeKey::new(BLOCKED_SUBJECT, self.spec.target()));
        let intent = if self.is_undo() { messages.undo_intent(&self.spec) } else { messages.resize_intent(&self.spec) };
        gate.blocked_report(intent, Some(notice), env)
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
        Some(Attempt { first_at, lease, backoff: state.backoff.clone().filter(|_| !self.is_undo()) })
    }

    fn store(
        &self,
        state: Option<ResizeState>,
        Attempt { first_at, lease, backoff }: Attempt,
        _: Env<'_>,
    ) -> ResizeState {
        // After an unknown result the earlier time stays, so that the modification of that call is still recognised.
        let was_deferred = self.planned_from.as_ref().is_some_and(|previous| previous.stage == Stage::Deferred);
        let requested_at = if lease.is_some() && was_deferred { self.change.at } else { first_at };
        let stage = lease.map_or(Stage::Deferred, |lease| Stage::Requesting { lease });
        let (applied, filesystem) = state.map_or((None, None), |state| (state.applied, state.filesystem));
        // The tags must not repeat the change that an undo reverses.
        let applied =
            self.spec.performance.as_ref().filter(|_| self.is_undo()).map(|undo| undo.tags.clone()).or(applied);
        let (spec, change) = (self.spec.clone(), self.change.id.clone());
        ResizeState { spec, change, requested_at, stage, backoff, applied, filesystem }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        // No sweep repeats an undo, so its rejection is an error.
        Handling::expected_if(!self.is_undo() && matches!(rejection.kind, ErrorKind::InUse | ErrorKind::Rejected))
    }

    fn finish(&self, mut state: ResizeState, result: &CallResult<()>, env: Env<'_>) -> Plan<ResizeState> {
        let (messages, requested_at) = (messages(&self.volume, env), self.change.at);
        let blocked = |outcome| Report::notice(outcome, BLOCKED_SUBJECT, self.spec.target());
        // The daily limit, and AWS's limit of four modifications, both end within a day.
        let expected_end = state.requested_at + days(1);
        let report = match result {
            CallResult::Ok(()) => {
                let started = ResizeState { backoff: None, requested_at, ..state.with_stage(Stage::Modifying) };
                if self.is_undo() {
                    return succeeded(Plan::new(Some(started.clone())), &started)
                        .report(messages.undo_started(&started));
                }
                let notice =
                    Report::notice(messages.resize_started(&started), PROGRESS_SUBJECT, started.change.as_str());
                return Plan::new(Some(started)).report(notice).resolve(BLOCKED_SUBJECT);
            }
            CallResult::OverQuota(_) => blocked(messages.resize_limit_reached(&self.spec)).expected_by(expected_end),
            CallResult::Stale(stale) => messages.attempt_cancelled(*stale).into(),
            _ if self.is_undo() => return Plan::new(Some(state)),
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
