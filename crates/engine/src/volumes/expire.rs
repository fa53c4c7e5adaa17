//! Deletes our snapshots when their retention is over. Only one that a record names is ever touched.

use std::collections::BTreeSet;

use remediator_core::change::{Change, ChangeState, HISTORY_RETENTION};
use remediator_core::ids::SnapshotId;
use remediator_core::volumes::backup::{Backup, DELETE_SNAPSHOT};
use remediator_core::volumes::model::Snapshot;
use remediator_core::volumes::watch::Watch;
use serde_json::json;

use super::{VolumesApi, say, snapshot};
use crate::{AwsError, Fault, Listing, Run, Stored};

/// Starts the retention of a snapshot that no longer counts towards a deletion.
pub(super) async fn release(run: &Run<'_, impl VolumesApi>, token: &str) -> Result<(), Fault> {
    let release = |backup: Option<&Backup>| {
        Some(backup?.released(run.settings.snapshot_retention, run.now())).filter(|released| Some(released) != backup)
    };
    run.store.update(token, release).await.map(drop)
}

pub(super) async fn expire(
    run: &Run<'_, impl VolumesApi>,
    backups: Listing<Backup>,
    in_use: &BTreeSet<String>,
) -> Result<(), Fault> {
    let (mut loose, mut over) = (Vec::new(), Vec::new());
    for (token, stored) in backups.into_iter().filter(|(token, _)| !in_use.contains(token)) {
        let Some(stored) = run.or_fail(stored).await else { continue };
        let backup = &stored.value;
        let arn = backup.snapshot.as_ref().map_or_else(|| backup.volume.arn(&run.scope), |id| id.arn(&run.scope));
        if backup.released(run.settings.snapshot_retention, run.now()) != *backup {
            loose.push((arn, (token, stored)));
        } else if backup.expiry().is_some_and(|expiry| expiry <= run.now()) {
            over.push((arn, (token, stored)));
        }
    }

    // The volume's record is read again, since it may have taken up the snapshot after the sweep listed it.
    let let_go = async |(token, stored): (String, Stored<Backup>)| {
        let watch = run.store.get::<Watch>(stored.value.volume.as_str()).await?;
        if watch.is_some_and(|watch| watch.value.token() == Some(&token)) { Ok(()) } else { release(run, &token).await }
    };
    run.side_by_side(loose, let_go).await;

    let tokens: Vec<_> = over.iter().map(|(_, (token, _))| token.clone()).collect();
    let found = snapshot::by_token(run, &tokens).await?;
    let remove = async |(token, stored): (String, Stored<Backup>)| {
        let snapshot = found.get(&token).into_iter().flatten().find(|snapshot| stored.value.names(&token, snapshot));
        remove(run, &token, stored, snapshot).await
    };
    run.each("snapshots", over, remove).await;
    Ok(())
}

async fn remove(
    run: &Run<'_, impl VolumesApi>,
    token: &str,
    mut stored: Stored<Backup>,
    snapshot: Option<&Snapshot>,
) -> Result<(), Fault> {
    let backup = stored.value.clone();
    let say = say(run, &backup.volume);
    if backup.deleting.is_some_and(|(_, claim)| claim.is_live(run.now())) {
        return Err(Fault::Contended);
    }
    let change = |id: &SnapshotId, at| Change {
        summary: format!("Deleted our snapshot of {}.", backup.volume),
        cause: "its retention was over".to_owned(),
        before: json!({"snapshot": id, "volume": backup.volume}),
        ..Change::new(run.job, &id.arn(&run.scope), DELETE_SNAPSHOT, at)
    };

    if let Some(Snapshot { id, tags, .. }) = snapshot {
        let stays = if tags.keep() {
            Some(say.snapshot_kept(id))
        } else if let Some(image) = run.aws.image_using(id).await? {
            Some(say.snapshot_in_use(id, &image))
        } else {
            run.gate().await?.withhold(&say.snapshot_expired(id))
        };
        if let Some(outcome) = stays {
            return run.announce(outcome, "expiry", "").await.map(drop);
        }
        let at = backup.deleting.map_or(run.now(), |(at, _)| at);
        let claimed = Backup { snapshot: Some(id.clone()), deleting: Some((at, run.claim())), ..backup.clone() };
        stored = run.store.put(token, claimed, Some(&stored)).await?;
        // The batch was read a while ago, and `remediator:keep` may have come since.
        if run.aws.snapshot(id).await?.is_some_and(|fresh| fresh.tags.keep()) {
            run.report(say.snapshot_kept(id));
            return run.store.put(token, Backup { deleting: None, ..backup.clone() }, Some(&stored)).await.map(drop);
        }
        run.store.record(&change(id, at)).await?;
        AwsError::optional(run.aws.delete_snapshot(id).await)?;
    }

    if let (Some(id), Some((at, _))) = (&stored.value.snapshot, stored.value.deleting) {
        let done = Change { state: ChangeState::Done, ..change(id, at) };
        run.store.record(&done).await?;
        run.announce(say.snapshot_expired(id).with_change(done.id), "expiry", "").await?;
    }
    // With its snapshot gone, the deletion of the volume is only history, and may expire like the rest.
    if let Some(id) = &backup.change {
        let expires_at = Some(run.now() + HISTORY_RETENTION);
        run.store.update(id.as_str(), |change: Option<&Change>| Some(Change { expires_at, ..change?.clone() })).await?;
    }
    run.store.delete(token, &stored).await
}
