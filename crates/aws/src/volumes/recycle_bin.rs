//! Recycle Bin's rules, and the EC2 calls that put a volume into it and take it out.

use aws_sdk_ec2::types::{Tag, VolumeRecycleBinInfo};
use aws_sdk_rbin::types::{ResourceTag, ResourceType, RuleStatus};
use remediator_core::ids::VolumeId;
use remediator_core::tags::RECYCLE;
use remediator_core::volumes::recycle_bin::{RecycledVolume, RetentionRule};
use remediator_core::volumes::spec::{Gib, VolumeSpec};
use remediator_engine::volumes::RecycleBinApi;
use remediator_engine::{AwsError, Permit};

use super::PAGE;
use super::model::number;
use crate::Aws;
use crate::convert::{required, timestamp};

const LIST: &str = "ec2:ListVolumesInRecycleBin";

impl RecycleBinApi for Aws {
    /// `ListRules` returns neither a rule's tags nor its status.
    async fn retention_rules(&self) -> Result<Vec<RetentionRule>, AwsError> {
        let request = self.rbin().list_rules().resource_type(ResourceType::EbsVolume);
        let (send, mut ids) = (|token| request.clone().set_next_token(token).send(), Vec::new());
        self.paginate("rbin:ListRules", "the rules", send, |page| {
            ids.extend(page.rules.into_iter().flatten().filter_map(|rule| rule.identifier));
            Ok(page.next_token)
        })
        .await?;
        let mut rules = Vec::new();
        for id in &ids {
            let rule = self.call("rbin:GetRule", id, || self.rbin().get_rule().identifier(id).send()).await;
            let rule = AwsError::ignore_not_found(rule)?.filter(|rule| rule.status == Some(RuleStatus::Available));
            rules.extend(rule.and_then(|rule| {
                let days = rule.retention_period?.retention_period_value.try_into().ok()?;
                Some(RetentionRule {
                    days,
                    tags: pairs(rule.resource_tags),
                    excluded_tags: pairs(rule.exclude_resource_tags),
                })
            }));
        }
        Ok(rules)
    }

    async fn recycled_volumes(&self, id: Option<&VolumeId>) -> Result<Vec<RecycledVolume>, AwsError> {
        let request = match id {
            Some(id) => self.ec2().list_volumes_in_recycle_bin().volume_ids(id.as_str()),
            None => self.ec2().list_volumes_in_recycle_bin().max_results(PAGE),
        };
        let (send, mut found) = (|token| request.clone().set_next_token(token).send(), Vec::new());
        let listing = self.paginate(LIST, id.map_or("the volumes", VolumeId::as_str), send, |page| {
            for volume in page.volumes.into_iter().flatten() {
                found.push(recycled(volume)?);
            }
            Ok(page.next_token)
        });
        // AWS does not document whether an unknown id is an error or gives an empty list.
        AwsError::ignore_not_found(listing.await)?;
        Ok(found)
    }

    async fn add_recycle_tag(&self, permit: Permit, id: &VolumeId) -> Result<(), AwsError> {
        let tag = Tag::builder().key(RECYCLE.key).value(RECYCLE.example).build();
        let request = self.ec2().create_tags().resources(id.as_str()).tags(tag);
        self.write(permit, "ec2:CreateTags", id.as_str(), request.send()).await.map(drop)
    }

    async fn delete_tags(&self, permit: Permit, id: &VolumeId, keys: &[String]) -> Result<(), AwsError> {
        // A request with no keys would delete every tag.
        if keys.is_empty() {
            return Ok(());
        }
        let tags = keys.iter().map(|key| Tag::builder().key(key).build()).collect();
        let request = self.ec2().delete_tags().resources(id.as_str()).set_tags(Some(tags));
        self.write(permit, "ec2:DeleteTags", id.as_str(), request.send()).await.map(drop)
    }

    async fn restore_from_recycle_bin(&self, permit: Permit, id: &VolumeId) -> Result<(), AwsError> {
        let request = self.ec2().restore_volume_from_recycle_bin().volume_id(id.as_str());
        self.write(permit, "ec2:RestoreVolumeFromRecycleBin", id.as_str(), request.send()).await.map(drop)
    }
}

fn pairs(tags: Option<Vec<ResourceTag>>) -> Vec<(String, String)> {
    tags.into_iter().flatten().map(|tag| (tag.resource_tag_key, tag.resource_tag_value.unwrap_or_default())).collect()
}

fn recycled(volume: VolumeRecycleBinInfo) -> Result<RecycledVolume, AwsError> {
    Ok(RecycledVolume {
        id: required(volume.volume_id, LIST, "volumeId")?.into(),
        spec: VolumeSpec {
            zone: volume.availability_zone.unwrap_or_default(),
            volume_type: volume.volume_type.map(|name| name.as_str().to_owned()).unwrap_or_default(),
            size: Gib(number(volume.size).unwrap_or_default()),
            ..VolumeSpec::default()
        },
        entered_at: required(volume.recycle_bin_enter_time.and_then(timestamp), LIST, "recycleBinEnterTime")?,
        exit_at: required(volume.recycle_bin_exit_time.and_then(timestamp), LIST, "recycleBinExitTime")?,
    })
}
