//! What is read from EKS and Auto Scaling.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::sizes::Sizes;
use crate::iac;
use crate::ids::{AsgName, InstanceId};
use crate::kubernetes::tags::cluster_names;
use crate::scope::short_name;
use crate::stopped::StoppedGroup;
use crate::tags::{KEEP, Tag, Tags};

/// The limit for a cluster's name. A node group's limit is lower, and EKS checks that.
const MAX_EKS_NAME: usize = 100;

/// The name by which a group is read and changed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupId {
    Nodegroup { cluster: String, name: String },
    Asg(AsgName),
}

impl GroupId {
    /// `None` if EKS allows no such name.
    pub fn nodegroup(cluster: &str, name: &str) -> Option<Self> {
        (Self::is_eks_name(cluster) && Self::is_eks_name(name))
            .then(|| Self::Nodegroup { cluster: cluster.to_owned(), name: name.to_owned() })
    }

    /// Whether a cluster or a node group can have this name.
    pub fn is_eks_name(name: &str) -> bool {
        (1..=MAX_EKS_NAME).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    }

    /// Reads an ARN, `CLUSTER/GROUP` or the name of an Auto Scaling group.
    pub fn parse(text: &str) -> Option<Self> {
        let name = short_name(text);
        let nodegroup = || name.split_once('/').and_then(|(cluster, name)| Self::nodegroup(cluster, name));
        let asg = || (1..=255).contains(&name.chars().count()).then(|| Self::Asg(name.into()));
        match text.strip_prefix("arn:") {
            None => nodegroup().or_else(asg),
            Some(arn) if arn.contains(":autoScalingGroupName/") => asg(),
            Some(arn) if arn.contains(":nodegroup/") => nodegroup(),
            Some(_) => None,
        }
    }

    pub fn is_nodegroup(&self) -> bool {
        matches!(self, Self::Nodegroup { .. })
    }
}

