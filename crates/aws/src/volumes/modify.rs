//! The EC2 calls for resizes, `DeleteOnTermination`, snapshot retention and restores.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{
    self as sdk, EbsInstanceBlockDeviceSpecification, InstanceBlockDeviceMappingSpecification, ResourceType,
};
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::volumes::delete_on_termination::AttachmentId;
use remediator_core::volumes::model::{Gib, Volume};
use remediator_core::volumes::performance::Performance;
use remediator_core::volumes::resize::{Modification, ModificationState, ResizeSpec};
use remediator_core::volumes::restore::CreatedVolume;
use remediator_core::volumes::retention::state::DeletedVolume;
use remediator_core::volumes::spec::{MultiAz, VolumeSpec};
use remediator_engine::volumes::ModifyApi;
use remediator_engine::{AwsError, Permit};

use super::model::{number, text};
use super::{PAGE, subject, tag_specification};
use crate::Aws;
use crate::convert::{filters, required, timestamp};

const DESCRIBE: &str = "ec2:DescribeVolumesModifications";

impl ModifyApi for Aws {
    /// By filter, because a volume that was never modified fails a call by ids.
    async fn modifications(&self, ids: &[VolumeId]) -> Result<BTreeMap<VolumeId, Modification>, AwsError> {
        let mut found = BTreeMap::<VolumeId, Modification>::new();
        for filter in filters("volume-id", ids) {
            let request = self.ec2().describe_volumes_modifications().filters(filter.clone()).max_results(PAGE);
            let send = |token| request.clone().set_next_token(token).send();
            self.paginate(DESCRIBE, subject(Some(&filter), "the volumes"), send, |page| {
                for described in page.volumes_modifications.into_iter().flatten() {
                    let (id, modification) = modification(described)?;
                    if found.get(&id).is_none_or(|other| other.started_at <= modification.started_at) {
                        found.insert(id, modification);
                    }
                }
                Ok(page.next_token)
            })
            .await?;
        }
        Ok(found)
    }

    async fn image_using(&self, snapshot: &SnapshotId) -> Result<Option<String>, AwsError> {
        let request = self.ec2().describe_images().owners("self").include_deprecated(true).include_disabled(true);
        let request = request.set_filters(Some(filters("block-device-mapping.snapshot-id", &[snapshot])));
        let (send, mut images) = (|token| request.clone().set_next_token(token).send(), Vec::new());
        self.paginate("ec2:DescribeImages", snapshot.as_str(), send, |page| {
            images.extend(page.images.into_iter().flatten().map(|image| image.image_id.unwrap_or_default()));
            Ok(page.next_token)
        })
        .await?;
        Ok(images.into_iter().next())
    }

    async fn volumes_from_snapshot(&self, snapshot: &SnapshotId) -> Result<Vec<Volume>, AwsError> {
        self.find_volumes(filters("snapshot-id", &[snapshot])).await
    }

    async fn modify_volume(&self, permit: Permit, id: &VolumeId, spec: &ResizeSpec) -> Result<(), AwsError> {
        let (to, signed) = (spec.new_performance(), |n: u32| n.try_into().unwrap_or(i32::MAX));
        let request = (self.ec2().modify_volume().volume_id(id.as_str()))
            .set_size(spec.grows().then_some(spec.to.0).map(signed))
            .set_volume_type(to.map(|to| to.volume_type.as_str().into()))
            .set_iops(to.and_then(|to| to.iops).map(signed))
            .set_throughput(to.and_then(|to| to.throughput).map(signed));
        self.write(permit, "ec2:ModifyVolume", id.as_str(), request.send()).await.map(drop)
    }

    async fn set_delete_on_termination(
        &self,
        permit: Permit,
        id: &VolumeId,
        AttachmentId { instance, device, .. }: &AttachmentId,
        value: bool,
    ) -> Result<(), AwsError> {
        let ebs = EbsInstanceBlockDeviceSpecification::builder().volume_id(id.as_str()).delete_on_termination(value);
        let mapping = InstanceBlockDeviceMappingSpecification::builder().device_name(device).ebs(ebs.build()).build();
        let request =
            self.ec2().modify_instance_attribute().instance_id(instance.as_str()).block_device_mappings(mapping);
        self.write(permit, "ec2:ModifyInstanceAttribute", instance.as_str(), request.send()).await.map(drop)
    }

