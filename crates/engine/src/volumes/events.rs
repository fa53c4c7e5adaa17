//! Reads the resources that an event names. For a resource that is not opted in, that takes three calls at most.
//!
//! Records are read first. A resource that has one is always read from EC2, with every retry. For any other, the event's
//! [`IfUnrecorded`] applies until a read shows a tag.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::join_all;
use remediator_core::ids::{InstanceId, VolumeId};
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason;
use remediator_core::record::SINGLETON_KEY;
use remediator_core::tags::CLEANUP;
use remediator_core::volumes::event::{EventTargets, IfUnrecorded};
use remediator_core::volumes::model::{Instance, InstanceState, Instances, Volume};
use remediator_core::volumes::orphans::checkpoint::{InstanceVolumeIndex, SweepCheckpoint};
use remediator_core::volumes::orphans::eligibility::{Cleanup, InstancePolicy};
use remediator_core::volumes::orphans::grace::TAG_SUBJECT;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::resize::tagged_request;

use super::api::VolumesApi;
use super::attached::AttachedVolumes;
use super::modify_api::ModifyApi;
use super::observe::messages;
use super::orphans::batch::{is_too_early, process_deferred};
use super::orphans::observe::{OrphanTarget, new_target, observe};
use super::orphans::tracking::Orphans;
use super::resize::check_device_tags;
use crate::{Caller, Context, Error, GetResult, Versioned};

pub(super) async fn handle_event(ctx: &Context<'_, impl ModifyApi>, mut event: EventTargets) -> Result<(), Error> {
    if ctx.caller == Caller::DryRun {
        event.if_unrecorded = IfUnrecorded::Read;
    }
    let mut ids: BTreeSet<_> = event.volumes.iter().cloned().collect();
    for instance in &event.instances {
        ids.extend(volumes_of(ctx, instance, &event).await?);
    }
    // `volumes_of` returns only volumes that a record or a tag applies to.
    let mut is_known = !event.instances.is_empty();
    let (mut targets, mut attached_volumes) = (Vec::new(), AttachedVolumes::for_event());
    for (id, records) in ids.iter().zip(join_all(ids.iter().map(|id| ctx.store.batch_get(id.as_str()))).await) {
        let state = records.and_then(|(state, resize, delete_on_termination)| {
            // Only a sweep checks a deletion.
            let is_tracked = !state.as_ref().is_ok_and(|it: &Option<Versioned<OrphanState>>| {
                it.as_ref().is_none_or(|it| it.value.deleted.is_some())
            });
            is_known |= is_tracked || !matches!((&resize, &delete_on_termination), (Ok(None), Ok(None)));
            attached_volumes.add_states(id, resize, delete_on_termination);
            state
        });
        match state {
            Ok(stored) => targets.push(new_target(ctx, Trigger::Event, id.clone(), stored)),
            Err(error) => ctx.report_error(&id.arn(&ctx.scope), error).await,
        }
    }
    // If this read fails, the batch reports the error.
    if is_known && event.snapshot_ended && ctx.caller != Caller::DryRun && is_too_early(ctx, &ids).await == Ok(true) {
        targets.iter().for_each(|target| ctx.report(messages(ctx, &target.observed.id).left_to_next_batch()));
        return Ok(());
    } else if is_known {
        observe(ctx, &mut targets).await?;
    } else if !observe_unrecorded(ctx, &mut targets, event.if_unrecorded).await? {
        return Ok(());
    }

    let was_attached = targets.iter().any(|target| target.resource.state().is_some_and(OrphanState::is_attached));
    let checkpoint = if was_attached { read_checkpoint(ctx).await? } else { None };
    let audit_log = Rc::new(event.audit_log);
    for OrphanTarget { resource, observed } in &mut targets {
        let (volume, instances) = (observed.volume.as_ref(), &*observed.instances);
        volume.iter().for_each(|volume| ctx.lint_tag_keys(&resource.arn, &volume.tags));
        instances.values().for_each(|instance| lint_instance(ctx, instance));
        let has_other_outcome = attached_volumes.observe(ctx, &observed.id, volume, instances).await;
        observed.is_quiet = has_other_outcome && volume.is_some_and(|volume| !may_be_orphaned(volume, instances));
        observed.verified_at = checkpoint.as_ref().and_then(|checkpoint| checkpoint.value.verified_at(&observed.id));
        observed.audit_log = Rc::clone(&audit_log);
        // CloudTrail allows few lookups, so other events leave that check to the next sweep.
        observed.has_batch = event.snapshot_ended || ctx.caller == Caller::DryRun;
    }
    let orphans = Orphans::default();
    let deferred = orphans.track_all(ctx, targets).await.deferred;
    let modified = attached_volumes.reconcile(ctx).await;
    process_deferred(ctx, &orphans, deferred, Trigger::Event).await.and(modified)
}