impl fmt::Display for GroupId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nodegroup { cluster, name } => write!(f, "{cluster}/{name}"),
            Self::Asg(name) => name.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupStatus {
    /// The group accepts an update. A degraded node group does.
    Ready,
    /// With the status that EKS gives, such as `UPDATING`.
    Busy(String),
    Deleting,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Nodegroup {
    pub arn: String,
    pub tags: Tags,
    pub sizes: Sizes,
    pub status: GroupStatus,
    pub health_issues: Vec<String>,
    pub asg: Option<AsgName>,
    pub modified_at: Option<Timestamp>,
    /// `updateConfig.maxUnavailable`, which EKS requires to be no larger than the max size.
    pub max_unavailable: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Asg {
    pub arn: String,
    pub name: AsgName,
    pub tags: Tags,
    pub sizes: Sizes,
    pub deleting: bool,
    pub instances: Vec<Instance>,
    pub suspended_processes: Vec<String>,
    pub warm_pool: Option<WarmPool>,
    pub zones: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: InstanceId,
    /// Whether it has scale-in protection.
    pub protected: bool,
    pub in_service: bool,
    /// How many units of the desired size it provides.
    pub weight: u32,
    pub instance_type: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WarmPool {
    pub min: u32,
    /// The limit of the pool and the group together. Without it, the limit is the group's max size.
    pub max_prepared: Option<u32>,
}

impl WarmPool {
    /// How many instances Auto Scaling keeps in the pool of a group that has these sizes.
    pub(super) fn size(self, desired: u32, max: u32) -> u32 {
        self.max_prepared.unwrap_or(max).saturating_sub(desired).max(self.min)
    }
}

/// One of a node group's updates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Update {
    pub id: String,
    pub created_at: Timestamp,
    pub status: UpdateStatus,
    /// Whether it names a min or a max.
    pub sets_bounds: bool,
    pub sets_desired: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UpdateStatus {
    InProgress,
    Successful,
    /// Failed or cancelled, with the errors that EKS reports.
    Failed(String),
}

/// Whether `remediator:keep` is on the group, its cluster or its Auto Scaling group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    No,
    /// A misspelling of the key. It blocks every change except a wake to the saved sizes.
    Misspelt,
    Yes,
}

impl Keep {
    fn of(tags: &Tags) -> Self {
        match (tags.has(KEEP), tags.keep()) {
            (true, _) => Self::Yes,
            (false, true) => Self::Misspelt,
            (false, false) => Self::No,
        }
    }
}

/// A node group with its cluster and its Auto Scaling group, or an Auto Scaling group alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub id: GroupId,
    pub arn: String,
    /// The group's own tags, and those that a node group inherits from its cluster.
    pub tags: Tags,
    pub own_tags: Tags,
    pub cluster_tags: Tags,
    pub keep: Keep,
    /// The Auto Scaling group's sizes, because the sizes that EKS shows lag behind them.
    pub sizes: Sizes,
    /// The sizes that Terraform reads, and that EKS checks a request against.
    pub shown: Sizes,
    /// The smallest max size that AWS accepts for this group.
    pub smallest_max: u32,
    pub status: GroupStatus,
    pub health_issues: Vec<String>,
    pub modified_at: Option<Timestamp>,
    pub asg_name: Option<AsgName>,
    /// `None` if a node group's Auto Scaling group was not read.
    pub asg: Option<Asg>,
}

impl Group {
    pub fn from_nodegroup(id: GroupId, nodegroup: Nodegroup, cluster_tags: &Tags) -> Self {
        let tags = nodegroup.tags.clone().inheriting(cluster_tags);
        Self {
            id,
            arn: nodegroup.arn,
            keep: Keep::of(&tags),
            tags,
            own_tags: nodegroup.tags,
            cluster_tags: cluster_tags.clone(),
            sizes: nodegroup.sizes,
            shown: nodegroup.sizes,
            smallest_max: nodegroup.max_unavailable.unwrap_or(1).max(1),
            status: nodegroup.status,
            health_issues: nodegroup.health_issues,
            modified_at: nodegroup.modified_at,
            asg_name: nodegroup.asg,
            asg: None,
        }
    }

    /// Adds a node group's Auto Scaling group.
    #[must_use]
    pub fn with_asg(self, asg: Option<Asg>) -> Self {
        let Some(asg) = asg else { return self };
        Self { keep: self.keep.max(Keep::of(&asg.tags)), sizes: asg.sizes, asg: Some(asg), ..self }
    }

    pub fn from_asg(asg: Asg) -> Self {
        Self {
            id: GroupId::Asg(asg.name.clone()),
            arn: asg.arn.clone(),
            keep: Keep::of(&asg.tags),
            tags: asg.tags.clone(),
            own_tags: asg.tags.clone(),
            cluster_tags: Tags::default(),
            sizes: asg.sizes,
            shown: asg.sizes,
            smallest_max: 0,
            status: if asg.deleting { GroupStatus::Deleting } else { GroupStatus::Ready },
            health_issues: Vec::new(),
            modified_at: None,
            asg_name: Some(asg.name.clone()),
            asg: Some(asg),
        }
    }

    pub fn instances(&self) -> &[Instance] {
        self.asg.as_ref().map_or(&[], |asg| &asg.instances)
    }

    /// The name of a node group's cluster, or of the one cluster that an Auto Scaling group's tags name.
    pub fn cluster(&self) -> Option<&str> {
        match &self.id {
            GroupId::Nodegroup { cluster, .. } => Some(cluster),
            GroupId::Asg(_) => Some(cluster_names(&self.tags)).filter(|names| names.len() == 1)?.pop_first(),
        }
    }

    /// What a sleep stops. `None` if the instances were not read.
    pub(super) fn stopped(&self) -> Option<StoppedGroup> {
        let (asg, mut instances) = (self.asg.as_ref()?, BTreeMap::new());
        if !asg.suspended_processes.iter().any(|name| name == "Terminate") {
            for instance in asg.instances.iter().filter(|instance| instance.in_service) {
                *instances.entry(instance.instance_type.clone()).or_default() += 1;
            }
        }
        Some(StoppedGroup { instances, tags: self.own_tags.clone(), cluster_tags: self.cluster_tags.clone() })
    }

    pub(super) fn is_kept(&self) -> bool {
        self.keep != Keep::No
    }

    /// The managed node group that owns this Auto Scaling group.
    pub fn owner(&self) -> Option<GroupId> {
        let name = self.tags.exact("eks:nodegroup-name").filter(|_| !self.id.is_nodegroup())?.to_owned();
        Some(GroupId::Nodegroup { cluster: self.tags.exact("eks:cluster-name").unwrap_or_default().to_owned(), name })
    }

    pub(super) fn is_control_plane(&self) -> bool {
        !self.id.is_nodegroup() && iac::is_kops_control_plane(&self.tags)
    }

    /// Whether a node group inherits this tag from its cluster.
    pub(super) fn inherits(&self, tag: Tag) -> bool {
        self.cluster_tags.has(tag) && !self.own_tags.has(tag)
    }
}
