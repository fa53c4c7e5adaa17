//! What every stored record has in common, and the records that belong to no one job.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::settings::{SettingError, Settings};

/// A kind of record in the table. Every later release must read what a release has written, so a new
/// field needs a default, and any other change needs a new `VERSION` and an arm in `decode`.
pub trait Record: Serialize + DeserializeOwned {
    /// The last part of the partition key.
    const KIND: &'static str;
    const VERSION: u32 = 1;

    /// When DynamoDB may drop the record. One that is still needed never expires.
    fn expires_at(&self) -> Option<Timestamp> {
        None
    }

    fn decode(version: u32, data: &str) -> Result<Self, String> {
        if version != Self::VERSION {
            return Err(format!("its format version is {version}, and this release reads {}", Self::VERSION));
        }
        serde_json::from_str(data).map_err(|error| error.to_string())
    }
}

/// One invocation's exclusive right to make a change. It expires after Lambda has stopped that invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Lease {
    pub until: Timestamp,
}

impl Lease {
    pub fn is_held(self, now: Timestamp) -> bool {
        now < self.until
    }
}

/// The id of a record that a job has only one of.
pub const SINGLETON_KEY: &str = "current";

/// While this exists, the job changes nothing. Only the CLI writes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    pub since: Timestamp,
    /// The ARN of whoever paused.
    pub by: String,
    pub why: Option<String>,
}

impl Record for Pause {
    const KIND: &'static str = "pause";
}

/// Written by each sweep, so that the CLI knows when the function last ran, and with what settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub at: Timestamp,
    pub function: String,
    pub release: String,
    pub variables: BTreeMap<String, String>,
    /// Whether a hub made the sweep in one of its members. Release 0.1.0 did not record this.
    #[serde(default)]
    pub in_member: Option<bool>,
}

impl Record for Heartbeat {
    const KIND: &'static str = "heartbeat";
}

impl Heartbeat {
    pub fn settings(&self) -> Result<Settings, SettingError> {
        Settings::read(|name| self.variables.get(name).cloned())
    }
}

/// Where a sweep stopped because of its deadline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    /// The key of the first resource that was not reached.
    pub next: String,
}

impl Record for Cursor {
    const KIND: &'static str = "cursor";
}
