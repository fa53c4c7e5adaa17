//! The reconciler that checks a deletion an hour later, and its action that restores the volume.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::rc::Rc;

use futures_util::lock::Mutex;
use remediator_core::change::Change;
use remediator_core::ids::VolumeId;
use remediator_core::kubernetes::inventory::Coverage;
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, Next, NoticeKey, Plan, Report};
use remediator_core::record::Lease;
use remediator_core::settings::Mode;
use remediator_core::volumes::orphans::check::{Lookup, Observed, RestoreVolume, plan};
use remediator_core::volumes::orphans::state::OrphanState;

use super::audit;
use super::observe::OrphanTarget;
use crate::kubernetes::ClusterReader;
use crate::runtime::store::decode_payload;
use crate::volumes::api::VolumesApi;
use crate::volumes::modify_api::attempt_result;
use crate::volumes::recycle_bin_api::or_refusal;
use crate::{Action, ActionResult, AwsError, Context, Error, ErrorKind, Gate, Permit, Planned, Reconciler, Target};
use crate::{execute, reconcile_all};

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
    type Action = RestoreVolume;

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

    async fn execute(
        &self,
        ctx: &Context<'_, C>,
        target: &mut Target<Observed, OrphanState>,
        state: Option<OrphanState>,
        action: RestoreVolume,
    ) -> Result<Next, Error> {
        execute(ctx, &mut target.resource, state, &action).await
    }
}

impl<C: VolumesApi> Action<C> for RestoreVolume {
    type State = OrphanState;
    type Output = ();
    type Stale = Infallible;

    fn operation(&self) -> &'static str {
        "ec2:RestoreVolumeFromRecycleBin"
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        self.intent(env)
    }

    fn blocked(&self, gate: &Gate, env: Env<'_>) -> Report {
        match gate {
            Gate::Paused(_) => self.blocked("The function is paused", env),
            _ if env.settings.mode == Mode::Enforce => self.intent(env).0.planned().into(),
            _ => self.blocked("The function is in observe mode", env),
        }
    }

    fn change(&self) -> Option<Change> {
        Some(self.change.clone())
    }

    fn leased(&self, planned: Option<OrphanState>, lease: Lease) -> OrphanState {
        self.leased(planned.unwrap_or_default(), lease)
    }

    fn is_in_progress(&self, state: &OrphanState) -> bool {
        state.deleted.as_ref().is_some_and(|deleted| deleted.restore.is_some())
    }

    /// No tag stops a restore.
    async fn verify(&self, _: &Context<'_, C>) -> Result<Option<Infallible>, Error> {
        Ok(None)
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<(), AwsError> {
        aws.restore_from_recycle_bin(permit, &self.volume).await
    }

    fn reports_rejection(&self, error: &AwsError) -> bool {
        error.kind == ErrorKind::NotFound
    }

    fn finish(&self, leased: OrphanState, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<OrphanState> {
        self.finish(leased, attempt_result(result), env)
    }
}
