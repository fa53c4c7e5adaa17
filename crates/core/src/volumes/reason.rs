//! The reasons that belong to orphaned volumes and their snapshots.

crate::reason::reasons! {
    VOLUME_IN_USE = Skipped "volume-in-use" "The volume has consent and is attached. Nothing happens until it is not.";
    OTHER_OWNER = Skipped "other-owner" "Kubernetes, etcd or an AWS service owns the volume. Its tags cannot change that.";
    CONSENT_ENDED = Skipped "consent-ended" "The volume was detached, or its instance retagged, before the instance ended; or that cannot be ruled out.";
    CLEANUP_CANCELLED = Skipped "cleanup-cancelled" "An announced deletion is off. Its clock and its snapshot no longer count.";
    SNAPSHOT_IN_USE = Skipped "snapshot-in-use" "Our snapshot is past its retention, and an image uses it.";
    NOTHING_TO_RESTORE = Skipped "nothing-to-restore" "The volume that `undo` would restore still exists.";
    GRACE_RUNNING = Waiting "grace-running" "The volume is an orphan. It will be snapshotted and deleted after the date given.";
    NOTICE_PENDING = Waiting "notice-pending" "The orphan's notice has not gone yet, so its grace has not begun.";
    TRAIL_UNCHECKED = Waiting "trail-unchecked" "CloudTrail has not yet been read up to the present for this volume. A sweep goes on with it.";
    DELETE_CAP_REACHED = Waiting "delete-cap-reached" "The grace is over, and today's deletions are all taken.";
    SNAPSHOT_PENDING = Waiting "snapshot-pending" "The volume's snapshot has not completed.";
    SNAPSHOT_FAILED = Waiting "snapshot-failed" "The snapshot ended in error. The volume stays, and another snapshot follows.";
    RECHECK_DIFFERED = Waiting "recheck-differed" "The volume, its snapshot or the day changed at the last moment. The next sweep looks again.";
    SNAPSHOT_RETAINED = Waiting "snapshot-retained" "In `explain`: our snapshot stays until the date given.";
    RESTORE_PENDING = Waiting "restore-pending" "The restored volume is not available yet.";
    SNAPSHOT_STARTED = Done "snapshot-started" "The grace is over, and a snapshot was started.";
    VOLUME_DELETED = Done "volume-deleted" "The volume was deleted. `remediator undo` restores it while its snapshot lasts.";
    SNAPSHOT_EXPIRED = Done "snapshot-expired" "Our snapshot passed its retention and was deleted.";
    VOLUME_RESTORED = Done "volume-restored" "`undo` made a new volume from our snapshot.";
    UNATTACHED_UNTAGGED = NeedsPerson "unattached-untagged" "In `scan`: nothing uses the volume, and no tag lets us clean it up.";
    WILL_BE_ORPHANED = NeedsPerson "will-be-orphaned" "In `scan`: the volume will outlive its instance, and no tag lets us clean it up.";
    CANNOT_RESTORE = NeedsPerson "cannot-restore" "The snapshot that `undo` needs is gone or unusable, or the change has no undo.";
}
