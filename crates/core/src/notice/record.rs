//! The record that makes sure that each notice is sent once.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::volume_row::VolumeRow;
use crate::ids::ChangeId;
use crate::outcome::Outcome;
use crate::reason::Status;
use crate::record::{Lease, Record};
use crate::time;

/// The record of a sent notice expires after this time, so a problem that still exists is notified again.
const RECORD_TTL: jiff::SignedDuration = time::days(90);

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
        }
    }
}

/// What was last notified on one subject of one resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NoticeRecord {
    /// A digest of the latest state.
    pub state: String,
    /// Oldest first. A state that is replaced before it is sent is still sent.
    pub unsent: Vec<QueuedOutcome>,
    /// Held by the invocation that will send them.
    #[serde(rename = "claim")]
    pub lease: Option<Lease>,
    /// When the latest state was sent.
    pub sent_at: Option<Timestamp>,
}

impl Record for NoticeRecord {
    const KIND: &'static str = "notice";

    fn expires_at(&self) -> Option<Timestamp> {
        self.sent_at.map(|sent| sent + RECORD_TTL)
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
