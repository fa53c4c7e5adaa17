//! The outcomes of modifications.

use super::spec::ResizeSpec;
use super::state::ResizeState;
use crate::fix::Fix;
use crate::iac::{self, Taggable};
use crate::outcome::Outcome;
use crate::prices::dollars;
use crate::reason::Reason;
use crate::settings::{MAX_GIB_ADDED_PER_DAY, MAX_MONTHLY_COST_ADDED_PER_DAY};
use crate::text::{join_and, shell_quote};
use crate::time::format_time;
use crate::volumes::messages::Messages;
use crate::volumes::model::Gib;
use crate::volumes::performance::Performance;
use crate::volumes::protection::{AttachedVolume, Protection};
use crate::volumes::reason;

const MBR_LIMIT: Gib = Gib(2_048);

/// The subject of the notices about each step of a resize.
pub(super) const PROGRESS_SUBJECT: &str = "resize";
/// The subject of the notices about a resize that cannot start.
pub const BLOCKED_SUBJECT: &str = "size";

pub(super) fn verb(spec: &ResizeSpec, if_growing: &'static str, otherwise: &'static str) -> &'static str {
    if spec.grows() { if_growing } else { otherwise }
}

fn request(spec: &ResizeSpec) -> String {
    match spec.performance {
        None => format!("The tag {} on {} asks for {}", spec.tag_key(), spec.instance, spec.to),
        Some(_) => format!("The tags for {} on {} ask for {}", spec.device, spec.instance, spec.target()),
    }
}

/// A space and a sentence, or nothing if only the size changes.
pub(super) fn price_sentence(spec: &ResizeSpec) -> String {
    let prices = spec.price().map(|price| (dollars(price.before), dollars(price.after)));
    prices.map(|(from, to)| format!(" The estimated price changes from {from} to {to} a month.")).unwrap_or_default()
}

/// The sentences that follow the announcement of a modification, each after a space.
fn consequences(spec: &ResizeSpec) -> String {
    let mbr =
        " If the disk has an MBR partition table, convert it to GPT: its partitions cannot use space above 2,048 GiB.";
    let edit = match spec.performance {
        None => format!("size is edited to {}", spec.to.0),
        Some(_) => "settings are edited to match".to_owned(),
    };
    format!(
        "{}{} The tags are meant for an inline ebs_block_device: an aws_ebs_volume or a root device shows as drift in \
         Terraform until its {edit}.",
        price_sentence(spec),
        if spec.grows() && spec.to > MBR_LIMIT { mbr } else { "" },
    )
}

