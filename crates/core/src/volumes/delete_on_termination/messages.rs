//! The outcomes of `remediator:cleanup=with-instance`.

use serde_json::json;

use super::blocker::{Blocker, WITH_INSTANCE};
use super::state::{AttachmentId, DeleteOnTerminationState};
use crate::fix::Fix;
use crate::iac::{self, Taggable};
use crate::outcome::Outcome;
use crate::reason as shared;
use crate::tags::{CLEANUP, KEEP};
use crate::text::shell_quote;
use crate::volumes::messages::Messages;
use crate::volumes::protection::AttachedVolume;
use crate::volumes::reason;

/// The subject of the notices about a change of `DeleteOnTermination`.
pub(super) const PROGRESS_SUBJECT: &str = "flag";
/// The subject of the notices about a change that cannot be made.
pub const BLOCKED_SUBJECT: &str = "with-instance";
pub(super) const KEEP_SUBJECT: &str = "with-instance-keep";

const NO_SNAPSHOT: &str =
    "EC2 deletes the volume when that instance is terminated, with no grace period and no snapshot.";

impl Messages<'_> {
    pub(super) fn set_intent(&self, attachment: &AttachmentId) -> Outcome {
        self.outcome(
            reason::DELETE_ON_TERMINATION_SET,
            format!("Would set DeleteOnTermination on {attachment}. {NO_SNAPSHOT}"),
        )
    }

    pub(super) fn set_done(&self, attachment: &AttachmentId) -> Outcome {
        let message = format!("Set DeleteOnTermination on {attachment}. {NO_SNAPSHOT}");
        self.outcome(reason::DELETE_ON_TERMINATION_SET, message).with_fix(format!(
            "To unset it, remove the volume's {} tag. Pausing or uninstalling the function does not unset it.",
            CLEANUP.key
        ))
    }

    pub(super) fn already_set(&self, attachment: &AttachmentId, is_managed: bool) -> Outcome {
        let owner = if is_managed {
            "Removing the tag unsets it."
        } else {
            "The function did not set it, and will not unset it."
        };
        self.outcome(reason::GOES_WITH_INSTANCE, format!("{attachment} has DeleteOnTermination. {NO_SNAPSHOT} {owner}"))
    }

    pub(super) fn set_blocked(&self, observed: &AttachedVolume, blocker: &Blocker, is_set: bool) -> Outcome {
        let by_others = if is_set { " Somebody else has already set it." } else { "" };
        let message = format!("The function does not set DeleteOnTermination, because {blocker}.{by_others}");
        if let Blocker::Protected(protection) = blocker {
            return self.outcome(protection.reason(), message);
        }
        let tags = observed.volume.as_ref().map(|volume| volume.tags.clone()).unwrap_or_default();
        let (advice, value) = match blocker {
            Blocker::NotRecycled => ("To delete it with its instance, correct the tag", WITH_INSTANCE),
            _ => ("To delete it once it is unattached, after a grace period and a snapshot, change the tag", "true"),
        };
        self.outcome(reason::WITH_INSTANCE_UNSAFE, message).with_fix(
            Fix::from(format!("To keep the volume, remove its {} tag. {advice}.\n", CLEANUP.key))
                + iac::set_tag(&self.scope.region, Taggable::Volume(self.id.as_str()), &tags, CLEANUP.key, value),
        )
    }

    pub(super) fn set_deferred(&self, attachment: &AttachmentId, why: &str) -> Outcome {
        let message =
            format!("AWS cannot set DeleteOnTermination on {attachment} yet ({why}). Each sweep tries again.");
        self.outcome(reason::VOLUME_BUSY, message)
    }

    pub(super) fn left_unset(&self) -> Outcome {
        self.outcome(
            reason::DELETE_ON_TERMINATION_UNDONE,
            "A person has unset DeleteOnTermination, so the volume is not deleted with its instance. It is set again \
             only if the volume is attached again, or the tag is removed and added again.",
        )
    }

    pub(super) fn keep_removed(&self) -> Outcome {
        let message = format!(
            "The volume or its instance had {}, and that tag is gone. It stays in force, so DeleteOnTermination is not set.",
            KEEP.key
        );
        let fix =
            format!("To have the volume deleted with its instance, remove its {} tag and add it again.", CLEANUP.key);
        self.outcome(reason::DELETE_ON_TERMINATION_UNDONE, message).with_fix(fix)
    }

    pub fn unset_intent(&self, attachment: &AttachmentId, why: &str) -> Outcome {
        self.outcome(
            reason::DELETE_ON_TERMINATION_UNSET,
            format!("Would unset DeleteOnTermination on {attachment}, because {why}."),
        )
    }

    pub fn unset_done(&self, attachment: &AttachmentId, why: &str) -> Outcome {
        let message = format!(
            "DeleteOnTermination on {attachment} is now unset, because {why}. The volume is not deleted with the instance."
        );
        self.outcome(reason::DELETE_ON_TERMINATION_UNSET, message)
    }

    pub fn unset_blocked(&self, attachment: &AttachmentId, why: &str, obstacle: &str) -> Outcome {
        let message = format!(
            "DeleteOnTermination on {attachment} should be unset, because {why}, but {obstacle}. {NO_SNAPSHOT}"
        );
        let ebs = json!({"VolumeId": self.id, "DeleteOnTermination": false});
        let mappings = shell_quote(&json!([{"DeviceName": attachment.device, "Ebs": ebs}]).to_string());
        let instance = shell_quote(attachment.instance.as_str());
        let command = self
            .ec2(format_args!("modify-instance-attribute --instance-id {instance} --block-device-mappings {mappings}"));
        self.outcome(reason::UNSET_BLOCKED, message).with_fix(command)
    }

    pub(super) fn nothing_to_unset(&self) -> Outcome {
        self.outcome(reason::NOTHING_TO_UNDO, "The DeleteOnTermination that this change set is no longer in effect.")
    }

    pub(super) fn unset_superseded(&self, later: &DeleteOnTerminationState) -> Outcome {
        let message = format!("A later change, {}, has set DeleteOnTermination on {}.", later.change, later.attachment);
        self.outcome(shared::UNDO_SUPERSEDED, message)
            .with_fix(Fix::from("To unset it, undo that change: ") + self.undo_command(&later.change))
    }

    pub fn unset_has_no_undo(&self) -> Outcome {
        self.outcome(reason::CANNOT_RESTORE, "Only the volume's tag can set DeleteOnTermination again.").with_fix(
            format!(
                "If the volume should be deleted with its instance, with no snapshot, remove its {cleanup} tag and add \
             {cleanup}=with-instance again. {} on the volume or the instance overrides that tag.",
                KEEP.key,
                cleanup = CLEANUP.key,
            ),
        )
    }
}
