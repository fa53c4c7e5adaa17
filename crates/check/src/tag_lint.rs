//! `remediator:` tags in a plan that are invalid or misspelt, and protective tags that the plan removes.

use std::collections::HashSet;

use remediator_core::check::reason::TAG_REMOVED;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::tags::{AWAKE_UNTIL, KEEP, Tag, Tags};
use remediator_core::volumes::device::{DeviceTags, tagged_devices};
use remediator_core::volumes::filesystem;
use remediator_core::volumes::orphans::eligibility::{Cleanup, InstancePolicy};
use remediator_core::{capacity, launches, text};

use crate::tfplan::{Attribute, PlannedTags, Resource, TerraformPlan};
use crate::wording::redacted;

pub fn check(plan: &TerraformPlan) -> Vec<Outcome> {
    let (mut outcomes, mut reported_defaults) = (Vec::new(), HashSet::new());
    for resource in plan.all() {
        let mut messages = HashSet::new();
        for (tags, is_instance) in tag_maps(resource) {
            for outcome in lint(job(resource), &resource.address, &tags.known, is_instance) {
                let is_default = is_from_default_tags(resource, &outcome, is_instance);
                // A fault in `default_tags` is on every resource, and is reported for the first.
                if !messages.insert(outcome.message.clone())
                    || (is_default && !reported_defaults.insert(outcome.message.clone()))
                {
                    continue;
                }
                let mut outcome = if tags.sensitive { redacted(&outcome) } else { outcome };
                outcome.message += if is_default { " The tag is in the provider's default_tags." } else { "" };
                outcomes.push(outcome);
            }
        }
    }
    // The tags of any other destroyed resource no longer matter.
    let tag_resources = plan.destroyed().iter().filter(|resource| resource.is_tag());
    let removals = |resource| [KEEP, AWAKE_UNTIL].into_iter().filter_map(move |tag| removal(resource, tag));
    outcomes.extend(plan.all().iter().chain(tag_resources).flat_map(removals));
    outcomes
}

/// The invalid values and misspelt keys among one resource's tags.
pub fn lint(job: Job, address: &str, tags: &Tags, is_instance: bool) -> Vec<Outcome> {
    let cleanup = if is_instance { InstancePolicy::of_instance(tags).err() } else { Cleanup::of_volume(tags).err() };
    let devices = tagged_devices(tags).into_iter().filter_map(|(device, _)| DeviceTags::read(tags, &device).err());
    let volumes = cleanup
        .into_iter()
        .chain(devices)
        .chain(filesystem::is_opted_in(tags).err())
        .map(|error| error.outcome(Job::Volumes, address));
    let capacity = capacity::tag_errors(tags).into_iter().map(|error| capacity::tag_error_outcome(&error, address));
    let launches = launches::tag_errors(tags).into_iter().map(|error| error.outcome(Job::Launches, address));
    let invalid = volumes.chain(capacity).chain(launches);
    invalid.chain(tags.typos(job, address).into_iter().map(|(_, outcome)| outcome)).collect()
}

fn job(resource: &Resource) -> Job {
    let is_group = ["aws_eks_", "aws_autoscaling_"].iter().any(|prefix| resource.kind.starts_with(prefix));
    if is_group { Job::Capacity } else { Job::Volumes }
}

/// Each set of tags that the resource writes, and whether the set is for an instance.
fn tag_maps(resource: &Resource) -> Vec<(PlannedTags<'_>, bool)> {
    let after = resource.after();
    let mut maps = vec![(resource.tags(after), resource.kind == "aws_instance")];
    let is_for_instances = |block: Attribute| block.get("resource_type").text() == Some("instance");
    let blocks = ["root_block_device", "ebs_block_device", "tag_specifications"].map(|name| after.get(name).items());
    let nested = blocks.into_iter().flatten().map(|block| (block.get("tags"), is_for_instances(block)));
    let nested = nested.chain([(after.get("volume_tags"), false)]);
    maps.extend(nested.map(|(tags, is_instance)| (PlannedTags::default().and(tags), is_instance)));
    maps
}

fn is_from_default_tags(resource: &Resource, outcome: &Outcome, is_instance: bool) -> bool {
    let has_fault = |attribute| {
        let tags = PlannedTags::default().and(resource.after().get(attribute)).known;
        lint(outcome.job, &resource.address, &tags, is_instance).contains(outcome)
    };
    has_fault("tags_all") && !has_fault("tags")
}

fn removal(resource: &Resource, tag: Tag) -> Option<Outcome> {
    if !resource.tags(resource.before()).known.has(tag) {
        return None;
    }
    let after = resource.tags(resource.after());
    // While `tags_all` is unknown, a tag that was not in `tags` may still come from `default_tags`.
    let was_own = PlannedTags::default().and(resource.before().get("tags")).known.has(tag);
    let may_be_default = resource.after().get("tags_all").is_unknown() && !was_own;
    if after.known.has(tag) || after.may_have(tag) || may_be_default {
        return None;
    }
    let effect = match tag {
        KEEP => "The functions may then change or delete the resource, as its other tags allow",
        _ => "The schedule may then stop the group at once",
    };
    let message = format!("The plan removes the tag {}. {effect}.", tag.key);
    let fix = format!(
        "To keep the tag, add it to the code. If it is set outside Terraform, add this to the provider block:\n\
         ignore_tags {{\n  keys = [{}]\n}}",
        text::hcl_quote(tag.key)
    );
    Some(Outcome::new(job(resource), &resource.address, TAG_REMOVED, message).with_fix(fix))
}
