//! What launch templates and Auto Scaling groups pass on to the instances that they launch.

use std::collections::BTreeSet;

use crate::ids::SnapshotId;
use crate::tags::Tags;

/// All versions of a launch template together, because a group can use any of them.
#[derive(Clone, Debug, Default)]
pub struct Template {
    pub id: String,
    pub snapshots: BTreeSet<SnapshotId>,
    /// The keys that it gives to instances and volumes, in the form of [`crate::tags::normal`].
    pub tag_keys: BTreeSet<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub name: String,
    pub tags: Tags,
    /// Those of the tags that have `PropagateAtLaunch`.
    pub propagated: Tags,
}
