//! The calls that the `capacity` job makes.

use std::collections::{BTreeMap, BTreeSet};

use remediator_core::capacity::scheduled_actions::ScheduledAction;
use remediator_core::capacity::{Asg, Node, NodeFilter, Nodegroup, Sizes, Update};
use remediator_core::ids::{AsgName, InstanceId, VolumeId};
use remediator_core::tags::Tags;

use super::kubernetes::ClusterApi;
use crate::{AwsError, Permit};

/// A read by name of an EKS resource that does not exist is an error of the kind `NotFound`.
pub trait CapacityApi: ClusterApi {
    async fn clusters(&self) -> Result<Vec<String>, AwsError>;

    async fn cluster_tags(&self, cluster: &str) -> Result<Tags, AwsError>;

    async fn nodegroups(&self, cluster: &str) -> Result<Vec<String>, AwsError>;

    async fn nodegroup(&self, cluster: &str, name: &str) -> Result<Nodegroup, AwsError>;

    /// In no particular order.
    async fn update_ids(&self, cluster: &str, name: &str) -> Result<Vec<String>, AwsError>;

    async fn update(&self, cluster: &str, name: &str, id: &str) -> Result<Update, AwsError>;

    /// The group of this name if there is one, or every group if no name is given.
    async fn asgs(&self, name: Option<&AsgName>) -> Result<Vec<Asg>, AwsError>;

    /// The scheduled actions of one group, or of all groups.
    async fn scheduled_actions(&self, asg: Option<&AsgName>) -> Result<Vec<ScheduledAction>, AwsError>;

    /// Those of these instances that exist.
    async fn nodes_by_id(&self, ids: &[InstanceId]) -> Result<Vec<Node>, AwsError>;

    /// The tags of those of these volumes that exist.
    async fn volume_tags(&self, ids: &[VolumeId]) -> Result<BTreeMap<VolumeId, Tags>, AwsError>;

    /// Passes each pending or running instance to `add`, a page at a time. Those that AWS manages are included.
    async fn nodes(&self, filter: &NodeFilter, add: impl FnMut(Node)) -> Result<(), AwsError>;

    /// The zones of the persistent volumes that have this cluster's tag, or that are attached to these instances.
    async fn volume_zones(&self, cluster: &str, instances: &[InstanceId]) -> Result<BTreeSet<String>, AwsError>;

    async fn fargate_profiles(&self, cluster: &str) -> Result<Vec<String>, AwsError>;

    async fn terminate_instances(&self, permit: Permit, ids: &[InstanceId]) -> Result<(), AwsError>;

    /// Returns the id of the update. A repeated call with the same token is the same update.
    async fn resize_nodegroup(
        &self,
        permit: Permit,
        cluster: &str,
        name: &str,
        sizes: Sizes,
        token: &str,
    ) -> Result<String, AwsError>;

    async fn resize_asg(&self, permit: Permit, name: &AsgName, sizes: Sizes) -> Result<(), AwsError>;
}
