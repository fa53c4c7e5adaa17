//! The writes to Kubernetes: a patch of one NodePool, and the deletion of some of its NodeClaims.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::input::{InstanceFacts, Lookup};
use super::messages::wake_blocked;
use super::model::{Limit, NodeClaim, NodePool};
use super::state::{LimitedPool, PoolAttempt, PoolsState, WriteKind};
use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult, ErrorKind, Stale};
use crate::capacity::{fix, reason};
use crate::change::{Change, ChangeEvent};
use crate::fix::Fix;
use crate::gate::Gate;
use crate::ids::InstanceId;
use crate::outcome::Outcome;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::retry::CHANGE_POOL;
use crate::scope::Job;
use crate::settings::Mode;
use crate::stopped::{StoppedInstance, StoppedInstances};
use crate::tags::{KEEP, Tags};
use crate::text::{join_and_truncated, pluralize};
use crate::write::{Handling, Write, WriteSpec};

pub(super) type PoolsPlan = Plan<PoolsState, PoolWrite>;
pub(super) type Planned = Result<PoolsPlan, Lookup>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PoolWrite {
    Patch(Box<PatchPool>),
    Delete(Box<DeleteClaims>),
}

/// Sets a pool's limit to 0, or restores it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PatchPool {
    pub arn: String,
    pub(super) tags: Tags,
    pub pool: NodePool,
    pub(super) kind: WriteKind,
    pub(super) limit: Limit,
    /// Since when a limit that is in place has been due to be restored.
    pub(super) due: Option<Timestamp>,
    pub(super) cause: String,
}

/// Deletes claims of one pool, so that Karpenter drains and terminates their nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeleteClaims {
    pub arn: String,
    pub(super) tags: Tags,
    pub(super) pool: NodePool,
    /// How many batches of the pool came before this one.
    pub(super) number: usize,
    pub claims: Vec<NodeClaim>,
    pub instances: Vec<StoppedInstance>,
    pub(super) back_at: Option<Timestamp>,
    pub(super) cause: String,
}

/// An entry in the cluster's history. Several can have the same time, so `part` is in the id.
fn entry(arn: &str, part: &str, action: &str, at: Timestamp) -> Change {
    let id = Change::new(Job::Capacity, &format!("{arn}/{part}"), action, at).id;
    Change { id, ..Change::new(Job::Capacity, arn, action, at) }
}

/// A lease counts whichever write has it, so that a pool has one write at a time.
fn attempt(state: &PoolsState, pool: &str, kind: WriteKind) -> Option<Attempt> {
    let earlier = state.attempts.get(pool).filter(|it| it.kind == kind || it.attempt.lease.is_some());
    earlier.map(|earlier| earlier.attempt.clone())
}

/// Why a new read forbids a step towards sleep. `live` is the pool, if it still exists.
fn check_sleep(planned: (&Tags, &NodePool), tags: &Tags, state: &PoolsState, live: Option<&NodePool>) -> Option<Stale> {
    if tags != planned.0 {
        Some(Stale("the cluster's tags changed"))
    } else if !state.is_asleep() {
        Some(Stale("the cluster was woken"))
    } else {
        check_pool(planned.1, live)
    }
}

fn check_pool(planned: &NodePool, live: Option<&NodePool>) -> Option<Stale> {
    (!live.is_some_and(|live| live.differs_only_in_version(planned))).then_some(Stale("the NodePool changed"))
}

/// The plan after the pool's pending patch has taken effect.
pub(super) fn patched(mut state: PoolsState, arn: &str, pool: &str, now: Timestamp) -> Plan<PoolsState> {
    let Some(PoolAttempt { kind, change, .. }) = state.attempts.remove(pool) else { return state.store(now) };
    let outcome = |reason, message: String| Outcome::new(Job::Capacity, arn, reason, message).with_change(change);
    match (kind, state.limited.get(pool).map(|it| it.limit.key)) {
        (WriteKind::Limit, Some(key)) => {
            state.mark_handled(pool);
            state.store(now).report(outcome(reason::POOL_LIMITED, format!("Limited the NodePool {pool} to 0 {key}.")))
        }
        (_, Some(_)) => {
            let message = format!("Restored the limits of the NodePool {pool}.");
            state.release(pool, now).report(outcome(reason::POOL_RESTORED, message))
        }
        (_, None) => {
            let message = format!("The NodePool {pool} keeps the limits that somebody set. Its annotation is removed.");
            state.store(now).report(outcome(reason::POOL_RESTORED, message))
        }
    }
}

