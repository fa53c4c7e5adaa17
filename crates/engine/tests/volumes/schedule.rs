//! A volume is not deleted while its group has no instance.

use jiff::SignedDuration;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState::Completed;
use remediator_engine::kubernetes::GroupSummary;

use crate::fixture::{CLEANUP, Fixture, reasons};
use crate::kubernetes::cluster::FakeCluster;
use crate::support::InjectedFault;

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const ASG: &str = "db";
const NODEGROUP: &str = "eks-db-1f0a";
const IN_ASG: (&str, &str) = ("aws:autoscaling:groupName", "db");

/// The `capacity` job has no record of the group.
fn set_asleep(fixture: &Fixture, name: &str, is_asleep: bool) {
    let tags = [("eks:cluster-name", "prod"), ("eks:nodegroup-name", "db")].into_iter().filter(|_| name == NODEGROUP);
    fixture.ec2().groups = vec![GroupSummary { name: name.to_owned(), tags: tags.collect(), is_running: !is_asleep }];
}

fn member(on_instance: &[(&str, &str)], on_volume: &[(&str, &str)]) -> (Fixture, InstanceId, VolumeId) {
    let fixture = Fixture::new();
    let (instance, volume) = (fixture.instance(on_instance), fixture.volume(on_volume));
    fixture.attach(&volume, &instance);
    fixture.sweep();
    (fixture, instance, volume)
}

fn run_for_hours(fixture: &Fixture, hours: usize) {
    for _ in 0..hours {
        fixture.deliver();
        fixture.sweep();
        fixture.end_snapshots(&Completed);
        fixture.wait(HOUR);
    }
}

#[test]
fn a_data_volume_outlasts_a_holiday_sleep_and_the_wake_with_no_notice() {
    let in_nodegroup = [CLEANUP, ("eks:cluster-name", "prod"), ("eks:nodegroup-name", "db")];
    for (group, on_instance, on_volume) in
        [(ASG, &[CLEANUP, IN_ASG][..], &[][..]), (ASG, &[IN_ASG], &[CLEANUP]), (NODEGROUP, &in_nodegroup, &[])]
    {
        let (fixture, instance, volume) = member(on_instance, on_volume);
        fixture.ec2().clusters.insert("prod".into(), FakeCluster::default());
        set_asleep(&fixture, group, true);
        if !on_volume.is_empty() {
            // A shutdown script detaches the volume first.
            fixture.detach(&volume);
            fixture.deliver();
        }
        fixture.terminate(&instance);
        run_for_hours(&fixture, 24 * 11);
        assert_eq!(reasons(&fixture.sweep()), ["group-asleep"], "{group}");

        set_asleep(&fixture, group, false);
        assert_eq!(reasons(&fixture.sweep()), ["group-asleep"], "the new instance has time to attach it");
        fixture.attach(&volume, &fixture.instance(on_instance));
        run_for_hours(&fixture, 2);
        assert!(fixture.aws.published.borrow().is_empty());
    }
}

#[test]
fn a_volume_that_the_woken_group_does_not_attach_is_deleted_in_spite_of_nightly_sleeps() {
    let (fixture, instance, volume) = member(&[CLEANUP, IN_ASG], &[]);
    set_asleep(&fixture, ASG, true);
    fixture.terminate(&instance);
    for day in 0..8 {
        assert!(fixture.exists(&volume), "day {day}");
        run_for_hours(&fixture, 14);
        set_asleep(&fixture, ASG, false);
        run_for_hours(&fixture, 10);
        set_asleep(&fixture, ASG, true);
    }
    let reminders = fixture.aws.published.borrow().iter().filter(|(_, it)| it.subject.starts_with("Reminder")).count();
    assert_eq!((fixture.exists(&volume), fixture.count_notices("grace-running"), reminders), (false, 2, 1));
}

#[test]
fn a_sleep_just_after_an_instance_was_replaced_cancels_the_grace_period() {
    let (fixture, instance, volume) = member(&[CLEANUP, IN_ASG], &[]);
    fixture.terminate(&instance);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    fixture.wait(SignedDuration::from_mins(2));
    set_asleep(&fixture, ASG, true);
    assert_eq!(reasons(&fixture.sweep()), ["cleanup-cancelled", "group-asleep"]);
    assert!(fixture.survives(&volume));
}

#[test]
fn another_groups_sleep_has_no_effect() {
    let (fixture, instance, volume) = member(&[CLEANUP, ("aws:autoscaling:groupName", "web")], &[]);
    set_asleep(&fixture, ASG, true);
    fixture.terminate(&instance);
    assert!(!fixture.survives(&volume));
}

#[test]
fn a_failed_read_of_the_groups_keeps_the_volume() {
    let (fixture, instance, volume) = member(&[CLEANUP, IN_ASG], &[]);
    fixture.aws.set_faults(|operation| operation.starts_with("autoscaling:").then_some(InjectedFault::Denied));
    fixture.terminate(&instance);
    assert_eq!(reasons(&fixture.sweep()), ["access-denied"]);
    assert!(fixture.survives(&volume));
}

#[test]
fn a_group_that_stops_late_in_the_grace_period_delays_the_deletion_until_it_has_run_or_is_deleted() {
    let (fixture, instance, volume) = member(&[CLEANUP, IN_ASG], &[]);
    set_asleep(&fixture, ASG, false);
    fixture.terminate(&instance);
    run_for_hours(&fixture, 3);
    set_asleep(&fixture, ASG, true);
    assert!(fixture.survives(&volume));
    assert_eq!(reasons(&fixture.sweep()), ["group-asleep"]);
    fixture.ec2().groups.clear();
    run_for_hours(&fixture, 3);
    assert_eq!((fixture.exists(&volume), fixture.count_notices("cleanup-cancelled")), (false, 0));
}

#[test]
fn a_volume_that_is_opted_in_while_its_group_is_at_zero_waits() {
    let (fixture, instance, volume) = member(&[IN_ASG], &[]);
    set_asleep(&fixture, ASG, true);
    fixture.terminate(&instance);
    run_for_hours(&fixture, 2);
    fixture.tag(&volume, CLEANUP.0, Some(CLEANUP.1));
    assert!(fixture.survives(&volume));
}

#[test]
fn a_sleep_of_more_than_a_month_has_one_notice() {
    let (fixture, instance, volume) = member(&[CLEANUP, IN_ASG], &[]);
    set_asleep(&fixture, ASG, true);
    fixture.terminate(&instance);
    for _ in 0..20 {
        fixture.sweep();
        fixture.wait(days(6));
    }
    assert_eq!(fixture.count_notices("wait-overdue"), 1);
    set_asleep(&fixture, ASG, false);
    run_for_hours(&fixture, 1);
    assert!(!fixture.survives(&volume), "the instance's tag still applies after 120 days");
}
