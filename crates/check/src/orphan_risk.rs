//! Volumes that will remain after their instance is terminated.

use remediator_core::check::reason::OUTLIVES_INSTANCE;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::tags::{self, CLEANUP};
use remediator_core::volumes::device::Device;
use remediator_core::volumes::owner::ManagedBy;

use crate::block_devices::{Attached, TagResources};
use crate::eval::Config;
use crate::tfplan::{Attribute, PlannedTags, Resource};
use crate::wording::{shown, unknown_outcome};

pub fn check(config: &Config, attached: &Attached, tag_resources: &TagResources) -> Vec<Outcome> {
    let attachments = config.plan.resources("aws_volume_attachment").filter_map(|each| attachment(config, each));
    attachments
        .chain(config.plan.resources("aws_instance").flat_map(|each| inline(each, attached, tag_resources)))
        .collect()
}

/// The volumes of an instance's own blocks.
fn inline(instance: &Resource, attached: &Attached, tag_resources: &TagResources) -> Vec<Outcome> {
    let after = instance.after();
    let check_device = |device: Attribute, unnamed: &str| {
        if *device.get("delete_on_termination").value != false || attached.contains(device) {
            return None;
        }
        let name = device.get("device_name");
        let name = name
            .text()
            .map_or(unnamed.to_owned(), |text| format!("The volume at {}", shown(text, name.is_sensitive())));
        let volume = tag_resources.tags_of(after, device);
        // Terraform ignores an edit to the tags in an `ebs_block_device`, so the instance is the narrowest place.
        let fix = choices("the instance", " The tag applies to all the instance's volumes.");
        Some(check_volume(&instance.address, &name, Some(volume), Some(after.tags()))?.with_fix(fix))
    };
    let root = after.get("root_block_device").items().filter_map(|it| check_device(it, "The root volume"));
    let others = after.get("ebs_block_device").items().filter_map(|it| check_device(it, "A volume"));
    root.chain(others).collect()
}

fn attachment(config: &Config, attachment: &Resource) -> Option<Outcome> {
    let after = attachment.after();
    let target = |kind, argument| Some(config.target(attachment, kind, after.get(argument).text(), &[argument])?.0);
    let (volume, instance) = (target("aws_ebs_volume", "volume_id"), target("aws_instance", "instance_id"));
    let device = after.get("device_name").text().map(Device::new);
    let is_deleted_with_instance = |listed: Attribute| {
        *listed.get("delete_on_termination").value == true
            && listed.get("device_name").text().map(Device::new) == device
    };
    let mut listed = instance.into_iter().flat_map(|instance| instance.after().get("ebs_block_device").items());
    if !attachment.is_new() && listed.any(is_deleted_with_instance) {
        return None;
    }
    let fix = format!(
        "{}\n{}  # EC2 deletes the volume with the instance, with no snapshot",
        choices(volume.map_or("the volume", |volume| &volume.address), ""),
        tags::assignment(CLEANUP.key, "with-instance"),
    );
    let name = volume.map_or("The volume", |volume| &volume.address);
    let [volume, instance] = [volume, instance].map(|found| found.map(|resource| resource.after().tags()));
    Some(check_volume(&attachment.address, name, volume, instance)?.with_fix(fix))
}

/// The values of the cleanup tag, with the one that deletes nothing first.
fn choices(resource: &str, note: &str) -> String {
    let [keep, delete] = ["false", "true"].map(|value| tags::assignment(CLEANUP.key, value));
    format!(
        "Add one of these tags to {resource}.{note}\n{keep}  # keep the volume\n\
         {delete}  # snapshot and delete the volume when it is no longer attached"
    )
}

/// Any cleanup tag settles the question, and an invalid one has its own finding.
pub fn is_decided(tags: &PlannedTags) -> bool {
    tags.known.keep() || tags.known.has(CLEANUP)
}

/// `None` is a volume or an instance that cannot be found in the plan.
fn check_volume(
    address: &str,
    name: &str,
    volume: Option<PlannedTags>,
    instance: Option<PlannedTags>,
) -> Option<Outcome> {
    let (has_volume, has_instance) = (volume.is_some(), instance.is_some());
    let (volume, instance) = (volume.unwrap_or_default(), instance.unwrap_or_default());
    if is_decided(&volume) || is_decided(&instance) || ManagedBy::from_tags(&volume.known).is_some() {
        return None;
    }
    let question = "whether the volume will have a cleanup tag";
    Some(if !has_volume {
        unknown_outcome(Job::Volumes, address, question, "the volume cannot be found in the plan")
    } else if volume.may_have(CLEANUP) || instance.may_have(CLEANUP) {
        unknown_outcome(Job::Volumes, address, question, "the tags are known only after the apply")
    } else {
        let untagged = if has_instance { "neither has a" } else { "the plan shows no" };
        let message = format!("{name} will remain after its instance is terminated, and {untagged} cleanup tag.");
        Outcome::new(Job::Volumes, address, OUTLIVES_INSTANCE, message)
    })
}
