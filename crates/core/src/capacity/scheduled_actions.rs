//! What is wrong with a group's Auto Scaling scheduled actions.

use jiff::Timestamp;

use super::input::PlanInput;
use super::reason;
use super::schedule::{cron, suggest};
use super::sizes::PartialSizes;
use crate::command;
use crate::fix::Fix;

use crate::ids::AsgName;
use crate::outcome::Outcome;
use crate::tags::{DESIRED, SCHEDULE};
use crate::text;

/// An Auto Scaling scheduled action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduledAction {
    pub asg: AsgName,
    pub name: String,
    pub sizes: PartialSizes,
    /// A cron expression. Without one, the action runs once, at `start`.
    pub recurrence: Option<String>,
    pub zone: Option<String>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl ScheduledAction {
    fn will_run(&self, now: Timestamp) -> bool {
        if self.recurrence.is_some() { self.end } else { self.start }.is_none_or(|last| last > now)
    }

    pub fn stops(&self) -> bool {
        self.sizes.desired == Some(0) || self.sizes.max == Some(0)
    }

    pub fn starts(&self) -> bool {
        self.sizes.desired > Some(0) || self.sizes.min > Some(0)
    }

    /// Whether this action starts a group that `stop` has stopped.
    pub fn undoes(&self, stop: &Self) -> bool {
        self.starts() && (self.recurrence.is_some() || (stop.recurrence.is_none() && self.start > stop.start))
    }
}

pub(super) fn findings(input: &PlanInput<'_>, actions: &[ScheduledAction]) -> Vec<Outcome> {
    let PlanInput { group, policy, now, .. } = *input;
    if group.is_kept() || policy.opted_out || group.owner().is_some() {
        return Vec::new();
    }
    let actions: Vec<_> = actions.iter().filter(|action| action.will_run(now)).collect();
    if policy.calendar().is_some() && !group.is_control_plane() {
        return Vec::from_iter(conflict(input, &actions));
    }
    stop_without_start(input, &actions).into_iter().chain(breaks_apply(input, &actions)).collect()
}

fn conflict(input: &PlanInput<'_>, actions: &[&ScheduledAction]) -> Option<Outcome> {
    let deletion = deletion(input, actions)?;
    let message = format!(
        "The group has both a schedule and scheduled actions. {} and these actions set its sizes: {}.",
        SCHEDULE.key,
        names(actions)
    );
    let same = equivalent(actions).map(|tag| format!("\nThe actions are equivalent to this schedule: {tag}"));
    let fix = Fix::from("To keep only the schedule, ") + deletion + same.unwrap_or_default();
    Some(input.outcome(reason::SCHEDULE_CONFLICT, message).with_fix(fix))
}

fn stop_without_start(input: &PlanInput<'_>, actions: &[&ScheduledAction]) -> Option<Outcome> {
    let (id, live) = (&input.group.id, input.group.sizes);
    let lacks_start = |stop: &&ScheduledAction| stop.stops() && !actions.iter().any(|start| start.undoes(stop));
    let stops: Vec<_> = actions.iter().copied().filter(lacks_start).collect();
    let is_left_stopped = id.is_nodegroup() && live.max() == 0 && !actions.iter().any(|action| action.starts());
    let message = if !stops.is_empty() {
        format!(
            "A scheduled action stops the group, and none starts it. The action is {}, and the group is at {live}.",
            names(&stops)
        )
    } else if input.env.is_dry_run && is_left_stopped {
        format!("The group is stopped at {live}, and no scheduled action starts it.")
    } else {
        return None;
    };
    let outcome = input.outcome(reason::STOP_WITHOUT_START, message);
    if input.group.is_control_plane() {
        let fix = Fix::from("A kops control plane must stay at size 1. To keep it up, ") + deletion(input, &stops)?;
        return Some(outcome.with_fix(fix));
    }
    let mut lines = vec![match equivalent(actions) {
        Some(tag) => {
            Fix::from(
                "Add a start action, or replace the stop with this schedule. It stops the group at the same times and \
                 saves its sizes, which `remediator wake` restores. ",
            ) + input.tag_edit(SCHEDULE, &tag)
        }
        None => {
            Fix::from("Add a start action, or a schedule with the group's working hours. ")
                + input.tag_edit(SCHEDULE, suggest::SCHEDULE_FORM)
        }
    }];
    lines.extend(
        (live.desired() == 0).then(|| format!("Also set {} on this group, for its first start.", DESIRED.key).into()),
    );
    lines.extend(deletion(input, actions).map(|deletion| Fix::from("When the schedule is in place, ") + deletion));
    Some(outcome.with_fix(Fix::lines(lines)))
}

