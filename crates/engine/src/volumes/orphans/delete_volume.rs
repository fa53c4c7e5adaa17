//! The action that deletes an orphaned volume, and starts the retention period of its snapshot.

use std::cell::Cell;

use jiff::Timestamp;
use remediator_core::change::Change;
use remediator_core::ids::SnapshotId;
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, NoticeKey, Plan};
use remediator_core::record::Lease;
use remediator_core::volumes::model::SnapshotState;
use remediator_core::volumes::orphans::actions::{Deletion, Stale, VerifiedOrphan};
use remediator_core::volumes::orphans::grace::Stage;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::retention::state::SnapshotRecord;

use super::attempt::{BatchProgress, QuotaShare, clusters_allow, finish_unsuccessful};
use crate::kubernetes::ClusterReader;
use crate::volumes::api::VolumesApi;
use crate::{
    Action, ActionResult, AwsError, CallResult, Context, Error, ErrorKind, Permit, Platform, QuotaRequest, Reservations,
};

pub(super) struct DeleteVolume<'a> {
    clusters: &'a ClusterReader,
    orphan: VerifiedOrphan,
    deletion: Deletion,
    snapshot: SnapshotId,
    change: Change,
    quota: QuotaShare,
    /// The end of the snapshot's retention, once the volume is deleted.
    expiry: Cell<Timestamp>,
}

impl<'a> DeleteVolume<'a> {
    pub(super) fn new(
        ctx: &Context<'_, impl Platform>,
        orphan: VerifiedOrphan,
        deletion: Deletion,
        change: Change,
        progress: &BatchProgress,
        clusters: &'a ClusterReader,
    ) -> Self {
        Self {
            quota: QuotaShare::new(ctx, &orphan, progress),
            orphan,
            snapshot: deletion.volume.snapshot.clone().unwrap_or_else(|| "".into()),
            deletion,
            change,
            clusters,
            expiry: Cell::default(),
        }
    }
}

impl<C: VolumesApi> Action<C> for DeleteVolume<'_> {
    type State = OrphanState;
    type Output = ();
    type Stale = Stale;

    fn operation(&self) -> &'static str {
        "ec2:DeleteVolume"
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        (self.orphan.messages(env).would_delete_volume(&self.snapshot), Some(self.orphan.notice_key()))
    }

    fn change(&self) -> Option<Change> {
        Some(self.change.clone())
    }

    fn follows_unknown_result(&self) -> bool {
        self.orphan.follows_unknown_result
    }

    fn quota(&self) -> Option<QuotaRequest> {
        Some(self.quota.request.clone())
    }

    fn batch_reservations(&self) -> Option<&Reservations> {
        self.quota.reserved.as_deref()
    }

    fn leased(&self, _planned: Option<OrphanState>, lease: Lease) -> OrphanState {
        let (token, change, at) = (self.deletion.token.clone(), self.change.id.clone(), self.change.at);
        self.orphan.state_with_stage(Stage::Deleting { token, lease, change, at, not_made: false })
    }

    fn is_in_progress(&self, state: &OrphanState) -> bool {
        matches!(state.stage(), Some(Stage::Deleting { change, .. }) if *change == self.change.id)
    }

    /// The volume is read last, because its tags are what a person changes to stop the deletion.
    async fn verify(&self, ctx: &Context<'_, C>) -> Result<Option<Stale>, Error> {
        if !clusters_allow(ctx, self.clusters, &self.orphan).await? {
            return Ok(Some(Stale::KeptForKubernetes));
        }
        let (token, id) = (&self.deletion.token, &self.orphan.volume.id);
        let record = ctx.store.get::<SnapshotRecord>(token).await?;
        let snapshot = ctx.aws.snapshot(&self.snapshot).await?;
        let snapshot = snapshot.filter(|snapshot| snapshot.state == SnapshotState::Completed);
        if !record.zip(snapshot).is_some_and(|(record, snapshot)| record.value.matches(token, &snapshot)) {
            return Ok(Some(Stale::SnapshotUnusable));
        }
        // An event can have added evidence to the state since the lease was taken.
        let grace = ctx.store.get::<OrphanState>(id.as_str()).await?.and_then(|stored| stored.value.grace_period);
        if !grace.is_some_and(|grace| grace.token() == Some(token) && grace.interrupted_at.is_none()) {
            return Ok(Some(Stale::Interrupted));
        }
        Ok(self.orphan.verify(ctx.aws.volume(id).await?.as_ref()))
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<(), AwsError> {
        aws.delete_volume(permit, &self.orphan.volume.id).await
    }

    async fn record_result(&self, ctx: &Context<'_, C>, result: &ActionResult<C, Self>) -> Result<(), Error> {
        if matches!(result, CallResult::Ok(())) {
            self.expiry.set(start_retention(ctx, &self.deletion).await?);
        }
        Ok(())
    }

    fn reports_rejection(&self, error: &AwsError) -> bool {
        matches!(error.kind, ErrorKind::NotFound | ErrorKind::InUse)
    }

    fn finish(&self, leased: OrphanState, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<OrphanState> {
        match result {
            CallResult::Ok(()) => self.deletion.completed(leased, self.expiry.get(), env),
            other => finish_unsuccessful(&self.orphan, leased, other, env),
        }
    }
}

/// Links the snapshot of a deleted volume to the history entry, and returns when its retention ends.
pub(super) async fn start_retention(ctx: &Context<'_, impl Platform>, deletion: &Deletion) -> Result<Timestamp, Error> {
    let link = |last: Option<&SnapshotRecord>| {
        let mut record = last.cloned().unwrap_or_else(|| SnapshotRecord::new(deletion.volume_id().clone()));
        (record.snapshot, record.change) = (deletion.volume.snapshot.clone(), Some(deletion.change.clone()));
        Some(record.with_retention(ctx.settings.snapshot_retention, ctx.now()))
    };
    let stored = ctx.store.update(&deletion.token, link).await?;
    Ok(stored.and_then(|stored| stored.value.expiry()).unwrap_or(ctx.now()))
}
