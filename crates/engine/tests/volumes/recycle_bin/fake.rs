//! Recycle Bin in memory.

use jiff::Timestamp;
use remediator_core::ids::VolumeId;
use remediator_core::tags::Tags;
use remediator_core::time::days;
use remediator_core::volumes::recycle_bin::{RecycledVolume, RetentionRule};
use remediator_engine::volumes::RecycleBinApi;
use remediator_engine::{AwsError, Permit, Platform};

use crate::ec2::{Disk, Ec2, Recycled, gone};
use crate::ledger::Guard;
use crate::modify::Write;
use crate::support::FakeClient;

pub const RECYCLE: (&str, &str) = ("remediator:recycle", "true");
const DAYS: u32 = 7;

/// The rule that a deployment creates.
pub fn deployed_rule() -> RetentionRule {
    RetentionRule { days: DAYS, tags: vec![(RECYCLE.0.into(), RECYCLE.1.into())], excluded_tags: vec![] }
}

impl Recycled {
    pub fn exit_at(&self) -> Timestamp {
        self.entered_at + days(DAYS.into())
    }
}

impl Ec2 {
    /// Takes a deleted volume, if a rule matches it.
    pub fn recycle(&mut self, disk: Disk, now: Timestamp) {
        let is_kept = !self.modify.rules.is_empty() && self.ledger.without != Some(Guard::RecycleBin);
        if is_kept && disk.volume.tags.exact(RECYCLE.0) == Some(RECYCLE.1) {
            self.recycle_bin.insert(disk.volume.id.clone(), Recycled { disk, entered_at: now });
        }
    }

    fn edit_tags(
        &mut self,
        operation: &'static str,
        id: &VolumeId,
        edit: impl Fn(&Tags) -> Tags,
    ) -> Result<bool, AwsError> {
        self.authorize(operation, id)?;
        let Disk { volume, truth } = self.disks.get_mut(id).ok_or_else(|| gone(operation))?;
        truth.earlier_tags.push(volume.tags.clone());
        volume.tags = edit(&volume.tags);
        Ok(truth.earlier_tags.last() != Some(&volume.tags))
    }
}

impl RecycleBinApi for FakeClient<'_, Ec2> {
    async fn retention_rules(&self) -> Result<Vec<RetentionRule>, AwsError> {
        self.ec2("rbin:ListRules", |ec2| Ok(ec2.modify.rules.clone())).await
    }

    /// A volume is still listed after its time has ended.
    async fn recycled_volumes(&self, wanted: Option<&VolumeId>) -> Result<Vec<RecycledVolume>, AwsError> {
        self.ec2("ec2:ListVolumesInRecycleBin", |ec2| {
            let listed = ec2.recycle_bin.iter().filter(|(id, _)| wanted.is_none_or(|wanted| wanted == *id));
            let describe = |(id, recycled): (&VolumeId, &Recycled)| RecycledVolume {
                id: id.clone(),
                spec: recycled.disk.volume.spec.clone(),
                entered_at: recycled.entered_at,
                exit_at: recycled.exit_at(),
            };
            Ok(listed.map(describe).collect())
        })
        .await
    }

    async fn add_recycle_tag(&self, _: Permit, id: &VolumeId) -> Result<(), AwsError> {
        self.write("ec2:CreateTags", id.as_str(), |ec2| {
            let is_changed = ec2.edit_tags("ec2:CreateTags", id, |tags| tags.iter().chain([RECYCLE]).collect())?;
            Ok(((), is_changed.then(|| Write::CreateTags(id.clone()))))
        })
        .await
    }

    async fn delete_tags(&self, _: Permit, id: &VolumeId, keys: &[String]) -> Result<(), AwsError> {
        self.write("ec2:DeleteTags", id.as_str(), |ec2| {
            let left = |tags: &Tags| tags.iter().filter(|(key, _)| !keys.iter().any(|it| it == key)).collect();
            Ok(((), ec2.edit_tags("ec2:DeleteTags", id, left)?.then(|| Write::DeleteTags(id.clone()))))
        })
        .await
    }

    async fn restore_from_recycle_bin(&self, _: Permit, id: &VolumeId) -> Result<(), AwsError> {
        const OPERATION: &str = "ec2:RestoreVolumeFromRecycleBin";
        self.write(OPERATION, id.as_str(), |ec2| {
            ec2.recycle_bin.get(id).filter(|it| self.now() < it.exit_at()).ok_or_else(|| gone(OPERATION))?;
            ec2.disks.extend(ec2.recycle_bin.remove(id).map(|recycled| (id.clone(), recycled.disk)));
            ec2.ledger.record_restore(id);
            Ok(((), Some(Write::RestoreFromRecycleBin(id.clone()))))
        })
        .await
    }
}
