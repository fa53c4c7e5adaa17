//! An Auto Scaling group: its size, its zones and its suspended processes.

use super::catalog::{TypeName, Zone};
use super::source::LaunchSource;
use crate::iac;
use crate::ids::{AsgName, InstanceId};
use crate::tags::Tags;

/// The names that `ResumeProcesses` documents. A group can list other suspended processes.
const RESUMABLE: [&str; 9] = [
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
];

/// An instance that counts towards the desired size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AsgInstance {
    pub id: InstanceId,
    pub instance_type: Option<TypeName>,
    pub weight: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Suspension {
    pub process: String,
    pub reason: String,
}

impl Suspension {
    /// `SuspendProcesses` sets the reason "User suspended at …". An empty reason is treated as a person's too.
    fn is_by_aws(&self) -> bool {
        !self.reason.trim().is_empty() && !self.reason.to_lowercase().contains("user")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LaunchGroup {
    pub name: AsgName,
    pub arn: String,
    pub tags: Tags,
    pub zones: Vec<Zone>,
    pub min: u32,
    pub desired: u32,
    pub max: u32,
    pub instances: Vec<AsgInstance>,
    /// `None` if its launch configuration was deleted.
    pub source: Option<LaunchSource>,
    pub suspensions: Vec<Suspension>,
    pub warm_pool: bool,
    /// The AWS service that alone may change the group.
    pub operator: Option<String>,
}

impl LaunchGroup {
    pub fn capacity(&self) -> u32 {
        self.instances.iter().map(|instance| instance.weight).sum()
    }

    pub fn is_below_desired(&self) -> bool {
        self.capacity() < self.desired
    }

    /// Whether the group has these templates and overrides.
    pub fn launches_from(&self, source: &LaunchSource) -> bool {
        self.source.as_ref().is_some_and(|live| live.is_equivalent(source))
    }

    pub fn is_launch_suspended_by_person(&self) -> bool {
        self.suspensions.iter().any(|each| each.process == "Launch" && !each.is_by_aws())
    }

    /// The processes that AWS suspended. It is empty if a person has suspended `Launch`.
    pub fn resumable_processes(&self) -> Vec<String> {
        let is_resumable = |each: &&Suspension| {
            each.is_by_aws() && RESUMABLE.contains(&each.process.as_str()) && !self.is_launch_suspended_by_person()
        };
        self.suspensions.iter().filter(is_resumable).map(|each| each.process.clone()).collect()
    }

    /// The min and the max, if the group runs a kops control plane.
    pub(crate) fn control_plane_bounds(&self) -> Option<(u32, u32)> {
        iac::is_kops_control_plane(&self.tags).then_some((self.min, self.max))
    }

    pub(crate) fn has_wrong_control_plane_size(&self) -> bool {
        self.control_plane_bounds().is_some_and(|bounds| bounds != (1, 1))
    }

    /// Whether the group has one of Cluster Autoscaler's discovery tags. kops sets the `node-template/` tags on every
    /// group, so those show nothing.
    pub(crate) fn is_autoscaled(&self) -> bool {
        let mut names = self.tags.iter().filter_map(|(key, _)| key.strip_prefix("k8s.io/cluster-autoscaler/"));
        names.any(|name| !name.contains('/'))
    }

    /// The cluster and the name of the managed node group that owns this group.
    pub fn nodegroup(&self) -> Option<(&str, &str)> {
        let name = self.tags.exact("eks:nodegroup-name")?;
        Some((self.tags.exact("eks:cluster-name").unwrap_or_default(), name))
    }
}
