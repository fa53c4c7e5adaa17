//! Whether tags allow a volume to be deleted once it is unattached.

use serde::{Deserialize, Serialize};

use crate::ids::InstanceId;
use crate::kubernetes::classify::Condition;
use crate::tags::{self, CLEANUP, TagError, Tags};
use crate::volumes::model::Volume;
use crate::volumes::owner::ManagedBy;

/// The value of `remediator:cleanup` on a volume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cleanup {
    Allow,
    Refuse,
    /// Set `DeleteOnTermination`. This does not allow deleting the volume once it is unattached.
    WithInstance,
    /// Allow the deletion while the clusters show this condition.
    Kubernetes(Condition),
}

impl Cleanup {
    pub fn of_volume(tags: &Tags) -> Result<Option<Self>, TagError> {
        tags.read(CLEANUP, |value| match tags::parse_bool(value) {
            Some(true) => Ok(Self::Allow),
            Some(false) => Ok(Self::Refuse),
            None if tags::normal(value) == "with-instance" => Ok(Self::WithInstance),
            None => match tags::normal(value).parse() {
                Ok(condition) => Ok(Self::Kubernetes(condition)),
                Err(_) => Err("it must be true, false, with-instance, unreferenced or cluster-gone".to_owned()),
            },
        })
    }

    /// Whether the value can lead to a deletion once the volume is unattached.
    pub fn is_opt_in(self) -> bool {
        matches!(self, Self::Allow | Self::Kubernetes(_))
    }
}

/// What an instance's tags mean for its volumes, from the least protective to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum InstancePolicy {
    #[serde(rename = "consents")]
    Cleanup,
    #[serde(rename = "silent")]
    Unset,
    #[serde(rename = "keeps")]
    Keep,
}

impl InstancePolicy {
    pub fn of_instance(tags: &Tags) -> Result<Self, TagError> {
        if tags.keep() {
            return Ok(Self::Keep);
        }
        let allows = |value: &str| tags::parse_bool(value).ok_or("on an instance it must be true or false".to_owned());
        Ok(if tags.read(CLEANUP, allows)? == Some(true) { Self::Cleanup } else { Self::Unset })
    }
}

/// The resource whose tag allows the deletion.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptIn {
    Volume,
    Instance(InstanceId),
    /// The volume, with a value that also needs evidence from the clusters.
    Kubernetes(Condition),
}

/// Why a volume may not be deleted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SkipReason {
    Keep,
    InstanceKeeps(InstanceId),
    Owned(ManagedBy),
    BadTag(TagError),
    /// The volume's own tag is `false` or `with-instance`.
    Declined(Cleanup),
    NoTag,
}

/// Everything that eligibility depends on.
pub struct EligibilityInput<'a> {
    pub volume: &'a Volume,
    /// The instances that the volume is attached to, or was attached to when they were terminated.
    pub instances: Vec<(&'a InstanceId, InstancePolicy)>,
}

/// The only function that decides whether a volume is opted in.
pub fn eligibility(EligibilityInput { volume, instances }: &EligibilityInput<'_>) -> Result<OptIn, SkipReason> {
    if volume.tags.keep() {
        return Err(SkipReason::Keep);
    }
    if let Some((id, _)) = instances.iter().find(|(_, policy)| *policy == InstancePolicy::Keep) {
        return Err(SkipReason::InstanceKeeps((*id).clone()));
    }
    let cleanup = Cleanup::of_volume(&volume.tags);
    match (ManagedBy::of(volume), &cleanup) {
        // A value that cannot be read may be a misspelling of one for Kubernetes, so it is reported below.
        (Some(owner), Ok(Some(Cleanup::Kubernetes(_))) | Err(_)) if owner.is_kubernetes() => {}
        (Some(owner), _) => return Err(SkipReason::Owned(owner)),
        (None, _) => {}
    }
    match (cleanup.map_err(SkipReason::BadTag)?, &instances[..]) {
        (Some(Cleanup::Kubernetes(condition)), _) => Ok(OptIn::Kubernetes(condition)),
        (Some(Cleanup::Allow), _) => Ok(OptIn::Volume),
        (Some(other), _) => Err(SkipReason::Declined(other)),
        (None, _) if volume.tags.refuses_inherited_opt_in() => Err(SkipReason::NoTag),
        (None, [(first, _), ..]) if instances.iter().all(|(_, policy)| *policy == InstancePolicy::Cleanup) => {
            Ok(OptIn::Instance((*first).clone()))
        }
        (None, _) => Err(SkipReason::NoTag),
    }
}
