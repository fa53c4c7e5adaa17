//! Plans the response to a rejected update or a `scale` action.

use jiff::Timestamp;

use super::calls::{ON_TIME, SizeCall};
use super::decision::Decision;
use super::event::{RequestSource, ScaleRequest};
use super::input::{GroupPlan, Lookup, PlanInput, REQUEST_SUBJECT, REQUEST_TTL, report, store};
use super::manual::{impossible, ordered, record_stop, shrink_not_allowed};
use super::policy::{OptIn, tag_error_outcome};
use super::repair::{as_repair, repaired_sizes, size_source};
use super::resize::{Resize, ResizeKind};
use super::sizes::{OrderError, PartialSizes, Sizes};
use super::state::GroupState;
use super::{fix, reason};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::plan::Report;
use crate::reason as shared;
use crate::settings::Mode;
use crate::tags::CAPACITY;
use crate::text::shell_quote;
use crate::time::format_time;

/// One more repair within a day means that something reverts each repair.
const REPAIRS_PER_DAY: usize = 3;

pub(super) fn plan_request(input: &PlanInput<'_>, request: &ScaleRequest) -> Result<GroupPlan, Lookup> {
    // A repeated delivery must not lose what the stored copy has seen.
    let stored = input.state.scale_request.as_ref().filter(|stored| stored.id == request.id);
    let request = stored.unwrap_or(request);
    let mut state = input.state.clone();
    state.scale_request.take_if(|_| stored.is_some());

    let outcome = if let Some(outcome) = check_preconditions(input, request) {
        outcome
    } else if let Some(outcome) = input.check_busy(&format!("the request for {}", request.sizes), request.at) {
        state.scale_request = Some(request.clone());
        return Ok(store(state).report(report(outcome, REQUEST_SUBJECT, &request.id).after_save()));
    } else {
        match target_sizes(input, request)? {
            Ok(after) => return Ok(plan_resize(input, request, after)),
            Err(outcome) => outcome,
        }
    };

    let is_superseded = outcome.reason == reason::REQUEST_SUPERSEDED;
    let is_satisfied_action = outcome.reason == reason::SIZES_ALREADY_SET && request.source == RequestSource::Action;
    if is_satisfied_action && !is_outdated(input, request) {
        state.saved = record_stop(input, request.sizes.desired, request.at).or(state.saved);
        state.decide(Decision::manual(request.at, Some(request.id.clone())));
    } else if is_superseded && (stored.is_some() || held_until(input, request).is_some()) {
        // Remember the request, so that it stays superseded when it is delivered again.
        state.decide(Decision::automatic(request.at, Some(request.id.clone())));
        return Ok(store(state).report(Report::notice(outcome, REQUEST_SUBJECT, &request.id)));
    }
    Ok(store(state).report(report(outcome, REQUEST_SUBJECT, &request.id)))
}

/// For `scan`: a rejection that would be repaired if the group had the tag.
pub(super) fn untagged_rejection(input: &PlanInput<'_>, rejection: &ScaleRequest) -> Option<Outcome> {
    let (group, policy, live, sizes) = (input.group, input.policy, input.group.sizes, rejection.sizes);
    let after = requested_bounds(sizes, live).and_then(|bounds| repaired_sizes(input, bounds)).ok()?;
    let needs_repair = after != live && !sizes.is_accepted(live);
    (needs_repair && policy.opt_in == Ok(OptIn::Absent) && !policy.opted_out && !group.is_kept()).then(|| {
        let message =
            format!("EKS rejected {sizes} at {}, and the group is still at {live}.", format_time(rejection.at));
        let value = if after.desired() < live.desired() { "repair-and-shrink" } else { "repair" };
        input.outcome(reason::REJECTION_UNTAGGED, message).with_fix(scale_or_tag(input, value, after))
    })
}

