//! The grace period, the snapshot, the last checks and the snapshot's expiry.

use jiff::SignedDuration;
use remediator_core::ids::VolumeId;
use remediator_core::reason::Status;
use remediator_core::record::{Pause, SINGLETON_KEY};
use remediator_core::scope::Job;
use remediator_core::settings::Mode;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState::{Completed, Failed};
use remediator_engine::Store;

use crate::fixture::{CLEANUP, Fixture, KEEP, reasons, snapshotted};
use crate::support::{InjectedFault, TIMEOUT, scope};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// A tagged volume whose grace period has just started.
fn announced() -> (Fixture, VolumeId) {
    let fixture = Fixture::new();
    let volume = fixture.volume(&[CLEANUP]);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    (fixture, volume)
}

#[test]
fn an_old_volume_that_was_just_detached_gets_the_full_grace_period() {
    let fixture = Fixture::new();
    let volume = fixture.volume(&[CLEANUP]);
    fixture.attach(&volume, &fixture.instance(&[]));
    fixture.wait(days(400));
    fixture.detach(&volume);
    fixture.wait(SignedDuration::from_mins(5));
    assert!(fixture.sweep()[0].message.ends_with("not before 2028-02-24 03:05 UTC."));
    fixture.wait(days(7) - HOUR);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    fixture.wait(HOUR);
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-started"]);
}

#[test]
fn a_use_with_no_event_restarts_the_grace_period() {
    let (fixture, volume) = announced();
    fixture.wait(days(6));
    fixture.use_briefly(&volume);
    fixture.wait(days(1));
    assert!(fixture.sweep()[0].message.contains("Its grace period starts again"));
    assert_eq!((fixture.count_calls("ec2:CreateSnapshot"), fixture.count_notices("grace-running")), (0, 2));
}

#[test]
fn a_use_after_the_snapshot_needs_a_new_snapshot_and_the_old_one_expires() {
    let (fixture, volume) = snapshotted();
    fixture.use_briefly(&volume);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    assert!(!fixture.survives(&volume));
    assert_eq!(fixture.ec2().snapshots.len(), 2);
    fixture.wait(days(24));
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-expired"]);
    assert_eq!(fixture.ec2().snapshots.values().map(|(_, writes)| *writes).collect::<Vec<_>>(), [1]);
}

#[test]
fn the_event_of_a_use_counts_before_cloudtrail_shows_it() {
    let (fixture, volume) = snapshotted();
    fixture.ec2().events.clear();
    fixture.trail_lag.set(SignedDuration::from_mins(15));
    fixture.use_briefly(&volume);
    fixture.deliver();
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
}

#[test]
fn a_pending_or_failed_snapshot_keeps_the_volume_and_has_one_notice() {
    let (fixture, volume) = announced();
    fixture.wait(days(7));
    fixture.sweep();
    for _ in 0..3 {
        fixture.wait(HOUR);
        assert_eq!(reasons(&fixture.sweep()), ["snapshot-pending"]);
    }
    assert_eq!(fixture.count_calls("ec2:CreateSnapshot"), 1);
    for _ in 0..48 {
        fixture.end_snapshots(&Failed("KMS".into()));
        fixture.deliver();
        fixture.wait(HOUR);
        fixture.sweep();
    }
    assert!(fixture.exists(&volume));
    assert_eq!(fixture.count_calls("ec2:CreateSnapshot"), 7, "the waits double");
    assert_eq!((fixture.count_notices("snapshot-started"), fixture.count_notices("snapshot-failed")), (0, 1));
}

#[test]
fn no_volume_is_deleted_while_any_read_fails() {
    for read in [
        "dynamodb:Query",
        "dynamodb:GetItem",
        "ec2:DescribeVolumes",
        "ec2:DescribeSnapshots",
        "cloudtrail:LookupEvents",
    ] {
        let (fixture, volume) = snapshotted();
        fixture.aws.set_faults(move |operation| (operation == read).then_some(InjectedFault::ErrorBefore));
        assert!(fixture.sweep().iter().any(|outcome| outcome.status == Status::Failed), "{read}");
        assert!(fixture.exists(&volume), "{read}");
        fixture.aws.set_faults(|_| None);
        assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
    }
}

