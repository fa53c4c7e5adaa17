//! The reconciler of orphaned volumes, and its first pass over the volumes that an event or a sweep has read.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use remediator_core::change::ChangeEvent;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::plan::{Env, Next, Plan};
use remediator_core::volumes::orphans::actions::OrphanAction;
use remediator_core::volumes::orphans::checkpoint::InstanceVolumeIndex;
use remediator_core::volumes::orphans::observed::{Lookup, Observed, Pass};
use remediator_core::volumes::orphans::plan::plan;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::recycle_bin::RetentionRules;

use super::attempt::BatchProgress;
use super::create_snapshot::CreateSnapshot;
use super::delete_volume::{DeleteVolume, start_retention};
use super::lookups::LookupCache;
use super::observe::{OrphanTarget, set_volume, with_arns};
use crate::kubernetes::ClusterReader;
use crate::volumes::api::VolumesApi;
use crate::volumes::observe::messages;
use crate::{Context, Error, Gate, Planned, Reconciler, execute, reconcile};

/// Create one for each invocation: it caches reads.
#[derive(Default)]
pub(in crate::volumes) struct Orphans {
    cache: LookupCache,
    pub(super) rules: OnceCell<RetentionRules>,
    pub(super) progress: BatchProgress,
    pub clusters: ClusterReader,
}

impl<C: VolumesApi> Reconciler<C> for Orphans {
    type Observed = Observed;
    type State = OrphanState;
    type Lookup = Lookup;
    type Action = OrphanAction;

    fn plan(&self, observed: &Observed, state: Option<&OrphanState>, env: Env<'_>) -> Planned<C, Self> {
        plan(observed, state, env)
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, what: Lookup) -> Result<(), Error> {
        self.cache.lookup(ctx, &self.clusters, observed, what).await
    }

    async fn refresh(
        &self,
        ctx: &Context<'_, C>,
        observed: &mut Observed,
        state: Option<&OrphanState>,
    ) -> Result<(), Error> {
        if matches!(observed.pass, Pass::InBatch(_)) {
            observed.pass = Pass::Superseded;
        }
        let at = ctx.now();
        set_volume(observed, ctx.aws.volume(&observed.id).await?, at);
        let instances = Vec::from_iter(observed.referenced_instances(state).cloned());
        observed.instances = Rc::new(ctx.aws.instances(&instances).await?);
        Ok(())
    }

    async fn execute(
        &self,
        ctx: &Context<'_, C>,
        OrphanTarget { resource, observed }: &mut OrphanTarget,
        state: Option<OrphanState>,
        action: OrphanAction,
    ) -> Result<Next, Error> {
        let plan: Plan<_> = match action {
            OrphanAction::CreateSnapshot(orphan, token) => {
                let action = CreateSnapshot::new(ctx, orphan, token, &self.progress, &self.clusters);
                return execute(ctx, resource, state, &action).await;
            }
            OrphanAction::DeleteVolume(orphan, deletion, change) => {
                let action = DeleteVolume::new(ctx, orphan, *deletion, *change, &self.progress, &self.clusters);
                return execute(ctx, resource, state, &action).await;
            }
            OrphanAction::AddRecycleTag(action) => return execute(ctx, resource, state, &action).await,
            OrphanAction::RemoveRecycleTag(action) => return execute(ctx, resource, state, &action).await,
            OrphanAction::JoinBatch(request) => {
                resource.apply(ctx, Plan::<_>::new(state)).await?;
                observed.pass = Pass::Deferred(request);
                return Ok(Next::Stop);
            }
            OrphanAction::ReportPause(intent, notice) => match ctx.gate().await? {
                Gate::Open => Plan::new(state).report(messages(ctx, &observed.id).audit_incomplete()),
                gate => Plan::new(state).report(gate.blocked_report(intent, Some(notice), ctx.env(resource.trigger))),
            },
            OrphanAction::ConfirmDeletion(deletion) => {
                let expiry = start_retention(ctx, &deletion).await?;
                let plan = deletion.completed(state.unwrap_or_default(), expiry, ctx.env(resource.trigger));
                plan.update_change(&deletion.change, ChangeEvent::Succeeded)
            }
        };
        resource.apply(ctx, plan).await.map(|(next, _)| next)
    }
}

#[derive(Default)]
pub(in crate::volumes) struct UpdateResult {
    /// The volumes that are left to the batch. They have had no outcome yet.
    pub deferred: Vec<OrphanTarget>,
    /// The deleted volumes whose check is due.
    pub deleted: Vec<OrphanTarget>,
    /// The volumes whose stored state matches what was read.
    pub verified: Vec<VolumeId>,
}

impl Orphans {
    pub(in crate::volumes) fn with_clusters(clusters: ClusterReader) -> Self {
        Self { clusters, ..Self::default() }
    }

    /// The first pass. It writes nothing to EC2.
    pub(in crate::volumes) async fn update_states(
        &self,
        ctx: &Context<'_, impl VolumesApi>,
        targets: Vec<OrphanTarget>,
    ) -> UpdateResult {
        let result = RefCell::new(UpdateResult::default());
        let newly_attached = RefCell::new(BTreeMap::<InstanceId, BTreeSet<VolumeId>>::new());
        let update = async |mut target: OrphanTarget| {
            let before = recorded_instances(&target);
            reconcile(ctx, self, &mut target).await?;
            for instance in recorded_instances(&target).into_iter().filter(|instance| !before.contains(instance)) {
                newly_attached.borrow_mut().entry(instance).or_default().insert(target.observed.id.clone());
            }
            let mut result = result.borrow_mut();
            if target.observed.verifies(target.resource.state()) {
                result.verified.push(target.observed.id.clone());
            }
            if matches!(target.observed.pass, Pass::Deferred(_)) {
                // A deferred volume is unattached, so it needs none of the instances that its page shares.
                target.observed.instances = Rc::default();
                result.deferred.push(target);
            } else if target.observed.volume.is_none() && is_check_due(ctx, &target) {
                result.deleted.push(target);
            }
            Ok(())
        };
        ctx.for_each_concurrent(with_arns(targets), update).await;

        let add_to_index = async |(instance, volumes): (InstanceId, BTreeSet<VolumeId>)| {
            let add = |index: Option<&InstanceVolumeIndex>| {
                let volumes = volumes.iter().chain(index.into_iter().flat_map(|index| &index.volumes));
                Some(InstanceVolumeIndex { volumes: volumes.cloned().collect(), at: ctx.now() })
            };
            ctx.store.update(instance.as_str(), add).await.map(drop)
        };
        let entries = newly_attached.into_inner().into_iter().map(|entry| (entry.0.arn(&ctx.scope), entry));
        ctx.for_each_concurrent(entries.collect(), add_to_index).await;
        result.into_inner()
    }
}

fn is_check_due(ctx: &Context<'_, impl VolumesApi>, target: &OrphanTarget) -> bool {
    target.resource.state().and_then(|state| state.deleted.as_ref()).is_some_and(|it| it.is_check_due(ctx.now()))
}

fn recorded_instances(target: &OrphanTarget) -> Vec<InstanceId> {
    target.resource.state().into_iter().flat_map(OrphanState::instances).map(|each| each.instance.clone()).collect()
}
