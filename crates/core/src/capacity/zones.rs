//! Warns that a wake may start no node in a zone that has persistent volumes. An EBS volume cannot leave its zone.

use super::guards::check_schedulable;
use super::input::{GroupPlan, Lookup, PlanInput, store};
use super::reason;
use super::state::GroupState;
use crate::plan::{Report, Trigger};
use crate::text::{join_and, pluralize};

const ZONES_SUBJECT: &str = "zones";

/// Reads the volumes once for each schedule, when the group is first seen with fewer nodes than zones.
pub(super) fn plan_zones(input: &PlanInput<'_>) -> Result<GroupPlan, Lookup> {
    let PlanInput { group, policy, state, env, .. } = *input;
    let (Some(asg), Some(cluster)) = (&group.asg, group.cluster()) else { return Ok(input.noop()) };
    let nodes = input.saved().map_or(group.sizes.desired(), |saved| saved.desired) as usize;
    let sleeps = policy.calendar().is_some() && !input.is_kept() && check_schedulable(input).is_none();
    let is_explain = env.is_dry_run && env.trigger == Trigger::Event;
    if !sleeps || !(1..asg.zones.len()).contains(&nodes) || (state.zones_checked && !is_explain) {
        return Ok(input.noop());
    }
    let with_volumes = input.observed.volume_zones.as_ref().ok_or_else(|| Lookup::VolumeZones(cluster.to_owned()))?;
    let at_risk: Vec<_> = asg.zones.intersection(with_volumes).collect();
    let plan = store(GroupState { zones_checked: true, ..state.clone() });
    if at_risk.is_empty() {
        return Ok(plan);
    }
    let zones = asg.zones.len();
    let message = format!(
        "Pods may not reach their volumes after a wake. The group has {} for {zones} zones, and a wake may start \
         them in other zones than before. The cluster has persistent volumes in {}.",
        pluralize(nodes, "node"),
        join_and(at_risk),
    );
    let fix =
        format!("If pods with volumes run on this group, raise its min to {zones}, so that each zone gets a node.");
    let outcome = input.outcome(reason::FEWER_NODES_THAN_ZONES, message).with_fix(fix);
    Ok(plan.report(Report::notice(outcome, ZONES_SUBJECT, "")))
}
