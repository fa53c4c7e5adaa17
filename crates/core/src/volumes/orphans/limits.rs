//! The next step for a volume whose grace period is over, and the limits that can block it.

use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use crate::gate::Gate;
use crate::ids::SnapshotId;
use crate::quota::{ReachedLimit, Reservations};
use crate::retry::EC2_CONSISTENCY;
use crate::volumes::model::{Snapshot, SnapshotState};
use crate::volumes::orphans::grace::{GracePeriod, Stage};

/// A large snapshot takes hours.
pub(super) const EXPECTED_SNAPSHOT_TIME: SignedDuration = SignedDuration::from_hours(12);
/// A snapshot that is this late no longer reserves one of the day's deletions.
const STUCK_AFTER: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CleanupStep {
    CreateSnapshot,
    /// Another invocation is creating the snapshot.
    Leased,
    AwaitSnapshot {
        id: SnapshotId,
        expected_end: Timestamp,
    },
    SnapshotFailed {
        id: SnapshotId,
        cause: String,
    },
    DeleteVolume(SnapshotId),
}

impl CleanupStep {
    /// `snapshot` is the one with the grace period's token, if EC2 shows it.
    pub fn next(grace: &GracePeriod, snapshot: Option<&Snapshot>, now: Timestamp) -> Self {
        let Some(lease) = grace.lease() else { return Self::CreateSnapshot };
        match snapshot.map(|snapshot| (snapshot.id.clone(), &snapshot.state)) {
            None if lease.is_held(now) => Self::Leased,
            // An attempt at the deletion has just ended the lease early, and this read may be older than the snapshot.
            None if matches!(grace.stage, Stage::Deleting { at, .. } if now < at + EC2_CONSISTENCY) => Self::Leased,
            None => Self::CreateSnapshot,
            Some((id, SnapshotState::Pending)) => {
                Self::AwaitSnapshot { id, expected_end: lease.until + EXPECTED_SNAPSHOT_TIME }
            }
            Some((id, SnapshotState::Failed(cause))) => Self::SnapshotFailed { id, cause: cause.clone() },
            Some((id, SnapshotState::Completed)) => Self::DeleteVolume(id),
        }
    }

    /// Whether the volume may be deleted today. If so, it counts against the daily limit before its snapshot starts.
    pub fn needs_reservation(&self, now: Timestamp) -> bool {
        match self {
            Self::CreateSnapshot | Self::Leased | Self::DeleteVolume(_) => true,
            Self::AwaitSnapshot { expected_end, .. } => now < *expected_end + STUCK_AFTER,
            Self::SnapshotFailed { .. } => false,
        }
    }
}

/// A volume's share of the limit on pending snapshots.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The new snapshot must have this token.
    Reserved(String),
    /// Another invocation has reserved a slot for this volume.
    Leased,
    /// The time is when the oldest pending snapshot should complete.
    Unavailable(Option<Timestamp>),
}

/// What a batch has read and reserved for one volume whose grace period is over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BatchLimits {
    pub step: CleanupStep,
    pub gate: Gate,
    /// For how many days Recycle Bin would keep the volume. `None` if the settings rely on the snapshot alone. The
    /// error says why no rule applies.
    pub recycle_bin_days: Result<Option<u32>, String>,
    /// The daily limit that prevents the deletion, if one does.
    pub reached_limit: Option<ReachedLimit>,
    /// `None` if the executor must reserve the daily limit itself.
    pub reserved: Option<Rc<Reservations>>,
    pub slot: Slot,
}

impl BatchLimits {
    /// Whether the volume needs a slot, and nothing else blocks its snapshot.
    pub fn needs_slot(&self) -> bool {
        self.step == CleanupStep::CreateSnapshot && self.is_free() && matches!(self.slot, Slot::Unavailable(_))
    }

    /// Whether the step is an AWS write that only the check of CloudTrail can still prevent.
    pub fn allows_write(&self) -> bool {
        let is_ready = matches!(
            (&self.step, &self.slot),
            (CleanupStep::CreateSnapshot, Slot::Reserved(_)) | (CleanupStep::DeleteVolume(_), _)
        );
        is_ready && self.is_free()
    }

    fn is_free(&self) -> bool {
        !matches!(self.gate, Gate::Paused(_)) && self.recycle_bin_days.is_ok() && self.reached_limit.is_none()
    }
}
