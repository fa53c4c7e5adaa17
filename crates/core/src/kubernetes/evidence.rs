//! The sentences that say what the clusters showed about a volume, and how to get the missing evidence.

use super::access::ListError;
use super::classify::{State, classify};
use super::inventory::{FailedRead, Inventory};
use super::persistent_volume::Reference;
use super::tags::cluster_names;
use crate::fix::Fix;
use crate::scope::Scope;
use crate::text::{join_and, join_and_truncated, shell_quote};
use crate::volumes::model::Volume;

/// The volume's state and its evidence.
pub fn describe(volume: &Volume, inventory: &Inventory) -> String {
    let (state, names) = (classify(&volume.id, &volume.tags, inventory).state, cluster_names(&volume.tags));
    let evidence = match (inventory.reference(&volume.id), state) {
        (Some((cluster, Reference { persistent_volume, namespace, claim, is_released })), _) => {
            let claim = namespace.as_ref().zip(claim.as_ref()).map(|(namespace, claim)| {
                format!(", for the {}claim {namespace}/{claim}", if *is_released { "deleted " } else { "" })
            });
            let claim = claim.unwrap_or_default();
            format!("the PersistentVolume {persistent_volume} in the cluster {} names it{claim}", cluster.name)
        }
        (_, State::ClusterGone) => format!(
            "its tags name {}, and no EKS cluster, instance or Auto Scaling group has {}",
            join_and(&names),
            if names.len() == 1 { "that name" } else { "those names" }
        ),
        (_, State::Unreferenced) if inventory.clusters.is_empty() => "the region has no cluster".to_owned(),
        (_, State::Unreferenced) => {
            let listed = inventory.clusters.iter().filter(|cluster| cluster.error.is_none());
            match Vec::from_iter(listed.map(|cluster| &cluster.name))[..] {
                [] => "every cluster is in skip_clusters".to_owned(),
                ref listed => format!("no PersistentVolume in {} names it", join_and_truncated(listed)),
            }
        }
        _ => "no PersistentVolume that was listed names it, but the list is incomplete".to_owned(),
    };
    let gaps = gaps(inventory).filter(|_| !matches!(state, State::Referenced | State::Released));
    format!("Its Kubernetes state is {state}: {evidence}.{}", gaps.map(|gaps| format!(" {gaps}")).unwrap_or_default())
}

/// Every read that failed and every cluster that could not be asked.
pub fn gaps(inventory: &Inventory) -> Option<String> {
    let mut failed = Vec::from_iter(inventory.failed_reads.iter().map(|read| (read.operation, &read.cause)));
    failed.dedup();
    let mut sentences =
        Vec::from_iter(failed.iter().map(|(operation, cause)| format!("{operation} failed with {cause}.")));
    match Vec::from_iter(inventory.unlisted())[..] {
        [] => {}
        [(name, error)] => sentences.push(format!("The cluster {name} could not be asked: {error}.")),
        ref several => {
            let names = several.iter().map(|(name, _)| name);
            sentences.push(format!("The clusters {} could not be asked.", join_and(names)));
        }
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// How to repair the first failed read, or else the first of the clusters that a volume waits for.
pub fn how_to_complete(inventory: &Inventory, awaited: &[(&str, &ListError)], scope: &Scope) -> Option<Fix> {
    if let Some(FailedRead { operation, is_denied, .. }) = inventory.failed_reads.first() {
        return Some(match is_denied {
            true => format!("Allow {operation} for this role, or find the policy that denies it.").into(),
            false => "Try again later. The function tries again at each sweep.".into(),
        });
    }
    let ((name, error), others) = awaited.split_first()?;
    let more = if others.is_empty() { "" } else { "\n`remediator doctor` prints the fix for each other cluster." };
    Some(error.fix(name, scope, &inventory.principal) + more)
}

/// For a volume that only a `Released` PersistentVolume names.
pub fn how_to_unreference(volume: &Volume, inventory: &Inventory) -> Option<String> {
    let (cluster, reference) = inventory.reference(&volume.id).filter(|(_, reference)| reference.is_released)?;
    Some(format!(
        "If the data is not needed, delete the PersistentVolume. Run this with the kubectl context of {}:\n\
         kubectl delete pv {}",
        shell_quote(&cluster.name),
        shell_quote(&reference.persistent_volume)
    ))
}
