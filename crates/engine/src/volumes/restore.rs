//! Restores a deleted volume for `remediator undo`. The state is the history entry of the restore.

use std::convert::Infallible;

use remediator_core::change::{Change, ChangeState};
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, Next, NoticeKey, Plan, Trigger};
use remediator_core::record::Lease;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::restore::{
    CreatedVolume, Method, Observed, ReadSources, Restore, Sources, entry_id, plan, restored_volume,
};
use remediator_core::volumes::retention::state::SnapshotRecord;

use super::modify_api::{ModifyApi, attempt_result, rejection};
use super::recycle_bin_api::or_refusal;
use crate::runtime::store::decode_payload;
use crate::{
    Action, ActionResult, AwsError, CallResult, Context, Error, Permit, Planned, Reconciler, Resource, Target, execute,
    reconcile,
};

pub(super) async fn restore(ctx: &Context<'_, impl ModifyApi>, deletion: &Change) -> Result<(), Error> {
    let (key, entry) = ctx.history().open(&entry_id(deletion), &deletion.resource).await?;
    let resource = Resource::new(&deletion.resource, key, Trigger::Event, entry);
    let mut observed = Observed::new(deletion.clone(), decode_payload(deletion, &deletion.before)?);
    Restores.refresh(ctx, &mut observed, None).await?;
    let (earlier, mut target) = (resource.state().and_then(restored_volume), Target { resource, observed });
    reconcile(ctx, &Restores, &mut target).await?;
    let Some(id) = target.resource.state().and_then(restored_volume).filter(|id| Some(id) != earlier.as_ref()) else {
        return Ok(());
    };
    // The function resolves a restore of its own that is in progress.
    let refuse = |state: Option<&OrphanState>| {
        let state = state.cloned().unwrap_or_default();
        (!state.is_being_restored())
            .then(|| OrphanState { recycle_tag: None, ..state.restored_by_person(ctx.now(), ctx.now()) })
    };
    ctx.store.update(id.as_str(), refuse).await.map(drop)
}

struct Restores;

impl<C: ModifyApi> Reconciler<C> for Restores {
    type Observed = Observed;
    type State = Change;
    type Lookup = ReadSources;
    type Action = Restore;

    fn plan(&self, observed: &Observed, entry: Option<&Change>, env: Env<'_>) -> Planned<C, Self> {
        plan(observed, entry, env)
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

    async fn execute(
        &self,
        ctx: &Context<'_, C>,
        target: &mut Target<Observed, Change>,
        entry: Option<Change>,
        action: Restore,
    ) -> Result<Next, Error> {
        execute(ctx, &mut target.resource, entry, &action).await
    }
}

impl<C: ModifyApi> Action<C> for Restore {
    type State = Change;
    type Output = Option<CreatedVolume>;
    type Stale = Infallible;
    const IS_IDEMPOTENT: bool = true;

    fn operation(&self) -> &'static str {
        match self.method {
            Method::FromSnapshot { .. } => "ec2:CreateVolume",
            Method::FromRecycleBin => "ec2:RestoreVolumeFromRecycleBin",
            Method::RemoveCleanupTag(_) => "ec2:DeleteTags",
        }
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        (self.intent(env), None)
    }

    fn change(&self) -> Option<Change> {
        None
    }

    /// No lease is stored, because a repeat of any of the calls has no further effect.
    fn leased(&self, _: Option<Change>, _: Lease) -> Change {
        self.entry.clone()
    }

    fn is_in_progress(&self, entry: &Change) -> bool {
        entry.state == ChangeState::Started
    }

    /// The restore may fail, so the snapshot's retention starts again first.
    async fn prepare(&self, ctx: &Context<'_, C>) -> Result<(), Error> {
        let Some(token) = &self.snapshot_token else { return Ok(()) };
        ctx.store.update(token, |record: Option<&SnapshotRecord>| Some(record?.used_at(ctx.now()))).await.map(drop)
    }

    /// No tag stops a restore.
    async fn verify(&self, _: &Context<'_, C>) -> Result<Option<Infallible>, Error> {
        Ok(None)
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<Self::Output, AwsError> {
        let id = &self.deleted.volume;
        match &self.method {
            Method::FromSnapshot { snapshot, .. } => {
                aws.create_volume(permit, &self.deleted, snapshot, &self.client_token).await.map(Some)
            }
            Method::FromRecycleBin => aws.restore_from_recycle_bin(permit, id).await.map(|()| None),
            Method::RemoveCleanupTag(keys) => aws.delete_tags(permit, id, keys).await.map(|()| None),
        }
    }

    fn reports_rejection(&self, error: &AwsError) -> bool {
        self.handles(&rejection(error))
    }

    fn finish(&self, _: Change, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<Change> {
        let created = if let CallResult::Ok(created) = result { created.as_ref() } else { None };
        self.finish(attempt_result(result), created, env)
    }
}
