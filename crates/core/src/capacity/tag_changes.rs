//! Compares a group's schedule tags with those of the last sweep.

use super::awake_until::SeenAwakeUntil;
use super::explain::next_sleep;
use super::input::PlanInput;
use super::model::GroupId;
use super::resize::Hold;
use super::schedule::Calendar;
use super::state::GroupState;
use super::{fix, reason};
use crate::fix::Fix;
use crate::plan::Report;
use crate::settings::Mode;
use crate::tags::{AWAKE_UNTIL, SCHEDULE};
use crate::text::shell_quote;

const NEW_SCHEDULE_SUBJECT: &str = "new-schedule";
const AWAKE_UNTIL_SUBJECT: &str = "awake-until";

/// Returns the calendar to follow, the state that has seen the tags, and the reports of what changed.
pub(super) fn track_tags(input: &PlanInput<'_>, calendar: &Calendar) -> (Calendar, GroupState, Vec<Report>) {
    let (mut calendar, mut state) = (calendar.clone(), input.state.clone());
    let awake_until = track_awake_until(input, &mut calendar, &mut state);
    if input.is_kept() {
        return (
            calendar,
            state,
            Vec::from_iter(awake_until.filter(|it| it.outcome.reason != reason::AWAKE_UNTIL_PASSED)),
        );
    }
    let schedule = track_schedule(input, &calendar, &mut state);
    (calendar, state, schedule.into_iter().chain(awake_until).collect())
}

/// A new or edited schedule starts without a checkpoint, so the group first sleeps at the next closing.
fn track_schedule(input: &PlanInput<'_>, calendar: &Calendar, state: &mut GroupState) -> Option<Report> {
    let id = calendar.id();
    let is_new = match state.schedule_id.replace(id.clone()) {
        Some(earlier) if earlier != id => false,
        None if state.checkpoint.is_none() && state.saved.is_none() => true,
        _ => return None,
    };
    state.checkpoint = None;
    state.saved.iter_mut().for_each(|saved| saved.wake_at = None);

    let source = match &input.group.id {
        GroupId::Nodegroup { cluster, .. } if input.group.inherits(SCHEDULE) => format!("its cluster {cluster}"),
        _ => "the group itself".to_owned(),
    };
    let (headline, next) = next_transitions(input, calendar, is_new);
    let message = format!(
        "{next} It has {} schedule, from a tag on {source}, and is at {}.",
        if is_new { "a new" } else { "an edited" },
        input.group.sizes,
    );
    // A preview stores nothing, so every schedule would be new to it. `scan` has a table of schedules instead.
    (!input.env.is_dry_run).then(|| {
        Report::notice(input.outcome(reason::SCHEDULE_FOUND, message).with_headline(headline), NEW_SCHEDULE_SUBJECT, id)
    })
}

/// What the schedule does next, for the subject and for the message. A group that is at zero wakes before it can sleep.
fn next_transitions(input: &PlanInput<'_>, calendar: &Calendar, is_new: bool) -> (String, String) {
    let will = if input.env.settings.mode == Mode::Enforce { "will" } else { "in enforce mode would" };
    let (sleep, now) = (next_sleep(input, calendar), input.now);
    let at = |verb: &str, time| {
        (
            format!("{will} {verb} {}", calendar.when_briefly(time)),
            format!("The group {will} {verb} {}.", calendar.when(time)),
        )
    };
    let plain = |predicate: &str| (predicate.to_owned(), format!("The group {predicate}."));
    let sleeps = at(if is_new { "first sleep" } else { "next sleep" }, sleep);
    let can_wake = input.saved().is_some() || matches!(input.policy.desired, Ok(Some(1..)));
    let is_stopped_for_today = input
        .saved()
        .is_some_and(|saved| saved.stopped_manually && calendar.desired_state(now).since <= Some(saved.since));
    match (input.group.sizes.desired() > 0, calendar.schedule.is_stop_only()) {
        (true, true) => sleeps,
        (true, false) => {
            let wakes = calendar.when(calendar.next_opening(sleep.unwrap_or(now)));
            (sleeps.0, format!("{} It then wakes {wakes}.", sleeps.1))
        }
        (false, false) if can_wake && calendar.desired_state(now).awake && !is_stopped_for_today => {
            plain(&format!("{will} wake now"))
        }
        (false, false) if can_wake => at("next wake", calendar.next_opening(now)),
        (false, _) => plain("stays at zero until it is started"),
    }
}

fn track_awake_until(input: &PlanInput<'_>, calendar: &mut Calendar, state: &mut GroupState) -> Option<Report> {
    let (now, key, value) = (input.now, AWAKE_UNTIL.key, calendar.awake_until);
    let edit = SeenAwakeUntil::track(&mut state.awake_until, calendar, now)?;
    for saved in state.saved.iter_mut() {
        saved.wake_at = None;
        saved.stopped_manually &= !edit.ends_manual_stop;
    }
    let name = shell_quote(&input.group.id.to_string());

    let (outcome, time) = if let Some(until) = edit.hold_until {
        state.extend_hold(Some(Hold { until, cause: Some(format!("{key} was removed or shortened")) }), now);
        let message = format!(
            "{key} was removed or shortened early. A Terraform apply does that. The group does not sleep before {}.",
            calendar.show(until)
        );
        let sleep = fix::remediator(input.env, format_args!("sleep {name}"));
        let fix = Fix::from("Only if the group should sleep now:\n") + sleep;
        (input.outcome(reason::AWAKE_UNTIL_REMOVED, message).with_fix(fix), until)
    } else {
        let until = value.filter(|until| *until <= now)?;
        let message = format!("{key} is in the past, and has no effect. It is {}.", calendar.show(until));
        let wake = fix::remediator(input.env, format_args!("wake {name} --for 4h"));
        let fix = Fix::from("Remove the tag. To keep the group up now:\n") + wake;
        (input.outcome(reason::AWAKE_UNTIL_PASSED, message).with_fix(fix), until)
    };
    Some(Report::notice(outcome, AWAKE_UNTIL_SUBJECT, time.to_string()))
}
