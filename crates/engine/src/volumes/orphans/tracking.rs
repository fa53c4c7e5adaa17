//! The reconciler that follows each volume that an event or a sweep has read, up to the end of its grace period.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::plan::Env;
use remediator_core::tags::RECYCLE;
use remediator_core::volumes::orphans::checkpoint::InstanceVolumeIndex;
use remediator_core::volumes::orphans::limits::BatchLimits;
use remediator_core::volumes::orphans::observed::{Lookup, Observed};
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::orphans::tag_writes::RemoveRecycleTag;
use remediator_core::volumes::orphans::tracking::{Deferred, plan};

use super::lookups::LookupCache;
use super::observe::{OrphanTarget, read_again};
use crate::kubernetes::ClusterReader;
use crate::volumes::api::VolumesApi;
use crate::{Action, AwsError, Context, Error, Execution, Permit, Planned, Reconciler, Stale, reconcile};

/// The reads that the volumes of one invocation share.
#[derive(Default)]
pub(in crate::volumes) struct Orphans {
    cache: LookupCache,
    pub clusters: ClusterReader,
}

/// One for each volume.
struct Tracking<'a> {
    shared: &'a Orphans,
    /// From the last plan.
    deferred: Cell<Option<Deferred>>,
}

impl<C: VolumesApi> Reconciler<C> for Tracking<'_> {
    type Observed = Observed;
    type State = OrphanState;
    type Lookup = Lookup;
    type Write = RemoveRecycleTag;

    fn plan(&self, observed: &Observed, state: Option<&OrphanState>, env: Env<'_>) -> Planned<C, Self> {
        let (plan, deferred) = plan(observed, state, env)?;
        self.deferred.set(deferred);
        Ok(plan)
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, what: Lookup) -> Result<(), Error> {
        self.shared.cache.lookup(ctx, &self.shared.clusters, observed, what).await
    }

    async fn refresh(
        &self,
        ctx: &Context<'_, C>,
        observed: &mut Observed,
        state: Option<&OrphanState>,
    ) -> Result<(), Error> {
        read_again(ctx, observed, state).await
    }

    fn action(&self, write: RemoveRecycleTag) -> Execution<'_, C, OrphanState> {
        Execution::new(self, write)
    }
}

impl<C: VolumesApi> Action<C, RemoveRecycleTag> for Tracking<'_> {
    /// `remediator:keep` does not stop the removal of our own tag.
    async fn verify(&self, _: &Context<'_, C>, _: &mut RemoveRecycleTag, _: bool) -> Result<Option<Stale>, Error> {
        Ok(None)
    }

    async fn call(&self, aws: &C, write: &RemoveRecycleTag, permit: Permit) -> Result<(), AwsError> {
        aws.delete_tags(permit, &write.volume, &[RECYCLE.key.to_owned()]).await
    }
}

/// A volume that is left to a batch.
pub(in crate::volumes) struct BatchItem {
    pub(super) target: OrphanTarget,
    pub(super) deferred: Deferred,
    /// Set by each round, if the grace period is over.
    pub(super) limits: Option<BatchLimits>,
}

#[derive(Default)]
pub(in crate::volumes) struct Tracked {
    pub deferred: Vec<BatchItem>,
    /// The deleted volumes whose check is due.
    pub deleted: Vec<OrphanTarget>,
    /// The volumes whose stored state matches what was read.
    pub verified: Vec<VolumeId>,
}

impl Orphans {
    pub(in crate::volumes) fn with_clusters(clusters: ClusterReader) -> Self {
        Self { clusters, ..Self::default() }
    }

    pub(super) async fn track(
        &self,
        ctx: &Context<'_, impl VolumesApi>,
        target: &mut OrphanTarget,
    ) -> Result<Option<Deferred>, Error> {
        let tracking = Tracking { shared: self, deferred: Cell::default() };
        reconcile(ctx, &tracking, target).await.map(|()| tracking.deferred.take())
    }

    pub(in crate::volumes) async fn track_all(
        &self,
        ctx: &Context<'_, impl VolumesApi>,
        targets: Vec<OrphanTarget>,
    ) -> Tracked {
        let tracked = RefCell::new(Tracked::default());
        let newly_attached = RefCell::new(BTreeMap::<InstanceId, BTreeSet<VolumeId>>::new());
        let track = async |mut target: OrphanTarget| {
            let before = recorded_instances(&target);
            let deferred = self.track(ctx, &mut target).await?;
            for instance in recorded_instances(&target).into_iter().filter(|instance| !before.contains(instance)) {
                newly_attached.borrow_mut().entry(instance).or_default().insert(target.observed.id.clone());
            }
            let mut tracked = tracked.borrow_mut();
            if target.observed.verifies(target.resource.state()) {
                tracked.verified.push(target.observed.id.clone());
            }
            // What is kept for later is unattached, so it needs none of the instances that its page shares.
            target.observed.instances = Rc::default();
            let deleted = target.resource.state().and_then(|state| state.deleted.as_ref());
            if let Some(deferred) = deferred {
                tracked.deferred.push(BatchItem { target, deferred, limits: None });
            } else if target.observed.volume.is_none() && deleted.is_some_and(|it| it.is_check_due(ctx.now())) {
                tracked.deleted.push(target);
            }
            Ok(())
        };
        let targets = targets.into_iter().map(|target| (target.resource.arn.clone(), target));
        ctx.for_each_concurrent(targets.collect(), track).await;

        let add_to_index = async |(instance, volumes): (InstanceId, BTreeSet<VolumeId>)| {
            let add = |index: Option<&InstanceVolumeIndex>| {
                let volumes = volumes.iter().chain(index.into_iter().flat_map(|index| &index.volumes));
                Some(InstanceVolumeIndex { volumes: volumes.cloned().collect(), at: ctx.now() })
            };
            ctx.store.update(instance.as_str(), add).await.map(drop)
        };
        let entries = newly_attached.into_inner().into_iter().map(|entry| (entry.0.arn(&ctx.scope), entry));
        ctx.for_each_concurrent(entries.collect(), add_to_index).await;
        tracked.into_inner()
    }
}

fn recorded_instances(target: &OrphanTarget) -> Vec<InstanceId> {
    target.resource.state().into_iter().flat_map(OrphanState::instances).map(|each| each.instance.clone()).collect()
}
