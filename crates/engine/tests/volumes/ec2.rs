//! EC2 in memory, with facts that the engine cannot read: the writes to each volume, and each terminated instance's tags.

use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::ids::{InstanceId, SnapshotId, VolumeId};
use remediator_core::tags::Tags;
use remediator_core::volumes::model::{Instance, Instances, Snapshot, SnapshotState, Volume, VolumeState};
use remediator_engine::volumes::VolumesApi;
use remediator_engine::{AwsError, ErrorKind, Page, Permit, Platform};
use serde_json::Value;

use crate::ledger::{ClientId, Guard, Ledger, Truth};
use crate::oracle::Deletion;
use crate::support::{FakeClient, error};
use crate::views::{StaleReads, View};

#[derive(Default)]
pub struct Ec2 {
    pub disks: BTreeMap<VolumeId, Disk>,
    /// With the time at which each was terminated.
    pub instances: BTreeMap<InstanceId, (Instance, Option<Timestamp>)>,
    /// With the number of the last write that each contains.
    pub snapshots: BTreeMap<SnapshotId, (Snapshot, u64)>,
    pub images: BTreeMap<SnapshotId, String>,
    /// Not yet delivered.
    pub events: Vec<Value>,
    pub page_size: usize,
    pub serial: u32,
    pub ledger: Ledger,
    pub stale: StaleReads,
    /// The account's quota of pending snapshots.
    pub pending_quota: Option<usize>,
    /// The operations that a policy denies, each for one volume.
    pub denied: Vec<(&'static str, VolumeId)>,
    pub clusters: crate::kubernetes::cluster::Clusters,
    pub groups: Vec<remediator_engine::kubernetes::GroupSummary>,
    pub modify: crate::modify::State,
    pub recycle_bin: BTreeMap<VolumeId, Recycled>,
}

pub struct Disk {
    pub volume: Volume,
    pub truth: Truth,
}

pub struct Recycled {
    pub disk: Disk,
    pub entered_at: Timestamp,
}

impl Ec2 {
    pub fn new_id(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}-{:08x}", self.serial)
    }

    /// Call this before every change, so that a stale read can still show the state before it.
    pub fn before_change(&mut self, now: Timestamp) {
        if self.stale.is_enabled() {
            let view = self.current_view(|_| true);
            self.stale.remember(view, now);
        }
    }

    fn current_view(&self, is_wanted: impl Fn(&str) -> bool) -> View {
        let disks = self.disks.iter().filter(|(id, _)| is_wanted(id.as_str()));
        let instances = self.instances.iter().filter(|(id, _)| is_wanted(id.as_str()));
        let snapshots = self.snapshots.iter().filter(|(id, _)| is_wanted(id.as_str()));
        View {
            volumes: disks
                .map(|(id, disk)| (id.clone(), (disk.volume.clone(), disk.truth.earlier_tags.len())))
                .collect(),
            instances: instances.map(|(_, instance)| instance.clone()).collect(),
            snapshots: snapshots.map(|(_, (snapshot, _))| snapshot.clone()).collect(),
        }
    }

    /// What one read sees. It may contain more than `is_wanted` accepts.
    fn view(&mut self, now: Timestamp, is_wanted: impl Fn(&str) -> bool) -> View {
        self.stale.pick(now).unwrap_or_else(|| self.current_view(is_wanted))
    }

    fn shown(&self, volume: &Volume) -> Volume {
        let is_hidden = |key: &str| match self.ledger.without {
            Some(Guard::Keep) => key == "remediator:keep",
            Some(Guard::ManagedBy) => key == "KubernetesCluster",
            _ => false,
        };
        Volume { tags: volume.tags.iter().filter(|(key, _)| !is_hidden(key)).collect(), ..volume.clone() }
    }

    fn all_volumes(&mut self, now: Timestamp) -> Vec<Volume> {
        self.view(now, |id| id.starts_with("vol-")).volumes.values().map(|(volume, _)| self.shown(volume)).collect()
    }

