//! Whether a volume may be deleted with its instance.

use super::state::DeleteOnTerminationState;
use crate::ids::InstanceId;
use crate::tags::{CLEANUP, KEEP};
use crate::volumes::model::{Instance, Volume};
use crate::volumes::orphans::eligibility::Cleanup;
use crate::volumes::protection::{AttachedVolume, Protection};

/// Auto Scaling puts this tag on every member of a group. Users cannot write it.
const GROUP_TAG: &str = "aws:autoscaling:groupName";

/// Why `DeleteOnTermination` must not be set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    NotRequested,
    Protected(Protection),
    WasKept,
    MultiAttach,
    InGroup(InstanceId, String),
}

pub fn is_requested(volume: &Volume) -> bool {
    Cleanup::of_volume(&volume.tags) == Ok(Some(Cleanup::WithInstance))
}

pub fn blocker(observed: &AttachedVolume) -> Option<Blocker> {
    let Some(volume) = observed.volume.as_ref().filter(|volume| is_requested(volume)) else {
        return Some(Blocker::NotRequested);
    };
    let in_group = |it: &Instance| Some(Blocker::InGroup(it.id.clone(), it.tags.exact(GROUP_TAG)?.to_owned()));
    let is_shared = volume.spec.multi_attach || volume.attachments.len() > 1;
    let protected = observed.protection().map(Blocker::Protected);
    protected.or(is_shared.then_some(Blocker::MultiAttach)).or_else(|| observed.instances.values().find_map(in_group))
}

/// As [`blocker`], and also a `remediator:keep` that has been removed.
pub(super) fn lasting_blocker(observed: &AttachedVolume, state: &DeleteOnTerminationState) -> Option<Blocker> {
    blocker(observed).or(state.was_kept.then_some(Blocker::WasKept))
}

/// The last two texts are stored as the states of notices. Changing one sends its notices again.
impl std::fmt::Display for Blocker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotRequested => write!(f, "the volume no longer has {}=with-instance", CLEANUP.key),
            Self::Protected(protection) => protection.fmt(f),
            Self::WasKept => write!(f, "the volume or its instance had {}", KEEP.key),
            Self::MultiAttach => f.write_str("it is a Multi-Attach volume, which other instances may use"),
            Self::InGroup(id, group) => {
                write!(f, "{id} is in the Auto Scaling group {group:?}, which may terminate it at any time")
            }
        }
    }
}
