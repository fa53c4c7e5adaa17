//! The checks that every planner makes before it resizes a group.

use jiff::Timestamp;

use super::cluster::Node;
use super::input::{GroupPlan, Lookup, PlanInput, REQUEST_TTL, ResizeGroup, store};
use super::model::{Group, GroupStatus, Update, UpdateStatus};
use super::resize::{Resize, ResizeKind};
use super::sizes::Sizes;
use super::state::{GroupState, SavedSizes};
use super::{fix, reason};
use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::plan::Report;
use crate::scope::Job;
use crate::settings::MAX_NODES_ADDED;
use crate::tags::SCHEDULE;
use crate::text::join_and_truncated;
use crate::time::format_time;
use crate::write::Write;

/// The subject of the notice for a group that is still at zero after its wake was due.
pub(super) const WAKE_SUBJECT: &str = "wake";

/// Why this Auto Scaling group may not have a schedule.
pub(super) fn check_schedulable(input: &PlanInput<'_>) -> Option<Outcome> {
    if let Some(owner) = input.group.owner() {
        let message = format!(
            "The schedule is ignored. The group belongs to the managed node group {owner}, and must be resized through EKS."
        );
        let fix = format!("Move {} from this Auto Scaling group to that node group.", SCHEDULE.key);
        return Some(input.outcome(reason::CANNOT_BE_SCHEDULED, message).with_fix(fix));
    }
    input.group.is_control_plane().then(|| {
        let fix =
            format!("Set {} only in the `cloudLabels` of the worker instance groups that may stop.", SCHEDULE.key);
        input
            .outcome(
                reason::CANNOT_BE_SCHEDULED,
                "The schedule is ignored. The group runs a kops control plane, which is never put to sleep.",
            )
            .with_fix(fix)
    })
}

impl PlanInput<'_> {
    /// Why the group cannot accept a change now. `what` has been due since `since`.
    pub(super) fn check_busy(&self, what: &str, since: Timestamp) -> Option<Outcome> {
        let status = match &self.group.status {
            GroupStatus::Busy(status) => status,
            GroupStatus::Deleting => "being deleted",
            GroupStatus::Ready if self.state.pending.is_some() => "being resized by remediator",
            GroupStatus::Ready => return None,
        };
        Some(if self.now.duration_since(since) > REQUEST_TTL {
            let message = format!(
                "The group has been busy for over an hour. It is {status}, and {what} has been due since {}.",
                format_time(since)
            );
            self.outcome(reason::GROUP_STUCK, message + &self.health()).with_fix(self.inspect_command())
        } else {
            self.outcome(reason::GROUP_BUSY, format!("The group is {status}, so {what} waits."))
        })
    }

    /// Nodes that a sleep removed do not count against the limit.
    pub(super) fn check_node_limit(&self, after: Sizes) -> Option<Outcome> {
        let had = self.group.sizes.desired().max(self.saved().map_or(0, |saved| saved.desired));
        let (added, limit) = (after.desired().saturating_sub(had), self.env.settings.max_nodes_added);
        (added > limit).then(|| {
            let message = format!("The sizes were not set, because of the node limit. A change to {after} would add {added} nodes. One change may add {limit}.");
            let fix = Fix::from(format!("Raise {MAX_NODES_ADDED}, or make the change yourself:\n"))
                + self.scale_command(after);
            self.outcome(reason::TOO_MANY_NODES, message).with_fix(fix)
        })
    }

    pub(super) fn check_protection(&self, after: Sizes) -> Result<Option<Outcome>, Lookup> {
        check_protection(self.group, self.observed.nodes.as_deref(), after)
    }

    /// Whether somebody else has made an EKS update of this kind since a time.
    pub(super) fn was_updated_since(
        &self,
        since: Timestamp,
        is_relevant: impl Fn(&Update) -> bool,
    ) -> Result<bool, Lookup> {
        if !self.group.id.is_nodegroup() {
            return Ok(false);
        }
        let read = self.observed.updates.as_ref().filter(|(from, _)| *from <= since);
        let (_, updates) = read.ok_or(Lookup::UpdatesSince(since))?;
        let repairs = self.state.repairs.iter().filter_map(|repair| repair.update_id.as_ref());
        let own: Vec<_> = repairs.chain(&self.state.own_updates).collect();
        Ok(updates.iter().any(|update| {
            let has_failed = matches!(update.status, UpdateStatus::Failed(_));
            update.created_at >= since && is_relevant(update) && !has_failed && !own.contains(&&update.id)
        }))
    }

    /// The plan that makes a resize, unless its earlier attempts keep failing. `state` is stored in either case.
    pub(super) fn plan_resize(&self, state: GroupState, resize: Resize, saves: Option<SavedSizes>) -> GroupPlan {
        let write = ResizeGroup { group: self.group.clone(), resize, saves };
        let Some(waiting) = write.reason_to_wait(Some(&state), Job::Capacity, &self.group.arn, self.env) else {
            return store(state).execute(Box::new(write));
        };
        let resize = write.resize;
        let due = resize.decided_at.unwrap_or(self.now);
        store(state).report(match resize.kind {
            ResizeKind::Wake { .. } => {
                let message = format!(
                    "The group has not woken. The wake has been due since {}. {}",
                    format_time(due),
                    waiting.outcome.message
                );
                let fix = fix::wake_now(self.env, &self.group.id, resize.after.min(), resize.after.desired());
                Report::notice(self.outcome(reason::WAKE_OVERDUE, message).with_fix(fix), WAKE_SUBJECT, due.to_string())
            }
            _ => waiting.expected_by(due),
        })
    }
}

/// Why these sizes may not be set, if they could terminate an instance or delete a volume that must stay.
pub(super) fn check_protection(group: &Group, nodes: Option<&[Node]>, after: Sizes) -> Result<Option<Outcome>, Lookup> {
    let (instances, live) = (group.instances(), group.sizes);
    if after.desired() >= live.desired() || instances.is_empty() {
        return Ok(None);
    }
    // Auto Scaling never chooses a protected instance, so protection conflicts only with a change to zero.
    let protected: Vec<_> = instances.iter().filter(|each| each.protected).map(|each| each.id.to_string()).collect();
    let (ids, protection) = if after.desired() == 0 && !protected.is_empty() {
        (protected, "scale-in protection")
    } else {
        let kept = nodes.ok_or(Lookup::Nodes)?.iter().flat_map(Node::kept);
        (kept.collect(), "remediator:keep (or a misspelt remediator key)")
    };
    Ok((!ids.is_empty()).then(|| {
        let ids = join_and_truncated(&ids);
        let message = format!("The group stays up, because its instances are protected. It was not changed from {live} to {after}: {protection} is set on {ids}.");
        let fix = format!("If they are no longer needed, remove {protection} from them.");
        Outcome::new(Job::Capacity, &group.arn, reason::INSTANCE_GUARDED, message).with_fix(fix)
    }))
}