/// The plan after the pool's pending deletion has taken effect.
pub(super) fn deleted(mut state: PoolsState, arn: &str, pool: &str, now: Timestamp) -> Plan<PoolsState> {
    let Some(PoolAttempt { change, claims, .. }) = state.attempts.remove(pool) else { return state.store(now) };
    state.limited.entry(pool.to_owned()).and_modify(|pool| pool.entries.push(change.clone()));
    state.sleep.iter_mut().for_each(|sleep| sleep.remaining = None);
    let message = format!("Karpenter is draining {} of the NodePool {pool}.", pluralize(claims.len(), "node"));
    state.store(now).report(Outcome::new(Job::Capacity, arn, reason::CLAIMS_DELETED, message).with_change(change))
}

/// The plan after the cluster has shown that the pool's pending call had no effect.
pub(super) fn not_made(mut state: PoolsState, pool: &str, now: Timestamp) -> PoolsPlan {
    let Some(earlier) = state.attempts.get_mut(pool) else { return state.store(now) };
    earlier.attempt.lease = None;
    let (kind, change) = (earlier.kind, earlier.change.clone());
    if kind == WriteKind::Limit {
        state.limited.remove(pool);
    }
    let event = ChangeEvent::NotMade("no result was recorded, and no effect was seen".to_owned());
    state.store(now).update_change(&change, event)
}

impl PatchPool {
    /// The merge patch.
    pub fn patch(&self) -> Value {
        match self.kind {
            WriteKind::Limit => self.pool.limit_patch(&self.limit),
            _ => self.pool.restore_patch(&self.limit),
        }
    }

    /// Checks new reads of the cluster's tags, its record and its pools, and takes the pool's newest version.
    pub fn verify(&mut self, tags: &Tags, state: &PoolsState, pools: Vec<NodePool>) -> Option<Stale> {
        let live = pools.into_iter().find(|pool| pool.name == self.pool.name);
        let stale = match self.kind {
            WriteKind::Limit => check_sleep((&self.tags, &self.pool), tags, state, live.as_ref()),
            _ if tags.has(KEEP) => Some(Stale("the cluster's tags changed")),
            _ => check_pool(&self.pool, live.as_ref()),
        };
        if let Some(live) = live.filter(|_| stale.is_none()) {
            self.pool = live;
        }
        stale
    }

    fn purpose(&self) -> String {
        let (name, key) = (&self.pool.name, self.limit.key);
        match self.kind {
            WriteKind::Limit => format!("limit the NodePool {name} to 0 {key}"),
            _ if self.pool.has(&self.limit) => format!("restore the limits of the NodePool {name}"),
            _ => format!("remove the annotation from the NodePool {name}"),
        }
    }

    fn entry(&self, first_at: Timestamp) -> Change {
        let (name, key) = (&self.pool.name, self.limit.key.to_string());
        let [saved, zero] = [&self.limit.before, &json!(0)].map(|value| json!({"pool": name, "limits": {&key: value}}));
        let (action, before, after) = match self.kind {
            WriteKind::Limit => ("limit-node-pool", saved, zero),
            _ if self.pool.has(&self.limit) => ("restore-node-pool", zero, saved),
            _ => ("restore-node-pool", json!({"pool": name}), json!({"pool": name})),
        };
        let mut summary = format!("{}.", self.purpose());
        summary[..1].make_ascii_uppercase();
        Change { summary, cause: self.cause.clone(), before, after, ..entry(&self.arn, name, action, first_at) }
    }
}

