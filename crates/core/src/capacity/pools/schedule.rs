//! Decides whether a cluster's NodePools should be limited now. The rules are those of a group's schedule.

use jiff::Timestamp;

use super::input::{Input, Lookup};
use super::state::{Checkpoint, PoolsState, Sleep};
use super::writes::{Planned, PoolsPlan};
use crate::capacity::awake_until::SeenAwakeUntil;
use crate::capacity::cluster::KarpenterMode;
use crate::capacity::fix;
use crate::capacity::hold::{HOLD_SUBJECT, HoldEnd, is_warning_due};
use crate::capacity::policy::tag_error_outcome;
use crate::capacity::reason;
use crate::capacity::repair::REPAIR_HOLD;
use crate::capacity::schedule::{Calendar, suggest};
use crate::capacity::state::GroupState;
use crate::change::ChangeEvent;
use crate::fix::Fix;
use crate::iac::{self, Taggable};
use crate::plan::{Plan, Report};
use crate::removed_keep::{KeepHolder, KeepMemory};
use crate::scope::{Job, short_name};
use crate::settings::Mode;
use crate::tags::{KARPENTER, SCHEDULE};
use crate::text::shell_quote;

const NEW_SCHEDULE_SUBJECT: &str = "new-schedule";

pub(super) fn plan_keep(input: &Input<'_>) -> Planned {
    let Input { observed, state, env } = *input;
    if input.calendar().is_none() && input.mode() != KarpenterMode::Off {
        return Ok(input.noop());
    }
    let present = Vec::from_iter(observed.tags.keep().then(|| KeepHolder::Eks(observed.arn.clone())));
    let calls = |name, since| {
        let read = observed.calls.get(name).filter(|(from, _)| *from <= since);
        read.map(|(_, calls)| &calls[..]).ok_or(Lookup::Calls(name, since))
    };
    let (keep, report) = match input.mode() {
        KarpenterMode::Off => (KeepMemory::default(), None),
        _ => state.keep.track(&present, (Job::Capacity, &observed.arn), env, calls)?,
    };
    // The node groups report the same.
    let report = report.filter(|_| !observed.has_groups);
    Ok(report.into_iter().fold(PoolsState { keep, ..state.clone() }.store(env.now), Plan::report))
}

pub(super) fn plan_schedule(input: &Input<'_>) -> Planned {
    let (mut state, now) = (input.state.clone(), input.env.now);
    let Some(mut calendar) = input.calendar() else { return Ok(plan_without_schedule(input)) };
    if let Some(edit) = SeenAwakeUntil::track(&mut state.awake_until, &mut calendar, now) {
        state.hold_until = state.hold_until.max(edit.hold_until);
        state.sleep.iter_mut().for_each(|sleep| sleep.is_manual &= !edit.ends_manual_stop);
    }
    let is_enforced = input.env.settings.mode == Mode::Enforce;
    let groups = || input.observed.groups.as_deref().ok_or(Lookup::Groups);

    let last = input.state.checkpoint.as_ref();
    let is_new = last.is_none_or(|last| last.schedule_id != calendar.id());
    let is_restarted = is_new || last.is_some_and(|last| is_enforced && !last.is_enforced) || input.is_kept();
    let mut handled_at = last.filter(|_| !is_restarted).map_or(now, |last| last.at);
    state.sleep.take_if(|sleep| is_restarted && !sleep.has_begun);
    if last.is_none() {
        // A `wake` from before the tag is recorded only in the groups.
        let holds = groups()?.iter().filter(|group| group.hold_cause.is_some()).map(|group| group.hold_until);
        state.hold_until = holds.fold(state.hold_until, Option::max);
    }

    let (desired, ended_hold) = (calendar.desired_state(now), state.hold_until.take_if(|until| *until <= now));
    let due_at = desired.since.max(ended_hold).filter(|at| *at > handled_at);
    if state.hold_until.is_some() {
        state.sleep = None;
    } else if desired.awake {
        state.sleep.take_if(|sleep| !sleep.is_manual || desired.since > Some(sleep.due_at));
    } else if let Some(due_at) = due_at {
        (state.sleep, handled_at) = (Some(Sleep::new(due_at, now)), now);
    }
    if let Some(sleep) = &state.sleep
        && groups()?.iter().any(|group| was_started_since(group, sleep.due_at))
    {
        state.sleep = None;
    }
    if state.is_asleep() {
        state.wake_at = calendar.next_opening(now);
    }
    state.checkpoint = Some(Checkpoint { at: handled_at, schedule_id: calendar.id(), is_enforced });

    let warning = hold_warning(input, &calendar, &state).filter(|_| is_enforced);
    let plan = warning.into_iter().fold(state.store(now).resolve(SCHEDULE.key), Plan::report);
    // The groups of a cluster report an edit of its schedule.
    let is_reported = is_new && (last.is_none() || !input.observed.has_groups);
    if !is_reported || input.mode() != KarpenterMode::Drain || input.is_kept() || input.env.is_dry_run {
        return Ok(plan);
    }
    Ok(plan.report(schedule_notice(input, &calendar)))
}

