//! The outcomes of a restore, with the steps that put the volume back into use.

use serde_json::json;

use super::action::Method;
use crate::command;
use crate::fix::Fix;
use crate::ids::{ChangeId, VolumeId};
use crate::outcome::Outcome;
use crate::reason as shared;
use crate::tags::{CLEANUP, Tags};
use crate::text::{escape_line, hcl_quote, json_quote, shell_quote};
use crate::volumes::messages::Messages;
use crate::volumes::reason;
use crate::volumes::retention::state::DeletedVolume;

impl Messages<'_> {
    pub(super) fn restore_intent(&self, deleted: &DeletedVolume, method: &Method) -> Outcome {
        let (spec, tag) = (&deleted.shape, CLEANUP.key);
        let message = match method {
            Method::FromRecycleBin => {
                format!(
                    "Would restore the volume ({spec}) from Recycle Bin with the same id and tags, except a {tag} tag that would delete it again."
                )
            }
            Method::RemoveCleanupTag(_) => format!("Would remove the {tag} tag from the restored volume."),
            Method::FromSnapshot { snapshot, recycle_bin_error: None } => {
                format!("Would create a new volume ({spec}) from snapshot {snapshot}.")
            }
            Method::FromSnapshot { snapshot, recycle_bin_error: Some(why) } => format!(
                "Would create a new volume ({spec}) from snapshot {snapshot}. Recycle Bin may still have the volume \
                 with its old id, but it cannot be read ({why})."
            ),
        };
        self.outcome(reason::VOLUME_RESTORED, message)
    }

    pub(super) fn nothing_to_restore(&self) -> Outcome {
        self.outcome(reason::NOTHING_TO_RESTORE, "The volume still exists.")
    }

    pub(super) fn no_source(&self, deleted: &DeletedVolume) -> Outcome {
        let message = "The volume's time in Recycle Bin has ended, and it has no snapshot.";
        deleted
            .snapshot
            .as_ref()
            .map_or_else(|| self.outcome(reason::CANNOT_RESTORE, message), |id| self.snapshot_missing(id))
    }

    pub(super) fn restore_pending(&self) -> Outcome {
        self.outcome(reason::RESTORE_PENDING, "The new volume is being made.")
    }

    pub(super) fn restore_awaits_function(&self) -> Outcome {
        self.outcome(
            reason::RESTORE_PENDING,
            "The function has not recorded this deletion as complete, and could repeat it. Its next sweep records it.",
        )
    }

    pub(super) fn restore_failed(&self) -> Outcome {
        self.outcome(reason::CANNOT_RESTORE, "EC2 could not create the new volume.")
            .with_fix("If the snapshot is encrypted, check that you may use its KMS key. Then run the undo again.")
    }

    pub(super) fn restore_superseded(&self, deleted: &DeletedVolume, later: &ChangeId) -> Outcome {
        let older = deleted.snapshot.as_ref().map(|snapshot| {
            let undo =
                command::remediator(&self.scope.region, None, format!("undo {}", shell_quote(snapshot.as_str())));
            Fix::from("\nTo undo the earlier deletion anyway: ") + undo
        });
        self.outcome(shared::UNDO_SUPERSEDED, format!("The volume was restored, and later deleted again by {later}."))
            .with_fix(Fix::from("To restore the newest data: ") + self.undo_command(later) + older.unwrap_or_default())
    }

    pub(super) fn cleanup_tag_left(&self, keys: &[String]) -> Outcome {
        let tags = shell_quote(&json!(Vec::from_iter(keys.iter().map(|key| json!({"Key": key})))).to_string());
        let message = format!("The {} tag could not be removed, so the volume may be deleted again.", CLEANUP.key);
        self.outcome(reason::CLEANUP_TAG_LEFT, message)
            .with_fix(self.ec2(format_args!("delete-tags --resources {} --tags {tags}", shell_quote(self.id.as_str()))))
    }

    /// `self` is the restored volume, and `tags` are its tags.
    pub(super) fn restored(&self, deleted: &DeletedVolume, tags: &Tags) -> Outcome {
        let DeletedVolume { volume: old, shape: spec, snapshot, .. } = deleted;
        let (id, device) =
            (shell_quote(self.id.as_str()), shell_quote(deleted.device.as_deref().unwrap_or("/dev/sdf")));
        let attach =
            self.ec2(format_args!("attach-volume --volume-id {id} --device {device} --instance-id INSTANCE_ID"));
        let mut fix =
            Fix::from(format!("To attach it to an instance in {}:\n  ", escape_line(&spec.zone))) + attach + "\n";
        let remove_tag = format!("Remove {} from its tags in Terraform, or the next apply adds it again.", CLEANUP.key);
        let Some(snapshot) = snapshot.as_ref().filter(|_| old != self.id) else {
            fix += "A PersistentVolume or Terraform state that still has this id needs no change.";
            if !tags.has(CLEANUP) || snapshot.is_some() {
                fix += format!("\n{remove_tag}");
            }
            let message = format!("The volume ({spec}) is restored from Recycle Bin, with the same id.");
            return self.outcome(reason::VOLUME_RESTORED, message).with_fix(fix);
        };

        let wanted: Tags = deleted.tags_to_restore().iter().filter(|(key, _)| tags.exact(key).is_none()).collect();
        if wanted != Tags::default() {
            let list = json!(Vec::from_iter(wanted.iter().map(|(key, value)| json!({"Key": key, "Value": value}))));
            let tag = self.ec2(format_args!("create-tags --resources {id} --tags {}", shell_quote(&list.to_string())));
            fix += Fix::from("It lacks some of the old volume's tags. To add them:\n  ") + tag + "\n";
        }
        fix += format!(
            "If Terraform managed the old volume:\n  \
             terraform state rm aws_ebs_volume.NAME\n  terraform import aws_ebs_volume.NAME {id}\n  \
             If that resource sets snapshot_id, change it to {}, or Terraform will replace the volume.\n  \
             {remove_tag}\n{}",
            hcl_quote(snapshot.as_str()),
            persistent_volume_steps(deleted, self.id)
        );
        let message = format!("{old} is restored as {} ({spec}), from snapshot {snapshot}.", self.id);
        self.outcome(reason::VOLUME_RESTORED, message).with_fix(fix)
    }
}

