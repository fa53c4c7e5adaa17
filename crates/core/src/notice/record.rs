//! The record that makes sure that each notice is sent once.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::volume_row::{VolumeEvent, VolumeRow};
use crate::ids::ChangeId;
use crate::outcome::Outcome;
use crate::reason::Status;
use crate::record::{Lease, Record};
use crate::time;

/// The record of a sent notice expires after this time, so a problem that still exists is notified again.
const RECORD_TTL: jiff::SignedDuration = time::days(90);
/// A problem that returns sooner than this, as one with a daily or weekly cycle does, is still the known problem.
const MIN_ABSENCE: jiff::SignedDuration = time::days(8);
/// While publishing fails, a subject keeps this many of its latest states.
const MAX_UNSENT: usize = 6;

/// Whether a notice has been published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeStatus {
    /// No topic is set, or this is a preview.
    NoTopic,
    Pending,
    Sent(Timestamp),
}

/// An outcome, as it waits to be sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueuedOutcome {
    pub resource: String,
    pub status: Status,
    pub reason: String,
    pub message: String,
    pub fix: Option<String>,
    pub change_id: Option<ChangeId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume_row: Option<Box<VolumeRow>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headline: Option<Box<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub queued_at: Option<Timestamp>,
    /// Whether the hub's topic has it already, and only the member's own topic does not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_at_hub: bool,
}

impl QueuedOutcome {
    /// Its row, if a table can show it.
    pub fn row(&self) -> Option<&VolumeRow> {
        self.volume_row.as_deref().filter(|row| row.event != VolumeEvent::Other)
    }

    /// Whether it says that a volume will be deleted, will not be, or was.
    pub fn is_verdict(&self) -> bool {
        self.row().is_some_and(|row| row.event != VolumeEvent::Untagged)
    }
}

impl From<&Outcome> for QueuedOutcome {
    fn from(outcome: &Outcome) -> Self {
        Self {
            resource: outcome.resource.clone(),
            status: outcome.status,
            reason: outcome.reason.code.to_owned(),
            message: outcome.message.clone(),
            fix: outcome.fix_text(),
            change_id: outcome.change_id.clone(),
            volume_row: outcome.volume_row.clone(),
            headline: outcome.headline.clone(),
            queued_at: None,
            is_at_hub: false,
        }
    }
}

/// What was last notified on one subject of one resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoticeRecord {
    /// A digest of the latest state.
    pub state: String,
    /// Oldest first. A state that is replaced before it is sent is still sent, unless it is a verdict.
    pub unsent: Vec<QueuedOutcome>,
    /// Held by the invocation that will send them.
    #[serde(rename = "claim")]
    pub lease: Option<Lease>,
    /// When the latest state was sent.
    pub sent_at: Option<Timestamp>,
    /// Since when sweeps have not found the problem, if it is of a kind that comes and goes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absent_since: Option<Timestamp>,
}

impl NoticeRecord {
    /// The record after `state` has been found. `None` if it needs no change.
    pub fn queued(
        last: Option<Self>,
        state: &str,
        entries: &[QueuedOutcome],
        lease: Lease,
        now: Timestamp,
    ) -> Option<Self> {
        let mut unsent = match last {
            Some(last) if last.state == state && last.absent_since.is_none_or(|since| now < since + MIN_ABSENCE) => {
                return last.absent_since.map(|_| Self { absent_since: None, ..last });
            }
            last => last.map(|last| last.unsent).unwrap_or_default(),
        };
        // The subject of a volume's deletion also has its restore, so any later notice replaces a verdict.
        unsent.retain(|entry| !entry.is_verdict());
        unsent.drain(..(unsent.len() + entries.len()).saturating_sub(MAX_UNSENT).min(unsent.len()));
        unsent.extend_from_slice(entries);
        Some(Self { state: state.to_owned(), unsent, lease: Some(lease), sent_at: None, absent_since: None })
    }

    /// What is left when the unsent verdicts are withdrawn. The state is cleared, so that an announcement that was
    /// withdrawn never counts as sent, and is queued again if its grace period goes on.
    pub fn without_verdicts(&self) -> Option<Self> {
        let unsent: Vec<_> = self.unsent.iter().filter(|entry| !entry.is_verdict()).cloned().collect();
        (!unsent.is_empty()).then(|| Self { state: String::new(), unsent, ..self.clone() })
    }
}

impl Record for NoticeRecord {
    const KIND: &'static str = "notice";

    fn expires_at(&self) -> Option<Timestamp> {
        let expiry = self.sent_at? + RECORD_TTL;
        Some(self.absent_since.map_or(expiry, |since| expiry.min(since + MIN_ABSENCE)))
    }
}

/// When a routine notice with one reason was last published. The reason code is the record's id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastPublished {
    pub at: Timestamp,
}

impl Record for LastPublished {
    const KIND: &'static str = "published";

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.at + time::days(1))
    }
}
