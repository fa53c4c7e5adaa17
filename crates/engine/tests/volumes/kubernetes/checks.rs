//! The check of the clusters immediately before a write.

use std::rc::Rc;

use jiff::SignedDuration;
use remediator_core::ids::VolumeId;
use remediator_core::scope::Job;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState;

use super::cluster::{Answer, FakeCluster, Kind};
use super::fake::LIST;
use crate::fixture::{CLEANUP, Fixture, reasons};
use crate::support::{InjectedFault, RATE_LIMIT_WAIT};

const CLUSTER_GONE: [(&str, &str); 2] = [("KubernetesCluster", "old"), ("remediator:cleanup", "cluster-gone")];

/// An account with the cluster `prod`, and volumes whose grace period is over.
fn due(tags: &[(&str, &str)], count: usize) -> (Rc<Fixture>, Vec<VolumeId>) {
    let fixture = Rc::new(Fixture::new());
    fixture.ec2().clusters.insert("prod".into(), FakeCluster::default());
    let volumes = (0..count).map(|_| fixture.volume(tags)).collect();
    fixture.sweep();
    fixture.wait(days(7));
    (fixture, volumes)
}

fn with_completed_snapshots(tags: &[(&str, &str)], count: usize) -> (Rc<Fixture>, Vec<VolumeId>) {
    let (fixture, volumes) = due(tags, count);
    fixture.sweep();
    assert_eq!(fixture.end_snapshots(&SnapshotState::Completed).len(), count);
    (fixture, volumes)
}

#[test]
fn a_cluster_that_returns_during_the_rate_limit_wait_cancels_the_deletion() {
    for kind in [Kind::Eks, Kind::InstanceTags, Kind::AsgTags] {
        let (fixture, volumes) = with_completed_snapshots(&CLUSTER_GONE, 1);
        fixture.aws.set_hook(move |aws, operation| {
            if operation == RATE_LIMIT_WAIT {
                aws.cloud.borrow_mut().clusters.insert("old".into(), FakeCluster { kind, ..FakeCluster::default() });
            }
        });
        assert!(reasons(&fixture.sweep()).contains(&"cleanup-cancelled"), "{kind:?}");
        fixture.aws.set_hook(|_, _| {});
        fixture.ec2().clusters.remove("old");
        assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
        assert!(fixture.exists(&volumes[0]));
    }
}

#[test]
fn a_read_that_fails_at_the_last_check_keeps_the_volume() {
    use InjectedFault::{Denied, ErrorBefore};
    for (tags, failing, fault) in [
        (&CLUSTER_GONE[..], "eks:ListClusters", Denied),
        (&CLUSTER_GONE, "eks:DescribeCluster", ErrorBefore),
        (&CLUSTER_GONE, "ec2:DescribeInstances", Denied),
        (&CLUSTER_GONE, "autoscaling:DescribeAutoScalingGroups", ErrorBefore),
        (&[CLEANUP], "eks:ListClusters", ErrorBefore),
        (&[CLEANUP], "eks:ListClusters", Denied),
        (&[CLEANUP], "eks:DescribeCluster", Denied),
        (&[CLEANUP], "eks:DescribeCluster", ErrorBefore),
    ] {
        let (fixture, volumes) = with_completed_snapshots(tags, 1);
        let mut is_planned = false;
        fixture.aws.set_faults(move |operation| {
            is_planned |= operation == "cloudtrail:LookupEvents";
            (is_planned && operation == failing).then_some(fault)
        });
        assert!(fixture.sweep().iter().any(|outcome| outcome.message.contains(failing)), "{failing}");
        assert!(fixture.exists(&volumes[0]), "{failing}");
    }
}

#[test]
fn a_temporary_failure_does_not_restart_the_grace_period_of_an_ordinary_volume() {
    let (fixture, volumes) = with_completed_snapshots(&[CLEANUP], 1);
    fixture.aws.set_faults(|operation| operation.starts_with("eks:").then_some(InjectedFault::Throttled));
    fixture.sweep();
    assert!(fixture.exists(&volumes[0]));
    fixture.aws.set_faults(|_| None);
    assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
}

#[test]
fn a_batch_of_writes_shares_one_listing_until_it_is_thirty_seconds_old() {
    let listings = |seconds_per_write: i64| {
        let (fixture, _) = due(&CLUSTER_GONE, 20);
        let before = fixture.count_calls(LIST);
        fixture.aws.set_hook(move |aws, operation| {
            if operation == "ec2:CreateSnapshot" {
                aws.advance(SignedDuration::from_secs(seconds_per_write));
            }
        });
        fixture.sweep();
        fixture.count_calls(LIST) - before
    };
    assert_eq!(listings(0), 2);
    assert!(listings(30) > 2);
}

#[test]
fn the_pause_and_the_daily_limit_apply() {
    let (fixture, _) = due(&CLUSTER_GONE, 3);
    fixture.settings.borrow_mut().max_deletes_per_day = 2;
    fixture.aws.pause(Job::Volumes);
    fixture.sweep();
    assert_eq!(fixture.count_calls("ec2:CreateSnapshot"), 0);
    fixture.aws.resume(Job::Volumes);
    fixture.sweep();
    fixture.end_snapshots(&SnapshotState::Completed);
    fixture.sweep();
    assert_eq!(fixture.volume_ids().len(), 1);
}

#[test]
fn a_persistent_volume_that_was_created_after_the_last_listing_restores_the_volume() {
    let (fixture, volumes) = with_completed_snapshots(&[CLEANUP], 1);
    assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
    let persistent_volumes = [(volumes[0].clone(), false)].into();
    fixture.ec2().clusters.insert("prod".into(), FakeCluster { persistent_volumes, ..FakeCluster::default() });
    fixture.wait(SignedDuration::from_hours(1));
    assert_eq!(reasons(&fixture.sweep()), ["volume-restored"]);
    assert!(fixture.survives(&volumes[0]));
}

#[test]
fn the_check_of_a_deletion_waits_for_an_overloaded_cluster_unless_it_is_skipped() {
    let (fixture, _) = with_completed_snapshots(&[CLEANUP], 1);
    assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
    let has_record = || fixture.aws.table.borrow().keys().any(|key| key.pk.ends_with("#volume"));
    fixture.ec2().clusters.insert("prod".into(), FakeCluster { answer: Answer::Overloaded, ..FakeCluster::default() });
    fixture.wait(SignedDuration::from_hours(1));
    fixture.sweep();
    assert!(has_record());
    fixture.settings.borrow_mut().skip_clusters.push("prod".into());
    fixture.sweep();
    assert!(!has_record());
}
