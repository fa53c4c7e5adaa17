//! Finds Kubernetes clusters in EKS, EC2 and Auto Scaling, and lists their PersistentVolumes.

mod api_server;
mod capacity;
mod token;

use std::collections::BTreeSet;

use remediator_core::kubernetes::access::ListError;
use remediator_core::kubernetes::persistent_volume::References;
use remediator_core::kubernetes::tags::cluster_names;
use remediator_engine::AwsError;
use remediator_engine::capacity::CapacityApi;
use remediator_engine::kubernetes::{EksCluster, Endpoint, GroupSummary, KubernetesApi};

use self::api_server::{ApiServer, unreadable};
use crate::Aws;
use crate::convert::{filters, required};

/// A full page of PersistentVolumes is about 1 MiB.
const PAGE_SIZE: usize = 500;
const NOT_TERMINATED: [&str; 5] = ["pending", "running", "shutting-down", "stopping", "stopped"];

fn add_names<'t>(names: &mut BTreeSet<String>, tags: impl Iterator<Item = (Option<&'t str>, Option<&'t str>)>) {
    let tags = tags.filter_map(|(key, value)| Some((key?, value.unwrap_or_default()))).collect();
    names.extend(cluster_names(&tags).into_iter().map(str::to_owned));
}

impl KubernetesApi for Aws {
    async fn eks_cluster_names(&self) -> Result<Vec<String>, AwsError> {
        CapacityApi::clusters(self).await
    }

    async fn eks_cluster(&self, name: &str) -> Result<EksCluster, AwsError> {
        const OPERATION: &str = "eks:DescribeCluster";
        let reply = self.call(OPERATION, name, || self.eks().describe_cluster().name(name).send()).await?;
        let cluster = required(reply.cluster, OPERATION, "cluster")?;
        let endpoint = cluster.endpoint.zip(cluster.certificate_authority.and_then(|authority| authority.data));
        let is_public = cluster.resources_vpc_config.is_some_and(|vpc| {
            vpc.endpoint_public_access && vpc.public_access_cidrs().iter().any(|cidr| cidr == "0.0.0.0/0")
        });
        Ok(EksCluster {
            status: cluster.status.map(|status| status.to_string()).unwrap_or_default(),
            endpoint: endpoint.map(|(url, certificate_authority)| Endpoint { url, certificate_authority, is_public }),
        })
    }

    async fn instance_cluster_names(&self) -> Result<BTreeSet<String>, AwsError> {
        let mut names = BTreeSet::new();
        // EC2 can hide the instances that a service manages, such as the nodes of EKS Auto Mode.
        let request = self.ec2().describe_instances().include_managed_resources(true).max_results(500);
        let request = request.set_filters(Some(filters("instance-state-name", &NOT_TERMINATED)));
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate("ec2:DescribeInstances", "the instances", send, |page| {
            for instance in page.reservations().iter().flat_map(|reservation| reservation.instances()) {
                add_names(&mut names, instance.tags().iter().map(|tag| (tag.key(), tag.value())));
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(names)
    }

    async fn group_summaries(&self) -> Result<Vec<GroupSummary>, AwsError> {
        let groups = CapacityApi::asgs(self, None).await?.into_iter().map(|group| GroupSummary {
            is_running: group.sizes.desired() > 0 && group.instances.iter().any(|instance| instance.in_service),
            name: group.name.to_string(),
            tags: group.tags,
        });
        Ok(groups.collect())
    }

    async fn caller_arn(&self) -> Result<String, AwsError> {
        Ok(self.identity().await?.arn)
    }

    async fn list_persistent_volumes(
        &self,
        cluster: &str,
        endpoint: &Endpoint,
        found: &mut References,
    ) -> Result<(), ListError> {
        let add_page = |body: &[u8], _| {
            let page = serde_json::from_slice(body).map_err(|error| unreadable(&error))?;
            found.add_page(page).map_err(|error| unreadable(&error))
        };
        ApiServer::new(self, cluster, endpoint).await?.list("/api/v1/persistentvolumes", PAGE_SIZE, add_page).await
    }
}