fn schedule_notice(input: &Input<'_>, calendar: &Calendar) -> Report {
    let (state, now) = (input.state, input.env.now);
    let will = if input.env.settings.mode == Mode::Enforce { "will" } else { "in enforce mode would" };
    let (verb, time, wake) = if state.has_limited_pools() && !calendar.desired_state(now).awake {
        ("next wake", calendar.next_opening(now), None)
    } else {
        let verb = if state.checkpoint.is_some() { "next be drained" } else { "first be drained" };
        let closing = calendar.next_closing(now);
        (verb, closing, closing.and_then(|closing| calendar.next_opening(closing)))
    };
    let then = wake.map(|wake| format!(" They return on {}.", calendar.show(wake))).unwrap_or_default();
    let message = format!("The cluster's Karpenter nodes {will} {verb} {}.{then}", calendar.when(time));
    let headline = format!("{will} {verb} {}", calendar.when_briefly(time));
    let outcome = input.outcome(reason::SCHEDULE_FOUND, message).with_headline(headline);
    Report::notice(outcome, NEW_SCHEDULE_SUBJECT, calendar.id())
}

/// The notice that a long hold will soon end with a drain. The groups of a cluster send their own.
fn hold_warning(input: &Input<'_>, calendar: &Calendar, state: &PoolsState) -> Option<Report> {
    let (until, Input { observed, env, .. }) = (state.hold_until?, *input);
    let is_due = is_warning_due(calendar, until, env.now) && until > state.hold_since? + REPAIR_HOLD;
    (is_due && !observed.has_groups).then(|| {
        let message = format!("Karpenter's nodes will be drained on {}. The hold ends then.", calendar.show(until));
        let wake = fix::remediator(env, format_args!("wake {} --for 2h", shell_quote(short_name(&observed.arn))));
        let outcome = input.outcome(reason::HELD_AWAKE, message).with_fix(Fix::from("To keep them longer:\n") + wake);
        let outcome = outcome.with_headline(format!("will be drained {}", calendar.when_briefly(Some(until))));
        Report::notice(outcome, HOLD_SUBJECT, until.to_string())
    })
}

/// Whether somebody has started a group after this time, or kept it from sleeping. That is how a stop-only schedule
/// usually wakes.
fn was_started_since(group: &GroupState, time: Timestamp) -> bool {
    let was_woken =
        group.saved.is_some_and(|saved| saved.woken_externally) && group.checkpoint.is_some_and(|last| last.at >= time);
    was_woken || group.kept_up_at > Some(time)
}

