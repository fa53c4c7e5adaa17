//! Decides whether a cluster's Karpenter nodes are terminated now.

use jiff::{SignedDuration, Timestamp};

use super::action::TerminateNodes;
use super::state::{KarpenterState, PendingTermination};
use crate::capacity::autoscaler::restarted_after;
use crate::capacity::cluster::{ClusterNodes, terminates_karpenter};
use crate::capacity::input::{Freshness, PlanInput};
use crate::capacity::reason;
use crate::change::ChangeEvent;
use crate::fix::Fix;
use crate::iac::{self, Taggable};
use crate::outcome::Outcome;
use crate::plan::{Env, Next, Plan, Report};
use crate::reason::{self as shared, Reason};
use crate::removed_keep::KeepHolder;
use crate::retry::{Recovery, TERMINATE_NODES};
use crate::scope::{Job, short_name};
use crate::tags::{KARPENTER, Tags};
use crate::text::{join_and_truncated, pluralize};

/// How long the groups may take to lose their instances before a notice is sent.
const DRAIN_TIMEOUT: SignedDuration = SignedDuration::from_hours(1);
/// EC2 advises smaller batches than its limit of 1,000. The next sweep terminates the rest.
const MAX_INSTANCES: usize = 500;
const SUBJECT: &str = "karpenter";
const ENABLE: &str = "Set the deployment's input `karpenter_termination` (`KarpenterTermination` in SAM) to true.";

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
        Self {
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
    let is_opted_in = match terminates_karpenter(&cluster.tags) {
        Ok(is_opted_in) => is_opted_in && !cluster.tags.keep() && !cluster.members.iter().any(|it| it.is_cluster_kept),
        Err(error) => {
            return Ok(noop.report(Report::notice(
                error.outcome(Job::Capacity, &cluster.arn),
                KARPENTER.key,
                error.value,
            )));
        }
    };
    let noop = noop.resolve(KARPENTER.key);
    let asleep_since = cluster.members.iter().filter_map(|member| member.asleep_since).max();
    let Some(asleep_since) = asleep_since.filter(|_| is_opted_in) else { return Ok(noop) };
    let instances: Vec<_> = cluster.nodes()?.terminable().take(MAX_INSTANCES).map(|node| node.id.clone()).collect();
    if instances.is_empty() {
        return Ok(noop);
    }

    let state = stored.filter(|state| state.asleep_since == asleep_since).cloned();
    let mut state = state.unwrap_or_else(|| KarpenterState::new(asleep_since));
    if let Some(report) = check_preconditions(cluster, &state, env)? {
        return Ok(noop.report(report));
    }
    if state.terminated_at.is_none() {
        state.newest_launch = cluster.nodes()?.karpenter.iter().map(|node| node.launched_at).max();
    }
    let write = TerminateNodes { arn: cluster.arn.clone(), instances, at: env.now };
    Ok(Plan { state: Some(state), ..noop }.execute(write))
}

/// If the controller may still run, it would replace the nodes, so they stay up.
fn check_preconditions(
    cluster: &ObservedCluster,
    state: &KarpenterState,
    env: Env<'_>,
) -> Result<Option<Report>, ClusterLookup> {
    let nodes = cluster.nodes()?;
    let refuse = |cause: &str, names: &[String], fix: &str| {
        let count = pluralize(nodes.terminable().count(), "Karpenter node");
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
    let is_new = |launched_at| state.terminated_at.is_some_and(|at| launched_at > state.newest_launch.unwrap_or(at));
    let new: Vec<_> = nodes.karpenter.iter().filter(|it| is_new(it.launched_at)).map(|it| it.id.to_string()).collect();
    let set_false = format!("set {} to false on the cluster.", KARPENTER.key);

    if !env.settings.karpenter_termination {
        refuse("this deployment may not terminate instances", &[], ENABLE)
    } else if !stopping.is_empty() && env.now < state.asleep_since + DRAIN_TIMEOUT {
        let groups = join_and_truncated(&stopping);
        let message = format!("The Karpenter nodes are terminated when these groups have no instances: {groups}.");
        Ok(Some(cluster.outcome(reason::KARPENTER_WAITING, message).into()))
    } else if !up.is_empty() || !stopping.is_empty() {
        let fix = format!("Karpenter's controller may run there. If those groups must stay up, {set_false}");
        refuse("these groups are still up", &[up, stopping].concat(), &fix)
    } else if !new.is_empty() {
        let fix =
            format!("Karpenter's controller still runs somewhere. Move it to a scheduled node group, or {set_false}");
        refuse("new nodes were launched after the termination", &new, &fix)
    } else if let profiles @ [_, ..] = &cluster.fargate_profiles.as_ref().ok_or(ClusterLookup::FargateProfiles)?[..] {
        let fix = format!("Karpenter's controller may run on Fargate. To stop this notice, {set_false}");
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
    let write = TerminateNodes { arn: cluster.arn.clone(), instances: pending.instances.clone(), at: pending.at };
    let change = write.entry(state.attempted_at.unwrap_or(pending.at)).id;
    let are_gone = !cluster.nodes()?.karpenter.iter().any(|node| pending.instances.contains(&node.id));
    let plan = match TERMINATE_NODES.recover(pending.lease, are_gone, env.now) {
        Recovery::Leased | Recovery::Unconfirmed => {
            let message = "Another invocation is terminating the Karpenter nodes.";
            return Ok(Plan::new(Some(state.clone())).report(cluster.outcome(shared::CLAIMED, message)));
        }
        Recovery::Succeeded => write.done(state).with_action_type().update_change(&change, ChangeEvent::Succeeded),
        Recovery::NotMade => {
            let event = ChangeEvent::NotMade("no result was recorded, and nodes were still running".to_owned());
            Plan::new(Some(KarpenterState { pending: None, ..state.clone() })).update_change(&change, event)
        }
    };
    Ok(plan.then(Next::Replan))
}

/// For `scan` and `explain`: the nodes that are in no node group, and what a sleep does to them.
pub fn nodes_report(arn: &str, tags: &Tags, nodes: &ClusterNodes, env: Env<'_>) -> Option<Outcome> {
    let effects = Some(nodes.describe(tags, env.settings)).filter(|effects| !effects.is_empty())?;
    let message = format!("A schedule stops only the node groups.{effects}");
    let outcome = Outcome::new(Job::Capacity, arn, reason::NODES_OUTSIDE_GROUPS, message);
    let mut steps = Vec::new();
    if !tags.has(KARPENTER) {
        let edit =
            iac::set_tag(&env.scope.region, Taggable::Cluster(short_name(arn)), tags, KARPENTER.key, "terminate");
        steps.push(Fix::from("If the Karpenter nodes may be terminated at every sleep, tag the cluster. ") + edit);
    }
    let is_opted_out = tags.has(KARPENTER) && terminates_karpenter(tags) == Ok(false);
    steps.extend((!env.settings.karpenter_termination && !is_opted_out).then(|| ENABLE.into()));
    Some(if steps.is_empty() || nodes.karpenter.is_empty() { outcome } else { outcome.with_fix(Fix::lines(steps)) })
}
