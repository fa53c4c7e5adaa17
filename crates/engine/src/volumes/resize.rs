//! The reconciler that grows volumes, and its `ModifyVolume` action.

use std::cell::RefCell;

use futures_util::lock::Mutex;
use remediator_core::plan::{Env, Trigger};
use remediator_core::quota::{DailyQuota, QuotaRequest};
use remediator_core::volumes::model::Instance;
use remediator_core::volumes::resize::{self, Grow, Observed, ResizeState};

use super::modify_api::ModifyApi;
use crate::{
    Action, AwsError, Context, Error, Execution, Permit, Planned, Platform, Reconciler, Resource, Stale, Target,
    reconcile,
};

pub(super) type ResizeTarget = Target<Observed, ResizeState>;

/// Reports each size tag of an instance that applies to no volume. Returns true if there is none.
pub(super) async fn check_size_tags(
    ctx: &Context<'_, impl Platform>,
    instance: &Instance,
    trigger: Trigger,
) -> Result<bool, Error> {
    let plan = resize::plan_size_tags(&ctx.scope, instance);
    let are_valid = plan.reports.is_empty();
    Resource::new(instance.id.arn(&ctx.scope), instance.id.as_str(), trigger, None).apply(ctx, plan).await?;
    Ok(are_valid)
}

/// Reads the modifications of all targets in one batch, and reconciles them.
pub(super) async fn reconcile_sizes(
    ctx: &Context<'_, impl ModifyApi>,
    mut targets: Vec<ResizeTarget>,
) -> Result<(), Error> {
    let may_grow = |it: &ResizeTarget| resize::needs_modification(&it.observed.volume, ctx.env(it.resource.trigger));
    let to_read = targets.iter().filter(|target| target.resource.stored.is_some() || may_grow(target));
    let mut latest = ctx.aws.modifications(&Vec::from_iter(to_read.map(|it| it.observed.volume.id.clone()))).await?;
    for Target { observed, .. } in &mut targets {
        observed.latest = latest.remove(&observed.volume.id);
    }
    let (resizes, one_at_a_time) = (Resizes::default(), Mutex::new(()));
    let run = async |mut target: ResizeTarget| {
        // The reservation of a rejected resize is refunded before the next one asks.
        let turn = if may_grow(&target) { Some(one_at_a_time.lock().await) } else { None };
        if turn.is_some() && ctx.deadline_reached() {
            return Err(Error::DeadlineExceeded);
        }
        reconcile(ctx, &resizes, &mut target).await.inspect_err(|_| drop(resizes.quota.take()))
    };
    let targets = targets.into_iter().map(|target| (target.resource.arn.clone(), target));
    ctx.for_each_resumable("resizes", targets.collect(), run).await;
    Ok(())
}

#[derive(Default)]
struct Resizes {
    /// A copy of today's reservations, so that a volume that must wait costs no write.
    quota: RefCell<Option<DailyQuota>>,
}

impl<C: ModifyApi> Reconciler<C> for Resizes {
    type Observed = Observed;
    type State = ResizeState;
    type Lookup = QuotaRequest;
    type Write = Grow;

    fn plan(&self, observed: &Observed, state: Option<&ResizeState>, env: Env<'_>) -> Planned<C, Self> {
        resize::plan(observed, state, env)
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, request: QuotaRequest) -> Result<(), Error> {
        let (QuotaRequest { quota, key, amount, .. }, mut record) = (request, self.quota.take());
        if record.is_none() {
            record = ctx.store.get(&DailyQuota::id(quota.name, ctx.now())).await?.map(|stored| stored.value);
        }
        let mut record = record.unwrap_or_else(|| DailyQuota::new(ctx.now()));
        observed.fits_quota = Some(!record.reserve(quota.limit, &[(key, amount)]).is_empty());
        self.quota.replace(Some(record));
        Ok(())
    }

    async fn refresh(&self, ctx: &Context<'_, C>, it: &mut Observed, _: Option<&ResizeState>) -> Result<(), Error> {
        let volume = ctx.aws.attached_volume(&it.volume.id).await?;
        let latest = ctx.aws.modifications(std::slice::from_ref(&volume.id)).await?.remove(&volume.id);
        *it = Observed { volume, latest, fits_quota: None };
        Ok(())
    }

    fn action(&self, write: Grow) -> Execution<'_, C, ResizeState> {
        Execution::new(self, write)
    }

    fn after_write(&self, _: &mut ResizeTarget) {
        self.quota.take();
    }
}

impl<C: ModifyApi> Action<C, Grow> for Resizes {
    async fn verify(&self, ctx: &Context<'_, C>, grow: &mut Grow, _: bool) -> Result<Option<Stale>, Error> {
        let volume = ctx.aws.attached_volume(&grow.volume).await?;
        let is_needed = resize::is_still_needed(grow, &volume, ctx.env(Trigger::Sweep));
        Ok((!is_needed).then_some(Stale("the volume or a tag changed")))
    }

    async fn call(&self, aws: &C, grow: &Grow, permit: Permit) -> Result<(), AwsError> {
        aws.grow_volume(permit, &grow.volume, grow.spec.to).await
    }
}
