//! The record of a snapshot that the function created, and the payloads of the history entries that refer to it.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::ids::{ChangeId, SnapshotId, VolumeId};
use crate::record::{Lease, Record};
use crate::tags::{CLEANUP, RECYCLE, Tags, normal};
use crate::volumes::model::{Snapshot, Volume};
use crate::volumes::spec::{TOKEN_TAG, VolumeSpec};

/// The `action` of the history entries.
pub const DELETE_VOLUME: &str = "delete-volume";
pub const DELETE_SNAPSHOT: &str = "delete-snapshot";
pub const RESTORE_VOLUME: &str = "restore-volume";

/// Written before `CreateSnapshot`, which takes no client token. The record's id is a tag on the snapshot, so the
/// snapshot is found even if the reply is lost.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotRecord {
    pub volume: VolumeId,
    pub snapshot: Option<SnapshotId>,
    /// Set when the volume is deleted, or when its deletion no longer depends on this snapshot.
    #[serde(rename = "release")]
    pub retention: Option<Retention>,
    /// The deletion of the volume.
    pub change: Option<ChangeId>,
    /// Set while a `DeleteSnapshot` call may have taken effect: the time of the first attempt, and the last lease.
    pub deleting: Option<(Timestamp, Lease)>,
    /// The time of the first attempt to delete the snapshot, after an attempt that did not take effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_attempt: Option<Timestamp>,
    /// Set while AWS denies or rejects the deletion.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SnapshotSource>,
}

/// The volume when its snapshot was started. `savings` needs it if the deletion is cancelled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnapshotSource {
    pub at: Timestamp,
    pub gib: u32,
    pub tags: Tags,
}

impl Record for SnapshotRecord {
    const KIND: &'static str = "snapshot";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retention {
    pub at: Timestamp,
    /// The longest retention that has been set since.
    pub retention: SignedDuration,
}

impl SnapshotRecord {
    pub fn new(volume: VolumeId) -> Self {
        Self {
            volume,
            snapshot: None,
            retention: None,
            change: None,
            deleting: None,
            first_attempt: None,
            backoff: None,
            source: None,
        }
    }

    /// The record of a snapshot that is about to be started.
    pub fn of(volume: &Volume, at: Timestamp) -> Self {
        let source = SnapshotSource { at, gib: volume.spec.size.0, tags: volume.tags.clone() };
        Self { source: Some(source), ..Self::new(volume.id.clone()) }
    }

    /// Whether this is the snapshot that the record names. A copy has the same tags, but another volume id.
    pub fn matches(&self, token: &str, snapshot: &Snapshot) -> bool {
        snapshot.tags.exact(TOKEN_TAG) == Some(token)
            && snapshot.volume == self.volume
            && self.snapshot.as_ref().is_none_or(|id| *id == snapshot.id)
    }

    /// The record with its retention period started. A longer setting extends the period; a shorter one has no effect.
    #[must_use]
    pub fn with_retention(&self, retention: SignedDuration, now: Timestamp) -> Self {
        let Retention { at, retention: promised } = self.retention.unwrap_or(Retention { at: now, retention });
        Self { retention: Some(Retention { at, retention: retention.max(promised) }), ..self.clone() }
    }

    /// Somebody tried to use the snapshot at this time, so a retention period that is running starts again then.
    #[must_use]
    pub fn used_at(&self, at: Timestamp) -> Self {
        Self { retention: self.retention.map(|last| Retention { at: at.max(last.at), ..last }), ..self.clone() }
    }

    pub fn expiry(&self) -> Option<Timestamp> {
        self.retention.map(|release| release.at + release.retention)
    }
}

/// The `before` of a `delete-volume` change: all that an undo needs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeletedVolume {
    pub volume: VolumeId,
    pub shape: VolumeSpec,
    pub tags: Tags,
    /// `None` for a volume that EC2 deleted with its instance.
    pub snapshot: Option<SnapshotId>,
    /// The device on which it was last attached, if that is known.
    pub device: Option<String>,
    /// For how long a rule was to keep it in Recycle Bin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recycle_bin_days: Option<u32>,
}

impl DeletedVolume {
    /// The user's tags, without those that [`is_removed_by_undo`] and without AWS's reserved tags.
    pub fn tags_to_restore(&self) -> Tags {
        self.tags.iter().filter(|tag| !is_removed_by_undo(*tag) && !normal(tag.0).starts_with("aws:")).collect()
    }
}

/// Our own tag, and a cleanup tag that would delete the restored volume again while it is unattached.
pub fn is_removed_by_undo((key, value): (&str, &str)) -> bool {
    key == RECYCLE.key || (normal(key) == CLEANUP.key && normal(value) != "with-instance")
}

/// The `after` of a `restore-volume` change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoredVolume {
    pub client_token: String,
    /// For a restore from Recycle Bin, the id of the deleted volume.
    pub volume: Option<VolumeId>,
}