/// The volume id of a PersistentVolume cannot be edited, so the steps create a new one.
fn persistent_volume_steps(deleted: &DeletedVolume, new: &VolumeId) -> String {
    let created_for = |what| deleted.tags.exact(&format!("kubernetes.io/created-for/{what}"));
    let Some((namespace, claim)) = created_for("pvc/namespace").zip(created_for("pvc/name")) else {
        return format!(
            "If a PersistentVolume named the old volume, create a new one with `volumeHandle: {}` and the reclaim \
             policy Retain, and create its claim again. The id in an existing PersistentVolume cannot be edited.",
            json_quote(new.as_str())
        );
    };
    let (name, namespace, claim) = (json_quote(&format!("restored-{new}")), json_quote(namespace), json_quote(claim));
    format!(
        r#"To use it in Kubernetes, apply this PersistentVolume. Set fsType to the volume's file system.
  apiVersion: v1
  kind: PersistentVolume
  metadata: {{name: {name}}}
  spec:
    capacity: {{storage: {size}Gi}}
    accessModes: [ReadWriteOnce]
    persistentVolumeReclaimPolicy: Retain
    storageClassName: ""
    claimRef: {{namespace: {namespace}, name: {claim}}}
    csi: {{driver: ebs.csi.aws.com, volumeHandle: {id}, fsType: ext4}}
    nodeAffinity:
      required:
        nodeSelectorTerms:
        - matchExpressions:
          - {{key: topology.kubernetes.io/zone, operator: In, values: [{zone}]}}
Then create the claim {claim} in {namespace} with `volumeName: {name}` and `storageClassName: ""`. If a claim of that name
exists, it is bound to another volume, and deleting the claim can delete that volume: use a new name, also in claimRef."#,
        size = deleted.shape.size.0,
        id = json_quote(new.as_str()),
        zone = json_quote(&deleted.shape.zone),
    )
}
