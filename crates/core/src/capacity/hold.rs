//! Plans the `wake` and `sleep` commands for groups that have a schedule, and reports on their holds.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::awake_until::SeenAwakeUntil;
use super::decision::Decision;
use super::guards::check_schedulable;
use super::input::{GroupPlan, Lookup, PlanInput, store};
use super::manual::{check_preconditions, keep_forbids, plan_already_set};
use super::model::{Group, Keep};
use super::policy::tag_error_outcome;
use super::repair::REPAIR_HOLD;
use super::resize::{Hold, Resize, ResizeKind, ScheduleCheckpoint};
use super::schedule::{Calendar, parse_moment};
use super::sleep::{asleep_sizes, sizes_to_save, sleep_resize};
use super::state::{GroupState, SavedSizes};
use super::wake::awake_sizes;
use super::{fix, reason};
use crate::change::{Change, ChangeState};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::plan::Report;
use crate::reason as shared;
use crate::scope::Job;
use crate::settings::Mode;
use crate::tags::{AWAKE_UNTIL, DESIRED, SCHEDULE};
use crate::text::shell_quote;

/// How long before the end of a hold its warning is sent.
const WARNING_TIME: SignedDuration = SignedDuration::from_mins(15);
pub(super) const HOLD_SUBJECT: &str = "hold";

/// When the hold of a `wake` command ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HoldEnd {
    NextClosing,
    At(Timestamp),
    /// A date and a time, in the zone of the group's schedule unless it has an offset.
    Local(String),
}

impl HoldEnd {
    /// `None` if no hold is needed. The end is never before the time until which the nodes stay up anyway: the end of
    /// the `earlier` hold, or the next closing if somebody has started them outside working hours.
    ///
    /// `is_up` says that the nodes run, and that no closing is still to be carried out.
    pub(super) fn resolve(
        &self,
        arn: &str,
        calendar: &Calendar,
        earlier: Option<Timestamp>,
        is_up: bool,
        now: Timestamp,
    ) -> Result<Option<Timestamp>, Box<Outcome>> {
        let (next_closing, existing) = (calendar.next_closing(now), earlier.filter(|until| now < *until));
        let until = match self {
            Self::NextClosing if calendar.schedule.is_stop_only() && existing.is_none() => return Ok(None),
            Self::NextClosing => return Ok(next_closing.max(existing)),
            Self::At(until) => Some(*until),
            Self::Local(text) => parse_moment(text, calendar.schedule.zone()).ok(),
        };
        if until <= Some(now) {
            let message = format!("Nothing was changed: the end of the hold is not after {}.", calendar.show(now));
            let outcome = Outcome::new(Job::Capacity, arn, reason::AWAKE_UNTIL_PASSED, message);
            return Err(Box::new(outcome.with_fix("Give a later time, or use --for.")));
        }
        let was_started = is_up && earlier.is_none() && !calendar.desired_state(now).awake;
        Ok(until.max(existing).max(next_closing.filter(|_| was_started)))
    }
}

