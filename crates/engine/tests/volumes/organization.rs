//! Simulations of the members of a hub: the daily limit that they share, and a member that returns.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::organization::hub::Hub;
use remediator_core::organization::member::Membership;
use remediator_core::scope::Job;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState;
use remediator_engine::organization::restart_grace_periods;
use remediator_engine::{Caller, Context, Item, Key, invoke, volumes};
use serde_json::json;

use crate::fixture::{CLEANUP, Fixture, orphans};
use crate::support::{InjectedFault, TIMEOUT, scope, settings, simulation_histories};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// Each member has its own EC2 and table. The records about the whole organization move from table to table.
struct Organization {
    members: Vec<Fixture>,
    limit: u32,
    records: RefCell<BTreeMap<Key, Item>>,
}

impl Organization {
    /// Every volume is due, and it is 01:00 UTC.
    fn new(members: usize, volumes: usize, limit: u32) -> Self {
        let member = |index: usize| {
            let fixture = Fixture::new();
            // Ids are unique in the organization.
            (0..index * 1_000).for_each(|_| drop(fixture.ec2().new_id("vol")));
            (0..volumes).for_each(|_| drop(fixture.volume(&[CLEANUP])));
            fixture.sweep();
            fixture.wait(days(7) + HOUR * 22);
            fixture
        };
        Self { members: (0..members).map(member).collect(), limit, records: RefCell::default() }
    }

    fn sweep(&self, member: &Fixture) {
        member.begin_round();
        member.aws.table.borrow_mut().extend(self.records.take());
        let (client, deadline) = (member.aws.client(), member.aws.clock.get() + TIMEOUT);
        let caller = Caller::Lambda { name: "remediator-volumes".into(), deadline };
        let mut ctx = Context::new(&client, Job::Volumes, scope(), settings(), caller);
        let (max_deletes_per_day, membership) = (Some(self.limit), Membership::Served);
        ctx.hub = Some(Hub { scope: scope(), max_deletes_per_day, member_role: None, membership });
        let payload = json!({"action": "sweep"});
        block_on(client.until_crash(invoke(&ctx, &payload, async |ctx, input| volumes::handle(ctx, input).await)));
        let mut table = member.aws.table.borrow_mut();
        self.records.replace(table.extract_if(.., |key, _| key.pk.contains("#organization#")).collect());
    }

    fn volumes(&self) -> usize {
        self.members.iter().map(|member| member.volume_ids().len()).sum()
    }
}

#[test]
fn simulation_of_a_member_that_always_fails_leaves_the_daily_limit_to_the_others() {
    use InjectedFault::{CrashBefore, Denied, ErrorBefore, Throttled};
    let calls = ["cloudtrail:LookupEvents", "ec2:DescribeVolumes", "ec2:DescribeSnapshots", "ec2:CreateSnapshot"];
    for seed in 0..simulation_histories(40) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let organization = Organization::new(3, 12, rng.u32(1..4));
        // With no failing call, the member's snapshots fail.
        let failing = calls.get(rng.usize(..=calls.len())).copied();
        let fault = match failing {
            Some("cloudtrail:LookupEvents") => [Denied, Throttled, ErrorBefore, CrashBefore][rng.usize(..4)],
            Some("ec2:CreateSnapshot") => [Denied, Throttled][rng.usize(..2)],
            _ => [Denied, Throttled, ErrorBefore][rng.usize(..3)],
        };
        // The reads before this one succeed, so that the sweep fails at a later step.
        let first_failure = if failing == Some("ec2:DescribeVolumes") { rng.usize(..7) } else { 0 };
        for day in 0..3 {
            let before = organization.volumes();
            for _ in 0..6 {
                let mut count = 0..;
                organization.members[0].aws.set_faults(move |operation| {
                    (Some(operation) == failing && count.next() >= Some(first_failure)).then_some(fault)
                });
                for (index, member) in organization.members.iter().enumerate() {
                    organization.sweep(member);
                    let fails = index == 0 && failing.is_none();
                    let end = if fails { SnapshotState::Failed("error".into()) } else { SnapshotState::Completed };
                    member.end_snapshots(&end);
                    member.wait(HOUR * 4);
                }
            }
            let (deleted, limit) = (before - organization.volumes(), organization.limit as usize);
            let history = format!("seed {seed}, day {day}: {fault:?} in {failing:?} from call {first_failure}");
            assert!(deleted <= limit, "{history}");
            // A snapshot that has started keeps its part of the limit for that day.
            let has_snapshot = failing.is_some() && !organization.members[0].ec2().snapshots.is_empty();
            assert!(deleted == limit || (day == 0 && has_snapshot), "{history}: {deleted} of {limit}");
        }
    }
}

#[test]
fn a_volume_whose_history_cannot_be_read_does_not_take_the_limit_on_every_day() {
    let fixture = orphans(2);
    fixture.settings.borrow_mut().max_deletes_per_day = 1;
    let [unreadable, _] = &fixture.volume_ids()[..] else { panic!("two volumes") };
    // More calls in one second than a lookup reads pages.
    for _ in 0..2_000 {
        fixture.add_to_trail(fixture.aws.clock.get() - HOUR, "DescribeVolumes", json!({"volumeId": unreadable}));
    }
    for _ in 0..6 {
        fixture.sweep();
        fixture.end_snapshots(&SnapshotState::Completed);
        fixture.wait(HOUR * 8);
    }
    assert_eq!(fixture.volume_ids(), std::slice::from_ref(unreadable));
}

#[test]
fn simulation_of_a_member_that_returns_gives_each_volume_a_whole_new_grace_period() {
    for seed in 0..simulation_histories(40) {
        let hub = Organization { members: vec![Fixture::new()], limit: 100, records: RefCell::default() };
        let (mut rng, fixture) = (fastrand::Rng::with_seed(seed), &hub.members[0]);
        let random_faults = |mut rng: fastrand::Rng| {
            fixture.aws.set_faults(move |_| (rng.u8(..12) == 0).then(|| InjectedFault::random(&mut rng)));
        };
        // The member leaves with its volumes at any stage.
        random_faults(rng.fork());
        for _ in 0..rng.usize(1..6) {
            fixture.volume(&[CLEANUP]);
            hub.sweep(fixture);
            fixture.end_snapshots(&SnapshotState::Completed);
            fixture.wait([HOUR, days(8)][rng.usize(..2)]);
        }
        fixture.wait(days(rng.i64(0..20)));
        let volumes = fixture.volume_ids();
        loop {
            let client = fixture.aws.client();
            let ctx = Context::new(&client, Job::Volumes, scope(), settings(), Caller::Operator);
            if block_on(client.until_crash(restart_grace_periods(&ctx))) == Some(Ok(())) {
                break;
            }
        }
        fixture.aws.set_faults(|_| None);
        for day in 0..10 {
            fixture.sweep();
            fixture.end_snapshots(&SnapshotState::Completed);
            assert!(day >= 7 || fixture.volume_ids() == volumes, "seed {seed}, day {day}");
            fixture.wait(days(1));
        }
        assert_eq!(fixture.volume_ids(), [], "seed {seed}");
        assert_eq!(fixture.ec2().ledger.violations, [], "seed {seed}");
    }
}
