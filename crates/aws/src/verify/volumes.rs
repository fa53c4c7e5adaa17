//! The test volumes and their snapshots.

use aws_sdk_ec2::types::{ResourceType, Tag, TagSpecification, VolumeType};
use remediator_core::volumes::model::{Snapshot, Volume};
use remediator_engine::AwsError;

use super::resources::{TestResources, filter};
use crate::convert::required;

/// An encrypted gp3 volume of 1 GiB.
#[derive(Clone, Copy, Default)]
pub struct NewVolume<'a> {
    pub zone: &'a str,
    pub token: &'a str,
    pub kms_key: Option<&'a str>,
    pub snapshot: Option<&'a str>,
    /// Besides the tags of every test resource.
    pub tag: Option<(&'a str, &'a str)>,
}

impl TestResources<'_> {
    pub async fn create_volume(&self, new: NewVolume<'_>) -> Result<String, AwsError> {
        const OPERATION: &str = "ec2:CreateVolume";
        let mut tags = self.tags();
        tags.extend(new.tag.map(|(key, value)| Tag::builder().key(key).value(value).build()));
        let request = (self.aws.ec2().create_volume())
            .availability_zone(new.zone)
            .size(1)
            .volume_type(VolumeType::Gp3)
            .encrypted(true)
            .set_kms_key_id(new.kms_key.map(str::to_owned))
            .set_snapshot_id(new.snapshot.map(str::to_owned))
            .tag_specifications(
                TagSpecification::builder().resource_type(ResourceType::Volume).set_tags(Some(tags)).build(),
            )
            .client_token(new.token);
        let created = self.aws.call(OPERATION, "a test volume", || request.clone().send()).await?;
        required(created.volume_id, OPERATION, "volumeId")
    }

    pub async fn volumes(&self) -> Result<Vec<Volume>, AwsError> {
        Ok(self.aws.find_volumes(vec![self.owned()]).await?.into_iter().filter(Volume::exists).collect())
    }

    pub async fn attach(&self, volume: &str, instance: &str, device: &str) -> Result<(), AwsError> {
        let send = || self.aws.ec2().attach_volume().volume_id(volume).instance_id(instance).device(device).send();
        self.aws.call("ec2:AttachVolume", volume, send).await.map(drop)
    }

    pub async fn detach(&self, volume: &str, instance: &str) -> Result<(), AwsError> {
        let send = || self.aws.ec2().detach_volume().volume_id(volume).instance_id(instance).send();
        self.aws.call("ec2:DetachVolume", volume, send).await.map(drop)
    }

    pub async fn tag(&self, id: &str, key: &str, value: &str) -> Result<(), AwsError> {
        let request = self.aws.ec2().create_tags().resources(id).tags(Tag::builder().key(key).value(value).build());
        self.aws.call("ec2:CreateTags", id, || request.clone().send()).await.map(drop)
    }

    pub async fn untag(&self, id: &str, key: &str) -> Result<(), AwsError> {
        let request = self.aws.ec2().delete_tags().resources(id).tags(Tag::builder().key(key).build());
        self.aws.call("ec2:DeleteTags", id, || request.clone().send()).await.map(drop)
    }

    pub async fn delete_volume(&self, id: &str) -> Result<(), AwsError> {
        let send = || self.aws.ec2().delete_volume().volume_id(id).send();
        AwsError::ignore_not_found(self.aws.call("ec2:DeleteVolume", id, send).await).map(drop)
    }

    /// A repeated call makes a second snapshot, which is removed with the others.
    pub async fn create_snapshot(&self, volume: &str) -> Result<String, AwsError> {
        const OPERATION: &str = "ec2:CreateSnapshot";
        let request =
            self.aws.ec2().create_snapshot().volume_id(volume).tag_specifications(self.tagged(ResourceType::Snapshot));
        required(
            self.aws.call(OPERATION, volume, || request.clone().send()).await?.snapshot_id,
            OPERATION,
            "snapshotId",
        )
    }

    /// The command's own, and those that the function made of the test volume.
    pub async fn snapshots(&self) -> Result<Vec<Snapshot>, AwsError> {
        self.aws.find_snapshots(vec![filter("tag:Name", &self.names.name_tag())]).await
    }

    pub async fn delete_snapshot(&self, id: &str) -> Result<(), AwsError> {
        let send = || self.aws.ec2().delete_snapshot().snapshot_id(id).send();
        AwsError::ignore_not_found(self.aws.call("ec2:DeleteSnapshot", id, send).await).map(drop)
    }
}