/// Ends the sleep. A hold lasts until its end, because the schedule may return before then.
fn plan_without_schedule(input: &Input<'_>) -> PoolsPlan {
    let Input { observed, state, env } = *input;
    let mut state = PoolsState {
        checkpoint: None,
        sleep: None,
        access: None,
        hold_until: state.hold_until.filter(|until| env.now < *until),
        awake_until: state.awake_until.filter(|seen| env.now < seen.until),
        ..state.clone()
    };
    state.spared.clear();
    // A write that was refused is not needed any longer, unless it is to restore a pool.
    state.attempts.retain(|pool, it| it.attempt.lease.is_some() || state.limited.contains_key(pool));
    let plan = state.store(env.now);
    match Calendar::from_tags(&observed.tags) {
        _ if input.mode() != KarpenterMode::Drain => plan.resolve(SCHEDULE.key),
        Err(error) => plan.report(Report::notice(tag_error_outcome(&error, &observed.arn), SCHEDULE.key, error.value)),
        Ok(_) if observed.tags.has(SCHEDULE) => plan.resolve(SCHEDULE.key),
        Ok(_) => {
            let cluster = Taggable::Cluster(short_name(&observed.arn));
            let edit = iac::set_tag(&env.scope.region, cluster, &observed.tags, SCHEDULE.key, suggest::SCHEDULE_FORM);
            let message = format!("{} has no effect, because the cluster itself has no schedule.", KARPENTER.key);
            let fix =
                Fix::from("Remove the tag, or give the cluster a schedule, which its node groups inherit. ") + edit;
            let outcome = input.outcome(reason::CANNOT_BE_SCHEDULED, message).with_fix(fix);
            plan.report(Report::notice(outcome.with_headline("needs a schedule to be drained"), SCHEDULE.key, ""))
        }
    }
}

/// The state of a command that has dealt with every closing until now.
fn commanded(input: &Input<'_>, calendar: &Calendar) -> PoolsState {
    let checkpoint = Checkpoint { at: input.env.now, schedule_id: calendar.id(), is_enforced: true };
    PoolsState { checkpoint: Some(checkpoint), ..input.state.clone() }
}

pub(super) fn plan_wake_command(input: &Input<'_>, end: &HoldEnd) -> PoolsPlan {
    let now = input.env.now;
    let Some(calendar) = input.calendar() else { return PoolsState { sleep: None, ..input.state.clone() }.store(now) };
    let (state, since) = (input.state, calendar.desired_state(now).since);
    let is_up = !state.is_asleep() && state.checkpoint.as_ref().is_some_and(|last| since <= Some(last.at));
    let hold_until = match end.resolve(&input.observed.arn, &calendar, state.hold_until, is_up, now) {
        Ok(until) => until,
        Err(outcome) => return input.noop().report(*outcome),
    };
    let hold_since = state.hold_since.or(Some(now));
    let plan = PoolsState { sleep: None, hold_until, hold_since, ..commanded(input, &calendar) }.store(now);
    let message = match hold_until {
        Some(until) => format!("The cluster is held awake until {}.", calendar.show(until)),
        None => format!("The cluster next sleeps {}.", calendar.when(calendar.next_closing(now))),
    };
    // The node groups report the same.
    if input.observed.has_groups { plan } else { plan.report(input.outcome(reason::HOLD_SET, message)) }
}

pub(super) fn plan_sleep_command(input: &Input<'_>) -> PoolsPlan {
    let now = input.env.now;
    let Some(calendar) = input.calendar() else { return input.noop() };
    if input.is_kept() {
        let message = "No NodePool was changed: the cluster has remediator:keep, or a misspelling of that key.";
        let fix = "If the cluster may sleep, remove that tag.";
        return input.noop().report(input.outcome(reason::KEEP_FORBIDS_RESIZE, message).with_fix(fix));
    }
    let state = PoolsState {
        sleep: Some(Sleep { is_manual: true, ..Sleep::new(now, now) }),
        hold_until: None,
        awake_until: SeenAwakeUntil::overruled(&calendar),
        wake_at: Calendar { awake_until: None, ..calendar.clone() }.next_opening(now),
        ..commanded(input, &calendar)
    };
    state.store(now)
}

/// Deletes the state of a cluster that no longer exists.
pub fn cluster_gone(state: &PoolsState, now: Timestamp) -> Plan<PoolsState> {
    let entries = state.limited.values().flat_map(|pool| &pool.entries);
    let plan = entries.fold(Plan::new(None), |plan, id| plan.update_change(id, ChangeEvent::InstancesBack(now)));
    let not_made = || ChangeEvent::NotMade("the cluster was deleted".to_owned());
    state.attempts.values().fold(plan, |plan, attempt| plan.update_change(&attempt.change, not_made()))
}
