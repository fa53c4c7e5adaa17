//! The requests that the `capacity` job sends to a cluster's API server.

use std::collections::BTreeSet;

use remediator_core::ids::InstanceId;
use remediator_core::kubernetes::node::KubeNode;

use crate::kubernetes::Endpoint;
use crate::{AwsError, Platform};

/// An EKS cluster's API server.
#[derive(Clone, Debug)]
pub struct ClusterEndpoint {
    pub cluster: String,
    pub endpoint: Endpoint,
}

/// The message of an API server's error is a clause about the cluster: "its endpoint cannot be reached".
pub trait ClusterApi: Platform {
    async fn cluster_endpoint(&self, cluster: &str) -> Result<ClusterEndpoint, AwsError>;

    async fn kubernetes_nodes(&self, server: &ClusterEndpoint) -> Result<Vec<KubeNode>, AwsError>;
}

/// The instances whose nodes are Ready. That condition can outlive an instance.
pub async fn ready_instances(aws: &impl ClusterApi, cluster: &str) -> Result<BTreeSet<InstanceId>, AwsError> {
    let nodes = aws.kubernetes_nodes(&aws.cluster_endpoint(cluster).await?).await?;
    Ok(nodes.into_iter().filter(|node| node.is_ready).filter_map(|node| node.instance).collect())
}
