//! A person's refusal of a deletion, which lasts after a tool has reset the tags.
//!
//! Terraform removes a tag that is not in its code, and restores one that is. So when the tags allow a deletion again,
//! CloudTrail must show that a person made them so.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::InstanceId;
use crate::tags::CLEANUP;
use crate::volumes::model::Volume;
use crate::volumes::orphans::audit::{AuditLog, CLOUDTRAIL_DELAY};
use crate::volumes::orphans::tag_calls::Decision;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RefusedBy {
    /// `remediator:keep` on the volume, or a restore.
    Keep,
    InstanceKeep(InstanceId),
    /// The volume's cleanup tag was changed or removed.
    CleanupTag,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub by: RefusedBy,
    /// A time at which the refusal was in force.
    pub at: Timestamp,
    /// From this time on, it is certain that the tags were not reset by a person. `None` while they show the refusal.
    pub is_certain_at: Option<Timestamp>,
}

impl Refusal {
    pub fn new(by: RefusedBy, at: Timestamp) -> Self {
        Self { by, at, is_certain_at: None }
    }

    /// The refusal that is in force after a complete reading of CloudTrail at `read_at`.
    pub(super) fn after_calls<'a>(
        stored: Option<Self>,
        volume: &Volume,
        terminated: impl Iterator<Item = &'a InstanceId>,
        log: &AuditLog,
        read_at: Timestamp,
    ) -> Option<Self> {
        let last = |by: &RefusedBy| by.last_decision(volume, log);
        // A stale read can show the tag after the call that removed it.
        let has_ended = |refusal: &Self| {
            matches!(last(&refusal.by), Some((at, Decision::Allow))
                if at.as_second() >= refusal.at.as_second() || read_at >= refusal.at + CLOUDTRAIL_DELAY)
        };
        let kinds = [RefusedBy::Keep, RefusedBy::CleanupTag].into_iter();
        let mut kinds = kinds.chain(terminated.cloned().map(RefusedBy::InstanceKeep));
        // A `remediator:keep` that an instance still had at its termination is a part of its policy.
        let logged = |by| match (last(&by)?, &by) {
            ((_, Decision::Allow), _) | ((_, Decision::Refuse), RefusedBy::InstanceKeep(_)) => None,
            ((at, _), _) => Some(Self::new(by, at)),
        };
        let mut refusal = stored.filter(|refusal| !has_ended(refusal)).or_else(|| kinds.find_map(logged))?;
        if let Some((at, Decision::Overridden)) = last(&refusal.by) {
            refusal.is_certain_at = Some(at);
        }
        Some(refusal)
    }
}

impl RefusedBy {
    /// A person's opt-in of the volume ends every kind of refusal.
    fn last_decision(&self, volume: &Volume, log: &AuditLog) -> Option<(Timestamp, Decision)> {
        let own = log.tag_calls(volume.id.as_str());
        let on_cleanup = own.iter().filter_map(|call| Some((call, call.on_cleanup(volume.tags.has(CLEANUP))?)));
        let is_opt_in = |is_create, decision| is_create && decision == Decision::Allow;
        let on_cleanup = on_cleanup.filter(|(call, it)| *self == Self::CleanupTag || is_opt_in(call.is_create, *it));
        let keep_calls = match self {
            Self::Keep => own,
            Self::InstanceKeep(id) => log.tag_calls(id.as_str()),
            Self::CleanupTag => &[],
        };
        let on_keep = keep_calls.iter().filter_map(|call| Some((call, call.on_keep()?)));
        on_cleanup.chain(on_keep).map(|(call, decision)| (call.at, decision)).max()
    }
}
