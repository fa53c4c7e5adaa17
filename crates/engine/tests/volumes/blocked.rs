//! A write that fails, has an unknown result, or finds that somebody else was first.

use std::rc::Rc;

use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState::{Completed, Pending};
use serde_json::json;

use crate::fixture::{CLEANUP, Fixture, KEEP, orphans, reasons, snapshotted};
use crate::support::{InjectedFault, TIMEOUT, step};

const CREATE: &str = "ec2:CreateSnapshot";
const DELETE: &str = "ec2:DeleteVolume";
const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn history(fixture: &Fixture) -> Vec<ChangeState> {
    fixture.aws.changes().iter().map(|change| change.state).collect()
}

/// One sweep in which `DeleteVolume` has this fault.
fn sweep_with_fault(fixture: &Fixture, fault: InjectedFault) {
    fixture.aws.set_faults(move |operation| (operation == DELETE).then_some(fault));
    fixture.sweep();
    fixture.aws.set_faults(|_| None);
}

#[test]
fn the_events_of_a_use_count_although_a_lease_is_held_and_cloudtrail_lags() {
    for fault in [InjectedFault::ErrorBefore, InjectedFault::Throttled] {
        let (fixture, volume) = snapshotted();
        sweep_with_fault(&fixture, fault);
        fixture.trail_lag.set(SignedDuration::from_mins(15));
        fixture.use_briefly(&volume);
        fixture.deliver();
        fixture.wait(TIMEOUT * 2);
        assert_eq!(reasons(&fixture.sweep()), ["grace-running"], "{fault:?}");
        assert_eq!(history(&fixture), [ChangeState::Failed]);
        assert!(!fixture.survives(&volume));
        assert_eq!(fixture.ec2().ledger.violations, []);
    }
}

#[test]
fn an_instances_keep_is_recorded_although_a_lease_is_held() {
    let (fixture, volume) = snapshotted();
    sweep_with_fault(&fixture, InjectedFault::ErrorBefore);
    let instance = fixture.instance(&[KEEP]);
    fixture.attach(&volume, &instance);
    assert_eq!(reasons(&fixture.deliver()), ["claimed"]);
    fixture.terminate(&instance);
    fixture.wait(TIMEOUT * 2);
    assert!(fixture.survives(&volume));
}

#[test]
fn an_event_stops_a_deletion_that_already_has_its_lease() {
    let (fixture, volume) = snapshotted();
    fixture.trail_lag.set(SignedDuration::from_mins(15));
    fixture.ec2().events.clear();
    let mut sweep = Box::pin(fixture.invoke(json!({"action": "sweep"})));
    while history(&fixture).is_empty() {
        assert!(step(sweep.as_mut()).is_pending());
    }
    fixture.use_briefly(&volume);
    assert_eq!(reasons(&fixture.deliver()), ["claimed", "claimed"]);
    while step(sweep.as_mut()).is_pending() {}
    assert_eq!((fixture.count_calls(DELETE), history(&fixture)), (0, vec![ChangeState::Failed]));
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
}

#[test]
fn a_keep_that_only_the_last_read_saw_ends_the_grace_period() {
    let (fixture, volume) = snapshotted();
    let (fixture, id, mut reads) = (Rc::new(fixture), volume.clone(), 0..);
    fixture.meanwhile(move |fixture, operation| {
        if operation == "ec2:DescribeSnapshots" && reads.next() == Some(1) {
            fixture.tag(&id, KEEP.0, Some(""));
        }
        None
    });
    assert_eq!(reasons(&fixture.sweep()), ["recheck-differed"]);
    fixture.tag(&volume, KEEP.0, None);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
}

#[test]
fn a_volume_that_somebody_else_deletes_at_any_step_is_gone_and_not_our_deletion() {
    let before_snapshot = || orphans(1);
    for (setup, write) in [(before_snapshot as fn() -> Fixture, CREATE), (|| snapshotted().0, DELETE)] {
        let clean = setup();
        clean.aws.calls.take();
        clean.sweep();
        let calls = clean.aws.calls.take().iter().position(|call| *call == write).expect("the write");
        for delete_at in 0..=calls {
            let (fixture, mut calls) = (Rc::new(setup()), 0..);
            fixture.meanwhile(move |fixture, _| {
                if calls.next() == Some(delete_at) {
                    fixture.delete(&fixture.volume_ids()[0]);
                }
                None
            });
            assert_eq!(reasons(&fixture.sweep()), ["gone"], "{write}, call {delete_at}");
            fixture.wait(TIMEOUT * 2);
            assert_eq!(fixture.sweep(), []);
            assert!(matches!(history(&fixture)[..], [] | [ChangeState::Failed]), "{write}, call {delete_at}");
        }
    }
}

