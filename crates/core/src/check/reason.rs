//! What `remediator check` finds.

use crate::capacity::reason::{ACTION_BREAKS_APPLY, STOP_WITHOUT_START};
use crate::launches::reason::TYPE_GAP_COVERED;
use crate::reason::{BAD_TAG, MISSPELT_TAG, Reason, reasons};

reasons! {
    UPDATE_WILL_BE_REJECTED = NeedsPerson "update-will-be-rejected" "In `check`: EKS will reject the sizes that the plan sends for a node group.";
    DESIRED_SIZE_IGNORED = Skipped "desired-size-ignored" "In `check`: the desired size in the code differs from the live one, and Terraform plans no change. This is normal with an autoscaler.";
    REPLACEMENT_SMALLER = Skipped "replacement-smaller" "In `check`: the plan replaces a group with one whose desired size is lower than the live one.";
    SIZE_IGNORED = NeedsPerson "size-ignored" "In `check`: the size in an `ebs_block_device` differs from the size of its volume, or the block has no volume, and Terraform plans no change.";
    SIZE_TAGGED = Waiting "size-tagged" "In `check`: Terraform ignores a setting in an `ebs_block_device`, and a tag lets the volumes function make the change.";
    SETTING_IGNORED = NeedsPerson "setting-ignored" "In `check`: a setting or a tag in an `ebs_block_device` differs from the live value, or the block was removed, and Terraform plans no change.";
    INSTANCE_REPLACED = Skipped "instance-replaced" "In `check`: the plan replaces an instance because an `ebs_block_device` was added or removed.";
    OUTLIVES_INSTANCE = Skipped "outlives-instance" "In `check`: a volume will remain after its instance is terminated, and no tag says what to do with the volume.";
    ZONE_LACKS_TYPE = NeedsPerson "zone-lacks-type" "In `check`: a zone of the group or instance, or the whole region, offers none of its instance types.";
    TAG_REMOVED = Skipped "tag-removed" "In `check`: the plan removes a `remediator:keep` or `remediator:awake-until` tag.";
    CANNOT_TELL = Skipped "cannot-tell" "In `check`: the file does not show a value that a check needs.";
    OFFLINE = Skipped "offline" "In `check`: instance types were not checked against zones, because of `--offline`.";
}

/// Every reason that a finding can have, including those that `check` shares with the functions.
pub fn reported() -> impl Iterator<Item = Reason> {
    ALL.iter().copied().chain([TYPE_GAP_COVERED, STOP_WITHOUT_START, ACTION_BREAKS_APPLY, BAD_TAG, MISSPELT_TAG])
}
