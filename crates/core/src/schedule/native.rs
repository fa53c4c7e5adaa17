//! What is wrong with a group's native scheduled actions.

use jiff::Timestamp;

use super::cron;
use crate::capacity::{Request, Situation, fix, reason};
use crate::ids::AsgName;
use crate::outcome::Outcome;
use crate::tags::{DESIRED, SCHEDULE};
use crate::text;

/// A scheduled action of Auto Scaling's own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub asg: AsgName,
    pub name: String,
    pub sizes: Request,
    /// A cron expression. Without one, the action runs once, at `start`.
    pub recurrence: Option<String>,
    pub zone: Option<String>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
}

impl Action {
    fn will_run(&self, now: Timestamp) -> bool {
        if self.recurrence.is_some() { self.end } else { self.start }.is_none_or(|last| last > now)
    }

    fn stops(&self) -> bool {
        self.sizes.desired == Some(0) || self.sizes.max == Some(0)
    }

    fn starts(&self) -> bool {
        self.sizes.desired > Some(0) || self.sizes.min > Some(0)
    }

    /// Whether this action brings back a group that `stop` has stopped.
    fn undoes(&self, stop: &Self) -> bool {
        self.starts() && (self.recurrence.is_some() || (stop.recurrence.is_none() && self.start > stop.start))
    }
}

/// The group's faults. With `thorough`, a node group that some past action left at a max of 0 is one too.
pub fn findings(at: &Situation<'_>, actions: &[Action], thorough: bool) -> Vec<Outcome> {
    let Situation { group, policy, now, .. } = *at;
    if group.keep || policy.declined || group.owner().is_some() {
        return Vec::new();
    }
    let actions: Vec<_> = actions.iter().filter(|action| action.will_run(now)).collect();
    let names = |actions: &[&Action]| {
        text::short_list(&actions.iter().map(|action| text::quoted(&action.name)).collect::<Vec<_>>())
    };
    if policy.calendar().is_some() {
        let conflict = || {
            let message = format!(
                "Both {} and native scheduled actions set the group's sizes: {}.",
                SCHEDULE.key,
                names(&actions)
            );
            let same =
                equivalent(&actions).map(|tag| format!("\nThey amount to this schedule: {tag}")).unwrap_or_default();
            at.outcome(reason::SCHEDULE_CONFLICT, message).with_fix(format!("{}{same}", deletion(&actions)))
        };
        return (!actions.is_empty()).then(conflict).into_iter().collect();
    }

    let mut found = Vec::new();
    let unanswered: Vec<_> = actions
        .iter()
        .copied()
        .filter(|stop| stop.stops() && !actions.iter().any(|start| start.undoes(stop)))
        .collect();
    let is_stranded =
        group.id.is_nodegroup() && group.sizes.max() == 0 && !actions.iter().any(|action| action.starts());
    if !unanswered.is_empty() || (thorough && is_stranded) {
        let message = match &unanswered[..] {
            [] => format!("The group is stopped at {}, and no scheduled action starts it.", group.sizes),
            stops => format!(
                "The scheduled action {} stops the group, and none starts it. It is at {}.",
                names(stops),
                group.sizes
            ),
        };
        let tag = fix::tag(&group.id, SCHEDULE.key, SCHEDULE.example);
        let start = if group.sizes.desired() == 0 {
            format!("\nAdd {} for its first start.", DESIRED.key)
        } else {
            String::new()
        };
        let fix = format!(
            "Give the group a start action, or a schedule with your own hours.\n{tag}{start}\n{}",
            deletion(&actions)
        );
        found.push(at.outcome(reason::STOP_WITHOUT_START, message).with_fix(fix.trim_end()));
    }

    // Terraform's bounds are not in AWS. The live ones, and the min that a start action sets, stand in for them.
    let min = actions.iter().filter_map(|action| action.sizes.min).fold(group.sizes.min(), u32::max);
    let max = Some(group.sizes.max()).filter(|max| *max >= min.max(1)).unwrap_or(u32::MAX);
    let leaves_bounds = |action: &&Action| {
        let Request { min: low, desired, max: high } = action.sizes;
        desired.or(high).is_some_and(|most| most < min) || desired.or(low).is_some_and(|least| least > max)
    };
    let breaking: Vec<_> = actions.iter().copied().filter(leaves_bounds).collect();
    if let Some(first) = breaking.first().filter(|_| group.id.is_nodegroup()) {
        let bound = if first.sizes.desired.or(first.sizes.min) > Some(max) {
            format!("max_size = {max}")
        } else {
            format!("min_size = {min}")
        };
        let message = format!(
            "The scheduled action {} sets {} without EKS. After it, EKS rejects a Terraform apply that has {bound}.",
            names(&breaking[..1]),
            first.sizes,
        );
        let fix = match equivalent(&actions) {
            Some(tag) => format!("{}\n{}", fix::tag(&group.id, SCHEDULE.key, &tag), deletion(&actions)),
            None => "Keep each action's desired size within Terraform's min_size and max_size.".to_owned(),
        };
        found.push(at.outcome(reason::ACTION_BREAKS_APPLY, message).with_fix(fix));
    }
    found
}

/// The tag that does what the actions do, if they only start and stop, each week alike and in one zone.
fn equivalent(actions: &[&Action]) -> Option<String> {
    let zone = actions.first()?.zone.as_deref().unwrap_or("UTC");
    let crons = actions.iter().map(|action| {
        let fits = action.starts() != action.stops() && action.zone.as_deref().unwrap_or("UTC") == zone;
        Some((action.recurrence.as_deref().filter(|_| fits)?, action.starts()))
    });
    cron::equivalent(&crons.collect::<Option<Vec<_>>>()?, zone)
}

fn deletion(actions: &[&Action]) -> String {
    let Some(first) = actions.first() else { return String::new() };
    let names = actions.iter().map(|action| text::shell(&action.name)).collect::<Vec<_>>().join(" ");
    format!(
        "With a schedule, remove the actions from Terraform, or delete them:\n\
         aws autoscaling batch-delete-scheduled-action --auto-scaling-group-name={} --scheduled-action-names {names}",
        text::shell(first.asg.as_str())
    )
}
