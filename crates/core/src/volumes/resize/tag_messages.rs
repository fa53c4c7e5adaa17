//! Reports an instance's tags that apply to no volume.

use super::desired::{DeviceTagError, device_tag_error, matching_devices};
use super::messages::BLOCKED_SUBJECT;
use super::state::ResizeState;
use crate::outcome::Outcome;
use crate::plan::{Plan, Report};
use crate::scope::{Job, Scope};
use crate::tags::Tag;
use crate::text::json_quote;
use crate::volumes::device::{Device, tagged_devices};
use crate::volumes::model::{Instance, InstanceState};
use crate::volumes::{filesystem, reason};

/// It stores nothing.
pub fn plan_device_tags(scope: &Scope, instance: &Instance) -> Plan<ResizeState> {
    if instance.state != InstanceState::Active || instance.tags.keep() {
        return Plan::new(None);
    }
    let arn = || instance.id.arn(scope);
    let plan = match filesystem::is_opted_in(&instance.tags) {
        Ok(_) => Plan::new(None).resolve(filesystem::SUBJECT),
        Err(error) => {
            Plan::new(None).report(Report::notice(error.outcome(Job::Volumes, arn()), filesystem::SUBJECT, error.value))
        }
    };
    tagged_devices(&instance.tags).into_iter().fold(plan, |plan, (device, tag)| {
        let subject = format!("{BLOCKED_SUBJECT}:{device}");
        let Some(error) = device_tag_error(instance, &device) else { return plan.resolve(subject) };
        let outcome = outcome(&error, arn(), instance, &device, tag);
        plan.report(match error {
            DeviceTagError::InstancePending(since) => Report::from(outcome).expected_by(since),
            DeviceTagError::InvalidValue(error) => Report::notice(outcome, subject, error.value),
            DeviceTagError::NoDevice | DeviceTagError::TwoDevices => Report::notice(outcome, subject, ""),
        })
    })
}

fn outcome(error: &DeviceTagError, arn: String, instance: &Instance, device: &Device, tag: Tag) -> Outcome {
    let key = json_quote(&device.key(tag));
    let outcome = |reason, message| Outcome::new(Job::Volumes, &arn, reason, message);
    match error {
        DeviceTagError::InvalidValue(error) => error.outcome(Job::Volumes, &arn),
        DeviceTagError::InstancePending(_) => {
            outcome(reason::INSTANCE_STARTING, format!("The tag {key} is applied when the instance is running."))
        }
        DeviceTagError::NoDevice => {
            let keys: Vec<_> =
                instance.details.devices.iter().map(|name| json_quote(&Device::new(name).key(tag))).collect();
            let others = if keys.is_empty() {
                String::new()
            } else {
                format!(" If you meant another device, use its key: {}", keys.join(", "))
            };
            outcome(reason::NO_SUCH_DEVICE, format!("The tag {key} names no EBS device of this instance."))
                .with_fix(format!("Remove the tag.{others}"))
        }
        DeviceTagError::TwoDevices => {
            let both = matching_devices(instance, device).collect::<Vec<_>>().join(" or ");
            outcome(reason::AMBIGUOUS_DEVICE, format!("The tag {key} could mean {both}."))
                .with_fix("Remove the tag, and modify the volume that you meant with `aws ec2 modify-volume`.")
        }
    }
}
