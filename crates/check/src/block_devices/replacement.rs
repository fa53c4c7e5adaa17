//! An instance that the plan replaces because an `ebs_block_device` was added or removed.

use remediator_core::check::reason::INSTANCE_REPLACED;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::text;
use remediator_core::volumes::device::Device;

use super::attached::Attached;
use crate::tfplan::{Attribute, Resource};
use crate::wording::shown;

const BLOCK: &str = "ebs_block_device";

pub fn check(instance: &Resource, attached: &Attached) -> Option<Outcome> {
    let causes = instance.replaced_because_of();
    let (before, after) = (instance.before().get(BLOCK), instance.after().get(BLOCK));
    // Older versions of Terraform do not list the causes.
    let may_be_cause = causes.contains(&BLOCK) || (causes.is_empty() && !after.is_wholly_unknown());
    if !instance.is_replaced() || !may_be_cause {
        return None;
    }
    let only_in = |side: Attribute, other: Attribute| {
        let is_in_other =
            |name: &str| other.items().filter_map(device_name).any(|it| Device::new(it) == Device::new(name));
        let names = side.items().filter(|device| !attached.contains(*device)).filter_map(device_name);
        text::join_and(
            names.filter(|name| !is_in_other(name)).map(|name| shown(name, instance.has_sensitive(&[BLOCK]))),
        )
    };
    let changes = [("adds", only_in(after, before)), ("removes", only_in(before, after))];
    let changes = changes.iter().filter(|(_, names)| !names.is_empty()).map(|(verb, names)| format!("{verb} {names}"));
    let change = match text::join_and(changes) {
        change if !change.is_empty() => change,
        _ if causes.contains(&BLOCK) => "changes a setting that EC2 cannot modify".to_owned(),
        _ => return None,
    };
    let message = format!(
        "The plan replaces this instance, because the code {change} in ebs_block_device. \
         The volumes that have delete_on_termination are deleted with the instance."
    );
    let fix = "To keep the instance, undo the edit. Add a volume with aws_ebs_volume and aws_volume_attachment instead, \
               and put ebs_block_device in the instance's ignore_changes.";
    Some(Outcome::new(Job::Volumes, &instance.address, INSTANCE_REPLACED, message).with_fix(fix))
}

fn device_name(device: Attribute<'_>) -> Option<&str> {
    device.get("device_name").text()
}
