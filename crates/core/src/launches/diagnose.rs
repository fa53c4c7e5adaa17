//! Finds what is wrong with a group, from the zone offerings and its launch activities.

use jiff::SignedDuration;

use super::input::{PlanInput, RECENT};
use super::model::activity::{FailureKind, ScalingActivity};
use super::model::catalog::{TypeName, Zone};
use super::report::{list_launches, outcome, size};
use super::select::rank::MissingOffering;
use super::{fix, reason};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::text::join_and;
use crate::time::format_time;

/// Most shortages end sooner than this.
const SHORTAGE_WAIT: SignedDuration = SignedDuration::from_mins(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ProblemKind {
    NotOffered(Vec<TypeName>),
    Shortage,
    /// The substitutes of the latest repair failed before any of them launched an instance.
    SubstituteFailed(FailureKind),
    /// EC2 now refuses a substitute that has launched instances before.
    SubstituteRefused,
}

/// Why a group needs a substitute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Problem {
    pub kind: ProblemKind,
    /// Whether the group is below its desired size, or a launch failed in the last hour.
    pub is_urgent: bool,
    /// One or more sentences.
    pub description: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Diagnosis {
    /// Reported only if an event or a command named the group.
    Healthy(Outcome),
    Report(Outcome),
    /// A substitute has launched an instance.
    Confirmed(Outcome),
    NeedsSubstitute(Problem),
}

/// Diagnoses a group that has no unconfirmed repair. `activities` are those that used its current settings.
pub(super) fn diagnose(input: &PlanInput<'_>, activities: &[&ScalingActivity]) -> Diagnosis {
    let PlanInput { group, types, offerings, .. } = *input;
    let is_below = group.is_below_desired();
    let is_relevant =
        |last: &&ScalingActivity| (is_below || input.is_recent(last)) && !last.is_outdated(types, offerings);
    let failing = activities.first().copied().filter(|last| last.has_failed()).filter(is_relevant);
    let recent_failures = || activities.iter().copied().filter(|each| each.has_failed() && input.is_recent(each));

    let missing = MissingOffering::find(types, &group.zones, offerings);
    let offers_no_type = |zone: &Zone| !missing.is_empty() && offerings.lacks_all(zone, types);
    // A type that was kept for the other zones can still fail in the zone that lacks it.
    let has_substitute = |gap: &MissingOffering| {
        !gap.is_missing_everywhere(&group.zones)
            && input.state.substitutions().iter().any(|it| it.from == gap.instance_type)
    };
    let is_explained = |failure: &ScalingActivity| match failure.kind() {
        FailureKind::NotOffered => !missing.iter().all(has_substitute),
        FailureKind::MaybeNotOffered => group.zones.iter().any(offers_no_type),
        // The message may be truncated or new, but no launch can succeed in a zone that offers none of the types.
        FailureKind::Unknown | FailureKind::Shortage => match &failure.zone {
            Some(zone) => offers_no_type(zone),
            None => !group.zones.is_empty() && group.zones.iter().all(offers_no_type),
        },
        FailureKind::TypeRefused(_) | FailureKind::Blocked(_) => false,
    };
    let fails_for_offerings = failing.into_iter().chain(recent_failures()).any(is_explained);
    if let Some(failure) = failing.filter(|failure| !fails_for_offerings && failure.kind() != FailureKind::Shortage) {
        return blocked(input, failure, &missing);
    }
    let description = || missing.iter().map(|gap| format!("{gap}.")).collect::<Vec<_>>().join(" ");
    if fails_for_offerings || group.zones.iter().any(offers_no_type) {
        return Diagnosis::NeedsSubstitute(Problem {
            kind: ProblemKind::NotOffered(missing.iter().map(|gap| gap.instance_type.clone()).collect()),
            is_urgent: is_below || recent_failures().next().is_some(),
            description: description(),
        });
    }
    if let Some(failure) = failing.filter(|failure| input.is_current(failure)) {
        return shortage(input, failure, activities);
    }
    if !missing.iter().all(has_substitute) {
        let message = format!("{} Each zone offers another of the group's types.", description());
        return Diagnosis::Report(outcome(group, reason::TYPE_GAP_COVERED, message));
    }
    let offered = match types {
        [] => "The group names no instance type".to_owned(),
        _ => format!("Every zone of the group offers {}", join_and(types)),
    };
    let message = format!("{offered}, and no launch is failing. {}", size(group));
    Diagnosis::Healthy(outcome(group, reason::NO_LAUNCH_FAULT, message))
}

fn shortage(input: &PlanInput<'_>, last: &ScalingActivity, activities: &[&ScalingActivity]) -> Diagnosis {
    let group = input.group;
    // A successful launch or an hour without a launch ends a series of failures. A change of the desired size does not.
    let series = activities.windows(2).take_while(|pair| pair[1].has_failed() && pair[1].at + RECENT > pair[0].at);
    let since = series.last().map_or(last.at, |pair| pair[1].at);
    let description = format!(
        "EC2 is short of capacity for the group. Launches have failed since {}: {}. {}",
        format_time(since),
        last.error_text(),
        size(group)
    );
    let due = since + SHORTAGE_WAIT;
    // Cluster Autoscaler lowers the desired size after each failure, so the group is rarely below it.
    let has_recurred = last.at >= due && !last.is_rebalancing();
    if has_recurred || (group.is_below_desired() && input.env.now >= due) {
        return Diagnosis::NeedsSubstitute(Problem { kind: ProblemKind::Shortage, is_urgent: true, description });
    }
    let next = match last.is_rebalancing() && !group.is_below_desired() {
        true => "The launch was only meant to balance the zones, so nothing is changed.".to_owned(),
        false => format!("Other types are considered if the shortage lasts until {}.", format_time(due)),
    };
    Diagnosis::Report(outcome(group, reason::CAPACITY_SHORT, format!("{description} {next}")))
}

/// Reports a failure for which the function has no repair. It says only what the message is known to mean.
pub(super) fn blocked(input: &PlanInput<'_>, failure: &ScalingActivity, missing: &[MissingOffering]) -> Diagnosis {
    let (summary, advice) = match failure.kind() {
        FailureKind::Blocked(advice) => ("Launches fail, and another type will not help", advice.to_owned()),
        FailureKind::TypeRefused(advice) => {
            ("EC2 refuses the instance type, and another type may work", advice.to_owned())
        }
        FailureKind::NotOffered | FailureKind::MaybeNotOffered if missing.is_empty() => (
            "Launches fail",
            "EC2 lists the group's types in all of its zones. Check the image and the other launch settings."
                .to_owned(),
        ),
        FailureKind::NotOffered if let Some(zone) = &failure.zone => {
            ("Launches fail", fix::remove_zones(std::slice::from_ref(zone)))
        }
        _ => ("Launches fail", "Correct what AWS names in the group's launch settings.".to_owned()),
    };
    let also: String = missing.iter().map(|gap| format!(" Also, {gap}.")).collect();
    let message = format!("{summary}. AWS says: {}.{also}", failure.error_text());
    let fix = Fix::from(format!("{advice}\n")) + list_launches(input);
    Diagnosis::Report(outcome(input.group, reason::LAUNCH_BLOCKED, message).with_fix(fix))
}