#[test]
fn the_grace_period_restarts_when_cloudtrail_no_longer_covers_the_time() {
    let (fixture, volume) = snapshotted();
    fixture.wait(days(90));
    assert!(fixture.sweep()[0].message.contains("CloudTrail's 90 days no longer show"));
    assert!(fixture.exists(&volume) && !fixture.survives(&volume));
}

#[test]
fn a_grace_period_longer_than_cloudtrails_retention_still_ends() {
    let fixture = Fixture::new();
    fixture.settings.borrow_mut().grace = days(200);
    fixture.volume(&[CLEANUP]);
    for _ in 0..20 {
        assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
        fixture.wait(days(10));
    }
    assert_eq!((reasons(&fixture.sweep()), fixture.count_notices("grace-running")), (vec!["snapshot-started"], 1));
}

#[test]
fn a_month_in_observe_mode_does_not_shorten_the_grace_period() {
    let fixture = Fixture::new();
    fixture.settings.borrow_mut().mode = Mode::Observe;
    fixture.volume(&[CLEANUP]);
    for _ in 0..2 {
        assert_eq!(fixture.sweep()[0].status, Status::Planned);
        fixture.wait(days(31));
    }
    fixture.settings.borrow_mut().mode = Mode::Enforce;
    fixture.sweep();
    fixture.wait(days(7) - HOUR);
    assert_eq!((reasons(&fixture.sweep()), fixture.count_calls("ec2:CreateSnapshot")), (vec!["grace-running"], 0));
}

#[test]
fn the_grace_period_starts_only_when_its_notice_is_published() {
    let fixture = Fixture::new();
    fixture.volume(&[CLEANUP]);
    fixture.aws.set_faults(|operation| (operation == "sns:Publish").then_some(InjectedFault::ErrorBefore));
    fixture.sweep();
    fixture.wait(days(10));
    assert_eq!(reasons(&fixture.sweep()), ["notice-pending", "wait-overdue", "notice-not-sent"]);
    fixture.aws.set_faults(|_| None);
    fixture.sweep();
    fixture.wait(days(7) - HOUR);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    fixture.wait(HOUR);
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-started"]);
}

#[test]
fn no_announced_date_moves_earlier_when_a_setting_is_shortened() {
    let (fixture, volume) = announced();
    fixture.settings.borrow_mut().grace = HOUR;
    fixture.wait(days(6));
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    fixture.wait(days(1));
    fixture.sweep();
    fixture.end_snapshots(&Completed);
    fixture.sweep();
    assert!(!fixture.exists(&volume));

    fixture.settings.borrow_mut().snapshot_retention = HOUR;
    fixture.wait(days(29));
    assert!(fixture.sweep().is_empty());
    fixture.wait(days(1));
    assert_eq!(reasons(&fixture.sweep()), ["snapshot-expired"]);
}

#[test]
fn keep_cancels_the_grace_period_and_its_removal_starts_a_new_one() {
    let (fixture, volume) = snapshotted();
    fixture.ec2().events.clear();
    fixture.tag(&volume, KEEP.0, Some("false"));
    assert_eq!(reasons(&fixture.deliver()), ["cleanup-cancelled", "kept"]);
    fixture.tag(&volume, KEEP.0, None);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
}

#[test]
fn a_pause_postpones_a_deletion() {
    let (fixture, volume) = snapshotted();
    let process = fixture.aws.client();
    let store = Store::new(&process, Some("state"), Job::Volumes, &scope());
    let pause = Pause { since: fixture.aws.clock.get(), by: "me".into(), why: None };
    let paused = futures_executor::block_on(store.put(SINGLETON_KEY, pause, None)).expect("written");
    assert_eq!((reasons(&fixture.sweep()), fixture.exists(&volume)), (vec!["paused"], true));
    futures_executor::block_on(store.delete(SINGLETON_KEY, &paused)).expect("deleted");
    assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
}

