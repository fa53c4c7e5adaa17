//! A file system that has yet to grow.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use crate::ids::InstanceId;
use crate::time::days;
use crate::volumes::model::Gib;

/// How long Systems Manager waits for the agent to take a command.
pub const DELIVERY_TIMEOUT: SignedDuration = SignedDuration::from_mins(10);
/// For this long, a new tag or a repaired agent still leads to a run. The function cannot see a person's own run.
pub(super) const RETRY_PERIOD: SignedDuration = days(7);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Growth {
    pub instance: InstanceId,
    pub device: String,
    pub windows: bool,
    /// The volume's new size.
    pub size: Gib,
    /// When that size became usable.
    pub since: Timestamp,
    pub attempt: Option<Attempt>,
    /// A command whose result has not been read.
    pub command: Option<SentCommand>,
    /// Why the last attempt did not run the script, if another may.
    pub problem: Option<Problem>,
    /// Whether a person was asked to run the script, because the function may not.
    pub was_left_to_person: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentCommand {
    pub id: String,
    pub instance: InstanceId,
    pub windows: bool,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    NoAgent,
    NoProfile,
    /// With AWS's error.
    Refused(String),
    Timeout,
    /// The instance's kernel does not show the new size yet.
    OldDiskSize,
}

/// Why only a person may run the script.
pub(super) enum Manual {
    NotOptedIn,
    NoDocument,
    /// With a clause.
    Unsafe(String),
}

impl Growth {
    pub fn new(instance: InstanceId, device: String, windows: bool, size: Gib, since: Timestamp) -> Self {
        Self {
            instance,
            device,
            windows,
            size,
            since,
            attempt: None,
            command: None,
            problem: None,
            was_left_to_person: false,
        }
    }
}
