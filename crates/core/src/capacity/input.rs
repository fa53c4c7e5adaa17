//! What every planner of a group is given, and what it returns.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use super::cluster::{Node, NodeCounts};
use super::model::{Group, Update, UpdateStatus};
use super::policy::TagPolicy;
use super::reason;
use super::resize::{Resize, ResizeKind};
use super::sizes::{OrderError, PartialSizes, Sizes, order};
use super::state::{GroupState, SavedSizes};
use crate::event::CloudTrailEvent;
use crate::outcome::Outcome;
use crate::plan::{Env, Plan, Report, Trigger};
use crate::reason::{Reason, Status};
use crate::scope::Job;
use crate::text::{self, join_and_truncated};

/// How long a request is valid, and how long a busy group is waited for before a notice is sent.
pub const REQUEST_TTL: SignedDuration = SignedDuration::from_hours(1);

/// Subjects of notices. They are stored, so they must not change.
pub(super) const REQUEST_SUBJECT: &str = "request";
pub(super) const SCHEDULE_SUBJECT: &str = "schedule";
pub(super) const GUARDED_SUBJECT: &str = "guarded";
pub(super) const UPDATE_SUBJECT: &str = "update";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// The group has changed since it was read, or may have.
    Stale,
    /// From a listing. That is enough to see that nothing is due.
    FromList,
    /// Read by name after the state, so a conditional write proves that no invocation has changed it since.
    Fresh,
}

/// What was read from AWS about one group. Each `Option` is `None` until a planner asks for that [`Lookup`].
#[derive(Clone, Debug)]
pub struct Observed {
    pub group: Group,
    pub policy: TagPolicy,
    pub freshness: Freshness,
    /// The group's instances, with their volumes.
    pub nodes: Option<Vec<Node>>,
    /// By the name of a call: all that others have made in the region since this time, newest first.
    pub calls: BTreeMap<&'static str, (Timestamp, Rc<[CloudTrailEvent]>)>,
    /// All updates since this time, and possibly older ones.
    pub updates: Option<(Timestamp, Vec<Update>)>,
    /// The id of the pending update, and its status if that could be read.
    pub pending_update: Option<(String, Option<UpdateStatus>)>,
    /// The cluster's nodes outside its groups. Zero if they could not be read.
    pub cluster_nodes: Option<NodeCounts>,
    /// The time until which a scheduled sleep waits for the drain of the cluster's Karpenter nodes.
    pub drain_until: Option<Timestamp>,
    /// The names of all node groups in the cluster, if the caller has listed them.
    pub cluster_groups: Option<Vec<String>>,
    /// The zones that have persistent volumes of the group's cluster.
    pub volume_zones: Option<BTreeSet<String>>,
}

impl Observed {
    pub fn new(group: Group, freshness: Freshness) -> Self {
        let policy = TagPolicy::of(&group);
        Self {
            group,
            policy,
            freshness,
            nodes: None,
            calls: BTreeMap::new(),
            updates: None,
            pending_update: None,
            cluster_nodes: None,
            drain_until: None,
            cluster_groups: None,
            volume_zones: None,
        }
    }

    /// Replaces the group with a new read, and discards the lookups that depend on it.
    pub fn replace_group(&mut self, group: Group) {
        let (pending_update, cluster_groups) = (self.pending_update.take(), self.cluster_groups.take());
        *self = Self {
            drain_until: self.drain_until,
            pending_update,
            cluster_groups,
            ..Self::new(group, Freshness::Fresh)
        };
    }
}

/// A costly read that a planner needs. The driver makes it and plans again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    Group,
    ClusterNodes,
    Nodes,
    Calls(&'static str, Timestamp),
    UpdatesSince(Timestamp),
    Update(String),
    /// With the name of the cluster.
    VolumeZones(String),
}

/// The only AWS write for a group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResizeGroup {
    /// The group as it was planned.
    pub group: Group,
    pub resize: Resize,
    /// Sizes that must be stored before the call.
    pub saves: Option<SavedSizes>,
}

pub type GroupPlan = Plan<GroupState, Box<ResizeGroup>>;

#[derive(Clone, Copy, Debug)]
pub struct PlanInput<'a> {
    pub observed: &'a Observed,
    pub group: &'a Group,
    pub policy: &'a TagPolicy,
    pub state: &'a GroupState,
    pub env: Env<'a>,
    pub now: Timestamp,
}

impl<'a> PlanInput<'a> {
    pub fn new(observed: &'a Observed, state: &'a GroupState, env: Env<'a>) -> Self {
        Self { observed, group: &observed.group, policy: &observed.policy, state, env, now: env.now }
    }

    pub(super) fn outcome(&self, reason: Reason, message: impl AsRef<str>) -> Outcome {
        Outcome::new(Job::Capacity, &self.group.arn, reason, message)
    }

    /// Whether the group has `remediator:keep`, or had one that no person has removed. A command is a person's
    /// newer decision, so only a tag that is present stops it.
    pub(super) fn is_kept(&self) -> bool {
        self.group.is_kept() || (!self.state.keep.is_empty() && self.env.trigger != Trigger::Command)
    }

    /// A plan that changes nothing.
    pub(super) fn noop(&self) -> GroupPlan {
        store(self.state.clone())
    }

    /// `why` is zero or more sentences, each with a space before it.
    pub(super) fn resize(&self, kind: ResizeKind, after: Sizes, why: &str, cause: &str) -> Resize {
        let before = self.group.sizes;
        Resize {
            kind,
            at: self.now,
            before,
            after,
            summary: format!("Set the sizes from {before} to {after}.{why}{}", self.health()),
            cause: cause.to_owned(),
            fix: None,
            decided_at: None,
            first_attempt_at: None,
            hold: None,
        }
    }

    /// A sentence to append, or nothing for a healthy group.
    pub(super) fn health(&self) -> String {
        if self.group.health_issues.is_empty() {
            return String::new();
        }
        let issues = join_and_truncated(&self.group.health_issues);
        format!(" EKS reports health issues: {}.", text::truncate(issues.trim_end_matches('.'), 1024))
    }

    /// The saved sizes, unless they are left over from a stop that did not happen.
    pub(super) fn saved(&self) -> Option<SavedSizes> {
        self.state.saved.filter(|saved| !saved.unconfirmed || self.group.sizes.desired() == 0)
    }

    /// As [`order`]. If the max is 0 and the caller did not choose one, it is raised to a value that EKS accepts.
    pub(super) fn order(&self, sizes: PartialSizes, start: Option<u32>) -> Result<Sizes, OrderError> {
        let (live, smallest_max) = (self.group.sizes, self.group.smallest_max);
        let after = order(live, sizes, start)?;
        Ok(if sizes.max.is_none() && live.max() == 0 { after.with_max_at_least(smallest_max) } else { after })
    }
}

/// A plan that stores this state.
pub(super) fn store(state: GroupState) -> GroupPlan {
    Plan::new(state.into_stored())
}

/// Routine sleeps and wakes are only logged. Problems and repairs are also sent as notices.
pub(super) fn report(outcome: Outcome, subject: &'static str, state: &str) -> Report {
    let should_notify = outcome.status >= Status::NeedsPerson
        || [reason::REPAIRED, reason::WOKEN_BY_OTHERS].contains(&outcome.reason)
        || (subject == REQUEST_SUBJECT && outcome.reason == reason::UPDATE_IN_PROGRESS);
    if should_notify { Report::notice(outcome, subject, state) } else { outcome.into() }
}
