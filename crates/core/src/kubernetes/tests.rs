use std::rc::Rc;

use serde_json::{Value, json};

use super::access::{ListError, Principal};
use super::classify::{State, classify};
use super::inventory::{Cluster, Coverage, FailedRead, Inventory, skipped_clusters};
use super::persistent_volume::{InvalidList, Reference, References};
use super::tags::cluster_names;
use crate::scope::Scope;
use crate::tags::Tags;

fn references(list: Value) -> Result<References, InvalidList> {
    let mut references = References::default();
    references.add_whole(serde_json::from_value(list).expect("the fields have their types"))?;
    Ok(references)
}

/// A cluster with one PersistentVolume for `vol-1` in each of these phases.
fn cluster(name: &str, phases: &[&str], error: Option<ListError>) -> Rc<Cluster> {
    let item = |phase| json!({"spec": {"csi": {"volumeHandle": "vol-1"}}, "status": {"phase": phase}});
    let references = references(json!({"kind": "List", "items": Vec::from_iter(phases.iter().map(item))}));
    Rc::new(Cluster { name: name.to_owned(), references: references.expect("a list"), error, is_from_file: false })
}

fn inventory(clusters: &[Rc<Cluster>]) -> Inventory {
    Inventory { coverage: Coverage::AllClusters, clusters: clusters.to_vec(), ..Inventory::default() }
}

fn state(named: &[&str], inventory: &Inventory) -> State {
    let tags: Tags = named.iter().map(|name| (format!("kubernetes.io/cluster/{name}"), "owned")).collect();
    classify(&"vol-1".into(), &tags, inventory).state
}

#[test]
fn every_tag_that_names_a_cluster_is_read() {
    let tags = Tags::from_iter([
        ("kubernetes.io/cluster/Prod", "owned"),
        ("KubernetesCluster", "k8s.example.com"),
        ("ebs.csi.aws.com/cluster-name", " csi "),
        ("eks:eks-cluster-name", "auto"),
        ("eks:cluster-name", ""),
        ("ebs.csi.aws.com/cluster", "true"),
        ("日本語のとても長いキーの名前", "x"),
    ]);
    assert_eq!(Vec::from_iter(cluster_names(&tags)), ["Prod", "auto", "csi", "k8s.example.com"]);
}

#[test]
fn a_reference_in_any_cluster_comes_before_the_tags() {
    let (blue, green) = (cluster("blue", &["Released"], None), cluster("green", &["Bound"], None));
    assert_eq!(state(&["gone"], &inventory(std::slice::from_ref(&blue))), State::Released);
    let both = classify(&"vol-1".into(), &Tags::default(), &inventory(&[blue, green]));
    assert_eq!((both.state, both.cluster.as_deref()), (State::Referenced, Some("green")));
    for phases in [&["Available"][..], &["Failed"], &["Bound", "Released"], &["Released", "Pending"]] {
        let incomplete = cluster("prod", phases, Some(ListError::Forbidden));
        assert_eq!(state(&["gone"], &inventory(&[incomplete])), State::Referenced, "{phases:?}");
    }
}

#[test]
fn a_cluster_is_gone_only_if_every_named_cluster_is_and_every_other_was_listed() {
    let listed = inventory(&[cluster("prod", &[], None)]);
    assert_eq!(state(&["old", "older"], &listed), State::ClusterGone);
    for named in [&["old", "prod"][..], &["PROD"], &[]] {
        assert_eq!(state(named, &listed), State::Unreferenced, "{named:?}");
    }
    assert_eq!(state(&["old"], &inventory(&[cluster("prod", &[], Some(ListError::Unauthorized))])), State::Unknown);
}

#[test]
fn a_skipped_cluster_blocks_only_the_volumes_whose_tags_name_it() {
    let scope = Scope::from_arn("arn:aws:ec2:us-east-1:1:volume/vol-1").expect("an ARN");
    for (entry, expected) in [
        ("prod", State::ClusterGone),
        ("arn:aws:eks:us-east-1:1:cluster/prod", State::ClusterGone),
        ("arn:aws:eks:us-east-1:2:cluster/prod", State::Unknown),
        ("arn:aws:eks:eu-west-1:1:cluster/prod", State::Unknown),
        ("pro", State::Unknown),
    ] {
        let mut inventory = inventory(&[cluster("prod", &[], Some(ListError::Unauthorized))]);
        inventory.skipped = skipped_clusters(&[entry.to_owned()], &scope);
        assert_eq!([state(&["old"], &inventory), state(&["Prod"], &inventory)], [expected, State::Unknown], "{entry}");
    }
}

