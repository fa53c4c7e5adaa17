//! Reads volumes and their instances for the orphan planner, always after their stored state.

use std::borrow::BorrowMut;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::plan::Trigger;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::orphans::observed::{Lookups, Observed};
use remediator_core::volumes::orphans::state::OrphanState;

use crate::volumes::api::VolumesApi;
use crate::{Context, Error, Platform, Resource, Target, Versioned};

pub(in crate::volumes) type OrphanTarget = Target<Observed, OrphanState>;

/// A target whose volume and instances are not read yet.
pub(in crate::volumes) fn new_target(
    ctx: &Context<'_, impl Platform>,
    trigger: Trigger,
    id: VolumeId,
    stored: Option<Versioned<OrphanState>>,
) -> OrphanTarget {
    let resource = Resource::new(id.arn(&ctx.scope), id.as_str(), trigger, stored);
    let observed = Observed {
        id,
        volume: None,
        instances: Rc::default(),
        at: ctx.now(),
        verified_at: None,
        audit_log: Rc::default(),
        audit_window: None,
        has_batch: true,
        is_quiet: false,
        lookups: Lookups::default(),
    };
    Target { resource, observed }
}

/// Sets the result of a read that began `at`.
pub(in crate::volumes) fn set_volume(observed: &mut Observed, volume: Option<Volume>, at: Timestamp) {
    (observed.volume, observed.at, observed.lookups) = (volume.filter(Volume::exists), at, Lookups::default());
}

/// Reads the volumes by their ids.
pub(in crate::volumes) async fn describe_volumes(
    ctx: &Context<'_, impl VolumesApi>,
    targets: &mut [impl BorrowMut<OrphanTarget>],
) -> Result<(), Error> {
    let (at, ids) = (ctx.now(), Vec::from_iter(targets.iter().map(|target| target.borrow().observed.id.clone())));
    let volumes = ctx.aws.volumes(&ids).await?;
    let mut volumes: BTreeMap<_, _> = volumes.into_iter().map(|volume| (volume.id.clone(), volume)).collect();
    for Target { observed, .. } in targets.iter_mut().map(BorrowMut::borrow_mut) {
        set_volume(observed, volumes.remove(&observed.id), at);
    }
    Ok(())
}

/// Reads the volumes by their ids, and then their instances.
pub(in crate::volumes) async fn observe(
    ctx: &Context<'_, impl VolumesApi>,
    targets: &mut [impl BorrowMut<OrphanTarget>],
) -> Result<(), Error> {
    describe_volumes(ctx, targets).await?;
    let instances = Rc::new(ctx.aws.instances(&referenced_instances(targets.iter().map(|it| it.borrow()))).await?);
    for target in targets {
        target.borrow_mut().observed.instances = Rc::clone(&instances);
    }
    Ok(())
}

/// Reads one volume after its state has changed. A reading of CloudTrail for the earlier state no longer counts.
pub(super) async fn read_again(
    ctx: &Context<'_, impl VolumesApi>,
    observed: &mut Observed,
    state: Option<&OrphanState>,
) -> Result<(), Error> {
    let at = ctx.now();
    set_volume(observed, ctx.aws.volume(&observed.id).await?, at);
    let instances = Vec::from_iter(observed.referenced_instances(state).cloned());
    (observed.instances, observed.audit_window) = (Rc::new(ctx.aws.instances(&instances).await?), None);
    Ok(())
}

/// The instances that the volumes are attached to, or are recorded as attached to.
pub(in crate::volumes) fn referenced_instances<'a>(
    targets: impl IntoIterator<Item = &'a OrphanTarget>,
) -> Vec<InstanceId> {
    let ids = targets.into_iter().flat_map(|target| target.observed.referenced_instances(target.resource.state()));
    ids.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}