/// Reads volumes that have no record. False if they are left to the next sweep, which is then reported.
async fn observe_unrecorded(
    ctx: &Context<'_, impl VolumesApi>,
    targets: &mut [OrphanTarget],
    if_unrecorded: IfUnrecorded,
) -> Result<bool, Error> {
    match if_unrecorded {
        IfUnrecorded::Read => {}
        IfUnrecorded::ReadUnlessThrottled => {
            if ctx.unless_throttled(1, observe(ctx, targets)).await?.is_some() {
                return Ok(true);
            }
            if !targets.iter().filter_map(|target| target.observed.volume.as_ref()).any(has_cleanup_tag) {
                targets.iter().for_each(|target| ctx.report_left_to_sweep(&target.resource.arn));
                return Ok(false);
            }
        }
        IfUnrecorded::Skip => {
            let message = "No record shows that the volume is opted in. The next sweep reads its tags.";
            let outcome = |arn| Outcome::new(ctx.job, arn, reason::NOT_OPTED_IN, message);
            targets.iter().for_each(|target| ctx.report(outcome(&target.resource.arn)));
            return Ok(false);
        }
    }
    observe(ctx, targets).await.map(|()| true)
}

/// An invalid value counts, because it is reported.
fn has_cleanup_tag(volume: &Volume) -> bool {
    !matches!(Cleanup::of_volume(&volume.tags), Ok(None | Some(Cleanup::Refuse)))
}

/// Whether the volume is unattached, or a tag allows its deletion once it is.
fn may_be_orphaned(volume: &Volume, instances: &Instances) -> bool {
    let policy = |id| InstancePolicy::of_instance(&instances.get(id)?.tags).ok();
    match Cleanup::of_volume(&volume.tags) {
        _ if !volume.is_attached() => true,
        Ok(Some(tag)) => tag.is_opt_in(),
        _ => volume.instances().any(|id| policy(id) == Some(InstancePolicy::Cleanup)),
    }
}

/// Without the checkpoint the planner uses older observations, and these can be older than CloudTrail's records. That
/// ends an instance's opt-in, so a failed read is an error. A record that cannot be decoded is only reported.
pub(super) async fn read_checkpoint(ctx: &Context<'_, impl VolumesApi>) -> GetResult<SweepCheckpoint> {
    match ctx.store.get(SINGLETON_KEY).await {
        undecodable @ Err(Error::BadRecord { .. }) => Ok(ctx.ok_or_report(undecodable).await.flatten()),
        other => other,
    }
}

fn lint_instance(ctx: &Context<'_, impl VolumesApi>, instance: &Instance) {
    if instance.state == InstanceState::Active {
        ctx.lint_tag_keys(&instance.id.arn(&ctx.scope), &instance.tags);
    }
}

/// Reports an instance's misspelt keys and invalid values, and returns whether all values are valid.
pub(super) async fn check_instance_tags(
    ctx: &Context<'_, impl VolumesApi>,
    instance: &Instance,
    trigger: Trigger,
) -> Result<bool, Error> {
    lint_instance(ctx, instance);
    let arn = instance.id.arn(&ctx.scope);
    let sizes_are_valid = check_device_tags(ctx, instance, trigger).await?;
    match InstancePolicy::of_instance(&instance.tags) {
        Err(error) if instance.state == InstanceState::Active => {
            ctx.notify(error.outcome(ctx.job, arn), TAG_SUBJECT, &error.value).await.map(|_| false)
        }
        _ => ctx.resolve_notice(&arn, TAG_SUBJECT).await.map(|()| sizes_are_valid),
    }
}