    async fn delete_snapshot(&self, permit: Permit, id: &SnapshotId) -> Result<(), AwsError> {
        let request = self.ec2().delete_snapshot().snapshot_id(id.as_str());
        self.write(permit, "ec2:DeleteSnapshot", id.as_str(), request.send()).await.map(drop)
    }

    async fn create_volume(
        &self,
        permit: Permit,
        deleted: &DeletedVolume,
        snapshot: &SnapshotId,
        client_token: &str,
    ) -> Result<CreatedVolume, AwsError> {
        const OPERATION: &str = "ec2:CreateVolume";
        let spec = &deleted.shape;
        let number = |n: Option<u32>| n.and_then(|n| n.try_into().ok());
        let request = self
            .ec2()
            .create_volume()
            .client_token(client_token)
            .snapshot_id(snapshot.as_str())
            .availability_zone(&spec.zone)
            .volume_type(spec.volume_type.as_str().into())
            .set_size(number(Some(spec.size.0)))
            .set_iops(number(spec.provisioned_iops()))
            .set_throughput(number(spec.provisioned_throughput()))
            .set_encrypted(spec.kms_key.as_ref().map(|_| true))
            .set_kms_key_id(spec.kms_key.clone())
            .set_multi_attach_enabled(spec.multi_attach.then_some(true))
            .set_outpost_arn(spec.outpost.clone())
            .set_multi_availability_zone_configuration(spec.multi_az.as_ref().map(multi_az_request))
            .set_trim_on_attach(spec.trim_on_attach.as_deref().map(Into::into))
            .set_tag_specifications(tag_specification(ResourceType::Volume, &deleted.tags_to_restore()));
        let created = self.write(permit, OPERATION, snapshot.as_str(), request.send()).await?;
        Ok(CreatedVolume {
            id: required(created.volume_id, OPERATION, "volumeId")?.into(),
            has_failed: matches!(
                created.state,
                Some(sdk::VolumeState::Deleting | sdk::VolumeState::Deleted | sdk::VolumeState::Error)
            ),
        })
    }
}

fn multi_az_request(multi_az: &MultiAz) -> sdk::MultiAvailabilityZoneVolumeConfigurationRequest {
    let standby = |zone| sdk::StandbyVolumeAvailabilityZoneRequest::builder().availability_zone(zone).build();
    sdk::MultiAvailabilityZoneVolumeConfigurationRequest::builder()
        .configuration_type(multi_az.configuration_type.as_str().into())
        .set_standby_availability_zones(Some(multi_az.standby_zones.iter().map(standby).collect()))
        .build()
}

fn modification(described: sdk::VolumeModification) -> Result<(VolumeId, Modification), AwsError> {
    let state = match described.modification_state {
        Some(sdk::VolumeModificationState::Optimizing) => ModificationState::Optimizing,
        Some(sdk::VolumeModificationState::Completed) => ModificationState::Completed,
        Some(sdk::VolumeModificationState::Failed) => {
            ModificationState::Failed(text(described.status_message).unwrap_or_else(|| "AWS gives no cause".to_owned()))
        }
        _ => ModificationState::Modifying,
    };
    let (to, started_at) = (number(described.target_size).map(Gib), described.start_time.and_then(timestamp));
    let (iops, throughput) = (number(described.target_iops), number(described.target_throughput));
    let target = |kind: sdk::VolumeType| VolumeSpec {
        volume_type: kind.as_str().to_owned(),
        iops,
        throughput,
        ..VolumeSpec::default()
    };
    let performance = described.target_volume_type.map(|kind| Performance::of(&target(kind)));
    Ok((
        required(described.volume_id, DESCRIBE, "volumeId")?.into(),
        Modification { state, to, performance, started_at },
    ))
}
