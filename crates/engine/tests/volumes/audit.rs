//! The cost of reading CloudTrail follows our volumes, and one bad record or page stops no other volume.

use std::rc::Rc;

use jiff::SignedDuration;
use remediator_core::ids::VolumeId;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState::Completed;
use serde_json::json;

use crate::fixture::{CLEANUP, Fixture, KEEP, orphans, reasons, snapshotted};
use crate::support::InjectedFault;

const LOOKUP: &str = "cloudtrail:LookupEvents";
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// Lets time pass while other resources are attached, detached and tagged, at 100,000 calls a week.
fn wait_in_busy_account(fixture: &Fixture, time: SignedDuration) {
    let (start, gap) = (fixture.aws.clock.get(), days(7) / 100_000);
    for n in 0..time.div_duration_f64(gap) as i32 {
        let (name, request) = match n % 3 {
            0 => ("AttachVolume", json!({"volumeId": "vol-other", "instanceId": "i-other"})),
            1 => ("DetachVolume", json!({"volumeId": "vol-other"})),
            _ => ("CreateTags", json!({"resourcesSet": {"items": [{"resourceId": "i-other"}]}})),
        };
        fixture.add_to_trail(start + gap * n, name, request);
    }
    fixture.wait(time);
}

/// Volumes of terminated instances, which need the most lookups.
fn left_by_instances(fixture: &Fixture, count: usize) -> Vec<VolumeId> {
    let pairs: Vec<_> = (0..count).map(|_| (fixture.volume(&[]), fixture.instance(&[CLEANUP]))).collect();
    pairs.iter().for_each(|(volume, instance)| fixture.attach(volume, instance));
    fixture.sweep();
    pairs.iter().for_each(|(_, instance)| fixture.terminate(instance));
    pairs.into_iter().map(|(volume, _)| volume).collect()
}

#[test]
fn in_a_busy_account_a_due_volume_takes_two_sweeps_and_at_most_ten_lookups_in_all() {
    for count in [1, 3, 12] {
        let fixture = Rc::new(Fixture::new());
        fixture.slow_down(LOOKUP, 1);
        wait_in_busy_account(&fixture, HOUR);
        let (used, unused) = (fixture.volume(&[CLEANUP]), left_by_instances(&fixture, count));
        for time in [HOUR * 2, days(3)] {
            fixture.sweep();
            wait_in_busy_account(&fixture, time);
        }
        fixture.use_briefly(&used);
        wait_in_busy_account(&fixture, days(4));

        fixture.sweep();
        fixture.end_snapshots(&Completed);
        fixture.sweep();
        assert_eq!(fixture.volume_ids(), [used], "{count} volumes");
        assert!(fixture.count_calls(LOOKUP) <= 10 * unused.len(), "{}", fixture.count_calls(LOOKUP));
        assert_eq!(fixture.ec2().ledger.violations, []);
    }
}

#[test]
fn a_new_orphan_every_four_hours_does_not_delay_the_earlier_ones() {
    let fixture = Rc::new(Fixture::new());
    fixture.slow_down(LOOKUP, 1);
    let mut volumes = Vec::new();
    for _ in 0..6 * 7 + 10 {
        volumes.push(fixture.volume(&[CLEANUP]));
        fixture.sweep();
        fixture.end_snapshots(&Completed);
        wait_in_busy_account(&fixture, HOUR * 4);
    }
    assert_eq!(fixture.volume_ids(), volumes[9..], "each is deleted by the second sweep after its grace period");
    assert_eq!(fixture.count_calls(LOOKUP), 10 + 9 + 8, "one for each snapshot, deletion and check");
}

#[test]
fn in_a_quiet_account_a_round_takes_one_lookup_for_each_event_name() {
    let fixture = orphans(25);
    fixture.sweep();
    assert_eq!((fixture.count_calls("ec2:CreateSnapshot"), fixture.count_calls(LOOKUP)), (25, 4));
}

#[test]
fn an_unrelated_record_with_omitted_parameters_stops_no_volume() {
    for name in ["AttachVolume", "CreateTags"] {
        let fixture = Fixture::new();
        let volumes = left_by_instances(&fixture, 5);
        fixture.add_to_trail(fixture.aws.clock.get(), name, json!({"omitted": true, "originalSize": 200_000}));
        assert!(!fixture.survives(&volumes[0]), "{name}");
        assert_eq!(fixture.volume_ids(), [], "{name}");
    }
}

