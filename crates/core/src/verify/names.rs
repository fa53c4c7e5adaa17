//! The tags and the names by which `verify` finds what it created. Its IAM policy depends on them.

use crate::scope::Scope;
use crate::text;

/// Its value is the deployment's name. It lacks the prefix `remediator:`, so it sends the functions no event.
pub const OWNER_TAG: &str = "remediator-verify";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Names {
    pub deployment: String,
    /// Where the test resources are. A hub's queues and alarm are in the hub's own account.
    pub scope: Scope,
}

impl Names {
    /// The function copies a volume's Name to its snapshot, and no other tag. So snapshots are found by Name.
    pub fn name_tag(&self) -> String {
        format!("{} verify (temporary)", self.deployment)
    }

    pub fn tags(&self) -> [(&'static str, String); 2] {
        [(OWNER_TAG, self.deployment.clone()), ("Name", self.name_tag())]
    }

    /// Each run has a new group, because an undone repair is not made again for a day.
    pub fn group(&self, run: &str) -> String {
        format!("{}-verify-{run}", self.deployment)
    }

    /// The topic's policy admits the alarms whose names start with the deployment's.
    pub fn alarm(&self) -> String {
        self.group(&text::digest(&[&self.scope.account, &self.scope.region])[..8])
    }

    pub fn queue(&self, is_filtered: bool) -> String {
        format!("{}-{}", self.alarm(), if is_filtered { "filtered" } else { "all" })
    }
}
