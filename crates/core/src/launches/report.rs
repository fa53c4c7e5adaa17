//! The parts that many outcomes share, and how each outcome is delivered.

use jiff::{SignedDuration, Timestamp};

use super::fix::{self, ExtraTag};
use super::input::PlanInput;
use super::model::asg::LaunchGroup;
use super::model::catalog::TypeName;
use super::policy::OptIn;
use super::state::{AppliedRepair, LaunchState};
use crate::fix::Fix;
use crate::ids::ChangeId;
use crate::outcome::Outcome;
use crate::plan::{Env, Report};
use crate::reason::{KEPT, NOT_OPTED_IN, Reason, Status};
use crate::scope::Job;
use crate::text::shell_quote;
use crate::{command, iac};

/// All notices about a group have one subject, so a notice is sent only if it differs from the last one.
pub(super) const SUBJECT: &str = "launch";
pub(super) const HAS_KEEP: &str = "The group has remediator:keep, or a misspelling of that key.";
/// A launch, a shortage or an update should end within this time. The hold after an undo ends before it is overdue.
const EXPECTED_WAIT: SignedDuration = SignedDuration::from_hours(1);

pub(super) fn outcome(group: &LaunchGroup, reason: Reason, message: impl AsRef<str>) -> Outcome {
    Outcome::new(Job::Launches, &group.arn, reason, message)
}

/// `The group has 2 of its desired 4.`
pub(super) fn size(group: &LaunchGroup) -> String {
    format!("The group has {} of its desired {}.", group.capacity(), group.desired)
}

/// Sentences with a leading space, or nothing.
pub(super) fn control_plane_note(group: &LaunchGroup) -> String {
    let note = group.control_plane_bounds().and_then(|(min, max)| fix::control_plane_size(min, max));
    let caution = match group.instances.len() {
        0 | 1 => "",
        _ => " A size of 1 terminates instances, so first check which instance has the etcd volumes.",
    };
    note.map(|note| format!(" {note}{caution}")).unwrap_or_default()
}

pub(super) fn list_launches(input: &PlanInput<'_>) -> Fix {
    let name = shell_quote(input.group.name.as_str());
    let list = format_args!("autoscaling describe-scaling-activities --auto-scaling-group-name={name}");
    Fix::from("To list the group's launches: ") + command::aws(&input.env.scope.region, list)
}

/// A line with a leading line feed, or nothing. A kops control plane cannot change its zone, as etcd's volumes are zonal.
pub(super) fn remove_zones_advice(input: &PlanInput<'_>) -> String {
    let substitutions = input.state.substitutions();
    let users_type =
        |name: &TypeName| substitutions.iter().find(|each| each.to == *name).map_or(name, |each| &each.from).clone();
    let types: Vec<_> = input.types.iter().map(users_type).collect();
    match input.offerings.removable_zones(&input.group.zones, &types) {
        zones if zones.is_empty() || iac::is_kops_control_plane(&input.group.tags) => String::new(),
        zones => format!("\n{}", fix::remove_zones(&zones)),
    }
}

pub(super) fn undo_command(env: Env<'_>, change: &ChangeId) -> Fix {
    command::remediator(&env.scope.region, env.settings.table.as_deref(), format_args!("undo {change}"))
}

/// Adds the repair's history entry to the outcome, and the command that undoes the repair to the fix.
pub(super) fn with_undo(outcome: Outcome, repair: &AppliedRepair, env: Env<'_>) -> Outcome {
    let Some(change) = repair.changes.last() else { return outcome };
    let undo = Fix::from("To undo remediator's change of the instance types: ") + undo_command(env, change);
    let fix = Fix::lines(outcome.fix.iter().cloned().chain([undo]));
    outcome.with_fix(fix).with_change(change.clone())
}

/// Sends a notice for what needs a person, and records in `state` when a wait began.
pub(super) fn deliver(outcome: Outcome, state: &mut LaunchState, now: Timestamp) -> Report {
    if outcome.status == Status::Waiting {
        return Report::from(outcome).expected_by(*state.waiting_since.get_or_insert(now) + EXPECTED_WAIT);
    }
    state.waiting_since = None;
    if outcome.status < Status::NeedsPerson {
        return outcome.into();
    }
    // The first line of the fix distinguishes one cause from another.
    let cause = outcome.fix_text().unwrap_or_default().lines().next().unwrap_or_default().to_owned();
    Report::notice(outcome, SUBJECT, cause)
}

/// Why the function ignores the group, if it does.
pub fn skip_outcome(group: &LaunchGroup) -> Option<Outcome> {
    match group.opt_in() {
        OptIn::Kept => Some(outcome(group, KEPT, format!("{HAS_KEEP} Its types are never changed."))),
        OptIn::Refused => Some(outcome(group, NOT_OPTED_IN, "The tag remediator:launch refuses a repair.")),
        _ => None,
    }
}

/// How to allow repairs of a group that has no tag.
pub fn untagged_outcome(group: &LaunchGroup, region: &str) -> Option<Outcome> {
    let message = "The group has no remediator:launch tag, so a failed launch is reported and not repaired.";
    group.is_untagged().then(|| outcome(group, NOT_OPTED_IN, message).with_fix(ExtraTag::opt_in().edit(region, group)))
}
