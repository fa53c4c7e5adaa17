//! `scan` and `explain`: the job's own steps, under a run that changes nothing.

use remediator_core::ids::SnapshotId;
use remediator_core::outcome::Outcome;
use remediator_core::reason;
use remediator_core::volumes::backup::Backup;
use remediator_core::volumes::consent::{Refusal, consent};
use remediator_core::volumes::event::{Lead, ec2_id};
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::owner::Owner;
use remediator_core::volumes::watch::Watch;

use super::tell::Voice;
use super::{ModifyApi, events, say, sweep};
use crate::{Fault, Run};

/// A volume that nothing uses.
#[derive(Clone, Debug)]
pub struct Unattached {
    pub volume: Volume,
    pub owner: Option<Owner>,
    /// Whether `remediator:cleanup=true`, on it now or added, lets us delete it.
    pub cleanable: bool,
    /// Whether a tag does so already.
    pub consented: bool,
}

/// Reports what the next sweep would do, and what a tag would let it do. `unattached` gets every such
/// volume that was read, even if a later read fails.
pub async fn scan(run: &Run<'_, impl ModifyApi>, unattached: &mut Vec<Unattached>) -> Result<(), Fault> {
    let visit = |volume: &Volume, watch: Option<&Watch>| {
        run.spell_check(&volume.id.arn(&run.scope), &volume.tags);
        if volume.is_unattached() {
            let refusal = consent(volume, watch.map_or(&[], Watch::holders)).err();
            let cleanable = !matches!(
                refusal,
                Some(Refusal::Keep | Refusal::InstanceKeeps(_) | Refusal::Owned(_) | Refusal::Declined(_))
            );
            unattached.push(Unattached {
                volume: volume.clone(),
                owner: Owner::of(volume),
                cleanable,
                consented: refusal.is_none(),
            });
        }
    };
    sweep::sweep(run, Voice::Scan, visit).await
}

/// For a volume, an instance's volumes, or one of our snapshots. False for any other name.
pub async fn explain(run: &Run<'_, impl ModifyApi>, name: &str) -> Result<bool, Fault> {
    let (lead, snapshot) = (Lead::named(name), ec2_id(name, "snap-"));
    if lead.is_none() && snapshot.is_none() {
        return Ok(false);
    }
    let mut lead = lead.unwrap_or_default();
    let named = lead.volumes.clone();
    let mut is_ours = false;
    for backup in run.store.list::<Backup>().await?.into_values().flatten().map(|stored| stored.value) {
        let Some(id) = &backup.snapshot else { continue };
        if snapshot != Some(id.as_str()) && !named.contains(&backup.volume) {
            continue;
        }
        is_ours = true;
        let say = say(run, &backup.volume);
        let expiry = backup.release.and(backup.released(run.settings.snapshot_retention, run.now()).expiry());
        match (expiry, run.aws.snapshot(id).await?) {
            (None, _) => lead.volumes.push(backup.volume.clone()),
            (Some(_), None) => run.report(say.snapshot_missing(id)),
            (Some(_), Some(live)) if live.tags.keep() => run.report(say.snapshot_kept(id)),
            (Some(expiry), Some(_)) => run.report(say.retained(id, expiry, backup.change.as_ref())),
        }
    }
    if let Some(id) = snapshot.filter(|_| !is_ours) {
        let message = "No record names this snapshot, so we never delete it.";
        run.report(Outcome::new(run.job, SnapshotId::from(id).arn(&run.scope), reason::NOT_OPTED_IN, message));
    }
    events::follow(run, &lead).await.map(|()| true)
}
