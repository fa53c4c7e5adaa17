//! A cluster's API server in memory.

use remediator_core::kubernetes::node::KubeNode;
use remediator_engine::capacity::kubernetes::{ClusterApi, ClusterEndpoint};
use remediator_engine::kubernetes::Endpoint;
use remediator_engine::{AwsError, ErrorKind};

use crate::aws::Cloud;
use crate::support::FakeClient;

#[derive(Clone, Default)]
pub struct FakeCluster {
    pub nodes: Vec<KubeNode>,
}

impl FakeClient<'_, Cloud> {
    /// A cloud with no API server answers as one that has no access entry.
    async fn ask<T>(
        &self,
        operation: &'static str,
        effect: impl FnOnce(&mut FakeCluster) -> Result<T, ErrorKind>,
    ) -> Result<T, AwsError> {
        self.on(operation, |cloud| effect(cloud.kube.as_mut().ok_or(ErrorKind::AccessDenied)?)).await
    }
}

impl ClusterApi for FakeClient<'_, Cloud> {
    async fn cluster_endpoint(&self, cluster: &str) -> Result<ClusterEndpoint, AwsError> {
        let endpoint = Endpoint { url: String::new(), certificate_authority: String::new(), is_public: true };
        self.on("eks:DescribeCluster", |_| Ok(ClusterEndpoint { cluster: cluster.to_owned(), endpoint })).await
    }

    async fn kubernetes_nodes(&self, _: &ClusterEndpoint) -> Result<Vec<KubeNode>, AwsError> {
        self.ask("kubernetes:ListNodes", |cluster| Ok(cluster.nodes.clone())).await
    }
}
