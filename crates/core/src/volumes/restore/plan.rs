//! The restore planner. Its state is the history entry of the restore.
//!
//! A restored volume is recognised in EC2, by its id or by its snapshot, so no second one is created without the table.

use serde_json::json;

use super::action::{Method, Restore, VISIBLE_WITHIN, completed_entry, restored};
use crate::change::{Change, ChangeEvent, ChangeState};
use crate::ids::{ChangeId, VolumeId};
use crate::plan::{Env, Plan};
use crate::scope::Job;
use crate::volumes::messages::messages;
use crate::volumes::model::{Snapshot, SnapshotState, Volume, VolumeState};
use crate::volumes::recycle_bin::RecycledVolume;
use crate::volumes::retention::state::{DELETE_VOLUME, DeletedVolume, SnapshotRecord, is_removed_by_undo};
use crate::volumes::snapshot_tags::user_tags;
use crate::volumes::spec::VolumeSpec;

#[derive(Clone, Debug)]
pub struct Observed {
    pub deletion: Change,
    pub deleted: DeletedVolume,
    /// The volume with the deleted volume's id, if one exists.
    pub original: Option<Volume>,
    /// The volumes that were created from the snapshot.
    pub copies: Vec<Volume>,
    pub sources: Option<Sources>,
}

impl Observed {
    /// Nothing has been read from EC2 yet.
    pub fn new(deletion: Change, deleted: DeletedVolume) -> Self {
        Self { deletion, deleted, original: None, copies: Vec::new(), sources: None }
    }
}

/// What is read only if a volume has to be restored.
#[derive(Clone, Debug)]
pub struct Sources {
    pub snapshot: Option<Snapshot>,
    /// The error is AWS's reason for refusing the read.
    pub recycled: Result<Option<RecycledVolume>, String>,
    /// Whether the function has not recorded the deletion as complete, and so may repeat it.
    pub may_be_repeated: bool,
    pub records: Vec<SnapshotRecord>,
}

/// The planner's request for [`Sources`].
#[derive(Clone, Copy, Debug)]
pub struct ReadSources;

/// A deletion as the snapshot's tags describe it, for when the table is lost.
pub fn deletion_from_snapshot(snapshot: &Snapshot, env: Env<'_>) -> Result<Change, String> {
    let (volume, shape) = VolumeSpec::from_snapshot_tags(&snapshot.tags)?;
    Ok(unrecorded_deletion(snapshot.id.as_str(), volume, shape, Some(snapshot), env))
}

/// A deletion that the function did not make, such as that of a `with-instance` volume.
pub fn deletion_from_recycle_bin(recycled: RecycledVolume, env: Env<'_>) -> Change {
    let name = format!("{}-{}", recycled.entered_at.strftime("%Y%m%d-%H%M%S"), recycled.id);
    unrecorded_deletion(&name, recycled.id, recycled.spec, None, env)
}

fn unrecorded_deletion(
    name: &str,
    volume: VolumeId,
    shape: VolumeSpec,
    snapshot: Option<&Snapshot>,
    env: Env<'_>,
) -> Change {
    let change = Change::new(Job::Volumes, &volume.arn(env.scope), DELETE_VOLUME, env.now);
    let tags = snapshot.into_iter().flat_map(|snapshot| user_tags(&snapshot.tags)).collect();
    let snapshot = snapshot.map(|snapshot| snapshot.id.clone());
    let deleted = DeletedVolume { volume, shape, tags, snapshot, device: None, recycle_bin_days: None };
    Change { id: format!("{}-{name}", Job::Volumes).into(), state: ChangeState::Done, before: json!(deleted), ..change }
}

