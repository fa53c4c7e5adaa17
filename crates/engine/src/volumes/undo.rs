//! `remediator undo` for the changes of the `volumes` job.

use remediator_core::change::{Change, ChangeEvent, ChangeState};
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::scope::short_name;
use remediator_core::volumes::delete_on_termination::{SET_ACTION, UNSET_ACTION, plan_undo};
use remediator_core::volumes::reason;
use remediator_core::volumes::resize::{GROW_VOLUME, MODIFY_VOLUME};
use remediator_core::volumes::restore::{completed_entry, deletion_from_recycle_bin, deletion_from_snapshot};
use remediator_core::volumes::retention::state::DELETE_VOLUME;

use super::api::VolumesApi;
use super::delete_on_termination::DeleteOnTermination;
use super::modify_api::ModifyApi;
use super::observe::messages;
use super::recycle_bin_api::or_refusal;
use super::resize::undo_modification;
use super::restore::remember_restore;
use super::restore::restore;
use crate::runtime::store::decode_payload;
use crate::{Context, Error, Resource, execute};

/// The deletion that a snapshot's tags describe. The inner error says why the snapshot cannot be used.
pub async fn change_from_snapshot(
    ctx: &Context<'_, impl VolumesApi>,
    id: &SnapshotId,
) -> Result<Result<Change, String>, Error> {
    let snapshot = ctx.aws.snapshot(id).await?.ok_or_else(|| "it does not exist in this account and region".to_owned());
    Ok(snapshot.and_then(|snapshot| deletion_from_snapshot(&snapshot, ctx.env(Trigger::Event))))
}

/// The deletion of a volume that Recycle Bin can restore, whoever made it.
pub async fn change_from_recycle_bin(
    ctx: &Context<'_, impl VolumesApi>,
    id: &VolumeId,
) -> Result<Option<Change>, Error> {
    let listed = or_refusal(ctx.aws.recycled_volumes(Some(id)).await)?.into_iter().flatten();
    let recycled = listed.into_iter().find(|volume| volume.is_restorable(ctx.now()));
    Ok(recycled.map(|volume| deletion_from_recycle_bin(volume, ctx.env(Trigger::Event))))
}

/// Records a restore that was made without the table. `deletion` is from [`change_from_snapshot`].
pub async fn record_restore(
    ctx: &Context<'_, impl VolumesApi>,
    deletion: &Change,
    restored: &VolumeId,
) -> Result<(), Error> {
    let is_same =
        |entry: &Change| entry.action == DELETE_VOLUME && entry.before["snapshot"] == deletion.before["snapshot"];
    let recorded = ctx.history().of_resource(&deletion.resource).await?.into_iter().find(is_same);
    let Some(recorded) = recorded.filter(|entry| entry.state == ChangeState::Done) else { return Ok(()) };
    remember_restore(ctx, restored).await?;
    let deleted = decode_payload(&recorded, &recorded.before)?;
    let entry = completed_entry(&recorded, &deleted, None, restored, ctx.env(Trigger::Event));
    ctx.history().add(entry.made_by(ctx.operator.as_deref())).await?;
    ctx.history().update(&recorded.id, &ChangeEvent::Undone).await
}

pub async fn undo(ctx: &Context<'_, impl ModifyApi>, change: &Change) -> Result<(), Error> {
    let id = VolumeId::from(short_name(&change.resource));
    ctx.report(match change.action.as_str() {
        DELETE_VOLUME => return restore(ctx, change).await,
        SET_ACTION => return undo_set(ctx, &id, change).await,
        UNSET_ACTION => messages(ctx, &id).unset_has_no_undo(),
        GROW_VOLUME | MODIFY_VOLUME => return undo_modification(ctx, &id, change).await,
        action => {
            Outcome::new(ctx.job, &change.resource, reason::CANNOT_RESTORE, format!("A {action} change has no undo."))
        }
    });
    Ok(())
}

async fn undo_set(ctx: &Context<'_, impl ModifyApi>, id: &VolumeId, change: &Change) -> Result<(), Error> {
    let mut resource = Resource::new(&change.resource, id.as_str(), Trigger::Event, ctx.store.get(id.as_str()).await?);
    let state = resource.state().cloned();
    match plan_undo(&ctx.aws.attached_volume(id).await?, state.as_ref(), change, ctx.env(resource.trigger)) {
        Ok(mut unset) => execute(ctx, &mut resource, state, &DeleteOnTermination, &mut unset).await.map(drop),
        Err(outcome) => resource.report(ctx, (*outcome).into()).await,
    }
}
