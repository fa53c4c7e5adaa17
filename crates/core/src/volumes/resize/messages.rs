//! The outcomes of resizes and size tags.

use super::desired::{SizeTagError, matching_devices, size_tag_error};
use super::filesystem::{grow_filesystem_commands, mbr_warning};
use super::state::{ResizeSpec, ResizeState};
use crate::fix::Fix;
use crate::iac::{self, Taggable};
use crate::outcome::Outcome;
use crate::plan::{Plan, Report};
use crate::reason::Reason;
use crate::scope::{Job, Scope};
use crate::settings::MAX_GIB_ADDED_PER_DAY;
use crate::text::json_quote;
use crate::time::format_time;
use crate::volumes::device::{Device, sized_devices};
use crate::volumes::messages::Messages;
use crate::volumes::model::{Gib, Instance, InstanceState};
use crate::volumes::protection::{AttachedVolume, Protection};
use crate::volumes::reason;

/// The subject of the notices about each step of a resize.
pub(super) const PROGRESS_SUBJECT: &str = "resize";
/// The subject of the notices about a resize that cannot start.
pub const BLOCKED_SUBJECT: &str = "size";

/// `/dev/sdf of i-1 from 8 GiB to 16 GiB`.
impl std::fmt::Display for ResizeSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {} from {} to {}", self.device, self.instance, self.from, self.to)
    }
}

fn request(spec: &ResizeSpec) -> String {
    format!("The tag {} on {} asks for {}", spec.tag_key(), spec.instance, spec.to)
}

fn drift_warning(spec: &ResizeSpec) -> String {
    format!(
        "The tag is meant for an inline ebs_block_device: an aws_ebs_volume or a root device shows as drift in \
         Terraform until its size is edited to {}.",
        spec.to.0
    )
}

/// Reports each of an instance's size tags that applies to no volume. It stores nothing.
pub fn plan_size_tags(scope: &Scope, instance: &Instance) -> Plan<ResizeState> {
    if instance.state != InstanceState::Active || instance.tags.keep() {
        return Plan::new(None);
    }
    sized_devices(&instance.tags).into_iter().fold(Plan::new(None), |plan, device| {
        let subject = format!("{BLOCKED_SUBJECT}:{device}");
        let Some(error) = size_tag_error(instance, &device) else { return plan.resolve(subject) };
        let outcome = size_tag_outcome(&error, instance.id.arn(scope), instance, &device);
        plan.report(match error {
            SizeTagError::InstancePending(since) => Report::from(outcome).expected_by(since),
            SizeTagError::InvalidValue(error) => Report::notice(outcome, subject, error.value),
            SizeTagError::NoDevice | SizeTagError::TwoDevices => Report::notice(outcome, subject, ""),
        })
    })
}

fn size_tag_outcome(error: &SizeTagError, arn: String, instance: &Instance, device: &Device) -> Outcome {
    let key = json_quote(&device.size_key());
    let outcome = |reason, message| Outcome::new(Job::Volumes, &arn, reason, message);
    match error {
        SizeTagError::InvalidValue(error) => error.outcome(Job::Volumes, &arn),
        SizeTagError::InstancePending(_) => {
            outcome(reason::INSTANCE_STARTING, format!("The tag {key} is applied when the instance is running."))
        }
        SizeTagError::NoDevice => {
            let keys: Vec<_> =
                instance.details.devices.iter().map(|name| json_quote(&Device::new(name).size_key())).collect();
            let others = if keys.is_empty() {
                String::new()
            } else {
                format!(" If you meant another device, use its key: {}", keys.join(", "))
            };
            outcome(reason::NO_SUCH_DEVICE, format!("The tag {key} names no EBS device of this instance."))
                .with_fix(format!("Remove the tag.{others}"))
        }
        SizeTagError::TwoDevices => {
            let both = matching_devices(instance, device).collect::<Vec<_>>().join(" or ");
            outcome(reason::AMBIGUOUS_DEVICE, format!("The tag {key} could mean {both}."))
                .with_fix("Remove the tag, and grow the volume that you meant with `aws ec2 modify-volume`.")
        }
    }
}

