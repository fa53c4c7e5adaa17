//! Describes a group for which nothing is due: for `explain`, `scan` and `resume`.

use jiff::Timestamp;
use serde::Serialize;

use super::guards::check_schedulable;
use super::input::{PlanInput, REQUEST_TTL};
use super::reason;
use super::schedule::{Calendar, suggest};
use super::sizes::Sizes;
use super::state::{GroupState, SavedSizes};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::reason as shared;
use crate::scope::Job;
use crate::settings::Mode;
use crate::tags::{CAPACITY, SCHEDULE};
use crate::time::format_time;

pub fn explain_idle(input: &PlanInput<'_>) -> Outcome {
    let PlanInput { group, policy, now, .. } = *input;
    let live = group.sizes;
    let mode = if input.env.settings.mode == Mode::Observe { " In observe mode this is only reported." } else { "" };
    match (calendar(input), group.owner()) {
        _ if input.is_kept() => {
            input.outcome(shared::KEPT, format!("The group stays at {live}: it is protected by remediator:keep."))
        }
        (Some(calendar), _) => {
            let sleeps = calendar.when(next_sleep(input, &calendar));
            let wakes = if calendar.schedule.is_stop_only() {
                "only when it is started".to_owned()
            } else {
                calendar
                    .when(calendar.next_opening(next_sleep(input, &calendar).filter(|_| is_up(input)).unwrap_or(now)))
            };
            let next = match input.saved() {
                _ if is_up(input) => format!("It next sleeps {sleeps}, and then wakes {wakes}."),
                Some(SavedSizes { min, desired, .. }) => {
                    format!("It wakes to min {min} and desired {desired} {wakes}.")
                }
                None if matches!(policy.desired, Ok(Some(1..))) => {
                    format!("It starts from remediator:desired {wakes}.")
                }
                None => "It has no saved sizes, so no opening starts it.".to_owned(),
            };
            input.outcome(reason::ON_SCHEDULE, format!("The group is at {live}. {next}{mode}"))
        }
        _ if policy.allows_repair() => {
            let message =
                format!("The group is at {live}. If EKS rejects an update for its sizes, it is repaired.{mode}");
            input.outcome(reason::NO_REJECTION, message)
        }
        (_, Some(owner)) => input.outcome(shared::NOT_OPTED_IN, format!("The node group {owner} sets its sizes.")),
        _ if group.is_control_plane() => input
            .outcome(shared::NOT_OPTED_IN, format!("The group is at {live}. A kops control plane is never resized.")),
        _ => {
            let fix = if group.id.is_nodegroup() {
                input.tag_edit(CAPACITY, CAPACITY.example)
            } else {
                let edit = input.tag_edit(SCHEDULE, suggest::SCHEDULE_FORM);
                Fix::from("If its instances may be terminated outside working hours, give it a schedule. ") + edit
            };
            let message = format!("The group is at {live}, and no tag allows remediator to change its sizes.");
            input.outcome(shared::NOT_OPTED_IN, message).with_fix(fix)
        }
    }
}

/// The calendar that the function follows for this group.
fn calendar(input: &PlanInput<'_>) -> Option<Calendar> {
    let mut calendar = input.policy.calendar().filter(|_| check_schedulable(input).is_none())?.clone();
    calendar.awake_until.take_if(|until| input.state.awake_until.is_some_and(|it| it.is_ignored && it.until == *until));
    Some(calendar)
}

fn is_up(input: &PlanInput<'_>) -> bool {
    input.group.sizes.desired() > 0
}

/// The end of a hold if that is outside working hours, or else the next closing.
pub(super) fn next_sleep(input: &PlanInput<'_>, calendar: &Calendar) -> Option<Timestamp> {
    match input.state.hold_until.filter(|until| input.now < *until) {
        Some(until) if !calendar.desired_state(until).awake => Some(until),
        hold => calendar.next_closing(hold.unwrap_or(input.now)),
    }
}

/// A row of the table of scheduled groups in `scan`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScheduledGroup {
    pub arn: String,
    pub name: String,
    pub sizes: Sizes,
    /// `cluster` or `group`.
    pub tag_source: &'static str,
    pub next_change: Option<NextChange>,
    /// Absent for a stop-only schedule.
    pub hours_asleep_per_week: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NextChange {
    /// `sleep` or `wake`.
    pub action: &'static str,
    pub at: Timestamp,
    /// The same time in the schedule's zone.
    pub local_time: String,
}

impl ScheduledGroup {
    /// `None` if the group follows no schedule.
    pub fn of(input: &PlanInput<'_>) -> Option<Self> {
        let (group, calendar) = (input.group, calendar(input)?);
        let can_wake = input.saved().is_some() || matches!(input.policy.desired, Ok(Some(1..)));
        let next = match is_up(input) {
            _ if input.is_kept() => None,
            true => next_sleep(input, &calendar).map(|at| ("sleep", at)),
            false if can_wake => input
                .state
                .wake_due_since(input.now)
                .or_else(|| calendar.next_opening(input.now))
                .map(|at| ("wake", at)),
            false => None,
        };
        Some(Self {
            arn: group.arn.clone(),
            name: group.id.to_string(),
            sizes: group.sizes,
            tag_source: if group.inherits(SCHEDULE) { "cluster" } else { "group" },
            next_change: next.map(|(action, at)| NextChange { action, at, local_time: calendar.show(at) }),
            hours_asleep_per_week: calendar.schedule.hours_asleep(),
        })
    }
}

/// The stored request and the due transition of a group, which the next sweep will apply.
pub fn waiting_changes(arn: &str, state: &GroupState, now: Timestamp) -> Vec<Outcome> {
    let request = state.scale_request.as_ref().filter(|request| now.duration_since(request.at) <= REQUEST_TTL);
    let request =
        request.map(|it| format!("A request for {} has been waiting since {}.", it.sizes, format_time(it.at)));
    let transition = state.due.map(|due| {
        format!("A {} has been due since {}.", if due.wakes { "wake" } else { "sleep" }, format_time(due.at))
    });
    let outcome = |what: String| {
        let message = format!("{what} The next sweep applies it, unless somebody has changed the sizes since.");
        Outcome::new(Job::Capacity, arn, reason::CHANGE_WAITING, message)
    };
    request.into_iter().chain(transition).map(outcome).collect()
}
