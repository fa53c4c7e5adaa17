//! Plans a group's schedule: whether it sleeps or wakes now. Each transition is acted on once, even if it is late.

use jiff::SignedDuration;

use super::autoscaler::restarted_after;
use super::decision::SeenSizes;
use super::guards::check_schedulable;
use super::hold::{held_awake, hold_warning};
use super::input::{GroupPlan, Lookup, PlanInput, SCHEDULE_SUBJECT, report, store};
use super::model::GroupStatus;
use super::reason;
use super::resize::ScheduleCheckpoint;
use super::schedule::{Calendar, DesiredState};
use super::sleep::plan_sleep;
use super::state::GroupState;
use super::tag_changes::track_tags;
use super::wake::{plan_first_start, plan_wake};
use crate::plan::Next;
use crate::settings::Mode;

pub(super) fn plan_schedule(input: &PlanInput<'_>) -> Result<GroupPlan, Lookup> {
    let refusal = input.policy.calendar().and_then(|_| check_schedulable(input));
    let plan = match (input.policy.calendar().filter(|_| refusal.is_none()), input.saved()) {
        (Some(calendar), _) => {
            let (calendar, state, reports) = track_tags(input, calendar);
            let mut plan = SchedulePlanner::new(&PlanInput { state: &state, ..*input }, &calendar).plan()?;
            plan.reports.splice(..0, reports);
            plan
        }
        (None, Some(saved)) => {
            let state = GroupState { due: input.state.due, ..input.state.without_schedule(input.now) };
            plan_wake(&PlanInput { state: &state, ..*input }, saved, None, None, "The group has no valid schedule.")
        }
        (None, None) => {
            let plan = store(GroupState { saved: None, ..input.state.without_schedule(input.now) });
            refusal.into_iter().fold(plan, |plan, outcome| plan.report(report(outcome, SCHEDULE_SUBJECT, "")))
        }
    };
    let is_quiet = plan.reports.is_empty() && plan.next == Next::Stop;
    Ok(if is_quiet { plan.resolve(SCHEDULE_SUBJECT) } else { plan })
}

/// In observe mode, stores that the schedule is not enforced, so that a return to enforce mode makes no overdue sleep.
pub(super) fn plan_end_of_enforcement(input: &PlanInput<'_>) -> Option<GroupPlan> {
    let last = input.state.checkpoint.filter(|last| last.enforced && input.env.settings.mode == Mode::Observe)?;
    let checkpoint = Some(ScheduleCheckpoint { enforced: false, ..last });
    Some(store(GroupState { checkpoint, ..input.state.clone() }).then(Next::Replan))
}

struct SchedulePlanner<'a> {
    input: &'a PlanInput<'a>,
    calendar: &'a Calendar,
    desired: DesiredState,
    /// `None` if the schedule is new, edited or newly enforced.
    last: Option<ScheduleCheckpoint>,
    /// The checkpoint that says that the latest transition has been acted on.
    next: ScheduleCheckpoint,
}

impl<'a> SchedulePlanner<'a> {
    fn new(input: &'a PlanInput<'a>, calendar: &'a Calendar) -> Self {
        let desired = calendar.desired_state(input.now);
        let enforced = input.env.settings.mode == Mode::Enforce;
        let last = input.state.checkpoint.filter(|last| last.enforced || !enforced);
        // A closing that `awake-until` has postponed is still due afterwards, so the checkpoint stays before it.
        let at = desired.postponed_stop.map_or(input.now, |closing| closing - SignedDuration::from_secs(1));
        let next = ScheduleCheckpoint { at, awake: desired.awake, enforced };
        Self { input, calendar, desired, last, next }
    }

