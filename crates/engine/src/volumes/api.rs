//! The EC2 calls that every part of the job reads with, and the two writes for an orphaned volume.

use remediator_core::ids::{InstanceId, SnapshotId, VolumeId};
use remediator_core::tags::Tags;
use remediator_core::volumes::model::{Instances, Snapshot, Volume};

use super::recycle_bin_api::RecycleBinApi;
use crate::kubernetes::KubernetesApi;
use crate::{AwsError, Page, Permit};

/// A read by ids omits the ids that EC2 does not know, and makes no call for an empty list.
pub trait VolumesApi: KubernetesApi + RecycleBinApi {
    async fn volume_page(&self, token: Option<String>) -> Result<Page<Volume>, AwsError>;
    async fn volumes(&self, ids: &[VolumeId]) -> Result<Vec<Volume>, AwsError>;
    async fn volumes_attached_to(&self, instance: &InstanceId) -> Result<Vec<Volume>, AwsError>;
    async fn all_instances(&self) -> Result<Instances, AwsError>;
    async fn instances(&self, ids: &[InstanceId]) -> Result<Instances, AwsError>;

    /// This account's snapshots that are tagged with one of these tokens.
    async fn snapshots_with_tokens(&self, tokens: &[String]) -> Result<Vec<Snapshot>, AwsError>;
    async fn snapshot(&self, id: &SnapshotId) -> Result<Option<Snapshot>, AwsError>;

    async fn create_snapshot(&self, permit: Permit, volume: &VolumeId, tags: &Tags) -> Result<SnapshotId, AwsError>;
    async fn delete_volume(&self, permit: Permit, id: &VolumeId) -> Result<(), AwsError>;

    async fn volume(&self, id: &VolumeId) -> Result<Option<Volume>, AwsError> {
        Ok(self.volumes(std::slice::from_ref(id)).await?.pop())
    }
}
