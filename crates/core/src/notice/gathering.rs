//! The steps of a cleanup that wait for the other volumes of their batch, so that each step sends one message.

use jiff::{SignedDuration, Timestamp};

use super::record::QueuedOutcome;
use super::volume_row::VolumeEvent;
use crate::time::days;

/// Volumes whose grace periods end within this time of each other are one batch.
pub const BATCH_SPREAD: SignedDuration = SignedDuration::from_hours(2);
/// The least time between two messages about deletions.
pub const DELETIONS_INTERVAL: SignedDuration = days(1);

/// Notices that only a sweep sends, when no more of their kind are about to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gathered {
    Reminders,
    /// With the volumes that wait for the daily limit.
    Deletions,
}

impl Gathered {
    pub fn of(entry: &QueuedOutcome, now: Timestamp) -> Option<Self> {
        match entry.volume_row.as_ref().filter(|_| !entry.is_at_hub)?.event {
            VolumeEvent::Reminder { .. } => Some(Self::Reminders),
            // With a short retention, the reader needs the time that is left for `undo`.
            VolumeEvent::Deleted { undo_until: Some(until), .. } if until < now + DELETIONS_INTERVAL * 2 => None,
            VolumeEvent::Deleted { .. } | VolumeEvent::DailyLimitReached => Some(Self::Deletions),
            _ => None,
        }
    }

    /// How long a notice waits for the rest of its batch.
    pub fn longest_wait(self) -> SignedDuration {
        match self {
            Self::Reminders => BATCH_SPREAD,
            Self::Deletions => DELETIONS_INTERVAL / 2,
        }
    }
}
