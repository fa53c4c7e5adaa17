//! The listings of snapshots and instances, and of what accounts for a snapshot.

use std::collections::BTreeSet;

use aws_sdk_ec2::types::{SnapshotState, VolumeState};
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::kubernetes::tags::cluster_names;
use remediator_core::scan::instances::Instance;
use remediator_core::scan::snapshots::Snapshot;
use remediator_core::volumes::spec::Gib;
use remediator_engine::AwsError;

use crate::Aws;
use crate::convert::{ec2_tags, filters, required, timestamp};

const PAGE: i32 = 1000;

impl Aws {
    /// The account's completed snapshots that pass [`Snapshot::may_be_left_over`]. One page is in memory at a time.
    pub async fn unclaimed_snapshots(&self) -> Result<Vec<Snapshot>, AwsError> {
        const OPERATION: &str = "ec2:DescribeSnapshots";
        let (request, mut found) = (self.ec2().describe_snapshots().owner_ids("self").max_results(PAGE), Vec::new());
        let send = |token| request.clone().set_next_token(token).send();
        self.paginate(OPERATION, "the snapshots", send, |page| {
            for listed in page.snapshots().iter().filter(|it| it.state() == Some(&SnapshotState::Completed)) {
                let tags = ec2_tags(listed.tags());
                let snapshot = Snapshot {
                    id: required(listed.snapshot_id(), OPERATION, "snapshotId")?.into(),
                    name: tags.exact("Name").map(Into::into),
                    volume_id: listed.volume_id().unwrap_or_default().into(),
                    gib: Gib(listed.volume_size().unwrap_or(0).unsigned_abs()),
                    created_at: listed.start_time.and_then(timestamp),
                    full_bytes: listed.full_snapshot_size_in_bytes().map(i64::unsigned_abs),
                    cents: None,
                };
                if snapshot.may_be_left_over(listed.description().unwrap_or_default(), &tags) {
                    found.push(snapshot);
                }
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(found)
    }

    /// Every volume, including those that EC2 hides because a service manages them.
    pub async fn volume_ids(&self) -> Result<BTreeSet<VolumeId>, AwsError> {
        let request = self.ec2().describe_volumes().include_managed_resources(true).max_results(500);
        let (send, mut ids) = (|token| request.clone().set_next_token(token).send(), BTreeSet::new());
        self.paginate("ec2:DescribeVolumes", "the volumes", send, |page| {
            let existing = page.volumes().iter().filter(|volume| volume.state() != Some(&VolumeState::Deleted));
            ids.extend(existing.filter_map(|volume| volume.volume_id()).map(VolumeId::from));
            Ok(page.next_token)
        })
        .await?;
        Ok(ids)
    }

    /// The snapshots in any mapping of the account's images, including disabled images.
    pub async fn snapshots_of_images(&self) -> Result<BTreeSet<SnapshotId>, AwsError> {
        let request = self.ec2().describe_images().owners("self").include_disabled(true).include_deprecated(true);
        let request = request.max_results(PAGE);
        let (send, mut ids) = (|token| request.clone().set_next_token(token).send(), BTreeSet::new());
        self.paginate("ec2:DescribeImages", "the account's images", send, |page| {
            let mappings = page.images().iter().flat_map(|image| image.block_device_mappings());
            ids.extend(mappings.filter_map(|mapping| mapping.ebs()?.snapshot_id()).map(SnapshotId::from));
            Ok(page.next_token)
        })
        .await?;
        Ok(ids)
    }

    /// The instances whose tags name a cluster, and whose termination has not begun.
    pub async fn cluster_instances(&self) -> Result<Vec<Instance>, AwsError> {
        const OPERATION: &str = "ec2:DescribeInstances";
        let states = filters("instance-state-name", &["pending", "running", "stopping", "stopped"]);
        let request = self.ec2().describe_instances().include_managed_resources(true).max_results(500);
        let request = request.set_filters(Some(states));
        let (send, mut found) = (|token| request.clone().set_next_token(token).send(), Vec::new());
        self.paginate(OPERATION, "the instances", send, |page| {
            for listed in page.reservations().iter().flat_map(|reservation| reservation.instances()) {
                let tags = ec2_tags(listed.tags());
                let Some(cluster) = cluster_names(&tags).first().map(ToString::to_string) else { continue };
                found.push(Instance {
                    id: required(listed.instance_id(), OPERATION, "instanceId")?.into(),
                    cluster,
                    instance_type: listed.instance_type().map(ToString::to_string).unwrap_or_default(),
                    state: listed.state().and_then(|state| state.name()).map(ToString::to_string).unwrap_or_default(),
                    cents: None,
                    tags,
                });
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(found)
    }
}