#[test]
fn an_unreadable_record_that_is_listed_under_a_resource_protects_only_its_volume() {
    for name in ["AttachVolume", "CreateTags"] {
        let fixture = Fixture::new();
        let volumes = left_by_instances(&fixture, 5);
        let instance = fixture.ec2().instances.keys().next().expect("an instance").to_string();
        let resource = if name == "CreateTags" { instance } else { volumes[0].to_string() };
        fixture.add_to_trail(fixture.aws.clock.get(), name, json!({"omitted": true, "listedUnder": resource}));
        assert!(fixture.survives(&volumes[0]), "{name}");
        assert_eq!(fixture.volume_ids(), volumes[..1], "{name}");
    }
}

#[test]
fn a_failed_page_stops_at_most_the_volume_that_it_was_read_for() {
    for (failed_calls, started) in [(1, 5), (2, 4)] {
        let (fixture, mut lookups) = (orphans(5), 0..);
        fixture.aws.set_faults(move |operation| {
            (operation == LOOKUP && lookups.next() < Some(failed_calls)).then_some(InjectedFault::ErrorBefore)
        });
        fixture.sweep();
        assert_eq!(fixture.count_calls("ec2:CreateSnapshot"), started);
    }
}

#[test]
fn a_volume_is_not_opted_in_while_its_instances_history_cannot_be_read() {
    let fixture = Fixture::new();
    let (volume, instance) = (fixture.volume(&[]), fixture.instance(&[CLEANUP]));
    fixture.attach(&volume, &instance);
    fixture.sweep();
    fixture.tag(&instance, KEEP.0, Some(""));
    fixture.terminate(&instance);
    let mut lookups = 0..;
    fixture.aws.set_faults(move |operation| {
        (operation == LOOKUP && lookups.next().is_some_and(|n| n % 2 == 1)).then_some(InjectedFault::ErrorBefore)
    });
    assert_eq!(reasons(&fixture.sweep()), ["aws-unavailable", "trail-unchecked"]);
    for _ in 0..3 {
        fixture.wait(days(1));
        fixture.sweep();
    }
    assert_eq!((fixture.count_notices("wait-overdue"), fixture.count_notices("grace-running")), (1, 0));
    fixture.aws.set_faults(|_| None);
    assert_eq!(reasons(&fixture.sweep()), ["kept"]);
}

#[test]
fn a_volume_whose_own_history_is_too_long_for_one_sweep_is_read_over_several() {
    for is_used in [false, true] {
        let fixture = Fixture::new();
        let (noisy, quiet) = (fixture.volume(&[CLEANUP]), fixture.volume(&[CLEANUP]));
        fixture.sweep();
        for n in 0..24 * 7 * 12 {
            fixture.add_to_trail(fixture.aws.clock.get(), "ModifyVolumeAttribute", json!({"volumeId": noisy}));
            fixture.wait(SignedDuration::from_mins(5));
            if is_used && n == 1_500 {
                fixture.use_briefly(&noisy);
            }
        }
        assert_eq!(reasons(&fixture.sweep()), ["trail-unchecked", "snapshot-started"]);
        for _ in 0..3 {
            fixture.end_snapshots(&Completed);
            fixture.sweep();
        }
        assert_eq!((fixture.exists(&noisy), fixture.exists(&quiet)), (is_used, false));
    }
}

#[test]
fn a_use_that_cloudtrail_shows_by_the_time_of_its_reply_stops_the_deletion() {
    let (fixture, volume) = snapshotted();
    let (fixture, mut to_use) = (Rc::new(fixture), Some(volume.clone()));
    fixture.meanwhile(move |fixture, operation| {
        to_use.take_if(|_| operation == LOOKUP).inspect(|volume| fixture.use_briefly(volume));
        None
    });
    fixture.sweep();
    assert!(fixture.exists(&volume));
}

#[test]
fn a_failed_read_of_the_checkpoint_does_not_end_the_opt_in_of_an_old_instance() {
    for handle in [Fixture::sweep, Fixture::deliver] {
        let fixture = Rc::new(Fixture::new());
        let (volume, instance) = (fixture.volume(&[]), fixture.instance(&[CLEANUP]));
        fixture.attach(&volume, &instance);
        for _ in 0..2 {
            fixture.wait(days(100));
            fixture.sweep();
        }
        fixture.terminate(&instance);
        fixture.meanwhile(|fixture, operation| {
            let follows = |earlier| fixture.aws.calls.borrow().iter().rev().nth(1) == Some(&earlier);
            let is_checkpoint = follows("dynamodb:Query") || follows("ec2:DescribeInstances");
            (operation == "dynamodb:GetItem" && is_checkpoint).then_some(InjectedFault::ErrorBefore)
        });
        assert!(reasons(&handle(&fixture)).contains(&"aws-unavailable"));
        fixture.meanwhile(|_, _| None);
        assert!(!fixture.survives(&volume));
    }
}