/// Restores the saved sizes and holds them. A group that is already up only gets the hold.
pub(super) fn plan_wake_command(input: &PlanInput<'_>, end: &HoldEnd, cause: &str) -> GroupPlan {
    let (live, now, saved) = (input.group.sizes, input.now, input.saved());
    let calendar = match scheduled(input) {
        Ok(calendar) => Some(calendar),
        // The group was put to sleep, and has lost its schedule since.
        Err(_) if saved.is_some() => None,
        Err(outcome) if live.max() == 0 && outcome.fix.is_none() => {
            return input.noop().report(outcome.with_fix(start_command(input)));
        }
        Err(outcome) => return input.noop().report(*outcome),
    };
    let hold = match calendar.map(|calendar| hold_end(input, calendar, end)).transpose() {
        Ok(until) => until.flatten().map(|until| Hold { until, cause: Some(cause.to_owned()) }),
        Err(outcome) => return input.noop().report(*outcome),
    };
    let after = match (saved, &input.policy.desired) {
        (Some(saved), _) => awake_sizes(input.group, saved.min, saved.desired),
        (None, Ok(Some(desired @ 1..))) if live.desired() == 0 => awake_sizes(input.group, 0, *desired),
        (None, _) => live,
    };
    let is_blocked = input.group.keep == Keep::Yes || (input.group.is_kept() && saved.is_none());
    // A hold alone changes nothing in AWS, so it does not have to wait for somebody else's update.
    let needs_resize = after != live || input.state.pending.is_some();
    let obstacle = if is_blocked { Some(keep_forbids(input)) } else { input.check_busy("the wake", now) };
    if let Some(outcome) = obstacle.filter(|_| needs_resize) {
        return input.noop().report(outcome);
    }

    let checkpoint =
        calendar.map(|it| ScheduleCheckpoint { at: now, awake: it.desired_state(now).awake, enforced: true });
    let until = match (calendar, &hold) {
        (Some(calendar), Some(hold)) => format!(" It is held awake until {}.", calendar.show(hold.until)),
        (Some(calendar), None) => format!(" It next sleeps {}.", calendar.when(calendar.next_closing(now))),
        (None, _) => String::new(),
    };
    if after != live {
        let kind = ResizeKind::Wake { checkpoint, restores: saved.is_some() };
        let resize = input.resize(kind, after, &until, cause);
        return input.plan_resize(input.state.clone(), Resize { hold, ..resize }, None);
    }
    let mut state = GroupState { saved: None, due: None, checkpoint, ..input.state.clone() };
    state.extend_hold(hold, now);
    state.decide(Decision::manual(now, None));
    let note = if live.desired() == 0 { "has no saved sizes, and stays at" } else { "is already at" };
    store(state).report(input.outcome(reason::HOLD_SET, format!("The group {note} {live}.{until}")))
}

fn hold_end(input: &PlanInput<'_>, calendar: &Calendar, end: &HoldEnd) -> Result<Option<Timestamp>, Box<Outcome>> {
    let (state, desired) = (input.state, calendar.desired_state(input.now));
    let is_sleep_due = state.checkpoint.is_some_and(|last| last.is_before_closing(desired));
    let is_up = input.group.sizes.desired() > 0 && !is_sleep_due;
    end.resolve(&input.group.arn, calendar, state.hold_until, is_up, input.now)
}

/// For a `wake` command that has left the group at zero. `None` if the group may rest there.
///
/// An autoscaler can start a group whose max is above 0, unless `needs_nodes` says that the command started none.
pub fn left_at_zero(input: &PlanInput<'_>, needs_nodes: bool) -> Option<Outcome> {
    let live = input.group.sizes;
    let is_stuck = live.max() == 0 || (needs_nodes && live.desired() == 0 && input.policy.desired != Ok(Some(0)));
    is_stuck.then(|| {
        let message = format!(
            "The group was not started. It has no saved sizes and no {} above 0, so it stays at {live}.",
            DESIRED.key
        );
        input.outcome(reason::NO_SIZE_TO_WAKE, message).with_fix(start_command(input))
    })
}

fn start_command(input: &PlanInput<'_>) -> Fix {
    let sizes = awake_sizes(input.group, 0, input.state.last_desired.unwrap_or(1));
    Fix::from("To start it:\n") + input.scale_command(sizes)
}

pub(super) fn held_awake(input: &PlanInput<'_>, calendar: &Calendar, until: Timestamp) -> Outcome {
    let cause = input.state.hold_cause.as_deref().unwrap_or("a repair");
    input
        .outcome(reason::HELD_AWAKE, format!("The group is held awake until {}. Cause: {cause}.", calendar.show(until)))
}

/// Whether a hold ends soon, and outside working hours.
pub(super) fn is_warning_due(calendar: &Calendar, until: Timestamp, now: Timestamp) -> bool {
    now < until && until <= now + WARNING_TIME && !calendar.desired_state(until).awake
}

