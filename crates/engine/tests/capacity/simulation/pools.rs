//! In every second history the cluster has Karpenter. People edit its pools, drains are blocked, and the record is lost.

use jiff::{SignedDuration, Timestamp};
use remediator_core::capacity::HoldEnd;
use remediator_core::settings::Mode;
use serde_json::{Value, json};

use super::{History, last};
use crate::fixture::KEEP;
use crate::pools::DRAIN;

/// Each pool, and the limit that a sleep sets.
const POOLS: [(&str, &str); 2] = [("default", "pods"), ("static", "nodes")];

impl History<'_> {
    fn has_pools(&self) -> bool {
        !self.pools.wanted.is_empty()
    }

    pub(super) fn add_pools(&mut self) {
        self.fixture.tag_cluster(DRAIN);
        self.pools.wanted = [("default", json!({"limits": {"cpu": 100}})), ("static", json!({"replicas": 2}))].into();
        self.pools.wanted.iter().for_each(|(name, spec)| self.fixture.kube().edit(name, &json!({"spec": spec})));
        self.fixture.launch_in("default", "i-kept", &[KEEP]);
    }

    /// What happens in the cluster between two steps.
    pub(super) fn change_pools(&mut self) {
        if !self.has_pools() {
            return;
        }
        let (name, key) = POOLS[self.rng.usize(..2)];
        match self.rng.u8(..100) {
            0..25 if !self.fixture.kube().is_limited(name) => {
                self.pools.launches += 1;
                let id = format!("i-{}", self.pools.launches);
                self.fixture.launch_in(name, &id, &[]);
                self.fixture.kube().blocked.extend(Some(id).filter(|_| self.rng.u8(..4) == 0));
            }
            25..30 => self.fixture.kube().blocked.clear(),
            30..34 => {
                let limit = self.rng.u32(1..100);
                self.fixture.kube().edit(name, &json!({"spec": {"limits": {key: limit}}}));
                self.pools.wanted.get_mut(name).expect("the pool")["limits"][key] = limit.into();
                self.count("pool edit");
            }
            34..38 => self.fixture.deny(["kubernetes:ListNodepools", "kubernetes:PatchNodepools"][self.rng.usize(..2)]),
            38..50 => self.fixture.cloud().errors.retain(|operation, _| !operation.starts_with("kubernetes:")),
            // Only the cluster can then show that a pool is limited, so it must answer until a sweep has asked.
            50 => {
                self.fixture.lose_pools_record();
                self.fixture.cloud().errors.clear();
                self.pools.held_until = None;
                self.settle();
            }
            _ => {}
        }
    }

    /// `until` is `None` for a sleep.
    pub(super) fn command_pools(&mut self, until: Option<Timestamp>) {
        if self.has_pools() {
            self.fixture.command_pools(until.map(HoldEnd::At).as_ref());
            self.pools.held_until = until.max(self.pools.held_until.filter(|_| until.is_some()));
            self.pools.sleep_command_at = until.is_none().then(|| self.now());
            self.judge_pools(true);
        }
    }

    fn are_pools_due_awake(&self) -> bool {
        let now = self.now();
        last(9, now) > last(19, now) && self.pools.sleep_command_at < Some(last(9, now))
    }

    /// Judges the writes since the last call.
    pub(super) fn judge_pools(&mut self, is_command: bool) {
        if !self.has_pools() {
            return;
        }
        let patches = std::mem::take(&mut self.fixture.kube().patches);
        let deleted = std::mem::take(&mut self.fixture.kube().deletions).concat();
        let is_allowed = is_command || (self.fixture.settings.mode == Mode::Enforce && !self.is_paused);
        self.require(
            "no pool changes in a pause or observe mode",
            is_allowed || (patches.is_empty() && deleted.is_empty()),
        );
        self.require("no node with keep is drained", deleted.iter().all(|id| id != "i-kept"));
        let mut sleeps = !deleted.is_empty();
        deleted.iter().for_each(|_| self.count("drain"));
        for (name, before, after) in patches {
            let is_zero = |spec: &Value| POOLS.iter().any(|(_, key)| spec["limits"][key] == 0);
            if is_zero(&after) {
                sleeps = true;
                self.pools.limited_at.insert(name, self.now());
                self.count("pool limited");
            } else {
                self.require("a pool is restored to its owner's last spec", after == self.pools.wanted[&*name]);
                self.count(if is_zero(&before) { "pool restored" } else { "annotation removed" });
            }
        }
        self.require("no drain in working hours", !sleeps || !self.are_pools_due_awake());
        self.require("no drain during a hold", !sleeps || self.pools.held_until <= Some(self.now()));
    }

    /// Call this after a sweep that had no injected fault.
    pub(super) fn judge_limited_pools(&mut self) {
        let is_late = self.now() >= last(9, self.now()) + SignedDuration::from_mins(10);
        for (name, _) in POOLS.into_iter().filter(|_| is_late) {
            if self.has_pools() && self.are_pools_due_awake() && self.fixture.kube().is_limited(name) {
                let (since, command) = (self.pools.limited_at[name], format!("patch nodepools.karpenter.sh {name}"));
                let aws = &self.fixture.aws;
                let is_sent =
                    aws.published.borrow().iter().any(|(at, it)| *at >= since && format!("{it:?}").contains(&command));
                // A crashed invocation may still hold the lease of the notice, which a later sweep sends.
                let is_queued = aws.table.borrow().values().any(|item| item.data.contains(&command));
                self.require("no pool is limited in working hours without a notice", is_sent || is_queued);
                self.count("limited by day");
            }
        }
    }

    /// Call this at an opening, when all faults have been gone for a night.
    pub(super) fn check_pools_recovered(&mut self) {
        let are_restored =
            self.pools.wanted.iter().all(|(name, spec)| self.fixture.kube().pools[*name]["spec"] == *spec);
        self.require("a wake restores every pool", are_restored);
        self.require("a sleep drains every node", !self.has_pools() || self.fixture.cloud().nodes.len() == 1);
    }
}
