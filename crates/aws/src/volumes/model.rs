//! EC2's descriptions as our own types. A field that a decision needs is an error if it is missing.

use aws_sdk_ec2::types as sdk;
use remediator_core::volumes::model::{
    Attachment, Gib, Instance, InstanceDetails, InstanceState, Snapshot, SnapshotState, Volume, VolumeState,
};
use remediator_core::volumes::spec::{MultiAz, VolumeSpec};
use remediator_engine::AwsError;

use crate::convert::{ec2_tags, required, timestamp};

pub(super) const DESCRIBE_VOLUMES: &str = "ec2:DescribeVolumes";
pub(super) const DESCRIBE_INSTANCES: &str = "ec2:DescribeInstances";
pub(super) const DESCRIBE_SNAPSHOTS: &str = "ec2:DescribeSnapshots";

pub(super) fn text(field: Option<String>) -> Option<String> {
    field.filter(|text| !text.is_empty())
}

pub(super) fn number(field: Option<i32>) -> Option<u32> {
    field?.try_into().ok()
}

pub(super) fn volume(volume: sdk::Volume) -> Result<Volume, AwsError> {
    let attachments = volume.attachments.into_iter().flatten();
    let operator = volume.operator.filter(|operator| operator.managed == Some(true));
    Ok(Volume {
        id: required(volume.volume_id, DESCRIBE_VOLUMES, "volumeId")?.into(),
        state: match volume.state {
            Some(sdk::VolumeState::Creating) => VolumeState::Creating,
            Some(sdk::VolumeState::Available) => VolumeState::Available,
            Some(sdk::VolumeState::InUse) => VolumeState::InUse,
            Some(sdk::VolumeState::Deleting | sdk::VolumeState::Deleted) => VolumeState::Gone,
            Some(sdk::VolumeState::Error) => VolumeState::Error,
            _ => VolumeState::Other,
        },
        spec: VolumeSpec {
            zone: required(volume.availability_zone, DESCRIBE_VOLUMES, "availabilityZone")?,
            volume_type: required(volume.volume_type, DESCRIBE_VOLUMES, "volumeType")?.as_str().to_owned(),
            size: Gib(required(number(volume.size), DESCRIBE_VOLUMES, "size")?),
            iops: number(volume.iops),
            throughput: number(volume.throughput),
            kms_key: text(volume.kms_key_id),
            multi_attach: volume.multi_attach_enabled == Some(true),
            outpost: text(volume.outpost_arn),
            multi_az: volume.multi_availability_zone_configuration.and_then(multi_az),
            trim_on_attach: volume.trim_on_attach.map(|trim| trim.as_str().to_owned()),
        },
        attachments: attachments
            .filter(|attachment| attachment.state != Some(sdk::VolumeAttachmentState::Detached))
            .map(attachment)
            .collect(),
        tags: ec2_tags(&volume.tags.unwrap_or_default()),
        created_at: volume.create_time.and_then(timestamp),
        operator: operator.map(|operator| text(operator.principal).unwrap_or_else(|| "an AWS service".to_owned())),
    })
}

fn multi_az(configuration: sdk::MultiAvailabilityZoneVolumeConfiguration) -> Option<MultiAz> {
    let standbys = configuration.standby_availability_zones.into_iter().flatten();
    Some(MultiAz {
        configuration_type: configuration.configuration_type?.as_str().to_owned(),
        standby_zones: standbys.filter_map(|standby| text(standby.availability_zone)).collect(),
    })
}

fn attachment(attachment: sdk::VolumeAttachment) -> Attachment {
    Attachment {
        instance: text(attachment.instance_id).map(Into::into),
        device: text(attachment.device),
        since: attachment.attach_time.and_then(timestamp),
        is_detaching: !matches!(
            attachment.state,
            Some(sdk::VolumeAttachmentState::Attached | sdk::VolumeAttachmentState::Attaching)
        ),
        delete_on_termination: attachment.delete_on_termination == Some(true),
    }
}

pub(super) fn instance(instance: sdk::Instance) -> Result<Instance, AwsError> {
    let state = instance.state.and_then(|state| state.name);
    let is_pending = state == Some(sdk::InstanceStateName::Pending);
    let is_stopped = matches!(state, Some(sdk::InstanceStateName::Stopping | sdk::InstanceStateName::Stopped));
    let mappings = instance.block_device_mappings.into_iter().flatten();
    Ok(Instance {
        id: required(instance.instance_id, DESCRIBE_INSTANCES, "instanceId")?.into(),
        state: match state {
            Some(sdk::InstanceStateName::ShuttingDown) => InstanceState::ShuttingDown,
            Some(sdk::InstanceStateName::Terminated) => InstanceState::Terminated,
            _ => InstanceState::Active,
        },
        tags: ec2_tags(&instance.tags.unwrap_or_default()),
        details: InstanceDetails {
            pending_since: instance.launch_time.filter(|_| is_pending).and_then(timestamp),
            started_at: instance.launch_time.and_then(timestamp),
            is_stopped,
            has_profile: instance.iam_instance_profile.is_some(),
            root_device: text(instance.root_device_name),
            windows: instance.platform.is_some_and(|platform| platform.as_str().eq_ignore_ascii_case("windows")),
            devices: mappings.filter_map(|mapping| text(mapping.device_name)).collect(),
        },
    })
}

pub(super) fn snapshot(snapshot: sdk::Snapshot) -> Result<Snapshot, AwsError> {
    Ok(Snapshot {
        id: required(snapshot.snapshot_id, DESCRIBE_SNAPSHOTS, "snapshotId")?.into(),
        volume: snapshot.volume_id.unwrap_or_default().into(),
        state: match snapshot.state {
            Some(sdk::SnapshotState::Completed) => SnapshotState::Completed,
            Some(sdk::SnapshotState::Error) => {
                SnapshotState::Failed(text(snapshot.state_message).unwrap_or_else(|| "AWS gives no cause".to_owned()))
            }
            _ => SnapshotState::Pending,
        },
        tags: ec2_tags(&snapshot.tags.unwrap_or_default()),
    })
}
