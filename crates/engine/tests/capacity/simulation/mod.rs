//! Random histories of schedules, repairs and `scale` actions, judged by rules that share no code with the planners.
//!
//! Calls fail and crash, permissions are removed, events come late and twice, the mode changes, operators pause, and
//! people change sizes. One group's writes always fail. `SIMULATION_HISTORIES` sets the number of histories.
//!
//! No write may override a person's edit that comes after a sweep has seen the latest transition. No write may
//! terminate nodes after an edit at any other time, which CloudTrail shows up to 14 minutes later.

mod pools;
mod refusals;

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use remediator_core::capacity::{HoldEnd, Sizes, UpdateStatus};
use remediator_core::settings::Mode;
use remediator_engine::{Caller, ErrorKind};
use serde_json::{Value, json};

use crate::fixture::{Fixture, GROUP, OFFICE, PERSON, SHRINK, scale_action};
use crate::support::{InjectedFault, simulation_histories, step};

const DEFAULT_HISTORIES: u64 = 60;
const STEPS: usize = 200;
const SCHEDULE: (&str, &str) = (OFFICE.0, "daily 09:00-19:00 UTC");
const HOUR: SignedDuration = SignedDuration::from_hours(1);
/// A node group that gets the requests and commands, and a plain Auto Scaling group.
const HEALTHY: [&str; 2] = [GROUP, "plain"];
const REFUSALS: [&str; 5] = ["keep removed", "awake-until removed", "passing tag", "misspelt key", "kept volume"];
const POOL_EVENTS: [&str; 5] = ["pool limited", "pool restored", "drain", "pool edit", "limited by day"];
const DENIABLE: [&str; 6] = [
    "eks:UpdateNodegroupConfig",
    "autoscaling:UpdateAutoScalingGroup",
    "eks:DescribeUpdate",
    "eks:ListUpdates",
    "ec2:DescribeInstances",
    "ec2:DescribeVolumes",
];

/// How often each rule was broken, and how often each kind of event happened.
#[derive(Debug, Default)]
struct Counts {
    violations: BTreeMap<&'static str, Vec<u64>>,
    events: BTreeMap<String, usize>,
}

/// What people have done, as the rules need to know it.
#[derive(Default)]
struct Refusals {
    /// The groups that had `remediator:keep`, and from which no person has removed it.
    kept: BTreeSet<&'static str>,
    /// The groups whose first instance has a volume with `remediator:keep`.
    kept_volumes: BTreeSet<&'static str>,
    /// When a tag last gave a reason to wake the node group.
    woken_by_tag_at: Option<Timestamp>,
    unseen_edit_at: BTreeMap<&'static str, Timestamp>,
    refused_calls: Vec<(&'static str, Timestamp)>,
}

/// What people and the function have done to the NodePools, as the rules need to know it.
#[derive(Default)]
struct Pools {
    /// Each pool's spec as its owner last wrote it.
    wanted: BTreeMap<&'static str, Value>,
    limited_at: BTreeMap<String, Timestamp>,
    held_until: Option<Timestamp>,
    sleep_command_at: Option<Timestamp>,
    launches: usize,
}

struct History<'a> {
    seed: u64,
    fixture: Fixture,
    rng: Rng,
    counts: &'a mut Counts,
    is_paused: bool,
    /// Each request has a max of its own, by which its write is recognised.
    requested_at: BTreeMap<u32, Timestamp>,
    /// Events and actions, which may be delivered at any later time and more than once.
    sent: Vec<Value>,
    /// The last change of each group by a person.
    edited_at: BTreeMap<&'static str, Timestamp>,
    /// When holds of the node group end, after repairs and commands.
    hold_ends: Vec<Timestamp>,
    /// The latest end of a `wake` command's hold or of an `awake-until`, since the last `sleep` command.
    held_until: Option<Timestamp>,
    refusals: Refusals,
    pools: Pools,
}

/// The last time at which the clock showed this hour.
fn last(hour: i64, now: Timestamp) -> Timestamp {
    let seconds = now.as_second() - (now.as_second() - hour * 3600).rem_euclid(86_400);
    Timestamp::from_second(seconds).expect("a time")
}

