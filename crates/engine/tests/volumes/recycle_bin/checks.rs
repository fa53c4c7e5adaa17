//! The check an hour after a deletion.

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::ids::VolumeId;
use remediator_core::scope::Job;
use remediator_core::time::days;
use serde_json::json;

use super::fake::RECYCLE;
use crate::attached::builders::{changes, undo_steps};
use crate::fixture::{CLEANUP, Fixture, KEEP, reasons, snapshotted, wrongly_deleted};
use crate::support::{InjectedFault, settings, step};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn has_record(fixture: &Fixture) -> bool {
    fixture.aws.table.borrow().keys().any(|key| key.pk.ends_with("#volume"))
}

#[test]
fn a_right_deletion_is_checked_once_after_an_hour_and_sends_nothing() {
    let (fixture, _) = snapshotted();
    fixture.sweep();
    let (notices, lookups) = (fixture.aws.published.borrow().len(), fixture.count_calls("cloudtrail:LookupEvents"));
    for (wait, checks) in [(HOUR / 2, 0), (HOUR / 2, 1), (HOUR, 1)] {
        fixture.wait(wait);
        assert_eq!(reasons(&fixture.sweep()), [""; 0]);
        assert_eq!(fixture.count_calls("cloudtrail:LookupEvents"), lookups + checks);
        assert_eq!((fixture.count_calls("ec2:ListVolumesInRecycleBin"), has_record(&fixture)), (checks, checks == 0));
    }
    assert_eq!(fixture.aws.published.borrow().len(), notices);
}

#[test]
fn a_late_write_comes_back_and_the_next_deletion_has_it_in_a_new_snapshot() {
    let (fixture, volume) = wrongly_deleted(Fixture::use_briefly);
    assert_eq!(reasons(&fixture.sweep()), ["volume-restored"]);
    assert_eq!(fixture.count_notices("volume-restored"), 1);
    let states = ["delete-volume", "restore-volume"].map(|action| changes(&fixture.aws, action)[0].state);
    assert_eq!(states, [ChangeState::Undone, ChangeState::Done]);

    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    assert_eq!(fixture.ec2().disks[&volume].volume.tags, [CLEANUP].into_iter().collect());
    assert!(!fixture.survives(&volume));
    assert!(fixture.ec2().ledger.wrongly_deleted.is_empty());
}

#[test]
fn a_use_that_an_event_records_at_any_step_of_the_deletion_keeps_the_volume() {
    let mut restores = 0;
    for steps in 0.. {
        let (fixture, volume) = snapshotted();
        let instance = fixture.instance(&[]);
        fixture.ec2().events.clear();
        fixture.begin_round();
        let mut sweep = Box::pin(fixture.invoke(json!({"action": "sweep"})));
        (0..steps).for_each(|_| assert!(step(sweep.as_mut()).is_pending()));
        if !fixture.exists(&volume) {
            break;
        }
        fixture.attach(&volume, &instance);
        fixture.deliver();
        fixture.detach(&volume);
        block_on(sweep);
        restores += usize::from(!fixture.exists(&volume));
        fixture.wait(HOUR * 2);
        fixture.sweep();
        assert!(fixture.exists(&volume), "after {steps} steps");
    }
    assert!(restores > 0, "no step was too late for the last read");
}

#[test]
fn a_tag_edit_that_the_last_read_missed_restores_the_volume_for_good() {
    let edits: [fn(&Fixture, &VolumeId); 5] = [
        |fixture, id| fixture.tag(id, KEEP.0, Some(KEEP.1)),
        |fixture, id| fixture.tag(id, "remediator:kep", Some("")),
        |fixture, id| fixture.apply_tag(id, CLEANUP.0, Some("false")),
        |fixture, id| fixture.apply_tag(id, CLEANUP.0, None),
        |fixture, id| fixture.apply_tag(id, "KubernetesCluster", Some("prod")),
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let (fixture, volume) = wrongly_deleted(edit);
        assert_eq!(reasons(&fixture.sweep()), ["volume-restored"], "edit {index}");
        assert!(fixture.survives(&volume), "edit {index}");
        assert_eq!(fixture.ec2().disks[&volume].volume.tags.exact(RECYCLE.0), None);
    }
}

#[test]
fn an_attach_that_fails_because_the_volume_is_gone_restores_it() {
    let (fixture, volume) = snapshotted();
    fixture.sweep();
    fixture.try_to_attach(&volume);
    fixture.wait(HOUR);
    assert_eq!(reasons(&fixture.sweep()), ["volume-restored"]);
}

#[test]
fn during_a_pause_one_notice_gives_the_undo_command() {
    let (fixture, volume) = wrongly_deleted(Fixture::use_briefly);
    fixture.aws.pause(Job::Volumes);
    let deletion = changes(&fixture.aws, "delete-volume").remove(0);
    for _ in 0..2 {
        let outcomes = fixture.sweep();
        assert_eq!(reasons(&outcomes), ["restore-needed"]);
        assert!(outcomes[0].fix_text().is_some_and(|fix| fix.contains(&format!("remediator undo {}", deletion.id))));
    }
    assert_eq!((fixture.count_notices("restore-needed"), fixture.exists(&volume)), (1, false));
    assert_eq!(reasons(&block_on(undo_steps(&fixture.aws, settings(), &deletion, 5))), ["volume-restored"]);
    fixture.aws.resume(Job::Volumes);
    fixture.sweep();
    assert_eq!((fixture.exists(&volume), fixture.count_calls("ec2:RestoreVolumeFromRecycleBin")), (true, 1));
}

#[test]
fn a_volume_that_recycle_bin_did_not_keep_needs_a_person() {
    let (fixture, _) = snapshotted();
    fixture.sweep();
    fixture.wait(HOUR);
    for (fixture, reason) in
        [(fixture, "no-recycle-bin-rule"), (wrongly_deleted(Fixture::use_briefly).0, "restore-needed")]
    {
        fixture.ec2().recycle_bin.clear();
        assert_eq!(reasons(&fixture.sweep()), [reason]);
        assert_eq!((fixture.count_notices(reason), has_record(&fixture)), (1, false));
    }
}

#[test]
fn a_failed_read_does_not_end_the_check() {
    for call in ["cloudtrail:LookupEvents", "ec2:ListVolumesInRecycleBin"] {
        for fault in [InjectedFault::Denied, InjectedFault::ErrorBefore] {
            let (fixture, volume) = wrongly_deleted(Fixture::use_briefly);
            fixture.aws.set_faults(move |operation| (operation == call).then_some(fault));
            fixture.sweep();
            fixture.aws.set_faults(|_| None);
            fixture.wait(days(1));
            fixture.sweep();
            assert!(fixture.exists(&volume), "{call} {fault:?}");
        }
    }
}

#[test]
fn a_volume_that_a_person_restored_in_the_console_is_not_deleted_again() {
    let (fixture, volume) = snapshotted();
    fixture.sweep();
    let recycled = fixture.ec2().recycle_bin.remove(&volume).expect("it is in Recycle Bin");
    fixture.ec2().disks.insert(volume.clone(), recycled.disk);
    fixture.wait(HOUR);
    assert!(fixture.survives(&volume));
    assert_eq!(fixture.count_notices("keep-removed"), 1);
}
