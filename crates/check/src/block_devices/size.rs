//! A size in an `ebs_block_device` that differs from the size of the live volume.

use remediator_core::check::reason::{SIZE_IGNORED, SIZE_TAGGED};
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::tags::{self, FILESYSTEM, SIZE};
use remediator_core::volumes::device::DeviceTags;
use remediator_core::volumes::filesystem;

use super::inline::InlineVolume;
use crate::eval::Value;
use crate::wording::{CONFIRM_GUESS, guess_note, shown};

/// The error says why the size in the code is unknown.
pub fn check(volume: &InlineVolume, block: &Value) -> Result<Option<Outcome>, String> {
    // A module's input may use the name that `aws_ebs_volume` has for the size.
    let configured = block.entry("volume_size").or_else(|| block.entry("size"));
    let configured = configured.ok_or("the module's input for the device has no size")?;
    match configured.to_whole_number() {
        Some(wanted) => Ok(compare(volume, wanted, &configured)),
        None if configured.is_null() && configured.marks.guess.is_none() => Ok(None),
        None => Err(configured.why_not("a whole number")),
    }
}

fn compare(volume: &InlineVolume, wanted: u32, configured: &Value) -> Option<Outcome> {
    let live = volume.live.get("volume_size").number().filter(|live| *live != wanted)?;
    let (is_guess, keep) = (configured.marks.guess.is_some(), volume.tags.known.keep());
    // An invalid tag has its own finding.
    let tagged = DeviceTags::read(&volume.tags.known, &volume.device).ok().and_then(|it| it.size).map(|size| size.0);
    let tagged = tagged.filter(|_| volume.has_instance_tags());
    let is_larger_by_tag = live > wanted && tagged >= Some(live);
    if is_larger_by_tag || (is_guess && (keep || tagged == Some(live))) {
        return None;
    }

    let hidden = configured.marks.sensitive || volume.live.get("volume_size").is_sensitive();
    let (has, wants) = (shown(live, hidden), shown(wanted, hidden));
    let message = format!(
        "Terraform is ignoring the size of {}: the volume has {has} GiB, and its ebs_block_device asks for {wants} GiB.{}",
        volume.name(),
        guess_note("That size", &configured.marks),
    );
    let outcome = |reason, message| Outcome::new(Job::Volumes, &volume.instance.address, reason, message);
    if live < wanted && tagged >= Some(wanted) && !keep {
        return Some(outcome(
            SIZE_TAGGED,
            format!("{message} The volumes function grows it to the size in the instance's tag."),
        ));
    }

    let key = format!("{}{}", SIZE.key, shown(&volume.device, volume.has_sensitive_name()));
    let mut fix = Vec::new();
    if live > wanted {
        fix.push(format!("A volume cannot shrink, so set volume_size to {has}."));
    } else {
        let tag = tags::assignment(&key, &wants);
        fix.push(match tagged {
            _ if !volume.has_instance_tags() => "Set the code to the size in AWS, or grow the volume.".to_owned(),
            _ if keep => {
                "The instance has remediator:keep, so the volumes function does not grow the volume.".to_owned()
            }
            Some(_) => format!("Raise the instance's tag, and the volumes function grows the volume: {tag}"),
            None => format!("Add this to the instance's tags, and the volumes function grows the volume: {tag}"),
        });
        if volume.has_instance_tags() && !keep && filesystem::is_opted_in(&volume.tags.known) == Ok(false) {
            let tag = tags::assignment(FILESYSTEM.key, FILESYSTEM.example);
            fix.push(format!("With this tag too, and the input filesystem_growth, it grows the file system: {tag}"));
        }
        if let Some(command) = volume.modify_command(&format!("--size {wanted}")).filter(|_| !hidden) {
            fix.extend(["To grow the volume yourself:".to_owned(), command]);
        }
        fix.push("Growing a volume cannot be undone. Its file system does not grow by itself.".to_owned());
    }
    let fix = match is_guess {
        true if !volume.has_instance_tags() => format!("{CONFIRM_GUESS}\n{}", fix.join("\n")),
        true => format!(
            "{CONFIRM_GUESS}\nIf the code gives {has} GiB, this tag on the instance records that: {}\n\
             Only if the code gives {wants} GiB:\n  {}",
            tags::assignment(&key, &has),
            fix.join("\n  ")
        ),
        false => fix.join("\n"),
    };
    Some(outcome(SIZE_IGNORED, message).with_fix(fix))
}
