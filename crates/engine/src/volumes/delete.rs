//! Deletes a volume: claim, record, look once more, delete, confirm.

use remediator_core::change::{Change, ChangeState, HISTORY_RETENTION};
use remediator_core::ids::{ChangeId, SnapshotId, VolumeId};
use remediator_core::reason;
use remediator_core::record::Claim;
use remediator_core::volumes::backup::{Backup, DELETE_VOLUME, Deleted};
use remediator_core::volumes::model::{SnapshotState, Volume};
use remediator_core::volumes::watch::{Stage, Watch};
use serde_json::json;

use super::recheck::Cleared;
use super::settle::save;
use super::tell::{PROGRESS, Voice, hold, spell};
use super::{VolumesApi, say};
use crate::{ErrorKind, Fault, Gate, Run, Stored};

enum Attempt {
    Deleted,
    /// Something is not as it was checked. It names what.
    Differed(&'static str),
    Attached,
    /// The call failed in a way that leaves its effect unknown.
    Unsure(Fault),
}

pub(super) async fn delete(
    run: &Run<'_, impl VolumesApi>,
    cleared: Cleared<'_>,
    snapshot: SnapshotId,
) -> Result<(), Fault> {
    let (volume, say) = (cleared.volume, say(run, &cleared.volume.id));
    if let Some(withheld) = run.gate().await?.withhold(&say.will_delete(&snapshot)) {
        return hold(run, withheld, &cleared.watch).await;
    }
    let (Some(clock), Some(token)) = (&cleared.watch.clock, cleared.watch.token()) else { return Ok(()) };
    let deleted = Deleted {
        volume: volume.id.clone(),
        shape: volume.shape.clone(),
        tags: volume.tags.clone(),
        snapshot,
        device: cleared.watch.holders().first().and_then(|holder| holder.device.clone()),
    };
    // A second try is the same change.
    let at = if let Stage::Deleting { at, .. } = clock.stage { at } else { run.now() };
    let change = Change {
        summary: format!("Deleted ({}) after snapshot {}.", deleted.shape, deleted.snapshot),
        cause: cleared.cause.clone(),
        before: json!(deleted),
        expires_at: None,
        ..Change::new(run.job, &volume.id.arn(&run.scope), DELETE_VOLUME, at)
    };
    let claiming = |claim| {
        let mut watch = cleared.watch.clone();
        let stage = Stage::Deleting { token: token.to_owned(), claim, change: change.id.clone(), at };
        watch.clock.iter_mut().for_each(|clock| clock.stage = stage.clone());
        watch
    };
    let claim = run.claim();
    let claimed = run.store.put(volume.id.as_str(), claiming(claim), Some(cleared.stored)).await?;
    let release = async || save(run, &volume.id, Some(&claimed), claiming(Claim { until: run.now() })).await;

    match attempt(run, &cleared, &change, (token, &deleted.snapshot), claim).await {
        Ok(Attempt::Deleted) => confirm(run, &claimed, token, change, &deleted).await,
        // The claim stays, since the call may still be on its way.
        Ok(Attempt::Unsure(fault)) => Err(fault),
        Ok(Attempt::Attached) => {
            run.announce(say.cancelled("It has just been attached."), PROGRESS, &spell(clock)).await?;
            save(run, &volume.id, Some(&claimed), Watch::default()).await.map(drop)
        }
        Ok(Attempt::Differed(what)) => release().await.map(|_| run.report(say.recheck_differed(what))),
        Err(fault) => release().await.and(Err(fault)),
    }
}

async fn attempt(
    run: &Run<'_, impl VolumesApi>,
    Cleared { volume, grants, .. }: &Cleared<'_>,
    change: &Change,
    (token, snapshot): (&str, &SnapshotId),
    claim: Claim,
) -> Result<Attempt, Fault> {
    run.store.record(change).await?;
    let backup = run.store.get::<Backup>(token).await?;
    run.aws.await_delete_turn().await;

    let snapshot = run.aws.snapshot(snapshot).await?.filter(|snapshot| snapshot.state == SnapshotState::Completed);
    if !backup.zip(snapshot).is_some_and(|(backup, snapshot)| backup.value.names(token, &snapshot)) {
        return Ok(Attempt::Differed("its snapshot"));
    }
    if run.gate().await? != Gate::Open {
        return Ok(Attempt::Differed("the pause"));
    }
    // Nothing but the clock is read between this look and the delete.
    let fresh = run.aws.volume(&volume.id).await?;
    if fresh.as_ref().is_some_and(Volume::is_attached) {
        return Ok(Attempt::Attached);
    }
    if fresh.as_ref() != Some(volume) {
        return Ok(Attempt::Differed("the volume or its tags"));
    }
    if !grants.allow(run, volume.id.as_str()) || !claim.is_live(run.now()) {
        return Ok(Attempt::Differed("the day"));
    }
    match run.aws.delete_volume(&volume.id).await {
        Ok(()) => Ok(Attempt::Deleted),
        Err(error) => match error.kind {
            ErrorKind::Gone => Ok(Attempt::Differed("the volume")),
            ErrorKind::Busy => Ok(Attempt::Attached),
            ErrorKind::Retry => Ok(Attempt::Unsure(error.into())),
            ErrorKind::Denied | ErrorKind::Refused => Err(error.into()),
        },
    }
}

/// Closes the record of a volume that no longer exists, and a deletion of ours that was never confirmed.
pub(super) async fn gone(
    run: &Run<'_, impl VolumesApi>,
    id: &VolumeId,
    stored: Option<Stored<Watch>>,
    voice: Voice,
) -> Result<(), Fault> {
    let say = say(run, id);
    if let Some(stored) = &stored
        && let Some(Stage::Deleting { token, claim, change, .. }) = stored.value.stage()
    {
        if claim.is_live(run.now()) {
            run.report(say.claimed());
            return Ok(());
        }
        if let Some(change) = run.store.get::<Change>(change.as_str()).await? {
            let deleted = super::undo::deleted(&change.value)?;
            return confirm(run, stored, token, change.value, &deleted).await;
        }
    }
    save(run, id, stored.as_ref(), Watch::default()).await?;
    if voice == Voice::Event {
        run.report(say.outcome(reason::GONE, "The volume does not exist."));
    }
    Ok(())
}

/// The volume's record goes last, so that a crash before then has this done again.
async fn confirm(
    run: &Run<'_, impl VolumesApi>,
    stored: &Stored<Watch>,
    token: &str,
    change: Change,
    deleted: &Deleted,
) -> Result<(), Fault> {
    let backup = Backup {
        snapshot: Some(deleted.snapshot.clone()),
        change: Some(change.id.clone()),
        ..Backup::new(deleted.volume.clone())
    };
    let release = |last: Option<&Backup>| {
        let backup = Backup { release: last.and_then(|last| last.release), ..backup.clone() };
        Some(backup.released(run.settings.snapshot_retention, run.now()))
    };
    let expiry = run.store.update(token, release).await?.and_then(|backup| backup.value.expiry()).unwrap_or(run.now());
    let outcome = say(run, &deleted.volume).deleted(deleted, expiry, &change.id);
    if change.state != ChangeState::Undone {
        run.store.record(&Change { state: ChangeState::Done, expires_at: None, ..change }).await?;
    }
    run.announce(outcome, PROGRESS, token).await?;
    run.store.delete(deleted.volume.as_str(), stored).await
}

/// Notes in the history that a deletion which was begun will not happen.
pub(super) async fn abandon(run: &Run<'_, impl VolumesApi>, id: &ChangeId) -> Result<(), Fault> {
    let give_up = |change: Option<&Change>| {
        let change = change.filter(|change| change.state == ChangeState::Started)?;
        let summary = "The deletion was called off.".to_owned();
        Some(Change {
            state: ChangeState::Failed,
            summary,
            expires_at: Some(change.at + HISTORY_RETENTION),
            ..change.clone()
        })
    };
    run.store.update(id.as_str(), give_up).await.map(drop)
}
