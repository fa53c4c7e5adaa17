//! Which volumes may go, and above all which may not.

use jiff::SignedDuration;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::time::days;

use crate::account::{Account, CLEANUP, KEEP, reasons};

/// An instance with a volume, which a sweep has seen.
fn attached(on_instance: &[(&str, &str)], on_volume: &[(&str, &str)]) -> (Account, InstanceId, VolumeId) {
    let account = Account::new();
    let (instance, volume) = (account.instance(on_instance), account.volume(on_volume));
    account.attach(&volume, &instance);
    account.sweep();
    (account, instance, volume)
}

#[test]
fn the_untagged_volume_of_a_tagged_instance_goes_after_it_even_if_every_event_is_lost() {
    let (account, instance, volume) = attached(&[CLEANUP], &[]);
    account.terminate(&instance);
    account.wait(SignedDuration::from_hours(3));
    assert!(!account.survives(&volume));
    assert_eq!(account.ec2().ledger.violations, Vec::<String>::new());
}

#[test]
fn a_volume_detached_on_purpose_before_the_termination_is_kept() {
    for detach_is_heard in [true, false] {
        let (account, instance, volume) = attached(&[CLEANUP], &[]);
        account.detach(&volume);
        let mut outcomes = if detach_is_heard { account.deliver() } else { vec![] };
        account.terminate(&instance);
        outcomes.extend(account.sweep());
        assert_eq!(reasons(&outcomes), ["consent-ended"]);
        assert!(account.survives(&volume) && account.world.published.borrow().is_empty());
    }
}

#[test]
fn a_detach_that_cloudtrail_shows_late_calls_the_deletion_off() {
    let (account, instance, volume) = attached(&[CLEANUP], &[]);
    account.trail_lag.set(SignedDuration::from_mins(15));
    account.detach(&volume);
    account.terminate(&instance);
    assert_eq!(reasons(&account.sweep()), ["grace-running"]);
    account.wait(SignedDuration::from_hours(1));
    assert_eq!(reasons(&account.sweep()), ["cleanup-cancelled", "consent-ended"]);
    assert!(account.survives(&volume));
}

#[test]
fn a_change_of_tags_just_before_the_termination_is_found_in_cloudtrail() {
    for (on_volume, key, value) in [
        (&[][..], CLEANUP.0, None),
        (&[], CLEANUP.0, Some("false")),
        (&[], "Remediator:Cleanup", Some("no")),
        (&[], " REMEDIATOR:KEEP", Some("false")),
        (&[CLEANUP], KEEP.0, Some("")),
    ] {
        let (account, instance, volume) = attached(&[CLEANUP], on_volume);
        account.tag(&instance, key, value);
        account.terminate(&instance);
        assert!(account.survives(&volume), "{key} {value:?}");
    }
}

#[test]
fn tags_that_cloudtrail_does_not_show_hold_back_only_their_own_instances_volumes() {
    let (account, hidden, kept) = attached(&[CLEANUP], &[]);
    let (other, deleted) = (account.instance(&[CLEANUP]), account.volume(&[]));
    account.attach(&deleted, &other);
    account.sweep();
    account.tag(&hidden, "Team", Some("data"));
    let mut trail = account.world.trail.borrow_mut();
    trail.last_mut().expect("the call").1.request_parameters["tagSet"] = "HIDDEN_DUE_TO_SECURITY_REASONS".into();
    drop(trail);
    account.terminate(&hidden);
    account.terminate(&other);
    assert!(account.survives(&kept) && !account.exists(&deleted));
}

#[test]
fn a_tag_that_was_taken_off_and_put_back_still_counts() {
    let (account, instance, volume) = attached(&[CLEANUP], &[]);
    account.tag(&instance, CLEANUP.0, None);
    account.tag(&instance, CLEANUP.0, Some("Yes"));
    account.tag(&instance, "Team", Some("data"));
    account.terminate(&instance);
    assert!(!account.survives(&volume));
}

