//! Cluster Autoscaler can start a node while its own group is stopping. Such a group is set to zero once more.

use jiff::{SignedDuration, Timestamp};

use super::calls::is_cluster_autoscaler;
use super::input::{GroupPlan, Lookup, PlanInput};
use super::resize::{Resize, ResizeKind};
use super::sizes::Sizes;
use super::state::SavedSizes;
use crate::event::CloudTrailEvent;
use crate::tags::SCHEDULE;

/// Long enough for the nodes to drain and for CloudTrail to show the autoscaler's call.
const WINDOW: SignedDuration = SignedDuration::from_mins(30);

/// The time of the sleep, if the node group's desired size alone has risen soon after it.
pub fn restarted_after(input: &PlanInput<'_>) -> Option<Timestamp> {
    let PlanInput { group, state, now, .. } = *input;
    let slept_at = state.saved.filter(|saved| !saved.unconfirmed && !saved.woken_externally)?.slept_at?;
    let was_raised = group.id.is_nodegroup() && group.sizes.min() == 0 && group.sizes.desired() > 0;
    let is_decided = state.hold_until.is_some() || state.last_decision.as_ref().is_some_and(|last| last.at > slept_at);
    let is_scheduled = input.policy.calendar().is_some() && !input.is_kept();
    (was_raised && is_scheduled && !is_decided && now < slept_at + WINDOW).then_some(slept_at)
}

/// Whether CloudTrail shows that Cluster Autoscaler, and nobody else, raised the group to its live desired size.
/// A person's call counts even if it was refused.
pub fn is_restarted_by_autoscaler(input: &PlanInput<'_>, calls: &[CloudTrailEvent]) -> bool {
    let (Some(slept_at), Some(asg)) = (restarted_after(input), &input.group.asg_name) else { return false };
    let desired = |call: &CloudTrailEvent| call.request_parameters["desiredCapacity"].as_u64();
    let raises = calls.iter().filter(|call| {
        let is_this_group = call.request_parameters["autoScalingGroupName"] == asg.as_str();
        is_this_group && call.event_time.as_second() >= slept_at.as_second() && desired(call) != Some(0)
    });
    let latest =
        raises.clone().filter(|call| call.error_code.is_none()).max_by_key(|call| (call.event_time, desired(call)));
    raises.clone().all(is_cluster_autoscaler) && latest.and_then(desired) == Some(input.group.sizes.desired().into())
}

pub(super) fn plan_repeated_sleep(input: &PlanInput<'_>, calls: &[CloudTrailEvent]) -> Result<GroupPlan, Lookup> {
    let (Some(slept_at), Some(saved)) = (restarted_after(input), input.state.saved) else { return Ok(input.noop()) };
    let after = Sizes::around(0, 0, input.group.sizes.max());
    if !is_restarted_by_autoscaler(input, calls)
        || input.check_busy("its sleep", input.now).is_some()
        || input.was_updated_since(slept_at, |update| update.sets_bounds || update.sets_desired)?
        || input.check_protection(after)?.is_some()
    {
        return Ok(input.noop());
    }
    let why = " Cluster Autoscaler started the group while the cluster was stopping, so it is put to sleep once more.";
    let resize = Resize { decided_at: Some(slept_at), ..input.resize(ResizeKind::Sleep, after, why, SCHEDULE.key) };
    Ok(input.plan_resize(input.state.clone(), resize, Some(SavedSizes { slept_at: None, ..saved })))
}
