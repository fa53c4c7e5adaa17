//! Which volumes may be deleted, and which may not.

use jiff::SignedDuration;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::time::days;
use remediator_core::volumes::model::VolumeState;

use crate::fixture::{CLEANUP, Fixture, KEEP, reasons};

/// An instance with a volume, which a sweep has seen.
fn attached(on_instance: &[(&str, &str)], on_volume: &[(&str, &str)]) -> (Fixture, InstanceId, VolumeId) {
    let fixture = Fixture::new();
    let (instance, volume) = (fixture.instance(on_instance), fixture.volume(on_volume));
    fixture.attach(&volume, &instance);
    fixture.sweep();
    (fixture, instance, volume)
}

#[test]
fn the_untagged_volume_of_a_tagged_instance_is_deleted_even_if_every_event_is_lost() {
    let (fixture, instance, volume) = attached(&[CLEANUP], &[]);
    fixture.terminate(&instance);
    fixture.wait(SignedDuration::from_hours(3));
    assert!(!fixture.survives(&volume));
    assert_eq!(fixture.ec2().ledger.violations, []);
}

#[test]
fn a_volume_detached_on_purpose_before_the_termination_is_kept() {
    for has_event in [true, false] {
        let (fixture, instance, volume) = attached(&[CLEANUP], &[]);
        fixture.detach(&volume);
        let mut outcomes = if has_event { fixture.deliver() } else { vec![] };
        fixture.terminate(&instance);
        outcomes.extend(fixture.sweep());
        assert_eq!(reasons(&outcomes), ["consent-ended"]);
        assert!(fixture.survives(&volume));
        let [(_, weekly_list)] = &fixture.aws.published.take()[..] else { panic!("expected one message") };
        assert!(weekly_list.subject.contains("is unattached and untagged"));
    }
}

#[test]
fn a_detach_that_cloudtrail_shows_late_cancels_the_deletion() {
    let (fixture, instance, volume) = attached(&[CLEANUP], &[]);
    fixture.trail_lag.set(SignedDuration::from_mins(15));
    fixture.detach(&volume);
    fixture.terminate(&instance);
    assert_eq!(reasons(&fixture.sweep()), ["grace-running"]);
    fixture.wait(SignedDuration::from_hours(1));
    assert_eq!(reasons(&fixture.sweep()), ["cleanup-cancelled", "consent-ended"]);
    assert!(fixture.survives(&volume));
}

#[test]
fn a_change_of_tags_just_before_the_termination_is_found_in_cloudtrail() {
    for (on_volume, key, value) in [
        (&[][..], CLEANUP.0, None),
        (&[], CLEANUP.0, Some("false")),
        (&[], "Remediator:Cleanup", Some("no")),
        (&[], " REMEDIATOR:KEEP", Some("false")),
        (&[CLEANUP], KEEP.0, Some("")),
        (&[CLEANUP], "remediator:kep", Some("true")),
    ] {
        let (fixture, instance, volume) = attached(&[CLEANUP], on_volume);
        fixture.tag(&instance, key, value);
        fixture.terminate(&instance);
        assert!(fixture.survives(&volume), "{key} {value:?}");
    }
}

#[test]
fn tags_that_cloudtrail_does_not_show_protect_only_their_own_instances_volumes() {
    let (fixture, hidden, kept) = attached(&[CLEANUP], &[]);
    let (other, deleted) = (fixture.instance(&[CLEANUP]), fixture.volume(&[]));
    fixture.attach(&deleted, &other);
    fixture.sweep();
    fixture.tag(&hidden, "Team", Some("data"));
    let mut trail = fixture.aws.trail.borrow_mut();
    trail.last_mut().expect("the call").1.request_parameters["tagSet"] = "HIDDEN_DUE_TO_SECURITY_REASONS".into();
    drop(trail);
    fixture.terminate(&hidden);
    fixture.terminate(&other);
    assert!(fixture.survives(&kept) && !fixture.exists(&deleted));
}

#[test]
fn a_tag_that_was_removed_and_added_again_still_applies() {
    let (fixture, instance, volume) = attached(&[CLEANUP], &[]);
    fixture.tag(&instance, CLEANUP.0, None);
    fixture.tag(&instance, CLEANUP.0, Some("Yes"));
    fixture.tag(&instance, "Team", Some("data"));
    fixture.terminate(&instance);
    assert!(!fixture.survives(&volume));
}

#[test]
fn keep_on_an_instance_overrides_the_volumes_own_tag() {
    let (fixture, instance, volume) = attached(&[KEEP], &[CLEANUP]);
    fixture.terminate(&instance);
    assert_eq!(reasons(&fixture.deliver()), ["kept"]);
    assert!(fixture.survives(&volume));
}

