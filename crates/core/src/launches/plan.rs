//! The planner for events and sweeps.

use super::diagnose::{Diagnosis, Problem, diagnose};
use super::in_flight::{plan_deleted, plan_in_flight};
use super::input::{Lookup, Observation, PlanInput, RECENT};
use super::model::activity::ScalingActivity;
use super::policy::OptIn;
use super::progress::check_repair;
use super::repair::plan_repair;
use super::report::{SUBJECT, deliver, outcome};
use super::restore::rollback_hold;
use super::select::rank::MissingOffering;
use super::state::{AppliedRepair, CONSISTENCY_WINDOW, LaunchState};
use super::write::{LaunchWrite, ResumeGroup, ResumeProcesses};
use super::{edit, reason};
use crate::outcome::Outcome;
use crate::plan::{Env, Next, Plan, Report, Trigger, Verbosity};
use crate::removed_keep::KeepHolder;
use crate::scope::Job;

type LaunchPlan = Plan<LaunchState, LaunchWrite>;

/// `observed` is `None` for a group that no longer exists.
pub fn plan(observed: Option<&Observation>, stored: Option<&LaunchState>, env: Env<'_>) -> Result<LaunchPlan, Lookup> {
    let Some(observed) = observed.filter(|it| stored.is_none_or(|stored| stored.arn == it.group.arn)) else {
        // If a new group has the same name, it is planned next, without the old group's record.
        return Ok(plan_deleted(stored, observed.is_some(), env).with_action_type());
    };
    if let Some(plan) = stored.and_then(|state| plan_in_flight(&observed.group, state, env)) {
        return Ok(plan.with_action_type());
    }
    let group = &observed.group;
    let mut state = stored.cloned().unwrap_or_else(|| LaunchState::new(&group.arn));
    let removed_keep = track_keep(observed, &mut state, env)?;
    let mut plan = match removed_keep {
        Some(report) => Plan::new(Some(state)).report(report),
        None if group.has_kept_opt_in() && !env.is_dry_run => Plan::new(Some(LaunchState { pending: None, ..state })),
        None => plan_group(observed, state, env)?,
    };
    plan.state = plan.state.and_then(|state| state.replacing(stored, env.now));
    Ok(plan)
}

/// `Some` if the group's `remediator:keep` was removed and is still in force.
fn track_keep(observed: &Observation, state: &mut LaunchState, env: Env<'_>) -> Result<Option<Report>, Lookup> {
    let group = &observed.group;
    // The next opt-in of a group that has none is a newer decision than its `remediator:keep`.
    let remembered = Some(std::mem::take(&mut state.keep)).filter(|_| group.may_have_opt_in()).unwrap_or_default();
    let present = Vec::from_iter(group.has_kept_opt_in().then(|| KeepHolder::Asg(group.name.to_string())));
    let calls = |name, since| observed.tag_removals.as_deref().ok_or(Lookup::Calls(name, since));
    let (keep, report) = remembered.track(&present, (Job::Launches, &group.arn), env, calls)?;
    state.keep = keep;
    Ok(report)
}

fn plan_group(observed: &Observation, mut state: LaunchState, env: Env<'_>) -> Result<LaunchPlan, Lookup> {
    let group = &observed.group;
    if let OptIn::Invalid(error) = group.opt_in() {
        return Ok(report(state, error.outcome(Job::Launches, &group.arn), env));
    }
    if let Some(repair) = state.applied.as_ref().filter(|repair| !group.launches_from(&repair.source)) {
        return plan_edited(observed, repair, state.clone(), env);
    }
    if state.resume.is_some() {
        match ResumeProcesses::of(group) {
            Some(processes) => {
                let write = ResumeGroup { group: group.clone(), processes };
                return Ok(Plan::new(Some(state)).execute(LaunchWrite::Resume(write.into())));
            }
            None => state.resume = None,
        }
    }

    let (types, offerings) = observed.offerings.as_ref().ok_or(Lookup::Offerings)?;
    // The activities cost a call for each group, so a sweep reads them only where something may be wrong.
    let may_be_failing = env.trigger != Trigger::Sweep
        || group.is_below_desired()
        || state.unconfirmed().is_some()
        || state.updated_at + Observation::ACTIVITY_WINDOW > env.now
        || !MissingOffering::find(types, &group.zones, offerings).is_empty();
    let activities = if may_be_failing { observed.activities.as_deref().ok_or(Lookup::Activities)? } else { &[] };
    let input = PlanInput { group, types, offerings, activities, state: &state, env };
    let relevant = &activities[..activities.partition_point(|each| state.ignore_until.is_none_or(|at| each.at > at))];
    let diagnosis = match &state.applied {
        Some(repair) if !repair.confirmed => check_repair(&input, repair),
        Some(repair) => check_repair(&PlanInput { activities: relevant, ..input }, repair),
        None => diagnose(&PlanInput { activities: relevant, ..input }, &relevant.iter().collect::<Vec<_>>()),
    };
    if let Some(hold) = rollback_hold(&input, &diagnosis) {
        return Ok(report(state, hold, env));
    }
    let mut plan = match diagnosis {
        Diagnosis::NeedsSubstitute(problem) => return plan_problem(observed, &input, &problem),
        Diagnosis::Report(outcome) => report(state.clone(), outcome, env),
        Diagnosis::Healthy(outcome) => {
            let report = Report::with_verbosity(outcome, Verbosity::TargetedOnly);
            Plan::new(Some(without_failures(state.clone()))).report(report).resolve(SUBJECT)
        }
        // The repair has already sent a notice, so this outcome sends none.
        Diagnosis::Confirmed(outcome) => {
            let applied = state.applied.clone().map(|repair| AppliedRepair { confirmed: true, ..repair });
            let verbosity = if env.is_dry_run { Verbosity::TargetedOnly } else { Verbosity::Always };
            let state = LaunchState { applied, rollback: None, ..without_failures(state.clone()) };
            Plan::new(Some(state)).report(Report::with_verbosity(outcome, verbosity).after_save())
        }
    };
    plan.reports.extend(edit::remaining(observed, &input)?);
    Ok(plan)
}

