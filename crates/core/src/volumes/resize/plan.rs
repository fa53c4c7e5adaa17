//! The resize planner: first follow a modification that is in progress, then compare the size with the tag.

use super::desired::desired_size;
use super::grow::Grow;
use super::messages::{BLOCKED_SUBJECT, PROGRESS_SUBJECT};
use super::state::{Modification, ModificationState, Progress, ResizeSpec, ResizeState, Stage};
use crate::change::ChangeEvent;
use crate::plan::{Env, Next, Plan, Report, Trigger, Verbosity};
use crate::quota::QuotaRequest;
use crate::scope::Job;
use crate::time::days;
use crate::volumes::messages::messages;
use crate::volumes::model::Gib;
use crate::volumes::protection::{AttachedVolume, Protection};
use crate::write::Write;

type ResizePlan = Plan<ResizeState, Grow>;

/// How the size that a tag asks for compares with the volume and the limits.
#[derive(Debug, PartialEq, Eq)]
enum Comparison {
    AtSize,
    Protected(Protection),
    Smaller,
    /// With the largest size of the volume's type.
    OverTypeLimit(Gib),
    OverDailyLimit,
    Larger,
}

#[derive(Clone, Debug)]
pub struct Observed {
    pub volume: AttachedVolume,
    /// It must have been read if there is a state, or if [`needs_modification`] is true.
    pub latest: Option<Modification>,
    /// Whether the daily limit has room for the request that the planner has asked about.
    pub fits_quota: Option<bool>,
}

pub fn plan(
    Observed { volume: observed, latest, fits_quota }: &Observed,
    state: Option<&ResizeState>,
    env: Env<'_>,
) -> Result<ResizePlan, QuotaRequest> {
    let latest = latest.as_ref();
    let desired = compare(observed, latest, env);
    let target = desired.as_ref().filter(|(_, comparison)| *comparison != Comparison::AtSize).map(|(spec, _)| spec.to);
    if let Some(plan) = state.and_then(|state| follow(observed, latest, state, target, env)) {
        return Ok(plan);
    }
    let (plan, messages) = (Plan::new(state.cloned()), messages(&observed.id, env));
    let Some((spec, comparison)) = desired else { return Ok(plan.resolve(BLOCKED_SUBJECT)) };
    let blocked = |outcome| Report::notice(outcome, BLOCKED_SUBJECT, spec.to.to_string());
    Ok(match comparison {
        Comparison::AtSize => plan
            .report(Report::with_verbosity(messages.resize_not_needed(&spec), Verbosity::TargetedOnly))
            .resolve(BLOCKED_SUBJECT),
        Comparison::Protected(protection) => plan.report(messages.resize_protected(&spec, &protection)),
        Comparison::Smaller => plan.report(blocked(messages.resize_smaller(observed, &spec))),
        Comparison::OverTypeLimit(largest) => {
            plan.report(blocked(messages.resize_over_type_limit(observed, &spec, largest)))
        }
        Comparison::OverDailyLimit => plan.report(blocked(messages.resize_over_daily_limit(observed, &spec))),
        Comparison::Larger => {
            let (wait, arn) = (reason_to_wait(observed, &spec, latest, state, env), observed.id.arn(env.scope));
            let grow = Grow::new(&observed.id, spec, state, env);
            match wait.or_else(|| grow.reason_to_wait(state, Job::Volumes, &arn, env)) {
                Some(report) => plan.report(report),
                None if fits_quota.ok_or_else(|| grow.quota_request(env))? => plan.execute(grow),
                None => grow.over_quota(env).with_action_type(),
            }
        }
    })
}

/// Whether the volume would be grown, unless its latest modification shows a reason to wait.
pub fn needs_modification(observed: &AttachedVolume, env: Env<'_>) -> bool {
    matches!(compare(observed, None, env), Some((_, Comparison::Larger)))
}

/// The check before the call, with a new read of the volume and its instances.
pub fn is_still_needed(grow: &Grow, observed: &AttachedVolume, env: Env<'_>) -> bool {
    matches!(compare(observed, None, env), Some((spec, Comparison::Larger)) if spec == grow.spec)
}

