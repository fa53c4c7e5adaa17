//! The `capacity` job's calls to EKS, Auto Scaling and EC2.

mod convert;

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::Filter;
use aws_sdk_eks::types::NodegroupScalingConfig;
use remediator_core::capacity::scheduled_actions::ScheduledAction;
use remediator_core::capacity::{Asg, Node, NodeFilter, Nodegroup, Sizes, Update};
use remediator_core::ids::{AsgName, InstanceId, VolumeId};
use remediator_core::tags::Tags;
use remediator_engine::capacity::CapacityApi;
use remediator_engine::{AwsError, Permit};

use crate::Aws;
use crate::convert::{ec2_tags, filters, required};

/// The largest page that EKS and Auto Scaling return.
const PAGE: i32 = 100;

impl CapacityApi for Aws {
    async fn clusters(&self) -> Result<Vec<String>, AwsError> {
        let mut names = Vec::new();
        let send = |token| self.eks().list_clusters().max_results(PAGE).set_next_token(token).send();
        self.paginate("eks:ListClusters", self.region(), send, |page| {
            names.extend(page.clusters.unwrap_or_default());
            Ok(page.next_token)
        })
        .await?;
        Ok(names)
    }

    async fn cluster_tags(&self, cluster: &str) -> Result<Tags, AwsError> {
        const OPERATION: &str = "eks:DescribeCluster";
        let reply = self.call(OPERATION, cluster, || self.eks().describe_cluster().name(cluster).send()).await?;
        Ok(required(reply.cluster, OPERATION, "cluster")?.tags.into_iter().flatten().collect())
    }

    async fn nodegroups(&self, cluster: &str) -> Result<Vec<String>, AwsError> {
        let mut names = Vec::new();
        let send =
            |token| self.eks().list_nodegroups().cluster_name(cluster).max_results(PAGE).set_next_token(token).send();
        self.paginate("eks:ListNodegroups", cluster, send, |page| {
            names.extend(page.nodegroups.unwrap_or_default());
            Ok(page.next_token)
        })
        .await?;
        Ok(names)
    }

    async fn nodegroup(&self, cluster: &str, name: &str) -> Result<Nodegroup, AwsError> {
        const OPERATION: &str = "eks:DescribeNodegroup";
        let send = || self.eks().describe_nodegroup().cluster_name(cluster).nodegroup_name(name).send();
        let reply = self.call(OPERATION, &format!("{cluster}/{name}"), send).await?;
        required(reply.nodegroup.and_then(convert::nodegroup), OPERATION, "node group with an ARN, a status and sizes")
    }

    async fn update_ids(&self, cluster: &str, name: &str) -> Result<Vec<String>, AwsError> {
        let mut ids = Vec::new();
        let request = self.eks().list_updates().name(cluster).nodegroup_name(name).max_results(PAGE);
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate("eks:ListUpdates", &format!("{cluster}/{name}"), send, |page| {
            ids.extend(page.update_ids.unwrap_or_default());
            Ok(page.next_token)
        })
        .await?;
        Ok(ids)
    }

    async fn update(&self, cluster: &str, name: &str, id: &str) -> Result<Update, AwsError> {
        const OPERATION: &str = "eks:DescribeUpdate";
        let send = || self.eks().describe_update().name(cluster).nodegroup_name(name).update_id(id).send();
        let reply = self.call(OPERATION, &format!("{cluster}/{name}"), send).await?;
        required(reply.update.and_then(convert::update), OPERATION, "update with an id, a time and a status")
    }

    async fn resize_nodegroup(
        &self,
        permit: Permit,
        cluster: &str,
        name: &str,
        sizes: Sizes,
        token: &str,
    ) -> Result<String, AwsError> {
        const OPERATION: &str = "eks:UpdateNodegroupConfig";
        let [min, desired, max] = convert::signed(sizes);
        let request = self
            .eks()
            .update_nodegroup_config()
            .cluster_name(cluster)
            .nodegroup_name(name)
            .scaling_config(NodegroupScalingConfig::builder().min_size(min).desired_size(desired).max_size(max).build())
            .client_request_token(token);
        let reply = self.write(permit, OPERATION, &format!("{cluster}/{name}"), request.send()).await?;
        required(reply.update.and_then(|update| update.id), OPERATION, "update id")
    }