    /// A terminated instance shows no tags, and after an hour is not shown at all.
    fn instances(&mut self, now: Timestamp, is_wanted: impl Fn(&InstanceId) -> bool) -> Instances {
        let mut shown = Instances::new();
        for (mut instance, terminated_at) in self.view(now, |id| id.starts_with("i-")).instances {
            if terminated_at.is_some() {
                instance.tags = Tags::default();
            }
            if is_wanted(&instance.id) && terminated_at.is_none_or(|at| now.duration_since(at).as_hours() < 1) {
                shown.insert(instance.id.clone(), instance);
            }
        }
        shown
    }

    fn snapshots(&mut self, now: Timestamp, is_wanted: impl Fn(&Snapshot) -> bool) -> Vec<Snapshot> {
        let mut found = self.view(now, |id| id.starts_with("snap-")).snapshots;
        found.retain(is_wanted);
        if self.ledger.without == Some(Guard::SnapshotState) {
            found.iter_mut().for_each(|snapshot| snapshot.state = SnapshotState::Completed);
        }
        found
    }

    pub fn authorize(&self, operation: &'static str, id: &VolumeId) -> Result<(), AwsError> {
        match self.denied.contains(&(operation, id.clone())) {
            true => Err(error(operation, ErrorKind::AccessDenied, "UnauthorizedOperation")),
            false => Ok(()),
        }
    }

    pub fn pending_snapshots(&self) -> usize {
        self.snapshots.values().filter(|(snapshot, _)| snapshot.state == SnapshotState::Pending).count()
    }
}

impl FakeClient<'_, Ec2> {
    pub async fn ec2<T>(
        &self,
        operation: &'static str,
        effect: impl FnOnce(&mut Ec2) -> Result<T, AwsError>,
    ) -> Result<T, AwsError> {
        self.call(operation, || effect(&mut self.aws.cloud.borrow_mut())).await
    }

    /// A read by ids makes no call for none.
    pub async fn by_ids<T: Default>(
        &self,
        operation: &'static str,
        count: usize,
        read: impl FnOnce(&mut Ec2) -> T,
    ) -> Result<T, AwsError> {
        if count == 0 { Ok(T::default()) } else { self.ec2(operation, |ec2| Ok(read(ec2))).await }
    }

    /// Distinguishes this invocation from concurrent ones.
    fn key(&self, id: &VolumeId) -> (ClientId, VolumeId) {
        (std::ptr::from_ref(self).addr(), id.clone())
    }
}

