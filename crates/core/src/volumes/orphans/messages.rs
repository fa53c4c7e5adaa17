//! The outcomes of an orphaned volume, from its opt-in to its deletion.

use std::fmt;

use jiff::Timestamp;

use crate::command;
use crate::fix::Fix;
use crate::ids::{ChangeId, InstanceId, SnapshotId};
use crate::notice::volume_row::{VolumeEvent, VolumeRow};
use crate::outcome::Outcome;
use crate::quota::{ReachedLimit, effective_limit};
use crate::reason as shared;
use crate::scope::Job;
use crate::tags::{CLEANUP, KEEP, RECYCLE, assignment};
use crate::text::{pluralize, shell_quote};
use crate::time::{format_duration, format_time};
use crate::volumes::messages::Messages;
use crate::volumes::model::Volume;
use crate::volumes::orphans::eligibility::{Cleanup, OptIn, SkipReason};
use crate::volumes::orphans::refusal::Refusal;
use crate::volumes::orphans::schedule::{GroupDelay, SleepingGroup};
use crate::volumes::orphans::state::ResetReason;
use crate::volumes::reason;
use crate::volumes::retention::state::DeletedVolume;

impl fmt::Display for OptIn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Volume => write!(f, "it has {}", CLEANUP.key),
            Self::Kubernetes(condition) => write!(f, "it has {}={condition}", CLEANUP.key),
            Self::Instance(id) => write!(f, "its terminated instance {id} had {}", CLEANUP.key),
        }
    }
}

impl fmt::Display for ResetReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Detached(id) => {
                write!(f, "The volume was detached from {id}, so that instance's tag no longer applies.")
            }
            Self::Retagged(id) => write!(f, "The tags of {id} changed before it was terminated."),
            Self::Reattached(at) => write!(f, "The volume was attached or detached at {}.", format_time(*at)),
            Self::Interrupted(at) => {
                write!(f, "The volume was in use, not opted in or not checked at about {}.", format_time(*at))
            }
            Self::AttachRefused(at) => write!(f, "Somebody tried to attach the volume at {}.", format_time(*at)),
            Self::Refused(at) => write!(f, "A person protected the volume at about {}.", format_time(*at)),
            Self::AuditLogExpired => f.write_str("CloudTrail's 90 days no longer show whether the volume was used."),
        }
    }
}

impl SkipReason {
    pub(super) fn clause(&self) -> String {
        let (keep, cleanup) = (KEEP.key, CLEANUP.key);
        match self {
            Self::BadTag(error) => format!("the volume's {cleanup} tag is {:?}", error.value),
            Self::Keep => format!("the volume has {keep}, or a key that resembles it"),
            Self::InstanceKeeps(id) => {
                format!("the volume's instance {id} has {keep}, or had it when it was terminated")
            }
            Self::Owned(owner) => format!("the volume belongs to {owner}"),
            Self::Declined(Cleanup::WithInstance) => {
                format!("{cleanup}=with-instance allows a deletion only with an instance")
            }
            Self::Declined(_) => format!("the volume has {cleanup}=false"),
            Self::NoTag => format!("no {cleanup} tag applies to the volume"),
        }
    }
}

/// `The volume "data" (8 GiB gp3 in us-east-1a)`.
fn describe(volume: &Volume) -> String {
    let name = volume.tags.exact("Name").map(|name| format!(" {name:?}")).unwrap_or_default();
    format!("The volume{name} ({})", volume.spec)
}

