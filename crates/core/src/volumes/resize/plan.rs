//! The resize planner: first follow a modification that is in progress, then compare the volume with its tags.

use std::rc::Rc;

use super::compare::{Comparison, compare, with_applied_tags};
use super::follow::{ResizePlan, follow};
use super::messages::BLOCKED_SUBJECT;
use super::modify::Modify;
use super::spec::ResizeSpec;
use super::state::{Modification, ResizeState, Stage};
use crate::plan::{Env, Plan, Report, Trigger, Verbosity};
use crate::prices::PriceList;
use crate::quota::QuotaRequest;
use crate::scope::Job;
use crate::time::days;
use crate::volumes::messages::messages;
use crate::volumes::performance::Performance;
use crate::volumes::protection::AttachedVolume;
use crate::write::Write;

#[derive(Clone, Debug)]
pub struct Observed {
    pub volume: AttachedVolume,
    /// It must have been read if [`needs_latest_modification`] is true.
    pub latest: Option<Modification>,
    pub prices: Option<Rc<PriceList>>,
    /// Whether the daily limits have room for the requests that the planner has asked about.
    pub fits_quotas: Option<bool>,
}

impl Observed {
    pub fn new(volume: AttachedVolume, latest: Option<Modification>) -> Self {
        Self { volume, latest, prices: None, fits_quotas: None }
    }
}

pub enum Lookup {
    Prices,
    Quotas(Vec<QuotaRequest>),
}

pub fn plan(all: &Observed, state: Option<&ResizeState>, env: Env<'_>) -> Result<ResizePlan, Lookup> {
    let (observed, latest) = (&all.volume, all.latest.as_ref());
    let state = with_applied_tags(observed, latest, state, env);
    let desired = compare(observed, latest, state.as_ref(), env);
    let wanted = desired.as_ref().filter(|(_, it)| !matches!(it, Comparison::AsTagged | Comparison::Overridden));
    let wanted = wanted.map(|(spec, _)| spec);
    if let Some(plan) = state.as_ref().and_then(|state| follow(observed, latest, state, wanted, env)) {
        return Ok(plan);
    }
    let (plan, messages) = (Plan::new(state), messages(&observed.id, env));
    let Some((spec, comparison)) = desired else { return Ok(plan.resolve(BLOCKED_SUBJECT)) };
    let blocked = |outcome| Report::notice(outcome, BLOCKED_SUBJECT, spec.target());
    Ok(match comparison {
        Comparison::AsTagged => plan
            .report(Report::with_verbosity(messages.resize_not_needed(&spec), Verbosity::TargetedOnly))
            .resolve(BLOCKED_SUBJECT),
        Comparison::Overridden => plan.report(blocked(messages.settings_overridden(observed, &spec))),
        Comparison::Protected(protection) => plan.report(messages.resize_protected(&spec, &protection)),
        Comparison::Smaller => plan.report(blocked(messages.resize_smaller(observed, &spec))),
        Comparison::OverTypeLimit(largest) => {
            plan.report(blocked(messages.resize_over_type_limit(observed, &spec, largest)))
        }
        Comparison::NotAllowed(why) => plan.report(blocked(messages.resize_not_allowed(&spec, &why))),
        Comparison::OverDailyLimit => plan.report(blocked(messages.resize_over_daily_limit(observed, &spec))),
        Comparison::Differs => return start(plan, all, spec, env),
    })
}

/// For a request that EBS allows: checks the cost, the waits and the daily limits.
fn start(plan: ResizePlan, observed: &Observed, mut spec: ResizeSpec, env: Env<'_>) -> Result<ResizePlan, Lookup> {
    let (id, state) = (&observed.volume.id, plan.state.as_ref());
    if spec.performance.is_some() {
        spec = spec.priced(observed.prices.as_ref().ok_or(Lookup::Prices)?);
        let limit = u64::from(env.settings.max_monthly_cost_added_per_day) * 100;
        // A change with no price could cost any amount.
        if spec.price().is_none_or(|price| price.added > limit) {
            let outcome = messages(id, env).resize_over_cost_limit(&spec);
            return Ok(plan.report(Report::notice(outcome, BLOCKED_SUBJECT, spec.target())));
        }
    }
    let wait = reason_to_wait(observed, &spec, state, env);
    let modify = Modify::new(id, spec, state, env);
    let quotas = modify.quota_requests(env);
    Ok(match wait.or_else(|| modify.reason_to_wait(state, Job::Volumes, &id.arn(env.scope), env)) {
        Some(report) => plan.report(report),
        None if quotas.is_empty() || observed.fits_quotas.ok_or(Lookup::Quotas(quotas))? => plan.execute(modify),
        None => modify.over_quota(plan.state, env).with_action_type(),
    })
}

/// Whether the volume would be modified, unless its latest modification or its price shows a reason not to.
pub fn needs_modification(observed: &AttachedVolume, state: Option<&ResizeState>, env: Env<'_>) -> bool {
    matches!(compare(observed, None, state, env), Some((_, Comparison::Differs)))
}

pub fn needs_latest_modification(observed: &AttachedVolume, state: Option<&ResizeState>, env: Env<'_>) -> bool {
    state.is_some_and(|state| state.stage != Stage::Ended)
        || matches!(compare(observed, None, state, env), Some((_, Comparison::Differs | Comparison::Overridden)))
}

/// The check before the call, with a new read of the volume and its instances.
pub fn is_still_needed(modify: &Modify, observed: &AttachedVolume, env: Env<'_>) -> bool {
    let mut planned = modify.spec.clone();
    match &mut planned.performance {
        Some(undo) if undo.undoes.is_some() => {
            let current = observed.volume.as_ref().map(|volume| Performance::of(&volume.spec));
            return current.as_ref() == Some(&undo.from) && observed.protection().is_none();
        }
        Some(change) => change.price = None,
        None => {}
    }
    compare(observed, None, modify.planned_from.as_ref(), env) == Some((planned, Comparison::Differs))
}

fn reason_to_wait(observed: &Observed, spec: &ResizeSpec, state: Option<&ResizeState>, env: Env<'_>) -> Option<Report> {
    let messages = messages(&observed.volume.id, env);
    if let Some(other) = observed.latest.as_ref().filter(|latest| latest.is_running()) {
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
