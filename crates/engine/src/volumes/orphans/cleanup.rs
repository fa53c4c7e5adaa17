//! The reconciler that tags, snapshots and deletes a volume whose grace period is over, and its three actions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::convert::Infallible;

use remediator_core::ids::{ChangeId, SnapshotId, VolumeId};
use remediator_core::kubernetes::evidence::gaps;
use remediator_core::plan::{Env, Plan};
use remediator_core::volumes::model::SnapshotState;
use remediator_core::volumes::orphans::cleanup::{CleanupWrite, Due, plan};
use remediator_core::volumes::orphans::clusters::Candidate;
use remediator_core::volumes::orphans::limits::BatchLimits;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::orphans::tag_writes::AddRecycleTag;
use remediator_core::volumes::orphans::writes::{
    CreateSnapshot, DeleteVolume, INTERRUPTED, KEPT_FOR_KUBERNETES, SNAPSHOT_UNUSABLE, VerifiedOrphan,
};
use remediator_core::volumes::retention::state::SnapshotRecord;
use remediator_core::volumes::snapshot_tags::with_user_tags;

use crate::kubernetes::ClusterReader;
use crate::runtime::error::ignore_conflict;
use crate::volumes::api::VolumesApi;
use crate::{
    Action, AwsError, CallResult, Context, Error, ErrorKind, Execution, Permit, Planned, Platform, Reconciler,
};
use crate::{Stale, Target, Versioned};

/// One for each batch.
pub(super) struct Cleanup<'a> {
    clusters: &'a ClusterReader,
    /// By token, the records of the snapshots that were created or may have been.
    pub started: RefCell<BTreeMap<String, Versioned<SnapshotRecord>>>,
    /// Whether AWS has refused to start a snapshot, so that more tries are useless for now.
    pub is_snapshot_refused: Cell<bool>,
}

impl<C: VolumesApi> Reconciler<C> for Cleanup<'_> {
    /// `None` once the record or the volume has changed, because the evidence is then about something else.
    type Observed = Option<(Box<Due>, BatchLimits)>;
    type State = OrphanState;
    type Lookup = Infallible;
    type Write = CleanupWrite;

    fn plan(&self, observed: &Self::Observed, state: Option<&OrphanState>, env: Env<'_>) -> Planned<C, Self> {
        Ok(observed.as_ref().map_or_else(|| Plan::new(state.cloned()), |(due, limits)| plan(due, limits, state, env)))
    }

    async fn lookup(&self, _: &Context<'_, C>, _: &mut Self::Observed, what: Infallible) -> Result<(), Error> {
        match what {}
    }

    async fn refresh(
        &self,
        _: &Context<'_, C>,
        observed: &mut Self::Observed,
        _: Option<&OrphanState>,
    ) -> Result<(), Error> {
        *observed = None;
        Ok(())
    }

    fn action(&self, write: CleanupWrite) -> Execution<'_, C, OrphanState> {
        match write {
            CleanupWrite::AddRecycleTag(write) => Execution::new(self, write),
            CleanupWrite::CreateSnapshot(write) => Execution::new(self, write),
            CleanupWrite::DeleteVolume(write) => Execution::new(self, *write),
        }
    }

    /// The snapshot follows the tag. If another invocation has added to the state meanwhile, the cleanup stops.
    fn after_write(&self, Target { resource, observed }: &mut Target<Self::Observed, OrphanState>) {
        let Some((state, (due, _))) = resource.state().zip(observed.as_mut()) else { return };
        if due.state.recycle_tag != state.recycle_tag {
            due.state.recycle_tag.clone_from(&state.recycle_tag);
            observed.take_if(|(due, _)| due.state != *state);
        }
    }
}

impl<'a> Cleanup<'a> {
    pub fn new(clusters: &'a ClusterReader) -> Self {
        Self { clusters, started: RefCell::default(), is_snapshot_refused: Cell::new(false) }
    }

    /// This read can be slow, so it comes before the other last reads. An error postpones the write.
    async fn clusters_allow(&self, ctx: &Context<'_, impl VolumesApi>, orphan: &VerifiedOrphan) -> Result<bool, Error> {
        let candidate = Candidate::new(&orphan.volume, &orphan.state);
        let inventory = self.clusters.for_write(ctx, candidate.coverage(false)).await;
        if candidate.is_delayed(&inventory) {
            return Err(Error::Aws(AwsError {
                operation: "The last check of the clusters",
                subject: orphan.volume.id.to_string(),
                kind: ErrorKind::Transient,
                code: "ClustersUnavailable".to_owned(),
                message: gaps(&inventory).unwrap_or_default(),
            }));
        }
        Ok(candidate.may_be_deleted(&inventory))
    }
}

async fn verify_volume(ctx: &Context<'_, impl VolumesApi>, orphan: &VerifiedOrphan) -> Result<Option<Stale>, Error> {
    Ok(orphan.verify(ctx.aws.volume(&orphan.volume.id).await?.as_ref()))
}