impl Messages<'_> {
    pub(super) fn claimed(&self) -> Outcome {
        self.outcome(shared::CLAIMED, "Another invocation is working on the volume.")
    }

    /// Why the tags do not allow a deletion. Every message starts with "Skipped: ".
    pub(super) fn ineligible(&self, cause: &SkipReason, reset: Option<&ResetReason>) -> Outcome {
        let reason = match cause {
            SkipReason::BadTag(error) => return error.outcome(Job::Volumes, self.id.arn(self.scope)),
            SkipReason::Keep | SkipReason::InstanceKeeps(_) => shared::KEPT,
            SkipReason::Owned(_) => reason::OTHER_OWNER,
            SkipReason::Declined(_) | SkipReason::NoTag => shared::NOT_OPTED_IN,
        };
        let why = cause.clause();
        match reset.filter(|_| *cause == SkipReason::NoTag) {
            Some(reset) => {
                self.outcome(reason::CONSENT_ENDED, format!("Skipped: {why}. {reset}")).with_fix(self.how_to_opt_in())
            }
            None => self.outcome(reason, format!("Skipped: {why}.")),
        }
    }

    pub(super) fn cleanup_cancelled(&self, cause: &str) -> Outcome {
        let cause = cause.replacen("Skipped: ", "Cause: ", 1);
        self.outcome(reason::CLEANUP_CANCELLED, format!("The announced deletion is cancelled. {cause}"))
    }

    pub(super) fn refused(&self, volume: &Volume, refusal: &Refusal) -> Outcome {
        let (described, protected) = (describe(volume), ResetReason::Refused(refusal.at));
        let message = format!(
            "{described} is not deleted. {protected} Its tags allow the deletion again, but CloudTrail shows no \
             person who made them so: a tool such as Terraform resets tags to what its code says."
        );
        let value = match Cleanup::of_volume(&volume.tags) {
            Ok(Some(Cleanup::Kubernetes(condition))) => condition.to_string(),
            _ => true.to_string(),
        };
        let id = shell_quote(self.id.as_str());
        let opt_in = self.ec2(format_args!("create-tags --resources {id} --tags Key={},Value={value}", CLEANUP.key));
        let fix = Fix::from(format!(
            "To keep it, add this to its tags in the code: {}\nIf it should be deleted after all, opt it in yourself: ",
            assignment(KEEP.key, "true")
        )) + opt_in;
        self.outcome(shared::KEEP_REMOVED, message).with_fix(fix)
    }

    pub(super) fn refusal_unchecked(&self, refusal: &Refusal) -> Outcome {
        let protected = ResetReason::Refused(refusal.at);
        let message =
            format!("{protected} No grace period starts until CloudTrail shows that a person has ended that.");
        self.outcome(reason::TRAIL_UNCHECKED, message)
    }

    pub(super) fn volume_gone(&self) -> Outcome {
        self.outcome(shared::GONE, "The volume does not exist.")
    }

    pub(super) fn volume_in_error(&self, volume: &Volume) -> Outcome {
        let message = format!(
            "{} is in the state `error`. EC2 cannot create a snapshot of it, so it is never deleted automatically.",
            describe(volume)
        );
        self.outcome(reason::VOLUME_IN_ERROR, message).with_fix(self.how_to_find_snapshots())
    }

    pub(super) fn volume_in_use(&self, volume: &Volume, opt_in: &OptIn) -> Outcome {
        let state = match volume.is_attached() {
            true => "The volume is in use.",
            false => "The state of the volume or of its last instance is changing.",
        };
        let when = match opt_in {
            OptIn::Volume => format!("The volume has {}, so when it is unattached", CLEANUP.key),
            OptIn::Kubernetes(condition) => {
                format!("The volume has {}={condition}, so when it is unattached and that is true", CLEANUP.key)
            }
            OptIn::Instance(id) => format!("If {id} is terminated with the volume attached"),
        };
        let grace = format_duration(self.settings.grace);
        let message = format!("{state} {when}, it is deleted after a grace period of {grace} and a snapshot.");
        self.outcome(reason::VOLUME_IN_USE, message)
    }

    pub(super) fn held_by_schedule(&self, hold: &GroupDelay) -> Outcome {
        let message = match hold {
            GroupDelay::Asleep(SleepingGroup { name, since }) => format!(
                "The volume was last attached to an instance of {name}, which has had no instance in service since \
                 {} or earlier. The volume is not deleted until the group runs again or is deleted.",
                format_time(*since)
            ),
            GroupDelay::Waking { until } => format!(
                "The volume's group has woken. If no instance attaches the volume, its cleanup continues after {}.",
                format_time(*until)
            ),
        };
        self.outcome(reason::GROUP_ASLEEP, message)
    }

    pub(super) fn observe_mode(&self, volume: &Volume, opt_in: &OptIn) -> Outcome {
        let (volume, grace) = (describe(volume), format_duration(self.settings.grace));
        let message = format!(
            "Would start a grace period of {grace} in enforce mode, then create a snapshot and delete the volume. \
             {volume} is unattached, and {opt_in}."
        );
        self.outcome(reason::GRACE_RUNNING, message).with_fix(self.how_to_keep()).planned()
    }

    pub(super) fn would_start_grace_period(&self, volume: &Volume, opt_in: &OptIn, end: Timestamp) -> Outcome {
        let (volume, end) = (describe(volume), format_time(end));
        let message = format!(
            "Would start the grace period. {volume} is unattached, and {opt_in}. It would be deleted after a snapshot, \
             not before {end}."
        );
        self.outcome(reason::GRACE_RUNNING, message).with_fix(self.how_to_keep()).planned()
    }

    /// The notice of a grace period, and the outcome of each sweep during it.
    pub(super) fn grace_running(
        &self,
        volume: &Volume,
        opt_in: &OptIn,
        end: Timestamp,
        reset: Option<&ResetReason>,
    ) -> Outcome {
        let (volume, end) = (describe(volume), format_time(end));
        let restart = reset.map(|reset| format!(" {reset} Its grace period starts again.")).unwrap_or_default();
        let message = format!(
            "{volume} is unattached, and {opt_in}.{restart} It will be deleted after a snapshot, not before {end}."
        );
        self.outcome(reason::GRACE_RUNNING, message).with_fix(self.how_to_keep())
    }

    pub(super) fn notice_pending(&self) -> Outcome {
        let grace = format_duration(self.settings.grace);
        let message = format!("The grace period of {grace} starts when its notice is published.");
        self.outcome(reason::NOTICE_PENDING, message).with_fix(self.how_to_keep())
    }

    pub fn audit_incomplete(&self) -> Outcome {
        let message =
            "The volume is not deleted until a sweep has read CloudTrail up to the present and found no use of it.";
        self.outcome(reason::TRAIL_UNCHECKED, message).with_fix(self.how_to_keep())
    }

    pub fn left_to_next_batch(&self) -> Outcome {
        let message =
            "Volumes are queued for a snapshot. This one continues with others, when more snapshots have ended.";
        self.outcome(reason::TRAIL_UNCHECKED, message).with_fix(self.how_to_keep())
    }

    pub(super) fn daily_limit_reached(&self, reached: ReachedLimit) -> Outcome {
        let (whose, limit) = match reached {
            ReachedLimit::Own => ("the", self.settings.max_deletes_per_day),
            ReachedLimit::Organization(limit) => ("the organization's", limit),
        };
        let message = format!(
            "The grace period is over, but {whose} limit of {} in a UTC day is reached. The volume is deleted on a \
             later day.",
            pluralize(effective_limit(limit), "deletion")
        );
        self.outcome(reason::DELETE_CAP_REACHED, message).with_fix(self.how_to_keep())
    }

    pub(super) fn snapshot_queued(&self) -> Outcome {
        let limit = self.settings.max_pending_snapshots;
        let message = format!(
            "The grace period is over, and the volume waits for its snapshot to start. At most {limit} snapshots \
             are pending at a time."
        );
        self.outcome(reason::SNAPSHOT_QUEUED, message).with_fix(self.how_to_keep())
    }

    pub(super) fn snapshot_refused(&self, cause: &str) -> Outcome {
        let message = format!(
            "The grace period is over, but EC2 cannot start a snapshot now ({cause}). The next sweep tries again."
        );
        self.outcome(reason::SNAPSHOT_QUEUED, message).with_fix(self.how_to_keep())
    }

    pub fn would_create_snapshot(&self) -> Outcome {
        let message = "Would create a snapshot, because the grace period is over, and then delete the volume.";
        self.outcome(reason::SNAPSHOT_STARTED, message).with_fix(self.how_to_keep())
    }

    pub(super) fn snapshot_started(&self, snapshot: &SnapshotId) -> Outcome {
        let message = format!(
            "The grace period is over, and snapshot {snapshot} has started. The volume is deleted when it has completed."
        );
        self.outcome(reason::SNAPSHOT_STARTED, message).with_fix(self.how_to_keep())
    }

    pub(super) fn snapshot_pending(&self, snapshot: &SnapshotId) -> Outcome {
        let message = format!("The volume will be deleted when snapshot {snapshot} has completed.");
        self.outcome(reason::SNAPSHOT_PENDING, message).with_fix(self.how_to_keep())
    }

    pub(super) fn snapshot_failed(&self, failure: Option<(&SnapshotId, &str)>, retry_at: Timestamp) -> Outcome {
        let what = failure.map(|(id, cause)| format!("Snapshot {id} failed ({cause})"));
        let (what, retry_at) = (what.as_deref().unwrap_or("The last snapshot failed"), format_time(retry_at));
        let message = format!("{what}. The volume is not deleted. A sweep after {retry_at} creates another snapshot.");
        self.outcome(reason::SNAPSHOT_FAILED, message)
    }

    /// `difference` is a clause, such as "the volume is attached".
    pub(super) fn recheck_differed(&self, difference: &str) -> Outcome {
        let message =
            format!("Not deleted: the last read before the call found that {difference}. The next sweep checks again.");
        self.outcome(reason::RECHECK_DIFFERED, message)
    }

    pub fn would_delete_volume(&self, snapshot: &SnapshotId) -> Outcome {
        let message =
            format!("Would delete the volume: its grace period is over, and snapshot {snapshot} has completed.");
        self.outcome(reason::VOLUME_DELETED, message).with_fix(self.how_to_keep())
    }

    pub(super) fn volume_deleted(&self, deleted: &DeletedVolume, expiry: Timestamp, change: &ChangeId) -> Outcome {
        let (spec, until) = (&deleted.shape, format_time(expiry));
        let snapshot = deleted.snapshot.as_ref().map(|id| format!(" Snapshot {id} has its data until {until}."));
        let note = deleted.recycle_bin_days.map(|days| {
            format!(
                "Recycle Bin keeps the volume, with its id, for {} from its deletion.",
                pluralize(days as usize, "day")
            )
        });
        let kept = note.as_ref().map(|note| format!(" {note}")).unwrap_or_default();
        let message = format!("Deleted the volume ({spec}).{kept}{}", snapshot.unwrap_or_default());
        let mut fix = Fix::from("To restore the volume: ") + self.undo_command(change);
        if let Some(id) = &deleted.snapshot {
            let undo = command::remediator(&self.scope.region, None, format!("undo {}", shell_quote(id.as_str())));
            fix += (Fix::from("\nTo restore it yourself, from its snapshot: ") + undo).only_without_records();
        }
        let event = VolumeEvent::Deleted { snapshot: deleted.snapshot.clone(), undo_until: Some(expiry) };
        let row = VolumeRow { note, ..VolumeRow::new(event, spec, &deleted.tags) };
        self.outcome(reason::VOLUME_DELETED, message).with_fix(fix).with_change(change.clone()).with_volume_row(row)
    }

    pub(super) fn recycle_tag_missing(&self) -> Outcome {
        self.recheck_differed(&format!("the volume had no {} tag, which has now been added", RECYCLE.key))
    }

    pub(super) fn would_add_recycle_tag(&self) -> Outcome {
        let message =
            format!("Would add the {} tag, and then delete the volume: its snapshot has completed.", RECYCLE.key);
        self.outcome(reason::VOLUME_DELETED, message).with_fix(self.how_to_keep())
    }

    pub(super) fn would_remove_recycle_tag(&self) -> Outcome {
        let message = format!("Would remove the {} tag, because the deletion is cancelled.", RECYCLE.key);
        self.outcome(reason::CLEANUP_CANCELLED, message)
    }

    pub(crate) fn unattached_untagged(&self, volume: &Volume) -> Outcome {
        let message = format!("{} is unattached, and has no {} tag.", describe(volume), CLEANUP.key);
        self.outcome(reason::UNATTACHED_UNTAGGED, message).with_fix(self.how_to_opt_in())
    }

    pub(super) fn will_be_orphaned(&self, volume: &Volume, id: &InstanceId) -> Outcome {
        let message = format!("{} will remain, unattached, when {id} is terminated.", describe(volume));
        self.outcome(reason::WILL_BE_ORPHANED, message).with_fix(self.how_to_hide_the_note())
    }
}
