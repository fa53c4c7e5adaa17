//! Restores a deleted volume for `remediator undo`. The state is the history entry of the restore.

use jiff::Timestamp;
use remediator_core::change::Change;
use remediator_core::ids::VolumeId;
use remediator_core::plan::{Env, Plan, Trigger};
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::restore::{
    CreatedVolume, Method, Observed, ReadSources, Restore, RestoredByTeam, Sources, entry_id, plan, restored_volume,
};
use remediator_core::volumes::retention::state::SnapshotRecord;

use super::modify_api::ModifyApi;
use super::recycle_bin_api::or_refusal;
use crate::runtime::error::ignore_conflict;
use crate::runtime::store::decode_payload;
use crate::{
    Action, AwsError, Context, Error, Execution, Permit, Planned, Platform, Reconciler, Resource, Stale, Target,
    reconcile,
};

pub(super) async fn restore(ctx: &Context<'_, impl ModifyApi>, deletion: &Change) -> Result<(), Error> {
    let (key, entry) = ctx.history().open(&entry_id(deletion), &deletion.resource).await?;
    let resource = Resource::new(&deletion.resource, key, Trigger::Event, entry);
    let mut observed = Observed::new(deletion.clone(), decode_payload(deletion, &deletion.before)?);
    let restores = Restores { operator: ctx.operator.as_deref() };
    restores.refresh(ctx, &mut observed, None).await?;
    let (earlier, mut target) = (resource.state().and_then(restored_volume), Target { resource, observed });
    reconcile(ctx, &restores, &mut target).await?;
    let Some(id) = target.resource.state().and_then(restored_volume).filter(|id| Some(id) != earlier.as_ref()) else {
        return Ok(());
    };
    remember_restore(ctx, &id).await
}

/// A person has restored the volume, so it stays even if a tool adds its cleanup tag again.
pub(super) async fn remember_restore(ctx: &Context<'_, impl Platform>, id: &VolumeId) -> Result<(), Error> {
    if ctx.is_team {
        return ctx.store.overwrite(id.as_str(), RestoredByTeam { at: ctx.now() }).await.map(drop);
    }
    refuse_deletion(ctx, id.as_str(), ctx.now()).await
}

/// Moves what teams have recorded into the volumes' own records. A sweep does this before it reads those.
pub(super) async fn apply_team_restores(ctx: &Context<'_, impl Platform>) -> Result<(), Error> {
    if !ctx.settings.team_access {
        return Ok(());
    }
    for (id, stored) in ctx.store.list::<RestoredByTeam>().await? {
        if ctx.deadline_reached() {
            return Err(Error::DeadlineExceeded);
        }
        let apply = async {
            let stored = stored?;
            refuse_deletion(ctx, &id, stored.value.at.min(ctx.now())).await?;
            ignore_conflict(ctx.store.delete(&id, &stored).await)
        };
        match apply.await {
            Err(error @ Error::BadRecord { .. }) => {
                ctx.report_error(&VolumeId::from(&*id).arn(&ctx.scope), error).await
            }
            other => other.map(drop)?,
        }
    }
    Ok(())
}

async fn refuse_deletion(ctx: &Context<'_, impl Platform>, volume: &str, at: Timestamp) -> Result<(), Error> {
    // The function resolves a restore of its own that is in progress.
    let refuse = |state: Option<&OrphanState>| {
        let state = state.cloned().unwrap_or_default();
        (!state.is_being_restored())
            .then(|| OrphanState { recycle_tag: None, ..state.restored_by_person(at, ctx.now()) })
    };
    ctx.store.update(volume, refuse).await.map(drop)
}

struct Restores<'a> {
    operator: Option<&'a str>,
}

impl<C: ModifyApi> Reconciler<C> for Restores<'_> {
    type Observed = Observed;
    type State = Change;
    type Lookup = ReadSources;
    type Write = Restore;

    fn plan(&self, observed: &Observed, entry: Option<&Change>, env: Env<'_>) -> Planned<C, Self> {
        let plan = plan(observed, entry, env)?;
        let made_by = |new: Change| if Some(&new) == entry { new } else { new.made_by(self.operator) };
        Ok(Plan { state: plan.state.map(made_by), ..plan })
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, _: ReadSources) -> Result<(), Error> {
        let id = &observed.deleted.volume;
        let state = ctx.store.get::<OrphanState>(id.as_str()).await?;
        observed.sources = Some(Sources {
            snapshot: match &observed.deleted.snapshot {
                Some(snapshot) => ctx.aws.snapshot(snapshot).await?,
                None => None,
            },
            // A role that may not read Recycle Bin, or a region without it, can still restore from the snapshot.
            recycled: or_refusal(ctx.aws.recycled_volumes(Some(id)).await.map(|mut listed| listed.pop()))?,
            may_be_repeated: state.is_some_and(|state| state.value.token().is_some()),
            records: ctx.store.list::<SnapshotRecord>().await?.into_values().flatten().map(|it| it.value).collect(),
        });
        Ok(())
    }

    async fn refresh(&self, ctx: &Context<'_, C>, observed: &mut Observed, _: Option<&Change>) -> Result<(), Error> {
        observed.original = ctx.aws.volume(&observed.deleted.volume).await?.filter(Volume::exists);
        if let Some(snapshot) = &observed.deleted.snapshot {
            observed.copies = ctx.aws.volumes_from_snapshot(snapshot).await?;
        }
        observed.copies.retain(Volume::exists);
        observed.sources = None;
        Ok(())
    }

    fn action(&self, mut write: Restore) -> Execution<'_, C, Change> {
        write.entry = write.entry.made_by(self.operator);
        Execution::new(self, write)
    }
}

impl<C: ModifyApi> Action<C, Restore> for Restores<'_> {
    /// The restore may fail, so the snapshot's retention starts again first. A team may not write the snapshot's
    /// record, and the function finds its attempt in CloudTrail.
    async fn prepare(&self, ctx: &Context<'_, C>, write: &Restore) -> Result<(), Error> {
        let Some(token) = write.snapshot_token.as_ref().filter(|_| !ctx.is_team) else { return Ok(()) };
        ctx.store.update(token, |record: Option<&SnapshotRecord>| Some(record?.used_at(ctx.now()))).await.map(drop)
    }

    /// No tag stops a restore.
    async fn verify(&self, _: &Context<'_, C>, _: &mut Restore, _: bool) -> Result<Option<Stale>, Error> {
        Ok(None)
    }

    async fn call(&self, aws: &C, write: &Restore, permit: Permit) -> Result<Option<CreatedVolume>, AwsError> {
        let id = &write.deleted.volume;
        match &write.method {
            Method::FromSnapshot { snapshot, .. } => {
                aws.create_volume(permit, &write.deleted, snapshot, &write.client_token).await.map(Some)
            }
            Method::FromRecycleBin => aws.restore_from_recycle_bin(permit, id).await.map(|()| None),
            Method::RemoveCleanupTag(keys) => aws.delete_tags(permit, id, keys).await.map(|()| None),
        }
    }
}
