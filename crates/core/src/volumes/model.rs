//! Volumes, instances and snapshots, as EC2 describes them.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::ids::{InstanceId, SnapshotId, VolumeId};
use crate::scope::Scope;
use crate::tags::Tags;
pub use crate::volumes::spec::Gib;
use crate::volumes::spec::VolumeSpec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Volume {
    pub id: VolumeId,
    pub state: VolumeState,
    pub spec: VolumeSpec,
    pub attachments: Vec<Attachment>,
    pub tags: Tags,
    /// The AWS service that manages it, if one does.
    pub operator: Option<String>,
    pub created_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VolumeState {
    Creating,
    Available,
    InUse,
    /// Being deleted, or deleted.
    Gone,
    /// The storage hardware has failed.
    Error,
    /// A state that this release does not know.
    Other,
}

impl Volume {
    /// EC2 continues to describe a volume for a while after its deletion.
    pub fn exists(&self) -> bool {
        self.state != VolumeState::Gone
    }

    pub fn is_unattached(&self) -> bool {
        self.state == VolumeState::Available && self.attachments.is_empty()
    }

    /// Whether the volume is billed and nothing uses it. Unlike an unattached volume, it may be in the state `error`.
    pub fn is_unused(&self) -> bool {
        matches!(self.state, VolumeState::Available | VolumeState::Error) && self.attachments.is_empty()
    }

    pub fn is_attached(&self) -> bool {
        self.state == VolumeState::InUse || !self.attachments.is_empty()
    }

    pub fn instances(&self) -> impl Iterator<Item = &InstanceId> {
        self.attachments.iter().filter_map(|attachment| attachment.instance.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// `None` if the volume is attached to a service, not to an instance.
    pub instance: Option<InstanceId>,
    pub device: Option<String>,
    pub since: Option<Timestamp>,
    /// True once a detach has begun.
    pub is_detaching: bool,
    pub delete_on_termination: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: InstanceId,
    pub state: InstanceState,
    pub tags: Tags,
    pub details: InstanceDetails,
}

/// What a resize needs to know about an instance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceDetails {
    /// While it is pending, EC2 may not list its devices yet.
    pub pending_since: Option<Timestamp>,
    /// Its last start.
    pub started_at: Option<Timestamp>,
    /// Stopping or stopped.
    pub is_stopped: bool,
    pub has_profile: bool,
    pub windows: bool,
    pub root_device: Option<String>,
    /// The names of its EBS devices.
    pub devices: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceState {
    /// Pending, running, stopping or stopped.
    Active,
    ShuttingDown,
    Terminated,
}

/// The instances that were read. A missing one is unknown to EC2.
pub type Instances = BTreeMap<InstanceId, Instance>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    pub id: SnapshotId,
    pub volume: VolumeId,
    pub state: SnapshotState,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SnapshotState {
    Pending,
    Completed,
    /// With the cause that AWS gives.
    Failed(String),
}

impl VolumeId {
    pub fn arn(&self, scope: &Scope) -> String {
        scope.arn("ec2", format_args!("volume/{self}"))
    }
}

impl InstanceId {
    pub fn arn(&self, scope: &Scope) -> String {
        scope.arn("ec2", format_args!("instance/{self}"))
    }
}

impl SnapshotId {
    /// A snapshot's ARN has no account id.
    pub fn arn(&self, scope: &Scope) -> String {
        format!("arn:{}:ec2:{}::snapshot/{self}", scope.partition, scope.region)
    }
}
