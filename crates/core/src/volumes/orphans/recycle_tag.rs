//! `remediator:recycle`, which a volume has from the start of its snapshot until its deletion is made or cancelled.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;

/// The volume may have the tag, and the function added it. A tag with no such record is never removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RecycleTag {
    /// The time of the last call that added the tag, or may have.
    pub added_at: Timestamp,
    /// A call that adds or removes the tag, and has not succeeded.
    pub attempt: Option<Attempt>,
}

impl RecycleTag {
    pub(super) fn is_leased(&self, now: Timestamp) -> bool {
        self.attempt.as_ref().is_some_and(|attempt| attempt.is_leased(now))
    }

    /// Whether the tag was added after a read that began at this time.
    pub(super) fn was_added_since(&self, read_at: Timestamp) -> bool {
        self.attempt.is_none() && self.added_at >= read_at
    }
}
