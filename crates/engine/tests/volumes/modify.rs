//! The fake's state for resizes, `DeleteOnTermination`, snapshot retention and restores.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::tags::Tags;
use remediator_core::volumes::filesystem::CommandStatus;
use remediator_core::volumes::model::Gib;
use remediator_core::volumes::recycle_bin::RetentionRule;
use remediator_core::volumes::resize::Modification;
use remediator_core::volumes::restore::CreatedVolume;
use remediator_engine::ErrorKind;

#[derive(Default)]
pub struct State {
    /// Each volume's modifications, oldest first.
    pub modifications: BTreeMap<VolumeId, Vec<Modification>>,
    /// The calls that changed something.
    pub writes: Vec<(Timestamp, Write)>,
    /// The ids of resources for which every write fails with this kind of error.
    pub failing: BTreeMap<String, ErrorKind>,
    /// The size that each volume's file system was grown to.
    pub filesystems: BTreeMap<VolumeId, Gib>,
    /// Each command's status. Its id is its index.
    pub commands: Vec<CommandStatus>,
    /// What the next commands give in place of growing the file system. An error is the code of a rejection.
    pub command_result: Option<Result<CommandStatus, &'static str>>,
    pub rules: Vec<RetentionRule>,
    /// Volumes that `DescribeVolumes` does not show yet when it filters by snapshot.
    pub hidden: BTreeSet<VolumeId>,
    /// Each client token, with its request and its volume.
    pub client_tokens: BTreeMap<String, (SnapshotId, Tags, CreatedVolume)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Write {
    Grow { volume: VolumeId, from: Gib, to: Gib },
    DeleteOnTermination(VolumeId, bool),
    DeleteSnapshot(SnapshotId),
    CreateVolume(VolumeId),
    RestoreFromRecycleBin(VolumeId),
    CreateTags(VolumeId),
    DeleteTags(VolumeId),
}
