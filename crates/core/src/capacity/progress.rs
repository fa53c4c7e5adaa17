//! Confirms that AWS has set the sizes of a resize.

use super::input::{
    Freshness, GUARDED_SUBJECT, GroupPlan, Lookup, PlanInput, REQUEST_SUBJECT, REQUEST_TTL, SCHEDULE_SUBJECT,
    UPDATE_SUBJECT, report, store,
};
use super::model::{Group, GroupStatus, UpdateStatus};
use super::nodes::{Process, suspended};
use super::resize::{PendingResize, Resize, ResizeKind};
use super::state::GroupState;
use super::{fix, reason};
use crate::change::{ChangeEvent, ChangeState};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::plan::{Env, Plan, Report};
use crate::reason as shared;
use crate::record::Lease;
use crate::retry::{AT_ONCE, RESIZE_GROUP, Recovery};
use crate::scope::Job;
use crate::time::format_time;

/// Ends the pending resize, if its result is known. Without the status of an update, the live sizes decide.
pub(super) fn plan_progress(input: &PlanInput<'_>) -> Result<GroupPlan, Lookup> {
    let Some(PendingResize { resize, lease, update_id }) = &input.state.pending else { return Ok(input.noop()) };
    let status = match (update_id, &input.observed.pending_update) {
        (None, _) => None,
        (Some(id), Some((read, status))) if id == read => status.as_ref(),
        (Some(id), _) => return Err(Lookup::Update(id.clone())),
    };
    if status.is_none() && input.observed.freshness != Freshness::Fresh {
        return Err(Lookup::Group);
    }

    let (group, live, Resize { before, after, .. }) = (input.group, input.group.sizes, resize);
    // An autoscaler may have changed the desired size since, but it does not change the bounds.
    let is_applied = live == *after || (live.bounds() == after.bounds() && before.bounds() != after.bounds());
    let succeeded = || plan_success(group, input.state.clone(), resize, input.env).with_action_type();
    let waiting = |outcome: Outcome| {
        input.noop().report(resize_report(resize, outcome.with_change(resize.change_id(&group.arn))))
    };
    // EKS may not show an update that it has accepted. A call with no reply is repeated at once, as a wake is urgent.
    let recovery = match update_id {
        Some(_) => RESIZE_GROUP.recover(Lease { until: resize.at.min(input.now) }, is_applied, input.now),
        None => AT_ONCE.recover(*lease, is_applied, input.now),
    };
    Ok(match (status, recovery) {
        (Some(UpdateStatus::Successful), _) => succeeded(),
        (Some(UpdateStatus::InProgress), _) => waiting(in_progress(input, resize)),
        (Some(UpdateStatus::Failed(errors)), _) => plan_failure(input, resize, errors),
        (None, Recovery::Leased) => {
            waiting(input.outcome(shared::CLAIMED, format!("Another invocation is setting the sizes to {after}.")))
        }
        (None, _) if matches!(group.status, GroupStatus::Busy(_)) => waiting(in_progress(input, resize)),
        (None, Recovery::Succeeded) => succeeded(),
        (None, Recovery::Unconfirmed) => waiting(in_progress(input, resize)),
        (None, Recovery::NotMade) => {
            let mut state = input.state.clone().not_applied(resize, input.state.attempt(resize), input.now);
            // If the sizes have changed, the group may have stopped and then been started. Keep the saved sizes.
            state.saved.iter_mut().for_each(|saved| saved.unconfirmed &= live == *before);
            let event = ChangeEvent::NotMade(format!("no result was recorded, and the group was then at {live}"));
            store(state).update_change(&resize.change_id(&group.arn), event)
        }
    })
}

fn in_progress(input: &PlanInput<'_>, resize: &Resize) -> Outcome {
    if input.now.duration_since(resize.at) > REQUEST_TTL {
        let message = format!(
            "An update has been in progress for over an hour. The update to {} began at {} and has not ended.",
            resize.after,
            format_time(resize.at)
        );
        return input.outcome(reason::GROUP_STUCK, message + &input.health()).with_fix(input.inspect_command());
    }
    let outcome =
        input.outcome(reason::UPDATE_IN_PROGRESS, format!("EKS is applying the new sizes. {}", resize.summary));
    resize.fix.iter().fold(outcome, Outcome::with_fix)
}