/// The volumes that are or were attached to an instance, and that a tag applies to.
async fn volumes_of(
    ctx: &Context<'_, impl VolumesApi>,
    id: &InstanceId,
    event: &EventTargets,
) -> Result<BTreeSet<VolumeId>, Error> {
    let index = ctx.store.get::<InstanceVolumeIndex>(id.as_str()).await?;
    let read = match event.if_unrecorded {
        IfUnrecorded::Skip if index.is_none() => Some(InstanceRead::default()),
        IfUnrecorded::ReadUnlessThrottled if index.is_none() => try_read_instance(ctx, id, event).await?,
        _ => Some(read_instance(ctx, id).await?),
    };
    let Some((instances, attached)) = read else {
        ctx.report_left_to_sweep(&id.arn(&ctx.scope));
        return Ok(BTreeSet::new());
    };
    let instance = instances.get(id);
    let tags_are_valid = match instance {
        Some(instance) => check_instance_tags(ctx, instance, Trigger::Event).await?,
        None => true,
    };
    let policy = instance.and_then(|instance| InstancePolicy::of_instance(&instance.tags).ok());
    let includes_all =
        index.is_some() || policy.is_some_and(|it| it != InstancePolicy::Unset) || ctx.caller == Caller::DryRun;
    let is_tagged = |volume: &Volume| has_cleanup_tag(volume) || tagged_request(volume, &instances).is_some();
    let attached = attached.into_iter().filter(|volume| includes_all || is_tagged(volume));
    let mut volumes: BTreeSet<_> = attached.map(|volume| volume.id).collect();
    volumes.extend(index.into_iter().flat_map(|index| index.value.volumes));
    if volumes.is_empty() && tags_are_valid {
        let message =
            format!("No {} tag and no tag of a device applies to a known volume of this instance.", CLEANUP.key);
        ctx.report(Outcome::new(ctx.job, id.arn(&ctx.scope), reason::NOT_OPTED_IN, message));
    }
    Ok(volumes)
}

/// An instance, if EC2 knows it, and the volumes that are attached to it.
type InstanceRead = (Instances, Vec<Volume>);

async fn read_instance(ctx: &Context<'_, impl VolumesApi>, id: &InstanceId) -> Result<InstanceRead, Error> {
    let (instances, attached) =
        futures_util::join!(ctx.aws.instances(std::slice::from_ref(id)), ctx.aws.volumes_attached_to(id));
    Ok((instances?, attached?))
}

/// Reads an instance that has no record. `None` if EC2 throttles a read, and the other read shows no tag.
async fn try_read_instance(
    ctx: &Context<'_, impl VolumesApi>,
    id: &InstanceId,
    event: &EventTargets,
) -> Result<Option<InstanceRead>, Error> {
    let attached = ctx.unless_throttled(1, ctx.aws.volumes_attached_to(id)).await?;
    // The instance's tags do not matter to an untagged volume that EC2 deletes with the instance.
    let needs_instance =
        |volume: &Volume| has_cleanup_tag(volume) || volume.attachments.iter().any(|it| !it.delete_on_termination);
    if event.is_shutting_down && attached.as_ref().is_some_and(|volumes| !volumes.iter().any(needs_instance)) {
        return Ok(Some(InstanceRead::default()));
    }
    let instances = ctx.unless_throttled(1, ctx.aws.instances(std::slice::from_ref(id))).await?;
    let has_policy = |instance: &Instance| InstancePolicy::of_instance(&instance.tags) != Ok(InstancePolicy::Unset);
    let is_tagged =
        attached.iter().flatten().any(has_cleanup_tag) || instances.iter().flat_map(Instances::values).any(has_policy);
    match instances.zip(attached) {
        None if is_tagged => read_instance(ctx, id).await.map(Some),
        read => Ok(read),
    }
}