impl<'a> History<'a> {
    fn new(seed: u64, counts: &'a mut Counts) -> Self {
        let fixture = Fixture::nodegroup("2/3/10", &[SCHEDULE, SHRINK]);
        let mut group = fixture.group().clone();
        group.write_error = Some(ErrorKind::AccessDenied);
        fixture.cloud().groups.insert("always-failing".into(), group.clone());
        (group.managed, group.write_error) = (false, None);
        fixture.cloud().groups.insert("plain".into(), group);
        // The node group inherits its schedule.
        fixture.group().tags.remove(SCHEDULE.0);
        fixture.cloud().cluster_tags.insert(SCHEDULE.0.into(), SCHEDULE.1.into());
        let (requested_at, sent, edited_at, hold_ends, held_until, refusals) = Default::default();
        // The engine shuffles the groups of a cluster.
        fastrand::seed(seed);
        let rng = Rng::with_seed(seed);
        Self {
            seed,
            fixture,
            rng,
            counts,
            is_paused: false,
            requested_at,
            sent,
            edited_at,
            hold_ends,
            held_until,
            refusals,
            pools: Pools::default(),
        }
    }

    fn now(&self) -> Timestamp {
        self.fixture.aws.clock.get()
    }

    fn sizes(&self, name: &str) -> Sizes {
        self.fixture.cloud().groups[name].sizes
    }

    fn count(&mut self, event: &str) {
        *self.counts.events.entry(event.to_owned()).or_default() += 1;
    }

    fn require(&mut self, rule: &'static str, holds: bool) {
        self.counts.violations.entry(rule).or_default().extend((!holds).then_some(self.seed));
    }

    fn advance(&mut self, by: SignedDuration) {
        self.fixture.aws.advance(by);
        self.fixture.cloud().groups.values_mut().for_each(|group| group.end_update(UpdateStatus::Successful));
    }

    fn step(&mut self) {
        let minutes = if self.rng.u8(..3) == 0 { self.rng.i64(20..240) } else { self.rng.i64(1..10) };
        self.advance(SignedDuration::from_mins(minutes) + SignedDuration::from_secs(7));
        self.fixture.cloud().slow = self.rng.bool();
        self.change_pools();
        match self.rng.u8(..116) {
            0..45 => self.invoke(&json!({"action": "sweep"}), true),
            45..57 => self.send_request(),
            57..67 => self.deliver_again(),
            67..80 => self.edit(),
            80..84 => self.command(),
            84..91 => self.set_paused(!self.is_paused),
            91..95 => self.fixture.settings.mode = if self.rng.u8(..3) == 0 { Mode::Observe } else { Mode::Enforce },
            100..107 => self.edit_unseen(),
            107..116 => self.change_refusals(),
            _ if self.fixture.cloud().errors.is_empty() => {
                self.fixture.deny(DENIABLE[self.rng.usize(..DENIABLE.len())])
            }
            _ => self.fixture.cloud().errors.clear(),
        }
    }

    fn set_paused(&mut self, is_paused: bool) {
        self.is_paused = is_paused;
        if is_paused { self.fixture.pause() } else { self.fixture.resume() }
    }

    fn send_request(&mut self) {
        let (max, nodes) = (11 + u32::try_from(self.requested_at.len()).expect("few"), self.rng.u32(0..6));
        self.requested_at.insert(max, self.now());
        let payload = if self.rng.bool() {
            let mut action = scale_action(&format!("{}/{nodes}/{max}", nodes / 2));
            action["time"] = json!(self.now());
            action
        } else {
            let desired = self.sizes(GROUP).desired();
            self.fixture.reject(&format!("{}/{desired}/{max}", (desired + 1).min(9)))
        };
        self.sent.push(payload.clone());
        if self.rng.u8(..4) > 0 {
            self.invoke(&payload, true);
        }
    }

    fn deliver_again(&mut self) {
        if let Some(payload) = self.sent.iter().rev().nth(self.rng.usize(..2)).cloned() {
            self.invoke(&payload, true);
        }
    }

