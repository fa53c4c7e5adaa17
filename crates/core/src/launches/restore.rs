//! Restores the settings from before a repair: for `remediator undo`, or as a rollback when no substitute works.

use jiff::SignedDuration;
use serde_json::json;

use super::diagnose::{Diagnosis, Problem, ProblemKind};
use super::in_flight::plan_in_flight;
use super::input::PlanInput;
use super::model::activity::FailureKind;
use super::model::asg::LaunchGroup;
use super::model::catalog::TypeName;
use super::model::source::LaunchSource;
use super::policy::OptIn;
use super::reason;
use super::report::{HAS_KEEP, outcome, remove_zones_advice, size, undo_command, with_undo};
use super::state::{AppliedRepair, LaunchState, PendingRestore, REPAIR_ACTION, RESTORE_ACTION, Rollback, UNDO_HOLD};
use super::write::{LaunchWrite, SetInstanceTypes, Update};
use crate::change::{Change, ChangeEvent, ChangeState};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, Plan, Report};
use crate::reason::{GONE, KEPT, UNDO_SUPERSEDED};
use crate::scope::Job;
use crate::text::{escape_line, join_and};
use crate::time::{days, format_time};

/// The first line of the fix when no substitute works. It identifies the notice.
pub(super) const CHOOSE_YOURSELF: &str = "Choose a type or a zone yourself.";
const MAX_ROLLBACK_HOLD: SignedDuration = days(7);

/// The history entry that a person wants to undo.
#[derive(Clone, Debug)]
pub struct UndoRequest<'a> {
    pub change: &'a Change,
    /// The entry's `before`.
    pub before: LaunchSource,
}

/// `group` is `None` if it no longer exists.
pub fn plan_undo(
    request: &UndoRequest<'_>,
    group: Option<&LaunchGroup>,
    stored: Option<&LaunchState>,
    env: Env<'_>,
) -> Plan<LaunchState, LaunchWrite> {
    let UndoRequest { change, before } = request;
    let unchanged = |outcome: Outcome| Plan::new(stored.cloned()).report(outcome);
    let refuse = |reason, message: &str| Outcome::new(Job::Launches, &change.resource, reason, message);
    let group = group.filter(|group| group.arn == change.resource);
    let state = stored.filter(|state| state.arn == change.resource);
    if let Some(mut plan) = group.zip(state).and_then(|(group, state)| plan_in_flight(group, state, env)) {
        // An interrupted repair is first recorded as made, and then undone.
        if !plan.history.is_empty() && state.is_some_and(|state| state.started_repair().is_some()) {
            (plan.reports, plan.next) = (Vec::new(), Next::Replan);
        }
        return plan.with_action_type();
    }
    let nothing_to_undo = match change.state {
        _ if change.action != REPAIR_ACTION => Some("This entry restored earlier settings, so it cannot be undone."),
        ChangeState::Undone => Some("The repair has already been undone."),
        ChangeState::Failed => Some("The repair was never made."),
        ChangeState::Started | ChangeState::Done => None,
    };
    if let Some(message) = nothing_to_undo {
        return unchanged(refuse(reason::TYPES_NOT_CHANGED, message));
    }
    let Some(group) = group else { return unchanged(refuse(GONE, "The group no longer exists.")) };
    if group.tags.keep() {
        return unchanged(refuse(KEPT, &format!("{HAS_KEEP} Remove the tag to undo the repair.")));
    }

    let state = state.cloned().unwrap_or_else(|| LaunchState::new(&group.arn));
    let in_effect = state.applied.as_ref().filter(|repair| group.launches_from(&repair.source));
    if let Some(later) = in_effect.filter(|it| !it.changes.contains(&change.id)).and_then(|it| it.changes.last()) {
        let message = format!("The later change {later} has replaced this one, so nothing was undone.");
        let fix = Fix::from("To undo the later change: ") + undo_command(env, later);
        return unchanged(refuse(UNDO_SUPERSEDED, &message).with_fix(fix));
    }
    let hold = format!(
        "The function does not repair the group until {}. To stop repairs permanently, remove remediator:launch.",
        format_time(env.now + UNDO_HOLD)
    );
    if let Some((repair, target)) = in_effect.and_then(|repair| Some((repair, restored_source(group, repair)?))) {
        let settings = describe(&target);
        let restore = PendingRestore {
            message: format!("Restored {settings}. Running instances are not replaced. {hold}"),
            ..pending_restore(&state, repair, target, format!("remediator undo {}", change.id), env)
        };
        let intent = format!("Would restore {settings}. Running instances are not replaced. {hold}");
        let write = set_types(group, restore, outcome(group, reason::TYPES_RESTORED, intent), env);
        return Plan::new(Some(LaunchState { updated_at: env.now, ..state }))
            .execute(LaunchWrite::SetTypes(Box::new(write)));
    }
    if !group.launches_from(before) {
        let message = "The group's launch settings were edited after the repair, and an undo would lose that edit.";
        let fix = format!("Before the repair, the group had {}.", escape_line(&describe(before)));
        return unchanged(refuse(reason::TYPES_EDITED, message).with_fix(fix));
    }
    let message = format!("The group already has the settings from before the repair. {hold}");
    plan_already_restored(change, state, env)
        .report(Report::from(refuse(reason::TYPES_NOT_CHANGED, &message)).after_save())
}

