//! A tag in an `ebs_block_device` that the live volume does not have.
//!
//! A tag that only the volume has is no finding, because backup tools and other systems add their own.

use remediator_core::check::reason::SETTING_IGNORED;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::text;

use super::inline::InlineVolume;
use crate::eval::Value;
use crate::wording::shown;

/// The error says why the tags in the code are unknown. `may_be_hidden` is for a provider with `ignore_tags`.
pub fn check(volume: &InlineVolume, block: &Value, may_be_hidden: bool) -> Result<Option<Outcome>, String> {
    let Some(configured) = block.entry("tags").filter(|tags| !tags.is_null()) else { return Ok(None) };
    let marks = configured.all_marks();
    if let Some(origin) = marks.guess {
        return Err(format!("the tags are computed from {origin}, and the plan does not show the expression"));
    }
    let (mut missing, mut unknown) = (Vec::new(), None);
    for (key, value) in configured.entries().ok_or_else(|| configured.why_not("a map"))? {
        match (value.to_text(), volume.own_tags.known.exact(&key)) {
            _ if value.is_null() => {}
            (None, _) => unknown = Some(value.why_not("a string")),
            (Some(_), None) if may_be_hidden => unknown = Some("the provider's ignore_tags may hide them".to_owned()),
            (Some(wanted), live) if live != Some(&wanted) => missing.push((key, wanted)),
            _ => {}
        }
    }
    if missing.is_empty() {
        return unknown.map_or(Ok(None), Err);
    }

    let hidden = marks.sensitive || volume.own_tags.sensitive;
    let keys = text::join_and_truncated(&Vec::from_iter(missing.iter().map(|(key, _)| text::json_quote(key))));
    let message = format!(
        "Terraform is ignoring the tags of {}: the volume lacks the value that the code gives for {}.",
        volume.name(),
        shown(keys, hidden)
    );
    let resources = missing.iter().map(|(key, value)| volume.tag_resource(key, value)).collect::<Option<Vec<_>>>();
    let fix = match resources.filter(|_| !hidden) {
        Some(resources) => format!("Add this to the code, and Terraform tags the volume:\n{}", resources.join("\n")),
        None => "Tag the volume with an aws_ec2_tag resource for each tag.".to_owned(),
    };
    Ok(Some(Outcome::new(Job::Volumes, &volume.instance.address, SETTING_IGNORED, message).with_fix(fix)))
}
