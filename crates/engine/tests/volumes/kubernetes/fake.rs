//! The reads of clusters, on the clusters in memory.

use std::collections::BTreeSet;

use remediator_core::kubernetes::access::ListError;
use remediator_core::kubernetes::persistent_volume::{Reference, References};
use remediator_engine::kubernetes::{EksCluster, Endpoint, GroupSummary, KubernetesApi};
use remediator_engine::{AwsError, ErrorKind};

use super::cluster::{Answer, FakeCluster, Kind};
use crate::ec2::Ec2;
use crate::support::{FakeClient, error};

/// The operation that lists a cluster's PersistentVolumes.
pub const LIST: &str = "kubernetes:List";

impl FakeClient<'_, Ec2> {
    async fn names<T: FromIterator<String>>(&self, operation: &'static str, kind: Kind) -> Result<T, AwsError> {
        self.ec2(operation, |ec2| {
            Ok(ec2.clusters.iter().filter(|(_, cluster)| cluster.kind == kind).map(|(name, _)| name.clone()).collect())
        })
        .await
    }
}

impl KubernetesApi for FakeClient<'_, Ec2> {
    async fn eks_cluster_names(&self) -> Result<Vec<String>, AwsError> {
        self.names("eks:ListClusters", Kind::Eks).await
    }

    async fn eks_cluster(&self, name: &str) -> Result<EksCluster, AwsError> {
        const OPERATION: &str = "eks:DescribeCluster";
        let endpoint =
            |is_public| Some(Endpoint { url: name.to_owned(), certificate_authority: String::new(), is_public });
        self.ec2(OPERATION, |ec2| match ec2.clusters.get(name) {
            Some(FakeCluster { kind: Kind::Eks, is_private, .. }) => {
                Ok(EksCluster { status: "ACTIVE".to_owned(), endpoint: endpoint(!is_private) })
            }
            _ => Err(error(OPERATION, ErrorKind::NotFound, "ResourceNotFoundException")),
        })
        .await
    }

    async fn instance_cluster_names(&self) -> Result<BTreeSet<String>, AwsError> {
        self.names("ec2:DescribeInstances", Kind::InstanceTags).await
    }

    async fn group_summaries(&self) -> Result<Vec<GroupSummary>, AwsError> {
        let clusters: Vec<_> = self.names("autoscaling:DescribeAutoScalingGroups", Kind::AsgTags).await?;
        let nodes = clusters.into_iter().map(|name| GroupSummary {
            tags: [("KubernetesCluster", name.as_str())].into_iter().collect(),
            name,
            is_running: false,
        });
        Ok(nodes.chain(self.aws.cloud.borrow().groups.clone()).collect())
    }

    async fn caller_arn(&self) -> Result<String, AwsError> {
        self.call("sts:GetCallerIdentity", || Ok("arn:aws:iam::123456789012:user/operator".to_owned())).await
    }

    async fn list_persistent_volumes(&self, name: &str, _: &Endpoint, found: &mut References) -> Result<(), ListError> {
        let cluster = self.ec2(LIST, |ec2| Ok(ec2.clusters.get(name).cloned())).await;
        let cluster = cluster.ok().flatten().ok_or_else(|| ListError::Unreachable("simulated".to_owned()))?;
        match cluster.answer {
            Answer::Lists => {}
            Answer::NoAccessEntry => return Err(ListError::Unauthorized),
            Answer::Overloaded => return Err(ListError::Temporary("its API server answered HTTP 503".to_owned())),
            Answer::NoConnection => return Err(ListError::Unreachable("connection refused".to_owned())),
        }
        for (volume, is_released) in cluster.persistent_volumes {
            found.insert(volume, Reference { is_released, ..Reference::default() });
        }
        Ok(())
    }
}
