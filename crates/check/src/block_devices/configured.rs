//! Matches each live volume of an instance with its `ebs_block_device` block, and compares them.

use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::volumes::device::Device;

use super::attached::Attached;
use super::inline::InlineVolume;
use super::tag_resources::TagResources;
use super::{replacement, settings, size, tags, unmatched};
use crate::eval::{Config, UNREADABLE, Value};
use crate::options::Options;
use crate::tfplan::Resource;
use crate::wording::unknown_outcome;

const ARGUMENTS: [&str; 9] = [
    "device_name",
    "volume_size",
    "volume_type",
    "iops",
    "throughput",
    "delete_on_termination",
    "encrypted",
    "kms_key_id",
    "tags",
];

pub fn check(config: &Config, attached: &Attached, tag_resources: &TagResources, options: Options) -> Vec<Outcome> {
    let check_instance = |instance: &Resource| match instance.is_new() {
        true => Vec::from_iter(replacement::check(instance, attached)),
        false => check_existing(config, instance, attached, tag_resources, options),
    };
    config.plan.all().iter().filter(|resource| resource.is_instance()).flat_map(check_instance).collect()
}

fn check_existing(
    config: &Config,
    instance: &Resource,
    attached: &Attached,
    tag_resources: &TagResources,
    options: Options,
) -> Vec<Outcome> {
    let after = instance.after();
    let inline: Vec<_> = after.get("ebs_block_device").items().filter(|it| !attached.contains(*it)).collect();
    let blocks =
        config.blocks(instance, &["ebs_block_device"], if inline.is_empty() { &ARGUMENTS[..1] } else { &ARGUMENTS });
    let mut outcomes = unmatched::added(config, instance, &blocks);
    if inline.is_empty() {
        return outcomes;
    }
    let (tags, (region, is_region_sensitive)) = (after.tags(), config.region(instance));
    let region = region.as_deref().or(options.region).filter(|_| !is_region_sensitive);
    let may_hide_tags = config.plan.provider(instance).is_some_and(|it| it["expressions"].get("ignore_tags").is_some());
    for &live in &inline {
        let Some(device) = live.get("device_name").text().map(Device::new) else { continue };
        let volume =
            InlineVolume { instance, tags: &tags, own_tags: tag_resources.tags_of(after, live), live, device, region };
        // One note for each volume, about the first value that is unknown.
        let mut unknown = None;
        match find_block(config, &volume, &blocks, inline.len()) {
            Ok(None) => outcomes.extend(unmatched::removed(&volume)),
            Ok(Some(block)) => {
                outcomes
                    .extend(size::check(&volume, &block).map_err(|why| unknown = Some(("size", why))).ok().flatten());
                outcomes.extend(settings::check(&volume, &block));
                unknown = unknown.or_else(|| settings::first_unknown(&volume, &block));
                match tags::check(&volume, &block, may_hide_tags) {
                    Ok(outcome) => outcomes.extend(outcome),
                    Err(why) => unknown = unknown.or(Some(("tags", why))),
                }
            }
            Err(why) => unknown = Some(("size", why)),
        }
        outcomes.extend(unknown.map(|(what, why)| {
            let question = format!("whether Terraform is ignoring the {what} of {}", volume.name());
            unknown_outcome(Job::Volumes, &instance.address, &question, &why)
        }));
    }
    outcomes
}

/// `None` for a volume that has no block. The error says why the block is unknown.
fn find_block(config: &Config, volume: &InlineVolume, blocks: &Value, volumes: usize) -> Result<Option<Value>, String> {
    let all = blocks.items().unwrap_or_default();
    let names: Vec<_> = all.iter().map(|block| block.entry("device_name")).collect();
    let device = |name: &Option<Value>| name.as_ref()?.as_text().map(Device::new);
    if let Some(index) = names.iter().position(|name| device(name).as_ref() == Some(&volume.device)) {
        return Ok(Some(all[index].clone()));
    }
    let unknown_name = names.iter().find(|name| device(name).is_none()).and_then(Option::as_ref);
    match unknown_name {
        // One block and one volume belong together, however the name is computed.
        Some(_) if all.len() == 1 && volumes == 1 => Ok(Some(all[0].clone())),
        Some(name) => Err(name.why_not("a device name")),
        None if config.may_guess(volume.instance) => {
            config.guess_device(volume.instance, &volume.device).map(Some).ok_or_else(|| {
                "the plan shows no ebs_block_device block for it, and does not show dynamic blocks".to_owned()
            })
        }
        None if blocks.is_unknown() => Err(blocks.why_not("a list of blocks")),
        None if !config.has_source(volume.instance) => Err(UNREADABLE.to_owned()),
        None => Ok(None),
    }
}
