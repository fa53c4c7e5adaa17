//! Diagnoses a group that has a repair in effect, from its launches since the repair.

use super::diagnose::{Diagnosis, Problem, ProblemKind, blocked, diagnose};
use super::input::{PlanInput, RECENT};
use super::model::activity::{ActivityStatus, FailureKind, ScalingActivity};
use super::model::catalog::TypeName;
use super::reason;
use super::report::{list_launches, outcome, size, with_undo};
use super::select::overrides::MAX_SUBSTITUTES;
use super::state::{AppliedRepair, CONSISTENCY_WINDOW};
use crate::outcome::Outcome;
use crate::text::join_and;
use crate::time::format_time;

pub(super) fn check_repair(input: &PlanInput<'_>, repair: &AppliedRepair) -> Diagnosis {
    let is_after = |activity: &&ScalingActivity| repair.covers(activity) && !may_use_old_settings(repair, activity);
    let since: Vec<_> = input.activities.iter().filter(is_after).collect();
    let diagnosis = if repair.confirmed {
        check_confirmed(input, repair, &since)
    } else {
        check_unconfirmed(input, repair, &since)
    };
    let about_repair = |outcome: Outcome| with_undo(outcome, repair, input.env);
    match diagnosis {
        Diagnosis::Healthy(outcome) => Diagnosis::Healthy(about_repair(outcome)),
        Diagnosis::Report(outcome) => Diagnosis::Report(about_repair(outcome)),
        Diagnosis::Confirmed(outcome) => Diagnosis::Confirmed(about_repair(outcome)),
        problem @ Diagnosis::NeedsSubstitute(_) => problem,
    }
}

/// A failure just after the update can still be the failure that the repair was made for.
fn may_use_old_settings(repair: &AppliedRepair, activity: &ScalingActivity) -> bool {
    let looks_the_same = matches!(activity.kind(), FailureKind::NotOffered | FailureKind::MaybeNotOffered)
        || repair.substitutions.iter().any(|each| activity.names(&each.from));
    activity.at < repair.at + CONSISTENCY_WINDOW && looks_the_same && !names_substitute(repair, activity)
}

fn names_substitute(repair: &AppliedRepair, activity: &ScalingActivity) -> bool {
    repair.substitutions.iter().any(|each| activity.names(&each.to))
}

fn check_confirmed(input: &PlanInput<'_>, repair: &AppliedRepair, since: &[&ScalingActivity]) -> Diagnosis {
    let is_refusal = |failure: &&&ScalingActivity| match failure.kind() {
        FailureKind::TypeRefused(_) => true,
        FailureKind::Unknown => names_substitute(repair, failure),
        _ => false,
    };
    match (diagnose(input, since), since.first().filter(is_refusal)) {
        (Diagnosis::Healthy(_), _) => {
            let (types, at) = (join_and(input.types), format_time(repair.at));
            let message = format!("The group launches {types} since the repair at {at}, and no launch is failing.");
            Diagnosis::Healthy(outcome(input.group, reason::NO_LAUNCH_FAULT, message))
        }
        (Diagnosis::Report(found), Some(failure))
            if found.reason == reason::LAUNCH_BLOCKED && repair.substitutions.len() < MAX_SUBSTITUTES =>
        {
            needs_substitute(ProblemKind::SubstituteRefused, repair, failure)
        }
        (other, _) => other,
    }
}

fn check_unconfirmed(input: &PlanInput<'_>, repair: &AppliedRepair, since: &[&ScalingActivity]) -> Diagnosis {
    let group = input.group;
    if let Some(instance) = since.iter().find_map(|activity| proof(input, repair, activity)) {
        let message = format!("{instance} was launched after the repair. {}", size(group));
        return Diagnosis::Confirmed(outcome(group, reason::LAUNCH_CONFIRMED, message));
    }
    let is_below = group.is_below_desired();
    // A later success of the user's own type in another zone does not cancel a failure. A launch in progress may.
    let not_launched = since.iter().find(|activity| activity.status != ActivityStatus::Launched);
    let is_latest = |each: &ScalingActivity| since[0].id == each.id && input.is_current(each);
    let counts =
        |each: &&&ScalingActivity| each.has_failed() && (input.is_recent(each) || (is_below && is_latest(each)));
    if let Some(failure) = not_launched.filter(counts) {
        return match failure.kind() {
            FailureKind::Blocked(_) => blocked(input, failure, &[]),
            kind => needs_substitute(ProblemKind::SubstituteFailed(kind), repair, failure),
        };
    }
    let suspended = if group.is_launch_suspended_by_person() { " A person has suspended its launches." } else { "" };
    let at = format_time(repair.at);
    let message = format!("No substitute has been launched since the repair at {at}. {}{suspended}", size(group));
    match is_below {
        true if since.is_empty() && repair.at + RECENT <= input.env.now => {
            Diagnosis::Report(outcome(group, reason::NO_LAUNCH_SEEN, message).with_fix(list_launches(input)))
        }
        true => Diagnosis::Report(outcome(group, reason::AWAITING_LAUNCH, message)),
        false => Diagnosis::Healthy(outcome(group, reason::AWAITING_LAUNCH, message)),
    }
}

/// The instance whose launch shows that the repair works, if this activity launched one.
fn proof(input: &PlanInput<'_>, repair: &AppliedRepair, activity: &ScalingActivity) -> Option<String> {
    let instance = input.group.instances.iter().find(|instance| activity.description.contains(instance.id.as_str()));
    let launched = instance.and_then(|instance| Some((&instance.id, instance.instance_type.as_ref()?)));
    let substitutes = repair.own_substitutes();
    // If the instance has ended, its type is known only where the zone offers no other type of the group.
    let is_possible = |name: &&TypeName| activity.zone.as_ref().is_none_or(|zone| input.offerings.offers(zone, name));
    let is_substitute = match launched {
        Some((_, name)) => substitutes.contains(&name),
        None => input.types.iter().filter(is_possible).all(|name| substitutes.contains(&name)),
    };
    // Any launch shows that a shortage is over.
    (activity.status == ActivityStatus::Launched && (is_substitute || repair.is_for_shortage))
        .then(|| launched.map_or_else(|| "An instance".to_owned(), |(id, name)| format!("{id} ({name})")))
}

fn needs_substitute(kind: ProblemKind, repair: &AppliedRepair, failure: &ScalingActivity) -> Diagnosis {
    let substitutes = join_and(repair.own_substitutes());
    let description = format!("Launches still fail after adding {substitutes}. AWS says: {}.", failure.error_text());
    Diagnosis::NeedsSubstitute(Problem { kind, is_urgent: true, description })
}
