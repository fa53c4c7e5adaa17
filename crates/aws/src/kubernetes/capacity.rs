//! The `capacity` job's requests to a cluster.

use remediator_core::kubernetes::access::ListError;
use remediator_core::kubernetes::node::KubeNode;
use remediator_engine::capacity::kubernetes::{ClusterApi, ClusterEndpoint};
use remediator_engine::kubernetes::KubernetesApi;
use remediator_engine::{AwsError, ErrorKind};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::api_server::{ApiServer, unreadable};
use crate::Aws;

/// A Node lists its images, so it is many times the size of a PersistentVolume.
const PAGE_SIZE: usize = 200;

impl ClusterApi for Aws {
    async fn cluster_endpoint(&self, cluster: &str) -> Result<ClusterEndpoint, AwsError> {
        let described = self.eks_cluster(cluster).await?;
        let endpoint = described.endpoint.ok_or_else(|| {
            let cause = ListError::Temporary(format!("its status is {}, and it has no endpoint", described.status));
            error("eks:DescribeCluster", cluster, &cause)
        })?;
        Ok(ClusterEndpoint { cluster: cluster.to_owned(), endpoint })
    }

    async fn kubernetes_nodes(&self, server: &ClusterEndpoint) -> Result<Vec<KubeNode>, AwsError> {
        self.list(server, "kubernetes:ListNodes", "/api/v1/nodes").await
    }
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    items: Vec<T>,
}

#[derive(Deserialize)]
struct PageMetadata {
    r#continue: Option<String>,
}

impl Aws {
    async fn list<T: DeserializeOwned>(
        &self,
        ClusterEndpoint { cluster, endpoint }: &ClusterEndpoint,
        operation: &'static str,
        path: &str,
    ) -> Result<Vec<T>, AwsError> {
        let mut all = Vec::new();
        let add_page = |body: &[u8], is_first: bool| {
            let page: Page<T> = serde_json::from_slice(body).map_err(|error| unreadable(&error))?;
            all.truncate(if is_first { 0 } else { all.len() });
            all.extend(page.items);
            Ok(page.metadata.r#continue.filter(|token| !token.is_empty()))
        };
        let listed = async { ApiServer::new(self, cluster, endpoint).await?.list(path, PAGE_SIZE, add_page).await };
        listed.await.map_err(|cause| error(operation, cluster, &cause))?;
        Ok(all)
    }
}

fn error(operation: &'static str, cluster: &str, cause: &ListError) -> AwsError {
    let (kind, code) = match cause {
        ListError::Unauthorized => (ErrorKind::AccessDenied, "Unauthorized"),
        ListError::Forbidden => (ErrorKind::AccessDenied, "Forbidden"),
        ListError::Unreachable(_) => (ErrorKind::Transient, "Unreachable"),
        ListError::Temporary(_) => (ErrorKind::Transient, "Unavailable"),
        ListError::NotEks | ListError::Other(_) => (ErrorKind::Rejected, "Refused"),
    };
    let message = match cause {
        ListError::Forbidden => "its RBAC rules do not allow the request (HTTP 403)".to_owned(),
        other => other.to_string(),
    };
    AwsError { operation, subject: cluster.to_owned(), kind, code: code.to_owned(), message }
}
