//! The EC2 calls for resizes, `DeleteOnTermination`, snapshot retention and restores.

use std::collections::BTreeMap;

use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::volumes::delete_on_termination::AttachmentId;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::protection::AttachedVolume;
use remediator_core::volumes::resize::{Modification, ResizeSpec};
use remediator_core::volumes::restore::CreatedVolume;
use remediator_core::volumes::retention::state::DeletedVolume;

use super::api::VolumesApi;
use super::command_api::CommandApi;
use crate::{AwsError, Permit};

pub trait ModifyApi: VolumesApi + CommandApi {
    /// The latest modification of each volume that has had one. It makes no call for an empty list.
    async fn modifications(&self, ids: &[VolumeId]) -> Result<BTreeMap<VolumeId, Modification>, AwsError>;
    /// The id of one of this account's images that uses the snapshot.
    async fn image_using(&self, snapshot: &SnapshotId) -> Result<Option<String>, AwsError>;
    async fn volumes_from_snapshot(&self, snapshot: &SnapshotId) -> Result<Vec<Volume>, AwsError>;

    async fn modify_volume(&self, permit: Permit, id: &VolumeId, spec: &ResizeSpec) -> Result<(), AwsError>;
    /// EC2 rejects the call if another volume is now attached to the device.
    async fn set_delete_on_termination(
        &self,
        permit: Permit,
        id: &VolumeId,
        attachment: &AttachmentId,
        value: bool,
    ) -> Result<(), AwsError>;
    async fn delete_snapshot(&self, permit: Permit, id: &SnapshotId) -> Result<(), AwsError>;
    async fn create_volume(
        &self,
        permit: Permit,
        deleted: &DeletedVolume,
        snapshot: &SnapshotId,
        client_token: &str,
    ) -> Result<CreatedVolume, AwsError>;

    /// Reads a volume, and then the instances that it is attached to.
    async fn attached_volume(&self, id: &VolumeId) -> Result<AttachedVolume, AwsError> {
        let volume = self.volume(id).await?;
        let instances = self.instances(&Vec::from_iter(volume.iter().flat_map(Volume::instances).cloned())).await?;
        Ok(AttachedVolume::new(id, volume.as_ref(), &instances))
    }
}
