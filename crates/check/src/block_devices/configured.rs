//! Matches each live volume of an instance with its `ebs_block_device` block, and compares them.

use super::attached::Attached;
use super::inline::InlineVolume;
use super::{replacement, settings, size};
use crate::eval::{Config, Value};
use crate::options::Options;
use crate::tfplan::Resource;
use crate::wording::unknown_outcome;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::volumes::device::Device;

const ARGUMENTS: [&str; 6] =
    ["device_name", "volume_size", "volume_type", "iops", "throughput", "delete_on_termination"];

pub fn check(config: &Config, attached: &Attached, options: Options) -> Vec<Outcome> {
    let check_instance = |instance: &Resource| match instance.is_new() {
        true => Vec::from_iter(replacement::check(instance, attached)),
        false => check_existing(config, instance, attached, options),
    };
    config.plan.resources("aws_instance").flat_map(check_instance).collect()
}

fn check_existing(config: &Config, instance: &Resource, attached: &Attached, options: Options) -> Vec<Outcome> {
    let inline: Vec<_> =
        instance.after().get("ebs_block_device").items().filter(|it| !attached.contains(*it)).collect();
    if inline.is_empty() {
        return Vec::new();
    }
    let blocks = config.blocks(instance, &["ebs_block_device"], &ARGUMENTS);
    let (tags, (region, is_region_sensitive)) = (instance.after().tags(), config.region(instance));
    let region = region.as_deref().or(options.region).filter(|_| !is_region_sensitive);
    let mut outcomes = Vec::new();
    for &live in &inline {
        let Some(device) = live.get("device_name").text().map(Device::new) else { continue };
        let volume = InlineVolume { instance, tags: &tags, live, device, region };
        let unknown = |what: &str, why: String| {
            let question = format!("whether Terraform is ignoring the {what} of {}", volume.name());
            unknown_outcome(Job::Volumes, &instance.address, &question, &why)
        };
        match find_block(config, &volume, &blocks, inline.len()) {
            Ok(None) => {}
            Ok(Some(block)) => {
                outcomes.extend(size::check(&volume, &block).unwrap_or_else(|why| Some(unknown("size", why))));
                outcomes.extend(settings::check(&volume, &block));
                outcomes.extend(settings::first_unknown(&block).map(|(name, why)| unknown(name, why)));
            }
            Err(why) => outcomes.push(unknown("size", why)),
        }
    }
    outcomes
}

/// `None` for a volume that has no block, such as one from the image. The error says why the block is unknown.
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
        None if !config.has_source(volume.instance) => {
            config.guess_device(volume.instance, &volume.device).map(Some).ok_or_else(|| {
                "the plan shows no ebs_block_device block for it, and does not show dynamic blocks".to_owned()
            })
        }
        None if blocks.is_unknown() => Err(blocks.why_not("a list of blocks")),
        None => Ok(None),
    }
}
