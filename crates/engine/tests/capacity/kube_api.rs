//! A cluster's API server in memory, and as much of Karpenter's controller as a drain needs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::capacity::pools::{NodeClaim, NodePool, Right};
use remediator_core::kubernetes::node::KubeNode;
use remediator_engine::capacity::kubernetes::{ClusterApi, ClusterEndpoint};
use remediator_engine::kubernetes::Endpoint;
use remediator_engine::{AwsError, ErrorKind, Permit};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::aws::{Cloud, node};
use crate::kube::FakeCluster;
use crate::support::FakeClient;

impl Cloud {
    pub fn cluster(&mut self) -> &mut FakeCluster {
        self.kube.get_or_insert_default()
    }

    /// Whatever the pool's limit is.
    pub fn launch(&mut self, pool: &str, id: &str, tags: &[(&str, &str)], now: Timestamp) {
        let owned = [("karpenter.sh/nodepool", pool), ("kubernetes.io/cluster/prod", "owned")];
        self.nodes.push(node(&id.into(), owned.iter().chain(tags).copied().collect(), now));
        let claim = json!({
            "metadata": {"name": id, "uid": id, "resourceVersion": "1", "labels": {"karpenter.sh/nodepool": pool}},
            "status": {"providerID": format!("aws:///us-east-1a/{id}"), "nodeName": format!("node-{id}")},
        });
        self.cluster().claims.insert(id.to_owned(), claim);
    }

    /// Ends the deleted claims that nothing blocks, with their instances.
    pub fn run_controller(&mut self) {
        let Some(FakeCluster { claims, blocked, .. }) = &mut self.kube else { return };
        claims.retain(|id, claim| {
            let ends = !claim["metadata"]["deletionTimestamp"].is_null() && !blocked.contains(id);
            self.nodes.retain(|node| !ends || node.id.as_str() != id);
            !ends && self.nodes.iter().any(|node| node.id.as_str() == id)
        });
    }
}

impl FakeClient<'_, Cloud> {
    /// A cloud with no API server answers as one that has no access entry.
    async fn ask<T>(
        &self,
        operation: &'static str,
        effect: impl FnOnce(&mut FakeCluster) -> Result<T, ErrorKind>,
    ) -> Result<T, AwsError> {
        let answer = |cloud: &mut Cloud| {
            let result = effect(cloud.kube.as_mut().ok_or(ErrorKind::AccessDenied)?);
            cloud.run_controller();
            result
        };
        self.on(operation, answer).await
    }
}

fn list<T: DeserializeOwned>(objects: &BTreeMap<String, Value>) -> Vec<T> {
    objects.values().map(|object| T::deserialize(object).expect("an object")).collect()
}

impl ClusterApi for FakeClient<'_, Cloud> {
    async fn cluster_endpoint(&self, cluster: &str) -> Result<ClusterEndpoint, AwsError> {
        let endpoint = Endpoint { url: String::new(), certificate_authority: String::new(), is_public: true };
        self.on("eks:DescribeCluster", |_| Ok(ClusterEndpoint { cluster: cluster.to_owned(), endpoint })).await
    }

    async fn kubernetes_nodes(&self, _: &ClusterEndpoint) -> Result<Vec<KubeNode>, AwsError> {
        self.ask("kubernetes:ListNodes", |cluster| Ok(cluster.nodes.clone())).await
    }

    async fn node_pools(&self, _: &ClusterEndpoint) -> Result<Vec<NodePool>, AwsError> {
        self.ask("kubernetes:ListNodepools", |cluster| Ok(list(&cluster.pools))).await
    }

    async fn node_claims(&self, _: &ClusterEndpoint) -> Result<Vec<NodeClaim>, AwsError> {
        self.ask("kubernetes:ListNodeclaims", |cluster| Ok(list(&cluster.claims))).await
    }

    async fn has_right(&self, _: &ClusterEndpoint, right: Right) -> Result<bool, AwsError> {
        self.ask("kubernetes:CreateSelfsubjectaccessreviews", |it| Ok(!it.forbidden.contains(right.verb))).await
    }

    async fn patch_node_pool(&self, _: Permit, _: &ClusterEndpoint, name: &str, patch: &Value) -> Result<(), AwsError> {
        self.ask("kubernetes:PatchNodepools", |cluster| {
            let pool = cluster.pools.get(name).ok_or(ErrorKind::NotFound)?.clone();
            let is_static_with_pods = !pool["spec"]["replicas"].is_null() && !patch["spec"]["limits"]["pods"].is_null();
            if cluster.forbidden.contains("patch") {
                return Err(ErrorKind::AccessDenied);
            } else if pool["metadata"]["resourceVersion"] != patch["metadata"]["resourceVersion"] {
                return Err(ErrorKind::InUse);
            } else if is_static_with_pods || cluster.rejected.contains(name) {
                return Err(ErrorKind::Rejected);
            }
            cluster.edit(name, patch);
            cluster.patches.push((name.to_owned(), pool["spec"].clone(), cluster.pools[name]["spec"].clone()));
            Ok(())
        })
        .await
    }

    async fn delete_node_claims(&self, _: Permit, _: &ClusterEndpoint, claims: &[NodeClaim]) -> Result<(), AwsError> {
        self.ask("kubernetes:DeleteNodeclaims", |cluster| {
            let mut deleted = Vec::new();
            for (name, claim) in cluster.claims.iter_mut().filter(|(name, _)| claims.iter().any(|it| it.name == **name))
            {
                let earlier = std::mem::replace(&mut claim["metadata"]["deletionTimestamp"], "now".into());
                deleted.extend(earlier.is_null().then(|| name.clone()));
            }
            cluster.deletions.extend(Some(deleted).filter(|deleted| !deleted.is_empty()));
            Ok(())
        })
        .await
    }
}
