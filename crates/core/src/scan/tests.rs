use jiff::Timestamp;
use serde_json::json;

use super::gp2::Gp2Volume;
use super::instances::{Instance, clusters_outside_eks};
use super::launch_sources::{Group, Template};
use super::placement::{Sources, TaggedResources};
use super::snapshots::{Snapshot, total_cents};
use super::usage::{Usage, VolumeCall, metric_window};
use crate::prices::PriceList;
use crate::scope::{Scope, short_name};
use crate::tags::Tags;
use crate::volumes::model::{Gib, Volume, VolumeState};
use crate::volumes::spec::VolumeSpec;

const NOW: &str = "2027-01-13T03:00:00Z";
const SCHEDULE: (&str, &str) = ("Remediator:Schedule", "daily 09:00-19:00 UTC");

fn at(text: &str) -> Timestamp {
    text.parse().expect("a time")
}

fn tags(pairs: &[(&str, &str)]) -> Tags {
    pairs.iter().copied().collect()
}

fn scope() -> Scope {
    Scope { partition: "aws".into(), account: "1".into(), region: "us-east-1".into() }
}

#[test]
fn a_volume_is_unused_from_the_end_of_its_last_day_with_a_metric() {
    let since = |day: Option<&str>, created| {
        let mut usage = Usage::default();
        usage.add_metrics(day.map(at), Some(at(created)), at(NOW));
        (usage.unused_since.expect("a time"), usage.last_used_at.is_some())
    };
    let (old, recent) = ("2020-01-01T00:00:00Z", "2027-01-02T10:00:00Z");
    assert_eq!(since(Some("2027-01-12T00:00:00Z"), old), (at("2027-01-12T23:59:59Z"), true));
    assert_eq!(since(Some("2027-01-13T00:00:00Z"), old), (at(NOW), true));
    assert_eq!(since(None, recent), (at(recent), false));
    assert_eq!(since(None, old), (metric_window(at(NOW)).start, false));
    assert_eq!(metric_window(at(NOW)), at("2025-10-16T00:00:00Z")..at("2027-01-14T00:00:00Z"));
}

#[test]
fn a_use_proves_no_idle_time_and_a_later_use_shortens_it() {
    let mut usage = Usage::default();
    usage.add_use(at("2026-12-01T00:00:00Z"));
    assert_eq!(usage.unused_since, None);
    usage.add_metrics(Some(at("2026-06-01T00:00:00Z")), None, at(NOW));
    assert_eq!(usage.unused_since, Some(at("2026-12-01T00:00:00Z")));
    usage.add_use(at(NOW));
    assert_eq!((usage.unused_since, usage.last_used_at), (Some(at(NOW)), Some(at(NOW))));
}

#[test]
fn the_last_instance_is_that_of_the_newest_call_that_succeeded_in_a_complete_reading() {
    let call = |name: &str, day: u8, instance: &str, error: Option<&str>| -> VolumeCall {
        let record = json!({
            "eventName": name, "eventTime": format!("2027-01-{day:02}T00:00:00Z"), "errorCode": error,
            "requestParameters": {"volumeId": "vol-1"}, "responseElements": {"instanceId": instance},
        });
        serde_json::from_value(record).expect("a record")
    };
    let calls = [
        call("AttachVolume", 9, "i-denied", Some("Client.UnauthorizedOperation")),
        call("AttachVolume", 5, "i-new", None),
        call("DetachVolume", 5, "i-old", None),
    ];
    for (complete_since, expected) in [(Timestamp::MIN, Some("i-new")), (at("2027-01-06T00:00:00Z"), None)] {
        let mut usage = Usage::default();
        usage.add_calls(&calls, complete_since);
        assert_eq!((usage.last_instance.as_deref(), usage.last_used_at), (expected, Some(at("2027-01-05T00:00:00Z"))));
    }
}

fn snapshot(volume: &str, full_gib: Option<u64>) -> Snapshot {
    let (id, volume_id, full_bytes) = ("snap-1".into(), volume.into(), full_gib.map(|gib| gib << 30));
    let snapshot = Snapshot { id, name: None, volume_id, gib: Gib(100), created_at: None, full_bytes, cents: None };
    Snapshot { cents: snapshot.max_cents(&PriceList::built_in("")), ..snapshot }
}

#[test]
fn a_tool_a_copy_or_keep_accounts_for_a_snapshot() {
    let own = snapshot("vol-1", None);
    assert!(own.may_be_left_over("before the upgrade", &tags(&[("Name", "db"), ("remediator:cleanup", "true")])));
    for key in ["aws:backup:source-resource", "aws:dlm:lifecycle-policy-id", "CSIVolumeSnapshotName", "remediator:kep"]
    {
        assert!(!own.may_be_left_over("", &tags(&[(key, "x")])), "{key}");
    }
    assert!(!own.may_be_left_over("[Copied snap-2 from eu-west-1]", &tags(&[])));
    assert!(!snapshot("vol-ffffffff", None).may_be_left_over("", &tags(&[])));
}

#[test]
fn the_snapshots_of_one_volume_are_not_summed() {
    let all = [snapshot("vol-1", Some(10)), snapshot("vol-1", Some(20)), snapshot("vol-2", None)];
    assert_eq!((all.each_ref().map(|it| it.cents), total_cents(&all)), ([50, 100, 500].map(Some), 600));
}

