//! What `remediator check` finds.

use crate::reason::reasons;

reasons! {
    UPDATE_WILL_BE_REJECTED = NeedsPerson "update-will-be-rejected" "In `check`: EKS will reject the sizes that the plan sends for a node group.";
    SIZE_IGNORED = NeedsPerson "size-ignored" "In `check`: an `ebs_block_device` is configured with another size than its volume has, and Terraform plans no change.";
    SIZE_TAGGED = Waiting "size-tagged" "In `check`: Terraform ignores an `ebs_block_device` size, and the instance has the tag that grows the volume.";
    OUTLIVES_INSTANCE = Skipped "outlives-instance" "In `check`: a volume will be left behind when its instance ends, and no tag says what to do with it.";
    ZONE_LACKS_TYPE = NeedsPerson "zone-lacks-type" "In `check`: a zone of the group offers none of its instance types.";
    CANNOT_TELL = Skipped "cannot-tell" "In `check`: the file does not show a value that a check needs.";
    OFFLINE = Skipped "offline" "In `check`: `--offline` left out the check of instance types against zones.";
}
