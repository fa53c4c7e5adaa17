//! The instances and Auto Scaling groups whose tags name a cluster that is not in EKS.
//!
//! Such a cluster counts as existing and cannot be asked, so no volume of Kubernetes in its region is deleted.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::dollars;
use super::launch_sources::Group;
use crate::command;
use crate::fix::Fix;
use crate::iac::{Tool, is_kops_control_plane};
use crate::ids::InstanceId;
use crate::kubernetes::access::{ListError, Principal, cluster_arn};
use crate::kubernetes::reason::INSTANCES_LEFT;
use crate::kubernetes::tags::cluster_names;
use crate::outcome::Outcome;
use crate::prices;
use crate::scope::{Job, Scope};
use crate::tags::Tags;
use crate::text::{escape_line, join_and_truncated, pluralize, shell_quote};

/// The tags of a node that EKS, eksctl or Karpenter launched.
const NODE_TAGS: [&str; 6] = [
    "eks:cluster-name",
    "eks:eks-cluster-name",
    "aws:eks:cluster-name",
    "alpha.eksctl.io/cluster-name",
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
];
/// A longer command would be cut off.
const MAX_IDS_IN_COMMAND: usize = 200;

/// An instance that is not terminated, and whose tags name a cluster.
#[derive(Clone, Debug, Serialize)]
pub struct Instance {
    pub id: InstanceId,
    pub cluster: String,
    #[serde(rename = "type")]
    pub instance_type: String,
    pub state: String,
    #[serde(rename = "estimated_monthly_usd", with = "dollars")]
    pub cents: Option<u64>,
    #[serde(skip)]
    pub tags: Tags,
}

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub name: String,
    pub instances: Vec<Instance>,
    pub groups: BTreeSet<String>,
    /// Whether all its instances are worker nodes of the kind that EKS has, so that its control plane is gone.
    pub is_deleted: bool,
}

/// Leaves out the clusters of kops, which are never in EKS. Read `eks` last, because a cluster exists before its nodes.
pub fn clusters_outside_eks(instances: &[Instance], groups: &[Group], eks: &[String]) -> Vec<Cluster> {
    let mut clusters = BTreeMap::<&str, Cluster>::new();
    for instance in instances {
        for name in cluster_names(&instance.tags) {
            clusters.entry(name).or_default().instances.push(Instance { cluster: name.to_owned(), ..instance.clone() });
        }
    }
    for group in groups {
        for name in cluster_names(&group.tags) {
            clusters.entry(name).or_default().groups.insert(group.name.clone());
        }
    }
    let all_tags = instances.iter().map(|it| &it.tags).chain(groups.iter().map(|it| &it.tags));
    let of_kops = all_tags.filter(|tags| matches!(Tool::of(tags), Tool::Kops { .. }) || is_kops_control_plane(tags));
    let alive: BTreeSet<_> = of_kops.flat_map(cluster_names).chain(eks.iter().map(String::as_str)).collect();
    let is_left = |Instance { tags, .. }: &Instance| {
        NODE_TAGS.iter().any(|key| tags.exact(key).is_some())
            && cluster_names(tags).iter().all(|name| alive.iter().all(|other| !other.eq_ignore_ascii_case(name)))
    };
    let finish = |(name, cluster): (&str, Cluster)| {
        let is_deleted = !cluster.instances.is_empty() && cluster.instances.iter().all(is_left);
        Cluster { name: name.to_owned(), is_deleted, ..cluster }
    };
    clusters.into_iter().filter(|(name, _)| !alive.contains(name)).map(finish).collect()
}

impl Cluster {
    /// It takes the place of the `cluster-not-listed` outcome.
    pub fn outcome(&self, scope: &Scope) -> Outcome {
        let (name, ids) = (&self.name, Vec::from_iter(self.instances.iter().map(|it| &it.id)));
        if !self.is_deleted {
            let groups = self.groups.iter().map(|group| format!("the group {group}"));
            let holders = Vec::from_iter(groups.chain(ids.iter().map(ToString::to_string)));
            let base = ListError::NotEks.outcome(name, scope, &Principal::Unknown);
            let (message, holders) = (&base.message, join_and_truncated(&holders));
            let message = format!("{message} If the cluster was deleted, it left behind {holders}.");
            return Outcome { fix: base.fix, ..Outcome::new(base.job, base.resource, base.reason, message) };
        }
        let cents: u64 = self.instances.iter().filter_map(|it| it.cents).sum();
        let cost = if cents > 0 { format!(" (about {} a month)", prices::dollars(cents)) } else { String::new() };
        let message = format!(
            "EKS has no cluster {name}, but it left {}{cost}: {}. While any remains, the volumes of Kubernetes in {} \
             are not cleaned up.",
            pluralize(ids.len(), "instance"),
            join_and_truncated(&ids),
            scope.region
        );
        Outcome::new(Job::Volumes, cluster_arn(scope, name), INSTANCES_LEFT, message).with_fix(self.fix(scope))
    }

    /// A group would replace a terminated instance, so the command has only the instances that are in none.
    fn fix(&self, scope: &Scope) -> Fix {
        let mut groups = self.groups.clone();
        groups.extend(self.instances.iter().filter_map(|it| it.tags.asg_name()).map(str::to_owned));
        let (kept, others): (Vec<_>, Vec<_>) = self.instances.iter().partition(|it| it.tags.keep());
        let single = others.iter().filter(|it| it.tags.asg_name().is_none()).take(MAX_IDS_IN_COMMAND);
        let ids = Vec::from_iter(single.map(|it| shell_quote(it.id.as_str())));

        let mut lines = vec![Fix::from("First check that the instances run nothing and hold no data that you need.")];
        if !groups.is_empty() {
            let names = Vec::from_iter(groups.iter().map(|name| escape_line(name)));
            lines.push(format!("Delete these Auto Scaling groups: {}.", join_and_truncated(&names)).into());
        }
        if !ids.is_empty() {
            let arguments = format!("ec2 terminate-instances --instance-ids {}", ids.join(" "));
            lines.push(Fix::from("Terminate the instances: ") + command::aws(&scope.region, arguments));
        }
        if !kept.is_empty() {
            let ids = join_and_truncated(&Vec::from_iter(kept.iter().map(|it| &it.id)));
            lines.push(format!("Keep {ids}, because of remediator:keep, and remove the cluster's tags there.").into());
        }
        Fix::lines(lines)
    }
}
