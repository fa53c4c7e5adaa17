//! The `TerminateNodes` write.

use jiff::Timestamp;
use serde_json::json;

use super::state::{KarpenterState, PendingTermination};
use crate::attempt::Attempt;
use crate::call::{CallResult, Stale};
use crate::capacity::cluster::{ClusterNodes, terminates_karpenter};
use crate::capacity::model::{Group, GroupStatus};
use crate::capacity::{fix, reason};
use crate::change::Change;
use crate::fix::Fix;
use crate::gate::Gate;
use crate::ids::InstanceId;
use crate::outcome::Outcome;
use crate::plan::{Env, NoticeKey, Plan, Report};
use crate::retry::TERMINATE_NODES;
use crate::scope::{Job, short_name};
use crate::tags::{KARPENTER, Tags};
use crate::text::{join_and_truncated, pluralize, shell_quote};
use crate::write::{Write, WriteSpec};

pub const TERMINATE_ACTION: &str = "terminate-karpenter-nodes";

/// One call that terminates Karpenter nodes of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminateNodes {
    pub arn: String,
    pub instances: Vec<InstanceId>,
    pub(super) at: Timestamp,
}

impl TerminateNodes {
    fn nodes(&self) -> String {
        let count = pluralize(self.instances.len(), "Karpenter node");
        format!("{count} of the sleeping cluster: {}.", join_and_truncated(&self.instances))
    }

    pub(super) fn entry(&self, first_at: Timestamp) -> Change {
        Change {
            summary: format!("Terminate {}", self.nodes()),
            cause: KARPENTER.key.to_owned(),
            before: json!({"instances": self.instances}),
            ..Change::new(Job::Capacity, &self.arn, TERMINATE_ACTION, first_at)
        }
    }

    /// The plan after the pending call has taken effect.
    pub(super) fn done(&self, state: &KarpenterState) -> Plan<KarpenterState> {
        let message = format!("Terminated {}", self.nodes());
        let outcome = Outcome::new(Job::Capacity, &self.arn, reason::KARPENTER_TERMINATED, message);
        let change = self.entry(state.attempted_at.unwrap_or(self.at)).id;
        Plan::new(Some(state.terminated())).report(outcome.with_change(change))
    }

    /// Checks new reads of the cluster's tags, node groups and nodes. `Some` says why the call must not be made.
    pub fn verify(&self, tags: &Tags, groups: &[Group], nodes: &ClusterNodes) -> Option<Stale> {
        let is_stopped = |group: &Group| group.sizes.desired() == 0 && group.status == GroupStatus::Ready;
        if tags.keep() || terminates_karpenter(tags) != Ok(true) {
            Some(Stale("the cluster's tags changed"))
        } else if !groups.iter().all(is_stopped) || !nodes.asgs.is_empty() {
            Some(Stale("a group of the cluster was started"))
        } else if !self.instances.iter().all(|id| nodes.terminable().any(|node| node.id == *id)) {
            Some(Stale("a node stopped or its tags changed"))
        } else {
            None
        }
    }
}

impl Write for TerminateNodes {
    type State = KarpenterState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("ec2:TerminateInstances", "terminate the Karpenter nodes", TERMINATE_NODES)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let message = format!("Would terminate {}", self.nodes());
        let outcome = Outcome::new(Job::Capacity, &self.arn, reason::KARPENTER_TERMINATED, message);
        gate.blocked_report(outcome, Some(NoticeKey::new("planned-termination", "")), env)
    }

    fn change(&self, first_at: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(self.entry(first_at))
    }

    fn attempt(&self, state: &KarpenterState) -> Option<Attempt> {
        let lease = state.pending.as_ref().filter(|pending| pending.at == self.at).map(|pending| pending.lease);
        Some(Attempt { first_at: state.attempted_at.unwrap_or(self.at), lease, backoff: state.backoff.clone() })
    }

    fn store(&self, state: Option<KarpenterState>, attempt: Attempt, _: Env<'_>) -> KarpenterState {
        let Attempt { first_at, lease, backoff } = attempt;
        let pending = lease.map(|lease| PendingTermination { lease, at: self.at, instances: self.instances.clone() });
        let state = state.unwrap_or_else(|| KarpenterState::new(self.at));
        KarpenterState { attempted_at: Some(first_at), pending, backoff, ..state }
    }

    fn finish(&self, state: KarpenterState, result: &CallResult<()>, _: Env<'_>) -> Plan<KarpenterState> {
        if let CallResult::Ok(()) = result { self.done(&state) } else { Plan::new(Some(state)) }
    }
}

pub fn refuse_undo(change: &Change, env: Env<'_>) -> Outcome {
    let wake = fix::remediator(env, format_args!("wake {}", shell_quote(short_name(&change.resource))));
    Outcome::new(
        Job::Capacity,
        &change.resource,
        reason::TERMINATION_IS_FINAL,
        "Terminated instances cannot be restored.",
    )
    .with_fix(Fix::from("Wake the cluster, and Karpenter launches new nodes:\n") + wake)
}
