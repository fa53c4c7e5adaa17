//! The planner's input: everything that was read about one volume.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;

use crate::ids::{ChangeId, InstanceId, VolumeId};
use crate::kubernetes::inventory::{Coverage, Inventory};
use crate::notice::NoticeStatus;
use crate::volumes::model::{Instances, Volume};
use crate::volumes::orphans::attachments::Observation;
use crate::volumes::orphans::audit::{AuditLog, AuditWindow};
use crate::volumes::orphans::schedule::GroupName;
use crate::volumes::orphans::state::OrphanState;
use crate::volumes::retention::state::DeletedVolume;

/// The volume is always read after its stored state, so a plan that is based on an older read cannot be saved.
#[derive(Clone, Debug)]
pub struct Observed {
    pub id: VolumeId,
    /// `None` if the volume does not exist.
    pub volume: Option<Volume>,
    /// Includes every instance that the volume is attached to or recorded as attached to, if EC2 knows it.
    pub instances: Rc<Instances>,
    /// When the reads of EC2 began.
    pub at: Timestamp,
    /// When a sweep last saw the volume attached as recorded.
    pub verified_at: Option<Timestamp>,
    pub audit_log: Rc<AuditLog>,
    /// The time that `audit_log` covers, if it was read for the state as it is now.
    pub audit_window: Option<AuditWindow>,
    /// Whether a batch follows that can read CloudTrail. Most events have none.
    pub has_batch: bool,
    /// Whether another reconciler reports on this attached volume, so that "not deleted" would only confuse.
    pub is_quiet: bool,
    pub lookups: Lookups,
}

/// A read that is made only if the planner asks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// The status of the notice of the grace period with this id.
    Notice(String),
    /// Whether one of these groups has no instance.
    SleepingGroup(BTreeSet<GroupName>),
    /// Whether this `DeleteVolume` attempt is what deleted the volume.
    Deletion { change: ChangeId, token: String },
    /// The Kubernetes clusters and their PersistentVolumes.
    Clusters(Coverage),
}

/// The answers to [`Lookup`]. The outer `None` means that the read has not been made.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    pub notice: Option<Option<NoticeStatus>>,
    pub sleeping_group: Option<Option<GroupName>>,
    /// The contents of the history entry, if the deletion was ours.
    pub deletion: Option<Option<Box<DeletedVolume>>>,
    pub clusters: Option<Rc<Inventory>>,
}

impl Observed {
    /// The instances that the volume is attached to, or is recorded as attached to.
    pub fn referenced_instances<'a>(&'a self, state: Option<&'a OrphanState>) -> impl Iterator<Item = &'a InstanceId> {
        let recorded = state.filter(|state| state.is_attached()).into_iter().flat_map(OrphanState::instances);
        recorded.map(|recorded| &recorded.instance).chain(self.volume.iter().flat_map(Volume::instances))
    }

    /// Whether a state that was planned from this read is known to have been complete at the time of the read.
    pub fn verifies(&self, state: Option<&OrphanState>) -> bool {
        let history = state.filter(|state| state.is_attached()).and_then(|state| state.attachments.as_ref());
        history
            .is_none_or(|history| self.observation().is_some_and(|it| it.is_stable() && !it.may_be_older_than(history)))
    }

    pub(super) fn observation(&self) -> Option<Observation<'_>> {
        self.volume.as_ref().map(|volume| Observation { volume, instances: &self.instances, at: self.at })
    }

    pub(super) fn can_audit(&self) -> bool {
        self.has_batch || self.audit_window.is_some()
    }
}
