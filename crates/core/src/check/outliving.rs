//! Volumes that will be left behind when their instance ends.

use std::collections::HashSet;

use super::plan::{Attribute, Plan, Resource};
use super::{cannot_tell, reason, shown};
use crate::outcome::Outcome;
use crate::scope::Job;
use crate::tags::{self, CLEANUP, TagError, Tags};
use crate::volumes::consent::{Cleanup, Stance};
use crate::volumes::device::Device;
use crate::volumes::owner::Owner;

/// The plan's `aws_volume_attachment`s. The provider lists their volumes among an instance's
/// `ebs_block_device`s as well.
pub(super) struct Attached<'p>(HashSet<&'p str>);

impl<'p> Attached<'p> {
    pub fn find(plan: &'p Plan) -> Self {
        let sides = plan.resources("aws_volume_attachment").flat_map(|each| [each.before(), each.after()]);
        Self(sides.filter_map(|side| side.get("volume_id").text()).collect())
    }

    pub fn holds(&self, device: Attribute) -> bool {
        device.get("volume_id").text().is_some_and(|id| self.0.contains(id))
    }
}

pub(super) fn check(plan: &Plan, attached: &Attached) -> Vec<Outcome> {
    let mut outcomes: Vec<_> =
        plan.resources("aws_volume_attachment").filter_map(|each| attachment(plan, each)).collect();
    for instance in plan.resources("aws_instance") {
        let after = instance.after();
        let devices = after.get("root_block_device").items().chain(after.get("ebs_block_device").items());
        for device in
            devices.filter(|device| *device.get("delete_on_termination").value == false && !attached.holds(*device))
        {
            let name = device.get("device_name");
            let volume = name.text().map_or("Its root volume".to_owned(), |text| {
                format!("Its volume at {}", shown(text, name.is_sensitive()))
            });
            let fix = format!("To have it snapshotted and deleted then, tag the instance: {}", consenting());
            outcomes.extend(judge(&instance.address, &volume, [Some(device), Some(after)], &fix));
        }
    }
    outcomes
}

fn attachment(plan: &Plan, attachment: &Resource) -> Option<Outcome> {
    let (after, expressions) = (attachment.after(), plan.expressions(attachment));
    let volume = plan.target(attachment, "aws_ebs_volume", after.get("volume_id").text(), &expressions["volume_id"]);
    let instance =
        plan.target(attachment, "aws_instance", after.get("instance_id").text(), &expressions["instance_id"]);
    let device = after.get("device_name").text().map(Device::new);
    let goes_with_it = |listed: Attribute| {
        *listed.get("delete_on_termination").value == true
            && listed.get("device_name").text().map(Device::new) == device
    };
    if !attachment.is_new() && instance.is_some_and(|it| it.after().get("ebs_block_device").items().any(goes_with_it)) {
        return None;
    }
    let name = volume.map_or("The volume", |volume| &volume.address);
    let fix = format!(
        "To have it snapshotted and deleted then, tag {}: {}\nTo have it go with the instance, with no snapshot: {}",
        volume.map_or("the volume", |volume| &volume.address),
        consenting(),
        tags::assignment(CLEANUP.key, "with-instance"),
    );
    judge(&attachment.address, name, [volume, instance].map(|side| side.map(Resource::after)), &fix)
}

fn consenting() -> String {
    tags::assignment(CLEANUP.key, CLEANUP.example)
}

/// Any tag that says what becomes of the volume settles the matter, even one that keeps it.
fn judge(address: &str, name: &str, sides: [Option<Attribute>; 2], fix: &str) -> Option<Outcome> {
    let [volume, instance] = sides.map(|side| side.map(Attribute::tags).unwrap_or_default());
    if volume.keep() || instance.keep() || Owner::from_tags(&volume).is_some() {
        return None;
    }
    let unreadable = |error: TagError, side: Option<Attribute>| {
        let outcome = error.outcome(Job::Volumes, address);
        Some(if side.is_some_and(Attribute::has_sensitive_tags) { super::withheld(&outcome) } else { outcome })
    };
    match (Cleanup::of_volume(&volume), Stance::of_instance(&instance)) {
        (Err(error), _) => return unreadable(error, sides[0]),
        (Ok(None), Err(error)) => return unreadable(error, sides[1]),
        _ if [&volume, &instance].into_iter().any(|tags: &Tags| tags.has(CLEANUP)) => return None,
        _ => {}
    }
    let question = "whether a tag will clean the volume up once its instance has ended";
    let outcome = match sides {
        [None, _] => cannot_tell(Job::Volumes, address, question, "the plan does not lead to the volume"),
        _ if sides.iter().flatten().any(|side| side.has_unknown_tag(CLEANUP.key)) => {
            cannot_tell(Job::Volumes, address, question, "the tags are known only after the apply")
        }
        [_, instance] => {
            let untagged = if instance.is_some() { "neither has a" } else { "the plan shows no" };
            let message = format!("{name} will outlive its instance, and {untagged} cleanup tag.");
            Outcome::new(Job::Volumes, address, reason::OUTLIVES_INSTANCE, message)
        }
    };
    Some(outcome.with_fix(fix))
}
