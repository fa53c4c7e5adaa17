//! The reasons of the `capacity` function, for repairs and for schedules.

crate::reason::reasons! {
    REPAIRED = Done "sizes-repaired" "The bounds that EKS rejected are set, with a desired size that fits them. Plan again.";
    SCALED = Done "scaled" "The sizes of a `scale` action or command are set.";
    PUT_TO_SLEEP = Done "put-to-sleep" "Min and desired are saved, and set to 0.";
    WOKEN = Done "woken" "The saved size is restored, or the group is started from `remediator:desired`.";
    SIZES_PUT_BACK = Done "sizes-put-back" "`undo` set the sizes from before a change.";
    UPDATE_IN_PROGRESS = Waiting "update-in-progress" "EKS has taken our update. A later sweep reports its end.";
    GROUP_BUSY = Waiting "group-busy" "The group is in the middle of another change. Ours is made when that ends.";
    AWAITING_CLOSING = Waiting "awaiting-closing" "The group is up outside working hours, and first sleeps at the next closing.";
    HELD_AWAKE = Waiting "held-awake" "A repair woke a sleeping group. It goes back to sleep an hour later.";
    ON_SCHEDULE = Waiting "on-schedule" "In `explain`: the schedule has nothing to do until its next edge.";
    WOKEN_BY_OTHERS = Skipped "woken-by-others" "Somebody woke a sleeping group. It is left up until the next edge.";
    NO_REJECTION = Skipped "no-rejection" "There is no call that EKS rejected for its sizes. A denied call is never repeated with our rights.";
    SIZES_NOT_AT_FAULT = Skipped "sizes-not-at-fault" "The rejected sizes are in order, so EKS had another reason.";
    SIZES_ALREADY_SET = Skipped "sizes-already-set" "The group already has these sizes.";
    ALREADY_HANDLED = Skipped "rejection-already-handled" "This rejection has had its repair.";
    REQUEST_TOO_OLD = Skipped "request-too-old" "The rejection or the `scale` action is over an hour old.";
    REQUEST_SUPERSEDED = Skipped "request-superseded" "A later update or request has set the bounds.";
    IMPOSSIBLE_SIZES = NeedsPerson "impossible-sizes" "No order of sizes meets the request.";
    SHRINK_NOT_ALLOWED = NeedsPerson "shrink-not-allowed" "The change lowers the desired size, which needs `repair-and-shrink`.";
    TOO_MANY_NODES = NeedsPerson "too-many-nodes" "The change adds more nodes than `REMEDIATOR_MAX_NODES_ADDED`.";
    TOO_MANY_REPAIRS = NeedsPerson "too-many-repairs" "The group has had three repairs in 24 hours, so something is undoing them.";
    REQUEST_EXPIRED = NeedsPerson "request-expired" "A request waited an hour for a busy group or a pause, and was given up.";
    GROUP_STUCK = NeedsPerson "group-stuck" "The group stayed busy for an hour, or for as long as a command waited.";
    INSTANCE_GUARDED = NeedsPerson "instance-guarded" "Lowering the desired size could end an instance that is protected or has `remediator:keep`.";
    KEEP_FORBIDS_RESIZE = NeedsPerson "keep-forbids-resize" "`scale` or `undo` was asked to change a group that has `remediator:keep`.";
    SIZES_MOVED_SINCE = NeedsPerson "sizes-moved-since" "`undo` found the group no longer as the change left it.";
    REJECTION_UNTAGGED = NeedsPerson "rejection-untagged" "In `scan`: EKS rejected an update in the last hour, and no tag allows its repair.";
    NO_SIZE_TO_WAKE = NeedsPerson "no-size-to-wake" "The group is at zero in working hours, with no saved size and no `remediator:desired`.";
    WAKE_BLOCKED = NeedsPerson "wake-blocked" "A sleeping group is due to wake, and `remediator:keep`, a pause or observe mode prevents it.";
    CANNOT_BE_SCHEDULED = NeedsPerson "cannot-be-scheduled" "The Auto Scaling group belongs to a managed node group or a kops control plane.";
    STOP_WITHOUT_START = NeedsPerson "stop-without-start" "A native scheduled action stops the group, or has stopped it, and none starts it.";
    ACTION_BREAKS_APPLY = NeedsPerson "action-breaks-apply" "A native scheduled action moves the desired size out of the bounds that Terraform will ask for.";
    SCHEDULE_CONFLICT = NeedsPerson "schedule-conflict" "The group has both `remediator:schedule` and native scheduled actions.";
    UPDATE_FAILED = Failed "update-failed" "EKS took our update, and it failed or was cancelled.";
}
