//! The `DeleteOnTermination` planner: first end an earlier call, then compare the attachment with the tags.

use super::actions::{Modify, Set, Unset, after_set};
use super::blocker::{Blocker, blocker, lasting_blocker, set_blocker};
use super::messages::{BLOCKED_SUBJECT, KEEP_SUBJECT, PROGRESS_SUBJECT};
use super::state::{AttachmentId, DeleteOnTerminationState as State, Stage};
use crate::change::{Change, ChangeEvent, ChangeState};
use crate::outcome::Outcome;
use crate::plan::{Env, Next, Plan, Report, Verbosity};
use crate::retry::EC2_CONSISTENCY;
use crate::volumes::messages::messages;
use crate::volumes::model::InstanceState;
use crate::volumes::protection::{AttachedVolume, Protection};

pub fn plan(observed: &AttachedVolume, state: Option<&State>, env: Env<'_>) -> Plan<State, Modify> {
    if state.and_then(State::lease).is_some_and(|lease| lease.is_held(env.now)) {
        return Plan::new(state.cloned()).report(messages(&observed.id, env).attempt_in_progress());
    }
    if let Some(state) = record_keep(observed, state, env) {
        return Plan::new(Some(state)).then(Next::Replan);
    }
    let Some(state) = state else { return plan_set(observed, None, env) };
    match state.attachment.find_on(observed.volume.as_ref()) {
        None if state.was_kept && !state.is_managed() && observed.volume.is_some() => {
            plan_set(observed, Some(state), env)
        }
        None => attachment_ended(observed, state, env),
        Some(attachment) if state.is_managed() => plan_managed(observed, state, attachment.delete_on_termination, env),
        Some(_) => plan_set(observed, Some(state), env),
    }
}

/// The new state, if `remediator:keep` has appeared or the cleanup tag that it overrode is gone.
fn record_keep(observed: &AttachedVolume, state: Option<&State>, env: Env<'_>) -> Option<State> {
    let volume = observed.volume.as_ref()?;
    let was_kept = match blocker(observed)? {
        Blocker::NotRequested => false,
        Blocker::Protected(Protection::KeepTag | Protection::InstanceKeepTag(_)) => true,
        _ => return None,
    };
    match state {
        Some(state) => (state.was_kept != was_kept).then(|| State { was_kept, ..state.clone() }),
        None => volume.attachments.iter().find_map(AttachmentId::of).filter(|_| was_kept).map(|attachment| {
            let change = Set::new(&volume.id, attachment.clone(), None, env).change.id;
            State { attachment, change, at: env.now, stage: Stage::Undone, backoff: None, was_kept }
        }),
    }
}

/// The check before the call that sets it, with a new read of the volume and its instance.
pub fn is_set_still_needed(set: &Set, observed: &AttachedVolume, env: Env<'_>) -> bool {
    matches!(plan_set(observed, None, env).next, Next::Execute(Modify::Set(new)) if new.attachment == set.attachment)
}

/// The check before the call that unsets it. The value on a later attachment was not set by the function.
pub fn is_unset_still_needed(unset: &Unset, observed: &AttachedVolume) -> bool {
    unset.state.attachment.find_on(observed.volume.as_ref()).is_some()
        && (unset.by_undo || lasting_blocker(observed, &unset.state).is_some())
}

/// `remediator undo` of a change that set `DeleteOnTermination`. The error says why there is nothing to do.
pub fn plan_undo(
    observed: &AttachedVolume,
    state: Option<&State>,
    change: &Change,
    env: Env<'_>,
) -> Result<Unset, Box<Outcome>> {
    let messages = messages(&observed.id, env);
    let current =
        state.filter(|state| state.is_managed() && state.attachment.find_on(observed.volume.as_ref()).is_some());
    Err(Box::new(match current {
        Some(state) if state.change != change.id => messages.unset_superseded(state),
        Some(state) if state.lease().is_some_and(|lease| lease.is_held(env.now)) => messages.attempt_in_progress(),
        Some(state) if matches!(change.state, ChangeState::Started | ChangeState::Done) => {
            let why = format!("a person ran `remediator undo {}`", change.id);
            return Ok(Unset::new(&observed.id, state, why, true, env));
        }
        _ => messages.nothing_to_unset(),
    }))
}

/// The function has not set `DeleteOnTermination` on the volume's current attachment.
fn plan_set(observed: &AttachedVolume, state: Option<&State>, env: Env<'_>) -> Plan<State, Modify> {
    let messages = messages(&observed.id, env);
    let idle = Plan::new(state.cloned()).resolve(BLOCKED_SUBJECT);
    let mut attachments = observed.volume.iter().flat_map(|volume| &volume.attachments);
    let Some((attachment, is_set)) = attachments.find_map(|it| Some((AttachmentId::of(it)?, it.delete_on_termination)))
    else {
        return idle;
    };
    let targeted = |outcome| Report::with_verbosity(outcome, Verbosity::TargetedOnly);
    match set_blocker(observed, env.settings) {
        // Removing the tag also clears `Undone`, so that a new tag sets it again.
        Some(Blocker::NotRequested) => return Plan { state: None, ..idle },
        Some(blocker) if is_set => return idle.report(targeted(messages.set_blocked(observed, &blocker, true))),
        Some(blocker @ Blocker::Protected(_)) => return idle.report(messages.set_blocked(observed, &blocker, false)),
        Some(blocker) => {
            let outcome = messages.set_blocked(observed, &blocker, false);
            return Plan::new(state.cloned()).report(Report::notice(outcome, BLOCKED_SUBJECT, blocker.to_string()));
        }
        None if is_set => return idle.report(targeted(messages.already_set(&attachment, false))),
        None => {}
    }
    if let Some(state) = state.filter(|state| state.was_kept) {
        return idle.report(Report::notice(messages.keep_removed(), KEEP_SUBJECT, state.change.as_str()));
    }
    if state.is_some_and(|state| state.stage == Stage::Undone) {
        return idle.report(messages.left_unset());
    }
    // An instance that was not read may have the keep tag, and one that is terminating no longer shows its tags.
    if observed.instances.get(&attachment.instance).is_none_or(|instance| instance.state != InstanceState::Active) {
        return idle;
    }
    Plan::new(state.cloned()).execute(Modify::Set(Set::new(&observed.id, attachment, state, env)))
}