fn plan_failure(input: &PlanInput<'_>, resize: &Resize, errors: &str) -> GroupPlan {
    let id = resize.change_id(&input.group.arn);
    let message = format!(
        "An update of the sizes failed. It was from {} to {}: {errors}.{}",
        resize.before,
        resize.after,
        input.health()
    );
    let outcome = input.outcome(reason::UPDATE_FAILED, message).with_fix(input.inspect_command());
    store(input.state.clone().after_update(Some(errors), input.now))
        .update_change(&id, ChangeEvent::FailedLater(errors.to_owned()))
        .report(resize_report(resize, outcome.with_change(id)))
}

/// AWS has set the sizes. The outcome is `done` only if Auto Scaling can also start or stop the instances.
pub(super) fn plan_success(group: &Group, state: GroupState, resize: &Resize, env: Env<'_>) -> Plan<GroupState> {
    let id = resize.change_id(&group.arn);
    let mut plan = Plan::new(state.after_update(None, env.now).into_stored());
    if let ResizeKind::Undo { of } = &resize.kind {
        plan = plan.update_change(of, ChangeEvent::Undone);
    }
    let process = match resize.after.desired().cmp(&resize.before.desired()) {
        std::cmp::Ordering::Greater => Some(Process::Launch),
        std::cmp::Ordering::Less => Some(Process::Terminate),
        std::cmp::Ordering::Equal => None,
    };
    let report = match process.and_then(|process| suspended(group, process, &resize.summary, env)) {
        Some(report) => {
            let fix = Fix::lines(report.outcome.fix.iter().cloned().chain(resize.fix.iter().map(Fix::from)));
            Report { outcome: report.outcome.with_fix(fix).with_change(id.clone()), ..report }
        }
        None => resize_report(resize, resize.done(&group.arn)),
    };
    if resize.after.desired() == 0 {
        plan = plan.resolve(GUARDED_SUBJECT);
    }
    plan.update_change(&id, ChangeEvent::Succeeded).report(report).resolve(UPDATE_SUBJECT).resolve(SCHEDULE_SUBJECT)
}

/// For a command whose update has ended without a report to it. `entry` is the state of its history entry.
pub fn ended_outcome(group: &Group, resize: &Resize, entry: Option<ChangeState>, env: Env<'_>) -> Outcome {
    if matches!(entry, Some(ChangeState::Done | ChangeState::Undone)) {
        return resize.done(&group.arn);
    }
    let message = format!("EKS accepted the update to {}, but the group is at {}.", resize.after, group.sizes);
    Outcome::new(Job::Capacity, &group.arn, reason::UPDATE_FAILED, message)
        .with_fix(fix::inspect(&env.scope.region, &group.id))
        .with_change(resize.change_id(&group.arn))
}

fn resize_report(resize: &Resize, outcome: Outcome) -> Report {
    match &resize.kind {
        ResizeKind::Repair { request_id, .. } => report(outcome, REQUEST_SUBJECT, request_id),
        _ => report(outcome, UPDATE_SUBJECT, ""),
    }
}

/// Deletes the state of a group that no longer exists.
pub fn group_gone(arn: &str, state: &GroupState) -> Plan<GroupState> {
    let mut plan = Plan::new(None);
    if let Some(pending) = &state.pending {
        plan = plan.update_change(&pending.resize.change_id(arn), ChangeEvent::NotMade("the group was deleted".into()));
    }
    if state.saved.is_some() || state.scale_request.is_some() {
        let message = "The group was deleted, so its saved sizes and its waiting request are discarded.";
        plan = plan.report(Outcome::new(Job::Capacity, arn, shared::GONE, message));
    }
    plan
}
