//! The reasons that only the `launches` job gives.

crate::reason::reasons! {
    TYPE_REPLACED = Done "type-replaced" "A substitute now launches where a zone lacks the group's type, or in place of a substitute that failed. A type that another zone of the group offers stays first.";
    FALLBACKS_ADDED = Done "fallbacks-added" "A capacity shortage lasted 15 minutes, so other types were added after the group's own.";
    LAUNCH_CONFIRMED = Done "launch-confirmed" "A launch has shown that the repair works.";
    TYPES_RESTORED = Done "types-restored" "`undo` restored the group's launch settings.";
    NO_LAUNCH_FAULT = Skipped "no-launch-fault" "The group's zones offer its types, and no launch is failing.";
    TYPE_GAP_COVERED = Skipped "type-gap-covered" "A zone lacks one of the group's types, but offers another of them.";
    TYPES_NOT_CHANGED = Skipped "types-not-changed" "`undo` found that the group already has the settings from before the repair.";
    CAPACITY_SHORT = Waiting "capacity-short" "EC2 is short of capacity for the type. Fallbacks are added if the shortage lasts 15 minutes.";
    AWAITING_LAUNCH = Waiting "awaiting-launch" "The group was repaired, and has not launched a substitute since.";
    ASG_CHANGING = Waiting "asg-changing" "An instance refresh or another change of the group is in progress. The next event or sweep tries again.";
    REPAIR_HELD = Waiting "launch-repair-held" "A repair was undone, so the group is not repaired for a day.";
    TYPE_NOT_OFFERED = NeedsPerson "type-not-offered" "A zone of the group lacks its type. No launch has failed in the last hour, so nothing is changed.";
    LAUNCH_TAG_MISSING = NeedsPerson "launch-tag-missing" "A zone lacks the group's type, or EC2 is short of it. The group would be repaired if it had `remediator:launch`. The fix has the edit.";
    EDIT_NEEDED = NeedsPerson "launch-edit-needed" "The tool that owns the group would revert a repair. The fix has the edit that makes the repair permanent.";
    CONTROL_PLANE_SIZE = NeedsPerson "control-plane-size" "A kops control plane group does not have the size of 1 that kops requires.";
    LAUNCH_BLOCKED = NeedsPerson "launch-blocked" "Launches fail, and the function has no repair for the cause. The outcome quotes AWS's message.";
    NO_SUBSTITUTE = NeedsPerson "no-substitute" "No type passes every check. `explain` lists the closest types, each with the check that it fails.";
    IMAGE_UNKNOWN = NeedsPerson "image-unknown" "The group's image cannot be read, so no substitute can be checked against it.";
    NO_SAFE_CHANGE = NeedsPerson "no-safe-change" "The group cannot take overrides, for example because it has a launch configuration. The fix has the substitute and the edit.";
    REPLACE_NODEGROUP = NeedsPerson "replace-nodegroup" "A managed node group's types cannot be changed. The fix has its replacement.";
    ROLE_NOT_PASSABLE = NeedsPerson "role-not-passable" "Auto Scaling denied the use of a template that has an instance role. The usual cause is that the function may not pass that role. The fix lists the other causes.";
    SUBSTITUTES_FAILED = NeedsPerson "substitutes-failed" "Three substitutes failed too, or all that there were. The message says whether the repair was rolled back.";
    REPAIR_REVERTED = NeedsPerson "launch-repair-reverted" "The repair was reverted three times in a day.";
    NO_LAUNCH_SEEN = NeedsPerson "no-launch-seen" "An hour after the repair, the group is still below its desired size and has tried no launch.";
    TYPES_EDITED = NeedsPerson "types-edited-since" "`undo` found that the group's launch settings were edited after the repair.";
}
