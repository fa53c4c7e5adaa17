//! The result of checking one file without AWS.

use std::collections::HashMap;

use remediator_core::outcome::Outcome;

use crate::group::Group;
use crate::ignore::Reasons;
use crate::node_group::Rejection;
use crate::source::Location;

#[derive(Default)]
pub struct Findings {
    /// The number of groups, instances, attachments and scheduled actions, and of other resources with a finding.
    pub examined: usize,
    pub outcomes: Vec<Outcome>,
    /// Updates that EKS will reject, and that succeed if an ordered update is made first.
    pub rejections: Vec<Rejection>,
    /// Only AWS can say whether their zones offer their instance types.
    pub groups: Vec<Group>,
    /// By address, for the resources whose source is available.
    pub places: HashMap<String, Place>,
}

/// Where a resource is in the source.
pub struct Place {
    pub location: Option<Location>,
    /// From the comments on its block and on the module calls that lead to it.
    pub(crate) ignores: Vec<Reasons>,
}

impl Place {
    pub fn ignores(&self, outcome: &Outcome) -> bool {
        self.ignores.iter().any(|reasons| reasons.contain(outcome))
    }
}