#[test]
fn an_expired_snapshot_stays_if_it_is_kept_used_by_an_image_or_in_no_record() {
    for reason in [Some("kept"), Some("snapshot-in-use"), None] {
        let (fixture, _) = snapshotted();
        fixture.sweep();
        let id = fixture.ec2().snapshots.keys().next().cloned().expect("a snapshot");
        match reason {
            Some("kept") => fixture.ec2().snapshots.values_mut().for_each(|(snapshot, _)| {
                snapshot.tags = snapshot.tags.iter().chain([KEEP]).collect();
            }),
            Some(_) => drop(fixture.ec2().images.insert(id, "ami-1".into())),
            None => fixture.aws.table.borrow_mut().clear(),
        }
        fixture.wait(days(31));
        assert_eq!((reasons(&fixture.sweep()), fixture.ec2().snapshots.len()), (Vec::from_iter(reason), 1));
    }
}

#[test]
fn a_copy_of_our_snapshot_is_not_ours() {
    let (fixture, _) = snapshotted();
    fixture.sweep();
    let (mut copy, writes) = fixture.ec2().snapshots.values().next().cloned().expect("a snapshot");
    (copy.id, copy.volume) = ("snap-0".into(), "vol-ffffffff".into());
    fixture.ec2().snapshots.insert(copy.id.clone(), (copy, writes));
    fixture.wait(days(31));
    fixture.sweep();
    assert_eq!(fixture.ec2().snapshots.keys().map(ToString::to_string).collect::<Vec<_>>(), ["snap-0"]);
}

#[test]
fn a_crash_or_an_error_at_any_call_from_notice_to_expiry_ends_as_a_clean_run_does() {
    let live = |fault: Option<(usize, InjectedFault)>| {
        let (fixture, mut calls) = (Fixture::new(), 0..);
        fixture.volume(&[CLEANUP]);
        fixture.aws.set_faults(move |_| fault.filter(|(at, _)| calls.next() == Some(*at)).map(|(_, fault)| fault));
        for wait in [days(7), TIMEOUT * 2, days(30), days(30)] {
            for wait in [TIMEOUT * 2, wait] {
                fixture.begin_round();
                futures_executor::block_on(fixture.invoke(serde_json::json!({"action": "sweep"})));
                fixture.wait(wait);
            }
            fixture.end_snapshots(&Completed);
        }
        fixture
    };
    let end_state = |fixture: &Fixture| {
        let table = fixture.aws.table.borrow();
        let kinds: Vec<_> =
            table.values().filter(|item| !item.key.pk.ends_with("#notice")).map(|item| item.key.pk.clone()).collect();
        let done =
            table.values().filter(|item| item.data.contains(r#""state":"done""#) && item.expires_at.is_some()).count();
        let ec2 = fixture.ec2();
        (kinds, done, ec2.disks.len(), ec2.snapshots.len(), ec2.serial, ec2.ledger.violations.clone())
    };
    let clean = live(None);
    let (expected, calls) = (end_state(&clean), clean.aws.calls.borrow().len());
    assert_eq!((expected.1, expected.2, expected.3), (2, 0, 0));
    for at in 0..calls {
        for fault in [
            InjectedFault::CrashBefore,
            InjectedFault::CrashAfter,
            InjectedFault::ErrorBefore,
            InjectedFault::ErrorAfter,
        ] {
            let fixture = live(Some((at, fault)));
            assert_eq!(end_state(&fixture), expected, "{fault:?} at call {at}, {}", clean.aws.calls.borrow()[at]);
            assert!(fixture.count_notices("volume-deleted") > 0, "{fault:?} at call {at}");
        }
    }
}
