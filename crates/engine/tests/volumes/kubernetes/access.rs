//! A cluster that cannot be asked keeps the volumes that it may use.

use std::rc::Rc;

use remediator_core::ids::VolumeId;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState::Completed;

use super::cluster::{Answer, FakeCluster, Kind};
use crate::fixture::{CLEANUP, Fixture, reasons};
use crate::support::InjectedFault;

const OF_BLUE: [(&str, &str); 2] = [("KubernetesCluster", "blue"), ("remediator:cleanup", "cluster-gone")];
const NODE: (&str, &str) = ("kubernetes.io/cluster/green", "owned");

fn with_green(answer: Answer) -> Rc<Fixture> {
    let fixture = Rc::new(Fixture::new());
    fixture.ec2().clusters.insert("green".into(), FakeCluster { answer, ..FakeCluster::default() });
    fixture
}

fn edit_green(fixture: &Fixture, edit: impl FnOnce(&mut FakeCluster)) {
    edit(fixture.ec2().clusters.get_mut("green").expect("the cluster"));
}

/// A volume whose snapshot has completed.
fn ready(fixture: &Fixture, tags: &[(&str, &str)]) -> VolumeId {
    let volume = fixture.volume(tags);
    fixture.sweep();
    fixture.wait(days(7));
    fixture.sweep();
    assert_eq!(fixture.end_snapshots(&Completed).len(), 1);
    volume
}

#[test]
fn volumes_of_a_deleted_cluster_wait_for_another_and_one_notice_has_its_commands() {
    let fixture = with_green(Answer::NoAccessEntry);
    let volumes = Vec::from_iter((0..5).map(|_| fixture.volume(&OF_BLUE)));
    fixture.deliver();
    assert!(volumes.iter().all(|volume| fixture.survives(volume)));
    {
        let published = fixture.aws.published.borrow();
        let [(_, notice)] = &published[..] else { panic!("{published:?}") };
        let body: serde_json::Value = serde_json::from_str(&notice.body).expect("JSON");
        let email = body["email"].as_str().expect("an email");
        assert_eq!(email.matches("eks create-access-entry --cluster-name green").count(), 1, "{email}");
        assert!(email.contains("skip_clusters"));
    }
    edit_green(&fixture, |green| green.answer = Answer::Lists);
    assert!(!fixture.survives(&volumes[0]));
}

#[test]
fn a_volume_that_was_on_a_node_waits_until_the_cluster_is_listed_skipped_or_gone() {
    let remedies: [fn(&Fixture); 3] = [
        |fixture| edit_green(fixture, |green| *green = FakeCluster::default()),
        |fixture| fixture.settings.borrow_mut().skip_clusters.push("green".into()),
        |fixture| fixture.ec2().clusters.clear(),
    ];
    for (remedy, kind) in remedies.iter().flat_map(|remedy| [(remedy, Kind::Eks), (remedy, Kind::AsgTags)]) {
        let fixture = with_green(Answer::NoAccessEntry);
        edit_green(&fixture, |green| green.kind = kind);
        let (node, volume, other) =
            (fixture.instance(&[CLEANUP, NODE]), fixture.volume(&[]), fixture.volume(&[CLEANUP]));
        fixture.attach(&volume, &node);
        fixture.sweep();
        fixture.terminate(&node);
        assert!(fixture.survives(&volume) && !fixture.exists(&other), "{kind:?}");
        assert_eq!(fixture.count_notices("kubernetes-state-unknown"), 1);
        remedy(&fixture);
        assert!(!fixture.survives(&volume), "{kind:?}");
    }
}

#[test]
fn a_node_is_remembered_for_a_volume_that_is_opted_in_after_its_detach() {
    let fixture = with_green(Answer::NoAccessEntry);
    let volume = fixture.volume(&[]);
    fixture.attach(&volume, &fixture.instance(&[NODE]));
    fixture.sweep();
    fixture.detach(&volume);
    assert_eq!(reasons(&fixture.sweep()), [""; 0]);
    fixture.tag(&volume, CLEANUP.0, Some(CLEANUP.1));
    assert!(fixture.survives(&volume));
}

