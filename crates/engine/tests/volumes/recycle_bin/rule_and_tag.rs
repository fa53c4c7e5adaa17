//! A volume is deleted only while a rule would keep it.

use std::rc::Rc;

use jiff::SignedDuration;
use remediator_core::ids::VolumeId;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState;

use super::fake::{RECYCLE, deployed_rule};
use crate::fixture::{CLEANUP, Fixture, KEEP, orphans, reasons, snapshotted};
use crate::support::InjectedFault;

fn is_tagged(fixture: &Fixture, id: &VolumeId) -> bool {
    fixture.ec2().disks[id].volume.tags.exact(RECYCLE.0) == Some(RECYCLE.1)
}

#[test]
fn a_volume_that_its_instance_opted_in_goes_to_recycle_bin() {
    let fixture = Fixture::new();
    let (volume, instance) = (fixture.volume(&[]), fixture.instance(&[CLEANUP]));
    fixture.attach(&volume, &instance);
    fixture.sweep();
    fixture.terminate(&instance);
    assert!(!fixture.survives(&volume));
    assert!(fixture.ec2().recycle_bin.contains_key(&volume));
}

#[test]
fn without_a_rule_one_notice_is_sent_and_nothing_is_written_or_reserved() {
    for is_denied in [false, true] {
        let fixture = orphans(3);
        match is_denied {
            true => fixture.aws.set_faults(|call| (call == "rbin:ListRules").then_some(InjectedFault::Denied)),
            false => fixture.ec2().modify.rules.clear(),
        }
        for _ in 0..3 {
            assert_eq!(reasons(&fixture.sweep()), ["no-recycle-bin-rule"; 4]);
            fixture.wait(days(1));
        }
        assert_eq!((fixture.count_notices("no-recycle-bin-rule"), fixture.ec2().modify.writes.len()), (1, 0));
        assert!(fixture.aws.table.borrow().keys().all(|key| !key.pk.ends_with("#budget")));

        fixture.aws.set_faults(|_| None);
        fixture.ec2().modify.rules = vec![deployed_rule()];
        assert_eq!(reasons(&fixture.sweep()), ["snapshot-started"; 3]);
    }
}

#[test]
fn a_rule_that_is_deleted_after_the_snapshot_stops_the_deletion() {
    let (fixture, volume) = snapshotted();
    fixture.ec2().modify.rules.clear();
    assert_eq!(reasons(&fixture.sweep()), ["no-recycle-bin-rule"; 2]);
    assert!(fixture.exists(&volume));
}

#[test]
fn zero_days_rely_on_the_snapshot_alone() {
    let fixture = Fixture::new();
    fixture.settings.borrow_mut().recycle_bin_days = 0;
    fixture.ec2().modify.rules.clear();
    assert!(!fixture.survives(&fixture.volume(&[CLEANUP])));
    fixture.wait(days(1));
    assert_eq!(reasons(&fixture.sweep()), [""; 0]);
    let calls = ["rbin:ListRules", "ec2:CreateTags", "ec2:ListVolumesInRecycleBin"];
    assert_eq!(calls.map(|call| fixture.count_calls(call)), [0; 3]);
}

#[test]
fn a_tag_that_an_apply_removed_is_added_again_and_a_later_invocation_deletes() {
    let (fixture, volume) = snapshotted();
    fixture.apply_tag(&volume, RECYCLE.0, None);
    assert_eq!(reasons(&fixture.sweep()), ["recheck-differed"]);
    assert!(is_tagged(&fixture, &volume));
    assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
}

#[test]
fn the_last_read_must_show_the_tag() {
    let (fixture, volume) = snapshotted();
    let (fixture, id, mut reads) = (Rc::new(fixture), volume.clone(), 0..);
    fixture.meanwhile(move |fixture, call| {
        if call == "ec2:DescribeSnapshots" && reads.next() == Some(1) {
            fixture.apply_tag(&id, RECYCLE.0, None);
        }
        None
    });
    assert_eq!(reasons(&fixture.sweep()), ["recheck-differed"]);
    assert!(fixture.exists(&volume));
}

#[test]
fn every_kind_of_cancellation_removes_the_tag() {
    let cancellations: [fn(&Fixture, &VolumeId); 4] = [
        |fixture, id| fixture.tag(id, KEEP.0, Some(KEEP.1)),
        |fixture, id| fixture.tag(id, CLEANUP.0, None),
        |fixture, id| fixture.attach(id, &fixture.instance(&[])),
        Fixture::use_briefly,
    ];
    for (index, cancel) in cancellations.into_iter().enumerate() {
        let (fixture, volume) = snapshotted();
        assert!(is_tagged(&fixture, &volume));
        cancel(&fixture, &volume);
        fixture.sweep();
        assert!(!is_tagged(&fixture, &volume), "cancellation {index}");
    }
}

#[test]
fn a_tag_that_the_user_wrote_stays() {
    let fixture = Fixture::new();
    let volume = fixture.volume(&[CLEANUP, RECYCLE]);
    fixture.sweep();
    fixture.wait(days(7));
    fixture.sweep();
    fixture.tag(&volume, KEEP.0, Some(KEEP.1));
    fixture.sweep();
    assert!(is_tagged(&fixture, &volume));
}

#[test]
fn a_volume_that_cannot_be_tagged_gets_no_snapshot_and_leaves_the_limit_to_the_others() {
    let fixture = orphans(2);
    let [full, other] = <[_; 2]>::try_from(fixture.volume_ids()).expect("two volumes");
    fixture.settings.borrow_mut().max_deletes_per_day = 1;
    fixture.ec2().denied.push(("ec2:CreateTags", full.clone()));
    for _ in 0..2 {
        fixture.sweep();
        fixture.end_snapshots(&SnapshotState::Completed);
        fixture.wait(SignedDuration::from_hours(1));
        fixture.sweep();
        fixture.wait(days(1));
    }
    assert_eq!((fixture.exists(&full), fixture.exists(&other), fixture.ec2().snapshots.len()), (true, false, 1));
}
