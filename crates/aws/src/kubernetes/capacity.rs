//! The `capacity` job's requests to a cluster.

use futures_util::future::join_all;
use remediator_core::capacity::pools::{NodeClaim, NodePool, Right};
use remediator_core::kubernetes::access::ListError;
use remediator_core::kubernetes::node::KubeNode;
use remediator_engine::capacity::kubernetes::{ClusterApi, ClusterEndpoint};
use remediator_engine::kubernetes::KubernetesApi;
use remediator_engine::{AwsError, ErrorKind, Permit};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::api_server::{ApiServer, refused, unreadable};
use crate::Aws;

/// A Node lists its images, so it is many times the size of a PersistentVolume.
const PAGE_SIZE: usize = 200;
const NODE_POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
const NODE_CLAIMS: &str = "/apis/karpenter.sh/v1/nodeclaims";
const ACCESS_REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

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

    async fn node_pools(&self, server: &ClusterEndpoint) -> Result<Vec<NodePool>, AwsError> {
        self.list(server, "kubernetes:ListNodepools", NODE_POOLS).await
    }

    async fn node_claims(&self, server: &ClusterEndpoint) -> Result<Vec<NodeClaim>, AwsError> {
        self.list(server, "kubernetes:ListNodeclaims", NODE_CLAIMS).await
    }

    /// Every authenticated user may ask this, and it stores nothing.
    async fn has_right(
        &self,
        server: &ClusterEndpoint,
        Right { verb, group, resource }: Right,
    ) -> Result<bool, AwsError> {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {"verb": verb, "group": group, "resource": resource}},
        });
        let client = Client::new(self, server, "kubernetes:CreateSelfsubjectaccessreviews").await?;
        Ok(client.send("POST", ACCESS_REVIEWS, &review).await?["status"]["allowed"] == true)
    }

    async fn patch_node_pool(
        &self,
        _: Permit,
        server: &ClusterEndpoint,
        name: &str,
        patch: &Value,
    ) -> Result<(), AwsError> {
        let client = Client::new(self, server, "kubernetes:PatchNodepools").await?;
        client.send("PATCH", &format!("{NODE_POOLS}/{name}?fieldManager=remediator"), patch).await.map(drop)
    }

    async fn delete_node_claims(
        &self,
        _: Permit,
        server: &ClusterEndpoint,
        claims: &[NodeClaim],
    ) -> Result<(), AwsError> {
        let client = Client::new(self, server, "kubernetes:DeleteNodeclaims").await?;
        let delete = async |NodeClaim { name, uid, .. }: &NodeClaim| {
            // With the uid, a later claim of the same name gives a conflict.
            let options = json!({"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": {"uid": uid}});
            let sent = client.send("DELETE", &format!("{NODE_CLAIMS}/{name}"), &options).await;
            sent.err().filter(|error| !matches!(error.kind, ErrorKind::NotFound | ErrorKind::InUse))
        };
        let mut errors: Vec<_> = join_all(claims.iter().map(delete)).await.into_iter().flatten().collect();
        let had_effect = errors.len() < claims.len() || errors.iter().any(|error| error.kind == ErrorKind::Transient);
        match errors.pop() {
            Some(error) if had_effect => Err(AwsError { kind: ErrorKind::Transient, ..error }),
            error => error.map_or(Ok(()), Err),
        }
    }
}

/// Sends the requests of one operation, each once.
struct Client<'a> {
    server: ApiServer<'a>,
    operation: &'static str,
    cluster: &'a str,
}

impl<'a> Client<'a> {
    async fn new(
        aws: &'a Aws,
        ClusterEndpoint { cluster, endpoint }: &'a ClusterEndpoint,
        operation: &'static str,
    ) -> Result<Self, AwsError> {
        let server = ApiServer::new(aws, cluster, endpoint).await.map_err(|cause| error(operation, cluster, &cause))?;
        Ok(Self { server, operation, cluster })
    }

    async fn send(&self, method: &str, path: &str, body: &Value) -> Result<Value, AwsError> {
        let Self { operation, cluster, .. } = *self;
        let sent = self.server.request(method, path, Some(body), true).await;
        let (status, reply) = sent.map_err(|cause| error(operation, cluster, &cause))?;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        let kind = match status {
            200..300 => return Ok(reply),
            401 | 403 => ErrorKind::AccessDenied,
            404 => ErrorKind::NotFound,
            409 => ErrorKind::InUse,
            429 => ErrorKind::Throttled,
            408 | 500.. => ErrorKind::Transient,
            _ => ErrorKind::Rejected,
        };
        let code = reply["reason"].as_str().map_or_else(|| format!("HTTP {status}"), str::to_owned);
        let message = reply["message"].as_str().map_or_else(|| refused(status).to_string(), str::to_owned);
        Err(AwsError { operation, subject: cluster.to_owned(), kind, code, message })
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
        _ if *cause == refused(404) => (ErrorKind::NotFound, "NotFound"),
        ListError::NotEks | ListError::Other(_) => (ErrorKind::Rejected, "Refused"),
    };
    let message = match cause {
        ListError::Forbidden => "its RBAC rules do not allow the request (HTTP 403)".to_owned(),
        other => other.to_string(),
    };
    AwsError { operation, subject: cluster.to_owned(), kind, code: code.to_owned(), message }
}
