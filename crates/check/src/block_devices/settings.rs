//! A type, IOPS, throughput, encryption or `delete_on_termination` in an `ebs_block_device` that differs from the live value.

use remediator_core::check::reason::{SETTING_IGNORED, SIZE_TAGGED};
use remediator_core::fix::Reader;
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::tags::CLEANUP;
use remediator_core::volumes::orphans::eligibility::InstancePolicy;
use remediator_core::volumes::performance::PerformanceTags;
use remediator_core::{command, text};
use serde_json::json;

use super::inline::InlineVolume;
use super::performance::{self, Repair};
use crate::eval::{Marks, Value};
use crate::wording::{CONFIRM_GUESS, guess_note, shown};

const TYPE: &str = "volume_type";
const IOPS: &str = "iops";
const THROUGHPUT: &str = "throughput";
const DELETE_ON_TERMINATION: &str = "delete_on_termination";
const ENCRYPTED: &str = "encrypted";
const KEY: &str = "kms_key_id";
const PERFORMANCE: [&str; 3] = [TYPE, IOPS, THROUGHPUT];
const SETTINGS: [&str; 6] = [TYPE, IOPS, THROUGHPUT, DELETE_ON_TERMINATION, ENCRYPTED, KEY];

struct Difference {
    name: &'static str,
    live: String,
    wanted: String,
    marks: Marks,
}

/// The first setting whose value in the code is unknown, and why.
pub fn first_unknown(volume: &InlineVolume, block: &Value) -> Option<(&'static str, String)> {
    let unknown = |name| block.entry(name).filter(|value| !value.is_null() && value.to_text().is_none());
    let can_differ = |name: &&str| *name != ENCRYPTED || *volume.live.get(ENCRYPTED).value == false;
    SETTINGS.into_iter().filter(can_differ).find_map(|name| Some((name, unknown(name)?.why_not("a valid setting"))))
}

pub fn check(volume: &InlineVolume, block: &Value) -> Option<Outcome> {
    let differences: Vec<_> = SETTINGS.into_iter().filter_map(|name| difference(volume, block, name)).collect();
    let mut marks = Marks::default();
    differences.iter().for_each(|difference| marks.add(&difference.marks));
    let describe = |Difference { name, live, wanted, marks }: &Difference| {
        format!("{name} is {} in the code and {} in AWS", shown(wanted, marks.sensitive), shown(live, marks.sensitive))
    };
    let described = Some(text::join_and(differences.iter().map(describe))).filter(|text| !text.is_empty())?;
    let note = guess_note("The value in the code", &marks);
    let message = format!("Terraform is ignoring a setting of {}: {described}.{note}", volume.name());

    let flag = differences.iter().find(|difference| difference.name == DELETE_ON_TERMINATION);
    let can_use_tag = flag.is_some_and(|flag| flag.wanted == "true")
        && InstancePolicy::of_instance(&volume.tags.known).is_ok_and(|policy| policy != InstancePolicy::Keep)
        && !volume.own_tags.known.keep();
    let repair = performance_repair(volume, block, &differences);
    let is_tagged = |difference: &Difference| match difference.name {
        DELETE_ON_TERMINATION => can_use_tag && volume.is_tagged_with_instance(),
        name => PERFORMANCE.contains(&name) && matches!(repair, Some(Repair::Tagged)),
    };
    if differences.iter().all(is_tagged) {
        let cause = if repair.is_some() { "the instance's tags" } else { "the volume's cleanup tag" };
        let message = format!("{message} The volumes function sets it, because of {cause}.");
        return Some(Outcome::new(Job::Volumes, &volume.instance.address, SIZE_TAGGED, message));
    }

    let mut fix = Vec::from_iter(marks.guess.is_some().then(|| CONFIRM_GUESS.to_owned()));
    fix.push("Set the code to the values in AWS, or change the volume.".to_owned());
    if differences.iter().any(|difference| matches!(difference.name, ENCRYPTED | KEY)) {
        fix.push(
            "EC2 cannot change a volume's encryption. Replace the volume with one made from its snapshot.".to_owned(),
        );
    }
    if !marks.sensitive {
        let command = modify_volume(volume, block, &differences).map(|command| {
            format!("To modify the volume yourself, after any earlier modification has completed:\n{command}")
        });
        match repair {
            Some(Repair::Tagged) => {}
            Some(Repair::NotAllowed(why)) => fix.push(format!("EBS refuses the values in the code: {why}.")),
            Some(Repair::SetTags(advice)) => fix.extend([advice].into_iter().chain(command)),
            None => fix.extend(command),
        }
        // A cleanup tag that the volume has is a decision, which this advice must not replace.
        let is_untagged = !volume.own_tags.known.has(CLEANUP);
        if let Some(tag) = volume.tag_resource(CLEANUP.key, "with-instance").filter(|_| can_use_tag && is_untagged) {
            fix.push(format!(
                "With this tag, the volumes function sets delete_on_termination. EC2 then deletes the volume with its \
                 instance, with no snapshot:\n{tag}\nOr set it yourself."
            ));
        }
        fix.extend(flag.and_then(|flag| modify_attachment(volume, flag.wanted == "true")));
    }
    Some(Outcome::new(Job::Volumes, &volume.instance.address, SETTING_IGNORED, message).with_fix(fix.join("\n")))
}

