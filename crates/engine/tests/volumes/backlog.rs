//! More due volumes than the limit on pending snapshots allows at once.

use std::rc::Rc;

use futures_executor::block_on;
use futures_util::future::join_all;
use jiff::SignedDuration;
use remediator_core::ids::VolumeId;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState::{self, Completed, Failed};
use serde_json::json;

use crate::fixture::{CLEANUP, Fixture, KEEP, orphans, reasons};
use crate::support::{InjectedFault, step};

const BACKLOG: usize = 100;
const LIMIT: usize = 25;
const CREATE: &str = "ec2:CreateSnapshot";

/// Each lookup in CloudTrail takes five seconds, and `meanwhile` sees each call before it is made.
fn backlog(mut meanwhile: impl FnMut(&Fixture, &str) -> Option<InjectedFault> + 'static) -> Rc<Fixture> {
    let fixture = Rc::new(orphans(BACKLOG));
    fixture.meanwhile(move |fixture, operation| {
        if operation == "cloudtrail:LookupEvents" {
            fixture.aws.advance(SignedDuration::from_secs(5));
        }
        assert!(fixture.ec2().pending_snapshots() <= fixture.settings.borrow().max_pending_snapshots as usize);
        meanwhile(fixture, operation)
    });
    fixture
}

fn backlog_whose_snapshots_end(state: SnapshotState) -> Rc<Fixture> {
    backlog(move |fixture, _| {
        fixture.end_snapshots(&state);
        None
    })
}

/// Edits the first volume after its snapshot has started, and returns whether the volume still exists.
fn first_survives(edit: fn(&Fixture, &VolumeId)) -> bool {
    let mut edited = false;
    let fixture = backlog(move |fixture, _| {
        let first = fixture.ec2().snapshots.values().next().map(|(snapshot, _)| snapshot.volume.clone());
        if let Some(first) = first.filter(|_| !std::mem::replace(&mut edited, true)) {
            edit(fixture, &first);
        }
        fixture.end_snapshots(&Completed);
        None
    });
    fixture.sweep();
    fixture.sweep();
    let first = fixture.ec2().snapshots.values().next().expect("a snapshot").0.volume.clone();
    assert_eq!(fixture.ec2().ledger.violations, []);
    fixture.exists(&first)
}

#[test]
fn a_sweep_goes_on_while_snapshots_complete_and_the_next_one_deletes() {
    let fixture = backlog_whose_snapshots_end(Completed);
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-started"; BACKLOG]);
    assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"; BACKLOG]);
    assert_eq!((fixture.count_calls(CREATE), fixture.count_calls("ec2:DeleteVolume")), (BACKLOG, BACKLOG));
    assert_eq!(fixture.ec2().ledger.violations, []);
}

#[test]
fn snapshots_that_are_pending_or_have_failed_delete_nothing_and_cost_no_lookup() {
    for (fixture, started) in
        [(backlog(|_, _| None), LIMIT), (backlog_whose_snapshots_end(Failed("KMS".into())), BACKLOG)]
    {
        let expected = [vec!["snapshot-started"; started], vec!["snapshot-queued"; BACKLOG - started]].concat();
        assert_eq!(reasons(&fixture.sweep()), expected);
        let lookups = fixture.count_calls("cloudtrail:LookupEvents");
        assert_eq!(
            (fixture.ec2().disks.len(), lookups),
            (BACKLOG, 4 * started / LIMIT),
            "four for each round of snapshots"
        );
        assert!((1..=BACKLOG / 10).contains(&fixture.count_calls("ec2:DescribeSnapshots")));
    }
}

#[test]
fn concurrent_sweeps_share_the_limit_on_pending_snapshots() {
    let fixture = backlog(|_, _| None);
    for _ in 0..2 {
        block_on(join_all((0..3).map(|_| fixture.invoke(json!({"action": "sweep"})))));
        assert_eq!(fixture.ec2().snapshots.len(), LIMIT);
        fixture.wait(SignedDuration::from_hours(1));
    }
}

#[test]
fn the_events_of_completed_snapshots_start_the_next_ones_with_no_sweep() {
    let fixture = backlog(|_, _| None);
    fixture.sweep();
    for _ in 0..BACKLOG / LIMIT {
        assert_eq!(fixture.end_snapshots(&Completed).len(), LIMIT);
        fixture.deliver();
    }
    assert_eq!((fixture.ec2().disks.len(), fixture.count_calls(CREATE)), (0, BACKLOG));
    assert_eq!(fixture.ec2().ledger.violations, []);
}

#[test]
fn while_volumes_are_queued_one_event_deletes_every_volume_whose_snapshot_has_completed() {
    let fixture = backlog(|_, _| None);
    fixture.sweep();
    fixture.ec2().events.clear();
    let volumes: Vec<_> = fixture.ec2().snapshots.values().map(|(snapshot, _)| snapshot.volume.clone()).collect();
    fixture.end_snapshots(&Completed);
    let mut events = std::mem::take(&mut fixture.ec2().events);

    // The events of these edits are lost.
    let [.., kept, used] = &volumes[..] else { panic!("too few snapshots") };
    fixture.tag(kept, KEEP.0, Some(""));
    fixture.attach(used, &fixture.instance(&[]));
    fixture.detach(used);
    fixture.run(events.remove(0));
    assert_eq!(Vec::from_iter(volumes.iter().filter(|volume| fixture.exists(volume))), [kept, used]);
    assert_eq!(fixture.ec2().pending_snapshots(), LIMIT);
    assert_eq!(fixture.ec2().ledger.violations, []);

    let before = fixture.aws.calls.borrow().len();
    fixture.run(events.remove(0));
    assert_eq!(fixture.aws.calls.borrow().len(), before + 1, "a later event only finds that the volume is deleted");
}