/// The reasons to refuse a request that need no further read.
fn check_preconditions(input: &PlanInput<'_>, request: &ScaleRequest) -> Option<Outcome> {
    let PlanInput { group, policy, state, now, .. } = *input;
    let (sizes, time) = (request.sizes, format_time(request.at));
    let is_stored = state.scale_request.as_ref().is_some_and(|stored| stored.id == request.id);
    let is_rejection = request.source == RequestSource::Rejection;
    let is_old = now.duration_since(request.at) > REQUEST_TTL;

    Some(if input.is_kept() {
        let message = format!("The request for {sizes} is ignored: the group is protected by remediator:keep.");
        input.outcome(shared::KEPT, message)
    } else if let Err(error) = &policy.opt_in {
        tag_error_outcome(error, &group.arn)
    } else if let (false, Err(error)) = (policy.allows_repair(), &policy.calendar) {
        tag_error_outcome(error, &group.arn)
    } else if !policy.allows_repair() {
        input
            .outcome(shared::NOT_OPTED_IN, format!("No tag allows remediator to apply the request for {sizes}."))
            .with_fix(input.tag_edit(CAPACITY, "repair"))
    } else if state.repairs.iter().any(|repair| repair.request_id == request.id) {
        input.outcome(reason::ALREADY_HANDLED, format!("The rejection of {sizes} at {time} was already repaired."))
    } else if is_old && is_stored {
        let message = format!(
            "A request for sizes has expired. It asked for {sizes} at {time}, and could not be applied within an hour."
        );
        let fix =
            Fix::from("Repeat it when the group is ACTIVE and changes are not paused.\n") + input.inspect_command();
        input.outcome(reason::REQUEST_EXPIRED, message + &input.health()).with_fix(fix)
    } else if is_old {
        input.outcome(reason::REQUEST_TOO_OLD, format!("The request for {sizes} is from {time}, over an hour ago."))
    } else if state.scale_request.as_ref().is_some_and(|stored| stored.at > request.at) {
        superseded(input, request)
    } else if is_rejection && sizes.is_accepted(group.sizes) && sizes.is_accepted(group.shown) {
        let message = format!("The rejected sizes ({sizes}) are in order, so EKS had another reason.");
        input.outcome(reason::SIZES_NOT_AT_FAULT, message)
    } else {
        return None;
    })
}

/// The sizes to set, or the reason to set none.
fn target_sizes(input: &PlanInput<'_>, request: &ScaleRequest) -> Result<Result<Sizes, Outcome>, Lookup> {
    let PlanInput { group, policy, state, now, .. } = *input;
    let (live, sizes, is_rejection) = (group.sizes, request.sizes, request.source == RequestSource::Rejection);
    let target = match is_rejection {
        true => requested_bounds(sizes, live).and_then(|bounds| repaired_sizes(input, bounds)),
        false => ordered(input, sizes),
    };
    if target == Ok(live) {
        return Ok(Err(input.outcome(reason::SIZES_ALREADY_SET, format!("The group is already at {live}."))));
    }
    // A repair that keeps the live desired size does not override a later change of that size.
    let sets_desired = !is_rejection || target.is_ok_and(|after| after.desired() != live.desired());
    let has_changed = |seen: Sizes| seen.bounds() != live.bounds() || (sets_desired && seen != live);
    if is_outdated(input, request)
        || request.sizes_seen.is_some_and(has_changed)
        || input.was_updated_since(request.at, |update| update.sets_bounds || (sets_desired && update.sets_desired))?
    {
        return Ok(Err(superseded(input, request)));
    }
    if let Some(until) = held_until(input, request) {
        let message = format!(
            "A request to stop the group is discarded. It asked for {sizes}, and the group is held awake until {}.",
            format_time(until)
        );
        let sleep = fix::remediator(input.env, format_args!("sleep {}", shell_quote(&group.id.to_string())));
        let fix = Fix::from("Only if the group should sleep now:\n") + sleep;
        return Ok(Err(input.outcome(reason::REQUEST_SUPERSEDED, message).with_fix(fix)));
    }
    let after = match target {
        Ok(after) => after,
        Err(error) => return Ok(Err(impossible(input, sizes, error))),
    };
    // A refused call changes no size, so only CloudTrail shows it.
    let lowers = after.desired() < live.desired();
    if was_seen_late(input, request) || (lowers && now > request.at + ON_TIME) {
        let is_later_decision = |call: &SizeCall| match call.is_refused {
            true => lowers && call.asks_for_nodes(),
            false => !call.is_automatic && (sets_desired || call.sizes.min.or(call.sizes.max).is_some()),
        };
        if input.size_calls(request.at)?.iter().filter(|call| call.at > request.at).any(is_later_decision) {
            return Ok(Err(superseded(input, request)));
        }
    }
    // Only a start from zero with no size given or saved depends on `remediator:desired`.
    let starts = live.desired() == 0 && after.desired() > 0 && (is_rejection || sizes.desired.is_none());

    let refusal = if let (true, None, Err(error)) = (starts, input.saved(), &policy.desired) {
        Some(tag_error_outcome(error, &group.arn))
    } else if after.desired() < live.desired() && policy.opt_in != Ok(OptIn::RepairAndShrink) {
        Some(shrink_not_allowed(input, after).with_fix(scale_or_tag(input, "repair-and-shrink", after)))
    } else if is_rejection && state.recent_repairs(now).filter(|it| !it.ended_by_sleep).count() >= REPAIRS_PER_DAY {
        let message = format!(
            "The sizes were not repaired again. They were repaired {REPAIRS_PER_DAY} times in 24 hours, so something reverts each repair."
        );
        let command = input.scale_command(after);
        let fix =
            Fix::from("Look for a scheduled action or an autoscaler that resets the sizes. Then run:\n") + command;
        Some(input.outcome(reason::TOO_MANY_REPAIRS, message).with_fix(fix))
    } else {
        input.check_node_limit(after).or(input.check_protection(after)?)
    };
    Ok(refusal.map_or(Ok(after), Err))
}

