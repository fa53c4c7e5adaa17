//! A wait for one condition.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::text;

/// What the checks for one condition have shown. The command may have been stopped for days between two checks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub since: Timestamp,
    /// The last check that did not see it.
    pub missed_at: Option<Timestamp>,
    /// The first check that did.
    pub seen_at: Option<Timestamp>,
}

impl Wait {
    pub fn is_seen(&self) -> bool {
        self.seen_at.is_some()
    }

    /// Whether a check shows that it took longer than this.
    pub fn exceeded(&self, limit: SignedDuration) -> bool {
        self.missed_at.is_some_and(|at| at >= self.since + limit)
    }

    /// Whether a check shows that it took no longer than this.
    pub fn met(&self, limit: SignedDuration) -> bool {
        self.seen_at.is_some_and(|at| at <= self.since + limit)
    }

    /// Until the last check, in whole minutes: `3 minutes`.
    pub fn length(&self) -> String {
        let seconds = self.seen_at.or(self.missed_at).map_or(0, |at| at.duration_since(self.since).as_secs());
        text::pluralize(usize::try_from(seconds).unwrap_or(0).div_ceil(60).max(1), "minute")
    }
}
