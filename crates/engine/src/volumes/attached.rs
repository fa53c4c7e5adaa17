//! Collects the targets of the resize and `DeleteOnTermination` reconcilers from what an event or a sweep has read.

use std::collections::BTreeSet;

use remediator_core::ids::VolumeId;
use remediator_core::plan::{Next, Trigger};
use remediator_core::volumes::delete_on_termination::{self, DeleteOnTerminationState, is_requested};
use remediator_core::volumes::model::{Instances, Volume};
use remediator_core::volumes::protection::AttachedVolume;
use remediator_core::volumes::resize::{self, Request, ResizeState, tagged_request};

use super::api::VolumesApi;
use super::delete_on_termination::DeleteOnTermination;
use super::modify_api::ModifyApi;
use super::observe::BATCH;
use super::resize::{ResizeTarget, reconcile_sizes};
use crate::{Context, Error, GetResult, RecordMap, Resource, Target, reconcile_all};

pub(super) struct AttachedVolumes {
    trigger: Trigger,
    /// The records whose volumes have not been observed yet.
    resize_states: RecordMap<ResizeState>,
    termination_states: RecordMap<DeleteOnTerminationState>,
    resizes: Vec<ResizeTarget>,
    terminations: Vec<Target<AttachedVolume, DeleteOnTerminationState>>,
}

impl AttachedVolumes {
    pub(super) fn for_event() -> Self {
        let (resize_states, termination_states) = Default::default();
        Self { trigger: Trigger::Event, resize_states, termination_states, resizes: vec![], terminations: vec![] }
    }

    /// Reads all records.
    pub(super) async fn for_sweep(ctx: &Context<'_, impl VolumesApi>) -> Result<Self, Error> {
        let (resize_states, termination_states) = (ctx.store.list().await?, ctx.store.list().await?);
        Ok(Self { trigger: Trigger::Sweep, resize_states, termination_states, ..Self::for_event() })
    }

    /// Adds one volume's records, for an event.
    pub(super) fn add_states(
        &mut self,
        id: &VolumeId,
        resize: GetResult<ResizeState>,
        termination: GetResult<DeleteOnTerminationState>,
    ) {
        self.resize_states.extend(resize.transpose().map(|state| (id.to_string(), state)));
        self.termination_states.extend(termination.transpose().map(|state| (id.to_string(), state)));
    }

    /// Takes a volume that was read after its records. Returns whether one of the reconcilers reports on it.
    pub(super) async fn observe(
        &mut self,
        ctx: &Context<'_, impl VolumesApi>,
        id: &VolumeId,
        volume: Option<&Volume>,
        instances: &Instances,
    ) -> bool {
        let (arn, env, mut is_reported) = (id.arn(&ctx.scope), ctx.env(self.trigger), false);
        let observed = || AttachedVolume::new(id, volume, instances);

        let desired = volume.and_then(|volume| tagged_request(volume, instances));
        let needs_plan = |Request { spec, tags }: &Request| spec.from != spec.to || !tags.is_empty();
        let is_target = desired.as_ref().is_some_and(|request| env.trigger == Trigger::Event || needs_plan(request));
        let resize = match self.resize_states.remove(id.as_str()).transpose() {
            Ok(stored) if stored.is_some() || is_target => {
                is_reported = desired.is_some();
                let resource = Resource::new(&arn, id.as_str(), env.trigger, stored);
                let observed = resize::Observed::new(observed(), None);
                self.resizes.push(Target { resource, observed });
                Ok(())
            }
            Ok(_) => ctx.resolve_notice(&arn, resize::BLOCKED_SUBJECT).await,
            Err(error) => Err(error),
        };

        let termination = match self.termination_states.remove(id.as_str()).transpose() {
            Ok(stored) if stored.is_some() || volume.is_some_and(is_requested) => {
                let (resource, observed) = (Resource::new(&arn, id.as_str(), env.trigger, stored), observed());
                let plan = delete_on_termination::plan(&observed, resource.state(), env);
                let reports = plan.next != Next::Stop || plan.reports.iter().any(|it| it.verbosity.is_shown(env));
                is_reported |= reports;
                // A sweep keeps only the volumes that need something, which bounds its memory.
                if reports || plan.state.as_ref() != resource.state() {
                    self.terminations.push(Target { resource, observed });
                    Ok(())
                } else {
                    ctx.resolve_notice(&arn, delete_on_termination::BLOCKED_SUBJECT).await
                }
            }
            Ok(_) => ctx.resolve_notice(&arn, delete_on_termination::BLOCKED_SUBJECT).await,
            Err(error) => Err(error),
        };
        for error in [resize, termination].into_iter().filter_map(Result::err) {
            ctx.report_error(&arn, error).await;
        }
        is_reported
    }

    /// Runs both reconcilers. A failed read for one of them does not stop the other.
    pub(super) async fn reconcile(mut self, ctx: &Context<'_, impl ModifyApi>) -> Result<(), Error> {
        let observed = self.observe_unlisted(ctx).await;
        let (resized, ()) = futures_util::join!(
            reconcile_sizes(ctx, self.resizes),
            reconcile_all(ctx, "with-instance", &DeleteOnTermination, self.terminations)
        );
        observed.and(resized)
    }

    /// A paged listing can miss a volume, so one that has a record is read by id before it counts as deleted.
    async fn observe_unlisted(&mut self, ctx: &Context<'_, impl VolumesApi>) -> Result<(), Error> {
        let ids = self.resize_states.keys().chain(self.termination_states.keys()).map(|id| id.as_str().into());
        let ids = Vec::from_iter(BTreeSet::<VolumeId>::from_iter(ids));
        for ids in ids.chunks(BATCH).take_while(|_| !ctx.deadline_reached()) {
            let volumes = ctx.aws.volumes(ids).await?;
            let attached_to = BTreeSet::from_iter(volumes.iter().flat_map(Volume::instances).cloned());
            let instances = ctx.aws.instances(&Vec::from_iter(attached_to)).await?;
            for id in ids {
                self.observe(ctx, id, volumes.iter().find(|volume| volume.id == *id), &instances).await;
            }
        }
        Ok(())
    }
}