#[test]
fn keep_on_an_instance_beats_the_volumes_own_tag() {
    let (account, instance, volume) = attached(&[KEEP], &[CLEANUP]);
    account.terminate(&instance);
    assert_eq!(reasons(&account.deliver()), ["kept"]);
    assert!(account.survives(&volume));
}

#[test]
fn a_volumes_own_tag_beats_its_instances() {
    for (value, reason) in [("false", "not-opted-in"), ("with-instance", "not-opted-in"), ("maybe", "bad-tag")] {
        let (account, instance, volume) = attached(&[CLEANUP], &[(CLEANUP.0, value)]);
        account.terminate(&instance);
        assert_eq!(reasons(&account.sweep()), [reason]);
        assert!(account.survives(&volume));
    }
    let (account, instance, volume) = attached(&[(CLEANUP.0, "false")], &[CLEANUP]);
    account.terminate(&instance);
    assert!(!account.survives(&volume));
}

#[test]
fn an_instance_that_we_never_saw_alive_gives_no_consent() {
    let account = Account::new();
    let (instance, volume) = (account.instance(&[CLEANUP]), account.volume(&[]));
    account.attach(&volume, &instance);
    account.terminate(&instance);
    account.deliver();
    assert!(account.survives(&volume));
}

#[test]
fn a_dying_instance_that_has_lost_its_tags_keeps_its_consent() {
    let (account, instance, volume) = attached(&[CLEANUP], &[]);
    account.shut_down(&instance);
    account.ec2().instances.values_mut().for_each(|(instance, _)| instance.tags = Default::default());
    account.deliver();
    account.terminate(&instance);
    assert!(!account.survives(&volume));
}

#[test]
fn an_instance_that_has_run_for_a_year_still_gives_consent() {
    let (account, instance, volume) = attached(&[CLEANUP], &[]);
    for _ in 0..12 {
        account.wait(days(31));
        account.sweep();
    }
    account.terminate(&instance);
    assert!(!account.survives(&volume));
}

#[test]
fn an_instances_consent_ends_when_cloudtrail_can_no_longer_rule_out_a_detach() {
    let (account, instance, volume) = attached(&[CLEANUP], &[]);
    account.terminate(&instance);
    account.wait(days(91));
    assert_eq!(reasons(&account.sweep()), ["consent-ended"]);
    assert!(account.survives(&volume));
}

#[test]
fn a_shared_volume_needs_the_consent_of_every_instance() {
    let (account, first, volume) = attached(&[CLEANUP], &[]);
    let second = account.instance(&[]);
    account.attach(&volume, &second);
    account.sweep();
    account.terminate(&first);
    account.terminate(&second);
    assert!(account.survives(&volume));
}

#[test]
fn an_untagged_volume_is_never_touched_or_recorded() {
    let account = Account::new();
    let volume = account.volume(&[("Name", "remediator:cleanup")]);
    assert!(account.survives(&volume) && account.sweep().is_empty());
    assert!(account.world.table.borrow().keys().all(|key| key.pk.ends_with("#heartbeat")));
}

#[test]
fn another_owners_volume_is_kept_whatever_its_tags_say() {
    for (key, owner) in [
        ("ebs.csi.aws.com/cluster", "Kubernetes"),
        ("CSIVolumeName", "Kubernetes"),
        ("kubernetes.io/created-for/pvc/name", "Kubernetes"),
        ("kubernetes.io/cluster/prod", "Kubernetes"),
        ("KubernetesCluster", "Kubernetes"),
        ("k8s.io/etcd/main", "etcd"),
        ("eks:eks-cluster-name", "EKS"),
        ("AmazonECSManaged", "ECS"),
        ("AWSElasticDisasterRecoveryManaged", "Elastic Disaster Recovery"),
        ("AWSApplicationMigrationServiceManaged", "Application Migration Service"),
        ("aws:elasticmapreduce:job-flow-id", "EMR"),
        ("aws:cloudformation:stack-name", "CloudFormation"),
    ] {
        let account = Account::new();
        let volume = account.volume(&[CLEANUP, (key, "")]);
        assert_eq!(account.sweep()[0].message, format!("Kept: it belongs to {owner} (tag {key:?})."));
        assert!(account.survives(&volume));
    }
}
