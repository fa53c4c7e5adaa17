//! The history: what was changed, from what, to what and why.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::ids::ChangeId;
use crate::record::Record;
use crate::scope::Job;
use crate::{text, time};

/// Long enough to look back at the same season of last year.
pub const HISTORY_RETENTION: jiff::SignedDuration = time::days(400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeState {
    /// Recorded before the call to AWS, and not yet confirmed.
    Started,
    Done,
    Failed,
    Undone,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub id: ChangeId,
    pub job: Job,
    pub resource: String,
    /// A stable kebab-case name for the kind of change, such as `delete-volume`.
    pub action: String,
    pub at: Timestamp,
    pub state: ChangeState,
    /// One line for `remediator history`.
    pub summary: String,
    /// The event, tag or person that led to it.
    pub cause: String,
    /// All that an undo needs. Its shape belongs to the action.
    pub before: Value,
    pub after: Value,
    /// None while something still depends on the record.
    pub expires_at: Option<Timestamp>,
}

impl Record for Change {
    const KIND: &'static str = "change";

    fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }
}

impl Change {
    /// A change that is about to be made. The same arguments give the same id, so a retry adds no entry.
    pub fn new(job: Job, resource: &str, action: &str, at: Timestamp) -> Self {
        let digest = text::digest(&[resource, action, &at.to_string()]);
        Self {
            id: format!("{job}-{}-{}", at.strftime("%Y%m%d-%H%M%S"), &digest[..10]).into(),
            job,
            resource: resource.to_owned(),
            action: action.to_owned(),
            at,
            state: ChangeState::Started,
            summary: String::new(),
            cause: String::new(),
            before: Value::Null,
            after: Value::Null,
            expires_at: Some(at + HISTORY_RETENTION),
        }
    }
}

impl ChangeId {
    /// The job in whose history the change is.
    pub fn job(&self) -> Option<Job> {
        self.as_str().split_once('-')?.0.parse().ok()
    }
}