    /// After this, the function has seen the groups as they are.
    fn settle(&mut self) {
        self.fixture.cloud().slow = false;
        // The first sweep may only end an earlier change, or find a lease of a crashed invocation.
        self.invoke(&json!({"action": "sweep"}), false);
        self.advance(SignedDuration::from_mins(3));
        self.invoke(&json!({"action": "sweep"}), false);
    }

    fn edit(&mut self) {
        self.settle();
        let seen_at = self.now();
        self.advance(SignedDuration::from_secs(2));
        let now = self.now();
        if [last(9, now), last(19, now)].iter().chain(&self.hold_ends).any(|at| seen_at < *at && *at <= now) {
            return;
        }
        let name = HEALTHY[self.rng.usize(..2)];
        let sizes = self.other_sizes(name);
        let may_get_request = self.requested_at.values().any(|at| now.duration_since(*at) <= HOUR);
        if name == GROUP && (may_get_request || self.rng.bool()) {
            self.fixture.update(&sizes.compact());
        } else {
            self.fixture.resize_by(name, &sizes.compact(), PERSON, self.rng.i64(1..15));
        }
        self.edited_at.insert(name, now);
        self.count("edit");
    }

    fn other_sizes(&mut self, name: &str) -> Sizes {
        let live = self.sizes(name);
        let desired = (live.desired() + self.rng.u32(..8)) % 9 + 1;
        Sizes::around(self.rng.u32(..=desired), desired, live.max())
    }

    /// A person calls Auto Scaling, whatever the function has seen, and may be denied.
    fn edit_unseen(&mut self) {
        let name = HEALTHY[self.rng.usize(..2)];
        let sizes = self.other_sizes(name).compact();
        if self.rng.u8(..3) == 0 {
            self.fixture.refuse_resize(name, &sizes);
            self.refusals.refused_calls.push((name, self.now()));
            self.count("refused call");
        } else {
            self.fixture.resize_by(name, &sizes, PERSON, self.rng.i64(1..15));
            self.refusals.unseen_edit_at.insert(name, self.now());
            self.count("unseen edit");
        }
    }

    fn command(&mut self) {
        let until = Some(self.now() + HOUR * self.rng.i32(1..12)).filter(|_| self.rng.u8(..3) > 0);
        self.command_pools(until);
        let status = match until {
            Some(until) => self.fixture.wake(&HoldEnd::At(until)),
            None => self.fixture.sleep(Caller::Operator),
        };
        if !status.starts_with("failed") && !status.starts_with("needs-person") {
            self.edited_at.insert(GROUP, self.now());
            self.hold_ends.extend(until);
            self.held_until = until.max(self.held_until.filter(|_| until.is_some()));
            self.count("command");
        }
    }

    /// Runs one invocation, or two that are interleaved at random, and judges their writes.
    fn invoke(&mut self, payload: &Value, with_faults: bool) {
        use InjectedFault::{CrashAfter, CrashBefore, Denied, ErrorAfter, ErrorBefore, Throttled};
        let (mut rng, has_faults) = (self.rng.fork(), with_faults && self.rng.bool());
        self.fixture.aws.set_faults(move |call| {
            let is_write = [":Update", ":Put", ":Delete", ":Patch"].iter().any(|verb| call.contains(verb));
            let faults = [CrashBefore, CrashAfter, ErrorBefore, ErrorAfter, Throttled, Denied];
            faults.get(rng.usize(..if is_write { 30 } else { 300 })).copied().filter(|_| has_faults)
        });
        let before = HEALTHY.map(|name| (self.sizes(name), self.fixture.cloud().groups[name].writes.len()));
        let mut superseded = 0;
        {
            let (first, second) = (pin!(self.fixture.invocation(payload)), pin!(self.fixture.invocation(payload)));
            let mut running = [Some(first), (with_faults && self.rng.u8(..6) == 0).then_some(second)];
            while running.iter().any(Option::is_some) {
                running[self.rng.usize(..2)].take_if(|invocation| {
                    let result = step(invocation.as_mut()).map(|result| {
                        let outcomes = result.iter().flat_map(|result| &result.reply.outcomes);
                        superseded += outcomes.filter(|outcome| outcome.reason.code == "request-superseded").count();
                    });
                    result.is_ready()
                });
            }
        }
        self.fixture.aws.set_faults(|_| None);
        self.judge_pools(false);
        if !has_faults && payload["action"] == "sweep" {
            self.judge_limited_pools();
        }
        (0..superseded).for_each(|_| self.count("superseded"));
        for (name, (mut live, earlier)) in HEALTHY.into_iter().zip(before) {
            let new = self.fixture.cloud().groups[name].writes[earlier..].to_vec();
            new.into_iter().for_each(|sizes| self.judge(name, std::mem::replace(&mut live, sizes), sizes));
        }
    }

