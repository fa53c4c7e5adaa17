//! Which tag `opt-in` and `keep` give to a volume, or why they give none.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::ids::VolumeId;
use crate::kubernetes::evidence;
use crate::kubernetes::inventory::Inventory;
use crate::kubernetes::reason::KUBERNETES_STATE_UNKNOWN;
use crate::outcome::Outcome;
use crate::reason as shared;
use crate::scope::Job;
use crate::tags::{CLEANUP, KEEP};
use crate::volumes::messages::Messages;
use crate::volumes::model::Volume;
use crate::volumes::orphans::clusters::Candidate;
use crate::volumes::orphans::eligibility::{Cleanup, SkipReason};
use crate::volumes::orphans::state::OrphanState;
use crate::volumes::reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    OptIn,
    Keep,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NewTag {
    pub key: &'static str,
    pub value: String,
}

impl NewTag {
    pub fn added(&self, messages: Messages<'_>) -> Outcome {
        messages.outcome(reason::VOLUME_TAGGED, format!("Added {}={}.", self.key, self.value))
    }

    pub fn planned(&self, messages: Messages<'_>) -> Outcome {
        messages.outcome(reason::VOLUME_TAGGED, format!("Would add {}={}.", self.key, self.value)).planned()
    }
}

/// What `opt-in` knows about Kubernetes.
#[derive(Clone, Debug, Default)]
pub struct Clusters {
    pub inventory: Rc<Inventory>,
    /// From a deployment's records: the clusters that have used each volume.
    pub users: BTreeMap<VolumeId, BTreeSet<String>>,
}

impl Clusters {
    pub fn candidate<'v>(&self, volume: &'v Volume) -> Candidate<'v> {
        let clusters = self.users.get(&volume.id).cloned().unwrap_or_default();
        Candidate::new(volume, &OrphanState { clusters, ..OrphanState::default() })
    }
}

/// `volume` is `None` if EC2 does not know the id. The error is the outcome of a volume that is skipped.
pub fn choose_tag(
    request: Request,
    volume: Option<&Volume>,
    clusters: &Clusters,
    messages: Messages<'_>,
) -> Result<NewTag, Box<Outcome>> {
    let skip = |reason, message: &str| Err(Box::new(messages.outcome(reason, message)));
    let place = format!("account {}, {}", messages.scope.account, messages.scope.region);
    match (request, volume.filter(|volume| volume.exists())) {
        (Request::OptIn, None) => skip(shared::GONE, &format!("The volume does not exist in {place}.")),
        (Request::OptIn, Some(volume)) => cleanup_value(volume, clusters, messages)
            .map(|value| NewTag { key: CLEANUP.key, value }),
        (Request::Keep, None) => Err(Box::new(
            messages.outcome(reason::NO_VOLUME_TO_KEEP, format!("The volume does not exist in {place}.")).with_fix(
                "Check the id, --region and --profile. If remediator has deleted the volume, `remediator undo` restores it.",
            ),
        )),
        (Request::Keep, Some(volume)) if volume.tags.has(KEEP) => {
            skip(reason::ALREADY_TAGGED, "The volume already has remediator:keep.")
        }
        (Request::Keep, Some(_)) => Ok(NewTag { key: KEEP.key, value: "true".to_owned() }),
    }
}

fn cleanup_value(volume: &Volume, clusters: &Clusters, messages: Messages<'_>) -> Result<String, Box<Outcome>> {
    let skip = |reason, message: &str| Err(Box::new(messages.outcome(reason, message)));
    let (candidate, inventory, arn) = (clusters.candidate(volume), &*clusters.inventory, volume.id.arn(messages.scope));
    match (&candidate.eligibility, Cleanup::of_volume(&volume.tags)) {
        (Err(SkipReason::Keep | SkipReason::InstanceKeeps(_)), _) => {
            return skip(shared::KEPT, "The volume is kept: it has remediator:keep, or a key that resembles it.");
        }
        _ if volume.is_attached() => return skip(reason::NOT_TAGGED, "The volume is attached."),
        _ if !volume.is_unattached() => return skip(reason::NOT_TAGGED, "The volume's state is not `available`."),
        (Err(SkipReason::Owned(owner)), _) if !owner.is_kubernetes() => {
            return skip(reason::OTHER_OWNER, &format!("The volume belongs to {owner}."));
        }
        (Ok(_), _) => return skip(reason::ALREADY_TAGGED, "The volume is already opted in."),
        (_, Err(error)) => return Err(error.outcome(Job::Volumes, arn).into()),
        (_, Ok(Some(Cleanup::Allow))) => {
            let message = "The volume has remediator:cleanup=true, which never deletes a volume of Kubernetes. \
                           opt-in does not change a tag. Remove the tag, and run opt-in again.";
            return skip(reason::NOT_TAGGED, message);
        }
        (_, Ok(Some(_))) => {
            return skip(shared::KEPT, "The volume is kept: its remediator:cleanup tag is `false` or `with-instance`.");
        }
        (_, Ok(None)) => {}
    }
    // The key may be a misspelling of a refusal.
    if let Some((_, misspelt)) = volume.tags.typos(Job::Volumes, &arn).pop() {
        return Err(misspelt.into());
    }
    if inventory.reference(&volume.id).is_some() {
        return skip(reason::NOT_TAGGED, "A PersistentVolume of Kubernetes names the volume.");
    }
    match candidate.missing_tag(inventory) {
        Some(condition) => Ok(condition.to_string()),
        None if !candidate.lacks_evidence(inventory) && !candidate.is_classified(inventory) => Ok("true".to_owned()),
        None => {
            let reason = if inventory.failed_reads.is_empty() { reason::NOT_TAGGED } else { KUBERNETES_STATE_UNKNOWN };
            skip(reason, &format!("Kubernetes may use the volume. {}", evidence::gaps(inventory).unwrap_or_default()))
        }
    }
}
