//! The reconciler that checks a deletion an hour later, and its action that restores the volume.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::lock::Mutex;
use remediator_core::ids::VolumeId;
use remediator_core::kubernetes::inventory::Coverage;
use remediator_core::plan::Env;
use remediator_core::volumes::orphans::check::{Lookup, Observed, RestoreVolume, plan};
use remediator_core::volumes::orphans::state::OrphanState;

use super::audit;
use super::observe::OrphanTarget;
use crate::kubernetes::ClusterReader;
use crate::runtime::store::decode_payload;
use crate::volumes::api::VolumesApi;
use crate::volumes::recycle_bin_api::or_refusal;
use crate::{Action, AwsError, Context, Error, Execution, Permit, Planned, Reconciler, Stale, Target, reconcile_all};

/// Reads CloudTrail for all these deleted volumes, and reconciles them.
pub(in crate::volumes) async fn check_deletions(
    ctx: &Context<'_, impl VolumesApi>,
    clusters: &ClusterReader,
    targets: Vec<OrphanTarget>,
) -> Result<(), Error> {
    let is_undecided = |state: &&OrphanState| state.deleted.as_ref().is_some_and(|deleted| deleted.fault.is_none());
    let request = |target: &OrphanTarget| {
        Some(target.resource.state().filter(is_undecided)?.audit_request(&target.observed.id, ctx.now()))
    };
    let requests: Vec<_> = targets.iter().filter_map(request).collect();
    // A restore that is already decided does not wait for CloudTrail.
    let audit_log = Rc::new(ctx.ok_or_report(audit::read(ctx, &requests).await).await.unwrap_or_default());
    let target = |Target { resource, observed }: OrphanTarget| {
        let (id, at, audit_log) = (observed.id, observed.at, Rc::clone(&audit_log));
        Target { resource, observed: Observed { id, at, audit_log, deletion: None, recycle_bin: None, clusters: None } }
    };
    reconcile_all(
        ctx,
        "deletion-checks",
        &DeletionChecks { clusters, recycle_bin: Mutex::default() },
        targets.into_iter().map(target).collect(),
    )
    .await;
    Ok(())
}

type Listing = Rc<Result<BTreeSet<VolumeId>, String>>;

struct DeletionChecks<'a> {
    clusters: &'a ClusterReader,
    recycle_bin: Mutex<Option<Result<Listing, AwsError>>>,
}

impl<C: VolumesApi> Reconciler<C> for DeletionChecks<'_> {
    type Observed = Observed;
    type State = OrphanState;
    type Lookup = Lookup;
    type Write = RestoreVolume;

    fn plan(&self, observed: &Observed, state: Option<&OrphanState>, env: Env<'_>) -> Planned<C, Self> {
        plan(observed, state, env)
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, what: Lookup) -> Result<(), Error> {
        match what {
            Lookup::Deletion(id) => {
                let missing =
                    || Error::BadRecord { kind: "change", id: id.to_string(), problem: "it is missing".into() };
                let entry = ctx.history().get(&id).await?.ok_or_else(missing)?.value;
                observed.deletion = Some(decode_payload(&entry, &entry.before)?);
            }
            Lookup::Clusters => observed.clusters = Some(self.clusters.for_plan(ctx, Coverage::Eks).await),
            Lookup::RecycleBin => {
                let mut cached = self.recycle_bin.lock().await;
                if cached.is_none() {
                    let listed = ctx.aws.recycled_volumes(None).await.map(|volumes| {
                        volumes.into_iter().filter(|it| it.is_restorable(ctx.now())).map(|it| it.id).collect()
                    });
                    *cached = Some(or_refusal(listed).map(Rc::new));
                }
                observed.recycle_bin = cached.clone().transpose()?;
            }
        }
        Ok(())
    }

    /// Another invocation has written the record, so this one stops, and the next sweep reads everything again.
    async fn refresh(&self, _: &Context<'_, C>, _: &mut Observed, _: Option<&OrphanState>) -> Result<(), Error> {
        Err(Error::Conflict)
    }

    fn action(&self, write: RestoreVolume) -> Execution<'_, C, OrphanState> {
        Execution::new(self, write)
    }
}

impl<C: VolumesApi> Action<C, RestoreVolume> for DeletionChecks<'_> {
    /// No tag stops a restore.
    async fn verify(&self, _: &Context<'_, C>, _: &mut RestoreVolume, _: bool) -> Result<Option<Stale>, Error> {
        Ok(None)
    }

    async fn call(&self, aws: &C, write: &RestoreVolume, permit: Permit) -> Result<(), AwsError> {
        aws.restore_from_recycle_bin(permit, &write.volume).await
    }
}