#[test]
fn nothing_is_unreferenced_beside_a_cluster_outside_eks() {
    let mut inventory = inventory(&[cluster("prod", &[], None)]);
    inventory.add_tagged_clusters(["prod".to_owned()]);
    assert_eq!([state(&["prod"], &inventory), state(&[], &inventory)], [State::Unreferenced; 2]);
    inventory.add_tagged_clusters(["kops".to_owned()]);
    assert_eq!([state(&["prod"], &inventory), state(&["kops"], &inventory)], [State::Unknown; 2]);
}

#[test]
fn a_failed_or_omitted_read_proves_nothing() {
    let failed = FailedRead { operation: "eks:ListClusters", cause: String::new(), is_denied: true };
    for inventory in [
        Inventory::default(),
        Inventory { coverage: Coverage::Eks, ..inventory(&[]) },
        Inventory { failed_reads: vec![failed], ..inventory(&[]) },
    ] {
        assert_eq!([state(&["gone"], &inventory), state(&[], &inventory)], [State::Unknown; 2]);
    }
}

#[test]
fn both_kinds_of_volume_source_are_read_and_others_are_skipped() {
    let found = references(json!({"kind": "PersistentVolumeList", "metadata": {"continue": ""}, "items": [
        {"metadata": {"name": "a"}, "spec": {"csi": {"volumeHandle": "vol-1"}, "claimRef": {"namespace": "n", "name": "c"}}},
        {"spec": {"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-2"}}},
        {"spec": {"awsElasticBlockStore": {"volumeID": "vol-3"}}},
        {"spec": {"csi": {"volumeHandle": "fs-1::fsap-1"}}},
        {"spec": {"nfs": {"path": "/vol-4"}}},
    ]}));
    let mut expected = References::default();
    let (namespace, claim) = (Some("n".to_owned()), Some("c".to_owned()));
    expected.insert("vol-1".into(), Reference { persistent_volume: "a".into(), namespace, claim, is_released: false });
    expected.insert("vol-2".into(), Reference::default());
    expected.insert("vol-3".into(), Reference::default());
    assert_eq!(found, Ok(expected));
}

#[test]
fn a_document_that_is_not_the_whole_list_is_refused() {
    for (document, error) in [
        (json!({"items": []}), InvalidList::NoKind),
        (json!({"kind": "List"}), InvalidList::NoItems),
        (json!({"kind": "List", "items": [{"metadata": {"name": "a"}}]}), InvalidList::NoSpec),
        (json!({"kind": "Status"}), InvalidList::OtherKind("Status".into())),
        (json!({"kind": "List", "items": [{"kind": "Pod"}]}), InvalidList::OtherKind("Pod".into())),
        (json!({"kind": "PersistentVolume"}), InvalidList::SingleObject),
        (json!({"kind": "List", "items": [], "metadata": {"continue": "x"}}), InvalidList::OnePage),
    ] {
        assert_eq!(references(document), Err(error));
    }
}

#[test]
fn a_fix_names_the_principal_and_quotes_the_cluster() {
    let scope = Scope::from_arn("arn:aws:ec2:us-east-1:1:volume/vol-1").expect("an ARN");
    let fix = |error: ListError, principal| error.fix("a b", &scope, &principal).render(crate::fix::Reader::Single);
    let role = Principal::Caller("arn:aws:sts::1:assumed-role/sre/alice".into());
    assert!(fix(ListError::Unauthorized, role.clone()).contains("\"$(aws iam get-role --role-name sre --query"));
    let user = Principal::Caller("arn:aws:iam::1:user/alice".into());
    assert!(fix(ListError::Unauthorized, user).contains("'a b' --principal-arn arn:aws:iam::1:user/alice --kub"));
    assert!(fix(ListError::NotEks, role).contains("scan --persistent-volumes 'a b=pv.json' --region us-east-1"));
}