impl Messages<'_> {
    pub(super) fn resize_not_needed(&self, ResizeSpec { device, instance, to, .. }: &ResizeSpec) -> Outcome {
        let message = format!("The volume has {to}, and is as the tags for {device} on {instance} ask.");
        self.outcome(reason::AT_TAGGED_SIZE, message)
    }

    pub(super) fn settings_overridden(&self, observed: &AttachedVolume, spec: &ResizeSpec) -> Outcome {
        let settings = observed.volume.as_ref().map(|it| Performance::of(&it.spec).to_string()).unwrap_or_default();
        let message = format!(
            "The volume stays {settings}. It was changed after it had the settings in the tags for {} on {}, so those \
             apply again only when one of them changes.",
            spec.device, spec.instance
        );
        self.outcome(reason::SETTINGS_OVERRIDDEN, message).with_fix("Set the tags to the values that you want.")
    }

    pub(super) fn resize_protected(&self, spec: &ResizeSpec, protection: &Protection) -> Outcome {
        let message = format!("{}. The volume stays as it is, because {protection}.", request(spec));
        self.outcome(protection.reason(), message)
    }

    pub(super) fn resize_not_allowed(&self, spec: &ResizeSpec, why: &str) -> Outcome {
        self.outcome(reason::MODIFICATION_NOT_ALLOWED, format!("{}, and {why}.", request(spec)))
            .with_fix("Correct the device's tags. They make one modification, so none of them is applied until then.")
    }

    pub(super) fn resize_over_cost_limit(&self, spec: &ResizeSpec) -> Outcome {
        let limit = self.settings.max_monthly_cost_added_per_day;
        let (cost, fix) = match spec.price() {
            Some(price) => (
                format!("Those settings add about {} a month", dollars(price.added)),
                Fix::from(format!("raise {MAX_MONTHLY_COST_ADDED_PER_DAY} to {}.", price.added.div_ceil(100))),
            ),
            None => ("The price of that change is unknown".to_owned(), Fix::from("run: ") + self.modify_command(spec)),
        };
        let message = format!("{}. {cost}, and the changes of one day may add ${limit}.", request(spec));
        self.outcome(reason::SIZE_OVER_CAP, message).with_fix(Fix::from("Check the values. If they are right, ") + fix)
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
        let (gib, cost) = (self.settings.max_gib_added_per_day, self.settings.max_monthly_cost_added_per_day);
        let limits = [
            spec.grows().then(|| (format!("{gib} GiB"), MAX_GIB_ADDED_PER_DAY)),
            spec.price()
                .filter(|it| it.added > 0)
                .map(|_| (format!("${cost} a month"), MAX_MONTHLY_COST_ADDED_PER_DAY)),
        ];
        let (limits, settings): (Vec<_>, Vec<_>) = limits.into_iter().flatten().unzip();
        let message = format!(
            "{} {spec} would exceed today's limit of {}. It waits for the next UTC day.{}",
            verb(spec, "Growing", "Changing"),
            limits.join(" or "),
            price_sentence(spec)
        );
        let fix = format!("To {} it today, raise {}, or run: ", verb(spec, "grow", "change"), join_and(settings));
        self.outcome(reason::GROWTH_CAP_REACHED, message).with_fix(Fix::from(fix) + self.modify_command(spec))
    }

    pub(super) fn resize_behind_other(&self, spec: &ResizeSpec) -> Outcome {
        self.outcome(reason::VOLUME_BUSY, format!("{}. An earlier modification must complete first.", request(spec)))
    }

    pub(super) fn resize_deferred(&self, spec: &ResizeSpec, why: &str) -> Outcome {
        let verb = verb(spec, "grow", "change");
        self.outcome(reason::VOLUME_BUSY, format!("AWS cannot {verb} {spec} yet ({why}). Each sweep tries again."))
    }

    pub(super) fn resize_rejected(&self, state: &ResizeState, why: &str) -> Outcome {
        self.resize_stopped(reason::RESIZE_REFUSED, "refused", state, why)
    }

    pub(super) fn resize_failed(&self, state: &ResizeState, why: &str) -> Outcome {
        self.resize_stopped(reason::RESIZE_FAILED, "failed", state, why)
    }

    pub(super) fn resize_intent(&self, spec: &ResizeSpec) -> Outcome {
        let message = format!("Would {} {spec}.{}", verb(spec, "grow", "change"), consequences(spec));
        self.outcome(reason::RESIZE_STARTED, message)
    }

    pub(super) fn resize_started(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let message = format!("{} {spec}.{}", verb(spec, "Growing", "Changing"), consequences(spec));
        self.outcome(reason::RESIZE_STARTED, message).with_change(change.clone())
    }

    pub(super) fn resize_modifying(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let message = match spec.grows() {
            true => format!("AWS is growing {spec}. The new size is not usable yet."),
            false => format!("AWS is changing {spec}."),
        };
        self.outcome(reason::RESIZE_MODIFYING, message).with_change(change.clone())
    }

    pub(super) fn resize_unconfirmed(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let verb = verb(spec, "grow", "change");
        let message = format!("The result of the call to {verb} {spec} is not known yet. A later sweep checks it.");
        self.outcome(reason::RESIZE_MODIFYING, message).with_change(change.clone())
    }

    pub(super) fn resize_optimizing(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let message = match spec.grows() {
            true => format!("Grew {spec}. The new size is usable while AWS optimizes the volume."),
            false => format!("AWS is changing {spec}. Until it has ended, the speed is between the two."),
        };
        self.outcome(reason::RESIZE_OPTIMIZING, message).with_change(change.clone())
    }

    pub(super) fn resize_completed(&self, ResizeState { spec, change, .. }: &ResizeState) -> Outcome {
        let (reason, verb) =
            if spec.grows() { (reason::VOLUME_GROWN, "Grew") } else { (reason::VOLUME_MODIFIED, "Changed") };
        let message = format!("{verb} {spec}. The modification has completed.{}", price_sentence(spec));
        self.outcome(reason, message).with_change(change.clone())
    }

    fn resize_stopped(&self, reason: Reason, ending: &str, state: &ResizeState, why: &str) -> Outcome {
        let (spec, retry_at) = (&state.spec, format_time(state.retry_at()));
        let what = format!("AWS {ending} to {} {spec} ({why}).", verb(spec, "grow", "change"));
        let (message, advice) = match spec.undoes() {
            Some(_) => (what, "To try again"),
            None => (format!("{what} A sweep after {retry_at} tries again."), "To try sooner"),
        };
        self.outcome(reason, message)
            .with_fix(Fix::from(format!("{advice}, remove the cause and run: ")) + self.modify_command(spec))
    }

    pub(super) fn modify_command(&self, spec: &ResizeSpec) -> Fix {
        let to = spec.new_performance();
        let options = [
            spec.grows().then(|| format!(" --size {}", spec.to.0)),
            to.map(|to| format!(" --volume-type {}", shell_quote(&to.volume_type))),
            to.and_then(|to| to.iops).map(|iops| format!(" --iops {iops}")),
            to.and_then(|to| to.throughput).map(|throughput| format!(" --throughput {throughput}")),
        ];
        let options: String = options.into_iter().flatten().collect();
        self.ec2(format_args!("modify-volume --volume-id {}{options}", self.id))
    }

    fn size_tag_edit(&self, observed: &AttachedVolume, spec: &ResizeSpec, size: Gib) -> Fix {
        let tags = observed.instances.get(&spec.instance).map(|instance| instance.tags.clone()).unwrap_or_default();
        let instance = Taggable::Instance(spec.instance.as_str());
        iac::set_tag(&self.scope.region, instance, &tags, &spec.tag_key(), &size.0.to_string())
    }
}