/// The value in the code as text, unless it is not set or the volume's type does not use it.
fn wanted(volume: &InlineVolume, block: &Value, name: &str) -> Option<String> {
    let value = block.entry(name)?;
    let volume_type = block.entry(TYPE).and_then(|it| it.to_text()).filter(|text| !text.is_empty());
    let volume_type = volume_type.as_deref().or(volume.live.get(TYPE).text()).unwrap_or_default();
    let number = || value.to_whole_number().filter(|number| *number > 0).map(|number| number.to_string());
    match name {
        IOPS => number().filter(|_| volume_type.starts_with("gp3") || volume_type.starts_with("io")),
        THROUGHPUT => number().filter(|_| volume_type.starts_with("gp3")),
        DELETE_ON_TERMINATION if value.is_null() && value.marks.guess.is_none() => Some(true.to_string()),
        DELETE_ON_TERMINATION => value.to_bool().map(|flag| flag.to_string()),
        // The account's default or the snapshot can encrypt a volume for which the code says false.
        ENCRYPTED => value.to_bool().filter(|flag| *flag).map(|flag| flag.to_string()),
        // AWS gives the key's ARN, which cannot be compared with an alias.
        KEY => value.to_text().filter(|arn| arn.contains(":key/") && volume.live.get(KEY).text().is_some()),
        _ => value.as_text().filter(|text| !text.is_empty()).map(str::to_lowercase),
    }
}

fn difference(volume: &InlineVolume, block: &Value, name: &'static str) -> Option<Difference> {
    let (attribute, mut marks) = (volume.live.get(name), block.entry(name)?.marks);
    let live = attribute.text().map_or_else(|| attribute.value.to_string(), str::to_owned);
    let wanted = wanted(volume, block, name).filter(|wanted| *wanted != live && !attribute.value.is_null())?;
    marks.sensitive |= attribute.is_sensitive();
    let is_settled = marks.guess.is_some() && volume.tags.known.keep();
    (!is_settled).then_some(Difference { name, live, wanted, marks })
}

/// Whether one of the three differs, and all may be printed.
fn can_advise(block: &Value, differences: &[Difference]) -> bool {
    differences.iter().any(|difference| PERFORMANCE.contains(&difference.name))
        && !PERFORMANCE.iter().any(|name| block.entry(name).is_some_and(|value| value.marks.sensitive))
}

fn performance_repair(volume: &InlineVolume, block: &Value, differences: &[Difference]) -> Option<Repair> {
    let figure = |name| wanted(volume, block, name)?.parse().ok();
    let code = PerformanceTags {
        volume_type: wanted(volume, block, TYPE),
        iops: figure(IOPS),
        throughput: figure(THROUGHPUT),
    };
    let size = block.entry("volume_size").filter(|size| !size.marks.sensitive).and_then(|size| size.to_whole_number());
    performance::repair(volume, &code, size).filter(|_| can_advise(block, differences))
}

/// One command with all three settings, because EC2 limits how often a volume can be modified.
fn modify_volume(volume: &InlineVolume, block: &Value, differences: &[Difference]) -> Option<String> {
    if !can_advise(block, differences) {
        return None;
    }
    let option =
        |name: &str| Some(format!("--{} {}", name.replace('_', "-"), text::shell_quote(&wanted(volume, block, name)?)));
    volume.modify_command(&PERFORMANCE.into_iter().filter_map(option).collect::<Vec<_>>().join(" "))
}

fn modify_attachment(volume: &InlineVolume, delete: bool) -> Option<String> {
    let id = text::shell_quote(
        volume.instance.after().get(if volume.has_instance_tags() { "id" } else { "spot_instance_id" }).text()?,
    );
    let device = volume.live.get("device_name").text().filter(|_| !volume.has_sensitive_name())?;
    let mappings =
        text::shell_quote(&json!([{"DeviceName": device, "Ebs": {"DeleteOnTermination": delete}}]).to_string());
    let arguments = format!("ec2 modify-instance-attribute --instance-id {id} --block-device-mappings {mappings}");
    let warning =
        if delete { "After this command, EC2 deletes the volume with its instance, with no snapshot:\n" } else { "" };
    Some(format!("{warning}{}", command::aws(volume.region?, arguments).render(Reader::Single)))
}
