//! The reasons that only the `launches` job gives.

crate::reason::reasons! {
    TYPE_REPLACED = Done "type-replaced" "A type that a zone of the group lacks, or a substitute that failed, was replaced.";
    FALLBACKS_ADDED = Done "fallbacks-added" "Capacity stayed short, so other types were added behind the group's own.";
    LAUNCH_CONFIRMED = Done "launch-confirmed" "An instance came up after the repair.";
    TYPES_RESTORED = Done "types-restored" "`undo` put the group's launch settings back.";
    NO_LAUNCH_FAULT = Skipped "no-launch-fault" "The group's zones offer its types, and no launch is failing.";
    TYPE_GAP_COVERED = Skipped "type-gap-covered" "A zone lacks one of the group's types, but offers another of them.";
    TYPES_NOT_CHANGED = Skipped "types-not-changed" "`undo` found the group already as it was before the repair.";
    CAPACITY_SHORT = Waiting "capacity-short" "EC2 is short of the type. Fallbacks are added after 15 minutes below the desired size.";
    AWAITING_LAUNCH = Waiting "awaiting-launch" "The group was repaired, and has not launched since.";
    ASG_CHANGING = Waiting "asg-changing" "The group is in the middle of another change. The next event or sweep looks again.";
    REPAIR_HELD = Waiting "launch-repair-held" "A repair was undone, so the group is left alone for a day.";
    TYPE_NOT_OFFERED = NeedsPerson "type-not-offered" "A zone of the group lacks its type. No launch has failed in the last hour, so nothing is changed.";
    LAUNCH_TAG_MISSING = NeedsPerson "launch-tag-missing" "In `scan`: the group would be repaired if it had `remediator:launch`.";
    LAUNCH_BLOCKED = NeedsPerson "launch-blocked" "Launches fail for a cause that no other type will cure.";
    NO_SUBSTITUTE = NeedsPerson "no-substitute" "No type passes every check. The near misses are listed.";
    IMAGE_UNKNOWN = NeedsPerson "image-unknown" "The group's image cannot be read, so no substitute can be checked against it.";
    NO_SAFE_CHANGE = NeedsPerson "no-safe-change" "The group cannot take overrides, as with a launch configuration. The substitute and the edit are given.";
    REPLACE_NODEGROUP = NeedsPerson "replace-nodegroup" "A managed node group's types cannot be changed. Its replacement is given.";
    ROLE_NOT_PASSABLE = NeedsPerson "role-not-passable" "The function may not pass the role of the group's instances, so Auto Scaling refuses the repair.";
    SUBSTITUTES_FAILED = NeedsPerson "substitutes-failed" "Three substitutes failed too, or as many as there were.";
    REPAIR_REVERTED = NeedsPerson "launch-repair-reverted" "The repair was reverted three times in a day.";
    NO_LAUNCH_SEEN = NeedsPerson "no-launch-seen" "An hour after the repair the group is still below its desired size, and has launched nothing.";
    TYPES_EDITED = NeedsPerson "types-edited-since" "`undo` found that the group's launch settings were edited after the repair.";
}
