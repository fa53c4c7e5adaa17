//! A launch template or launch configuration whose volumes remain after each instance of a group.

use remediator_core::check::reason::OUTLIVES_INSTANCE;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::tags::{self, CLEANUP};
use remediator_core::text;

use crate::eval::Config;
use crate::group::planned_template;
use crate::group_sizes::{ASG, NODE_GROUP};
use crate::orphan_risk::is_decided;
use crate::tfplan::{Attribute, PlannedTags, Resource};
use crate::wording::{guess_note, shown, unknown_outcome};

pub fn check(config: &Config) -> Vec<Outcome> {
    let groups = config.plan.resources(ASG).chain(config.plan.resources(NODE_GROUP));
    let has_kept_volumes =
        config.plan.all().iter().any(|it| it.kind.starts_with("aws_launch_") && !kept(it).is_empty());
    groups.filter(|_| has_kept_volumes).filter_map(|group| check_group(config, group)).collect()
}

/// The names of the devices that are not deleted on termination.
fn kept(template: &Resource) -> Vec<String> {
    let after = template.after();
    let mappings = after.get("block_device_mappings").items().map(|mapping| (mapping, mapping.block("ebs")));
    let blocks = after.get("root_block_device").items().chain(after.get("ebs_block_device").items());
    // A template writes a boolean as a string.
    let is_kept = |flag: Attribute| *flag.value == false || *flag.value == "false";
    let devices = mappings.chain(blocks.map(|block| (block, block)));
    let names = devices.filter(|(_, ebs)| is_kept(ebs.get("delete_on_termination"))).map(|it| it.0.get("device_name"));
    names.map(|name| shown(name.text().unwrap_or("the root device"), name.is_sensitive())).collect()
}

fn check_group(config: &Config, group: &Resource) -> Option<Outcome> {
    let (template, marks) = planned_template(config, group)?;
    let devices = Some(kept(template)).filter(|devices| !devices.is_empty())?;
    let specified = |kind: &str| {
        let blocks = template.after().get("tag_specifications").items();
        let blocks = blocks.filter(|block| block.get("resource_type").text() == Some(kind));
        blocks.map(|block| block.get("tags")).fold(PlannedTags::default(), PlannedTags::and)
    };
    let propagated = group.after().get("tag").items().filter(|tag| *tag.get("propagate_at_launch").value == true);
    let (volume, instance) = (specified("volume"), propagated.fold(specified("instance"), PlannedTags::and_pair));
    if is_decided(&volume) || is_decided(&instance) {
        return None;
    } else if volume.may_have(CLEANUP) || instance.may_have(CLEANUP) {
        let (question, why) =
            ("whether its volumes will have a cleanup tag", "the tags are known only after the apply");
        return Some(unknown_outcome(Job::Volumes, &group.address, question, why));
    }
    let name = text::escape_line(&template.address);
    let message = format!(
        "Every instance that this group terminates will leave a volume behind, because {name} sets \
         delete_on_termination = false for {}, with no cleanup tag.{}",
        text::join_and(devices),
        guess_note("The launch template", &marks),
    );
    let place = match template.kind.as_str() {
        "aws_launch_template" => format!("the tag_specifications of {name} for resource_type = \"volume\""),
        _ => "the group, with propagate_at_launch = true".to_owned(),
    };
    let [keep, delete] = ["false", "true"].map(|value| tags::assignment(CLEANUP.key, value));
    let fix = format!(
        "If nothing needs the volumes, set delete_on_termination = true. Otherwise add one of these tags to {place}.\n\
         {keep}  # keep each volume\n{delete}  # snapshot and delete each volume when it is no longer attached"
    );
    Some(Outcome::new(Job::Volumes, &group.address, OUTLIVES_INSTANCE, message).with_fix(fix))
}
