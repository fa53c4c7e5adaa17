//! What a group's state remembers so that the newest decision wins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::sizes::Sizes;

/// A sleep or a wake that is due and has not been made yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DueTransition {
    pub wakes: bool,
    pub at: Timestamp,
    /// The group's sizes when it was first seen due. Other sizes show that somebody has changed the group since.
    pub sizes_seen: Option<Sizes>,
    /// Somebody changed the group before the function's own resize replaced `sizes_seen`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_changed: bool,
    /// When a sweep found that the sizes had changed, and could not tell whether that was before or after `at`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_found_at: Option<Timestamp>,
}

/// A group's sizes, and when a sweep first saw them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SeenSizes {
    pub sizes: Sizes,
    pub since: Timestamp,
}

impl DueTransition {
    /// Whether somebody has changed the number of nodes since the transition was first seen due.
    pub(super) fn was_changed(&self, live: Sizes) -> bool {
        self.has_changed || self.sizes_seen.is_some_and(|seen| seen.nodes() != live.nodes())
    }
}

/// The newest request, command or transition that was handled. No older one may override it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub at: Timestamp,
    pub request_id: Option<String>,
    /// When a person last chose the number of nodes. A repair and a schedule's transition do not count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manual_at: Option<Timestamp>,
}

impl Decision {
    pub(super) fn manual(at: Timestamp, request_id: Option<String>) -> Self {
        Self { at, request_id, manual_at: Some(at) }
    }

    pub(super) fn automatic(at: Timestamp, request_id: Option<String>) -> Self {
        Self { at, request_id, manual_at: None }
    }
}
