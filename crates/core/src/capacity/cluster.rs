//! An EKS cluster as a whole: its node groups, and the nodes that belong to none of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::ids::{InstanceId, VolumeId};
use crate::settings::Settings;
use crate::tags::{self, KARPENTER, TagError, Tags, parse_bool};
use crate::text::pluralize;

/// Karpenter sets this tag on every instance that it launches. IAM allows termination only with it.
const NODE_POOL_TAG: &str = "karpenter.sh/nodepool";
const AUTO_MODE_POOL_TAG: &str = "eks:kubernetes-node-pool-name";
const CLUSTER_NAME_TAG: &str = "eks:eks-cluster-name";

/// A pending or running EC2 instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: InstanceId,
    pub tags: Tags,
    pub instance_type: String,
    pub zone: String,
    pub launched_at: Timestamp,
    /// An AWS service manages the instance, as EKS Auto Mode does.
    pub is_managed: bool,
    /// The volumes that EC2 deletes with the instance. Their tags are read separately.
    pub volumes: BTreeMap<VolumeId, Tags>,
}

impl Node {
    /// The instance and those of its volumes whose tags forbid its termination.
    pub(super) fn kept(&self) -> impl Iterator<Item = String> {
        let volumes = self.volumes.iter().filter(|(_, tags)| tags.refuses_inherited_opt_in());
        let instance = self.tags.refuses_inherited_opt_in().then(|| self.id.to_string());
        instance.into_iter().chain(volumes.map(|(id, _)| format!("{id} (deleted with {})", self.id)))
    }
}

/// A cluster's running nodes, by what manages them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterNodes {
    pub karpenter: Vec<Node>,
    pub(super) auto_mode: usize,
    /// The Auto Scaling groups that have running nodes.
    pub(super) asgs: BTreeSet<String>,
}

impl ClusterNodes {
    /// Every node of the cluster has at least one of these tag keys.
    pub fn tag_keys(cluster: &str) -> [String; 2] {
        [format!("kubernetes.io/cluster/{cluster}"), CLUSTER_NAME_TAG.to_owned()]
    }

    /// Ignores the instances of other clusters, and those whose tags name two clusters.
    pub fn new(cluster: &str, instances: Vec<Node>) -> Self {
        let ([own_key, _], mut nodes) = (Self::tag_keys(cluster), Self::default());
        for node in instances {
            let keys = node.tags.iter().filter_map(|(key, _)| key.strip_prefix("kubernetes.io/cluster/"));
            let names: BTreeSet<_> = keys.chain(node.tags.exact(CLUSTER_NAME_TAG)).collect();
            let is_only_here = names == BTreeSet::from([cluster]);
            if let Some(asg) = node.tags.exact("aws:autoscaling:groupName") {
                nodes.asgs.extend((is_only_here || node.tags.exact(&own_key).is_some()).then(|| asg.to_owned()));
            } else if node.is_managed || node.tags.exact(AUTO_MODE_POOL_TAG).is_some() {
                nodes.auto_mode += usize::from(is_only_here);
            } else if is_only_here && node.tags.exact(NODE_POOL_TAG).is_some() {
                nodes.karpenter.push(node);
            }
        }
        nodes.karpenter.sort_by(|a, b| a.id.cmp(&b.id));
        nodes
    }

    /// The Karpenter nodes that may be terminated.
    pub(super) fn terminable(&self) -> impl Iterator<Item = &Node> {
        self.karpenter.iter().filter(|node| node.kept().next().is_none())
    }

    /// What a sleep of the node groups does to the other nodes. Each sentence has a space before it.
    pub(super) fn describe(&self, cluster_tags: &Tags, settings: &Settings) -> String {
        let terminates = settings.karpenter_termination && terminates_karpenter(cluster_tags) == Ok(true);
        let terminated = if terminates && !cluster_tags.keep() { self.terminable().count() } else { 0 };
        let sentences = [
            (terminated, "Karpenter node", "will be terminated when all of its groups are asleep"),
            (self.karpenter.len() - terminated, "Karpenter node", "will stay up"),
            (self.auto_mode, "EKS Auto Mode node", "will stay up"),
        ];
        let present = sentences.into_iter().filter(|(count, ..)| *count > 0);
        present.map(|(count, noun, effect)| format!(" {} of the cluster {effect}.", pluralize(count, noun))).collect()
    }
}

/// Whether the cluster has `remediator:karpenter` = `terminate`. `true` is not enough to allow termination.
pub(super) fn terminates_karpenter(cluster_tags: &Tags) -> Result<bool, TagError> {
    let parse = |value: &str| match (tags::normal(value).as_str(), parse_bool(value)) {
        ("terminate", _) => Ok(true),
        (_, Some(false)) => Ok(false),
        _ => Err("it must be terminate or false".to_owned()),
    };
    Ok(cluster_tags.read(KARPENTER, parse)?.unwrap_or(false))
}