#[test]
fn a_volumes_own_tag_overrides_its_instances() {
    for (value, reason) in [("false", "not-opted-in"), ("with-instance", "not-opted-in"), ("maybe", "bad-tag")] {
        let (fixture, instance, volume) = attached(&[CLEANUP], &[(CLEANUP.0, value)]);
        fixture.terminate(&instance);
        assert_eq!(reasons(&fixture.sweep()), [reason]);
        assert!(fixture.survives(&volume));
    }
    let (fixture, instance, volume) = attached(&[(CLEANUP.0, "false")], &[CLEANUP]);
    fixture.terminate(&instance);
    assert!(!fixture.survives(&volume));
}

#[test]
fn the_tag_of_an_instance_that_was_never_recorded_does_not_apply() {
    let fixture = Fixture::new();
    let (instance, volume) = (fixture.instance(&[CLEANUP]), fixture.volume(&[]));
    fixture.attach(&volume, &instance);
    fixture.terminate(&instance);
    fixture.deliver();
    assert!(fixture.survives(&volume));
}

#[test]
fn the_recorded_tag_applies_after_a_terminating_instance_loses_its_tags() {
    let (fixture, instance, volume) = attached(&[CLEANUP], &[]);
    fixture.shut_down(&instance);
    fixture.ec2().instances.values_mut().for_each(|(instance, _)| instance.tags = Default::default());
    fixture.deliver();
    fixture.terminate(&instance);
    assert!(!fixture.survives(&volume));
}

#[test]
fn the_tag_of_an_instance_that_has_run_for_a_year_still_applies() {
    let (fixture, instance, volume) = attached(&[CLEANUP], &[]);
    for _ in 0..12 {
        fixture.wait(days(31));
        fixture.sweep();
    }
    fixture.terminate(&instance);
    assert!(!fixture.survives(&volume));
}

#[test]
fn an_instances_opt_in_ends_when_cloudtrail_can_no_longer_rule_out_a_detach() {
    let (fixture, instance, volume) = attached(&[CLEANUP], &[]);
    fixture.terminate(&instance);
    fixture.wait(days(91));
    assert_eq!(reasons(&fixture.sweep()), ["consent-ended"]);
    assert!(fixture.survives(&volume));
}

#[test]
fn a_shared_volume_needs_the_tag_on_every_instance() {
    let (fixture, first, volume) = attached(&[CLEANUP], &[]);
    let second = fixture.instance(&[]);
    fixture.attach(&volume, &second);
    fixture.sweep();
    fixture.terminate(&first);
    fixture.terminate(&second);
    assert!(fixture.survives(&volume));
}

#[test]
fn an_untagged_volume_is_never_touched_and_is_recorded_only_for_the_weekly_list() {
    let fixture = Fixture::new();
    let volume = fixture.volume(&[("Name", "remediator:cleanup")]);
    assert!(fixture.survives(&volume) && fixture.sweep().is_empty());
    let kinds = Vec::from_iter(
        fixture.aws.table.take().into_keys().filter_map(|key| Some(key.pk.rsplit_once('#')?.1.to_owned())),
    );
    assert_eq!(kinds, ["heartbeat", "notice", "untagged"]);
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
        let fixture = Fixture::new();
        let volume = fixture.volume(&[CLEANUP, (key, "")]);
        assert!(
            fixture.sweep()[0].message.starts_with(&format!("Skipped: the volume belongs to {owner} (tag {key:?})."))
        );
        assert!(fixture.survives(&volume));
    }
}

#[test]
fn a_misspelling_of_keep_protects_the_volume_and_has_one_notice() {
    for key in ["remediator:kep", "remediator-keep"] {
        for (on_instance, on_volume) in [(&[][..], &[CLEANUP, (key, "true")][..]), (&[(key, "true")], &[CLEANUP])] {
            let (fixture, instance, volume) = attached(on_instance, on_volume);
            fixture.terminate(&instance);
            assert!(fixture.survives(&volume), "{key}");
            assert_eq!(fixture.count_notices("misspelt-tag"), 1);
            assert!(fixture.aws.published.borrow()[0].1.body.contains(key));
        }
    }
}

#[test]
fn a_volume_in_the_state_error_asks_for_a_person_and_is_not_deleted() {
    let fixture = Fixture::new();
    let volume = fixture.volume(&[CLEANUP]);
    fixture.sweep();
    fixture.ec2().disks.values_mut().for_each(|disk| disk.volume.state = VolumeState::Error);
    assert_eq!(reasons(&fixture.sweep()), ["cleanup-cancelled", "volume-in-error"]);
    assert!(fixture.survives(&volume));
    assert_eq!((fixture.count_notices("volume-in-error"), fixture.count_calls("ec2:CreateSnapshot")), (1, 0));
}
