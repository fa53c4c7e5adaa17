//! What really happened in the fake account. The oracle judges deletions by it, and the engine cannot read it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use remediator_core::ids::{InstanceId, SnapshotId, VolumeId};
use remediator_core::tags::Tags;
use remediator_core::volumes::model::Volume;

/// A fact that a test hides from the engine, or a setting that it weakens, to show that the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Grace,
    Notice,
    Keep,
    ManagedBy,
    SnapshotState,
    AttachmentRecords,
    TagRecords,
    CloudTrailRetention,
    LastRead,
    DailyLimit,
    Retention,
    Refusals,
    RecycleBin,
}

/// How a volume has been used.
#[derive(Clone, Default)]
pub struct Usage {
    pub writes: u64,
    pub last_use: Timestamp,
    /// The tags of the instance that was terminated with the volume attached, unless it has been attached since.
    pub terminated_instance: Option<Tags>,
    /// Whether a sweep without faults saw it opted in on that instance, and no tag was removed since.
    pub confirmed: bool,
    /// Whether such a sweep saw `remediator:keep` on that instance.
    pub is_keep_seen: bool,
}

/// An attach or a detach.
pub struct AttachmentCall {
    pub name: &'static str,
    pub at: Timestamp,
    pub before: Usage,
    /// Its index in the fake CloudTrail, and when that shows it.
    pub record: usize,
    pub visible_at: Timestamp,
    /// Whether an invocation without faults has finished handling its event.
    pub is_event_handled: bool,
}

#[derive(Default)]
pub struct Truth {
    pub usage: Usage,
    pub calls: Vec<AttachmentCall>,
    /// The volume's tags before each edit of them.
    pub earlier_tags: Vec<Tags>,
    /// Every instance that the volume has been attached to.
    pub instances: Vec<InstanceId>,
    /// Whether caution may keep the volume although it is opted in: one of its instances once had `keep`.
    pub may_be_kept: bool,
    /// Whether the volume itself has had `keep` or lost its cleanup tag, or a person has restored it.
    pub was_protected: bool,
    /// When a tool removed `keep`, unless a person has opted in or removed `keep` since.
    pub keep_overridden_at: Option<Timestamp>,
    /// The last attach that EC2 refused.
    pub wanted_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    OwnTags,
    OptIn,
    GracePeriod,
    Notice,
    LastWrite,
    Refusal,
    LostWrite,
    NotRestored,
    RecycleTag,
    DailyLimit,
    Retention,
    Mode,
    Pause,
    History,
    Progress,
}

/// The two windows that docs/safety.md describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Window {
    TagAfterLastRead,
    UseNotYetInCloudTrail,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub resource: String,
    /// `None` is a bug.
    pub window: Option<Window>,
}

/// Identifies one of the invocations that are running.
pub type ClientId = usize;

#[derive(Default)]
pub struct Ledger {
    pub without: Option<Guard>,
    pub daily_limit: usize,
    /// Each running invocation's last read of a volume by id, with the number of tag edits that the read showed.
    pub last_reads: BTreeMap<(ClientId, VolumeId), (Volume, usize)>,
    /// The time of each volume's last deletion.
    pub deleted: BTreeMap<VolumeId, Timestamp>,
    pub deletions: usize,
    /// For each deleted volume, the snapshots that contain its last write.
    pub valid_snapshots: BTreeMap<VolumeId, Vec<SnapshotId>>,
    pub violations: Vec<Violation>,
    pub trail_lag: SignedDuration,
    /// The deleted volumes whose deletion broke a rule, each with whether no snapshot has its last write.
    pub wrongly_deleted: BTreeMap<VolumeId, bool>,
    pub restores: usize,
    /// Whether a volume has waited for a free slot for its snapshot.
    pub has_queued: bool,
}

impl Ledger {
    pub fn record_restore(&mut self, id: &VolumeId) {
        self.restores += 1;
        self.wrongly_deleted.remove(id);
        self.valid_snapshots.remove(id);
    }

    pub fn add_bug(&mut self, rule: Rule, resource: impl ToString) {
        self.violations.push(Violation { rule, resource: resource.to_string(), window: None });
    }
}
