//! `scan` and `explain`: the same code as a sweep and an event, as a dry run.

use std::rc::Rc;

use jiff::Timestamp;
use remediator_core::ids::SnapshotId;
use remediator_core::kubernetes::classify::{Classification, classify};
use remediator_core::kubernetes::inventory::{Cluster, Coverage, Inventory};
use remediator_core::outcome::Outcome;
use remediator_core::reason;
use remediator_core::scan::gp2::Gp2Volume;
use remediator_core::settings::Mode;
use remediator_core::volumes::event::{EventTargets, ec2_id};
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::orphans::attachments::AttachmentHistory;
use remediator_core::volumes::orphans::clusters::Candidate;
use remediator_core::volumes::orphans::eligibility::SkipReason;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::owner::ManagedBy;
use remediator_core::volumes::recycle_bin;
use remediator_core::volumes::retention::state::SnapshotRecord;

use super::modify_api::ModifyApi;
use super::observe::messages;
use super::orphans::tracking::Orphans;
use super::recycle_bin_api::or_refusal;
use super::{events, sweep};
use crate::kubernetes::ClusterReader;
use crate::{Context, Error, RecordMap};

#[derive(Default)]
pub struct ScannedVolumes {
    pub unattached: Vec<Unattached>,
    pub gp2: Vec<Gp2Volume>,
}

/// A volume that nothing uses.
#[derive(Clone, Debug)]
pub struct Unattached {
    pub volume: Volume,
    pub owner: Option<ManagedBy>,
    pub kubernetes: Option<Classification>,
    /// Whether the volume is deleted if it has, or gets, the right value of `remediator:cleanup`.
    pub cleanable: bool,
    /// Whether a tag already allows the deletion.
    pub consented: bool,
    /// When the function saw that the volume's last instance was terminated.
    pub last_used_at: Option<Timestamp>,
}

impl Unattached {
    fn new(volume: Volume, state: &OrphanState, inventory: &Inventory) -> Self {
        let candidate = Candidate::new(&volume, state);
        let kubernetes = candidate.is_classified(inventory).then(|| classify(&volume.id, &volume.tags, inventory));
        let consented = volume.is_unattached() && state.refusal.is_none() && candidate.may_be_deleted(inventory);
        let needs_tag = match kubernetes {
            Some(_) => candidate.missing_tag(inventory).is_some(),
            None => {
                volume.is_unattached()
                    && !candidate.lacks_evidence(inventory)
                    && matches!(candidate.eligibility, Err(SkipReason::NoTag | SkipReason::BadTag(_)))
            }
        };
        let last_used_at = match state.attachments {
            Some(AttachmentHistory::InstanceTerminated { noticed_at, .. }) => Some(noticed_at),
            _ => None,
        };
        Self {
            owner: ManagedBy::of(&volume),
            volume,
            kubernetes,
            cleanable: consented || needs_tag,
            consented,
            last_used_at,
        }
    }
}

/// Reports what the next sweep would do, and what a tag would allow. The volumes that were read are added to
/// `found`, even if a later read fails.
pub async fn scan(
    ctx: &Context<'_, impl ModifyApi>,
    cluster_files: Vec<Rc<Cluster>>,
    found: &mut ScannedVolumes,
) -> Result<(), Error> {
    let (orphans, mut unused) = (Orphans::with_clusters(ClusterReader::with_files(cluster_files)), Vec::new());
    let visit = |volume: &Volume, state: Option<&OrphanState>| {
        found.gp2.extend(Gp2Volume::of(volume));
        if volume.is_unused() {
            unused.push((volume.clone(), state.cloned().unwrap_or_default()));
        }
    };
    let swept = sweep::sweep(ctx, &orphans, visit).await;
    let inventory = orphans.clusters.last().await;
    // Otherwise no volume waits for a cluster.
    if inventory.coverage == Coverage::AllClusters || inventory.unlisted().any(|(_, error)| error.is_temporary()) {
        inventory.outcomes(&ctx.scope).into_iter().for_each(|outcome| ctx.report(outcome));
    }
    found.unattached.extend(unused.into_iter().map(|(volume, state)| Unattached::new(volume, &state, &inventory)));
    swept
}

/// The part of `doctor` that says whether a deletion would be reversible.
pub async fn diagnose(ctx: &Context<'_, impl ModifyApi>) -> Result<(), Error> {
    if ctx.settings.mode == Mode::Enforce && ctx.settings.recycle_bin_days > 0 {
        ctx.report(recycle_bin::diagnose(&or_refusal(ctx.aws.retention_rules().await)?, &ctx.scope));
    }
    Ok(())
}

/// Explains a volume, an instance's volumes or a snapshot. Returns false for any other name.
pub async fn explain(ctx: &Context<'_, impl ModifyApi>, name: &str) -> Result<bool, Error> {
    let (targets, snapshot) = (EventTargets::named(name), ec2_id(name, "snap-"));
    if targets.is_none() && snapshot.is_none() {
        return Ok(false);
    }
    let mut targets = targets.unwrap_or_default();
    let named = targets.volumes.clone();
    let mut is_ours = false;
    // An instance has no snapshot.
    let records = if snapshot.is_none() && named.is_empty() {
        RecordMap::new()
    } else {
        ctx.store.list::<SnapshotRecord>().await?
    };
    for record in records.into_values().flatten().map(|stored| stored.value) {
        let Some(id) = &record.snapshot else { continue };
        if snapshot != Some(id.as_str()) && !named.contains(&record.volume) {
            continue;
        }
        is_ours = true;
        let messages = messages(ctx, &record.volume);
        let expiry = record.retention.and(record.with_retention(ctx.settings.snapshot_retention, ctx.now()).expiry());
        match (expiry, ctx.aws.snapshot(id).await?) {
            (None, _) => targets.volumes.push(record.volume.clone()),
            (Some(_), None) => ctx.report(messages.snapshot_missing(id)),
            (Some(_), Some(live)) if live.tags.keep() => ctx.report(messages.snapshot_kept(id)),
            (Some(expiry), Some(_)) => ctx.report(messages.retained(id, expiry, record.change.as_ref())),
        }
    }
    if let Some(id) = snapshot.filter(|_| !is_ours) {
        let message = "No record refers to this snapshot, so it is never deleted.";
        ctx.report(Outcome::new(ctx.job, SnapshotId::from(id).arn(&ctx.scope), reason::NOT_OPTED_IN, message));
    }
    events::handle_event(ctx, targets).await.map(|()| true)
}
