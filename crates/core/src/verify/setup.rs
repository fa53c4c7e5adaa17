//! What a run uses, chosen before anything is created: instance types, subnets and the node group.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::capacity::{GroupStatus, Nodegroup, Sizes};
use crate::launches::{Catalog, InstanceType, Offerings, TypeName, Zone};
use crate::scope::Job;
use crate::tags::{CAPACITY, SCHEDULE, Tags, normal};

/// No larger type is launched.
const MAX_MEMORY_MIB: u64 = 8 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// Those that had swept recently when the run started.
    pub jobs: Vec<Job>,
    pub image: String,
    pub instance: Placement,
    /// `None` if every zone offers every small type.
    pub gap: Option<Gap>,
    pub kms_key: Option<String>,
    pub nodegroup: Option<TestGroup>,
    pub managed: Option<ManagedInstance>,
}

/// A second instance, which Systems Manager can reach.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ManagedInstance {
    pub profile: String,
    pub image: String,
    pub placement: Placement,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Placement {
    pub instance_type: String,
    pub subnet: String,
    pub zone: String,
}

/// A type in a zone that lacks it, and a type that can replace it there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gap {
    pub missing: Placement,
    pub substitute: String,
}

/// The smallest type that one of the subnets can launch, and the gap that has the smallest substitute.
pub fn place(catalog: &Catalog, offerings: &Offerings, subnets: &[(String, Zone)]) -> Option<(Placement, Option<Gap>)> {
    let mut types: Vec<_> = catalog.iter().filter(|(name, it)| offerings.has(name) && is_small_x86(it)).collect();
    types.sort_by_key(|(_, it)| (it.memory_mib, it.vcpus));
    let at = |name: &TypeName, (subnet, zone): &(String, Zone)| Placement {
        instance_type: name.to_string(),
        subnet: subnet.clone(),
        zone: zone.to_string(),
    };
    let offered = || {
        let pairs = types.iter().flat_map(|each| subnets.iter().map(move |subnet| (each, subnet)));
        pairs.filter(|((name, _), (_, zone))| offerings.offers(zone, name))
    };
    let gap = offered().find_map(|((substitute, new), subnet)| {
        let is_replaced = |old: &InstanceType| {
            old.vcpus <= new.vcpus && old.memory_mib <= new.memory_mib && (old.burstable || !new.burstable)
        };
        let (missing, _) = types.iter().find(|(name, old)| !offerings.offers(&subnet.1, name) && is_replaced(old))?;
        Some(Gap { missing: at(missing, subnet), substitute: substitute.to_string() })
    });
    offered().next().map(|((name, _), subnet)| (at(name, subnet), gap))
}

fn is_small_x86(it: &InstanceType) -> bool {
    let has = |list: &[String], word: &str| list.iter().any(|each| each == word);
    it.memory_mib <= MAX_MEMORY_MIB
        && it.accelerators.is_empty()
        && has(&it.architectures, "x86_64")
        && has(&it.virtualization, "hvm")
        && has(&it.root_devices, "ebs")
}

/// The node group that the user named, as it was before the run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestGroup {
    pub cluster: String,
    pub name: String,
    pub arn: String,
    pub sizes: Sizes,
    pub modified_at: Option<Timestamp>,
    /// Whether it has its own `remediator:capacity`. If not, the run adds that tag and removes it.
    pub is_tagged: bool,
}

impl TestGroup {
    /// The error is a clause that says why the group must not be used.
    pub fn new(cluster: &str, name: &str, group: Nodegroup, cluster_tags: &Tags) -> Result<Self, String> {
        let (is_tagged, tags) = (group.tags.has(CAPACITY), group.tags.clone().inheriting(cluster_tags));
        let refuses = |(key, value): (&str, &str)| normal(key) == CAPACITY.key && !normal(value).starts_with("repair");
        if group.sizes.desired() > 0 || group.sizes.max() == 0 {
            Err(format!("it has {}, and must have a desired size of 0 and a max of 1 or more", group.sizes))
        } else if group.status != GroupStatus::Ready {
            Err("it is being updated or deleted".to_owned())
        } else if tags.keep() || cluster_tags.keep() || tags.iter().any(refuses) {
            Err("its tags or those of its cluster refuse repairs".to_owned())
        } else if tags.has(SCHEDULE) {
            Err("it has a schedule, so it may be asleep and not idle".to_owned())
        } else {
            let (cluster, name, Nodegroup { arn, sizes, modified_at, .. }) = (cluster.into(), name.into(), group);
            Ok(Self { cluster, name, arn, sizes, modified_at, is_tagged })
        }
    }

    /// `CLUSTER/GROUP`
    pub fn path(&self) -> String {
        format!("{}/{}", self.cluster, self.name)
    }
}
