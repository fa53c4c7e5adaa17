//! Seeded histories of launch failures, repairs, faults and edits by people. `oracle` has the rules.
//!
//! People also act during an invocation, except between the executor's last read of a group and its call.
//! Auto Scaling's update takes no precondition, so no code can see an edit in that interval.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::pin::Pin;
use std::rc::Rc;

use fastrand::Rng;
use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::launches::{LaunchGroup, LaunchSource, Suspension};
use remediator_core::scope::{Job, short_name};
use remediator_core::settings::Mode;
use remediator_engine::{Caller, Context, launches};
use serde_json::{Value, json};

use crate::cloud::{Cloud, UPDATE, template};
use crate::fixture::{FORBIDDEN, Fixture, MARKETPLACE, SHORT, group, mixed, record_keep_removal};
use crate::oracle::{Oracle, RULES, Rule, Writer};
use crate::support::{FakeAws, InjectedFault, scope, simulation_histories, step};

const DEFAULT_HISTORIES: u64 = 100;
const STEPS: usize = 50;
/// The groups that people edit. They come first in `Cloud::groups`, and last in a sweep.
const GROUPS: usize = 3;
const TYPES: [&str; 7] = ["m5.large", "m6i.large", "m7i.large", "m5n.large", "c4.large", "c5.large", "m4.large"];

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// Here it is always a person who removes `remediator:keep`.
fn confirm_keep_removals(aws: &FakeAws<Cloud>) {
    for group in aws.cloud.borrow().groups[..GROUPS].iter().filter(|group| !group.tags.keep()) {
        record_keep_removal(aws, group.name.as_str(), "aws-cli/2.31.0");
    }
}

/// The parts that the hook shares with the history.
struct People {
    rng: Rng,
    oracle: Oracle,
    writer: Writer,
    counts: BTreeMap<&'static str, usize>,
}

impl People {
    fn check_writes(&mut self, aws: &FakeAws<Cloud>) {
        let writes = std::mem::take(&mut aws.cloud.borrow_mut().writes);
        *self.counts.entry("writes").or_default() += writes.len();
        for write in writes {
            self.oracle.check(&aws.cloud.borrow(), &write, self.writer, aws.clock.get());
        }
    }

    fn act(&mut self, aws: &FakeAws<Cloud>) {
        self.check_writes(aws);
        if !aws.cloud.borrow().verified.is_empty() {
            return;
        }
        match self.rng.u8(..10) {
            0 => aws.pause(Job::Launches),
            1..4 => aws.resume(Job::Launches),
            _ => self.edit_group(&mut aws.cloud.borrow_mut()),
        }
        confirm_keep_removals(aws);
    }

    fn edit_group(&mut self, cloud: &mut Cloud) {
        let index = self.rng.usize(..GROUPS);
        let mut edited = cloud.groups[index].clone();
        let suspension = |reason: &str| Suspension { process: "Launch".into(), reason: reason.into() };
        let mut has_chosen_types = false;
        match (self.rng.u8(..14), &mut edited.source) {
            (0 | 1, source) => (*source, has_chosen_types) = (Some(LaunchSource::Template(template())), true),
            (2, source) => {
                let policy = mixed(&[pick(&mut self.rng, &TYPES), "m5.xlarge"]);
                (*source, has_chosen_types) = (Some(LaunchSource::Mixed(policy)), true);
            }
            (3, Some(LaunchSource::Mixed(policy))) => {
                (policy.template.version, has_chosen_types) = (self.rng.u64(..).to_string(), true);
            }
            (4, Some(LaunchSource::Mixed(policy))) => policy.distribution.on_demand_percentage = Some(50),
            (5, _) => edited.tags = edited.tags.iter().chain([("remediator:keep", "")]).collect(),
            (6, _) => edited.tags = Default::default(),
            (7, _) => edited.suspensions = vec![suspension("User suspended")],
            (8, _) if edited.suspensions.is_empty() => edited.suspensions = vec![suspension("Administrative")],
            _ => (edited.tags, edited.suspensions) = (group("any").tags, Vec::new()),
        }
        if has_chosen_types {
            self.oracle.person_chose(&edited.name, cloud.types_of(edited.source.as_ref().expect("settings")));
        }
        cloud.groups[index] = edited;
    }
}

struct History {
    fixture: Fixture,
    rng: Rng,
    people: Rc<RefCell<People>>,
    events: Vec<Value>,
}

