//! The clusters of one account and region, and what was learned from each.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::access::{ListError, Principal, cluster_arn};
use super::persistent_volume::{Reference, References};
use super::reason::CLUSTER_NOT_FOUND;
use super::tags::cluster_names;
use crate::ids::VolumeId;
use crate::outcome::Outcome;
use crate::scope::{Job, Scope};
use crate::tags::Tags;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cluster {
    pub name: String,
    /// After an error, those of the pages that were read. They still protect their volumes.
    pub references: References,
    /// Why the list is not complete.
    pub error: Option<ListError>,
    /// Whether the list came from a user's file. The function has no such files.
    pub is_from_file: bool,
}

/// A failed read of EKS, EC2 or Auto Scaling.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedRead {
    /// The IAM action.
    pub operation: &'static str,
    pub cause: String,
    pub is_denied: bool,
}

/// How much must be read. The order is from less to more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Coverage {
    #[default]
    Nothing,
    /// The EKS clusters and their PersistentVolumes. This is enough to find a reference.
    Eks,
    /// Also the clusters in the tags of instances and Auto Scaling groups. Only this can show that none exists.
    AllClusters,
}

/// The clusters that an entry of `REMEDIATOR_SKIP_CLUSTERS` names. An ARN applies to one account and region only.
pub fn skipped_clusters(entries: &[String], scope: &Scope) -> BTreeSet<String> {
    let here = cluster_arn(scope, "");
    entries.iter().map(|entry| entry.strip_prefix(&here).unwrap_or(entry).to_owned()).collect()
}

/// The default has read nothing, and so proves nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inventory {
    pub coverage: Coverage,
    pub clusters: Vec<Rc<Cluster>>,
    pub failed_reads: Vec<FailedRead>,
    /// The names that EKS or a tag gave. A cluster from a file may have another.
    pub discovered: BTreeSet<String>,
    pub principal: Principal,
    /// The clusters that the setting `REMEDIATOR_SKIP_CLUSTERS` names.
    pub skipped: BTreeSet<String>,
}

impl Inventory {
    /// Adds the names in the tags of instances and groups. One that is not known yet is a cluster outside EKS.
    pub fn add_tagged_clusters(&mut self, names: impl IntoIterator<Item = String>) {
        for name in names {
            if self.clusters.iter().all(|cluster| cluster.name != name) {
                let cluster = Cluster { name: name.clone(), error: Some(ListError::NotEks), ..Cluster::default() };
                self.clusters.push(Rc::new(cluster));
            }
            self.discovered.insert(name);
        }
        self.coverage = Coverage::AllClusters;
    }

    /// A PersistentVolume that names the volume, and its cluster. One that is not `Released` is preferred.
    pub fn reference(&self, volume: &VolumeId) -> Option<(&Cluster, &Reference)> {
        let found = self.clusters.iter().filter_map(|cluster| Some((&**cluster, cluster.references.get(volume)?)));
        found.min_by_key(|(_, reference)| reference.is_released)
    }

    /// Whether every cluster of the account and region is known.
    pub fn has_all_clusters(&self) -> bool {
        self.coverage == Coverage::AllClusters && self.failed_reads.is_empty()
    }

    /// Whether every PersistentVolume that could name a volume with these tags is known.
    pub fn is_complete_for(&self, tags: &Tags) -> bool {
        self.has_all_clusters() && self.unlisted_for(tags).next().is_none()
    }

    /// Letter case is ignored, so that a tag with another spelling cannot make a cluster appear to be gone.
    pub fn has_cluster(&self, name: &str) -> bool {
        self.clusters.iter().any(|cluster| cluster.name.eq_ignore_ascii_case(name))
    }

    /// The clusters that could not be asked.
    pub fn unlisted(&self) -> impl Iterator<Item = (&str, &ListError)> {
        self.clusters.iter().filter_map(|cluster| Some((cluster.name.as_str(), cluster.error.as_ref()?)))
    }

    /// The clusters that could not be asked, without the skipped ones. A skipped cluster still counts for a volume
    /// whose tags name it, because otherwise all of its own volumes would appear to be unreferenced.
    pub fn unlisted_for<'a>(&'a self, tags: &'a Tags) -> impl Iterator<Item = (&'a str, &'a ListError)> {
        let is_named = |name| cluster_names(tags).iter().any(|named| named.eq_ignore_ascii_case(name));
        self.unlisted().filter(move |(name, _)| !self.skipped.contains(*name) || is_named(*name))
    }

    /// For `scan`: each cluster that could not be asked, and each file whose cluster was not found.
    pub fn outcomes(&self, scope: &Scope) -> Vec<Outcome> {
        let unlisted = self.unlisted().filter(|(name, _)| !self.skipped.contains(*name));
        let unlisted = unlisted.map(|(name, error)| error.outcome(name, scope, &self.principal));
        let is_missing = |cluster: &&Rc<Cluster>| self.has_all_clusters() && !self.discovered.contains(&cluster.name);
        let missing = self.clusters.iter().filter(is_missing).map(|cluster| {
            let message = format!(
                "No EKS cluster, instance or Auto Scaling group in {} has the cluster name {}. Its file is still \
                 used, and the cluster is assumed to exist.",
                scope.region, cluster.name
            );
            Outcome::new(Job::Volumes, cluster_arn(scope, &cluster.name), CLUSTER_NOT_FOUND, message)
                .with_fix("Check the cluster name in --persistent-volumes.")
        });
        unlisted.chain(missing).collect()
    }
}
