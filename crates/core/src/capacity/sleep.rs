//! Plans a scheduled sleep.

use jiff::{SignedDuration, Timestamp};

use super::calls::{ON_TIME, SizeCall};
use super::cluster::KarpenterMode;
use super::decision::DueTransition;
use super::input::{GUARDED_SUBJECT, GroupPlan, Lookup, PlanInput, SCHEDULE_SUBJECT, report, store};
use super::model::GroupStatus;
use super::reason;
use super::resize::{Resize, ResizeKind, ScheduleCheckpoint};
use super::schedule::Calendar;
use super::sizes::Sizes;
use super::state::{GroupState, SavedSizes};
use super::wake::{SUPERSEDED_SUBJECT, due_transition, is_superseded};
use crate::plan::{Next, Report};
use crate::settings::Mode;
use crate::tags::SCHEDULE;
use crate::text::pluralize;
use crate::time::{days, format_time};

/// A sleep that is later than this has missed sweeps, so it looks for later calls even if the sizes are the same.
const LATE_AFTER: SignedDuration = SignedDuration::from_mins(10);
/// How long before a closing CloudTrail is searched for the call that set the sizes.
const LOOKBACK: SignedDuration = SignedDuration::from_hours(12);
/// The same, after missed sweeps. A longer search is slow, because CloudTrail's rate limit is low.
const LATE_LOOKBACK: SignedDuration = days(7);

/// `state` still has the closing due, and `next` is the checkpoint that records it as handled.
pub(super) fn plan_sleep(
    input: &PlanInput<'_>,
    calendar: &Calendar,
    state: GroupState,
    next: ScheduleCheckpoint,
    since: Option<Timestamp>,
) -> Result<GroupPlan, Lookup> {
    let (live, due) = (input.group.sizes, due_sleep(input, since));
    let waiting = GroupState { due: Some(due), last_sizes: input.state.last_sizes, ..state.clone() };
    let mut handled = GroupState { checkpoint: Some(next), ..state };
    handled.end_hold();

    if let Some(outcome) = input.check_busy("its sleep", due.at) {
        return Ok(store(waiting).report(report(outcome, SCHEDULE_SUBJECT, "")));
    }
    if live.desired() == 0 {
        if let Some(saved) = &mut handled.saved {
            (saved.unconfirmed, saved.stopped_manually, saved.woken_externally) = (false, false, false);
        }
        return Ok(store(handled));
    }
    // The sleep is not stored as due, so that a change of sizes during the wait is judged by who made it.
    if let Some(until) = input.observed.drain_until {
        let message =
            format!("The group sleeps when Karpenter's nodes are drained, at {} at the latest.", format_time(until));
        return Ok(input.noop().report(input.outcome(reason::KARPENTER_WAITING, message)));
    }
    // Store the sizes now, so that a later change is noticed even if one of the next reads keeps failing.
    if input.state.due != Some(due) && input.env.settings.mode == Mode::Enforce {
        return Ok(store(waiting).then(Next::Replan));
    }
    let later = later_decision(input, due)?;
    if later == LaterDecision::Made {
        handled.kept_up_at = Some(input.now);
        handled.saved = handled.saved.filter(|saved| !saved.unconfirmed);
        handled.saved.iter_mut().for_each(|saved| saved.woken_externally = true);
        let message = format!(
            "A sleep is cancelled. It was due at {}, and somebody set or requested sizes after that. The group is at {live}, and next sleeps {}.",
            format_time(due.at),
            calendar.when(calendar.next_closing(input.now))
        );
        let outcome = input.outcome(reason::REQUEST_SUPERSEDED, message);
        return Ok(store(handled).report(Report::notice(outcome, SUPERSEDED_SUBJECT, due.at.to_string())));
    }
    let wait = due.change_found_at.filter(|_| later == LaterDecision::Unknown);
    if let Some(outcome) = wait.and_then(|found_at| input.await_calls("The sleep", found_at)) {
        return Ok(store(waiting).report(outcome));
    }
    if let Some(outcome) = input.check_protection(asleep_sizes(live))? {
        // Only a sleep resolves this subject, so the notice is not repeated at each closing.
        return Ok(store(waiting).report(report(outcome, GUARDED_SUBJECT, "")));
    }
    let saved = sizes_to_save(input, calendar);
    let resize = sleep_resize(input, calendar, saved, SCHEDULE.key)?;
    Ok(input.plan_resize(waiting, Resize { decided_at: Some(due.at), ..resize }, Some(saved)))
}