/// The end of the person's hold or `remediator:awake-until` that forbids this request, if it stops the group.
fn held_until(input: &PlanInput<'_>, request: &ScaleRequest) -> Option<Timestamp> {
    let state = input.state;
    let seen = state.awake_until.filter(|seen| !seen.is_ignored).map(|seen| seen.until);
    let tagged = input.policy.calendar().and_then(|calendar| calendar.awake_until);
    let unseen = tagged.filter(|until| state.awake_until.is_none_or(|seen| seen.until != *until));
    let until = state.hold_until.filter(|_| state.hold_cause.is_some()).max(seen).max(unseen);
    let stops = request.source == RequestSource::Action && request.sizes.desired == Some(0);
    until.filter(|until| stops && input.now < *until)
}

/// When the function first read the group's sizes for this request. It can compare the sizes only from then on.
fn sizes_seen_at(input: &PlanInput<'_>, request: &ScaleRequest) -> Timestamp {
    request.sizes_seen_at.unwrap_or(if request.sizes_seen.is_some() { request.at } else { input.now })
}

fn was_seen_late(input: &PlanInput<'_>, request: &ScaleRequest) -> bool {
    sizes_seen_at(input, request) > request.at + ON_TIME
}

/// Whether this request, or a newer decision, was already handled. CloudTrail's times are whole seconds.
fn is_outdated(input: &PlanInput<'_>, request: &ScaleRequest) -> bool {
    let PlanInput { state, .. } = input;
    let is_same_or_newer =
        |last: &Decision| last.request_id.as_ref() == Some(&request.id) || last.at.as_second() > request.at.as_second();
    state.last_decision.as_ref().is_some_and(is_same_or_newer)
        || state.repairs.iter().any(|repair| repair.rejected_at > request.at)
}

fn superseded(input: &PlanInput<'_>, request: &ScaleRequest) -> Outcome {
    let (sizes, time, live) = (request.sizes, format_time(request.at), input.group.sizes);
    let message = format!(
        "A request for sizes is discarded. It asked for {sizes} at {time}, and a later change or request replaced it. \
         The group is at {live}."
    );
    input.outcome(reason::REQUEST_SUPERSEDED, message)
}

/// The bounds that a rejected call asked for. Its desired size is only Terraform's copy of the live one. A bound
/// that the call left out must stay as it is, unless it is a max of 0.
fn requested_bounds(request: PartialSizes, live: Sizes) -> Result<PartialSizes, OrderError> {
    let (min, max) = (request.min.unwrap_or(live.min()), request.max.or((live.max() > 0).then_some(live.max())));
    match request.desired {
        Some(desired) if request.min.is_none() && desired < min => Err(OrderError::DesiredBelowMin { desired, min }),
        Some(desired) if request.max.is_none() && desired > live.max() => {
            Err(OrderError::DesiredAboveMax { desired, max: live.max() })
        }
        _ => Ok(PartialSizes { min: Some(min), desired: None, max }),
    }
}

/// The command that sets these sizes once, and the value of `remediator:capacity` that would allow them.
fn scale_or_tag(input: &PlanInput<'_>, value: &str, after: Sizes) -> Fix {
    let (scale, tag) = (input.scale_command(after), input.tag_edit(CAPACITY, value));
    Fix::from("To make this one change:\n") + scale + "\nTo allow such changes from now on, set a tag. " + tag
}

fn plan_resize(input: &PlanInput<'_>, request: &ScaleRequest, after: Sizes) -> GroupPlan {
    let (live, seen_at) = (input.group.sizes, sizes_seen_at(input, request));
    let waiting = ScaleRequest { sizes_seen: Some(live), sizes_seen_at: Some(seen_at), ..request.clone() };
    let state = GroupState { scale_request: Some(waiting), ..input.state.clone() };
    // A change that terminates no node does not wait for CloudTrail.
    let must_wait = after.desired() < live.desired() && was_seen_late(input, request);
    let wait = input.await_calls(&format!("The late request for {}", request.sizes), seen_at);
    if let Some(outcome) = wait.filter(|_| must_wait && input.env.settings.mode == Mode::Enforce) {
        return store(state).report(Report::from(outcome).after_save());
    }
    let (request_id, decided_at) = (request.id.clone(), Some(request.at));
    if request.source == RequestSource::Action {
        let resize = input.resize(ResizeKind::Scale { request_id: Some(request_id) }, after, "", &request.cause);
        let saves = record_stop(input, Some(after.desired()), request.at);
        return input.plan_resize(state, Resize { decided_at, ..resize }, saves);
    }

    let why = format!(" EKS had rejected {}.{}", request.sizes, size_source(input, after));
    let resize = input.resize(ResizeKind::Repair { request_id, rejected_at: request.at }, after, &why, &request.cause);
    input.plan_resize(state, Resize { decided_at, ..as_repair(input, resize) }, None)
}
