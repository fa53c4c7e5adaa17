//! Remembers a group's `remediator:keep`, so that a tool that resets tags does not end it.

use super::input::{GroupPlan, Lookup, PlanInput, store};
use super::model::GroupId;
use super::state::GroupState;
use crate::removed_keep::{KeepHolder, KeepMemory};
use crate::scope::Job;

pub(super) fn plan_keep(input: &PlanInput<'_>) -> Result<GroupPlan, Lookup> {
    let PlanInput { group, policy, state, env, .. } = *input;
    // The next opt-in of a group that has none is a newer decision than its `remediator:keep`.
    if !policy.allows_repair() && policy.calendar().is_none() && policy.errors().next().is_none() {
        return Ok(store(GroupState { keep: KeepMemory::default(), ..state.clone() }));
    }
    let mut present = Vec::new();
    if let GroupId::Nodegroup { cluster, .. } = &group.id {
        let cluster = env.scope.arn("eks", format!("cluster/{cluster}"));
        present.extend(group.cluster_tags.keep().then_some(KeepHolder::Eks(cluster)));
        present.extend(group.own_tags.keep().then(|| KeepHolder::Eks(group.arn.clone())));
    }
    match &group.asg {
        Some(asg) => present.extend(asg.tags.keep().then(|| KeepHolder::Asg(asg.name.to_string()))),
        // The tags of an Auto Scaling group that was not read are unknown.
        None if state.keep.holders().any(|holder| matches!(holder, KeepHolder::Asg(_))) => return Ok(input.noop()),
        None => {}
    }
    let (keep, report) =
        state.keep.track(&present, (Job::Capacity, &group.arn), env, |name, at| input.calls(name, at))?;
    Ok(report.into_iter().fold(store(GroupState { keep, ..state.clone() }), GroupPlan::report))
}
