//! An Auto Scaling group, and what it launches from.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Feature, TypeName, Zone};
use crate::ids::{AsgName, InstanceId};
use crate::tags::{self, TagError, Tags};

/// One version of a launch template, named as the group names it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Template {
    pub id: Option<String>,
    pub name: Option<String>,
    /// A number, `$Latest` or `$Default`.
    pub version: String,
}

impl Template {
    pub fn label(&self) -> &str {
        self.name.as_deref().or(self.id.as_deref()).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Override {
    /// None where the override gives instance requirements.
    pub instance_type: Option<TypeName>,
    pub weight: Option<String>,
    pub template: Option<Template>,
    pub image_id: Option<String>,
}

/// A policy's purchase options. We carry them over and never change them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Distribution {
    pub on_demand_strategy: Option<String>,
    pub on_demand_base: Option<i32>,
    pub on_demand_percentage: Option<i32>,
    pub spot_strategy: Option<String>,
    pub spot_pools: Option<i32>,
    pub spot_max_price: Option<String>,
    pub segments: Vec<Vec<String>>,
}

impl Distribution {
    pub fn uses_spot(&self) -> bool {
        self.on_demand_percentage.is_some_and(|percentage| percentage < 100)
    }
}

/// A mixed instances policy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub template: Template,
    pub overrides: Vec<Override>,
    pub distribution: Distribution,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Configuration(String),
    Template(Template),
    Mixed(Policy),
}

impl Source {
    pub fn overrides(&self) -> &[Override] {
        match self {
            Self::Mixed(policy) => &policy.overrides,
            _ => &[],
        }
    }

    pub fn template(&self) -> Option<&Template> {
        match self {
            Self::Configuration(_) => None,
            Self::Template(template) | Self::Mixed(Policy { template, .. }) => Some(template),
        }
    }

    /// The types that the overrides name, in order.
    pub fn override_types(&self) -> Vec<TypeName> {
        self.overrides().iter().filter_map(|entry| entry.instance_type.clone()).collect()
    }

    /// Equal but for the purchase options, whose defaults Auto Scaling fills in.
    pub fn launches_as(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mixed(a), Self::Mixed(b)) => (&a.template, &a.overrides) == (&b.template, &b.overrides),
            _ => self == other,
        }
    }
}

/// What a template version or a launch configuration asks of an instance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blueprint {
    pub instance_type: Option<TypeName>,
    /// An id, or a `resolve:ssm:` reference.
    pub image: Option<String>,
    /// How many instance store volumes it maps.
    pub mapped_disks: u32,
    pub features: BTreeSet<Feature>,
    pub cores: Option<u32>,
    /// The instance profile's name or ARN.
    pub profile: Option<String>,
    /// Whether it names a capacity reservation, which holds one type only.
    pub reserved: bool,
}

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

/// What the group's tags allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Consent {
    /// With the types of `remediator:types`, if it is there.
    Given(Option<Vec<TypeName>>),
    Absent,
    Refused,
    Kept,
    Unreadable(TagError),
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

    pub fn consent(&self) -> Consent {
        if self.tags.keep() {
            return Consent::Kept;
        }
        let launch = self.tags.read(tags::LAUNCH, |value| match tags::parse_bool(value) {
            Some(false) => Ok(false),
            _ if tags::normal(value) == "repair" => Ok(true),
            _ => Err("it is neither repair nor false".to_owned()),
        });
        match (launch, self.allowed_types()) {
            (Ok(None), _) => Consent::Absent,
            (Ok(Some(false)), _) => Consent::Refused,
            (Ok(Some(true)), Ok(types)) => Consent::Given(types),
            (Err(error), _) | (_, Err(error)) => Consent::Unreadable(error),
        }
    }

    /// Whether the function looks at the group. A managed node group needs no tag, as it is never changed.
    pub fn is_watched(&self) -> bool {
        match self.consent() {
            Consent::Given(_) | Consent::Unreadable(_) => true,
            Consent::Absent => matches!(self.owner(), Owner::Eks { .. }),
            Consent::Refused | Consent::Kept => false,
        }
    }

    pub fn allowed_types(&self) -> Result<Option<Vec<TypeName>>, TagError> {
        allowed_types(&self.tags)
    }
}

/// The types of `remediator:types`, best first.
pub fn allowed_types(tags: &Tags) -> Result<Option<Vec<TypeName>>, TagError> {
    tags.read(tags::TYPES, |value| {
        let mut types = Vec::new();
        for word in tags::normal(value).split([' ', ',']).filter(|word| !word.is_empty()) {
            let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            if !word.split_once('.').is_some_and(|(family, size)| is_part(family) && is_part(size)) {
                return Err(format!("{word:?} is not the name of an instance type"));
            }
            if !types.contains(&word.into()) {
                types.push(TypeName::from(word));
            }
        }
        if types.is_empty() { Err("it names no instance type".to_owned()) } else { Ok(types) }
    })
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

/// What the replacement of a managed node group must repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeGroup {
    pub role: String,
    pub subnets: Vec<String>,
    /// Whether its launch template gives the type.
    pub typed_by_template: bool,
    pub ami_type: Option<String>,
    pub capacity_type: Option<String>,
    pub disk_size: Option<i32>,
    /// Min, desired and max.
    pub sizes: [i32; 3],
    pub template: Option<Template>,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}