#[test]
fn pending_snapshots_of_an_earlier_release_count_against_the_limit() {
    let fixture = backlog(|_, _| None);
    fixture.sweep();
    fixture.aws.table.borrow_mut().retain(|key, _| !key.pk.ends_with("#pending-snapshots"));
    fixture.wait(SignedDuration::from_hours(1));
    fixture.sweep();
    assert_eq!(fixture.count_calls(CREATE), LIMIT);
}

#[test]
fn a_full_quota_of_aws_is_a_wait_and_has_one_notice_after_a_day() {
    let fixture = orphans(BACKLOG);
    fixture.ec2().pending_quota = Some(0);
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-queued"; BACKLOG]);
    assert_eq!((fixture.count_calls(CREATE), fixture.count_notices("wait-overdue")), (LIMIT, 0));
    for _ in 0..3 {
        fixture.wait(days(1));
        fixture.sweep();
    }
    assert_eq!(fixture.count_notices("wait-overdue"), 1);
    fixture.ec2().pending_quota = None;
    fixture.sweep();
    assert_eq!(fixture.ec2().pending_snapshots(), LIMIT);
}

#[test]
fn the_slots_of_snapshots_that_completed_long_ago_make_no_wait_overdue() {
    let fixture = orphans(1);
    fixture.settings.borrow_mut().max_pending_snapshots = BACKLOG as u32;
    fixture.sweep();
    fixture.end_snapshots(&Completed);
    for _ in 0..2 * LIMIT {
        fixture.volume(&[CLEANUP]);
    }
    fixture.sweep();
    fixture.wait(days(7));
    fixture.ec2().pending_quota = Some(0);
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-queued"; 2 * LIMIT]);
}

#[test]
fn an_unreadable_record_of_the_pending_snapshots_starts_none_and_blocks_no_deletion() {
    let fixture = orphans(LIMIT + 1);
    fixture.sweep();
    fixture.end_snapshots(&Completed);
    let mut table = fixture.aws.table.borrow_mut();
    table.values_mut().filter(|item| item.key.pk.ends_with("#pending-snapshots")).for_each(|item| item.version = 99);
    drop(table);
    assert!(reasons(&fixture.sweep()).contains(&"unreadable-record"));
    assert_eq!((fixture.ec2().disks.len(), fixture.count_calls(CREATE)), (1, LIMIT));
}

#[test]
fn a_volume_that_is_used_or_kept_after_its_snapshot_started_is_not_deleted() {
    assert!(!first_survives(|_, _| {}));
    assert!(first_survives(|fixture, volume| fixture.tag(volume, KEEP.0, Some(""))));
    assert!(first_survives(|fixture, volume| fixture.attach(volume, &fixture.instance(&[]))));
    assert!(first_survives(|fixture, volume| {
        fixture.attach(volume, &fixture.instance(&[]));
        fixture.detach(volume);
    }));
}

#[test]
fn while_volumes_are_queued_an_event_costs_one_read_until_a_third_of_the_snapshots_have_ended() {
    let fixture = backlog(|_, _| None);
    fixture.sweep();
    fixture.end_snapshots(&Completed);
    let event = fixture.ec2().events.pop().expect("an event");
    for ended in 1..=LIMIT.div_ceil(3) {
        for (index, (snapshot, _)) in fixture.ec2().snapshots.values_mut().rev().enumerate() {
            snapshot.state = if index < ended { Completed } else { SnapshotState::Pending };
        }
        fixture.aws.calls.take();
        fixture.run(event.clone());
        let ec2_calls = fixture.aws.calls.borrow().iter().filter(|call| call.starts_with("ec2:")).count();
        assert_eq!(ec2_calls == 1, ended * 3 < LIMIT, "{ended} have ended");
    }
    assert_eq!(fixture.ec2().disks.len(), BACKLOG - LIMIT.div_ceil(3));
    assert_eq!(fixture.ec2().pending_snapshots(), LIMIT);
}

#[test]
fn a_snapshot_that_completes_during_a_sweep_does_not_wait_for_the_next_sweep() {
    let mut has_completed = false;
    let fixture = backlog(move |fixture, _| {
        if fixture.ec2().pending_snapshots() == LIMIT && !std::mem::replace(&mut has_completed, true) {
            fixture.end_snapshots(&Completed);
        }
        None
    });
    fixture.sweep();
    assert_eq!((fixture.ec2().disks.len(), fixture.count_calls(CREATE)), (BACKLOG, 2 * LIMIT));
    fixture.deliver();
    assert_eq!(fixture.ec2().disks.len(), BACKLOG - LIMIT);
    assert_eq!(fixture.ec2().ledger.violations, []);
}

#[test]
fn a_snapshots_event_leaves_its_volume_to_a_running_sweep_and_not_to_one_that_has_ended() {
    let fixture = orphans(LIMIT);
    fixture.ec2().events.clear();
    let mut sweep = Box::pin(fixture.invoke(json!({"action": "sweep"})));
    while fixture.count_calls(CREATE) == 0 {
        assert!(step(sweep.as_mut()).is_pending());
    }
    let first = fixture.end_snapshots(&Completed).len();
    assert_eq!(reasons(&fixture.deliver()), vec!["trail-unchecked"; first]);
    assert_eq!(fixture.count_calls("cloudtrail:LookupEvents"), 4);

    while step(sweep.as_mut()).is_pending() {}
    let rest = fixture.end_snapshots(&Completed).len();
    assert_eq!(reasons(&fixture.deliver()), vec!["volume-deleted"; rest]);
}
