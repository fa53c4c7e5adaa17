//! Decides whether a cluster's Karpenter nodes are terminated now.

use jiff::{SignedDuration, Timestamp};

use super::action::{TerminateNodes, done, entry_id};
use super::state::{KarpenterState, PendingTermination};
use crate::capacity::autoscaler::restarted_after;
use crate::capacity::cluster::{ClusterNodes, KarpenterMode, Node};
use crate::capacity::input::{Freshness, PlanInput};
use crate::capacity::pools::PoolsSummary;
use crate::capacity::reason;
use crate::change::ChangeEvent;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, Plan, Report};
use crate::reason::{self as shared, Reason};
use crate::removed_keep::KeepHolder;
use crate::retry::{Recovery, TERMINATE_NODES};
use crate::scope::Job;
use crate::stopped::{StoppedInstance, StoppedInstances};
use crate::tags::{KARPENTER, Tags};
use crate::text::{join_and_truncated, pluralize};

/// How long the groups may take to lose their instances before a notice is sent.
const STOP_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);
/// EC2 advises smaller batches than its limit of 1,000. The next sweep terminates the rest.
const MAX_INSTANCES: usize = 500;
const SUBJECT: &str = "karpenter";
const PROTECTED_SUBJECT: &str = "termination-protection";
pub(super) const ENABLE: &str =
    "Set the deployment's input `karpenter_termination` (`KarpenterTermination` in SAM) to true.";

/// One of the cluster's node groups, after this sweep has reconciled it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    name: String,
    asg: Option<String>,
    pub has_schedule: bool,
    /// Whether its desired size is 0 and no change of it is in progress or due.
    pub is_stopped: bool,
    /// Whether it is at zero or may soon be, but still has instances.
    is_stopping: bool,
    asleep_since: Option<Timestamp>,
    wake_at: Option<Timestamp>,
    /// Whether `scale` or `undo` has set it to zero. Only a sleep may lead to a termination.
    is_scaled_down: bool,
    /// Whether the group remembers a `remediator:keep` of the cluster.
    is_cluster_kept: bool,
}

impl Member {
    pub fn of(input: &PlanInput<'_>) -> Self {
        let PlanInput { group, state, now, .. } = *input;
        let is_changing = input.observed.freshness == Freshness::Stale || state.pending.is_some();
        let is_waking = state.wake_due_since(now).is_some();
        let is_stopped = group.sizes.desired() == 0 && !is_changing && !is_waking;
        let has_instances = group.asg.is_none() || !group.instances().is_empty();
        let saved = state.asleep().filter(|saved| !is_waking && !saved.woken_externally && state.hold_until.is_none());
        let is_scaled_down = saved.is_some_and(|saved| saved.stopped_manually && saved.slept_at.is_none());
        let saved = saved.filter(|_| !is_scaled_down);
        Self {
            is_scaled_down,
            wake_at: saved.and_then(|saved| saved.wake_at),
            name: group.id.to_string(),
            asg: group.asg_name.as_ref().map(ToString::to_string),
            has_schedule: input.policy.calendar().is_some(),
            is_stopped,
            is_stopping: is_changing || restarted_after(input).is_some() || (is_stopped && has_instances),
            asleep_since: saved.map(|saved| state.checkpoint.map_or(saved.since, |checkpoint| checkpoint.at)),
            is_cluster_kept: state
                .keep
                .holders()
                .any(|holder| matches!(holder, KeepHolder::Eks(arn) if *arn != group.arn)),
        }
    }
}

/// What was read about a cluster. Each `Option` is `None` until the planner asks for that [`ClusterLookup`].
#[derive(Clone, Debug)]
pub struct ObservedCluster {
    pub arn: String,
    pub tags: Tags,
    /// Every node group.
    pub members: Vec<Member>,
    pub pools: PoolsSummary,
    pub nodes: Option<ClusterNodes>,
    pub fargate_profiles: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterLookup {
    Nodes,
    FargateProfiles,
}

type Planned = Result<Plan<KarpenterState, TerminateNodes>, ClusterLookup>;

impl ObservedCluster {
    fn outcome(&self, reason: Reason, message: impl AsRef<str>) -> Outcome {
        Outcome::new(Job::Capacity, &self.arn, reason, message)
    }