fn plan_already_restored(change: &Change, mut state: LaunchState, env: Env<'_>) -> Plan<LaunchState, LaunchWrite> {
    let repair = state.applied.take_if(|repair| repair.changes.contains(&change.id));
    let undone = repair.as_ref().map_or_else(|| vec![change.id.clone()], |repair| repair.changes.clone());
    let mut history: Vec<_> = undone.into_iter().map(|id| (id, ChangeEvent::Undone)).collect();
    // A record without `restore` shows an interrupted undo only by `undone_at`, from which its entry's id was made.
    let interrupted = state.undone_at.map(|at| Change::new(Job::Launches, &state.arn, RESTORE_ACTION, at).id);
    history.splice(..0, interrupted.map(|id| (id, ChangeEvent::Succeeded)));
    state.applied = state.applied.or(repair.and_then(|repair| repair.previous).map(|previous| *previous));
    let state = LaunchState { updated_at: env.now, undone_at: Some(env.now), pending: None, restore: None, ..state };
    Plan { history, ..Plan::new(Some(state)) }
}

/// Rolls back a repair for which no other substitute is left. `advice` is more lines for the fix.
pub(super) fn plan_rollback(
    input: &PlanInput<'_>,
    problem: &Problem,
    repair: &AppliedRepair,
    advice: &str,
) -> Result<SetInstanceTypes, Box<Outcome>> {
    let PlanInput { group, state, env, .. } = *input;
    let tried: Vec<TypeName> =
        repair.failed.iter().chain(repair.own_substitutes()).chain(&state.refused).cloned().collect();
    let failed = format!("{} No other substitute is tried after {}.", problem.description, join_and(&tried));
    let fix = format!("{CHOOSE_YOURSELF}{advice}");
    let is_allowed = repair.can_roll_back() && matches!(group.opt_in(), OptIn::Repair(_));
    let Some(target) = restored_source(group, repair).filter(|_| is_allowed) else {
        return Err(Box::new(with_undo(outcome(group, reason::SUBSTITUTES_FAILED, failed).with_fix(fix), repair, env)));
    };

    // A shortage often ends within hours. A refusal lasts until a person acts.
    let is_shortage = problem.kind == ProblemKind::SubstituteFailed(FailureKind::Shortage);
    let first_hold = if is_shortage { SignedDuration::from_hours(1) } else { days(1) };
    let earlier = state.rollback.as_ref().map_or(0, |rollback| rollback.count);
    let retry_at = env.now + (first_hold * 2i32.pow(earlier.min(8))).min(MAX_ROLLBACK_HOLD);
    let settings = describe(&target);
    let undo = repair.changes.last().map(|id| format!(", as `remediator undo {id}` does")).unwrap_or_default();
    let restore = PendingRestore {
        rollback: Some(Rollback { source: target.clone(), tried, count: earlier + 1, retry_at }),
        message: format!("{failed} Restored {settings}{undo}. No repair is tried until {}.", format_time(retry_at)),
        fix: Some(fix.clone()),
        ..pending_restore(state, repair, target, failed.clone(), env)
    };
    let intent = outcome(group, reason::SUBSTITUTES_FAILED, format!("Would restore {settings}{undo}. {failed}"));
    Ok(set_types(group, restore, with_undo(intent.with_fix(fix), repair, env), env))
}

/// The outcome for a group that still fails while the hold after a rollback lasts.
pub(super) fn rollback_hold(input: &PlanInput<'_>, diagnosis: &Diagnosis) -> Option<Outcome> {
    let PlanInput { group, state, env, .. } = *input;
    let rollback = state.rollback.as_ref().filter(|rollback| env.now < rollback.retry_at)?;
    let is_unchanged = group.launches_from(&rollback.source) || state.was_just_restored(env.now);
    let problem = match diagnosis {
        Diagnosis::NeedsSubstitute(problem) => problem.description.clone(),
        Diagnosis::Report(found) if found.reason == reason::LAUNCH_BLOCKED => return None,
        _ if group.is_below_desired() => size(group),
        _ => return None,
    };
    let (tried, until) = (join_and(&rollback.tried), format_time(rollback.retry_at));
    let message =
        format!("{problem} A repair was rolled back because {tried} failed too. None is tried until {until}.");
    (is_unchanged && state.unconfirmed().is_none()).then(|| {
        outcome(group, reason::SUBSTITUTES_FAILED, message)
            .with_fix(format!("{CHOOSE_YOURSELF}{}", remove_zones_advice(input)))
    })
}

fn pending_restore(
    state: &LaunchState,
    repair: &AppliedRepair,
    target: LaunchSource,
    cause: String,
    env: Env<'_>,
) -> PendingRestore {
    // A retry uses the history entry of the earlier try. A record without `restore` has that try's time in `undone_at`.
    let earlier_try = state.restore.as_ref().filter(|restore| restore.undoes == repair.changes);
    let at = earlier_try.map(|restore| restore.change.at).or(state.undone_at.filter(|_| state.ignore_until.is_none()));
    let change = Change {
        summary: format!("Restore {}", describe(&target)),
        cause,
        before: json!(repair.source),
        after: json!(target),
        ..Change::new(Job::Launches, &state.arn, RESTORE_ACTION, at.unwrap_or(env.now))
    };
    let undoes = repair.changes.clone();
    PendingRestore { lease: None, change, target, undoes, rollback: None, message: String::new(), fix: None }
}

fn set_types(group: &LaunchGroup, restore: PendingRestore, intent: Outcome, env: Env<'_>) -> SetInstanceTypes {
    let update = Update::Restore(Box::new(restore));
    SetInstanceTypes { success: update.outcome(group, env), update, intent, group: group.clone(), roles: Vec::new() }
}

fn restored_source(group: &LaunchGroup, repair: &AppliedRepair) -> Option<LaunchSource> {
    repair.original.with_purchase_options_of(group.source.as_ref()?)
}

fn describe(source: &LaunchSource) -> String {
    match source.template() {
        Some(template) if source.overrides().is_empty() => format!("the type in the template {}", template.label()),
        _ => format!("the overrides {}", join_and(source.override_types())),
    }
}
