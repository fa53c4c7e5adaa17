//! The requests that the `capacity` job sends to a cluster's API server.

use std::collections::BTreeSet;

use remediator_core::capacity::pools::{NodeClaim, NodePool, Right};
use remediator_core::ids::InstanceId;
use remediator_core::kubernetes::node::KubeNode;
use serde_json::Value;

use crate::kubernetes::Endpoint;
use crate::{AwsError, Permit, Platform};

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

    /// Without Karpenter's definitions, the error is of the kind `NotFound`.
    async fn node_pools(&self, server: &ClusterEndpoint) -> Result<Vec<NodePool>, AwsError>;

    async fn node_claims(&self, server: &ClusterEndpoint) -> Result<Vec<NodeClaim>, AwsError>;

    async fn has_right(&self, server: &ClusterEndpoint, right: Right) -> Result<bool, AwsError>;

    /// A merge patch. If its `resourceVersion` is not the pool's, the error is of the kind `InUse`.
    async fn patch_node_pool(
        &self,
        permit: Permit,
        server: &ClusterEndpoint,
        name: &str,
        patch: &Value,
    ) -> Result<(), AwsError>;

    /// Sends one request for each claim, all at once. A claim that is gone is no error. If only some requests
    /// succeed, the error is of the kind `Transient`, because the call has had an effect.
    async fn delete_node_claims(
        &self,
        permit: Permit,
        server: &ClusterEndpoint,
        claims: &[NodeClaim],
    ) -> Result<(), AwsError>;
}

/// The instances whose nodes are Ready. That condition can outlive an instance.
pub async fn ready_instances(aws: &impl ClusterApi, cluster: &str) -> Result<BTreeSet<InstanceId>, AwsError> {
    let nodes = aws.kubernetes_nodes(&aws.cluster_endpoint(cluster).await?).await?;
    Ok(nodes.into_iter().filter(|node| node.is_ready).filter_map(|node| node.instance).collect())
}