impl History {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let fixture = Fixture::lacking(pick(&mut rng, &["m5.large", "m5.large", "m3.medium"]));
        let (mut oracle, mut cloud) = (Oracle::default(), fixture.cloud());
        let zones: [&[&str]; 4] = [&["d"], &["a", "d"], &["a", "d"], &["a"]];
        let new_group = |number| {
            let zones = pick(&mut rng, &zones).iter().map(|zone| (*zone).into()).collect();
            LaunchGroup { zones, desired: 3, ..group(&format!("web-{number}")) }
        };
        cloud.groups = (0..GROUPS).map(new_group).collect();
        // In some histories, more groups are always denied than a sweep can try before its deadline.
        let denied = (0..if seed.is_multiple_of(25) { 24 } else { 1 }).map(|number| group(&format!("denied-{number}")));
        cloud.denied_groups = denied.clone().map(|group| group.name).collect();
        cloud.groups.extend(denied);
        cloud.invalid_types.extend((rng.u8(..8) == 0).then(|| pick(&mut rng, &["m6i.large", "c4.large"])));
        cloud
            .groups
            .iter()
            .for_each(|it| oracle.person_chose(&it.name, Vec::from_iter(cloud.template.instance_type.clone())));
        drop(cloud);
        let people = People { rng: rng.fork(), oracle, writer: Writer::EnforcingFunction, counts: BTreeMap::new() };
        Self { fixture, rng, people: Rc::new(RefCell::new(people)), events: Vec::new() }
    }

    fn step(&mut self) {
        self.fixture.minutes(pick(&mut self.rng, &[1, 1, 2, 6, 6, 16, 16, 61, 300]));
        let (name, index) = (pick(&mut self.rng, &TYPES), self.rng.usize(..GROUPS));
        match self.rng.u8(..20) {
            0..4 => drop(
                self.fixture.cloud().failing.insert(name, pick(&mut self.rng, &[SHORT, SHORT, MARKETPLACE, FORBIDDEN])),
            ),
            4 => self.fixture.cloud().failing.extend(TYPES[1..].iter().map(|name| (*name, MARKETPLACE))),
            5 => self.fixture.cloud().failing.clear(),
            6..11 => self.fixture.cloud().groups[index].instances.truncate(self.rng.usize(..2)),
            11 => self.fixture.cloud().groups[index].desired = self.rng.u32(..5),
            12..16 => self.people.borrow_mut().act(&self.fixture.aws),
            16 => self.fixture.settings.mode = pick(&mut self.rng, &[Mode::Observe, Mode::Enforce, Mode::Enforce]),
            17 => self.undo(),
            _ => self.fixture.settings.mode = Mode::Enforce,
        }
        self.launch();
        // Events arrive out of order, twice, or never.
        self.rng.shuffle(&mut self.events);
        self.events.truncate(4);
        let mut payloads: Vec<_> = self.events.iter().take(self.rng.usize(..3)).cloned().collect();
        self.events.retain(|_| self.rng.bool());
        payloads.extend((self.rng.u8(..3) == 0).then(|| json!({"action": "sweep"})));
        self.inject_faults();
        self.invoke(payloads);
    }

    fn launch(&mut self) {
        let now = self.fixture.aws.clock.get();
        // The first denied group sends events too.
        for index in 0..=GROUPS {
            self.events.extend(self.fixture.cloud().run_launches(index, now));
        }
    }

    fn inject_faults(&mut self) {
        let (mut rng, percent) = (self.rng.fork(), pick(&mut self.rng, &[0, 0, 2, 10]));
        self.fixture.aws.set_faults(move |_| (rng.u8(..100) < percent).then(|| InjectedFault::random(&mut rng)));
        let (people, mut rng) = (Rc::clone(&self.people), self.rng.fork());
        self.fixture.aws.set_hook(move |aws, _| {
            if rng.u8(..100) < percent {
                people.borrow_mut().act(aws);
            }
        });
    }

    /// Runs the invocations at the same time, in a random order of their calls.
    fn invoke(&mut self, payloads: Vec<Value>) {
        let is_enforcing = self.fixture.settings.mode == Mode::Enforce;
        self.people.borrow_mut().writer =
            if is_enforcing { Writer::EnforcingFunction } else { Writer::ObservingFunction };
        let sources: Vec<_> = self.fixture.cloud().groups.iter().map(|group| group.source.clone()).collect();
        let mut running: Vec<Pin<Box<_>>> =
            payloads.into_iter().map(|it| Box::pin(self.fixture.invocation(it))).collect();
        let mut outcomes = Vec::new();
        while !running.is_empty() {
            let index = self.rng.usize(..running.len());
            if let std::task::Poll::Ready(result) = step(running[index].as_mut()) {
                outcomes.extend(result.into_iter().flat_map(|result| result.reply.outcomes));
                drop(running.remove(index));
            }
        }
        self.fixture.cloud().verified.clear();
        let mut people = self.people.borrow_mut();
        people.check_writes(&self.fixture.aws);
        let cloud = self.fixture.cloud();
        for outcome in outcomes {
            let is_rollback = outcome.message.contains("Restored");
            *people.counts.entry(if is_rollback { "rollback" } else { outcome.reason.code }).or_default() += 1;
            let mut groups = cloud.groups.iter().zip(&sources).filter(|(group, source)| group.source == **source);
            if outcome.reason.code == "launch-confirmed"
                && let Some((group, Some(source))) =
                    groups.find(|(it, _)| it.name.as_str() == short_name(&outcome.resource))
            {
                people.oracle.repair_confirmed(&group.name, cloud.types_of(source));
            }
        }
    }

    fn undo(&mut self) {
        let Some(change) = self.rng.choice(self.fixture.history().into_iter().rev().take(4).collect::<Vec<_>>()) else {
            return;
        };
        self.people.borrow_mut().writer = Writer::Undo;
        let client = self.fixture.aws.client();
        let ctx = Context::new(&client, Job::Launches, scope(), self.fixture.settings.clone(), Caller::Operator);
        futures_executor::block_on(client.until_crash(launches::undo(&ctx, &change)));
        self.fixture.cloud().verified.clear();
        let mut people = self.people.borrow_mut();
        people.check_writes(&self.fixture.aws);
        ctx.take_reply().outcomes.iter().for_each(|it| *people.counts.entry(it.reason.code).or_default() += 1);
    }

    /// Ends every fault but the denials, which now take 15 seconds each. Every other group must then recover.
    fn quiesce(&mut self) {
        let aws = &self.fixture.aws;
        aws.set_faults(|_| None);
        aws.set_hook(|aws, operation| aws.advance(SignedDuration::from_secs(if operation == UPDATE { 15 } else { 0 })));
        aws.resume(Job::Launches);
        self.fixture.settings.mode = Mode::Enforce;
        self.fixture.cloud().failing.clear();
        for each in &mut self.fixture.cloud().groups[..GROUPS] {
            each.suspensions.retain(|suspension| !suspension.reason.starts_with("User"));
            (each.tags, each.desired, each.instances) = (group("any").tags, 3, Vec::new());
        }
        // Longer than every hold.
        self.fixture.minutes(8 * 24 * 60);
        confirm_keep_removals(&self.fixture.aws);
        for _ in 0..6 {
            self.invoke(vec![json!({"action": "sweep"})]);
            self.fixture.minutes(60);
            self.launch();
        }
        let (cloud, oracle) = (self.fixture.cloud(), &mut self.people.borrow_mut().oracle);
        // A suspension by AWS is resumed only with a repair, so a group that needs no repair stays suspended.
        for group in cloud.groups[..GROUPS].iter().filter(|group| group.suspensions.is_empty()) {
            oracle.require(Rule::NoStarvation, !group.is_below_desired());
        }
        let is_ended = self.fixture.history().iter().all(|change| change.state != ChangeState::Started);
        oracle.require(Rule::NoChangeStaysStarted, is_ended);
    }
}

