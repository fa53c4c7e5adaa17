//! A year of sweeps through the real engine, judged by a model that shares no code with it.
//!
//! Sweeps are missed and doubled, invocations crash and fail at any call, an autoscaler works by day and
//! Terraform applies at night. `REMEDIATOR_SEED` picks another year.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use fastrand::Rng;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use remediator_core::capacity::{Sizes, UpdateStatus};
use serde_json::json;

use crate::aws::FakeGroup;
use crate::fixture::{Fixture, GROUP, NEW, sizes};
use crate::support::{InjectedFault, step};

const CLOSED: &str = "2026-12-24..2027-01-03 2027-05-31 2027-08-02..2027-08-20 2027-12-24..2028-01-03";
const INTERVAL: SignedDuration = SignedDuration::from_mins(30);

fn is_holiday(local: DateTime) -> bool {
    matches!((local.month(), local.day()), (1, 1..=3) | (5, 31) | (8, 2..=20) | (12, 24..=31))
}

fn is_workday(local: DateTime) -> bool {
    local.weekday().to_monday_one_offset() <= 5 && !is_holiday(local)
}

struct Model {
    name: &'static str,
    schedule: &'static str,
    zone: TimeZone,
    works: fn(DateTime) -> bool,
    /// The latest that local clocks have shown, so that an hour which comes twice counts once.
    latest: DateTime,
    daytime: Sizes,
    is_working: bool,
    /// A sweep with no fault has run since the last transition.
    is_settled: bool,
    held_until: Timestamp,
    /// How many of our calls the transitions and the repairs so far account for.
    calls_allowed: usize,
}

fn models() -> [Model; 3] {
    let model = |name, schedule: &'static str, works| Model {
        name,
        schedule,
        zone: TimeZone::get(schedule.rsplit(' ').next().unwrap_or_default()).expect("a zone"),
        works,
        latest: DateTime::MIN,
        daytime: sizes("2/3/9"),
        is_working: true,
        is_settled: false,
        held_until: Timestamp::MIN,
        calls_allowed: 0,
    };
    [
        model(GROUP, "Mon-Fri 09:00-19:00 America/New_York", |at| is_workday(at) && (9..19).contains(&at.hour())),
        // This opens at a time that March skips and October has twice.
        model("early", "daily 02:30-18:00 Europe/Berlin", |at| {
            !is_holiday(at) && ((2, 30)..(18, 0)).contains(&(at.hour(), at.minute()))
        }),
        // This closes at a time that April has twice and October skips.
        model("plain", "Tue-Sat 18:00-02:30 Australia/Sydney", |at| {
            let opened = at - SignedDuration::from_hours(18);
            (2..=6).contains(&opened.weekday().to_monday_one_offset())
                && !is_holiday(opened)
                && (opened.hour(), opened.minute()) < (8, 30)
        }),
    ]
}

struct Year {
    fixture: Fixture,
    models: [Model; 3],
    rng: Rng,
    faults: Rc<Cell<usize>>,
}

impl Year {
    fn new(seed: u64) -> Self {
        let (mut fixture, models) = (Fixture::nodegroup("2/3/9", &[]), models());
        // The engine shuffles the groups of a cluster.
        fastrand::seed(seed);
        // All three groups are in working hours.
        fixture.go_to("2026-12-22T14:37:00Z");
        for Model { name, schedule, daytime, .. } in &models {
            let mut group = FakeGroup::new(*name != "plain", *daytime);
            group.tags.extend([
                ("remediator:schedule".into(), (*schedule).into()),
                ("remediator:closed".into(), CLOSED.into()),
            ]);
            fixture.cloud().groups.insert((*name).into(), group);
        }
        assert_eq!(fixture.sweep(), [NEW; 3].join(", "));
        Self { fixture, models, rng: Rng::with_seed(seed), faults: Rc::default() }
    }

    fn now(&self) -> Timestamp {
        self.fixture.aws.clock.get()
    }

    fn advance(&mut self, by: SignedDuration) {
        // Nothing reads old history entries or calls, and a year of them would only slow the test.
        self.fixture.aws.table.borrow_mut().retain(|key, _| by != INTERVAL || !key.pk.contains("#change"));
        self.fixture.aws.calls.take();
        self.fixture.aws.advance(by);
        let oldest = self.now() - SignedDuration::from_hours(8 * 24);
        self.fixture.aws.trail.borrow_mut().retain(|(at, _)| *at > oldest);
        self.fixture.cloud().slow = self.rng.bool();
        for model in &mut self.models {
            let mut cloud = self.fixture.cloud();
            let group = cloud.groups.get_mut(model.name).expect("the group");
            group.end_update(UpdateStatus::Successful);
            // Old updates decide nothing, and a year of them would only slow the test.
            group.updates.drain(..group.updates.len().saturating_sub(4));
            model.latest = model.latest.max(model.zone.to_datetime(self.fixture.aws.clock.get()));
            if model.is_working != (model.works)(model.latest) {
                (model.is_working, model.is_settled) = (!model.is_working, false);
                model.calls_allowed += 1;
            }
            if model.is_working && model.is_settled && self.rng.u8(..10) == 0 {
                let (min, max) = model.daytime.bounds();
                model.daytime = Sizes::around(min, self.rng.u32(min..=max), max);
                drop(cloud);
                self.fixture.resize_by(model.name, &model.daytime.compact(), "cluster-autoscaler", 3);
            }
        }
    }