    async fn asgs(&self, name: Option<&AsgName>) -> Result<Vec<Asg>, AwsError> {
        const OPERATION: &str = "autoscaling:DescribeAutoScalingGroups";
        let mut groups = Vec::new();
        let names = name.map(|name| vec![name.to_string()]);
        let request =
            self.autoscaling().describe_auto_scaling_groups().set_auto_scaling_group_names(names).max_records(PAGE);
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate(OPERATION, name.map_or(self.region(), AsgName::as_str), send, |page| {
            for group in page.auto_scaling_groups.unwrap_or_default() {
                groups.push(required(convert::asg(group), OPERATION, "ARN, name and sizes for a group")?);
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(groups)
    }

    async fn scheduled_actions(&self, asg: Option<&AsgName>) -> Result<Vec<ScheduledAction>, AwsError> {
        const OPERATION: &str = "autoscaling:DescribeScheduledActions";
        let mut actions = Vec::new();
        let request =
            self.autoscaling().describe_scheduled_actions().set_auto_scaling_group_name(asg.map(AsgName::to_string));
        let send = |token| request.clone().max_records(PAGE).set_next_token(token).send();
        self.paginate(OPERATION, asg.map_or(self.region(), AsgName::as_str), send, |page| {
            for action in page.scheduled_update_group_actions.unwrap_or_default() {
                actions.push(required(convert::action(action), OPERATION, "name and group for an action")?);
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(actions)
    }

    async fn resize_asg(&self, permit: Permit, name: &AsgName, sizes: Sizes) -> Result<(), AwsError> {
        let [min, desired, max] = convert::signed(sizes);
        let request = self.autoscaling().update_auto_scaling_group().auto_scaling_group_name(name.as_str());
        let request = request.min_size(min).desired_capacity(desired).max_size(max);
        self.write(permit, "autoscaling:UpdateAutoScalingGroup", name.as_str(), request.send()).await.map(drop)
    }

    async fn nodes(&self, filter: &NodeFilter, add: impl FnMut(Node)) -> Result<(), AwsError> {
        let tags = match filter {
            NodeFilter::AnyKey(keys) => filters("tag-key", keys),
            NodeFilter::Tag(key, value) => filters(&format!("tag:{key}"), &[value]),
        };
        let filters = [tags, filters("instance-state-name", &["pending", "running"])].concat();
        self.describe_nodes(filters, "the nodes of clusters", add).await
    }

    /// The CSI driver names the cluster in a tag only if it is configured to, so the attached volumes count too.
    async fn volume_zones(&self, cluster: &str, instances: &[InstanceId]) -> Result<BTreeSet<String>, AwsError> {
        let persistent = filters("tag-key", &["kubernetes.io/created-for/pv/name", "CSIVolumeName"]);
        let tagged = filters(&format!("tag:kubernetes.io/cluster/{cluster}"), &["owned", "shared"]);
        let mut zones = BTreeSet::new();
        for filter in tagged.into_iter().chain(filters("attachment.instance-id", instances)) {
            let request = self.ec2().describe_volumes().set_filters(Some(persistent.clone())).filters(filter);
            let send = |token| request.clone().max_results(500).set_next_token(token).send();
            self.paginate("ec2:DescribeVolumes", "a cluster's persistent volumes", send, |page| {
                zones.extend(page.volumes().iter().filter_map(|volume| volume.availability_zone.clone()));
                Ok(page.next_token)
            })
            .await?;
        }
        Ok(zones)
    }

    async fn fargate_profiles(&self, cluster: &str) -> Result<Vec<String>, AwsError> {
        let mut names = Vec::new();
        let send = |token| self.eks().list_fargate_profiles().cluster_name(cluster).set_next_token(token).send();
        self.paginate("eks:ListFargateProfiles", cluster, send, |page| {
            names.extend(page.fargate_profile_names.unwrap_or_default());
            Ok(page.next_token)
        })
        .await?;
        Ok(names)
    }

    async fn terminate_instances(&self, permit: Permit, ids: &[InstanceId]) -> Result<(), AwsError> {
        let request =
            self.ec2().terminate_instances().set_instance_ids(Some(ids.iter().map(InstanceId::to_string).collect()));
        self.write(permit, "ec2:TerminateInstances", "a cluster's Karpenter nodes", request.send()).await.map(drop)
    }

    /// By filter, because one instance that no longer exists would fail a call by ids.
    async fn nodes_by_id(&self, ids: &[InstanceId]) -> Result<Vec<Node>, AwsError> {
        let mut nodes = Vec::new();
        for filter in filters("instance-id", ids) {
            self.describe_nodes(vec![filter], "a group's instances", |node| nodes.push(node)).await?;
        }
        Ok(nodes)
    }

    async fn volume_tags(&self, ids: &[VolumeId]) -> Result<BTreeMap<VolumeId, Tags>, AwsError> {
        const OPERATION: &str = "ec2:DescribeVolumes";
        let mut tags = BTreeMap::new();
        for filter in filters("volume-id", ids) {
            let request = self.ec2().describe_volumes().filters(filter);
            let send = |token| request.clone().set_next_token(token).send();
            self.paginate(OPERATION, "the volumes of a group's instances", send, |page| {
                for volume in page.volumes() {
                    let id = required(volume.volume_id(), OPERATION, "id for a volume")?;
                    tags.insert(id.into(), ec2_tags(volume.tags()));
                }
                Ok(page.next_token)
            })
            .await?;
        }
        Ok(tags)
    }
}

impl Aws {
    async fn describe_nodes(
        &self,
        filters: Vec<Filter>,
        subject: &str,
        mut add: impl FnMut(Node),
    ) -> Result<(), AwsError> {
        const OPERATION: &str = "ec2:DescribeInstances";
        let request =
            self.ec2().describe_instances().set_filters(Some(filters)).include_managed_resources(true).max_results(500);
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate(OPERATION, subject, send, |page| {
            for instance in page.reservations().iter().flat_map(|reservation| reservation.instances()) {
                add(required(convert::node(instance), OPERATION, "id and launch time for an instance")?);
            }
            Ok(page.next_token)
        })
        .await
    }
}
