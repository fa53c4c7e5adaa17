//! One call that sets a group's three sizes, as it is stored while it is in progress.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::reason;
use super::schedule::DesiredState;
use super::sizes::Sizes;
use crate::change::{Change, HISTORY_RETENTION};
use crate::ids::ChangeId;
use crate::outcome::Outcome;
use crate::reason::Reason;
use crate::record::Lease;
use crate::scope::Job;
use crate::text;

/// How far the schedule has been followed. No transition before `at` is acted on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScheduleCheckpoint {
    pub at: Timestamp,
    pub awake: bool,
    /// A checkpoint from observe mode does not count in enforce mode.
    pub enforced: bool,
}

impl ScheduleCheckpoint {
    /// Late in a long holiday there is no recent closing. One has then passed if the group was last seen awake.
    pub(super) fn is_before_closing(self, desired: DesiredState) -> bool {
        desired.since.map_or(self.awake, |closing| closing > self.at)
    }
}

/// Keeps a group up outside its working hours.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub until: Timestamp,
    /// The command or the event that caused the hold. `None` for a repair.
    pub cause: Option<String>,
}

/// The `strum` names are the actions in the history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum ResizeKind {
    #[strum(serialize = "repair-sizes")]
    Repair {
        #[serde(rename = "wish")]
        request_id: String,
        rejected_at: Timestamp,
    },
    #[strum(serialize = "scale")]
    Scale {
        #[serde(rename = "wish")]
        request_id: Option<String>,
    },
    #[strum(serialize = "sleep")]
    Sleep,
    #[strum(serialize = "wake")]
    Wake {
        #[serde(rename = "mark")]
        checkpoint: Option<ScheduleCheckpoint>,
        /// True for saved sizes, and false for a start from `remediator:desired`.
        restores: bool,
    },
    #[strum(serialize = "undo-sizes")]
    Undo { of: ChangeId },
}

impl ResizeKind {
    pub fn request_id(&self) -> Option<&str> {
        match self {
            Self::Repair { request_id, .. } => Some(request_id),
            Self::Scale { request_id } => request_id.as_deref(),
            _ => None,
        }
    }

    pub(super) fn action(&self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resize {
    #[serde(rename = "purpose")]
    pub kind: ResizeKind,
    /// The time of this attempt.
    pub at: Timestamp,
    pub before: Sizes,
    pub after: Sizes,
    /// It starts with "Set".
    pub summary: String,
    pub cause: String,
    pub fix: Option<String>,
    /// The time of the request or the schedule's transition. `None` for an operator's command.
    #[serde(default)]
    pub decided_at: Option<Timestamp>,
    /// The time of an earlier attempt that had no effect. All attempts share its history entry.
    #[serde(default)]
    pub first_attempt_at: Option<Timestamp>,
    /// The hold that begins if the resize succeeds.
    #[serde(default)]
    pub hold: Option<Hold>,
}

impl Resize {
    /// The same for every attempt at one decision.
    pub(super) fn retry_key(&self) -> String {
        let decision = match (&self.kind, self.kind.request_id(), self.decided_at) {
            (ResizeKind::Undo { of }, ..) => of.to_string(),
            (_, Some(id), _) => id.to_owned(),
            (_, None, Some(at)) => at.to_string(),
            (_, None, None) => self.after.compact(),
        };
        format!("{} {decision}", self.kind.action())
    }

    /// Its entry in the history.
    pub fn change(&self, arn: &str) -> Change {
        Change {
            at: self.at,
            summary: self.summary.clone(),
            cause: self.cause.clone(),
            before: json!(self.before),
            after: json!(self.after),
            expires_at: Some(self.at + HISTORY_RETENTION),
            ..Change::new(Job::Capacity, arn, self.kind.action(), self.first_attempt_at.unwrap_or(self.at))
        }
    }

    pub fn change_id(&self, arn: &str) -> ChangeId {
        self.change(arn).id
    }

    /// The client token, with which a repeated call is the same update. EKS requires 33 to 126 characters.
    pub fn token(&self, arn: &str) -> String {
        let digest = text::digest(&[arn, self.kind.action(), &self.at.to_string(), &self.after.compact()]);
        format!("remediator-{digest}")
    }

    /// The outcome after it has succeeded.
    pub(super) fn done(&self, arn: &str) -> Outcome {
        let (reason, done, _) = self.wording();
        let outcome = Outcome::new(Job::Capacity, arn, reason, format!("{done}. {}", self.summary));
        self.fix.iter().fold(outcome.with_change(self.change_id(arn)), Outcome::with_fix)
    }

    /// The outcome before it is made.
    pub(super) fn intent(&self, arn: &str) -> Outcome {
        let (done, (.., action)) = (self.done(arn), self.wording());
        let summary = text::escape_line(&self.summary).replacen("Set", "Would set", 1);
        Outcome { message: format!("Would {action}. {summary}"), ..done }
    }

    /// The reason, and the first sentence of the message in the past tense and after "would".
    fn wording(&self) -> (Reason, &'static str, &'static str) {
        match self.kind {
            ResizeKind::Repair { .. } => {
                (reason::REPAIRED, "Repaired the sizes that EKS rejected", "repair the sizes that EKS rejected")
            }
            ResizeKind::Scale { .. } => (reason::SCALED, "Resized the group", "resize the group"),
            ResizeKind::Sleep => (reason::PUT_TO_SLEEP, "Put the group to sleep", "put the group to sleep"),
            ResizeKind::Wake { .. } => (reason::WOKEN, "Woke the group", "wake the group"),
            ResizeKind::Undo { .. } => {
                (reason::SIZES_PUT_BACK, "Restored the earlier sizes", "restore the earlier sizes")
            }
        }
    }
}

/// A resize that has started, and whose result is not known yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingResize {
    pub resize: Resize,
    #[serde(rename = "claim")]
    pub lease: Lease,
    /// Set when EKS has accepted the call.
    pub update_id: Option<String>,
}
