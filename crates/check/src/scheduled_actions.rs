//! `aws_autoscaling_schedule` resources that stop a group permanently, or that make a later apply fail.

use std::collections::HashMap;

use remediator_core::capacity::PartialSizes;
use remediator_core::capacity::reason::{ACTION_BREAKS_APPLY, STOP_WITHOUT_START};
use remediator_core::capacity::scheduled_actions::ScheduledAction;
use remediator_core::outcome::Outcome;
use remediator_core::reason::{Reason, Status};
use remediator_core::scope::Job;

use crate::eval::Config;
use crate::group_sizes::{ASG, NODE_GROUP, has_sensitive_sizes, sizes};
use crate::tfplan::Resource;
use crate::wording::{shown, unknown_outcome};

const GROUP_NAME: &str = "autoscaling_group_name";

struct Planned<'p> {
    resource: &'p Resource,
    action: ScheduledAction,
    /// The node group or Auto Scaling group that it resizes, if that is in the plan.
    group: Option<&'p Resource>,
    /// The address of that group, or else the name of the Auto Scaling group.
    target: Option<&'p str>,
}

pub fn check(config: &Config) -> Vec<Outcome> {
    let groups = groups_by_asg_name(config);
    let actions: Vec<_> =
        config.plan.resources("aws_autoscaling_schedule").map(|it| read(config, &groups, it)).collect();
    let starts: Vec<_> = actions.iter().filter(|planned| planned.action.starts()).collect();
    let has_node_groups = config.plan.resources(NODE_GROUP).next().is_some();
    let check_action = |planned: &Planned| {
        let unknown_group = (planned.target.is_none() && has_node_groups).then(|| {
            let (question, why) = ("whether this action will make an apply fail", "the plan does not show its group");
            unknown_outcome(Job::Capacity, &planned.resource.address, question, why)
        });
        stop_without_start(planned, &starts).into_iter().chain(breaks_apply(planned)).chain(unknown_group)
    };
    actions.iter().flat_map(check_action).collect()
}

fn groups_by_asg_name<'p>(config: &Config<'p>) -> HashMap<&'p str, &'p Resource> {
    let asgs = config.plan.resources(ASG).map(|group| (group.after(), group));
    let node_groups = config.plan.resources(NODE_GROUP);
    let node_groups = node_groups.map(|group| (group.after().block("resources").block("autoscaling_groups"), group));
    asgs.chain(node_groups).filter_map(|(asg, group)| Some((asg.get("name").text()?, group))).collect()
}

fn read<'p>(config: &Config<'p>, groups: &HashMap<&str, &'p Resource>, resource: &'p Resource) -> Planned<'p> {
    let after = resource.after();
    let text = |name| after.get(name).text();
    let by_reference = |kind| Some(config.target(resource, kind, None, &[GROUP_NAME])?.0);
    let group = match text(GROUP_NAME) {
        Some(name) => groups.get(name).copied(),
        None => config.resource_of(&config.argument(resource, &[GROUP_NAME])).or_else(|| {
            let candidates = [by_reference(NODE_GROUP), by_reference(ASG)];
            if let [Some(only), None] | [None, Some(only)] = candidates { Some(only) } else { None }
        }),
    };
    // The provider sends 0 for a size that the code leaves out, and nothing for a size of -1.
    let size = |name| {
        let is_left_out = after.get(name).is_unknown() && config.argument(resource, &[name]).is_null();
        if is_left_out { Some(0) } else { after.get(name).number() }
    };
    let action = ScheduledAction {
        asg: text(GROUP_NAME).unwrap_or_default().into(),
        name: text("scheduled_action_name").unwrap_or_default().to_owned(),
        sizes: PartialSizes { min: size("min_size"), desired: size("desired_capacity"), max: size("max_size") },
        recurrence: text("recurrence").map(str::to_owned),
        zone: text("time_zone").map(str::to_owned),
        start: text("start_time").and_then(|time| time.parse().ok()),
        end: text("end_time").and_then(|time| time.parse().ok()),
    };
    Planned { resource, action, group, target: group.map(|group| group.address.as_str()).or(text(GROUP_NAME)) }
}

/// The plan's author may intend these actions, so they are warnings here.
fn warning(planned: &Planned, reason: Reason, message: String, fix: String) -> Outcome {
    let outcome = Outcome::new(Job::Capacity, &planned.resource.address, reason, message).with_fix(fix);
    Outcome { status: Status::Skipped, ..outcome }
}

fn stop_without_start(stop: &Planned, starts: &[&Planned]) -> Option<Outcome> {
    let may_share_group = |start: &Planned| start.target.zip(stop.target).is_none_or(|(a, b)| a == b);
    if !stop.action.stops() || starts.iter().any(|start| may_share_group(start) && start.action.undoes(&stop.action)) {
        return None;
    }
    let group = stop.group.map_or("the group", |group| &group.address);
    let message = format!("This action stops {group}, and no action in the plan starts that group again.");
    let fix = "Add an aws_autoscaling_schedule that starts the group, or remove this action.".to_owned();
    Some(warning(stop, STOP_WITHOUT_START, message, fix))
}

/// After the action, the provider sends the live desired size together with the bounds in the code.
fn breaks_apply(planned: &Planned) -> Option<Outcome> {
    let group = planned.group.filter(|group| group.kind == NODE_GROUP)?;
    let (bounds, set) = (sizes(group.after()), planned.action.sizes);
    // An action without a desired size still moves that size inside the bounds that the action sets.
    let (bound, value) = if set.desired.or(set.max).zip(bounds.min).is_some_and(|(most, min)| most < min) {
        ("min_size", bounds.min?)
    } else if set.desired.or(set.min).zip(bounds.max).is_some_and(|(least, max)| least > max) {
        ("max_size", bounds.max?)
    } else {
        return None;
    };
    let hidden = has_sensitive_sizes(group) || has_sensitive_sizes(planned.resource);
    let message = format!(
        "This action sets {} on the Auto Scaling group of {}, whose {bound} is {}. \
         After the action has run, EKS rejects an apply that keeps the live desired size.",
        shown(set, hidden),
        group.address,
        shown(value, hidden),
    );
    let fix = format!(
        "Change {bound} or this action, so that the action's desired size is within the node group's bounds.\n\
         Or run `remediator check --fix` before each apply."
    );
    Some(warning(planned, ACTION_BREAKS_APPLY, message, fix))
}
