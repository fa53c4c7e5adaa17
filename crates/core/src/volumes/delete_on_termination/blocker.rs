//! Whether a volume may be deleted with its instance.

use super::state::DeleteOnTerminationState;
use crate::ids::InstanceId;
use crate::settings::Settings;
use crate::tags::{CLEANUP, KEEP};
use crate::volumes::model::{Instance, Volume};
use crate::volumes::orphans::eligibility::Cleanup;
use crate::volumes::protection::{AttachedVolume, Protection};

/// Why `DeleteOnTermination` must not be set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    NotRequested,
    Protected(Protection),
    WasKept,
    MultiAttach,
    InGroup(InstanceId, String),
    /// The tag has other letter case or spaces, so the deletion could not be undone.
    NotRecycled,
}

pub(super) const WITH_INSTANCE: &str = "with-instance";

pub fn is_requested(volume: &Volume) -> bool {
    Cleanup::of_volume(&volume.tags) == Ok(Some(Cleanup::WithInstance))
}

pub fn blocker(observed: &AttachedVolume) -> Option<Blocker> {
    let Some(volume) = observed.volume.as_ref().filter(|volume| is_requested(volume)) else {
        return Some(Blocker::NotRequested);
    };
    let in_group = |it: &Instance| Some(Blocker::InGroup(it.id.clone(), it.tags.asg_name()?.to_owned()));
    let is_shared = volume.spec.multi_attach || volume.attachments.len() > 1;
    let protected = observed.protection().map(Blocker::Protected);
    protected.or(is_shared.then_some(Blocker::MultiAttach)).or_else(|| observed.instances.values().find_map(in_group))
}

/// As [`blocker`], and also what only forbids setting it anew.
pub(super) fn set_blocker(observed: &AttachedVolume, settings: &Settings) -> Option<Blocker> {
    let is_exact = |volume: &Volume| volume.tags.exact(CLEANUP.key) == Some(WITH_INSTANCE);
    let is_lost = settings.recycle_bin_days > 0 && !observed.volume.as_ref().is_some_and(is_exact);
    blocker(observed).or(is_lost.then_some(Blocker::NotRecycled))
}

/// As [`blocker`], and also a `remediator:keep` that has been removed.
pub(super) fn lasting_blocker(observed: &AttachedVolume, state: &DeleteOnTerminationState) -> Option<Blocker> {
    blocker(observed).or(state.was_kept.then_some(Blocker::WasKept))
}

/// The last three texts are stored as the states of notices. Changing one sends its notices again.
impl std::fmt::Display for Blocker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::NotRequested => write!(f, "the volume no longer has {}={WITH_INSTANCE}", CLEANUP.key),
            Self::Protected(protection) => protection.fmt(f),
            Self::WasKept => write!(f, "the volume or its instance had {}", KEEP.key),
            Self::MultiAttach => f.write_str("it is a Multi-Attach volume, which other instances may use"),
            Self::InGroup(id, group) => {
                write!(f, "{id} is in the Auto Scaling group {group:?}, which may terminate it at any time")
            }
            Self::NotRecycled => write!(f, "Recycle Bin matches only the exact tag {}={WITH_INSTANCE}", CLEANUP.key),
        }
    }
}