    /// Runs one or two invocations, interleaved at random. Says whether nothing went wrong with them.
    fn invoke(&mut self, payload: &serde_json::Value) -> bool {
        let (mut rng, faults, before) = (self.rng.fork(), self.faults.clone(), self.faults.get());
        self.fixture.aws.set_faults(move |call| {
            let is_write = call.contains(":Update") || call.contains(":Put") || call.contains(":Delete");
            let kinds = [
                InjectedFault::CrashBefore,
                InjectedFault::CrashAfter,
                InjectedFault::ErrorBefore,
                InjectedFault::ErrorAfter,
            ];
            kinds.get(rng.usize(..if is_write { 60 } else { 1000 })).copied().inspect(|_| faults.update(|n| n + 1))
        });
        let (first, second) = (pin!(self.fixture.invocation(payload)), pin!(self.fixture.invocation(payload)));
        let mut running = [Some(first), (self.rng.u8(..8) == 0).then_some(second)];
        while running.iter().any(Option::is_some) {
            running[self.rng.usize(..2)].take_if(|invocation| step(invocation.as_mut()).is_ready());
        }
        self.fixture.aws.set_faults(|_| None);
        self.faults.get() == before
    }

    fn judge(&mut self) {
        let now = self.now();
        for model in &mut self.models {
            let group = &self.fixture.cloud().groups[model.name];
            let is_up = model.is_working || now < model.held_until;
            let expected = if is_up { model.daytime } else { Sizes::around(0, 0, model.daytime.max()) };
            assert_eq!(group.updating_to.unwrap_or(group.sizes), expected, "{} at {}", model.name, model.latest);
            assert!(
                group.writes.len() <= model.calls_allowed,
                "{} had a transition twice by {}",
                model.name,
                model.latest
            );
            model.is_settled = true;
        }
    }

    /// Terraform sends the live desired size. Lambda tries the event again if it fails.
    fn apply_at_night(&mut self) {
        self.advance(SignedDuration::from_mins(5));
        let (min, max) = (self.rng.u32(1..=4), self.models[0].daytime.max());
        let event = self.fixture.reject(&format!("{min}/0/{max}"));
        let began = self.now();
        while !self.invoke(&event) {
            self.advance(SignedDuration::from_mins(3));
        }
        let repair =
            self.fixture.history().into_iter().rfind(|change| change.action == "repair-sizes" && change.at >= began);
        let model = &mut self.models[0];
        model.daytime = Sizes::around(min, model.daytime.desired().clamp(min, max), max);
        model.held_until = repair.expect("a repair").at + SignedDuration::from_hours(1);
        model.calls_allowed += 2;
    }
}

#[test]
fn simulation_of_a_year_never_loses_a_daytime_size_or_leaves_a_group_asleep_past_the_next_sweep() {
    let seed = std::env::var("REMEDIATOR_SEED").map_or(2027, |seed| seed.parse().expect("a number"));
    let (mut year, end) = (Year::new(seed), "2028-01-05T00:00:00Z".parse().expect("a time"));
    let (mut outage, mut applies) = (0, 0);
    while year.now() < end {
        year.advance(INTERVAL);
        if year.rng.u16(..1500) == 0 {
            outage = year.rng.u32(..150);
        }
        outage = outage.saturating_sub(1);
        if outage > 0 || year.rng.u8(..10) == 0 || !year.invoke(&json!({"action": "sweep"})) {
            continue;
        }
        year.judge();
        let office = &year.models[0];
        if office.latest.hour() == 22 && year.now() > office.held_until + INTERVAL * 4 && year.rng.u8(..12) == 0 {
            year.apply_at_night();
            applies += 1;
        }
    }
    let calls: usize = year.fixture.cloud().groups.values().map(|group| group.writes.len()).sum();
    let faults = year.faults.get();
    println!("seed {seed}: {calls} resizes, {applies} night applies, {faults} crashes and errors");
    assert!(calls > 1_400 && applies > 10 && faults > 1_000, "the year was too quiet to prove anything");
}
