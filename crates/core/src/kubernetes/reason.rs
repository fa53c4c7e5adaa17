//! The reasons for volumes of Kubernetes, and for the clusters that were asked about them.

crate::reason::reasons! {
    CLUSTER_LISTED = Done "cluster-listed" "`doctor`: the cluster's PersistentVolumes can be listed.";
    CLUSTER_NOT_LISTED = Skipped "cluster-not-listed" "`scan` and `doctor`: the cluster's PersistentVolumes cannot be listed, so no volume in the region is `unreferenced` or `cluster-gone`.";
    CLUSTER_NOT_FOUND = Skipped "cluster-not-found" "`scan`: `--persistent-volumes` names a cluster that is not in EKS or in the tags of any instance or Auto Scaling group.";
    INSTANCES_LEFT = NeedsPerson "instances-left" "`scan`: a cluster that is no longer in EKS still has nodes. While they exist, no volume in the region is `unreferenced` or `cluster-gone`.";
    VOLUME_REFERENCED = Skipped "volume-referenced" "A PersistentVolume names the volume, so no cleanup tag deletes it.";
    CLUSTER_EXISTS = Skipped "cluster-exists" "The volume has `remediator:cleanup=cluster-gone`, and a cluster that its tags name still exists.";
    CLUSTER_GONE = NeedsPerson "cluster-gone" "`scan` and `explain`: every cluster that the volume's tags name is gone. The fix has the tag that deletes it.";
    VOLUME_UNREFERENCED = NeedsPerson "volume-unreferenced" "`scan` and `explain`: no PersistentVolume of any cluster names the volume. The fix has the tag that deletes it.";
    KUBERNETES_STATE_UNKNOWN = NeedsPerson "kubernetes-state-unknown" "A volume that is tagged for deletion is kept, because a cluster cannot be asked, a read failed, or its tags name no cluster.";
    CLUSTERS_UNAVAILABLE = Waiting "clusters-unavailable" "The grace period is over, but a cluster had a temporary error or a read of the clusters failed. The next sweep tries again.";
}
