//! An `ebs_block_device` that was added or removed without a change in the plan.
//!
//! Terraform ignores both under `ignore_changes`, and always ignores the removal of the last block.

use remediator_core::check::reason::{SETTING_IGNORED, SIZE_IGNORED};
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::volumes::device::Device;
use remediator_core::volumes::owner::ManagedBy;

use super::inline::InlineVolume;
use crate::eval::{Config, Value};
use crate::tfplan::Resource;
use crate::wording::{shown, unknown_outcome};

const BLOCK: &str = "ebs_block_device";

/// The blocks that have no volume.
pub fn added(config: &Config, instance: &Resource, blocks: &Value) -> Vec<Outcome> {
    let after = instance.after();
    let devices = after.get(BLOCK).items().chain(after.get("root_block_device").items());
    let live: Vec<_> = devices.filter_map(|device| device.get("device_name").text().map(Device::new)).collect();
    // Without `ignore_changes`, an added block would replace the instance.
    let unknown = |value: &Value| {
        let question = "whether Terraform is ignoring a new ebs_block_device";
        (config.ignores_changes(instance, BLOCK) && after.get(BLOCK).items().next().is_none())
            .then(|| unknown_outcome(Job::Volumes, &instance.address, question, &value.why_not("a device name")))
    };
    let check_block = |block: &Value| {
        let name = block.entry("device_name")?;
        let Some(text) = name.as_text() else { return unknown(&name) };
        // A wrong guess of a name is far more likely than an added block.
        if live.contains(&Device::new(text)) || name.marks.guess.is_some() {
            return None;
        }
        let message = format!(
            "Terraform is ignoring the ebs_block_device for {}: the instance has no such volume, and the plan creates none.",
            shown(text, name.marks.sensitive),
        );
        let fix = "Remove the block, and add the volume with aws_ebs_volume and aws_volume_attachment.";
        Some(Outcome::new(Job::Volumes, &instance.address, SIZE_IGNORED, message).with_fix(fix))
    };
    match blocks.items() {
        _ if !after.get(BLOCK).value.is_array() => Vec::new(),
        Some(blocks) => blocks.iter().filter_map(check_block).collect(),
        None => Vec::from_iter(unknown(blocks)),
    }
}

/// A volume that has no block, unless something else explains it: the image, a launch template, or a later attachment,
/// which does not set `delete_on_termination`. A volume without that setting has its own warning.
pub fn removed(volume: &InlineVolume) -> Option<Outcome> {
    let root = volume.instance.after().block("root_block_device").get("device_name").text().map(Device::new);
    let is_explained = volume.live.get("snapshot_id").text().is_some()
        || root.as_ref() == Some(&volume.device)
        || volume.instance.after().block("launch_template").value.is_object()
        || *volume.live.get("delete_on_termination").value != true
        || volume.is_tagged_with_instance()
        || ManagedBy::from_tags(&volume.own_tags.known).is_some();
    let message = format!(
        "The code has no ebs_block_device for {}, and Terraform plans no change. If the block was removed, Terraform is \
         ignoring that: the volume stays attached, and is still billed.",
        volume.name()
    );
    let fix = "To keep the volume, give it an ebs_block_device with its device name. To remove it, unmount it, and then \
               detach and delete it outside Terraform.";
    (!is_explained)
        .then(|| Outcome::new(Job::Volumes, &volume.instance.address, SETTING_IGNORED, message).with_fix(fix))
}