/// The function has set `DeleteOnTermination` on this attachment, or may have. `is_set` is what EC2 reports.
fn plan_managed(observed: &AttachedVolume, state: &State, is_set: bool, env: Env<'_>) -> Plan<State, Modify> {
    let (id, messages) = (&observed.id, messages(&observed.id, env));
    let unchanged = || Plan::new(Some(state.clone()));
    let replan = |stage| Plan::new(Some(state.with_stage(stage))).then(Next::Replan);
    let is_recent = state.is_recent(env.now);
    match (&state.stage, lasting_blocker(observed, state)) {
        (Stage::Unsetting { why, by_undo, .. }, blocker) => {
            let why = blocker.as_ref().filter(|_| !by_undo).map_or_else(|| why.clone(), Blocker::to_string);
            plan_unset(Unset::new(id, state, why, *by_undo, env), is_set, *by_undo || blocker.is_some(), env)
        }
        (Stage::Setting { .. }, _) if is_set => after_set(id, state, env)
            .with_action_type()
            .update_change(&state.change, ChangeEvent::Succeeded)
            .then(if lasting_blocker(observed, state).is_some() { Next::Replan } else { Next::Stop }),
        (Stage::Setting { .. }, _) if !is_recent => replan(Stage::NotSet)
            .update_change(&state.change, ChangeEvent::NotMade("EC2 does not show it as set".to_owned())),
        (Stage::Setting { .. }, None) => plan_set(observed, Some(state), env),
        // A recent read that shows it unset may be older than the call that set it.
        (_, Some(blocker)) if is_set || is_recent => {
            unchanged().execute(Modify::Unset(Unset::new(id, state, blocker.to_string(), false, env)))
        }
        (_, Some(_)) => {
            Plan::new(state.after_end()).update_change(&state.change, ChangeEvent::Undone).resolve(BLOCKED_SUBJECT)
        }
        (_, None) if is_set || is_recent => {
            let outcome = messages.already_set(&state.attachment, true);
            unchanged().report(Report::with_verbosity(outcome, Verbosity::TargetedOnly)).resolve(BLOCKED_SUBJECT)
        }
        // A person has unset it. That decision is newer than the tag.
        (_, None) => Plan::new(Some(state.with_stage(Stage::Undone)))
            .update_change(&state.change, ChangeEvent::Undone)
            .report(Report::notice(messages.left_unset(), PROGRESS_SUBJECT, state.change.as_str())),
    }
}

/// An earlier attempt to unset it was not confirmed. `is_needed` is false if the tags ask for it to be set again.
fn plan_unset(unset: Unset, is_set: bool, is_needed: bool, env: Env<'_>) -> Plan<State, Modify> {
    let state = unset.state.clone();
    let may_be_set = is_set || (is_needed && env.now < state.at + EC2_CONSISTENCY);
    if !may_be_set {
        let plan = unset.after_unset(env).with_action_type().update_change(&unset.change.id, ChangeEvent::Succeeded);
        return plan.then(if is_needed { Next::Stop } else { Next::Replan });
    }
    let mut plan = Plan::new(Some(state.clone()));
    if is_set && !state.is_recent(env.now) {
        plan = plan
            .update_change(&state.change, ChangeEvent::Succeeded)
            .update_change(&unset.change.id, ChangeEvent::NotMade("EC2 still shows it as set".to_owned()));
        if !is_needed {
            plan.state = Some(state.with_stage(Stage::Set));
        }
    }
    if is_needed { plan.execute(Modify::Unset(unset)) } else { plan.resolve(BLOCKED_SUBJECT) }
}

fn attachment_ended(observed: &AttachedVolume, state: &State, env: Env<'_>) -> Plan<State, Modify> {
    // A stale read can show no attachment, or an earlier one. Only a later one proves that the recorded one ended.
    let mut attachments = observed.volume.iter().flat_map(|volume| &volume.attachments);
    let is_replaced = attachments.any(|it| !it.is_detaching && it.since >= state.attachment.attached_at);
    if state.is_recent(env.now) && !is_replaced {
        return Plan::new(Some(state.clone()));
    }
    let refusal = state.after_end().filter(|_| observed.volume.is_some());
    let mut plan = Plan::new(refusal).resolve(BLOCKED_SUBJECT).then(Next::Replan);
    if state.lease().is_some() {
        let ended = ChangeEvent::NotMade("the attachment ended before the change was confirmed".to_owned());
        plan.history = [state.change.clone(), state.unset_change()].map(|id| (id, ended.clone())).into();
    }
    plan
}
