//! The stored state of one cluster's NodePools.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::model::Limit;
use crate::attempt::Attempt;
use crate::capacity::awake_until::SeenAwakeUntil;
use crate::change::ChangeEvent;
use crate::ids::ChangeId;
use crate::plan::Plan;
use crate::record::Record;
use crate::removed_keep::KeepMemory;

/// How long the node groups wait for a drain. A disruption budget can block it for ever.
pub(super) const DRAIN_TIMEOUT: SignedDuration = SignedDuration::from_mins(30);

/// Stored under the cluster's ARN.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolsState {
    pub(super) checkpoint: Option<Checkpoint>,
    pub(super) hold_until: Option<Timestamp>,
    /// When a `wake` began that hold. An extension does not change it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) hold_since: Option<Timestamp>,
    pub(super) awake_until: Option<SeenAwakeUntil>,
    pub(super) keep: KeepMemory,
    /// Set for as long as the pools should be limited.
    pub(super) sleep: Option<Sleep>,
    /// By name. A pool is added before the call that limits it.
    pub(super) limited: BTreeMap<String, LimitedPool>,
    /// When the limited pools are due to be restored. A late wake can be reported from this alone.
    pub(super) wake_at: Option<Timestamp>,
    /// The pools whose nodes `terminate` must leave running.
    pub(super) spared: BTreeSet<String>,
    /// By the name of the pool.
    pub(super) attempts: BTreeMap<String, PoolAttempt>,
    pub(super) access: Option<Access>,
}

/// Only a closing after `at` starts a sleep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub at: Timestamp,
    pub schedule_id: String,
    pub is_enforced: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Sleep {
    pub due_at: Timestamp,
    /// `remediator sleep` began it, so it lasts until a later opening.
    pub is_manual: bool,
    /// When the first pool was limited, or else when the sleep was first seen due.
    pub drain_from: Timestamp,
    pub has_begun: bool,
    /// `None` until the pools are listed. Each is limited once, so a pool that is lifted or created at night stays up.
    pub to_limit: Option<BTreeSet<String>>,
    /// When every claim had first been deleted.
    pub deleted_at: Option<Timestamp>,
    /// How many claims are left to end. `None` if they have not been counted since the last write.
    pub remaining: Option<usize>,
    /// The nodes that outlasted the drain have been reported.
    pub is_reported: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct LimitedPool {
    pub uid: String,
    pub limit: Limit,
    /// The history entries of its drain.
    pub entries: Vec<ChangeId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum WriteKind {
    Limit,
    Drain,
    Restore,
}

/// The latest write to a pool or its claims, until it has succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PoolAttempt {
    pub kind: WriteKind,
    pub attempt: Attempt,
    pub change: ChangeId,
    /// The uids of the claims that a drain deletes.
    pub claims: Vec<String>,
}

/// What the function found when it last asked the cluster. Its role and its network differ from the CLI's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Access {
    pub function: String,
    pub member_role: Option<String>,
    /// When it last had every right.
    pub passed_at: Option<Timestamp>,
    pub problem: Option<Problem>,
    /// False if the nodes are terminated without the cluster's help.
    pub is_required: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Problem {
    pub since: Timestamp,
    pub code: String,
    /// A clause about the cluster.
    pub cause: String,
    pub is_temporary: bool,
}

impl Record for PoolsState {
    const KIND: &'static str = "pools";
}

impl Sleep {
    pub fn new(due_at: Timestamp, now: Timestamp) -> Self {
        Self { due_at, drain_from: now, ..Self::default() }
    }

    pub fn deadline(&self) -> Timestamp {
        self.drain_from + DRAIN_TIMEOUT
    }

    pub fn is_drained(&self) -> bool {
        self.remaining == Some(0) && self.to_limit.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// A limit is eventually consistent, so claims can still appear after it. If they keep appearing, it has no effect.
    pub fn deletes_claims(&self, now: Timestamp) -> bool {
        self.deleted_at.is_none_or(|at| now < at + DRAIN_TIMEOUT)
    }
}

impl PoolsState {
    /// A plan that stores this state, or deletes the record if nothing is left in it.
    pub(super) fn store<A>(mut self, now: Timestamp) -> Plan<Self, A> {
        self.hold_since = self.hold_until.and(self.hold_since);
        if self.sleep.is_none() {
            self.wake_at = (!self.limited.is_empty()).then(|| self.wake_at.map_or(now, |at| at.min(now)));
        }
        Plan::new((self != Self::default()).then_some(self))
    }

    /// Stores that a pool is no longer limited, so that its nodes can return.
    pub(super) fn release<A>(mut self, pool: &str, now: Timestamp) -> Plan<Self, A> {
        let entries = self.limited.remove(pool).into_iter().flat_map(|pool| pool.entries);
        entries.fold(self.store(now), |plan, id| plan.update_change(&id, ChangeEvent::InstancesBack(now)))
    }

    pub(super) fn is_to_limit(&self, pool: &str) -> bool {
        self.sleep.iter().flat_map(|sleep| &sleep.to_limit).any(|names| names.contains(pool))
    }

    /// Records that this sleep has dealt with the pool.
    pub(super) fn mark_handled(&mut self, pool: &str) {
        if let Some(names) = self.sleep.as_mut().and_then(|sleep| sleep.to_limit.as_mut()) {
            names.remove(pool);
        }
    }

    pub(super) fn problem(&self) -> Option<&Problem> {
        self.access.as_ref()?.problem.as_ref()
    }

    /// Whether the function could use the cluster, apart from an error that may pass.
    pub(super) fn has_access(&self) -> bool {
        let has_passed = self.access.as_ref().is_some_and(|access| access.passed_at.is_some());
        has_passed && self.problem().is_none_or(|problem| problem.is_temporary)
    }

    pub fn is_asleep(&self) -> bool {
        self.sleep.is_some()
    }

    pub fn has_limited_pools(&self) -> bool {
        !self.limited.is_empty()
    }

    /// When the limited pools are due to be restored. `None` if there are none, or the schedule is stop-only.
    pub fn wake_at(&self) -> Option<Timestamp> {
        self.wake_at.filter(|_| self.has_limited_pools())
    }

    /// The time until which the node groups wait, because Karpenter's controller, DNS and the CSI driver run on them.
    pub fn drain_until(&self, now: Timestamp) -> Option<Timestamp> {
        let sleep = self.sleep.as_ref().filter(|sleep| !sleep.is_drained())?;
        let is_enforced = self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.is_enforced);
        Some(sleep.deadline()).filter(|until| now < *until && (sleep.has_begun || (is_enforced && self.has_access())))
    }
}