    fn plan(&self) -> Result<GroupPlan, Lookup> {
        let Self { input, desired, next, .. } = *self;
        match input.saved() {
            Some(saved) if desired.awake && (!saved.stopped_manually || desired.since > Some(saved.since)) => {
                Ok(plan_wake(input, saved, Some(next), desired.since, "The schedule wakes the group."))
            }
            _ if input.is_kept() => Ok(store(input.state.without_schedule(input.now))),
            _ if restarted_after(input).is_some() => {
                let message = format!(
                    "The group was set to {} just after its sleep. If CloudTrail shows that Cluster Autoscaler did that, \
                     and the rest of the cluster is asleep, the group is set to zero once more.",
                    input.group.sizes
                );
                Ok(input.noop().report(input.outcome(reason::RESTARTED_AFTER_SLEEP, message)))
            }
            _ if desired.awake => {
                Ok(hold_warning(input, self.calendar).into_iter().fold(self.plan_working_hours(), GroupPlan::report))
            }
            _ => self.plan_off_hours(),
        }
    }

    /// The state with this checkpoint, when no transition is due.
    fn state(&self, checkpoint: Option<ScheduleCheckpoint>) -> GroupState {
        let mut state = GroupState { checkpoint, due: None, ..self.input.state.clone() };
        let (group, now) = (self.input.group, self.input.now);
        // EKS raises the sizes of a busy node group during a version update.
        if group.status == GroupStatus::Ready && state.last_sizes.is_none_or(|last| last.sizes != group.sizes) {
            state.last_sizes = Some(SeenSizes { sizes: group.sizes, since: now });
        }
        if let Some(saved) = state.saved.as_mut().filter(|saved| saved.wake_at <= Some(self.input.now)) {
            saved.wake_at = self.calendar.next_opening(self.input.now);
        }
        state
    }

    /// Working hours, when no saved sizes are due to be restored.
    fn plan_working_hours(&self) -> GroupPlan {
        let Self { input, desired, last, next, .. } = *self;
        let is_up = input.group.sizes.desired() > 0;
        let mut state = self.state(last);
        // The group was started again after a stop, so the next closing saves its new sizes.
        if state.saved.take_if(|_| is_up).is_some_and(|saved| !saved.unconfirmed) {
            state.kept_up_at = Some(input.now);
        }
        state.drop_ended_hold(input.now);
        if last.is_some_and(|last| last.awake && desired.since <= Some(last.at)) {
            store(state)
        } else if is_up || state.saved.is_some() {
            store(GroupState { checkpoint: Some(next), ..state })
        } else {
            plan_first_start(input, state, next, desired.since)
        }
    }

    fn plan_off_hours(&self) -> Result<GroupPlan, Lookup> {
        let Self { input, calendar, desired, last, next } = *self;
        let (live, hold, checkpoint) = (input.group.sizes, input.state.hold_until, last.or(Some(next)));
        if let Some(until) = hold.filter(|until| input.now < *until) {
            let held = hold_warning(input, calendar).unwrap_or_else(|| held_awake(input, calendar, until).into());
            let plan = store(self.state(checkpoint));
            return Ok(if live.desired() > 0 { plan.report(held) } else { plan });
        }
        let has_closed = last.is_some_and(|last| last.is_before_closing(desired));
        // Like a closing, the end of a hold is ignored if it came before the schedule was set or enforced.
        if has_closed || (hold.is_some() && last.is_some()) {
            return plan_sleep(input, calendar, self.state(last), next, hold.max(desired.since));
        }

        let mut state = self.state(checkpoint);
        state.end_hold();
        let next_sleep = || calendar.when(calendar.next_closing(input.now));
        let outcome = match state.saved.as_mut().filter(|saved| !saved.unconfirmed) {
            _ if live.desired() == 0 => None,
            Some(saved) if saved.woken_externally => None,
            Some(saved) => {
                saved.woken_externally = true;
                let message =
                    format!("Somebody started the sleeping group. It is at {live}. It next sleeps {}.", next_sleep());
                Some(input.outcome(reason::WOKEN_BY_OTHERS, message))
            }
            None => {
                let message = format!("The group is at {live} outside working hours. It next sleeps {}.", next_sleep());
                Some(input.outcome(reason::AWAITING_CLOSING, message))
            }
        };
        // A group with a stop-only schedule is expected to be started by others, at any time.
        let outcome = outcome.filter(|_| !calendar.schedule.is_stop_only());
        Ok(outcome.into_iter().fold(store(state), |plan, outcome| plan.report(report(outcome, SCHEDULE_SUBJECT, ""))))
    }
}
