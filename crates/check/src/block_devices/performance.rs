//! The instance tags with which the volumes function gives a volume the type, IOPS and throughput in its code.

use remediator_core::tags::{IOPS, THROUGHPUT, VOLUME_TYPE, assignment};
use remediator_core::volumes::device::DeviceTags;
use remediator_core::volumes::performance::{PerformanceTags, VOLUME_TYPES};
use remediator_core::volumes::spec::{Gib, VolumeSpec};

use super::inline::InlineVolume;

pub enum Repair {
    /// The instance's tags already ask for the values in the code.
    Tagged,
    /// The advice, with the tags to set.
    SetTags(String),
    /// EBS would refuse the values, for this cause.
    NotAllowed(String),
}

/// `code` has the block's values, and `size` its size. `None` if no tag can make the change.
pub fn repair(volume: &InlineVolume, code: &PerformanceTags, size: Option<u32>) -> Option<Repair> {
    let live = VolumeSpec {
        volume_type: volume.live.get("volume_type").text()?.to_owned(),
        size: Gib(volume.live.get("volume_size").number()?),
        iops: volume.live.get("iops").number(),
        throughput: volume.live.get("throughput").number(),
        ..VolumeSpec::default()
    };
    let (wanted, size) = (code.resolve(&live), live.size.max(Gib(size.unwrap_or(0))));
    if let Some(why) = wanted.why_not_allowed(&live, size, false) {
        // The cause can quote the size.
        return (!volume.live.get("volume_size").is_sensitive()).then_some(Repair::NotAllowed(why));
    }
    let is_kept = volume.tags.known.keep() || volume.own_tags.known.keep();
    let can_tag = volume.has_instance_tags() && !volume.has_sensitive_name() && !is_kept;
    if !can_tag || !VOLUME_TYPES.contains(&wanted.volume_type.as_str()) {
        return None;
    }
    let tagged = DeviceTags::read(&volume.tags.known, &volume.device).unwrap_or_default().performance;
    let result = tagged.resolve(&live);
    let agrees = |code: Option<u32>, tagged| code.is_none_or(|code| tagged == Some(code));
    let has_figures = agrees(code.iops, result.iops) && agrees(code.throughput, result.throughput);
    if result.volume_type == wanted.volume_type && has_figures && result.why_not_allowed(&live, size, false).is_none() {
        return Some(Repair::Tagged);
    }
    let text = |figure: Option<u32>| figure.map(|figure| figure.to_string());
    let values =
        [(VOLUME_TYPE, code.volume_type.clone()), (IOPS, text(code.iops)), (THROUGHPUT, text(code.throughput))];
    let lines = values.into_iter().filter_map(|(tag, value)| Some(assignment(&volume.device.key(tag), &value?)));
    let others = if tagged.is_empty() { "" } else { " in place of the device's type, iops and throughput tags" };
    Some(Repair::SetTags(format!(
        "Set these in the instance's tags{others}, and the volumes function makes one modification:\n{}",
        lines.collect::<Vec<_>>().join("\n")
    )))
}
