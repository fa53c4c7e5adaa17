//! The fake's calls for resizes, `DeleteOnTermination`, snapshot retention and restores.

use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::time::days;
use remediator_core::volumes::delete_on_termination::AttachmentId;
use remediator_core::volumes::filesystem::{CommandStatus, RunDocument, SentCommand};
use remediator_core::volumes::model::{Gib, Volume, VolumeState};
use remediator_core::volumes::performance::Performance;
use remediator_core::volumes::resize::{Modification, ModificationState, ResizeSpec};
use remediator_core::volumes::restore::CreatedVolume;
use remediator_core::volumes::retention::state::DeletedVolume;
use remediator_engine::volumes::{CommandApi, ModifyApi};
use remediator_engine::{AwsError, ErrorKind, Permit, Platform};

use crate::ec2::{Disk, Ec2, gone};
use crate::ledger::Truth;
use crate::modify::Write;
use crate::oracle;
use crate::support::{FakeClient, error};

impl Ec2 {
    /// Starts a modification, under AWS's rules.
    pub fn modify_volume(&mut self, id: &VolumeId, to: Gib, now: Timestamp) -> Result<Gib, AwsError> {
        self.modify_to(id, Some(to), None, now)
    }

    /// What is `None` stays. Returns the size before.
    pub fn modify_to(
        &mut self,
        id: &VolumeId,
        size: Option<Gib>,
        settings: Option<Performance>,
        now: Timestamp,
    ) -> Result<Gib, AwsError> {
        let refuse = |kind, code| Err(error("ec2:ModifyVolume", kind, code));
        let spec = &self.disks.get(id).ok_or_else(|| gone("ec2:ModifyVolume"))?.volume.spec;
        let (from, to, performance) = (spec.size, size.unwrap_or(spec.size), settings.or(Some(Performance::of(spec))));
        let earlier = self.modify.modifications.entry(id.clone()).or_default();
        if earlier.last().is_some_and(Modification::is_running) {
            return refuse(ErrorKind::InUse, "IncorrectModificationState");
        } else if earlier.iter().filter(|it| it.started_at > Some(now - days(1))).count() >= 4 {
            return refuse(ErrorKind::InUse, "VolumeModificationRateExceeded");
        } else if to < from {
            return refuse(ErrorKind::Rejected, "InvalidParameterValue");
        }
        earlier.push(Modification {
            state: ModificationState::Modifying,
            to: Some(to),
            performance,
            started_at: Some(now),
        });
        Ok(from)
    }

    /// Moves each modification that is in progress to its next state.
    pub fn advance_modifications(&mut self, mut fails: impl FnMut() -> bool) {
        for (id, modifications) in &mut self.modify.modifications {
            let Some((last, disk)) = modifications.last_mut().filter(|it| it.is_running()).zip(self.disks.get_mut(id))
            else {
                continue;
            };
            last.state = match last.state {
                ModificationState::Modifying if fails() => ModificationState::Failed("simulated".into()),
                ModificationState::Modifying => {
                    let (spec, to) = (&mut disk.volume.spec, last.performance.clone().expect("settings"));
                    spec.size = last.to.expect("a size");
                    (spec.volume_type, spec.iops, spec.throughput) = (to.volume_type, to.iops, to.throughput);
                    ModificationState::Optimizing
                }
                _ => ModificationState::Completed,
            };
        }
    }
}

impl FakeClient<'_, Ec2> {
    /// `effect` returns the call's output, and what it changed.
    pub async fn write<T>(
        &self,
        operation: &'static str,
        resource: &str,
        effect: impl FnOnce(&mut Ec2) -> Result<(T, Option<Write>), AwsError>,
    ) -> Result<T, AwsError> {
        self.ec2(operation, |ec2| {
            if let Some(kind) = ec2.modify.failing.get(resource) {
                return Err(error(operation, *kind, "Permanent"));
            }
            ec2.before_change(self.now());
            let (output, write) = effect(ec2)?;
            ec2.modify.writes.extend(write.map(|write| (self.now(), write)));
            Ok(output)
        })
        .await
    }
}

impl CommandApi for FakeClient<'_, Ec2> {
    async fn run_document(&self, _: Permit, run: &RunDocument) -> Result<String, AwsError> {
        self.ec2("ssm:SendCommand", |ec2| {
            let size = ec2.disks[&run.volume].volume.spec.size;
            let status = match ec2.modify.command_result.clone() {
                Some(result) => result.map_err(|code| error("ssm:SendCommand", ErrorKind::Rejected, code))?,
                None => {
                    ec2.modify.filesystems.insert(run.volume.clone(), size);
                    let bytes = u64::from(size.0) << 30;
                    script_said(&format!("grown: type=xfs filesystem_bytes={bytes} disk_bytes={bytes}"))
                }
            };
            ec2.modify.commands.push(status);
            Ok((ec2.modify.commands.len() - 1).to_string())
        })
        .await
    }

    async fn command_status(&self, command: &SentCommand) -> Result<CommandStatus, AwsError> {
        let index: usize = command.id.parse().expect("our own id");
        self.ec2("ssm:GetCommandInvocation", |ec2| {
            Ok(ec2.modify.commands.get(index).cloned().unwrap_or(CommandStatus::Running))
        })
        .await
    }
}

