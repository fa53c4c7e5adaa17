//! An EKS cluster as a whole: its node groups, and the nodes that belong to none of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::ids::{InstanceId, VolumeId};
use crate::settings::Settings;
use crate::tags::{self, KARPENTER, SCHEDULE, TagError, Tags, parse_bool};
use crate::text::pluralize;

/// Karpenter sets this tag on every instance that it launches. IAM allows termination only with it.
pub(super) const NODE_POOL_TAG: &str = "karpenter.sh/nodepool";
const AUTO_MODE_POOL_TAG: &str = "eks:kubernetes-node-pool-name";
const CLUSTER_KEY_PREFIX: &str = "kubernetes.io/cluster/";
const CLUSTER_NAME_TAG: &str = "eks:eks-cluster-name";

/// A pending or running EC2 instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub id: InstanceId,
    pub tags: Tags,
    pub instance_type: String,
    pub launched_at: Timestamp,
    /// An AWS service manages the instance, as EKS Auto Mode does.
    pub is_managed: bool,
    /// The volumes that EC2 deletes with the instance. Their tags are read separately.
    pub volumes: BTreeMap<VolumeId, Tags>,
}

impl Node {
    pub(super) fn pool(&self) -> &str {
        self.tags.exact(NODE_POOL_TAG).unwrap_or_default()
    }

    /// `None` if the tags name no cluster, or two.
    fn cluster(&self) -> Option<&str> {
        let keys = self.tags.iter().filter_map(|(key, _)| key.strip_prefix(CLUSTER_KEY_PREFIX));
        let names: BTreeSet<_> = keys.chain(self.tags.exact(CLUSTER_NAME_TAG)).collect();
        names.first().copied().filter(|_| names.len() == 1)
    }

    fn asg(&self) -> Option<&str> {
        self.tags.asg_name()
    }

    fn is_auto_mode(&self) -> bool {
        self.asg().is_none() && (self.is_managed || self.tags.exact(AUTO_MODE_POOL_TAG).is_some())
    }

    fn is_karpenter(&self) -> bool {
        self.asg().is_none() && !self.is_auto_mode() && self.tags.exact(NODE_POOL_TAG).is_some()
    }

    /// The instance and those of its volumes whose tags forbid its termination.
    pub(super) fn kept(&self) -> impl Iterator<Item = String> {
        let volumes = self.volumes.iter().filter(|(_, tags)| tags.refuses_inherited_opt_in());
        let instance = self.tags.refuses_inherited_opt_in().then(|| self.id.to_string());
        instance.into_iter().chain(volumes.map(|(id, _)| format!("{id} (deleted with {})", self.id)))
    }
}

/// Which instances EC2 lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeFilter {
    /// Those that have any of these tag keys.
    AnyKey(Vec<String>),
    /// Those that have this tag key and value.
    Tag(&'static str, String),
}

/// The running nodes of one cluster that a termination depends on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterNodes {
    pub karpenter: BTreeMap<InstanceId, Node>,
    /// The Auto Scaling groups that have running nodes.
    pub(super) asgs: BTreeSet<String>,
}

impl ClusterNodes {
    /// Every node of the cluster matches at least one of these.
    pub fn filters(cluster: &str) -> [NodeFilter; 2] {
        let own_key = format!("{CLUSTER_KEY_PREFIX}{cluster}");
        [NodeFilter::AnyKey(vec![own_key]), NodeFilter::Tag(CLUSTER_NAME_TAG, cluster.to_owned())]
    }

    /// Ignores a Karpenter node whose tags name another cluster too.
    pub fn add(&mut self, cluster: &str, node: Node) {
        self.asgs.extend(node.asg().map(str::to_owned));
        if node.is_karpenter() && node.cluster() == Some(cluster) {
            self.karpenter.insert(node.id.clone(), node);
        }
    }

    /// The Karpenter nodes that no tag protects.
    pub(super) fn terminable(&self) -> impl Iterator<Item = &Node> {
        self.karpenter.values().filter(|node| node.kept().next().is_none())
    }
}

/// How many nodes each cluster of a region has outside its groups. One listing serves every group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RegionNodes(BTreeMap<String, NodeCounts>);

impl RegionNodes {
    pub fn filter() -> NodeFilter {
        NodeFilter::AnyKey([NODE_POOL_TAG, AUTO_MODE_POOL_TAG, CLUSTER_NAME_TAG].map(str::to_owned).into())
    }

    pub fn add(&mut self, node: &Node) {
        if let Some(cluster) = node.cluster() {
            let counts = self.0.entry(cluster.to_owned()).or_default();
            counts.karpenter += usize::from(node.is_karpenter());
            counts.auto_mode += usize::from(node.is_auto_mode());
        }
    }

    pub fn of(&self, cluster: &str) -> NodeCounts {
        self.0.get(cluster).copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeCounts {
    pub(super) karpenter: usize,
    auto_mode: usize,
}

impl NodeCounts {
    /// What a sleep does to these nodes. Each sentence has a space before it.
    pub(super) fn describe(self, cluster_tags: &Tags, settings: &Settings) -> String {
        const STAYS: &str = "will stay up";
        let (karpenter, auto_mode) = match KarpenterMode::of(cluster_tags) {
            _ if cluster_tags.keep() => (STAYS, STAYS),
            Ok(KarpenterMode::Drain) if cluster_tags.has(SCHEDULE) => {
                ("will be drained, unless protected", "will be drained, unless in a built-in NodePool")
            }
            Ok(KarpenterMode::Terminate) if settings.karpenter_termination => {
                ("will be terminated, unless protected", STAYS)
            }
            _ => (STAYS, STAYS),
        };
        let sentences =
            [(self.karpenter, "Karpenter node", karpenter), (self.auto_mode, "EKS Auto Mode node", auto_mode)];
        let present = sentences.into_iter().filter(|(count, ..)| *count > 0);
        present.map(|(count, noun, effect)| format!(" {} of the cluster {effect}.", pluralize(count, noun))).collect()
    }
}

/// The value of `remediator:karpenter`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KarpenterMode {
    Off,
    Drain,
    Terminate,
}

impl KarpenterMode {
    /// `true` does not say which is meant, so it is an error.
    pub fn of(cluster_tags: &Tags) -> Result<Self, TagError> {
        let parse = |value: &str| match (tags::normal(value).as_str(), parse_bool(value)) {
            ("drain", _) => Ok(Self::Drain),
            ("terminate", _) => Ok(Self::Terminate),
            (_, Some(false)) => Ok(Self::Off),
            _ => Err("it must be drain, terminate or false".to_owned()),
        };
        Ok(cluster_tags.read(KARPENTER, parse)?.unwrap_or(Self::Off))
    }
}