#[test]
fn a_volume_that_a_cluster_has_named_is_kept_after_access_is_lost() {
    let fixture = with_green(Answer::Lists);
    let volume = fixture.volume(&[CLEANUP]);
    edit_green(&fixture, |green| green.persistent_volumes.extend([(volume.clone(), false)]));
    assert_eq!(reasons(&fixture.sweep()), ["volume-referenced"]);
    edit_green(&fixture, |green| green.answer = Answer::NoAccessEntry);
    fixture.use_briefly(&volume);
    assert!(fixture.survives(&volume));
    assert_eq!(fixture.count_notices("grace-running"), 0);
}

#[test]
fn a_temporary_error_delays_every_deletion_and_ends_no_grace_period() {
    for (answer, is_private) in
        [(Answer::Overloaded, false), (Answer::NoConnection, false), (Answer::NoConnection, true)]
    {
        for tags in [&[CLEANUP][..], &OF_BLUE] {
            let fixture = with_green(Answer::Lists);
            let volume = ready(&fixture, tags);
            edit_green(&fixture, |green| (green.answer, green.is_private) = (answer, is_private));
            assert_eq!(reasons(&fixture.sweep()), ["clusters-unavailable"], "{answer:?}");
            (0..3).for_each(|_| drop(fixture.sweep()));
            assert!(fixture.exists(&volume), "{answer:?}");
            assert_eq!(fixture.count_notices("kubernetes-state-unknown"), 1);
            edit_green(&fixture, |green| green.answer = Answer::Lists);
            assert_eq!(reasons(&fixture.sweep()), ["volume-deleted"]);
        }
    }
}

#[test]
fn a_private_endpoint_that_was_never_reached_does_not_delay_other_volumes() {
    let fixture = with_green(Answer::NoConnection);
    edit_green(&fixture, |green| green.is_private = true);
    let (ordinary, of_blue) = (fixture.volume(&[CLEANUP]), fixture.volume(&OF_BLUE));
    fixture.aws.set_faults(|operation| (operation == "eks:DescribeCluster").then_some(InjectedFault::Throttled));
    fixture.sweep();
    fixture.aws.set_faults(|_| None);
    assert!(!fixture.survives(&ordinary) && fixture.exists(&of_blue));
}

#[test]
fn a_denied_read_of_eks_delays_an_ordinary_volume_and_is_notified() {
    for denied in ["eks:ListClusters", "eks:DescribeCluster"] {
        let fixture = with_green(Answer::Lists);
        let volume = fixture.volume(&[CLEANUP]);
        fixture.aws.set_faults(move |operation| (operation == denied).then_some(InjectedFault::Denied));
        assert!(fixture.survives(&volume), "{denied}");
        assert_eq!((fixture.count_calls("ec2:CreateSnapshot"), fixture.count_notices("access-denied")), (0, 1));
    }
}

#[test]
fn a_skipped_cluster_still_keeps_its_own_volumes_and_those_that_it_lists() {
    let fixture = with_green(Answer::Overloaded);
    fixture.settings.borrow_mut().skip_clusters.push("green".into());
    let (own, of_blue) = (fixture.volume(&[NODE, (CLEANUP.0, "unreferenced")]), fixture.volume(&OF_BLUE));
    assert!(fixture.survives(&own) && !fixture.exists(&of_blue));
    assert_eq!(fixture.count_notices("kubernetes-state-unknown"), 1);

    let moved = fixture.volume(&OF_BLUE);
    edit_green(&fixture, |green| {
        (green.answer, green.persistent_volumes) = (Answer::Lists, [(moved.clone(), false)].into())
    });
    assert!(fixture.survives(&moved));
}