/// Updates the state from EC2's reads, even if the tag is gone. `None` if the tag may now start a modification.
fn follow(
    observed: &AttachedVolume,
    latest: Option<&Modification>,
    state: &ResizeState,
    target: Option<Gib>,
    env: Env<'_>,
) -> Option<ResizePlan> {
    let messages = messages(&observed.id, env);
    let unchanged = || Plan::new(Some(state.clone()));
    let not_made = |next, why: &str| Plan::new(next).update_change(&state.change, ChangeEvent::NotMade(why.to_owned()));
    let Some(volume) = &observed.volume else { return Some(not_made(None, "the volume was deleted")) };
    let reached = match state.progress(volume.spec.size, latest, env.now) {
        Progress::Reached(reached) => reached,
        Progress::Leased => return Some(unchanged().report(messages.attempt_in_progress())),
        Progress::NotRunning => {
            return match (target == Some(state.spec.to), state.is_unconfirmed(env.now)) {
                (false, true) => Some(unchanged().report(messages.resize_unconfirmed(state))),
                (false, false) => Some(not_made(None, "the tag no longer asks for this size").then(Next::Replan)),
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
    let at = |stage| Plan::new(Some(ResizeState { backoff: None, ..state.with_stage(stage) }));
    Some(match (reached, &state.stage) {
        (ModificationState::Modifying, Stage::Modifying) => unchanged().report(wait(messages.resize_modifying(state))),
        (ModificationState::Modifying, _) => at(Stage::Modifying).report(notice(messages.resize_started(state))),
        (ModificationState::Optimizing, Stage::Optimizing) => {
            unchanged().report(wait(messages.resize_optimizing(state)))
        }
        (ModificationState::Optimizing, _) => at(Stage::Optimizing)
            .update_change(&state.change, ChangeEvent::Succeeded)
            .report(notice(messages.resize_optimizing(state))),
        (ModificationState::Completed, _) => Plan::new(None)
            .update_change(&state.change, ChangeEvent::Succeeded)
            .report(notice(messages.resize_completed(state)))
            .resolve(BLOCKED_SUBJECT)
            .then(if target.is_some() { Next::Replan } else { Next::Stop }),
        (ModificationState::Failed(why), _) => at(Stage::Failed { why: why.clone() })
            .report(notice(messages.resize_failed(state, &why).with_change(state.change.clone())))
            .update_change(&state.change, ChangeEvent::FailedLater(why)),
    })
}

/// `None` if no tag asks for a size.
fn compare(observed: &AttachedVolume, latest: Option<&Modification>, env: Env<'_>) -> Option<(ResizeSpec, Comparison)> {
    let volume = observed.volume.as_ref()?;
    let mut spec = desired_size(volume, &observed.instances)?;
    // A modification can show the new size before the volume does.
    let usable = latest.filter(|it| matches!(it.state, ModificationState::Optimizing | ModificationState::Completed));
    spec.from = spec.from.max(usable.and_then(|usable| usable.to).unwrap_or(spec.from));

    let comparison = if spec.to == spec.from {
        Comparison::AtSize
    } else if let Some(protection) = observed.protection() {
        Comparison::Protected(protection)
    } else if spec.to < spec.from {
        Comparison::Smaller
    } else if let Some(largest) = largest_size(&volume.spec.volume_type).filter(|largest| spec.to > *largest) {
        Comparison::OverTypeLimit(largest)
    } else if spec.added_gib() > env.settings.max_gib_added_per_day {
        Comparison::OverDailyLimit
    } else {
        Comparison::Larger
    };
    Some((spec, comparison))
}

fn reason_to_wait(
    observed: &AttachedVolume,
    spec: &ResizeSpec,
    latest: Option<&Modification>,
    state: Option<&ResizeState>,
    env: Env<'_>,
) -> Option<Report> {
    let messages = messages(&observed.id, env);
    if let Some(other) =
        latest.filter(|it| matches!(it.state, ModificationState::Modifying | ModificationState::Optimizing))
    {
        let expected_end = other.started_at.map(|at| at + days(1));
        return Some(Report { expected_end, ..messages.resize_behind_other(spec).into() });
    }
    let state = state?;
    // An event usually means that a person has changed something, so it ends the wait after a rejection.
    let is_event = env.trigger == Trigger::Event && !env.is_dry_run;
    match &state.stage {
        Stage::Failed { why } if env.now < state.retry_at() => Some(messages.resize_failed(state, why).into()),
        _ if is_event => None,
        Stage::Rejected { why } if env.now < state.retry_at() => Some(messages.resize_rejected(state, why).into()),
        _ => None,
    }
}

/// From the API's documentation of `ModifyVolume`. AWS checks the size of any other type.
fn largest_size(volume_type: &str) -> Option<Gib> {
    match volume_type {
        "standard" => Some(Gib(1_024)),
        "gp2" | "io1" | "sc1" | "st1" => Some(Gib(16_384)),
        "gp3" | "gp3a" | "io2" | "io2a" => Some(Gib(65_536)),
        _ => None,
    }
}
