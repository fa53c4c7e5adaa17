//! The reasons that belong to the `volumes` job.

crate::reason::reasons! {
    VOLUME_IN_USE = Skipped "volume-in-use" "The volume is opted in, and is attached or changing its state. Nothing happens until it is unattached.";
    OTHER_OWNER = Skipped "other-owner" "Kubernetes, etcd or an AWS service owns the volume, so it is not changed.";
    CONSENT_ENDED = Skipped "consent-ended" "The instance's tag does not apply: before the termination the volume was detached or the tag was changed, or CloudTrail cannot rule that out.";
    CLEANUP_CANCELLED = Skipped "cleanup-cancelled" "An announced deletion is cancelled. A later deletion needs a new grace period and a new snapshot.";
    SNAPSHOT_IN_USE = Skipped "snapshot-in-use" "The snapshot's retention period is over, but an image uses the snapshot.";
    NOTHING_TO_RESTORE = Skipped "nothing-to-restore" "The volume that `undo` would restore still exists.";
    GRACE_RUNNING = Waiting "grace-running" "The volume is in its grace period. After the date given, a snapshot is created and the volume is deleted.";
    NOTICE_PENDING = Waiting "notice-pending" "The volume's notice has not been published yet, so its grace period has not started.";
    TRAIL_UNCHECKED = Waiting "trail-unchecked" "CloudTrail has not yet been read up to the present for this volume. The next sweep continues the reading.";
    DELETE_CAP_REACHED = Waiting "delete-cap-reached" "The grace period is over, and the daily limit of deletions is reached.";
    GROUP_ASLEEP = Waiting "group-asleep" "The volume's last group has no instance in service. The volume is not deleted until the group has run for an hour, or is deleted.";
    SNAPSHOT_QUEUED = Waiting "snapshot-queued" "The grace period is over, and the snapshot waits for `REMEDIATOR_MAX_PENDING_SNAPSHOTS` or for a quota of AWS.";
    SNAPSHOT_PENDING = Waiting "snapshot-pending" "The volume's snapshot has not completed.";
    SNAPSHOT_FAILED = Waiting "snapshot-failed" "The snapshot ended in error. The volume is not deleted, and another snapshot is created later.";
    RECHECK_DIFFERED = Waiting "recheck-differed" "The last read before the call found a change to the volume or its snapshot. The next sweep checks again.";
    SNAPSHOT_RETAINED = Waiting "snapshot-retained" "In `explain`: the snapshot is kept until the date given.";
    RESTORE_PENDING = Waiting "restore-pending" "The restored volume is not available yet.";
    SNAPSHOT_STARTED = Done "snapshot-started" "The grace period is over, and a snapshot was started.";
    VOLUME_DELETED = Done "volume-deleted" "The volume was deleted. `remediator undo` restores it as long as its snapshot exists.";
    SNAPSHOT_EXPIRED = Done "snapshot-expired" "The snapshot was deleted, because its retention period was over.";
    VOLUME_RESTORED = Done "volume-restored" "`undo` restored the volume, or the function did because the check after its deletion found a use or a refusal.";
    VOLUME_TAGGED = Done "volume-tagged" "`opt-in` or `keep` added its tag to the volume.";
    ALREADY_TAGGED = Skipped "already-tagged" "The volume already has the tag that `opt-in` or `keep` would add.";
    NOT_TAGGED = Skipped "not-tagged" "`opt-in` did not tag the volume, because the volume is in use or may be in use, its row is not marked, or it has another cleanup value.";
    NO_VOLUME_TO_KEEP = NeedsPerson "no-volume-to-keep" "`keep` did not find the volume in the account and region, so nothing protects it.";
    NO_RECYCLE_BIN_RULE = NeedsPerson "no-recycle-bin-rule" "No available Recycle Bin rule matches `remediator:recycle=true`, so deletions wait. Or Recycle Bin does not show a volume that it should have kept.";
    RESTORE_NEEDED = NeedsPerson "restore-needed" "The check after a deletion found a use or a refusal, and the function cannot restore the volume. The fix restores it.";
    CLEANUP_TAG_LEFT = NeedsPerson "cleanup-tag-left" "`undo` restored a volume from Recycle Bin, and could not remove its cleanup tag. The fix removes it.";
    VOLUME_IN_ERROR = NeedsPerson "volume-in-error" "The volume is in the state `error`. No snapshot can be created, so it is never deleted automatically.";
    UNATTACHED_UNTAGGED = NeedsPerson "unattached-untagged" "In `scan`: the volume is unattached, and no tag allows its deletion.";
    WILL_BE_ORPHANED = Skipped "will-be-orphaned" "A note in `scan`: the volume will remain after its instance is terminated, and no tag allows its deletion.";
    CANNOT_RESTORE = NeedsPerson "cannot-restore" "The snapshot that `undo` needs is deleted or unusable, or the change has no undo.";

    AT_TAGGED_SIZE = Skipped "at-tagged-size" "The volume has the size and the settings that its instance's tags ask for.";
    SETTINGS_OVERRIDDEN = Skipped "settings-overridden" "A person changed the tagged type, IOPS or throughput, by hand or with `undo`. The tags apply again when one changes.";
    INSTANCE_STARTING = Waiting "instance-starting" "The instance does not show a tag's device yet, or its Systems Manager agent has not registered yet.";
    VOLUME_BUSY = Waiting "volume-busy" "Another modification is in progress, the volume has had four modifications in 24 hours, or its attachment is not ready.";
    GROWTH_CAP_REACHED = Waiting "growth-cap-reached" "The modification would exceed what is left of today's limit of GiB or of cost.";
    RESIZE_MODIFYING = Waiting "resize-modifying" "AWS is modifying the volume. A new size is not usable yet.";
    RESIZE_OPTIMIZING = Waiting "resize-optimizing" "A new size is usable, and AWS is still optimizing the volume.";
    RESIZE_STARTED = Done "resize-started" "AWS has accepted the new size or settings.";
    VOLUME_GROWN = Done "volume-grown" "The resize has completed. The file system has its own outcome.";
    VOLUME_MODIFIED = Done "volume-modified" "A change of type, IOPS or throughput has completed, or AWS has accepted its `undo`.";
    NO_SUCH_DEVICE = NeedsPerson "no-such-device" "A tag names no EBS device of its instance.";
    AMBIGUOUS_DEVICE = NeedsPerson "ambiguous-device" "A tag matches two devices of its instance, such as `sdf` and `xvdf`.";
    CANNOT_SHRINK = NeedsPerson "cannot-shrink" "A size tag or an `undo` asks for less than the volume has.";
    SIZE_OVER_TYPE_LIMIT = NeedsPerson "size-over-type-limit" "A size tag asks for more than the volume's type allows.";
    SIZE_OVER_CAP = NeedsPerson "size-over-cap" "The tags add more GiB or more cost than the whole daily limit, or the change has no price.";
    MODIFICATION_NOT_ALLOWED = NeedsPerson "modification-not-allowed" "EBS does not allow these settings for the volume, or a tag forbids their `undo`. The message says why.";
    RESIZE_REFUSED = NeedsPerson "resize-refused" "AWS rejected the modification, for example because of a quota. The function tries again at the next event, or after a day.";
    RESIZE_FAILED = NeedsPerson "resize-failed" "The modification failed. The function tries again when a tag changes, or after a day.";

    FILESYSTEM_GROWING = Waiting "filesystem-growing" "Systems Manager is running the script that grows the file system.";
    FILESYSTEM_GROWN = Done "filesystem-grown" "The file system fills the volume. The message has its size.";
    FILESYSTEM_NOT_GROWN = NeedsPerson "filesystem-not-grown" "The volume has grown, and the function may not or could not run the script. The fix is that script.";
    NO_SSM_AGENT = NeedsPerson "no-ssm-agent" "The instance has a profile, but no agent has registered with Systems Manager.";
    NO_INSTANCE_PROFILE = NeedsPerson "no-instance-profile" "Systems Manager does not know the instance, which has no profile.";
    INSTANCE_STOPPED = NeedsPerson "instance-stopped" "The file system grows after the instance has started.";
    FILESYSTEM_TIMEOUT = NeedsPerson "filesystem-timeout" "The agent did not take the command in 10 minutes, or the script did not end in an hour.";
    FILESYSTEM_FAILED = NeedsPerson "filesystem-failed" "The script does not handle this disk, or one of its tools failed. The message has the cause.";

    GOES_WITH_INSTANCE = Skipped "goes-with-instance" "The volume has `with-instance`, and `DeleteOnTermination` is set.";
    WITH_INSTANCE_UNSAFE = Skipped "with-instance-unsafe" "`with-instance` does nothing on a Multi-Attach volume, on a member of an Auto Scaling group, or in a spelling that Recycle Bin does not match.";
    DELETE_ON_TERMINATION_UNDONE = Skipped "delete-on-termination-undone" "A person unset `DeleteOnTermination`, by hand, with `undo` or with `remediator:keep`, so the tag does not set it again.";
    NOTHING_TO_UNDO = Skipped "volume-change-gone" "The modification or the `DeleteOnTermination` that `undo` names is not in effect.";
    DELETE_ON_TERMINATION_SET = Done "delete-on-termination-set" "EC2 will delete the volume with its instance. No snapshot is taken.";
    DELETE_ON_TERMINATION_UNSET = Done "delete-on-termination-unset" "The function or `keep` has unset the `DeleteOnTermination` of a `with-instance` volume.";
    UNSET_BLOCKED = NeedsPerson "unset-blocked" "`DeleteOnTermination` should be unset, but a pause, observe mode or AWS prevents that, or `keep` found it on a volume without `with-instance`. The fix unsets it.";
}