    fn judge(&mut self, name: &'static str, before: Sizes, sizes: Sizes) {
        let now = self.now();
        let mut history = self.fixture.history().into_iter();
        let entry = history.rfind(|it| it.resource.contains(name) && it.at == now && it.after == json!(sizes));
        self.require("every write is in the history", entry.is_some());
        let Some(action) = entry.map(|entry| entry.action) else { return };
        let hold_ends = self.hold_ends.iter().copied().filter(|end| name == GROUP && *end <= now);
        let decided_at = match action.as_str() {
            "sleep" => hold_ends.fold(last(19, now), Timestamp::max),
            "wake" => last(9, now).max(self.refusals.woken_by_tag_at.filter(|_| name == GROUP).unwrap_or_default()),
            _ => self.requested_at[&sizes.max()],
        };
        self.require("no write in observe mode", self.fixture.settings.mode == Mode::Enforce);
        self.require("no write during a pause", !self.is_paused);
        self.require("no write overrides a later change by a person", self.edited_at.get(name) <= Some(&decided_at));
        self.require("no stop during a hold", sizes.desired() > 0 || name != GROUP || self.held_until <= Some(now));
        self.require("no sleep in working hours", action != "sleep" || last(19, now) > last(9, now));
        self.judge_refusals(name, &action, decided_at, sizes.desired() < before.desired());
        self.hold_ends.extend((action == "repair-sizes").then_some(now + HOUR));
        self.count(&action);
    }

    /// With all faults gone but the one failing group, the others must sleep and wake to their sizes.
    fn check_recovery(&mut self) {
        self.set_paused(false);
        self.fixture.settings.mode = Mode::Enforce;
        self.fixture.cloud().errors.clear();
        self.fixture.cloud().slow = false;
        self.advance(HOUR);
        self.fixture.cloud().kube.iter_mut().for_each(|cluster| cluster.blocked.clear());
        self.end_refusals();
        let sweep_at = |history: &mut Self, hour: i64| {
            let next = last(hour, history.now()) + HOUR * 24;
            history.advance(next.duration_since(history.now()));
            history.invoke(&json!({"action": "sweep"}), false);
            HEALTHY.map(|name| history.sizes(name))
        };
        self.advance(HOUR * 12);
        sweep_at(self, 12);
        let daytime = sweep_at(self, 12);
        let (night, morning) = (sweep_at(self, 19), sweep_at(self, 9));
        self.require("a failing group starves no other", night.iter().all(|sizes| sizes.desired() == 0));
        self.require("a wake restores the sizes at closing", morning == daytime);
        self.check_pools_recovered();
    }
}

#[test]
fn simulation_of_schedules_and_requests_breaks_no_rule() {
    let histories = simulation_histories(DEFAULT_HISTORIES);
    let mut counts = Counts::default();
    for seed in 0..histories {
        let mut history = History::new(seed, &mut counts);
        if seed % 2 == 1 {
            history.add_pools();
        }
        (0..STEPS).for_each(|_| history.step());
        history.check_recovery();
    }
    println!("{histories} histories: {:?}", counts.events);
    for (rule, seeds) in &counts.violations {
        println!("{} violations: {rule} {:?}", seeds.len(), &seeds[..seeds.len().min(10)]);
    }
    assert!(counts.violations.values().all(Vec::is_empty), "see the seeds above");
    let events = ["sleep", "wake", "scale", "repair-sizes", "edit", "command", "superseded"];
    for event in events.into_iter().chain(["unseen edit", "refused call"]).chain(REFUSALS).chain(POOL_EVENTS) {
        assert!(counts.events.get(event) >= Some(&(histories as usize)), "too few of {event} to prove anything");
    }
}
