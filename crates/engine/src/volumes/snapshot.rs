//! Takes the snapshot that a deletion waits for.

use std::collections::BTreeMap;

use remediator_core::ids::SnapshotId;
use remediator_core::text;
use remediator_core::volumes::backup::Backup;
use remediator_core::volumes::model::Snapshot;
use remediator_core::volumes::shape::TOKEN_TAG;
use remediator_core::volumes::watch::{Stage, Watch};

use super::recheck::Cleared;
use super::settle::save;
use super::tell::{PROGRESS, hold, spell};
use super::{VolumesApi, say};
use crate::fault::unless_contended;
use crate::{ErrorKind, Fault, Run, Stored};

pub(super) async fn by_token(
    run: &Run<'_, impl VolumesApi>,
    tokens: &[String],
) -> Result<BTreeMap<String, Vec<Snapshot>>, Fault> {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for snapshot in run.aws.snapshots_with_tokens(tokens).await? {
        found.entry(snapshot.tags.exact(TOKEN_TAG).unwrap_or_default().to_owned()).or_default().push(snapshot);
    }
    Ok(found)
}

/// Gives the volume's new record, if the snapshot has begun.
pub(super) async fn take(
    run: &Run<'_, impl VolumesApi>,
    Cleared { volume, stored, mut watch, .. }: Cleared<'_>,
) -> Result<Option<Stored<Watch>>, Fault> {
    let (id, say) = (&volume.id, say(run, &volume.id));
    if let Some(withheld) = run.gate().await?.withhold(&say.snapshot_started(None)) {
        return hold(run, withheld, &watch).await.map(|()| None);
    }
    // A token is used for one call only. If that call's fate stays unknown, the next has a new one.
    let token = text::digest(&[id.as_str(), &run.now().to_string(), &fastrand::u64(..).to_string()]);
    let Some(clock) = &mut watch.clock else { return Ok(None) };
    clock.stage = Stage::Snapshot { token: token.clone(), claim: run.claim() };
    let spell = spell(clock);
    let claimed = save(run, id, Some(stored), watch.clone()).await?;
    let backup = run.store.put(&token, Backup::new(id.clone()), None).await?;

    match run.aws.create_snapshot(id, &volume.shape.snapshot_tags(id, &token)).await {
        Ok(snapshot) => {
            run.announce(say.snapshot_started(Some(&snapshot)), PROGRESS, &spell).await?;
            let named = Backup { snapshot: Some(snapshot), ..backup.value.clone() };
            // Whoever has moved the record on finds the snapshot by its token.
            unless_contended(run.store.put(&token, named, Some(&backup)).await).map(|_| claimed)
        }
        Err(error) if error.kind == ErrorKind::Retry => Err(error.into()),
        Err(refusal) => {
            run.store.delete(&token, &backup).await?;
            watch.clock.iter_mut().for_each(|clock| _ = clock.fail(run.now()));
            save(run, id, claimed.as_ref(), watch).await?;
            Err(refusal.into())
        }
    }
}

/// A snapshot has ended in error. The volume stays, and the failure is announced once for the spell.
pub(super) async fn failed(
    run: &Run<'_, impl VolumesApi>,
    Cleared { volume, stored, mut watch, .. }: Cleared<'_>,
    snapshot: &SnapshotId,
    why: &str,
) -> Result<(), Fault> {
    let Some(clock) = &mut watch.clock else { return Ok(()) };
    let outcome = say(run, &volume.id).snapshot_failed(Some((snapshot, why)), clock.fail(run.now()));
    run.announce(outcome, "snapshot", &spell(clock)).await?;
    save(run, &volume.id, Some(stored), watch).await.map(drop)
}
