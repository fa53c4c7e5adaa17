//! A desired size in the code that Terraform does not apply, because `ignore_changes` covers it.

use remediator_core::capacity::Sizes;
use remediator_core::check::reason::DESIRED_SIZE_IGNORED;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::tags::SCHEDULE;

use crate::eval::Config;
use crate::group_sizes::{self, ASG, NODE_GROUP, sizes};
use crate::options::Options;
use crate::tfplan::Resource;
use crate::wording::{guess_note, shown};

pub fn check(config: &Config, options: Options) -> Vec<Outcome> {
    let groups = config.plan.resources(NODE_GROUP).chain(config.plan.resources(ASG));
    groups.filter(|group| !group.is_new()).filter_map(|group| check_group(config, group, options)).collect()
}

fn check_group(config: &Config, group: &Resource, options: Options) -> Option<Outcome> {
    let (before, planned) = (sizes(group.before()), sizes(group.after()));
    let live = before.desired.filter(|_| planned.desired == before.desired)?;
    // If the live size is outside the planned bounds, the apply changes it or is rejected.
    let (min, max) = Sizes::new(planned.min?, live, planned.max?)?.bounds();
    let configured = group_sizes::configured_desired(config, group);
    let wanted = configured.to_whole_number().filter(|wanted| *wanted != live)?;
    // A size outside the bounds cannot be applied.
    let sizes = Sizes::new(min, wanted, max)?;
    // The group's schedule has stopped it.
    if live == 0 && group.tags(group.after()).known.has(SCHEDULE) {
        return None;
    }

    let hidden = group_sizes::has_sensitive_sizes(group) || configured.marks.sensitive;
    let message = format!(
        "The code sets the desired size to {}, but the live size is {} and Terraform plans no change to it. \
         This is normal if an autoscaler or a schedule manages the group.{}",
        shown(wanted, hidden),
        shown(live, hidden),
        guess_note("The size in the code", &configured.marks),
    );
    let fix = match group_sizes::scale_command(config, group, sizes, options).filter(|_| !hidden) {
        Some(command) if wanted < live => format!(
            "If nothing else manages the group's size, run this. It terminates instances without draining them:\n{command}"
        ),
        Some(command) => format!("If nothing else manages the group's size, run this:\n{command}"),
        None => "If nothing else manages the group's size, set the desired size in AWS directly.".to_owned(),
    };
    Some(Outcome::new(Job::Capacity, &group.address, DESIRED_SIZE_IGNORED, message).with_fix(fix))
}
