//! Plans a scheduled wake: to the saved sizes, or from `remediator:desired`.

use jiff::{SignedDuration, Timestamp};

use super::decision::DueTransition;
use super::guards::WAKE_SUBJECT;
use super::input::{GroupPlan, PlanInput, SCHEDULE_SUBJECT, report, store};
use super::model::{Group, GroupId, GroupStatus, Keep};
use super::resize::{Resize, ResizeKind, ScheduleCheckpoint};
use super::sizes::Sizes;
use super::state::{GroupState, SavedSizes};
use super::{fix, reason};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::plan::{Env, Report};
use crate::scope::Job;
use crate::tags::{DESIRED, SCHEDULE};
use crate::time::format_time;

/// Two sweeps, so that one transient error sends no notice.
pub(super) const WAKE_OVERDUE_AFTER: SignedDuration = SignedDuration::from_mins(10);
pub(super) const SUPERSEDED_SUBJECT: &str = "superseded";

/// These sizes, within the live max unless that is 0. A wake never lowers the min or the desired size.
pub(super) fn awake_sizes(group: &Group, min: u32, desired: u32) -> Sizes {
    let live = group.sizes;
    let max = if live.max() == 0 { desired.max(group.smallest_max) } else { live.max() };
    Sizes::around(min.max(live.min()), desired.min(max).max(live.desired()), max)
}

/// The transition that has been due since `at`, with the sizes that the group had when that was first seen.
pub(super) fn due_transition(input: &PlanInput<'_>, wakes: bool, at: Option<Timestamp>) -> DueTransition {
    let earlier = input.state.due.filter(|due| due.wakes == wakes && at.is_none_or(|at| at == due.at));
    let at = at.unwrap_or(input.now);
    let due =
        earlier.unwrap_or(DueTransition { wakes, at, sizes_seen: None, has_changed: false, change_found_at: None });
    // EKS raises the sizes of a busy node group during a version update.
    let is_ready = input.group.status == GroupStatus::Ready;
    DueTransition { sizes_seen: due.sizes_seen.or(is_ready.then_some(input.group.sizes)), ..due }
}

/// Whether somebody has chosen the number of nodes since the transition became due.
pub(super) fn is_superseded(input: &PlanInput<'_>, due: DueTransition) -> bool {
    due.was_changed(input.group.sizes) || input.state.manual_at() > Some(due.at)
}

/// Restores the saved sizes. `checkpoint` is `None` if the group no longer has a schedule.
pub(super) fn plan_wake(
    input: &PlanInput<'_>,
    saved: SavedSizes,
    checkpoint: Option<ScheduleCheckpoint>,
    since: Option<Timestamp>,
    why: &str,
) -> GroupPlan {
    let (live, after) = (input.group.sizes, awake_sizes(input.group, saved.min, saved.desired));
    let due = due_transition(input, true, since);
    let saved = Some(SavedSizes { wake_at: Some(due.at), ..saved });
    let waiting = GroupState { saved, due: Some(due), ..input.state.clone() };
    let awake = GroupState { saved: None, due: None, checkpoint, ..input.state.clone() };

    if let Some(outcome) = input.check_busy("its wake", due.at) {
        store(waiting).report(report(outcome, SCHEDULE_SUBJECT, &due.at.to_string()))
    } else if after == live {
        store(awake)
    } else if live.desired() > 0 && is_superseded(input, due) {
        let time = format_time(due.at);
        let message = format!("A wake is cancelled. It was due at {time}, and the group was set to {live} after that.");
        let fix = Fix::from("To restore the saved sizes anyway:\n") + input.scale_command(after);
        let outcome = input.outcome(reason::REQUEST_SUPERSEDED, message).with_fix(fix);
        store(awake).report(Report::notice(outcome, SUPERSEDED_SUBJECT, due.at.to_string()))
    } else if input.group.keep == Keep::Yes {
        let message = format!("The group cannot wake, because it has remediator:keep. It is due to wake to {after}.");
        let fix = "If the group may change, remove remediator:keep from it, its cluster and its Auto Scaling group.";
        store(waiting).report(report(input.outcome(reason::WAKE_BLOCKED, message).with_fix(fix), SCHEDULE_SUBJECT, ""))
    } else {
        let resize =
            input.resize(ResizeKind::Wake { checkpoint, restores: true }, after, &format!(" {why}"), SCHEDULE.key);
        input.plan_resize(waiting, Resize { decided_at: Some(due.at), ..resize }, None)
    }
}

/// Starts a group that is at zero at an opening and has no saved sizes. `next` records that the opening was handled.
pub(super) fn plan_first_start(
    input: &PlanInput<'_>,
    mut state: GroupState,
    next: ScheduleCheckpoint,
    since: Option<Timestamp>,
) -> GroupPlan {
    let due = due_transition(input, true, since);
    let desired = match input.policy.desired {
        _ if is_superseded(input, due) => Some(0),
        Ok(desired) => desired,
        // The invalid tag is reported separately.
        Err(_) => return store(state),
    };
    // The opening stays due, but the schedule is no longer new at the next closing.
    state.checkpoint = state.checkpoint.or(Some(ScheduleCheckpoint { awake: false, ..next }));
    let after = match desired {
        Some(0) => return store(GroupState { checkpoint: Some(next), ..state }),
        Some(desired) => awake_sizes(input.group, 0, desired),
        None if state.zero_reported => return store(state),
        None => {
            let message = format!(
                "The group has no nodes in working hours. It is at {}, and has no saved sizes.",
                input.group.sizes
            );
            let edit = input.tag_edit(DESIRED, "1");
            let fix =
                Fix::from("If the group normally rests at zero, do nothing. Otherwise give it a first size. ") + edit;
            let outcome = input.outcome(reason::NO_SIZE_TO_WAKE, message).with_fix(fix);
            return store(GroupState { zero_reported: true, ..state }).report(report(outcome, SCHEDULE_SUBJECT, ""));
        }
    };
    state.due = Some(due);
    if let Some(outcome) = input.check_busy("its wake", due.at).or_else(|| input.check_node_limit(after)) {
        return store(state).report(report(outcome, SCHEDULE_SUBJECT, ""));
    }
    let kind = ResizeKind::Wake { checkpoint: Some(next), restores: false };
    let resize = input.resize(kind, after, " The schedule starts the group from remediator:desired.", SCHEDULE.key);
    input.plan_resize(state, Resize { decided_at: Some(due.at), ..resize }, None)
}

/// The notice for a group whose schedule a sweep could not follow after its wake was due. It needs no read of AWS.
pub fn wake_overdue(arn: &str, state: &GroupState, env: Env<'_>) -> Option<Report> {
    let due = state.wake_due_since(env.now - WAKE_OVERDUE_AFTER)?;
    let to = state.saved.map(|it| format!(" to min {}, desired {}", it.min, it.desired)).unwrap_or_default();
    let message = format!(
        "The group has not woken. The wake{to} has been due since {}, and this sweep could not make it.",
        format_time(due)
    );
    let (min, desired) = state.saved.map_or((0, state.last_desired.unwrap_or(1)), |it| (it.min, it.desired));
    let outcome = Outcome::new(Job::Capacity, arn, reason::WAKE_OVERDUE, message);
    let fix = fix::wake_now(env, &GroupId::parse(arn)?, min, desired);
    Some(Report::notice(outcome.with_fix(fix), WAKE_SUBJECT, due.to_string()))
}