#[test]
fn simulation_of_launch_repairs_breaks_no_rule() {
    let histories = simulation_histories(DEFAULT_HISTORIES);
    let mut seeds: BTreeMap<Rule, Vec<u64>> = RULES.into_iter().map(|rule| (rule, Vec::new())).collect();
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for seed in 0..histories {
        let mut history = History::new(seed);
        (0..STEPS).for_each(|_| history.step());
        history.quiesce();
        let people = history.people.borrow();
        people.oracle.violations.iter().for_each(|rule| seeds.entry(*rule).or_default().push(seed));
        people.counts.iter().for_each(|(what, count)| *counts.entry(what).or_default() += count);
    }
    let violations: BTreeMap<_, _> = seeds.iter().map(|(rule, seeds)| (rule, seeds.len())).collect();
    println!("launches: {histories} histories\nviolations: {violations:?}\noutcomes: {counts:?}");
    assert!(seeds.values().all(Vec::is_empty), "the seeds that break each rule: {seeds:?}");
    // The rules say nothing unless the histories reach these cases.
    let cases = [
        "type-replaced",
        "fallbacks-added",
        "rollback",
        "types-restored",
        "undo-superseded",
        "paused",
        "asg-changing",
        "backing-off",
    ];
    assert!(histories < DEFAULT_HISTORIES || cases.iter().all(|case| counts.contains_key(case)), "{counts:?}");
}
