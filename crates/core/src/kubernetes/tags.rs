//! The tags that Kubernetes tools write. They say who created a resource, not who uses it now.

use std::collections::BTreeSet;

use crate::tags::{self, Tags};
use crate::volumes::owner::ManagedBy;

/// The rest of a key with this prefix is a cluster's name.
const NAME_IN_KEY: &str = "kubernetes.io/cluster/";
/// Lower-case keys whose value is a cluster's name. The value of `ebs.csi.aws.com/cluster` is `true`, not a name.
const NAME_IN_VALUE: [&str; 5] = [
    "kubernetescluster",
    "ebs.csi.aws.com/cluster-name",
    "eks:eks-cluster-name",
    "eks:cluster-name",
    "aws:eks:cluster-name",
];

/// Every cluster that the tags of a volume, an instance or an Auto Scaling group name.
pub fn cluster_names(tags: &Tags) -> BTreeSet<&str> {
    let names = tags.iter().filter_map(|(key, value)| match key.trim().split_at_checked(NAME_IN_KEY.len()) {
        Some((prefix, name)) if prefix.eq_ignore_ascii_case(NAME_IN_KEY) => Some(name),
        _ => NAME_IN_VALUE.contains(&tags::normal(key).as_str()).then_some(value),
    });
    names.map(str::trim).filter(|name| !name.is_empty()).collect()
}

/// Whether Kubernetes created the volume. The disks of etcd are not counted, because no PersistentVolume names them.
pub fn is_kubernetes_volume(tags: &Tags) -> bool {
    ManagedBy::from_tags(tags).is_some_and(|owner| owner.is_kubernetes())
}

/// The namespace and the name of the PersistentVolumeClaim that a volume was created for.
pub fn claim(tags: &Tags) -> (Option<&str>, Option<&str>) {
    (tags.exact("kubernetes.io/created-for/pvc/namespace"), tags.exact("kubernetes.io/created-for/pvc/name"))
}

/// `cluster/namespace/claim`, without the parts that are not known. `None` if the claim is not known.
pub fn claim_path(cluster: Option<&str>, namespace: Option<&str>, claim: Option<&str>) -> Option<String> {
    Some(Vec::from_iter([cluster, namespace, Some(claim?)].into_iter().flatten()).join("/"))
}

/// What people know a volume by: its claim, or else its Name. The Name that the CSI driver gives has only a generated id.
pub fn display_name(tags: &Tags) -> Option<String> {
    let ((namespace, claim), clusters) = (claim(tags), Vec::from_iter(cluster_names(tags)).join(","));
    let cluster = Some(clusters.as_str()).filter(|names| !names.is_empty());
    claim_path(cluster, namespace, claim).or_else(|| tags.exact("Name").map(str::to_owned))
}