pub fn script_said(line: &str) -> CommandStatus {
    CommandStatus::Ended { status: "Success".into(), stdout: line.into(), stderr: String::new() }
}

impl ModifyApi for FakeClient<'_, Ec2> {
    async fn modifications(&self, ids: &[VolumeId]) -> Result<BTreeMap<VolumeId, Modification>, AwsError> {
        self.by_ids("ec2:DescribeVolumesModifications", ids.len(), |ec2| {
            ids.iter().filter_map(|id| Some((id.clone(), ec2.modify.modifications.get(id)?.last()?.clone()))).collect()
        })
        .await
    }

    async fn image_using(&self, snapshot: &SnapshotId) -> Result<Option<String>, AwsError> {
        self.ec2("ec2:DescribeImages", |ec2| Ok(ec2.images.get(snapshot).cloned())).await
    }

    async fn volumes_from_snapshot(&self, snapshot: &SnapshotId) -> Result<Vec<Volume>, AwsError> {
        self.ec2("ec2:DescribeVolumes", |ec2| {
            let created = ec2.modify.client_tokens.values().filter(|(source, ..)| source == snapshot);
            let shown = created.map(|(.., created)| &created.id).filter(|id| !ec2.modify.hidden.contains(id));
            Ok(shown.filter_map(|id| Some(ec2.disks.get(id)?.volume.clone())).collect())
        })
        .await
    }

    async fn modify_volume(&self, _: Permit, id: &VolumeId, spec: &ResizeSpec) -> Result<(), AwsError> {
        self.write("ec2:ModifyVolume", id.as_str(), |ec2| {
            let (to, settings) = (spec.to, spec.new_performance().cloned());
            let from = ec2.modify_to(id, spec.grows().then_some(to), settings, self.now())?;
            Ok(((), Some(Write::Grow { volume: id.clone(), from, to })))
        })
        .await
    }

    async fn set_delete_on_termination(
        &self,
        _: Permit,
        id: &VolumeId,
        AttachmentId { instance, .. }: &AttachmentId,
        value: bool,
    ) -> Result<(), AwsError> {
        const OPERATION: &str = "ec2:ModifyInstanceAttribute";
        self.write(OPERATION, id.as_str(), |ec2| {
            let mut attachments = ec2.disks.get_mut(id).into_iter().flat_map(|disk| &mut disk.volume.attachments);
            let attachment = attachments.find(|attachment| attachment.instance.as_ref() == Some(instance));
            let attachment =
                attachment.ok_or_else(|| error(OPERATION, ErrorKind::Rejected, "InvalidInstanceAttributeValue"))?;
            let was = std::mem::replace(&mut attachment.delete_on_termination, value);
            Ok(((), (was != value).then(|| Write::DeleteOnTermination(id.clone(), value))))
        })
        .await
    }

    async fn delete_snapshot(&self, _: Permit, id: &SnapshotId) -> Result<(), AwsError> {
        self.write("ec2:DeleteSnapshot", id.as_str(), |ec2| {
            if ec2.images.contains_key(id) {
                return Err(error("ec2:DeleteSnapshot", ErrorKind::InUse, "InvalidSnapshot.InUse"));
            }
            let (snapshot, _) = ec2.snapshots.remove(id).ok_or_else(|| gone("ec2:DeleteSnapshot"))?;
            oracle::judge_expiry(&mut ec2.ledger, &snapshot, self.now());
            Ok(((), Some(Write::DeleteSnapshot(id.clone()))))
        })
        .await
    }

    async fn create_volume(
        &self,
        _: Permit,
        deleted: &DeletedVolume,
        snapshot: &SnapshotId,
        token: &str,
    ) -> Result<CreatedVolume, AwsError> {
        self.write("ec2:CreateVolume", snapshot.as_str(), |ec2| {
            let tags = deleted.tags_to_restore();
            match ec2.modify.client_tokens.get(token) {
                Some((_, first, created)) if *first != tags || !ec2.disks.contains_key(&created.id) => {
                    return Err(error("ec2:CreateVolume", ErrorKind::Rejected, "IdempotentParameterMismatch"));
                }
                Some((.., created)) => {
                    let has_failed = ec2.disks[&created.id].volume.state == VolumeState::Error;
                    return Ok((CreatedVolume { has_failed, ..created.clone() }, None));
                }
                None => {}
            }
            let id = VolumeId::from(ec2.new_id("vol"));
            let created = CreatedVolume { id: id.clone(), has_failed: false };
            ec2.modify.client_tokens.insert(token.into(), (snapshot.clone(), tags.clone(), created.clone()));
            let (state, spec) = (VolumeState::Available, deleted.shape.clone());
            let volume =
                Volume { id: id.clone(), state, spec, attachments: vec![], tags, operator: None, created_at: None };
            ec2.disks.insert(id.clone(), Disk { volume, truth: Truth::default() });
            Ok((created, Some(Write::CreateVolume(id))))
        })
        .await
    }
}