impl Write for PatchPool {
    type State = PoolsState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("kubernetes:PatchNodepools", self.purpose(), CHANGE_POOL)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let (name, purpose) = (&self.pool.name, self.purpose());
        let outcome = |reason, message: String| Outcome::new(Job::Capacity, &self.arn, reason, message);
        let blocked = |cause, remedy| wake_blocked(&self.arn, (name, &self.limit), self.due, (cause, remedy), env);
        let is_wake = self.kind == WriteKind::Restore && self.pool.has(&self.limit);
        match gate {
            Gate::Paused(_) if is_wake => blocked(
                "changes are paused",
                Fix::from("Or end the pause:\n") + fix::remediator(env, "resume --job capacity"),
            ),
            _ if is_wake && env.settings.mode == Mode::Observe => blocked(
                "the function is in observe mode",
                "Or set the mode of the capacity function to enforce.".into(),
            ),
            _ if self.kind == WriteKind::Restore => {
                gate.blocked_report(outcome(reason::POOL_RESTORED, format!("Would {purpose}.")), None, env)
            }
            _ => {
                let notice = (*gate == Gate::DryRun).then(|| NoticeKey::new(format!("planned-limit {name}"), ""));
                let message = format!("Would {purpose}, and drain its nodes.");
                gate.blocked_report(outcome(reason::POOL_LIMITED, message), notice, env)
            }
        }
    }

    fn change(&self, first_at: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(self.entry(first_at))
    }

    fn attempt(&self, state: &PoolsState) -> Option<Attempt> {
        attempt(state, &self.pool.name, self.kind)
    }

    fn store(&self, state: Option<PoolsState>, attempt: Attempt, env: Env<'_>) -> PoolsState {
        let (mut state, name) = (state.unwrap_or_default(), self.pool.name.clone());
        if self.kind == WriteKind::Limit && attempt.lease.is_none() {
            state.limited.remove(&name);
        } else if self.kind == WriteKind::Limit {
            let pool = LimitedPool { uid: self.pool.uid.clone(), limit: self.limit.clone(), entries: Vec::new() };
            state.limited.insert(name.clone(), pool);
            if let Some(sleep) = &mut state.sleep {
                sleep.drain_from = if sleep.has_begun { sleep.drain_from } else { env.now };
                (sleep.has_begun, sleep.remaining) = (true, None);
            }
        }
        let change = self.entry(attempt.first_at).id;
        state.attempts.insert(name, PoolAttempt { kind: self.kind, attempt, change, claims: Vec::new() });
        state
    }

    fn handling(&self, rejection: &AwsError) -> Handling {
        Handling::expected_if(matches!(rejection.kind, ErrorKind::InUse | ErrorKind::NotFound))
    }

    fn finish(&self, state: PoolsState, result: &CallResult<()>, env: Env<'_>) -> Plan<PoolsState> {
        match result {
            CallResult::Ok(()) => patched(state, &self.arn, &self.pool.name, env.now),
            CallResult::Rejected(error) if self.handling(error) == Handling::Expected => {
                state.store(env.now).then(Next::Refresh)
            }
            // A limit waits for the next sweep, which reads the schedule again.
            CallResult::Stale(_) if self.kind == WriteKind::Restore => state.store(env.now).then(Next::Refresh),
            _ => state.store(env.now),
        }
    }
}

impl DeleteClaims {
    /// Checks new reads of the cluster's tags, its record, its pools and the claims' instances.
    pub fn verify(
        &self,
        tags: &Tags,
        state: &PoolsState,
        pools: &[NodePool],
        instances: &BTreeMap<InstanceId, Option<InstanceFacts>>,
    ) -> Option<Stale> {
        let is_kept = instances.values().flatten().any(|instance| instance.is_kept);
        check_sleep((&self.tags, &self.pool), tags, state, pools.iter().find(|pool| pool.name == self.pool.name))
            .or(is_kept.then_some(Stale("an instance became protected")))
    }

    fn nodes(&self) -> String {
        let names: Vec<_> =
            self.claims.iter().map(|it| it.instance.as_ref().map_or(&*it.name, InstanceId::as_str)).collect();
        format!(
            "{} of the NodePool {}: {}.",
            pluralize(names.len(), "node"),
            self.pool.name,
            join_and_truncated(&names)
        )
    }

    fn entry(&self, first_at: Timestamp) -> Change {
        let (part, ids) = (format!("{}/{}", self.pool.name, self.number), self.instances.iter().map(|it| &it.id));
        Change {
            summary: format!("Drain {}", self.nodes()),
            cause: self.cause.clone(),
            before: json!({"pool": self.pool.name, "instances": Vec::from_iter(ids), "cluster_tags": self.tags}),
            after: json!(StoppedInstances { instances: self.instances.clone(), back_at: self.back_at }),
            ..entry(&self.arn, &part, "drain-karpenter-nodes", first_at)
        }
    }
}

impl Write for DeleteClaims {
    type State = PoolsState;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        WriteSpec::new("kubernetes:DeleteNodeclaims", format!("drain the NodePool {}", self.pool.name), CHANGE_POOL)
    }

    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report {
        let message = format!("Would drain {}", self.nodes());
        gate.blocked_report(Outcome::new(Job::Capacity, &self.arn, reason::CLAIMS_DELETED, message), None, env)
    }

    fn change(&self, first_at: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(self.entry(first_at))
    }

    fn attempt(&self, state: &PoolsState) -> Option<Attempt> {
        attempt(state, &self.pool.name, WriteKind::Drain)
    }

    fn store(&self, state: Option<PoolsState>, attempt: Attempt, _: Env<'_>) -> PoolsState {
        let (mut state, change) = (state.unwrap_or_default(), self.entry(attempt.first_at).id);
        let claims = self.claims.iter().map(|claim| claim.uid.clone()).collect();
        state.attempts.insert(self.pool.name.clone(), PoolAttempt { kind: WriteKind::Drain, attempt, change, claims });
        state
    }

    fn finish(&self, state: PoolsState, result: &CallResult<()>, env: Env<'_>) -> Plan<PoolsState> {
        match result {
            CallResult::Ok(()) => deleted(state, &self.arn, &self.pool.name, env.now),
            _ => state.store(env.now),
        }
    }
}
