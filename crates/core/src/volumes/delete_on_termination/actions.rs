//! The two `ModifyInstanceAttribute` writes.

use jiff::Timestamp;
use serde_json::json;

use super::messages::{BLOCKED_SUBJECT, PROGRESS_SUBJECT};
use super::state::{AttachmentId, DeleteOnTerminationState as State, SET_ACTION, Stage, UNSET_ACTION};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind};
use crate::change::{Change, ChangeEvent};
use crate::gate::Gate;
use crate::ids::VolumeId;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::record::Lease;
use crate::retry::EC2_CONSISTENCY;
use crate::retry::{MODIFY_VOLUME, Recovery, UNSET_DELETE_ON_TERMINATION};
use crate::scope::Job;
use crate::settings::Mode;
use crate::tags::CLEANUP;
use crate::volumes::messages::messages;
use crate::write::{Handling, Write, WriteSpec};

const OPERATION: &str = "ec2:ModifyInstanceAttribute";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Modify {
    Set(Set),
    Unset(Unset),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Set {
    pub volume: VolumeId,
    pub attachment: AttachmentId,
    pub change: Change,
}

impl Set {
    pub(super) fn new(volume: &VolumeId, attachment: AttachmentId, previous: Option<&State>, env: Env<'_>) -> Self {
        let mut change = Change {
            summary: format!("Set DeleteOnTermination on {attachment}."),
            cause: format!("the tag {}=with-instance", CLEANUP.key),
            before: json!(attachment),
            ..Change::new(Job::Volumes, &volume.arn(env.scope), SET_ACTION, env.now)
        };
        if let Some(previous) = previous {
            change.id = previous.change.clone();
        }
        Self { volume: volume.clone(), attachment, change }
    }

    /// Whether AWS refused only because the instance or the attachment is not ready.
    fn is_not_ready(&self, error: &AwsError) -> bool {
        let is_new = self.attachment.is_recent(self.change.at);
        error.kind == ErrorKind::InUse || (is_new && matches!(error.kind, ErrorKind::Rejected | ErrorKind::NotFound))
    }
}

impl Write for Set {
    type State = State;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new(OPERATION, format!("set DeleteOnTermination on {}", self.attachment), MODIFY_VOLUME)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let notice = NoticeKey::new(BLOCKED_SUBJECT, self.attachment.to_string());
        gate.blocked_report(messages(&self.volume, env).set_intent(&self.attachment), Some(notice), env)
    }

    fn change(&self, _: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(self.change.clone())
    }

    fn attempt(&self, state: &State) -> Option<Attempt> {
        let lease = if let Stage::Setting { lease } = state.stage { Some(lease) } else { None };
        Some(Attempt { first_at: state.at, lease, backoff: state.backoff.clone() })
    }

    fn store(&self, state: Option<State>, Attempt { first_at, lease, backoff }: Attempt, _: Env<'_>) -> State {
        let (at, stage) = lease.map_or((first_at, Stage::NotSet), |lease| (self.change.at, Stage::Setting { lease }));
        let was_kept = state.is_some_and(|state| state.was_kept);
        State { attachment: self.attachment.clone(), change: self.change.id.clone(), at, stage, backoff, was_kept }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(self.is_not_ready(rejection))
    }

    fn finish(&self, state: State, result: &CallResult<()>, env: Env<'_>) -> Plan<State> {
        let messages = messages(&self.volume, env);
        let report = match result {
            // The event of a keep tag that was added during the call found the lease held, so read the tags again.
            CallResult::Ok(()) => return after_set(&self.volume, &state, env).then(Next::Refresh),
            CallResult::Stale(stale) => messages.attempt_cancelled(*stale).into(),
            CallResult::Rejected(error) if self.is_not_ready(error) => {
                let wait = Report::from(messages.set_deferred(&self.attachment, &error.cause()));
                wait.expected_by(state.at + EC2_CONSISTENCY)
            }
            _ => return Plan::new(Some(state)),
        };
        Plan::new(Some(state)).report(report)
    }
}