/// The notice that a long hold will soon end with a sleep.
pub(super) fn hold_warning(input: &PlanInput<'_>, calendar: &Calendar) -> Option<Report> {
    let PlanInput { group, state, now, env, .. } = *input;
    let until = state.hold_until.filter(|until| is_warning_due(calendar, *until, now))?;
    // A record without the start of its hold shows only whether a person asked for it.
    let is_long = state.hold_since.map_or(state.hold_cause.is_some(), |since| until > since + REPAIR_HOLD);
    let sleeps = env.settings.mode == Mode::Enforce && group.sizes.desired() > 0;
    (is_long && sleeps).then(|| {
        let message = format!(
            "The group will sleep on {}. Its hold ends then, and its instances are terminated.",
            calendar.show(until)
        );
        let tag =
            input.tag_edit(AWAKE_UNTIL, &(until + SignedDuration::from_hours(2)).strftime("%FT%H:%MZ").to_string());
        let wake = fix::remediator(env, format_args!("wake {} --for 2h", shell_quote(&group.id.to_string())))
            + (Fix::from("\nOr, without the hub's operator, set a tag. ") + tag).only_without_records();
        let outcome = input.outcome(reason::HELD_AWAKE, message).with_fix(Fix::from("To keep it up longer:\n") + wake);
        let outcome = outcome.with_headline(format!("will sleep {}", calendar.when_briefly(Some(until))));
        Report::notice(outcome, HOLD_SUBJECT, until.to_string())
    })
}

/// The history entry of a `wake` command that changed no sizes.
pub fn hold_change(group: &Group, outcome: &Outcome, cause: &str, now: Timestamp) -> Change {
    Change {
        state: ChangeState::Done,
        summary: outcome.message.clone(),
        cause: cause.to_owned(),
        before: json!(group.sizes),
        after: json!(group.sizes),
        ..Change::new(Job::Capacity, &group.arn, "hold", now)
    }
}

/// Ends any hold and puts the group to sleep until its next opening.
pub(super) fn plan_sleep_command(input: &PlanInput<'_>, cause: &str) -> Result<GroupPlan, Lookup> {
    let refuse = |outcome: Outcome| Ok(input.noop().report(outcome));
    let calendar = match scheduled(input) {
        Ok(calendar) => calendar,
        Err(outcome) => return refuse(*outcome),
    };
    if let Some(outcome) = check_preconditions(input) {
        return refuse(outcome);
    }
    let state = GroupState { awake_until: SeenAwakeUntil::overruled(calendar), ..input.state.clone() };
    let (input, calendar) =
        (&PlanInput { state: &state, ..*input }, &Calendar { awake_until: None, ..calendar.clone() });
    if input.group.sizes.desired() == 0 {
        let mut state = state.clone();
        state.end_hold();
        return Ok(plan_already_set(&PlanInput { state: &state, ..*input }, Some(0)));
    }
    if let Some(outcome) = input.check_protection(asleep_sizes(input.group.sizes))? {
        return refuse(outcome);
    }
    let saved = SavedSizes { since: input.now, stopped_manually: true, ..sizes_to_save(input, calendar) };
    let fix = (input.env.settings.mode == Mode::Observe)
        .then(|| "The function is in observe mode, so it will not wake the group. Use `remediator wake`.".to_owned());
    Ok(input.plan_resize(state.clone(), Resize { fix, ..sleep_resize(input, calendar, saved, cause)? }, Some(saved)))
}

/// The group's calendar, or the reason why the commands skip it.
fn scheduled<'a>(input: &PlanInput<'a>) -> Result<&'a Calendar, Box<Outcome>> {
    match (&input.policy.calendar, check_schedulable(input)) {
        (Ok(Some(calendar)), None) => Ok(calendar),
        (Ok(Some(_)), Some(outcome)) => Err(Box::new(outcome)),
        (Err(error), _) => Err(Box::new(tag_error_outcome(error, &input.group.arn))),
        (Ok(None), _) => {
            let message = format!("The group has no {}, so it stays at {}.", SCHEDULE.key, input.group.sizes);
            Err(Box::new(input.outcome(shared::NOT_OPTED_IN, message)))
        }
    }
}