#[test]
fn a_deletion_by_somebody_else_after_our_failed_attempt_is_not_ours() {
    for fault in [InjectedFault::Denied, InjectedFault::Throttled, InjectedFault::ErrorBefore] {
        let (fixture, volume) = snapshotted();
        sweep_with_fault(&fixture, fault);
        fixture.delete(&volume);
        fixture.wait(HOUR);
        assert_eq!(
            (reasons(&fixture.sweep()), history(&fixture)),
            (vec!["gone"], vec![ChangeState::Failed]),
            "{fault:?}"
        );
        for _ in 0..2 {
            fixture.sweep();
            fixture.wait(days(30));
        }
        fixture.sweep();
        assert_eq!(fixture.ec2().snapshots.len(), 0, "its snapshot still expires");
    }
}

#[test]
fn a_retry_that_the_daily_limit_stops_ends_the_history_entry_of_an_earlier_attempt() {
    let (fixture, _) = snapshotted();
    for fault in [InjectedFault::Denied, InjectedFault::ErrorBefore] {
        sweep_with_fault(&fixture, fault);
        fixture.wait(days(1));
    }
    assert_eq!(history(&fixture), [ChangeState::Started]);
    fixture.settings.borrow_mut().max_deletes_per_day = 0;
    assert_eq!(reasons(&fixture.sweep()), ["delete-cap-reached"]);
    assert_eq!(history(&fixture), [ChangeState::Failed]);
}

#[test]
fn a_denial_after_an_unknown_result_ends_the_history_entry_once_reads_show_the_volume() {
    let (fixture, _) = snapshotted();
    sweep_with_fault(&fixture, InjectedFault::ErrorBefore);
    for (wait, state) in [(TIMEOUT * 2, ChangeState::Started), (HOUR, ChangeState::Failed)] {
        fixture.wait(wait);
        sweep_with_fault(&fixture, InjectedFault::Denied);
        assert_eq!(history(&fixture), [state]);
    }
}

#[test]
fn volumes_whose_write_is_always_denied_do_not_use_the_daily_limit() {
    for write in [CREATE, DELETE] {
        let fixture = orphans(8);
        let denied = fixture.volume_ids()[..2].to_vec();
        fixture.settings.borrow_mut().max_deletes_per_day = 2;
        fixture.ec2().denied = denied.iter().map(|id| (write, id.clone())).collect();
        for _ in 0..24 * 3 - 3 {
            fixture.sweep();
            fixture.end_snapshots(&Completed);
            fixture.wait(HOUR);
        }
        assert_eq!(fixture.volume_ids(), denied, "{write}: two a day, also on the first day");
        assert!(fixture.count_calls(write) <= 6 + 2 * 9, "{write}: the waits double");
        assert_eq!(reasons(&fixture.sweep()), ["access-denied"; 2]);
        assert_eq!(reasons(&fixture.sweep()), ["backing-off"; 2]);

        fixture.ec2().denied.clear();
        fixture.wait(days(1));
        assert!(!fixture.survives(&denied[0]) && fixture.volume_ids().is_empty());
        assert_eq!(fixture.ec2().ledger.violations, []);
    }
}

#[test]
fn a_snapshot_that_never_completes_has_one_notice_and_stops_using_the_daily_limit() {
    let fixture = orphans(1);
    fixture.settings.borrow_mut().max_deletes_per_day = 1;
    fixture.sweep();
    let (stuck, other) = (fixture.volume_ids().remove(0), fixture.volume(&[CLEANUP]));
    for _ in 0..10 {
        fixture.sweep();
        for (snapshot, _) in fixture.ec2().snapshots.values_mut() {
            snapshot.state = if snapshot.volume == stuck { Pending } else { Completed };
        }
        fixture.wait(days(1));
    }
    assert_eq!((fixture.exists(&other), fixture.count_notices("wait-overdue")), (false, 1));
}
