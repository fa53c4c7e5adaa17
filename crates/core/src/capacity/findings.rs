//! Reports what is wrong with a group's configuration. It changes nothing.

use super::event::ScaleRequest;
use super::input::{GroupPlan, PlanInput};
use super::policy::tag_error_outcome;
use super::reason;
use super::request::untagged_rejection;
use super::scheduled_actions::{self, ScheduledAction};
use crate::outcome::Outcome;
use crate::plan::Report;
use crate::tags::{AWAKE_UNTIL, CAPACITY, CLOSED, DESIRED, SCHEDULE};

/// `actions` is `None` if the group's scheduled actions could not be read.
pub(super) fn plan_findings(
    input: &PlanInput<'_>,
    actions: Option<&[ScheduledAction]>,
    rejection: Option<&ScaleRequest>,
) -> GroupPlan {
    let mut plan = input.noop();
    for tag in [CAPACITY, DESIRED, SCHEDULE, CLOSED, AWAKE_UNTIL] {
        plan = match input.policy.errors().find(|error| error.key == tag.key) {
            Some(error) => {
                plan.report(Report::notice(tag_error_outcome(error, &input.group.arn), tag.key, &error.value))
            }
            None => plan.resolve(tag.key),
        };
    }

    let mut checked = Vec::new();
    let mut findings = Vec::from_iter(warm_pool_growth(input));
    checked.extend(input.group.asg.as_ref().map(|_| reason::WARM_POOL_GROWS));
    if let Some(actions) = actions {
        checked.extend([reason::SCHEDULE_CONFLICT, reason::STOP_WITHOUT_START, reason::ACTION_BREAKS_APPLY]);
        findings.extend(scheduled_actions::findings(input, actions));
    }
    for reason in checked {
        plan = match findings.iter().find(|finding| finding.reason == reason) {
            Some(finding) => plan.report(Report::notice(finding.clone(), reason.code, "")),
            None => plan.resolve_slowly(reason.code),
        };
    }
    let untagged =
        rejection.filter(|_| input.env.is_dry_run).and_then(|rejection| untagged_rejection(input, rejection));
    untagged.into_iter().fold(plan, GroupPlan::report)
}

/// Auto Scaling refills a warm pool when the desired size falls.
fn warm_pool_growth(input: &PlanInput<'_>) -> Option<Outcome> {
    let (group, live) = (input.group, input.group.sizes);
    input.policy.calendar().filter(|_| !group.is_kept() && group.owner().is_none())?;
    let pool = group.asg.as_ref()?.warm_pool?;
    let daytime = input.saved().map_or(live.desired(), |saved| saved.desired);
    let (awake, asleep) = (pool.size(daytime, live.max()), pool.size(0, live.max()));
    (asleep > awake).then(|| {
        let message = format!(
            "A sleep grows the group's warm pool from {awake} to {asleep} instances. They are billed, \
             or their volumes are if they are stopped."
        );
        let fix = format!(
            "For a pool of a fixed size, set both its min size and its max prepared capacity to {awake} \
             (`min_size` and `max_group_prepared_capacity` in Terraform's `warm_pool` block)."
        );
        input.outcome(reason::WARM_POOL_GROWS, message).with_fix(fix)
    })
}