impl<C: VolumesApi> Action<C, AddRecycleTag> for Cleanup<'_> {
    async fn verify(&self, ctx: &Context<'_, C>, write: &mut AddRecycleTag, _: bool) -> Result<Option<Stale>, Error> {
        verify_volume(ctx, &write.orphan).await
    }

    async fn call(&self, aws: &C, write: &AddRecycleTag, permit: Permit) -> Result<(), AwsError> {
        aws.add_recycle_tag(permit, &write.orphan.volume.id).await
    }
}

impl<C: VolumesApi> Action<C, CreateSnapshot> for Cleanup<'_> {
    /// `CreateSnapshot` has no client token. If its reply is lost, this record and the token tag identify the snapshot.
    async fn prepare(&self, ctx: &Context<'_, C>, write: &CreateSnapshot) -> Result<(), Error> {
        let record = ctx.store.put(&write.token, SnapshotRecord::of(&write.orphan.volume, ctx.now()), None).await?;
        self.started.borrow_mut().insert(write.token.clone(), record);
        Ok(())
    }

    async fn verify(&self, ctx: &Context<'_, C>, write: &mut CreateSnapshot, _: bool) -> Result<Option<Stale>, Error> {
        if !self.clusters_allow(ctx, &write.orphan).await? {
            return Ok(Some(KEPT_FOR_KUBERNETES));
        }
        verify_volume(ctx, &write.orphan).await
    }

    async fn call(&self, aws: &C, write: &CreateSnapshot, permit: Permit) -> Result<SnapshotId, AwsError> {
        let volume = &write.orphan.volume;
        let ours = volume.spec.snapshot_tags(&volume.id, &write.token);
        aws.create_snapshot(permit, &volume.id, &with_user_tags(&ours, &volume.tags)).await
    }

    async fn record_result(
        &self,
        ctx: &Context<'_, C>,
        CreateSnapshot { token, .. }: &mut CreateSnapshot,
        _: Option<&ChangeId>,
        result: &CallResult<SnapshotId>,
    ) -> Result<(), Error> {
        let Some(record) = self.started.borrow().get(token).cloned() else { return Ok(()) };
        self.is_snapshot_refused.update(|was| was || result.is_rejected_as(ErrorKind::InUse));
        if result.why_not_made().is_some() {
            self.started.borrow_mut().remove(token);
            return ctx.store.delete(token, &record).await;
        }
        let CallResult::Ok(snapshot) = result else { return Ok(()) };
        let with_id = SnapshotRecord { snapshot: Some(snapshot.clone()), ..record.value.clone() };
        // An invocation that has changed the record finds the snapshot by its token.
        ignore_conflict(ctx.store.put(token, with_id, Some(&record)).await).map(drop)
    }
}

impl<C: VolumesApi> Action<C, DeleteVolume> for Cleanup<'_> {
    /// The volume is read last, because its tags are what a person changes to stop the deletion.
    async fn verify(&self, ctx: &Context<'_, C>, write: &mut DeleteVolume, _: bool) -> Result<Option<Stale>, Error> {
        let DeleteVolume { orphan, snapshot, token, .. } = &*write;
        if !self.clusters_allow(ctx, orphan).await? {
            return Ok(Some(KEPT_FOR_KUBERNETES));
        }
        let record = ctx.store.get::<SnapshotRecord>(token).await?;
        let snapshot = ctx.aws.snapshot(snapshot).await?.filter(|snapshot| snapshot.state == SnapshotState::Completed);
        if !record.zip(snapshot).is_some_and(|(record, snapshot)| record.value.matches(token, &snapshot)) {
            return Ok(Some(SNAPSHOT_UNUSABLE));
        }
        // An event can have added evidence to the state since the lease was taken.
        let stored = ctx.store.get::<OrphanState>(orphan.volume.id.as_str()).await?;
        let grace = stored.and_then(|stored| stored.value.grace_period);
        if !grace.is_some_and(|grace| grace.token() == Some(token) && grace.interrupted_at.is_none()) {
            return Ok(Some(INTERRUPTED));
        }
        verify_volume(ctx, orphan).await
    }

    async fn call(&self, aws: &C, write: &DeleteVolume, permit: Permit) -> Result<(), AwsError> {
        aws.delete_volume(permit, &write.orphan.volume.id).await
    }

    async fn record_result(
        &self,
        ctx: &Context<'_, C>,
        write: &mut DeleteVolume,
        change: Option<&ChangeId>,
        result: &CallResult<()>,
    ) -> Result<(), Error> {
        let (CallResult::Ok(()), Some(change)) = (result, change) else { return Ok(()) };
        start_retention(ctx, &write.token, (&write.orphan.volume.id, Some(&write.snapshot)), change).await
    }
}

/// Links the snapshot of a deleted volume to the history entry, and starts its retention period.
pub(super) async fn start_retention(
    ctx: &Context<'_, impl Platform>,
    token: &str,
    (volume, snapshot): (&VolumeId, Option<&SnapshotId>),
    change: &ChangeId,
) -> Result<(), Error> {
    let link = |last: Option<&SnapshotRecord>| {
        let mut record = last.cloned().unwrap_or_else(|| SnapshotRecord::new(volume.clone()));
        (record.snapshot, record.change) = (snapshot.cloned(), Some(change.clone()));
        Some(record.with_retention(ctx.settings.snapshot_retention, ctx.now()))
    };
    ctx.store.update(token, link).await.map(drop)
}