pub(super) fn after_set(volume: &VolumeId, state: &State, env: Env<'_>) -> Plan<State> {
    let outcome = messages(volume, env).set_done(&state.attachment).with_change(state.change.clone());
    Plan::new(Some(State { backoff: None, ..state.with_stage(Stage::Set) }))
        .report(Report::notice(outcome, PROGRESS_SUBJECT, state.change.as_str()))
        .resolve(BLOCKED_SUBJECT)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unset {
    pub volume: VolumeId,
    pub state: State,
    pub by_undo: bool,
    /// Its `cause` says why, as a clause.
    pub change: Change,
}

impl Unset {
    pub(super) fn new(volume: &VolumeId, state: &State, why: String, by_undo: bool, env: Env<'_>) -> Self {
        let change = Change {
            id: state.unset_change(),
            summary: format!("Unset DeleteOnTermination on {}.", state.attachment),
            cause: why,
            before: json!(state.attachment),
            ..Change::new(Job::Volumes, &volume.arn(env.scope), UNSET_ACTION, env.now)
        };
        Self { volume: volume.clone(), state: state.clone(), by_undo, change }
    }

    /// Asks a person to unset it. `obstacle` is a clause that says why the function cannot.
    fn blocked(&self, obstacle: &str, env: Env<'_>) -> Report {
        let outcome = messages(&self.volume, env).unset_blocked(&self.state.attachment, &self.change.cause, obstacle);
        Report::notice(outcome, BLOCKED_SUBJECT, self.state.change.as_str())
    }

    pub(super) fn after_unset(&self, env: Env<'_>) -> Plan<State> {
        let outcome = messages(&self.volume, env).unset_done(&self.state.attachment, &self.change.cause);
        Plan::new((self.by_undo || self.state.was_kept).then(|| self.state.with_stage(Stage::Undone)))
            .update_change(&self.state.change, ChangeEvent::Undone)
            .report(Report::notice(
                outcome.with_change(self.change.id.clone()),
                PROGRESS_SUBJECT,
                self.change.id.as_str(),
            ))
            .resolve(BLOCKED_SUBJECT)
    }
}

impl Write for Unset {
    type State = State;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new(OPERATION, "unset DeleteOnTermination", UNSET_DELETE_ON_TERMINATION)
    }

    /// The volume can be lost while `DeleteOnTermination` stays set, so a closed gate needs a person.
    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        match gate {
            Gate::Paused(_) => self.blocked("the function is paused", env),
            _ if env.is_dry_run && (self.by_undo || env.settings.mode == Mode::Enforce) => {
                messages(&self.volume, env).unset_intent(&self.state.attachment, &self.change.cause).planned().into()
            }
            _ => self.blocked("the function is in observe mode", env),
        }
    }

    fn change(&self, _: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(self.change.clone())
    }

    /// A failed undo is stored with a lease that has ended, so there such a lease is no sign of an unknown result.
    fn attempt(&self, state: &State) -> Option<Attempt> {
        let Stage::Unsetting { lease, by_undo, .. } = state.stage else { return None };
        let recovery = UNSET_DELETE_ON_TERMINATION.recover(lease, false, self.change.at);
        let may_be_made = recovery == Recovery::Leased || (recovery == Recovery::Unconfirmed && !by_undo);
        may_be_made.then_some(Attempt { first_at: self.change.at, lease: Some(lease), backoff: None })
    }

    /// An undo stays recorded even if its call failed, so that the function completes it.
    fn store(&self, _: Option<State>, attempt: Attempt, env: Env<'_>) -> State {
        let lease = attempt.lease.or(self.by_undo.then_some(Lease { until: env.now }));
        let unsetting = |lease| Stage::Unsetting { lease, why: self.change.cause.clone(), by_undo: self.by_undo };
        self.state.with_stage(lease.map_or_else(|| self.state.stage.clone(), unsetting))
    }

    fn finish(&self, state: State, result: &CallResult<()>, env: Env<'_>) -> Plan<State> {
        let report = match result {
            CallResult::Ok(()) => return self.after_unset(env),
            CallResult::Stale(stale) => Some(messages(&self.volume, env).attempt_cancelled(*stale).into()),
            other => other.refusal().map(|error| self.blocked(&format!("AWS refused ({})", error.cause()), env)),
        };
        Plan { reports: Vec::from_iter(report), ..Plan::new(Some(state)) }
    }
}