    fn nodes(&self) -> Result<&ClusterNodes, ClusterLookup> {
        self.nodes.as_ref().ok_or(ClusterLookup::Nodes)
    }
}

pub fn plan(cluster: &ObservedCluster, stored: Option<&KarpenterState>, env: Env<'_>) -> Planned {
    if let Some((state, pending)) = stored.and_then(|state| Some((state, state.pending.as_ref()?))) {
        return plan_progress(cluster, state, pending, env);
    }
    let noop = Plan::new(stored.cloned());
    let is_kept = cluster.tags.keep() || cluster.pools.is_kept || cluster.members.iter().any(|it| it.is_cluster_kept);
    let is_opted_in = match KarpenterMode::of(&cluster.tags) {
        Ok(mode) => mode == KarpenterMode::Terminate && !is_kept,
        Err(error) => {
            return Ok(noop.report(Report::notice(
                error.outcome(Job::Capacity, &cluster.arn),
                KARPENTER.key,
                error.value,
            )));
        }
    };
    let noop = noop.resolve(KARPENTER.key);
    let (pools, groups_since) = (&cluster.pools, cluster.members.iter().filter_map(|it| it.asleep_since).max());
    let Some(asleep_since) = pools.asleep_since.or(groups_since) else { return Ok(end_entries(noop, env)) };
    if !is_opted_in || pools.drain_until.is_some() {
        return Ok(noop);
    }
    let state = stored.filter(|state| state.asleep_since == asleep_since).cloned();
    let mut state = state.unwrap_or_else(|| KarpenterState::new(asleep_since));

    // A node in a limited pool cannot be replaced. Any other node can, until the groups sleep.
    let nodes = cluster.nodes()?.terminable().filter(|node| !pools.spared.contains(node.pool()));
    let (protected, nodes): (Vec<_>, Vec<_>) = nodes.partition(|node| state.protected.contains(&node.id));
    let (limited, others): (Vec<_>, Vec<_>) = nodes.into_iter().partition(|node| pools.limited.contains(node.pool()));
    let is_limited = !limited.is_empty();
    let mut nodes = if is_limited || groups_since.is_none() { limited } else { others };
    if nodes.is_empty() {
        return Ok(protection_report(cluster, &protected).into_iter().fold(noop, Plan::report));
    }
    let is_new =
        |node: &&&Node| state.terminated_at.is_some_and(|at| node.launched_at > state.newest_launch.unwrap_or(at));
    let new: Vec<_> = nodes.iter().filter(is_new).map(|node| node.id.to_string()).collect();
    if let Some(report) = check_preconditions(cluster, &state, (nodes.len(), &new, is_limited), env)? {
        return Ok(if new.is_empty() { noop } else { end_entries(noop, env) }.report(report));
    }
    if state.terminated_at.is_none() {
        state.newest_launch = cluster.nodes()?.karpenter.values().map(|node| node.launched_at).max();
    }

    nodes.truncate(state.max_instances.unwrap_or(MAX_INSTANCES));
    state.back_at = if is_limited { pools.wake_at } else { cluster.members.iter().filter_map(|it| it.wake_at).min() };
    let stopped = |node: &&Node| StoppedInstance {
        id: node.id.clone(),
        instance_type: node.instance_type.clone(),
        ended_at: Some(env.now),
    };
    let write = TerminateNodes {
        arn: cluster.arn.clone(),
        instances: nodes.iter().map(|node| node.id.clone()).collect(),
        limited_pools: is_limited.then(|| nodes.iter().map(|node| node.pool().to_owned()).collect()),
        follows_refusal: !state.protected.is_empty() || state.max_instances.is_some(),
        stopped: StoppedInstances { instances: nodes.iter().map(stopped).collect(), back_at: state.back_at },
        at: env.now,
    };
    Ok(Plan { state: Some(state), ..noop }.execute(write))
}

/// Records that the terminated nodes can be replaced, if that is before the scheduled time that their entries have.
fn end_entries(mut plan: Plan<KarpenterState, TerminateNodes>, env: Env<'_>) -> Plan<KarpenterState, TerminateNodes> {
    if let Some(state) = &mut plan.state {
        let is_early = state.back_at.is_none_or(|scheduled| env.now < scheduled);
        let entries = state.entries.drain(..).filter(|_| is_early);
        plan.history.extend(entries.map(|id| (id, ChangeEvent::InstancesBack(env.now))));
    }
    plan
}

fn protection_report(cluster: &ObservedCluster, nodes: &[&Node]) -> Option<Report> {
    let ids = Some(nodes.iter().map(|node| &node.id).collect::<Vec<_>>()).filter(|ids| !ids.is_empty())?;
    let (count, ids) = (pluralize(ids.len(), "Karpenter node"), join_and_truncated(&ids));
    let message = format!("{count} will stay up, because of termination protection: {ids}.");
    let fix = "If they may be terminated, turn it off. Otherwise tag them with remediator:keep.";
    Some(Report::notice(cluster.outcome(reason::INSTANCE_GUARDED, message).with_fix(fix), PROTECTED_SUBJECT, ids))
}

/// If the controller may still run, it would replace nodes whose pool has no limit, so those stay up.
fn check_preconditions(
    cluster: &ObservedCluster,
    state: &KarpenterState,
    (count, new, is_limited): (usize, &[String], bool),
    env: Env<'_>,
) -> Result<Option<Report>, ClusterLookup> {
    let nodes = cluster.nodes()?;
    let refuse = |cause: &str, names: &[String], fix: &str| {
        let count = pluralize(count, "Karpenter node");
        let list = if names.is_empty() { String::new() } else { format!(": {}", join_and_truncated(names)) };
        let outcome =
            cluster.outcome(reason::KARPENTER_NOT_TERMINATED, format!("{count} will stay up, because {cause}{list}."));
        Ok(Some(Report::notice(outcome.with_fix(fix), SUBJECT, cause)))
    };
    let names = |test: fn(&Member) -> bool| -> Vec<_> {
        cluster.members.iter().filter(|member| test(member)).map(|member| member.name.clone()).collect()
    };
    let (mut stopping, mut up) = (names(|it| it.is_stopping), names(|it| !it.is_stopping && !it.is_stopped));
    for asg in &nodes.asgs {
        match cluster.members.iter().find(|member| member.asg.as_ref() == Some(asg)) {
            Some(member) if member.is_stopped && !member.is_stopping => stopping.push(member.name.clone()),
            Some(_) => {}
            None => up.push(asg.clone()),
        }
    }
    let set_false = format!("set {} to false on the cluster.", KARPENTER.key);

    if !env.settings.karpenter_termination {
        refuse("this deployment may not terminate instances", &[], ENABLE)
    } else if !new.is_empty() && (is_limited || (up.is_empty() && stopping.is_empty())) {
        let fix =
            format!("Karpenter's controller still launches nodes. Let the function limit its pools, or {set_false}");
        refuse("new nodes were launched after the termination", new, &fix)
    } else if is_limited {
        Ok(None)
    } else if cluster.members.iter().any(|member| member.is_scaled_down) {
        let groups = join_and_truncated(&names(|it| it.is_scaled_down));
        let message = format!("The Karpenter nodes are terminated when these groups sleep: {groups}.");
        Ok(Some(cluster.outcome(reason::KARPENTER_WAITING, message).into()))
    } else if !stopping.is_empty() && env.now < state.asleep_since + STOP_TIMEOUT {
        let groups = join_and_truncated(&stopping);
        let message = format!("The Karpenter nodes are terminated when these groups have no instances: {groups}.");
        Ok(Some(cluster.outcome(reason::KARPENTER_WAITING, message).into()))
    } else if !up.is_empty() || !stopping.is_empty() {
        let fix = format!("Karpenter's controller may run there. If those groups must stay up, {set_false}");
        refuse("these groups are still up", &[up, stopping].concat(), &fix)
    } else if let profiles @ [_, ..] = &cluster.fargate_profiles.as_ref().ok_or(ClusterLookup::FargateProfiles)?[..] {
        let fix = format!(
            "Karpenter's controller may run on Fargate. Give the cluster a schedule and the function access to its NodePools, or {set_false}"
        );
        refuse("the cluster has Fargate profiles", profiles, &fix)
    } else {
        Ok(None)
    }
}

/// Learns the result of a call whose invocation crashed or got no reply.
fn plan_progress(
    cluster: &ObservedCluster,
    state: &KarpenterState,
    pending: &PendingTermination,
    env: Env<'_>,
) -> Planned {
    let (change, nodes) = (entry_id(&cluster.arn, state, pending), cluster.nodes()?);
    let are_gone = !pending.instances.iter().any(|id| nodes.karpenter.contains_key(id));
    let plan = match TERMINATE_NODES.recover(pending.lease, are_gone, env.now) {
        Recovery::Leased | Recovery::Unconfirmed => {
            let message = "Another invocation is terminating the Karpenter nodes.";
            return Ok(Plan::new(Some(state.clone())).report(cluster.outcome(shared::CLAIMED, message)));
        }
        Recovery::Succeeded => {
            done(&cluster.arn, state, pending).with_action_type().update_change(&change, ChangeEvent::Succeeded)
        }
        Recovery::NotMade => {
            let event = ChangeEvent::NotMade("no result was recorded, and nodes were still running".to_owned());
            Plan::new(Some(KarpenterState { pending: None, ..state.clone() })).update_change(&change, event)
        }
    };
    Ok(plan.then(Next::Replan))
}
