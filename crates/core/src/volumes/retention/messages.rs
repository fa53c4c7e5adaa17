//! The outcomes of the snapshot that is kept after a volume's deletion.

use jiff::Timestamp;

use crate::command;
use crate::fix::Fix;
use crate::ids::{ChangeId, SnapshotId};
use crate::outcome::Outcome;
use crate::reason::{self as shared, Reason};
use crate::scope::Job;
use crate::tags::KEEP;
use crate::text::shell_quote;
use crate::time::format_time;
use crate::volumes::messages::Messages;
use crate::volumes::reason;

impl Messages<'_> {
    pub fn retained(&self, snapshot: &SnapshotId, expiry: Timestamp, change: Option<&ChangeId>) -> Outcome {
        let message = format!("The snapshot of {} is kept until {}.", self.id, format_time(expiry));
        let undo = change.map(|change| Fix::from("To restore the volume: ") + self.undo_command(change) + "\n");
        let keep = self.tag_command(snapshot.as_str(), KEEP.key);
        let outcome = self.snapshot_outcome(snapshot, reason::SNAPSHOT_RETAINED, message);
        Outcome { change_id: change.cloned(), ..outcome }
            .with_fix(undo.unwrap_or_default() + "To keep the snapshot longer: " + keep)
    }

    pub fn snapshot_kept(&self, snapshot: &SnapshotId) -> Outcome {
        let message =
            format!("The snapshot of {} is kept, because it has {} or a misspelling of it.", self.id, KEEP.key);
        self.snapshot_outcome(snapshot, shared::KEPT, message)
    }

    pub(super) fn snapshot_in_use(&self, snapshot: &SnapshotId, image: &str) -> Outcome {
        let message =
            format!("The snapshot of {} is kept after its retention period, because {image} uses it.", self.id);
        self.snapshot_outcome(snapshot, reason::SNAPSHOT_IN_USE, message)
    }

    pub(super) fn snapshot_leased(&self, snapshot: &SnapshotId) -> Outcome {
        self.snapshot_outcome(snapshot, shared::CLAIMED, "Another invocation is deleting the snapshot.".to_owned())
    }

    pub(super) fn snapshot_delete_intent(&self, snapshot: &SnapshotId) -> Outcome {
        let message = format!("Would delete the snapshot of {}, because its retention period is over.", self.id);
        self.snapshot_outcome(snapshot, reason::SNAPSHOT_EXPIRED, message)
    }

    pub(super) fn snapshot_deleted(&self, snapshot: &SnapshotId) -> Outcome {
        let message = format!("Deleted the snapshot of {}, because its retention period was over.", self.id);
        self.snapshot_outcome(snapshot, reason::SNAPSHOT_EXPIRED, message)
    }

    pub fn snapshot_missing(&self, snapshot: &SnapshotId) -> Outcome {
        let id = shell_quote(snapshot.as_str());
        let restore = self.ec2(format_args!("restore-snapshot-from-recycle-bin --snapshot-id {id}"));
        self.outcome(reason::CANNOT_RESTORE, format!("Snapshot {snapshot} no longer exists, or has not completed."))
            .with_fix(Fix::from("If a Recycle Bin rule has kept the snapshot: ") + restore)
    }

    pub fn undo_command(&self, change: &ChangeId) -> Fix {
        let arguments = format!("undo {}", shell_quote(change.as_str()));
        command::remediator(&self.scope.region, self.settings.table.as_deref(), arguments)
    }

    fn snapshot_outcome(&self, snapshot: &SnapshotId, reason: Reason, message: String) -> Outcome {
        Outcome::new(Job::Volumes, snapshot.arn(self.scope), reason, message)
    }
}
