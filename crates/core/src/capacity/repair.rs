//! The sizes of a repair, and the hold of a sleeping group that the function or `check --fix` repairs.

use jiff::SignedDuration;

use super::fix::PLAN_AGAIN;
use super::input::{GroupPlan, PlanInput, store};
use super::model::GroupStatus;
use super::resize::{Hold, Resize};
use super::scheduled_actions::ScheduledAction;
use super::sizes::{OrderError, PartialSizes, Sizes};
use super::state::GroupState;
use crate::settings::MAX_NODES_ADDED;
use crate::tags::DESIRED;
use crate::time::format_time;

/// How long a sleeping group stays up after a repair, so that the apply can be run again.
pub(super) const REPAIR_HOLD: SignedDuration = SignedDuration::from_hours(1);

/// Stores the desired size of a node group that may need a repair from zero. That includes an untagged group that a
/// scheduled action stops, because its owner often adds the tag only after the first failed apply.
pub(super) fn plan_last_desired(input: &PlanInput<'_>, actions: Option<&[ScheduledAction]>) -> GroupPlan {
    let PlanInput { group, policy, state, .. } = *input;
    // EKS raises the sizes of a busy node group during a version update.
    if !group.id.is_nodegroup() || group.status != GroupStatus::Ready || state.pending.is_some() {
        return input.noop();
    }
    let has_stop = actions.is_some_and(|actions| actions.iter().any(ScheduledAction::stops));
    let last_desired = match group.sizes.desired() {
        0 => state.last_desired,
        live => (policy.allows_repair() || (has_stop && !policy.opted_out)).then_some(live),
    };
    store(GroupState { last_desired, ..state.clone() })
}

/// The number of nodes with which a repair starts the group from zero, and where that number comes from.
fn start_size(input: &PlanInput<'_>) -> Option<(u32, String)> {
    let limit = input.env.settings.max_nodes_added;
    match (input.saved(), &input.policy.desired, input.state.last_desired) {
        (Some(saved), ..) => Some((saved.desired, "the sizes that were saved when the group stopped".to_owned())),
        (_, Ok(Some(desired)), _) => Some((*desired, DESIRED.key.to_owned())),
        (.., Some(last)) => {
            let cut = if last > limit { format!(", and is limited by {MAX_NODES_ADDED}") } else { String::new() };
            Some((last.min(limit), format!("the group's last desired size above zero, which was {last}{cut}")))
        }
        _ => None,
    }
}

/// The requested bounds, with a desired size that fits them.
pub(super) fn repaired_sizes(input: &PlanInput<'_>, bounds: PartialSizes) -> Result<Sizes, OrderError> {
    input.order(bounds, start_size(input).map(|(size, _)| size))
}

/// For a start from zero, a sentence with a space before it.
pub(super) fn size_source(input: &PlanInput<'_>, after: Sizes) -> String {
    match start_size(input) {
        _ if input.group.sizes.desired() > 0 || after.desired() == 0 => String::new(),
        Some((size, source)) if size >= after.min() => format!(" The desired size comes from {source}."),
        Some(_) => " The desired size is the new min.".to_owned(),
        None => format!(
            " The desired size is the new min, because no earlier size was recorded and the group has no {}.",
            DESIRED.key
        ),
    }
}

/// Adds what a repair needs besides the sizes: the advice to plan again, and the hold of a sleeping group.
pub(super) fn as_repair(input: &PlanInput<'_>, mut resize: Resize) -> Resize {
    let starts = resize.before.desired() == 0 && resize.after.desired() > 0;
    let calendar = input.policy.calendar();
    // With a stop-only schedule an apply is the normal way to start the group, so it stays up until the next stop.
    let is_stop_only = calendar.is_some_and(|calendar| calendar.schedule.is_stop_only());
    let mut fix = PLAN_AGAIN.to_owned();
    if is_stop_only {
        return Resize { fix: Some(fix), ..resize };
    }
    let closed = calendar.filter(|calendar| !calendar.desired_state(input.now).awake);
    if input.saved().is_some() && (starts || input.state.hold_until.is_some()) {
        let until = input.now + REPAIR_HOLD;
        resize.hold = Some(Hold { until, cause: None });
        resize.summary += &format!(
            " The group was asleep. The repair keeps it up at least until {}, and `remediator wake` keeps it up longer.",
            format_time(until)
        );
        fix += "\nTo avoid this failure at night, set `min_size = 0`, or run `remediator wake` before the apply.";
    } else if let Some(calendar) = closed.filter(|_| starts && input.env.settings.table.is_none()) {
        resize.summary += &format!(
            " The group is outside its working hours. No hold can be set without the deployment's table, so it next sleeps {}.",
            calendar.when(calendar.next_closing(input.now))
        );
        fix += "\nAfter the apply, run `remediator sleep`. Next time pass --table, or run `remediator wake` before the apply.";
    }
    Resize { fix: Some(fix), ..resize }
}
