//! An Auto Scaling group: its size, its suspended processes and the tool that owns it.

use super::{Source, TypeName, Zone};
use crate::ids::{AsgName, InstanceId};
use crate::tags::Tags;

/// An instance that counts towards the desired size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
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
    /// `SuspendProcesses` leaves "User suspended at …". With no reason at all we cannot tell, so it stays.
    fn is_by_aws(&self) -> bool {
        !self.reason.trim().is_empty() && !self.reason.to_lowercase().contains("user")
    }
}

/// The tool whose files define the group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner<'a> {
    Eks { cluster: &'a str, nodegroup: &'a str },
    Kops { cluster: Option<&'a str>, instance_group: &'a str },
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub name: AsgName,
    pub arn: String,
    pub tags: Tags,
    pub zones: Vec<Zone>,
    pub desired: u32,
    pub members: Vec<Member>,
    /// None once its launch configuration is gone.
    pub source: Option<Source>,
    pub suspensions: Vec<Suspension>,
    pub warm_pool: bool,
    /// The AWS service that alone may change the group.
    pub operator: Option<String>,
}

impl Group {
    pub fn capacity(&self) -> u32 {
        self.members.iter().map(|member| member.weight).sum()
    }

    pub fn is_below_desired(&self) -> bool {
        self.capacity() < self.desired
    }

    pub fn suspended_by_aws(&self) -> Vec<String> {
        self.suspensions.iter().filter(|each| each.is_by_aws()).map(|each| each.process.clone()).collect()
    }

    pub fn launch_suspended_by_person(&self) -> bool {
        self.suspensions.iter().any(|each| each.process == "Launch" && !each.is_by_aws())
    }

    pub fn owner(&self) -> Owner<'_> {
        let tag = |key| self.tags.exact(key);
        match (tag("eks:nodegroup-name"), tag("kops.k8s.io/instancegroup")) {
            (Some(nodegroup), _) => Owner::Eks { cluster: tag("eks:cluster-name").unwrap_or_default(), nodegroup },
            (None, Some(instance_group)) => Owner::Kops { cluster: tag("KubernetesCluster"), instance_group },
            (None, None) => Owner::Other,
        }
    }
}
