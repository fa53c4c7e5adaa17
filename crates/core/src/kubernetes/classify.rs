//! The state of an unattached volume of Kubernetes.

use serde::Serialize;

use super::inventory::Inventory;
use super::tags::{claim, cluster_names};
use crate::ids::VolumeId;
use crate::tags::Tags;

/// The first state that applies is the volume's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum State {
    /// A PersistentVolume that is not `Released` names the volume.
    Referenced,
    /// A `Released` PersistentVolume names the volume.
    Released,
    /// As `Unreferenced`, and the volume's tags name at least one cluster, and none of those clusters exists.
    ClusterGone,
    /// Every cluster was listed completely, and no PersistentVolume names the volume.
    Unreferenced,
    Unknown,
}

/// A value of `remediator:cleanup` that deletes a volume of Kubernetes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Condition {
    ClusterGone,
    Unreferenced,
}

impl Condition {
    /// `Unreferenced` can also hold for a volume whose state is `cluster-gone`.
    pub fn holds(self, volume: &VolumeId, tags: &Tags, inventory: &Inventory) -> bool {
        match self {
            Self::ClusterGone => classify(volume, tags, inventory).state == State::ClusterGone,
            Self::Unreferenced => inventory.is_complete_for(tags) && inventory.reference(volume).is_none(),
        }
    }
}

/// The names are those of the PersistentVolume if one names the volume, and otherwise those in the volume's tags.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Classification {
    /// Several names are separated by commas.
    pub cluster: Option<String>,
    pub namespace: Option<String>,
    pub claim: Option<String>,
    pub state: State,
}

pub fn classify(volume: &VolumeId, tags: &Tags, inventory: &Inventory) -> Classification {
    if let Some((cluster, reference)) = inventory.reference(volume) {
        return Classification {
            cluster: Some(cluster.name.clone()),
            namespace: reference.namespace.clone(),
            claim: reference.claim.clone(),
            state: if reference.is_released { State::Released } else { State::Referenced },
        };
    }
    let names = Vec::from_iter(cluster_names(tags));
    let state = if !inventory.is_complete_for(tags) {
        State::Unknown
    } else if names.is_empty() || names.iter().any(|name| inventory.has_cluster(name)) {
        State::Unreferenced
    } else {
        State::ClusterGone
    };
    let (namespace, claim) = claim(tags);
    Classification {
        cluster: (!names.is_empty()).then(|| names.join(",")),
        namespace: namespace.map(str::to_owned),
        claim: claim.map(str::to_owned),
        state,
    }
}
