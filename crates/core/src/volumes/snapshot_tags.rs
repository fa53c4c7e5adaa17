//! Which of a volume's own tags its snapshot carries, for cost reports, tag policies and `undo SNAPSHOT`.

use crate::tags::{PREFIX, Tags, normal};
use crate::volumes::owner::ManagedBy;

/// EC2's limit for one resource.
const MAX_TAGS: usize = 50;

/// The lower-case starts of keys that are not the user's own, besides those that show a volume's owner. With most of
/// them, another tool would list the snapshot as its own, and may delete it.
const NOT_COPIED: [&str; 13] = [
    PREFIX,
    "aws:",
    "eks:",
    "k8s.io/",
    "kops.k8s.io/",
    "karpenter.sh/",
    "karpenter.k8s.aws/",
    "csivolumesnapshot",
    "velero.io/",
    "dlm:",
    "c7n:",
    "custodian_",
    "maid_",
];

/// The user's own tags among those of a volume, or of its snapshot.
pub fn user_tags(tags: &Tags) -> impl Iterator<Item = (&str, &str)> {
    tags.iter().filter(|tag| {
        let (key, alone) = (normal(tag.0), Tags::from_iter([*tag]));
        !NOT_COPIED.iter().any(|start| key.starts_with(start))
            && ManagedBy::from_tags(&alone).is_none()
            && !alone.keep()
    })
}

/// Our own tags, and as many of the volume's as fit. Those that say whose the volume is come first.
pub fn with_user_tags(ours: &Tags, of_volume: &Tags) -> Tags {
    let is_first = |key: &str| ["name", "owner", "team"].contains(&normal(key).as_str());
    let (first, others): (Vec<_>, Vec<_>) = user_tags(of_volume).partition(|(key, _)| is_first(key));
    ours.iter().chain(first).chain(others).take(MAX_TAGS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tag_is_copied_by_which_a_tool_would_claim_the_snapshot() {
        let own = [("CostCenter", "42"), ("Name", "data"), ("kubernetes-team", "a")];
        let others = [
            "aws:backup:source-resource",
            "Remediator:Cleanup",
            "remediator-keep",
            "KubernetesCluster",
            "kubernetes.io/cluster/prod",
            "ebs.csi.aws.com/cluster",
            "CSIVolumeSnapshotName",
            "velero.io/backup",
            "dlm:managed",
            "AWSElasticDisasterRecoveryManaged",
        ];
        let tags: Tags = own.into_iter().chain(others.map(|key| (key, "true"))).collect();
        assert_eq!(Vec::from_iter(user_tags(&tags)), own);
    }

    #[test]
    fn our_tags_and_the_owner_stay_when_not_all_fit() {
        let ours = Tags::from_iter([("remediator:snapshot", "t"), ("remediator:format", "1")]);
        let keys = (0..49).map(|n| format!("A{n}")).chain(["team".to_owned()]);
        let tags = with_user_tags(&ours, &keys.map(|key| (key, "x")).collect());
        assert_eq!(tags.iter().count(), MAX_TAGS);
        assert!(["remediator:snapshot", "remediator:format", "team"].iter().all(|key| tags.exact(key).is_some()));
    }
}
