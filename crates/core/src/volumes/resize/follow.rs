//! Follows a modification to its end, even if its tags are gone.

use super::messages::{BLOCKED_SUBJECT, PROGRESS_SUBJECT};
use super::modify::{Modify, succeeded};
use super::spec::ResizeSpec;
use super::state::{Modification, ModificationState, Progress, ResizeState, Stage};
use crate::change::ChangeEvent;
use crate::plan::{Env, Next, Plan, Report};
use crate::time::days;
use crate::volumes::filesystem::Growth;
use crate::volumes::messages::messages;
use crate::volumes::protection::AttachedVolume;

pub(super) type ResizePlan = Plan<ResizeState, Modify>;

/// Updates the state from EC2's reads. `wanted` is what the tags still ask for. `None` if they may start a modification.
pub(super) fn follow(
    observed: &AttachedVolume,
    latest: Option<&Modification>,
    state: &ResizeState,
    wanted: Option<&ResizeSpec>,
    env: Env<'_>,
) -> Option<ResizePlan> {
    let messages = messages(&observed.id, env);
    let unchanged = || Plan::new(Some(state.clone()));
    let not_made = |next, why: &str| Plan::new(next).update_change(&state.change, ChangeEvent::NotMade(why.to_owned()));
    let Some(volume) = &observed.volume else {
        return Some(end_growth(
            not_made(None, "the volume was deleted"),
            state,
            observed,
            "the volume was deleted",
            env,
        ));
    };
    let reached = match state.progress(&volume.spec, latest, env.now) {
        _ if state.stage == Stage::Ended => return None,
        Progress::Reached(reached) => reached,
        Progress::Leased => return Some(unchanged().report(messages.attempt_in_progress())),
        Progress::NotRunning => {
            let is_wanted = wanted.is_some_and(|wanted| wanted.target() == state.spec.target());
            return match (is_wanted, state.is_unconfirmed(env.now)) {
                (false, true) => Some(unchanged().report(messages.resize_unconfirmed(state))),
                (false, false) => Some(not_made(state.ended(), "no tag asks for this any longer").then(Next::Replan)),
                (true, false) if matches!(state.stage, Stage::Requesting { .. }) => {
                    let deferred = Some(state.with_stage(Stage::Deferred));
                    Some(not_made(deferred, "EC2 shows no such modification").then(Next::Replan))
                }
                (true, _) => None,
            };
        }
    };

    let notice = |outcome| Report::notice(outcome, PROGRESS_SUBJECT, state.change.as_str());
    // AWS documents that a modification can take a day, and sometimes longer.
    let wait = |outcome| Report::from(outcome).expected_by(state.requested_at + days(1));
    let at = |stage| ResizeState { backoff: None, ..state.with_stage(stage) };
    Some(match (reached, &state.stage) {
        (ModificationState::Modifying, Stage::Modifying) => unchanged().report(wait(messages.resize_modifying(state))),
        (ModificationState::Modifying, _) => {
            Plan::new(Some(at(Stage::Modifying))).report(notice(messages.resize_started(state)))
        }
        (ModificationState::Optimizing, Stage::Optimizing) => {
            unchanged().report(wait(messages.resize_optimizing(state)))
        }
        (ModificationState::Optimizing, _) => {
            usable(observed, state, at(Stage::Optimizing), env).report(messages.resize_optimizing(state))
        }
        (ModificationState::Completed, _) => usable(observed, state, at(Stage::Ended), env)
            .report(notice(messages.resize_completed(state)))
            .resolve(BLOCKED_SUBJECT)
            .then(if wanted.is_some() { Next::Replan } else { Next::Stop }),
        (ModificationState::Failed(why), _) => {
            let applied = state.applied.clone().filter(|_| state.spec.performance.is_none());
            Plan::new(Some(ResizeState { applied, ..at(Stage::Failed { why: why.clone() }) }))
                .report(notice(messages.resize_failed(state, &why).with_change(state.change.clone())))
                .update_change(&state.change, ChangeEvent::FailedLater(why))
        }
    })
}

/// Ends the history entries. The first time, it also records the applied tags, and that the file system must grow.
fn usable(observed: &AttachedVolume, state: &ResizeState, mut next: ResizeState, env: Env<'_>) -> ResizePlan {
    let mut plan = succeeded(Plan::new(None), state);
    if state.stage != Stage::Optimizing {
        next.applied = state.spec.performance.as_ref().map(|change| change.tags.clone()).or(next.applied);
        if state.spec.grows() {
            let ResizeSpec { instance, device, windows, to, .. } = state.spec.clone();
            next.filesystem = Some(Growth::new(instance, device, windows, to, env.now));
            plan = end_growth(plan, state, observed, "the volume has grown again", env);
        }
    }
    Plan { state: next.if_needed(), ..plan }
}

fn end_growth(
    mut plan: ResizePlan,
    state: &ResizeState,
    volume: &AttachedVolume,
    why: &str,
    env: Env<'_>,
) -> ResizePlan {
    let entry = state.filesystem.as_ref().and_then(|growth| growth.change_id(&volume.id, env));
    plan.history.extend(entry.map(|id| (id, ChangeEvent::NotMade(why.to_owned()))));
    plan
}
