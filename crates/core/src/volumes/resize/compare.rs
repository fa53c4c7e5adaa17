//! Compares what a device's tags ask for with its volume, EBS's rules and the daily limit of GiB.

use super::desired::{Request, tagged_request};
use super::spec::ResizeSpec;
use super::state::{Modification, ResizeState, Stage};
use crate::change::Change;
use crate::plan::Env;
use crate::scope::Job;
use crate::volumes::device::{Device, DeviceTags};
use crate::volumes::model::{Gib, Volume};
use crate::volumes::performance::largest_size;
use crate::volumes::protection::{AttachedVolume, Protection};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Comparison {
    AsTagged,
    /// The volume had the tagged settings, and a person has changed them since.
    Overridden,
    Protected(Protection),
    Smaller,
    /// With the largest size of the volume's type.
    OverTypeLimit(Gib),
    NotAllowed(String),
    OverDailyLimit,
    Differs,
}

/// `None` if no tag asks for anything. The spec has only what is still to be changed.
pub(super) fn compare(
    observed: &AttachedVolume,
    latest: Option<&Modification>,
    state: Option<&ResizeState>,
    env: Env<'_>,
) -> Option<(ResizeSpec, Comparison)> {
    let volume = observed.volume.as_ref()?;
    let Request { mut spec, tags } = tagged_request(volume, &observed.instances)?;
    // A modification can show the new size and settings before the volume does.
    if let Some(usable) = latest.filter(|latest| latest.is_usable()) {
        spec.from = spec.from.max(usable.to.unwrap_or(spec.from));
        spec.performance.take_if(|change| usable.performance.as_ref() == Some(&change.to));
    }
    let was_applied = state.is_some_and(|state| state.applied.as_ref() == Some(&tags));
    let is_overridden = spec.performance.take_if(|_| was_applied).is_some();
    let volume_type = spec.new_performance().map_or(&volume.spec.volume_type, |to| &to.volume_type);

    let comparison = if spec.to == spec.from && spec.performance.is_none() {
        if is_overridden { Comparison::Overridden } else { Comparison::AsTagged }
    } else if let Some(protection) = observed.protection() {
        Comparison::Protected(protection)
    } else if spec.to < spec.from {
        Comparison::Smaller
    } else if let Some(largest) = largest_size(volume_type).filter(|it| spec.performance.is_none() && spec.to > *it) {
        Comparison::OverTypeLimit(largest)
    } else if let Some(why) = spec.why_not_allowed(observed) {
        Comparison::NotAllowed(why)
    } else if spec.added_gib() > env.settings.max_gib_added_per_day {
        Comparison::OverDailyLimit
    } else {
        Comparison::Differs
    };
    Some((spec, comparison))
}

/// The state, with [`ResizeState::applied`] set if the volume has the tagged settings, and cleared if the tags changed.
pub(super) fn with_applied_tags(
    observed: &AttachedVolume,
    latest: Option<&Modification>,
    state: Option<&ResizeState>,
    env: Env<'_>,
) -> Option<ResizeState> {
    // An instance that a read has missed may still have its tags.
    let is_complete = |volume: &&Volume| volume.instances().count() == observed.instances.len();
    // A mistyped value is no new request.
    let is_readable = |volume: &&Volume| {
        volume.attachments.iter().all(|it| {
            let tagged = it.instance.as_ref().and_then(|id| observed.instances.get(id)).zip(it.device.as_deref());
            tagged.is_none_or(|(instance, device)| DeviceTags::read(&instance.tags, &Device::new(device)).is_ok())
        })
    };
    let Some(volume) = observed.volume.as_ref().filter(is_complete).filter(is_readable) else { return state.cloned() };
    let request = tagged_request(volume, &observed.instances).filter(|request| !request.tags.is_empty());
    let Some(Request { spec, tags }) = request else {
        return state.and_then(|state| ResizeState { applied: None, ..state.clone() }.if_needed());
    };
    let has_settings = match latest.filter(|latest| latest.is_usable()).and_then(|it| it.performance.as_ref()) {
        Some(settings) => *settings == tags.resolve(&volume.spec),
        None => spec.performance.is_none(),
    };
    let applied = Some(tags).filter(|tags| has_settings || state.and_then(|it| it.applied.as_ref()) == Some(tags));
    let state = state.cloned().unwrap_or_else(|| {
        // No modification was needed, so no history entry has this id.
        let change = Change::new(Job::Volumes, observed.id.as_str(), "", env.now).id;
        ResizeState::new(spec, change, env.now, Stage::Ended)
    });
    ResizeState { applied, ..state }.if_needed()
}