#[test]
fn the_saving_of_gp3_pays_for_the_speed_of_the_gp2() {
    let saving = |volume_type: &str, gib| {
        let spec = VolumeSpec { volume_type: volume_type.into(), size: Gib(gib), ..VolumeSpec::default() };
        let (id, state, attachments) = ("vol-1".into(), VolumeState::Available, Vec::new());
        let volume = Volume { id, state, spec, attachments, tags: tags(&[]), operator: None, created_at: None };
        Gp2Volume::of(&volume)?.saving(&PriceList::built_in(""))
    };
    assert_eq!(saving("gp2", 100), Some(200 - 12));
    assert_eq!(saving("gp2", 2000), Some(4000 - 1500 - 500));
    assert_eq!([saving("gp2", 1), saving("gp2", 200), saving("io1", 100)], [None; 3]);
}

fn instance(id: &str, pairs: &[(&str, &str)]) -> Instance {
    let (cluster, instance_type, state) = (String::new(), "m5.large".into(), "running".into());
    Instance { id: id.into(), cluster, instance_type, state, cents: None, tags: tags(pairs) }
}

#[test]
fn a_cluster_is_deleted_only_if_all_its_instances_are_worker_nodes() {
    let (karpenter, old) = (("karpenter.sh/nodepool", "default"), ("kubernetes.io/cluster/old", "owned"));
    let verdicts = |second: &[(&str, &str)]| {
        let instances = [instance("i-1", &[karpenter, old]), instance("i-2", second)];
        Vec::from_iter(clusters_outside_eks(&instances, &[], &["prod".into()]).iter().map(|it| it.is_deleted))
    };
    assert_eq!(verdicts(&[("eks:cluster-name", "old")]), [true]);
    assert_eq!(verdicts(&[("eks:cluster-name", "prod")]), [true]);
    assert_eq!(verdicts(&[old]), [false], "it may be a control plane");
    assert_eq!(verdicts(&[old, ("eks:cluster-name", "prod")]), [false], "it has moved to another cluster");
    assert_eq!(verdicts(&[("eks:cluster-name", "PROD")]), [false, true]);
    assert!(verdicts(&[old, ("kops.k8s.io/instancegroup", "nodes")]).is_empty());
}

#[test]
fn the_command_terminates_no_kept_instance_and_none_of_a_group() {
    let node = ("eks:cluster-name", "old");
    let instances = [
        instance("i-1", &[node]),
        instance("i-2", &[node, ("remediator:keep", "")]),
        instance("i-3", &[node, ("aws:autoscaling:groupName", "workers")]),
    ];
    let outcome = clusters_outside_eks(&instances, &[], &[])[0].outcome(&scope());
    let fix = outcome.fix_text().expect("a fix");
    assert!(outcome.message.contains("3 instances: i-1, i-2 and i-3."), "{}", outcome.message);
    assert!(fix.contains("--instance-ids i-1 --region") && fix.contains("groups: workers."), "{fix}");
}

#[test]
fn a_tag_is_reported_where_nothing_reads_it_unless_it_is_a_copy() {
    let (cleanup, size) = (("remediator:cleanup", "true"), ("remediator:size:sdf", "16"));
    let group = |name: &str, own: &[_], propagated: &[_]| Group {
        name: name.into(),
        tags: tags(own),
        propagated: tags(propagated),
    };
    let template =
        Template { id: "lt-1".into(), tag_keys: ["remediator:schedule".into()].into(), ..Template::default() };
    let sources = Sources {
        groups: vec![group("web", &[SCHEDULE, cleanup], &[cleanup]), group("plain", &[cleanup], &[])],
        templates: vec![template, Template { id: "lt-2".into(), ..Template::default() }],
        instances_of_volumes: [("vol-copy".into(), vec![tags(&[size])])].into(),
    };
    let (asg, of) = ("aws:autoscaling:groupName", "aws:ec2launchtemplate:id");
    let managed = |cluster| [SCHEDULE, ("eks:cluster-name", cluster), ("eks:nodegroup-name", "a")];
    let mut resources = TaggedResources::default();
    for (resource, pairs) in [
        ("instance/alone", &[SCHEDULE, cleanup, size][..]),
        ("instance/by-hand", &[SCHEDULE, (asg, "plain"), (of, "lt-2")]),
        ("instance/from-group", &[SCHEDULE, (asg, "web")]),
        ("instance/from-template", &[SCHEDULE, (of, "lt-1")]),
        ("instance/from-karpenter", &[SCHEDULE, ("karpenter.sh/nodepool", "a")]),
        ("volume/vol-copy", &[size, cleanup]),
        ("volume/vol-size", &[size]),
        ("volume/vol-grow", &[("remediator:filesystem", "grow")]),
        ("volume/vol-type", &[("remediator:volume-type:sdf", "gp3")]),
        ("autoScalingGroup:0:autoScalingGroupName/web", &[SCHEDULE, cleanup]),
        ("autoScalingGroup:0:autoScalingGroupName/plain", &[cleanup]),
        ("autoScalingGroup:0:autoScalingGroupName/eks-prod", &managed("prod")),
        ("autoScalingGroup:0:autoScalingGroupName/eks-dev", &managed("dev")),
        ("cluster/prod", &[SCHEDULE]),
        ("nodegroup/prod/a/0", &[("remediator:karpenter", "terminate"), ("remediator:keep", "")]),
    ] {
        resources.add(&scope().arn("any", resource), &tags(pairs));
    }
    let outcomes = resources.outcomes(&sources);
    let names = Vec::from_iter(outcomes.iter().map(|outcome| short_name(&outcome.resource)));
    assert_eq!(names, ["eks-dev", "plain", "alone", "by-hand", "prod/a", "vol-grow", "vol-size", "vol-type"]);
    assert_eq!(outcomes[2].message, "remediator:schedule has no effect on an instance.");
}
