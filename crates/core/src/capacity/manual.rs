//! Plans the `scale` and `undo` commands. They need no tag and have no node limit, but `remediator:keep` stops them.

use jiff::Timestamp;
use serde::Deserialize;

use super::decision::Decision;
use super::input::{GroupPlan, Lookup, PlanInput, store};
use super::reason;
use super::repair::as_repair;
use super::resize::{Resize, ResizeKind};
use super::sizes::{OrderError, PartialSizes, Sizes};
use super::state::{GroupState, SavedSizes};
use crate::change::{Change, ChangeState};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::reason as shared;
use crate::time::format_time;

pub(super) fn plan_scale(
    input: &PlanInput<'_>,
    sizes: PartialSizes,
    may_shrink: bool,
    is_repair: bool,
    cause: &str,
) -> Result<GroupPlan, Lookup> {
    let live = input.group.sizes;
    let outcome = match (check_preconditions(input), ordered(input, sizes)) {
        (_, Err(error)) => impossible(input, sizes, error),
        (Some(outcome), _) => outcome,
        (_, Ok(after)) if after == live => return Ok(plan_already_set(input, sizes.desired)),
        (_, Ok(after)) if after.desired() < live.desired() && !may_shrink => {
            shrink_not_allowed(input, after).with_fix(input.scale_command(after))
        }
        (_, Ok(after)) => {
            let resize = input.resize(ResizeKind::Scale { request_id: None }, after, "", cause);
            return plan_resize(input, if is_repair { as_repair(input, resize) } else { resize });
        }
    };
    Ok(input.noop().report(outcome))
}

/// Nothing changes in AWS, but the command is still the newest decision.
pub(super) fn plan_already_set(input: &PlanInput<'_>, desired: Option<u32>) -> GroupPlan {
    let mut state = input.state.clone();
    state.saved = record_stop(input, desired, input.now).or(state.saved);
    state.decide(Decision::manual(input.now, None));
    if desired == Some(0) {
        state.end_repair_hold();
    }
    let message = format!("The group is already at {}.", input.group.sizes);
    store(state).report(input.outcome(reason::SIZES_ALREADY_SET, message))
}

/// Restores the sizes from before a change, if it is the group's latest change and its sizes are still in place.
pub(super) fn plan_undo(input: &PlanInput<'_>, change: &Change, later: Option<&Change>) -> Result<GroupPlan, Lookup> {
    let id = &change.id;
    let refuse = |outcome: Outcome| Ok(input.noop().report(outcome));
    match change.state {
        ChangeState::Undone => return refuse(input.outcome(shared::CHANGE_UNDONE, format!("{id} has been undone."))),
        ChangeState::Failed => return refuse(input.outcome(shared::CHANGE_NOT_MADE, format!("{id} was not made."))),
        ChangeState::Started | ChangeState::Done => {}
    }
    let (Ok(before), Ok(result)) = (Sizes::deserialize(&change.before), Sizes::deserialize(&change.after)) else {
        return refuse(input.outcome(shared::UNREADABLE_RECORD, format!("The sizes in {id} cannot be read.")));
    };
    if let Some(outcome) = check_preconditions(input) {
        return refuse(outcome);
    }
    let (live, after) = (input.group.sizes, before.with_max_at_least(input.group.smallest_max));
    if live == after {
        return refuse(input.outcome(reason::SIZES_ALREADY_SET, format!("The group is already at {live}.")));
    }
    let set_anyway = Fix::from("To set the earlier sizes anyway:\n") + input.scale_command(after);
    if live != result {
        let message = format!("{id} set the group to {result}, and it has since changed to {live}.");
        return refuse(input.outcome(reason::SIZES_MOVED_SINCE, message).with_fix(set_anyway));
    }
    if let Some(later) = later {
        let message = format!("{id} is superseded by {} ({}, {}).", later.id, later.action, format_time(later.at));
        let fix = Fix::from("Undo the later change instead. ") + set_anyway;
        return refuse(input.outcome(shared::UNDO_SUPERSEDED, message).with_fix(fix));
    }
    let note = if after == before { String::new() } else { format!(" EKS does not accept a max of {}.", before.max()) };
    let why = format!(" This undoes {id}.{note}");
    plan_resize(input, input.resize(ResizeKind::Undo { of: id.clone() }, after, &why, "remediator undo"))
}