fn breaks_apply(input: &PlanInput<'_>, actions: &[&ScheduledAction]) -> Option<Outcome> {
    let live = Some(input.group.sizes).filter(|_| input.group.id.is_nodegroup())?;
    // Terraform's bounds are not in AWS, so use the live bounds and the min that a start action sets.
    let min = actions.iter().filter_map(|action| action.sizes.min).fold(live.min(), u32::max);
    let max = if live.max() >= min.max(1) { live.max() } else { u32::MAX };
    let (action, bound) = actions.iter().find_map(|action| {
        // An action with no desired size still moves it into the bounds that the action sets.
        let PartialSizes { min: low, desired, max: high } = action.sizes;
        if desired.or(low).is_some_and(|least| least > max) {
            return Some((action, format!("max_size = {max}")));
        }
        desired.or(high).is_some_and(|most| most < min).then(|| (action, format!("min_size = {min}")))
    })?;
    let message = format!(
        "A scheduled action will make Terraform applies fail. The action {} sets {} without EKS. After it, EKS rejects a Terraform apply that has {bound}.",
        text::json_quote(&action.name),
        action.sizes,
    );
    let fix = match equivalent(actions).zip(deletion(input, actions)) {
        Some((tag, deletion)) => {
            Fix::from("Replace the actions with this schedule. ")
                + input.tag_edit(SCHEDULE, &tag)
                + "\nWhen the function is in enforce mode and the group is up, "
                + deletion
        }
        None => "Keep each action's desired size within Terraform's min_size and max_size.".into(),
    };
    Some(input.outcome(reason::ACTION_BREAKS_APPLY, message).with_fix(fix))
}

fn names(actions: &[&ScheduledAction]) -> String {
    text::join_and_truncated(&actions.iter().map(|action| text::json_quote(&action.name)).collect::<Vec<_>>())
}

/// The tag that does what the actions do, if they only start and stop, at the same times each week and in one zone.
fn equivalent(actions: &[&ScheduledAction]) -> Option<String> {
    let zone = actions.first()?.zone.as_deref().unwrap_or("UTC");
    let crons = actions.iter().map(|action| {
        let fits = action.starts() != action.stops() && action.zone.as_deref().unwrap_or("UTC") == zone;
        Some((action.recurrence.as_deref().filter(|_| fits)?, action.starts()))
    });
    cron::equivalent(&crons.collect::<Option<Vec<_>>>()?, zone)
}

/// The end of a sentence that says how to remove the actions. `None` if there are none.
fn deletion(input: &PlanInput<'_>, actions: &[&ScheduledAction]) -> Option<Fix> {
    let asg = text::shell_quote(actions.first()?.asg.as_str());
    let names = actions.iter().map(|action| text::shell_quote(&action.name)).collect::<Vec<_>>().join(" ");
    let delete = format!(
        "autoscaling batch-delete-scheduled-action --auto-scaling-group-name={asg} --scheduled-action-names {names}"
    );
    let command = command::aws(&input.env.scope.region, delete);
    Some(Fix::from("remove the actions from the code that creates them, or delete them:\n") + command)
}
