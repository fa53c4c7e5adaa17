//! Ends an update whose invocation crashed, or whose call had an unknown result.

use super::model::asg::LaunchGroup;
use super::reason;
use super::report::outcome;
use super::state::LaunchState;
use super::write::Update;
use crate::change::ChangeEvent;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, Plan};
use crate::reason::{CHANGE_STARTED, CLAIMED};
use crate::record::Lease;
use crate::retry::{Recovery, SET_TYPES};
use crate::scope::Job;

/// `None` if no write is in flight.
pub(super) fn plan_in_flight(group: &LaunchGroup, state: &LaunchState, env: Env<'_>) -> Option<Plan<LaunchState>> {
    let wait = |outcome: Outcome| Some(Plan::new(Some(state.clone())).report(outcome));
    if state.is_leased(env.now) {
        return wait(claimed(&group.arn));
    }
    let update = started_update(state)?;
    let tried_at = state.updated_at;
    let (id, mut state) = (update.change().id.clone(), LaunchState { updated_at: env.now, ..state.clone() });
    let has_taken_effect = match &update {
        // A person may have edited another setting since. The next plan finds that.
        Update::Repair(pending) => {
            group.source.as_ref().is_some_and(|live| live.override_types() == pending.repair.source.override_types())
        }
        Update::Restore(restore) => group.launches_from(&restore.target),
    };
    match SET_TYPES.recover(Lease { until: tried_at.min(env.now) }, has_taken_effect, env.now) {
        Recovery::Succeeded if env.is_dry_run => {
            wait(outcome(group, CHANGE_STARTED, update.outcome(group, env).message))
        }
        Recovery::Succeeded => {
            // The hold after an undo starts at the call, however late the result is recorded.
            let env = Env { now: tried_at, ..env };
            let mut plan = update.complete(group, state, update.outcome(group, env), env);
            plan.history.insert(0, (id, ChangeEvent::Succeeded));
            Some(plan)
        }
        Recovery::Leased | Recovery::Unconfirmed => {
            let message = "Auto Scaling does not show yet whether the last change of the instance types took effect.";
            wait(outcome(group, reason::ASG_CHANGING, message))
        }
        Recovery::NotMade => {
            // An interrupted undo still shows that a person does not want the repair.
            if matches!(&update, Update::Restore(restore) if restore.rollback.is_none()) {
                state.undone_at = Some(tried_at);
            }
            update.store(&mut state, None);
            let why = "the invocation was interrupted, and the group does not have these settings";
            Some(Plan::new(Some(state)).update_change(&id, ChangeEvent::NotMade(why.to_owned())).then(Next::Replan))
        }
    }
}

/// Deletes the record of a group that no longer exists.
pub(super) fn plan_deleted(stored: Option<&LaunchState>, has_successor: bool, env: Env<'_>) -> Plan<LaunchState> {
    let mut plan = Plan::new(None).then(if has_successor { Next::Replan } else { Next::Stop });
    match stored {
        Some(state) if state.is_leased(env.now) => {
            plan = Plan::new(Some(state.clone()));
            plan.reports.extend(has_successor.then(|| claimed(&state.arn).into()));
        }
        Some(state) => {
            let not_made = ChangeEvent::NotMade("the group was deleted".to_owned());
            plan.history.extend(started_update(state).map(|update| (update.change().id.clone(), not_made)));
        }
        None => {}
    }
    plan
}

fn started_update(state: &LaunchState) -> Option<Update> {
    let repair = state.started_repair().cloned().map(|pending| Update::Repair(Box::new(pending)));
    repair.or_else(|| state.started_restore().cloned().map(|restore| Update::Restore(Box::new(restore))))
}

fn claimed(arn: &str) -> Outcome {
    Outcome::new(Job::Launches, arn, CLAIMED, "Another invocation is changing this group.")
}
