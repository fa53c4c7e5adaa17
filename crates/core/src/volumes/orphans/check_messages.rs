//! The outcomes of the check after a deletion.

use crate::fix::Fix;
use crate::outcome::Outcome;
use crate::time::format_time;
use crate::volumes::messages::Messages;
use crate::volumes::orphans::state::Deleted;
use crate::volumes::reason;
use crate::volumes::recycle_bin::how_to_create_rule;

impl Deleted {
    fn describe_fault(&self) -> String {
        let fault = self.fault.as_deref().unwrap_or_default();
        format!("The deletion at {} was wrong. {fault}", format_time(self.at))
    }
}

impl Messages<'_> {
    pub(super) fn check_pending(&self) -> Outcome {
        let message =
            "The volume was deleted. A sweep checks the deletion after an hour, in CloudTrail and in the clusters.";
        self.outcome(reason::TRAIL_UNCHECKED, message)
    }

    pub(super) fn would_restore_after_check(&self, deleted: &Deleted) -> Outcome {
        let message = format!("Would restore the volume from Recycle Bin. {}", deleted.describe_fault());
        self.outcome(reason::VOLUME_RESTORED, message)
    }

    pub(super) fn restored_after_check(&self, deleted: &Deleted) -> Outcome {
        let message = format!(
            "The volume is restored from Recycle Bin, with its id, its tags and all its data. {} Another deletion \
             needs a new notice and a new grace period.",
            deleted.describe_fault()
        );
        self.outcome(reason::VOLUME_RESTORED, message)
    }

    /// `obstacle` is a sentence, without its period, that says why the function has not restored the volume.
    pub(super) fn restore_needed(&self, deleted: &Deleted, obstacle: &str) -> Outcome {
        self.outcome(reason::RESTORE_NEEDED, format!("{} {obstacle}.", deleted.describe_fault()))
            .with_fix(Fix::from("Restore the volume now: ") + self.undo_command(&deleted.change))
            .with_change(deleted.change.clone())
    }

    pub(super) fn not_in_recycle_bin(&self, read_error: Option<&String>) -> Outcome {
        let found = read_error.map_or("does not have it".to_owned(), |cause| format!("cannot be read ({cause})"));
        let message = format!(
            "The volume was deleted, and Recycle Bin {found}. CloudTrail shows no use, so its snapshot has all its data."
        );
        self.outcome(reason::NO_RECYCLE_BIN_RULE, message).with_fix(how_to_create_rule())
    }
}