/// The newest change of the same group that came after this one and is still in effect.
pub fn later_change<'a>(change: &Change, history: impl Iterator<Item = &'a Change>) -> Option<&'a Change> {
    // An undo only cancels another entry, which is then marked as undone.
    let undo = ResizeKind::Undo { of: change.id.clone() }.action();
    history
        .filter(|other| other.resource == change.resource && other.at > change.at && other.action != undo)
        .filter(|other| matches!(other.state, ChangeState::Started | ChangeState::Done))
        .max_by_key(|other| other.at)
}

pub(super) fn check_preconditions(input: &PlanInput<'_>) -> Option<Outcome> {
    if input.group.is_kept() {
        return Some(keep_forbids(input));
    }
    input.check_busy("the change", input.now)
}

pub(super) fn keep_forbids(input: &PlanInput<'_>) -> Outcome {
    let message = "The sizes were not changed: the group has remediator:keep, or a misspelling of that key.";
    let fix = "If the group may change, remove that tag from the group, its cluster and its Auto Scaling group.";
    input.outcome(reason::KEEP_FORBIDS_RESIZE, message).with_fix(fix)
}

fn plan_resize(input: &PlanInput<'_>, resize: Resize) -> Result<GroupPlan, Lookup> {
    if let Some(outcome) = input.check_protection(resize.after)? {
        return Ok(input.noop().report(outcome));
    }
    let saves = record_stop(input, Some(resize.after.desired()), input.now);
    let keeps_up = resize.after.desired() > 0 && input.policy.calendar().is_some();
    let kept_up_at = keeps_up.then_some(input.now).or(input.state.kept_up_at);
    Ok(input.plan_resize(GroupState { kept_up_at, ..input.state.clone() }, resize, saves))
}

/// The sizes to save if a person asks for zero nodes in a scheduled group. The next opening after `at` restores them.
pub(super) fn record_stop(input: &PlanInput<'_>, desired: Option<u32>, at: Timestamp) -> Option<SavedSizes> {
    let calendar = input.policy.calendar().filter(|_| desired == Some(0))?;
    let live = input.group.sizes;
    let saved = match input.saved() {
        Some(earlier) if live.desired() == 0 || !earlier.stopped_manually => earlier,
        _ if live.desired() > 0 => SavedSizes::of(live, at),
        _ => return None,
    };
    let slept_at = saved.slept_at.filter(|_| live.desired() == 0);
    Some(SavedSizes { since: at, stopped_manually: true, slept_at, wake_at: calendar.next_opening(at), ..saved })
}

/// The sizes of a `scale` action or command. A new min starts the group with its saved or tagged size.
pub(super) fn ordered(input: &PlanInput<'_>, sizes: PartialSizes) -> Result<Sizes, OrderError> {
    input.order(sizes, input.saved().map(|saved| saved.desired).or(input.policy.desired.clone().ok().flatten()))
}

pub(super) fn impossible(input: &PlanInput<'_>, sizes: PartialSizes, error: OrderError) -> Outcome {
    let message = format!("The request for {sizes} is impossible: {error}. The group is at {}.", input.group.sizes);
    input.outcome(reason::IMPOSSIBLE_SIZES, message).with_fix("Ask for min <= desired <= max, with a max of 1 or more.")
}

pub(super) fn shrink_not_allowed(input: &PlanInput<'_>, after: Sizes) -> Outcome {
    let live = input.group.sizes;
    let message = format!(
        "The desired size was not lowered. A change from {live} to {after} terminates nodes, and ignores their pod disruption budgets."
    );
    input.outcome(reason::SHRINK_NOT_ALLOWED, message)
}