/// The due sleep, which records whether the sizes have changed at an unknown time since the last sweep.
fn due_sleep(input: &PlanInput<'_>, since: Option<Timestamp>) -> DueTransition {
    let (due, live) = (due_transition(input, false, since), input.group.sizes);
    let earlier = input.state.due.filter(|earlier| !earlier.wakes && earlier.at == due.at);
    let compared = match earlier.and_then(|earlier| earlier.sizes_seen) {
        None => input.state.last_sizes.map(|last| last.sizes).filter(|_| input.now > due.at + ON_TIME),
        // An autoscaler that goes on changing the sizes during the wait must not cancel the sleep.
        seen => seen.filter(|_| due.change_found_at.is_some()),
    };
    match compared.filter(|seen| seen.nodes() != live.nodes() && input.group.status == GroupStatus::Ready) {
        Some(_) => DueTransition { sizes_seen: Some(live), change_found_at: Some(input.now), ..due },
        None => due,
    }
}

/// Whether somebody has chosen the number of nodes since the sleep became due.
#[derive(Clone, Copy, PartialEq, Eq)]
enum LaterDecision {
    Made,
    NotMade,
    /// The sizes have changed, and CloudTrail shows no call that set them.
    Unknown,
}

fn later_decision(input: &PlanInput<'_>, due: DueTransition) -> Result<LaterDecision, Lookup> {
    if is_superseded(input, due) {
        return Ok(LaterDecision::Made);
    }
    let is_late = input.now.duration_since(due.at) > LATE_AFTER;
    if !is_late && due.change_found_at.is_none() {
        return Ok(LaterDecision::NotMade);
    }
    if input.was_updated_since(due.at, |it| it.sets_bounds || it.sets_desired)? {
        return Ok(LaterDecision::Made);
    }
    // In observe mode a sleep stays due all night, and is never made.
    if input.env.settings.mode != Mode::Enforce {
        return Ok(LaterDecision::NotMade);
    }
    let last = input.state.last_sizes.filter(|_| due.change_found_at.is_some());
    let lookback = if due.change_found_at > Some(due.at + LATE_AFTER) { LATE_LOOKBACK } else { LOOKBACK };
    let calls = input.size_calls(last.map_or(due.at, |last| last.since.clamp(due.at - lookback, due.at)))?;
    let (live, has_min_changed) = (input.group.sizes, last.is_some_and(|it| it.sizes.min() != input.group.sizes.min()));
    let sets_live_sizes = |call: &SizeCall| {
        call.sizes.desired == Some(live.desired()) && call.sizes.min.map_or(!has_min_changed, |min| min == live.min())
    };
    Ok(if calls.iter().any(|call| call.at > due.at && call.asks_for_nodes()) {
        LaterDecision::Made
    } else if due.change_found_at.is_none() || calls.iter().rfind(|call| !call.is_refused).is_some_and(sets_live_sizes)
    {
        LaterDecision::NotMade
    } else {
        LaterDecision::Unknown
    })
}

pub(super) fn asleep_sizes(live: Sizes) -> Sizes {
    Sizes::around(0, 0, live.max())
}

/// The live sizes. If the sizes from an earlier sleep were never restored, a smaller size since does not replace them.
pub(super) fn sizes_to_save(input: &PlanInput<'_>, calendar: &Calendar) -> SavedSizes {
    let (live, wake_at, slept_at) = (input.group.sizes, calendar.next_opening(input.now), Some(input.now));
    let unrestored = input.saved().filter(|saved| !saved.stopped_manually && !calendar.schedule.is_stop_only());
    let Some(earlier) = unrestored else { return SavedSizes { wake_at, slept_at, ..SavedSizes::of(live, input.now) } };
    // During a repair's hold, the live min is the one that Terraform applied.
    let is_held = input.state.hold_until.is_some();
    let min = if is_held && live.min() > 0 { live.min() } else { earlier.min.max(live.min()) };
    let desired = earlier.desired.max(if is_held { min } else { live.desired() });
    SavedSizes { min, desired, wake_at, slept_at, ..earlier }
}

pub(super) fn sleep_resize(
    input: &PlanInput<'_>,
    calendar: &Calendar,
    saved: SavedSizes,
    cause: &str,
) -> Result<Resize, Lookup> {
    let nodes = pluralize(saved.desired as usize, "node");
    let mut why = if calendar.schedule.is_stop_only() {
        format!(" The group sleeps until it is started. `remediator wake` restores {nodes}.")
    } else {
        format!(" The group sleeps, and wakes with {nodes} {}.", calendar.when(saved.wake_at))
    };
    // A drain comes first, and has its own outcomes.
    if input.group.id.is_nodegroup() && KarpenterMode::of(&input.group.cluster_tags) != Ok(KarpenterMode::Drain) {
        let nodes = input.observed.cluster_nodes.ok_or(Lookup::ClusterNodes)?;
        why += &nodes.describe(&input.group.cluster_tags, input.env.settings);
    }
    Ok(input.resize(ResizeKind::Sleep, asleep_sizes(input.group.sizes), &why, cause))
}