/// Forgets a repair whose settings the group no longer has. The current settings are then the user's own.
fn plan_edited(
    observed: &Observation,
    repair: &AppliedRepair,
    mut state: LaunchState,
    env: Env<'_>,
) -> Result<LaunchPlan, Lookup> {
    let (group, consistent_at) = (&observed.group, repair.at + CONSISTENCY_WINDOW);
    let is_new =
        |activity: &ScalingActivity| activity.at >= repair.at && !repair.earlier_activities.contains(&activity.id);
    let may_be_stale = match repair.confirmed {
        true => state.was_just_restored(env.now),
        false => env.now < consistent_at && !observed.activities.as_ref().ok_or(Lookup::Activities)?.iter().any(is_new),
    };
    if may_be_stale {
        let message = "Auto Scaling does not show the last change of the instance types yet.";
        return Ok(report(state, outcome(group, reason::ASG_CHANGING, message), env));
    }
    if group.source.as_ref().is_none_or(|live| live.override_types() != repair.source.override_types()) {
        state.record_revert(env.now);
    }
    let ignore_until = state.ignore_until.max(Some(repair.at));
    let state = LaunchState { applied: None, restore: None, resume: None, ignore_until, ..without_failures(state) };
    Ok(Plan::new(Some(state)).then(Next::Replan))
}

fn plan_problem(observed: &Observation, input: &PlanInput<'_>, problem: &Problem) -> Result<LaunchPlan, Lookup> {
    let PlanInput { group, env, .. } = *input;
    let mut state = input.state.clone();
    // A group that lacks instances gets one try in each sweep, so that a corrected permission takes effect soon.
    let is_exempt = env.is_dry_run || (env.trigger == Trigger::Sweep && group.is_below_desired());
    if let Some(backoff) = state.backoff.as_ref().filter(|backoff| backoff.is_waiting(env.now) && !is_exempt) {
        let report = backoff.report(Job::Launches, &group.arn, "change the instance types");
        return Ok(Plan::new(Some(state)).report(report));
    }
    let Some(source) = &group.source else {
        let message = format!("{} The group has no launch template or configuration.", problem.description);
        return Ok(report(state, outcome(group, reason::LAUNCH_BLOCKED, message), env));
    };
    Ok(match plan_repair(input, problem, source, observed.substitution.as_ref().ok_or(Lookup::Substitutes)?) {
        Ok(mut write) => {
            let types = write.substitutions().iter().flat_map(|each| [&each.from, &each.to]);
            let unread: Vec<_> = types.filter(|name| !observed.prices.contains_key(name)).cloned().collect();
            if !unread.is_empty() {
                return Err(Lookup::Prices(unread));
            }
            write.state_price_change(|name| *observed.prices.get(name)?);
            // The exemption ends the backoff.
            state.backoff.iter_mut().for_each(|backoff| backoff.retry_at = backoff.retry_at.min(env.now));
            state.updated_at = env.now;
            Plan::new(Some(state)).execute(LaunchWrite::SetTypes(Box::new(write)))
        }
        Err(outcome) => {
            // See `LaunchGroup::needs_sweep`.
            if group.is_untagged() && problem.is_urgent && state.updated_at + RECENT <= env.now {
                state.updated_at = env.now;
            }
            report(state, *outcome, env)
        }
    })
}

/// A plan that reports the outcome and writes nothing to AWS.
fn report(mut state: LaunchState, outcome: Outcome, env: Env<'_>) -> LaunchPlan {
    // The write makes later sweeps read the activities of a group that is at its desired size. It also fails if
    // another invocation has repaired the group meanwhile, in which case this diagnosis is wrong.
    let must_save = [reason::LAUNCH_BLOCKED, reason::CAPACITY_SHORT].contains(&outcome.reason);
    if must_save && state.updated_at + CONSISTENCY_WINDOW <= env.now {
        state.updated_at = env.now;
    }
    state.pending = None;
    let report = deliver(outcome, &mut state, env.now);
    Plan::new(Some(state)).report(if must_save { report.after_save() } else { report })
}

fn without_failures(state: LaunchState) -> LaunchState {
    LaunchState { pending: None, backoff: None, refused: Vec::new(), waiting_since: None, ..state }
}