impl VolumesApi for FakeClient<'_, Ec2> {
    async fn volume_page(&self, token: Option<String>) -> Result<Page<Volume>, AwsError> {
        self.ec2("ec2:DescribeVolumes", |ec2| {
            let first = VolumeId::from(token.unwrap_or_default());
            let mut rest = ec2.all_volumes(self.now()).into_iter().filter(|volume| volume.id >= first);
            let items = rest.by_ref().take(ec2.page_size).collect();
            Ok(Page { items, next: rest.next().map(|volume| volume.id.to_string()) })
        })
        .await
    }

    async fn volumes(&self, ids: &[VolumeId]) -> Result<Vec<Volume>, AwsError> {
        let read = |ec2: &mut Ec2| {
            let view = ec2.view(self.now(), |id| ids.iter().any(|wanted| wanted.as_str() == id));
            let describe = |id| {
                let (volume, edits) = view.volumes.get(id)?;
                let earlier =
                    ec2.ledger.last_reads.get(&self.key(id)).filter(|_| ec2.ledger.without == Some(Guard::LastRead));
                let volume = earlier.map_or_else(|| ec2.shown(volume), |(earlier, _)| earlier.clone());
                ec2.ledger.last_reads.insert(self.key(id), (volume.clone(), *edits));
                Some(volume)
            };
            ids.iter().filter_map(describe).collect()
        };
        self.by_ids("ec2:DescribeVolumes", ids.len(), read).await
    }

    async fn volumes_attached_to(&self, instance: &InstanceId) -> Result<Vec<Volume>, AwsError> {
        let is_attached = |volume: &Volume| volume.instances().any(|id| id == instance);
        self.ec2("ec2:DescribeVolumes", |ec2| Ok(ec2.all_volumes(self.now()).into_iter().filter(is_attached).collect()))
            .await
    }

    async fn all_instances(&self) -> Result<Instances, AwsError> {
        self.ec2("ec2:DescribeInstances", |ec2| Ok(ec2.instances(self.now(), |_| true))).await
    }

    async fn instances(&self, ids: &[InstanceId]) -> Result<Instances, AwsError> {
        self.by_ids("ec2:DescribeInstances", ids.len(), |ec2| ec2.instances(self.now(), |id| ids.contains(id))).await
    }

    async fn snapshots_with_tokens(&self, tokens: &[String]) -> Result<Vec<Snapshot>, AwsError> {
        let has_token =
            |snapshot: &Snapshot| tokens.iter().any(|token| snapshot.tags.exact("remediator:snapshot") == Some(token));
        self.by_ids("ec2:DescribeSnapshots", tokens.len(), |ec2| ec2.snapshots(self.now(), has_token)).await
    }

    async fn snapshot(&self, id: &SnapshotId) -> Result<Option<Snapshot>, AwsError> {
        self.ec2("ec2:DescribeSnapshots", |ec2| Ok(ec2.snapshots(self.now(), |snapshot| snapshot.id == *id).pop()))
            .await
    }

    async fn create_snapshot(&self, _: Permit, volume: &VolumeId, tags: &Tags) -> Result<SnapshotId, AwsError> {
        self.ec2("ec2:CreateSnapshot", |ec2| {
            ec2.authorize("ec2:CreateSnapshot", volume)?;
            let writes = ec2.disks.get(volume).ok_or_else(|| gone("ec2:CreateSnapshot"))?.truth.usage.writes;
            if ec2.pending_quota.is_some_and(|quota| ec2.pending_snapshots() >= quota) {
                return Err(error("ec2:CreateSnapshot", ErrorKind::InUse, "PendingSnapshotLimitExceeded"));
            }
            ec2.before_change(self.now());
            let id = SnapshotId::from(ec2.new_id("snap"));
            let snapshot =
                Snapshot { id: id.clone(), volume: volume.clone(), state: SnapshotState::Pending, tags: tags.clone() };
            ec2.snapshots.insert(id.clone(), (snapshot, writes));
            Ok(id)
        })
        .await
    }

    async fn delete_volume(&self, _: Permit, id: &VolumeId) -> Result<(), AwsError> {
        self.ec2("ec2:DeleteVolume", |ec2| {
            ec2.authorize("ec2:DeleteVolume", id)?;
            if ec2.disks.get(id).ok_or_else(|| gone("ec2:DeleteVolume"))?.volume.state == VolumeState::InUse {
                return Err(error("ec2:DeleteVolume", ErrorKind::InUse, "VolumeInUse"));
            }
            let Disk { volume, truth } = &ec2.disks[id];
            let deletion = Deletion {
                client: self.key(id).0,
                volume,
                truth,
                snapshots: ec2.snapshots.values().filter(|(snapshot, _)| snapshot.volume == *id).collect(),
                published: &self.aws.published.borrow(),
                trail_reads: &self.trail_reads.borrow(),
                now: self.now(),
            };
            deletion.judge(&mut ec2.ledger);
            ec2.before_change(self.now());
            if let Some(disk) = ec2.disks.remove(id) {
                ec2.recycle(disk, self.now());
            }
            Ok(())
        })
        .await
    }
}

pub fn gone(operation: &'static str) -> AwsError {
    error(operation, ErrorKind::NotFound, "NotFound")
}
