//! What every planner of a cluster's NodePools is given.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;

use super::model::{NodeClaim, NodePool};
use super::state::PoolsState;
use crate::call::AwsError;
use crate::capacity::cluster::{KarpenterMode, Node};
use crate::capacity::schedule::Calendar;
use crate::capacity::state::GroupState;
use crate::event::CloudTrailEvent;
use crate::ids::InstanceId;
use crate::kubernetes::node::KubeNode;
use crate::outcome::Outcome;
use crate::plan::{Env, Plan, Trigger};
use crate::reason::Reason;
use crate::scope::Job;
use crate::tags::Tags;

/// Each `Option` is `None` until a planner asks for that [`Lookup`].
#[derive(Clone, Debug, Default)]
pub struct ObservedPools {
    pub arn: String,
    pub tags: Tags,
    pub has_groups: bool,
    /// The ARNs of the cluster's self-managed groups that have a schedule. Only a sweep knows them.
    pub asgs: Vec<String>,
    /// The function that asks the cluster, and its role in a hub's member. `None` for the CLI.
    pub function: Option<(String, Option<String>)>,
    pub pools: Option<Result<Vec<NodePool>, AwsError>>,
    /// The rights of the ClusterRole that the caller lacks, such as `patch nodepools`.
    pub missing_rights: Option<Result<Vec<String>, AwsError>>,
    pub claims: Option<Vec<NodeClaim>>,
    /// `None` for an instance that EC2 does not show.
    pub instances: BTreeMap<InstanceId, Option<InstanceFacts>>,
    /// Empty if they could not be listed.
    pub nodes: Option<Vec<KubeNode>>,
    /// The states of the cluster's groups.
    pub groups: Option<Vec<GroupState>>,
    /// By the name of a call: those that others have made since this time.
    pub calls: BTreeMap<&'static str, (Timestamp, Rc<[CloudTrailEvent]>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InstanceFacts {
    pub(super) instance_type: String,
    pub(super) is_kept: bool,
}

impl InstanceFacts {
    pub fn of(node: &Node) -> Self {
        Self { instance_type: node.instance_type.clone(), is_kept: node.kept().next().is_some() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Pools,
    Rights,
    Claims,
    Instances(Vec<InstanceId>),
    Nodes,
    Groups,
    Calls(&'static str, Timestamp),
}

/// What the node groups and the termination need to know about the pools.
#[derive(Clone, Debug, Default)]
pub struct PoolsSummary {
    /// See [`PoolsState::drain_until`].
    pub drain_until: Option<Timestamp>,
    /// When the sleep was due, if it has limited a pool.
    pub asleep_since: Option<Timestamp>,
    pub wake_at: Option<Timestamp>,
    /// The pools that were just seen with our limit.
    pub limited: BTreeSet<String>,
    pub spared: BTreeSet<String>,
    /// Whether the cluster has a `remediator:keep`, or had one that no person has removed.
    pub is_kept: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub observed: &'a ObservedPools,
    pub state: &'a PoolsState,
    pub env: Env<'a>,
}

impl<'a> Input<'a> {
    pub(super) fn outcome(&self, reason: Reason, message: impl AsRef<str>) -> Outcome {
        Outcome::new(Job::Capacity, &self.observed.arn, reason, message)
    }

    pub(super) fn noop<A>(&self) -> Plan<PoolsState, A> {
        self.state.clone().store(self.env.now)
    }

    /// An invalid tag permits nothing, and the termination's planner reports it.
    pub(super) fn mode(&self) -> KarpenterMode {
        KarpenterMode::of(&self.observed.tags).unwrap_or(KarpenterMode::Off)
    }

    /// The cluster's own schedule, if the pools follow it.
    pub(super) fn calendar(&self) -> Option<Calendar> {
        Calendar::from_tags(&self.observed.tags).ok().flatten().filter(|_| self.mode() != KarpenterMode::Off)
    }

    /// As for a group, only a tag that is present stops a command.
    pub(super) fn is_kept(&self) -> bool {
        self.observed.tags.keep() || (!self.state.keep.is_empty() && self.env.trigger != Trigger::Command)
    }

    /// Whether pools may be limited and claims deleted now. A command needs the function's access too, because the
    /// function restores the pools.
    pub(super) fn may_drain(&self) -> bool {
        self.state.is_asleep() && !self.is_kept() && self.state.has_access()
    }

    /// Whether a pool may be limited or may need to be restored. With `drain`, that holds even without a record.
    pub fn needs_pools(&self) -> bool {
        let has_work = self.state.has_limited_pools() || !self.state.attempts.is_empty();
        has_work || self.mode() == KarpenterMode::Drain || self.calendar().is_some()
    }

    pub(super) fn listing(&self) -> Result<&'a Result<Vec<NodePool>, AwsError>, Lookup> {
        self.observed.pools.as_ref().ok_or(Lookup::Pools)
    }

    /// The pools that were listed, and those in the record. Empty if the listing failed.
    pub fn pool_names(&self) -> BTreeSet<String> {
        let Some(Ok(pools)) = &self.observed.pools else { return BTreeSet::new() };
        let to_limit = self.state.sleep.iter().flat_map(|sleep| &sleep.to_limit).flatten();
        let stored = self.state.limited.keys().chain(self.state.attempts.keys()).chain(to_limit);
        pools.iter().map(|pool| &pool.name).chain(stored).cloned().collect()
    }

    /// The listed pools that have our limit.
    pub(super) fn limited_pools(&self) -> impl Iterator<Item = &'a NodePool> {
        let limited = &self.state.limited;
        let pools = self.observed.pools.iter().flatten().flatten();
        pools.filter(move |pool| {
            !pool.is_kept && limited.get(&pool.name).is_some_and(|it| it.uid == pool.uid && pool.has(&it.limit))
        })
    }

    pub(super) fn claims(&self) -> Result<&'a [NodeClaim], Lookup> {
        self.observed.claims.as_deref().ok_or(Lookup::Claims)
    }

    pub fn summary(&self) -> PoolsSummary {
        let Self { state, env, .. } = *self;
        PoolsSummary {
            drain_until: state.drain_until(env.now),
            asleep_since: state.sleep.as_ref().filter(|_| state.has_limited_pools()).map(|sleep| sleep.due_at),
            wake_at: state.wake_at,
            limited: self.limited_pools().filter(|pool| pool.is_asleep()).map(|pool| pool.name.clone()).collect(),
            spared: state.spared.clone(),
            is_kept: self.is_kept(),
        }
    }
}
