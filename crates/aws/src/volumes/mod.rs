//! The `volumes` job's calls to EC2 and Systems Manager.

mod commands;
mod model;
mod modify;
mod recycle_bin;

use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};
use remediator_core::ids::{InstanceId, SnapshotId, VolumeId};
use remediator_core::tags::Tags;
use remediator_core::volumes::model::{Instances, Snapshot, Volume};
use remediator_core::volumes::spec::TOKEN_TAG;
use remediator_core::volumes::tagging::NewTag;
use remediator_engine::volumes::{TagApi, VolumesApi};
use remediator_engine::{AwsError, Page, Permit};

use crate::Aws;
use crate::batch::replies_by_key;
use crate::convert::{filters, required};

const PAGE: i32 = 500;

/// The subject of an error: the only value of the filter, or else `many`.
fn subject<'a>(filter: Option<&'a Filter>, many: &'a str) -> &'a str {
    match filter.map(Filter::values) {
        Some([one]) => one,
        _ => many,
    }
}

fn tag_specification(resource: ResourceType, tags: &Tags) -> Option<Vec<TagSpecification>> {
    let tags: Vec<_> = tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect();
    (!tags.is_empty()).then(|| vec![TagSpecification::builder().resource_type(resource).set_tags(Some(tags)).build()])
}

impl Aws {
    async fn describe_volumes(&self, filter: Option<&Filter>, token: Option<String>) -> Result<Page<Volume>, AwsError> {
        let request = self.ec2().describe_volumes().set_filters(filter.map(|filter| vec![filter.clone()]));
        let request = request.max_results(PAGE).set_next_token(token);
        let page =
            self.call(model::DESCRIBE_VOLUMES, subject(filter, "the volumes"), || request.clone().send()).await?;
        let items = page.volumes.into_iter().flatten().map(model::volume).collect::<Result<_, _>>()?;
        Ok(Page { items, next: page.next_token.filter(|token| !token.is_empty()) })
    }

    pub(crate) async fn find_volumes(&self, filters: Vec<Filter>) -> Result<Vec<Volume>, AwsError> {
        let mut volumes = Vec::new();
        for filter in &filters {
            let mut token = None;
            loop {
                let page = self.describe_volumes(Some(filter), token).await?;
                volumes.extend(page.items);
                let Some(next) = page.next else { break };
                token = Some(next);
            }
        }
        Ok(volumes)
    }

    async fn find_instances(&self, filter: Option<Filter>, found: &mut Instances) -> Result<(), AwsError> {
        let request =
            self.ec2().describe_instances().set_filters(filter.clone().map(|filter| vec![filter])).max_results(PAGE);
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate(model::DESCRIBE_INSTANCES, subject(filter.as_ref(), "the instances"), send, |page| {
            for instance in
                page.reservations.into_iter().flatten().flat_map(|reservation| reservation.instances).flatten()
            {
                let instance = model::instance(instance)?;
                found.insert(instance.id.clone(), instance);
            }
            Ok(page.next_token)
        })
        .await
    }

    pub(crate) async fn find_snapshots(&self, filters: Vec<Filter>) -> Result<Vec<Snapshot>, AwsError> {
        let mut found = Vec::new();
        for filter in filters {
            let request = self.ec2().describe_snapshots().owner_ids("self").filters(filter.clone()).max_results(PAGE);
            let send = |token| request.clone().set_next_token(token).send();
            self.paginate(model::DESCRIBE_SNAPSHOTS, subject(Some(&filter), "our snapshots"), send, |page| {
                for snapshot in page.snapshots.into_iter().flatten() {
                    found.push(model::snapshot(snapshot)?);
                }
                Ok(page.next_token)
            })
            .await?;
        }
        Ok(found)
    }
}

impl VolumesApi for Aws {
    async fn volume_page(&self, token: Option<String>) -> Result<Page<Volume>, AwsError> {
        self.describe_volumes(None, token).await
    }

    async fn volumes(&self, ids: &[VolumeId]) -> Result<Vec<Volume>, AwsError> {
        self.find_volumes(filters("volume-id", ids)).await
    }

    async fn volume(&self, id: &VolumeId) -> Result<Option<Volume>, AwsError> {
        let read = async |ids: Vec<_>| replies_by_key(&ids, &self.volumes(&ids).await, |volume| &volume.id);
        self.batchers.volumes.submit(id.clone(), read).await
    }

    async fn volumes_attached_to(&self, instance: &InstanceId) -> Result<Vec<Volume>, AwsError> {
        self.find_volumes(filters("attachment.instance-id", &[instance])).await
    }

    async fn all_instances(&self) -> Result<Instances, AwsError> {
        let mut found = Instances::new();
        self.find_instances(None, &mut found).await.map(|()| found)
    }

    async fn instances(&self, ids: &[InstanceId]) -> Result<Instances, AwsError> {
        let mut found = Instances::new();
        for filter in filters("instance-id", ids) {
            self.find_instances(Some(filter), &mut found).await?;
        }
        Ok(found)
    }

    async fn snapshots_with_tokens(&self, tokens: &[String]) -> Result<Vec<Snapshot>, AwsError> {
        self.find_snapshots(filters(&format!("tag:{TOKEN_TAG}"), tokens)).await
    }

    async fn snapshot(&self, id: &SnapshotId) -> Result<Option<Snapshot>, AwsError> {
        let read = async |ids: Vec<_>| {
            replies_by_key(&ids, &self.find_snapshots(filters("snapshot-id", &ids)).await, |snapshot| &snapshot.id)
        };
        self.batchers.snapshots.submit(id.clone(), read).await
    }

    async fn create_snapshot(&self, permit: Permit, volume: &VolumeId, tags: &Tags) -> Result<SnapshotId, AwsError> {
        const OPERATION: &str = "ec2:CreateSnapshot";
        let request = self
            .ec2()
            .create_snapshot()
            .volume_id(volume.as_str())
            .description(format!("remediator: {volume}, before its deletion"))
            .set_tag_specifications(tag_specification(ResourceType::Snapshot, tags));
        let created = self.write(permit, OPERATION, volume.as_str(), request.send()).await?;
        required(created.snapshot_id, OPERATION, "snapshotId").map(SnapshotId::from)
    }

    async fn delete_volume(&self, permit: Permit, id: &VolumeId) -> Result<(), AwsError> {
        let request = self.ec2().delete_volume().volume_id(id.as_str());
        self.write(permit, "ec2:DeleteVolume", id.as_str(), request.send()).await.map(drop)
    }
}

impl TagApi for Aws {
    async fn tag_volumes(&self, permit: Permit, ids: &[VolumeId], tag: &NewTag) -> Result<(), AwsError> {
        let request = self.ec2().create_tags().set_resources(Some(ids.iter().map(ToString::to_string).collect()));
        let request = request.tags(Tag::builder().key(tag.key).value(&tag.value).build());
        self.write(permit, "ec2:CreateTags", "the volumes", request.send()).await.map(drop)
    }
}
