//! The `TerminateNodes` write.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::json;

use super::state::{KarpenterState, PendingTermination};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, Stale};
use crate::capacity::cluster::{ClusterNodes, KarpenterMode};
use crate::capacity::model::{Group, GroupStatus};
use crate::capacity::pools::NodePool;
use crate::capacity::{fix, reason};
use crate::change::Change;
use crate::fix::Fix;
use crate::gate::Gate;
use crate::ids::{ChangeId, InstanceId};
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::retry::TERMINATE_NODES;
use crate::scope::{Job, short_name};
use crate::stopped::StoppedInstances;
use crate::tags::{KARPENTER, Tags};
use crate::text::{join_and_truncated, pluralize, shell_quote};
use crate::write::{Handling, Write, WriteSpec};

const ACTION: &str = "terminate-karpenter-nodes";
/// EC2's error for an instance that has termination protection.
const PROTECTED: &str = "OperationNotPermitted";

/// One call that terminates Karpenter nodes of a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminateNodes {
    pub arn: String,
    pub instances: Vec<InstanceId>,
    /// The pools of the instances, if all have our limit. The groups may then be up.
    pub limited_pools: Option<BTreeSet<String>>,
    /// A call that EC2 refuses for a protected instance still terminates those in other zones.
    pub(super) follows_refusal: bool,
    pub(super) stopped: StoppedInstances,
    pub(super) at: Timestamp,
}

fn nodes(instances: &[InstanceId]) -> String {
    let count = pluralize(instances.len(), "Karpenter node");
    format!("{count} of the sleeping cluster: {}.", join_and_truncated(instances))
}

/// The history entry of the pending call.
pub(super) fn entry_id(arn: &str, state: &KarpenterState, pending: &PendingTermination) -> ChangeId {
    Change::new(Job::Capacity, arn, ACTION, state.attempted_at.unwrap_or(pending.at)).id
}

/// The plan after the pending call has taken effect.
pub(super) fn done(arn: &str, state: &KarpenterState, pending: &PendingTermination) -> Plan<KarpenterState> {
    let (change, message) = (entry_id(arn, state, pending), format!("Terminated {}", nodes(&pending.instances)));
    let outcome = Outcome::new(Job::Capacity, arn, reason::KARPENTER_TERMINATED, message);
    Plan::new(Some(state.terminated(change.clone()))).report(outcome.with_change(change))
}

impl TerminateNodes {
    /// Checks new reads of the cluster's tags and nodes, and leaves out what an earlier call has terminated.
    pub fn verify(&mut self, tags: &Tags, nodes: &ClusterNodes) -> Option<Stale> {
        let terminable: BTreeSet<_> = nodes.terminable().map(|node| &node.id).collect();
        let has_ended = |id: &InstanceId| self.follows_refusal && !nodes.karpenter.contains_key(id);
        if tags.keep() || KarpenterMode::of(tags) != Ok(KarpenterMode::Terminate) {
            Some(Stale("the cluster's tags changed"))
        } else if self.limited_pools.is_none() && !nodes.asgs.is_empty() {
            Some(Stale("a group of the cluster was started"))
        } else if !self.instances.iter().all(|id| terminable.contains(id) || has_ended(id)) {
            Some(Stale("a node stopped or its tags changed"))
        } else {
            self.instances.retain(|id| terminable.contains(id));
            None
        }
    }

    /// Checks a new read of the node groups, on which the controller may run.
    pub fn verify_groups(groups: &[Group]) -> Option<Stale> {
        let is_stopped = |group: &Group| group.sizes.desired() == 0 && group.status == GroupStatus::Ready;
        (!groups.iter().all(is_stopped)).then_some(Stale("a group of the cluster was started"))
    }

    /// Checks a new read of the NodePools.
    pub fn verify_pools(&self, pools: &[NodePool]) -> Option<Stale> {
        let is_asleep = |name: &String| pools.iter().any(|pool| pool.name == *name && pool.is_asleep());
        (!self.limited_pools.iter().flatten().all(is_asleep)).then_some(Stale("the limit of a NodePool was lifted"))
    }

    fn planned(&self) -> Vec<InstanceId> {
        self.stopped.instances.iter().map(|instance| instance.id.clone()).collect()
    }

    /// The state that leaves the protected instances out of the next call.
    fn without_protected(&self, mut state: KarpenterState, message: &str) -> KarpenterState {
        let words: BTreeSet<_> = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
        let is_protected = |id: &&InstanceId| self.instances.len() == 1 || words.contains(id.as_str());
        let protected: Vec<_> = self.instances.iter().filter(is_protected).cloned().collect();
        state.max_instances = protected.is_empty().then_some(self.instances.len() / 2);
        state.protected.extend(protected);
        state
    }
}

impl Write for TerminateNodes {
    type State = KarpenterState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("ec2:TerminateInstances", "terminate the Karpenter nodes", TERMINATE_NODES)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let message = format!("Would terminate {}", nodes(&self.instances));
        let outcome = Outcome::new(Job::Capacity, &self.arn, reason::KARPENTER_TERMINATED, message);
        gate.blocked_report(outcome, Some(NoticeKey::new("planned-termination", "")), env)
    }

    fn change(&self, first_at: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(Change {
            summary: format!("Terminate {}", nodes(&self.instances)),
            cause: KARPENTER.key.to_owned(),
            before: json!({"instances": self.instances}),
            after: json!(self.stopped),
            ..Change::new(Job::Capacity, &self.arn, ACTION, first_at)
        })
    }

    fn attempt(&self, state: &KarpenterState) -> Option<Attempt> {
        let lease = state.pending.as_ref().filter(|pending| pending.at == self.at).map(|pending| pending.lease);
        Some(Attempt { first_at: state.attempted_at.unwrap_or(self.at), lease, backoff: state.backoff.clone() })
    }

    fn store(&self, state: Option<KarpenterState>, attempt: Attempt, _: Env<'_>) -> KarpenterState {
        let Attempt { first_at, lease, backoff } = attempt;
        let pending = lease.map(|lease| PendingTermination { lease, at: self.at, instances: self.planned() });
        let state = state.unwrap_or_else(|| KarpenterState::new(self.at));
        KarpenterState { attempted_at: Some(first_at), pending, backoff, ..state }
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(rejection.code == PROTECTED)
    }

    fn finish(&self, state: KarpenterState, result: &CallResult<()>, _: Env<'_>) -> Plan<KarpenterState> {
        match (result, &state.pending) {
            (CallResult::Ok(()), Some(pending)) => done(&self.arn, &state, pending),
            (CallResult::Rejected(error), _) if error.code == PROTECTED => {
                Plan::new(Some(self.without_protected(state, &error.message))).then(Next::Replan)
            }
            _ => Plan::new(Some(state)),
        }
    }
}

/// For any change in a cluster's own history.
pub fn refuse_undo(change: &Change, env: Env<'_>) -> Outcome {
    let wake = fix::remediator(env, format_args!("wake {}", shell_quote(short_name(&change.resource))));
    Outcome::new(
        Job::Capacity,
        &change.resource,
        reason::TERMINATION_IS_FINAL,
        "Instances that have ended cannot be restored, and only a wake or a sleep changes the NodePools.",
    )
    .with_fix(Fix::from("Wake the cluster, and Karpenter launches new nodes:\n") + wake)
}
