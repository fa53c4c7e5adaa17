//! The reads that find clusters and list their PersistentVolumes. Nothing here writes.

use std::collections::BTreeSet;

use remediator_core::kubernetes::access::ListError;
use remediator_core::kubernetes::persistent_volume::References;
use remediator_core::tags::Tags;

use crate::{AwsError, Platform};

#[derive(Clone, Debug)]
pub struct EksCluster {
    pub status: String,
    /// A cluster that is being created has none.
    pub endpoint: Option<Endpoint>,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    pub url: String,
    /// PEM in base64.
    pub certificate_authority: String,
    /// Whether it accepts connections from every address of the internet.
    pub is_public: bool,
}

/// An Auto Scaling group.
#[derive(Clone, Debug)]
pub struct GroupSummary {
    pub name: String,
    pub tags: Tags,
    /// Whether its desired size is above 0, and it has an instance in service.
    pub is_running: bool,
}

pub trait KubernetesApi: Platform {
    async fn eks_cluster_names(&self) -> Result<Vec<String>, AwsError>;
    async fn eks_cluster(&self, name: &str) -> Result<EksCluster, AwsError>;
    /// The cluster names in the tags of instances that are not terminated.
    async fn instance_cluster_names(&self) -> Result<BTreeSet<String>, AwsError>;
    async fn group_summaries(&self) -> Result<Vec<GroupSummary>, AwsError>;
    async fn caller_arn(&self) -> Result<String, AwsError>;

    /// Adds every page to `found`. `Ok` means that one consistent list was read from its first page to its last.
    async fn list_persistent_volumes(
        &self,
        cluster: &str,
        endpoint: &Endpoint,
        found: &mut References,
    ) -> Result<(), ListError>;
}