pub fn plan(observed: &Observed, entry: Option<&Change>, env: Env<'_>) -> Result<Plan<Change, Restore>, ReadSources> {
    let Observed { deletion, deleted, original, copies, .. } = observed;
    let (unchanged, messages) = (Plan::new(entry.cloned()), messages(&deleted.volume, env));
    let snapshot = observed.sources.as_ref().and_then(|sources| sources.snapshot.as_ref());
    let restore = |method| Restore::new(deletion, deleted, entry, method, snapshot, env);
    let recorded = entry.filter(|entry| entry.state != ChangeState::Failed).and_then(|entry| restored(entry)?.volume);
    let started = entry.filter(|entry| entry.state == ChangeState::Started);
    let is_from_recycle_bin = recorded.as_ref() == Some(&deleted.volume);

    if let Some(original) = original.as_ref().filter(|_| is_from_recycle_bin && started.is_some()) {
        let keys = original.tags.iter().filter(|tag| is_removed_by_undo(*tag)).map(|(key, _)| key.to_owned());
        let keys: Vec<_> = keys.collect();
        if !keys.is_empty() {
            return Ok(unchanged.execute(restore(Method::RemoveCleanupTag(keys))));
        }
    }
    if let Some(volume) = original.iter().chain(copies).find(|volume| Some(&volume.id) == recorded.as_ref()) {
        return Ok(follow(observed, entry, volume, env));
    }
    if original.is_some() {
        return Ok(unchanged.report(messages.nothing_to_restore()));
    }
    if let Some(volume) = copies.iter().find(|volume| volume.spec.zone == deleted.shape.zone && is_usable(volume)) {
        return Ok(follow(observed, entry, volume, env));
    }

    let sources = observed.sources.as_ref().ok_or(ReadSources)?;
    if let Some(later) = later_deletion(observed, sources, recorded.as_ref()) {
        return Ok(unchanged.report(messages.restore_superseded(deleted, later)));
    }
    let may_appear = is_from_recycle_bin && started.is_some_and(|entry| env.now < entry.at + VISIBLE_WITHIN);
    let snapshot = snapshot.filter(|snapshot| snapshot.state == SnapshotState::Completed);
    Ok(match (&sources.recycled, snapshot) {
        (Ok(Some(recycled)), _) if recycled.is_restorable(env.now) => match sources.may_be_repeated {
            true => unchanged.report(messages.restore_awaits_function()),
            false => unchanged.execute(restore(Method::FromRecycleBin)),
        },
        _ if may_appear => unchanged.report(messages.restore_pending()),
        (read, Some(Snapshot { id, .. })) => unchanged
            .execute(restore(Method::FromSnapshot { snapshot: id.clone(), recycle_bin_error: read.clone().err() })),
        (_, None) => unchanged.report(messages.no_source(deleted)),
    })
}

fn is_usable(volume: &Volume) -> bool {
    matches!(volume.state, VolumeState::Creating | VolumeState::Available | VolumeState::InUse)
}

/// Reports the state of a volume that this restore, or an earlier one, has produced.
fn follow(observed: &Observed, entry: Option<&Change>, volume: &Volume, env: Env<'_>) -> Plan<Change, Restore> {
    let Observed { deletion, deleted, .. } = observed;
    if !is_usable(volume) {
        let failed = entry.and_then(|entry| entry.after_event(&ChangeEvent::FailedLater("the volume failed".into())));
        return Plan::new(failed.or_else(|| entry.cloned())).report(messages(&volume.id, env).restore_failed());
    }
    if volume.state == VolumeState::Creating {
        return Plan::new(entry.cloned()).report(messages(&volume.id, env).restore_pending());
    }
    let entry = completed_entry(deletion, deleted, entry, &volume.id, env);
    let outcome = messages(&volume.id, env).restored(deleted, &volume.tags).with_change(entry.id.clone());
    Plan::new(Some(entry)).update_change(&deletion.id, ChangeEvent::Undone).report(outcome)
}

/// The volume was restored and then deleted again, so a later snapshot has newer data. Change ids sort by time.
fn later_deletion<'a>(observed: &Observed, sources: &'a Sources, restored: Option<&VolumeId>) -> Option<&'a ChangeId> {
    let is_same_volume = |id: &VolumeId| *id == observed.deleted.volume || Some(id) == restored;
    let records = sources.records.iter().filter(|record| is_same_volume(&record.volume));
    records.filter_map(|record| record.change.as_ref()).filter(|id| id.as_str() > observed.deletion.id.as_str()).max()
}