impl Messages<'_> {
    pub(super) fn resize_not_needed(&self, spec: &ResizeSpec) -> Outcome {
        self.outcome(reason::AT_TAGGED_SIZE, format!("{}, and the volume has that size.", request(spec)))
    }

    pub(super) fn resize_protected(&self, spec: &ResizeSpec, protection: &Protection) -> Outcome {
        let message = format!("{}. The size stays {}, because {protection}.", request(spec), spec.from);
        self.outcome(protection.reason(), message)
    }

    pub(super) fn resize_smaller(&self, observed: &AttachedVolume, spec: &ResizeSpec) -> Outcome {
        let message = format!("{}. The volume has {}, and EBS cannot shrink a volume.", request(spec), spec.from);
        let edit = self.size_tag_edit(observed, spec, spec.from);
        self.outcome(reason::CANNOT_SHRINK, message)
            .with_fix(Fix::from("Remove the tag, or set it to the current size.\n") + edit)
    }

    pub(super) fn resize_over_type_limit(&self, observed: &AttachedVolume, spec: &ResizeSpec, largest: Gib) -> Outcome {
        let volume_type = observed.volume.as_ref().map_or("", |volume| &volume.spec.volume_type);
        let message = format!("{}, and the largest {volume_type} volume has {largest}.", request(spec));
        self.outcome(reason::SIZE_OVER_TYPE_LIMIT, message).with_fix(format!(
            "Check the size, because a volume cannot shrink later. Set the tag to a value from \"{}\" to \"{}\", or \
             change the volume's type first.",
            spec.from.0, largest.0
        ))
    }

    pub(super) fn resize_over_daily_limit(&self, observed: &AttachedVolume, spec: &ResizeSpec) -> Outcome {
        let (added, limit) = (spec.added_gib(), self.settings.max_gib_added_per_day);
        let message = format!("{}. That adds {added} GiB, and the daily limit is {limit} GiB.", request(spec));
        let first_step = self.size_tag_edit(observed, spec, Gib(spec.from.0.saturating_add(limit)));
        let steps = Fix::from("\nOr grow the volume over several days, starting with this size.\n") + first_step;
        let raise = format!(
            "Check the size, because a volume cannot shrink later. If it is right, raise {MAX_GIB_ADDED_PER_DAY} to \
             {added}."
        );
        self.outcome(reason::SIZE_OVER_CAP, message).with_fix(if limit > 0 {
            Fix::from(raise) + steps
        } else {
            raise.into()
        })
    }

    pub(super) fn resize_limit_reached(&self, spec: &ResizeSpec) -> Outcome {
        let limit = self.settings.max_gib_added_per_day;
        let message =
            format!("Growing {spec} would exceed today's limit of {limit} GiB. It waits for the next UTC day.");
        self.outcome(reason::GROWTH_CAP_REACHED, message).with_fix(
            Fix::from(format!("To grow it today, raise {MAX_GIB_ADDED_PER_DAY}, or run: ")) + self.modify_command(spec),
        )
    }

    pub(super) fn resize_behind_other(&self, spec: &ResizeSpec) -> Outcome {
        self.outcome(reason::VOLUME_BUSY, format!("{}. An earlier modification must complete first.", request(spec)))
    }

    pub(super) fn resize_deferred(&self, spec: &ResizeSpec, why: &str) -> Outcome {
        self.outcome(reason::VOLUME_BUSY, format!("AWS cannot grow {spec} yet ({why}). Each sweep tries again."))
    }

    pub(super) fn resize_rejected(&self, state: &ResizeState, why: &str) -> Outcome {
        self.resize_stopped(reason::RESIZE_REFUSED, "refused", state, why)
    }

    pub(super) fn resize_failed(&self, state: &ResizeState, why: &str) -> Outcome {
        self.resize_stopped(reason::RESIZE_FAILED, "failed", state, why)
    }

    pub(super) fn resize_intent(&self, spec: &ResizeSpec) -> Outcome {
        self.outcome(reason::RESIZE_STARTED, format!("Would grow {spec}. {}{}", mbr_warning(spec), drift_warning(spec)))
    }

    pub(super) fn resize_started(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let message = format!("Growing {spec}. A notice follows when the size is usable. {}", drift_warning(spec));
        self.outcome(reason::RESIZE_STARTED, message).with_change(change.clone())
    }

    pub(super) fn resize_modifying(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let message = format!("AWS is growing {spec}. The new size is not usable yet.");
        self.outcome(reason::RESIZE_MODIFYING, message).with_change(change.clone())
    }

    pub(super) fn resize_unconfirmed(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let message = format!("The result of the call to grow {spec} is not known yet. A later sweep checks it.");
        self.outcome(reason::RESIZE_MODIFYING, message).with_change(change.clone())
    }

    pub(super) fn resize_optimizing(&self, state: &ResizeState) -> Outcome {
        self.resize_usable(reason::RESIZE_OPTIMIZING, "The new size is usable while AWS optimizes the volume.", state)
    }

    pub(super) fn resize_completed(&self, state: &ResizeState) -> Outcome {
        self.resize_usable(reason::VOLUME_GROWN, "The modification has completed.", state)
    }

    pub fn resize_not_made(&self) -> Outcome {
        self.outcome(reason::NOTHING_TO_UNDO, "This change did not grow the volume.")
    }

    pub fn resize_has_no_undo(&self, spec: &ResizeSpec) -> Outcome {
        let message = format!("Growing {spec} cannot be undone, because EBS cannot shrink a volume.");
        self.outcome(reason::CANNOT_SHRINK, message).with_fix(format!(
            "Remove {} from {}, so that the next volume on that device is not grown too. Then copy the data to a new \
             volume of {}.",
            json_quote(&spec.tag_key()),
            spec.instance,
            spec.from
        ))
    }

    fn resize_usable(&self, reason: Reason, progress: &str, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        self.outcome(reason, format!("Grew {spec}. {progress} {}", drift_warning(spec)))
            .with_fix(grow_filesystem_commands(self.id, spec))
            .with_change(change.clone())
    }

    fn resize_stopped(&self, reason: Reason, verb: &str, state: &ResizeState, why: &str) -> Outcome {
        let (spec, retry_at) = (&state.spec, format_time(state.retry_at()));
        self.outcome(reason, format!("AWS {verb} to grow {spec} ({why}). A sweep after {retry_at} tries again."))
            .with_fix(Fix::from("To try sooner, remove the cause and run: ") + self.modify_command(spec))
    }

    fn modify_command(&self, spec: &ResizeSpec) -> Fix {
        self.ec2(format_args!("modify-volume --volume-id {} --size {}", self.id, spec.to.0))
    }

    fn size_tag_edit(&self, observed: &AttachedVolume, spec: &ResizeSpec, size: Gib) -> Fix {
        let tags = observed.instances.get(&spec.instance).map(|instance| instance.tags.clone()).unwrap_or_default();
        let instance = Taggable::Instance(spec.instance.as_str());
        iac::set_tag(&self.scope.region, instance, &tags, &spec.tag_key(), &size.0.to_string())
    }
}
