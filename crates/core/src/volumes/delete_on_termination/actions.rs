//! The two `ModifyInstanceAttribute` actions: their history entries, and the state after each result.

use serde_json::json;

use super::messages::{BLOCKED_SUBJECT, PROGRESS_SUBJECT};
use super::state::{AttachmentId, DeleteOnTerminationState as State, SET_ACTION, Stage, UNSET_ACTION};
use crate::backoff::Backoff;
use crate::change::{Change, ChangeEvent};
use crate::ids::VolumeId;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::record::Lease;
use crate::scope::Job;
use crate::tags::CLEANUP;
use crate::volumes::attempt::{AttemptResult, messages};
use crate::volumes::model::CONSISTENCY_WINDOW;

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
    /// The state after the last attempt on the same attachment.
    previous: Option<State>,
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
        Self { volume: volume.clone(), attachment, change, previous: previous.cloned() }
    }

    pub fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        let notice = NoticeKey::new(BLOCKED_SUBJECT, self.attachment.to_string());
        (messages(&self.volume, env).set_intent(&self.attachment), Some(notice))
    }

    /// The previous state, if its call may have taken effect.
    pub fn unconfirmed(&self) -> Option<&State> {
        self.previous.as_ref().filter(|previous| previous.is_managed())
    }

    pub fn leased(&self, lease: Lease) -> State {
        State {
            attachment: self.attachment.clone(),
            change: self.change.id.clone(),
            at: self.change.at,
            stage: Stage::Setting { lease },
            backoff: self.previous.as_ref().and_then(|previous| previous.backoff.clone()),
            was_kept: false,
        }
    }

    pub fn is_in_progress(&self, state: &State) -> bool {
        state.change == self.change.id && matches!(state.stage, Stage::Setting { .. })
    }

    /// Whether AWS refused only because the instance or the attachment is not ready.
    pub fn is_not_ready(&self, result: &AttemptResult) -> bool {
        let is_new = self.attachment.is_recent(self.change.at);
        matches!(result, AttemptResult::Busy(_))
            || (is_new && matches!(result, AttemptResult::Rejected(_) | AttemptResult::NotFound(_)))
    }

    pub fn finish(&self, result: AttemptResult, env: Env<'_>) -> Plan<State> {
        let (messages, unknown) = (messages(&self.volume, env), self.leased(Lease { until: env.now }));
        let first_attempt = self.previous.as_ref().map_or(self.change.at, |previous| previous.at);
        let mut next = State { at: first_attempt, ..unknown.with_stage(Stage::NotSet) };
        let report = match &result {
            // The event of a keep tag that was added during the call found the lease held, so read the tags again.
            AttemptResult::Succeeded => return after_set(&self.volume, &unknown, env).then(Next::Refresh),
            AttemptResult::Unknown => return Plan::new(Some(unknown)),
            AttemptResult::Stale(what) => Some(messages.attempt_cancelled(what).into()),
            AttemptResult::Interrupted | AttemptResult::OverQuota => None,
            AttemptResult::Busy(why)
            | AttemptResult::Rejected(why)
            | AttemptResult::NotFound(why)
            | AttemptResult::Denied(why) => {
                if self.is_not_ready(&result) {
                    let wait = Report::from(messages.set_deferred(&self.attachment, why));
                    Some(wait.expected_by(first_attempt + CONSISTENCY_WINDOW))
                } else {
                    next.backoff = Some(Backoff::after_failure(next.backoff.as_ref(), why, env.now));
                    None
                }
            }
        };
        Plan { reports: Vec::from_iter(report), ..Plan::new(Some(self.unconfirmed().cloned().unwrap_or(next))) }
    }
}

pub(super) fn after_set(volume: &VolumeId, state: &State, env: Env<'_>) -> Plan<State> {
    let outcome = messages(volume, env).set_done(&state.attachment).with_change(state.change.clone());
    Plan::new(Some(State { backoff: None, ..state.with_stage(Stage::Set) }))
        .report(Report::notice(outcome, PROGRESS_SUBJECT, state.change.as_str()))
        .resolve(BLOCKED_SUBJECT)
}

/// It has no backoff, because the volume can be lost for as long as `DeleteOnTermination` stays set.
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

    pub fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        (messages(&self.volume, env).unset_intent(&self.state.attachment, &self.change.cause), None)
    }

    /// Asks a person to unset it. `obstacle` is a clause that says why the function cannot.
    pub fn blocked(&self, obstacle: &str, env: Env<'_>) -> Report {
        let outcome = messages(&self.volume, env).unset_blocked(&self.state.attachment, &self.change.cause, obstacle);
        Report::notice(outcome, BLOCKED_SUBJECT, self.state.change.as_str())
    }

    pub fn leased(&self, lease: Lease) -> State {
        self.state.with_stage(Stage::Unsetting { lease, why: self.change.cause.clone(), by_undo: self.by_undo })
    }

    pub fn is_in_progress(&self, state: &State) -> bool {
        state.change == self.state.change && matches!(state.stage, Stage::Unsetting { .. })
    }

    pub fn finish(&self, result: AttemptResult, env: Env<'_>) -> Plan<State> {
        let unknown = self.leased(Lease { until: env.now });
        // An undo stays recorded even if its call failed, so that the function completes it.
        let not_made = Plan::new(Some(if self.by_undo { unknown.clone() } else { self.state.clone() }));
        match result {
            AttemptResult::Succeeded => self.after_unset(env),
            AttemptResult::Unknown => Plan::new(Some(unknown)),
            AttemptResult::Stale(what) => not_made.report(messages(&self.volume, env).attempt_cancelled(&what)),
            AttemptResult::Interrupted | AttemptResult::OverQuota => not_made,
            AttemptResult::Busy(why)
            | AttemptResult::NotFound(why)
            | AttemptResult::Denied(why)
            | AttemptResult::Rejected(why) => not_made.report(self.blocked(&format!("AWS refused ({why})"), env)),
        }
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
