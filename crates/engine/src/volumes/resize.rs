//! The reconciler that modifies volumes, its `ModifyVolume` action, and its undo.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::lock::Mutex;
use remediator_core::change::Change;
use remediator_core::ids::VolumeId;
use remediator_core::plan::{Env, Trigger};
use remediator_core::prices::PriceList;
use remediator_core::quota::{DailyQuota, QuotaRequest};
use remediator_core::volumes::model::Instance;
use remediator_core::volumes::resize::{self, Lookup, Modify, Observed, ResizeSpec, ResizeState};

use super::filesystem::Filesystems;
use super::modify_api::ModifyApi;
use crate::runtime::store::decode_payload;
use crate::{
    Action, AwsError, Context, Error, Execution, Permit, Planned, Platform, Reconciler, Resource, Stale, Target,
    reconcile,
};

pub(super) type ResizeTarget = Target<Observed, ResizeState>;

/// Reports each tag of an instance that is invalid or applies to no volume. Returns true if there is none.
pub(super) async fn check_device_tags(
    ctx: &Context<'_, impl Platform>,
    instance: &Instance,
    trigger: Trigger,
) -> Result<bool, Error> {
    let plan = resize::plan_device_tags(&ctx.scope, instance);
    let are_valid = plan.reports.is_empty();
    Resource::new(instance.id.arn(&ctx.scope), instance.id.as_str(), trigger, None).apply(ctx, plan).await?;
    Ok(are_valid)
}

/// Reads the modifications of all targets in one batch, and reconciles them.
pub(super) async fn reconcile_sizes(
    ctx: &Context<'_, impl ModifyApi>,
    mut targets: Vec<ResizeTarget>,
) -> Result<(), Error> {
    let env = |it: &ResizeTarget| ctx.env(it.resource.trigger);
    let to_read = targets
        .iter()
        .filter(|it| resize::needs_latest_modification(&it.observed.volume, it.resource.state(), env(it)));
    let mut latest = ctx.aws.modifications(&Vec::from_iter(to_read.map(|it| it.observed.volume.id.clone()))).await?;
    for Target { observed, .. } in &mut targets {
        observed.latest = latest.remove(&observed.volume.id);
    }
    let (resizes, one_at_a_time) = (Resizes::default(), Mutex::new(()));
    let run = async |mut target: ResizeTarget| {
        // The reservation of a rejected resize is refunded before the next one asks.
        let may_start = resize::needs_modification(&target.observed.volume, target.resource.state(), env(&target));
        let turn = if may_start { Some(one_at_a_time.lock().await) } else { None };
        if turn.is_some() && ctx.deadline_reached() {
            return Err(Error::DeadlineExceeded);
        }
        let modified = reconcile(ctx, &resizes, &mut target).await.inspect_err(|_| drop(resizes.quotas.take()));
        drop(turn);
        // A modification that cannot start does not stop the file system of the last one.
        let mut target = Target { resource: target.resource, observed: (target.observed.volume, None) };
        modified.and(reconcile(ctx, &Filesystems, &mut target).await)
    };
    let targets = targets.into_iter().map(|target| (target.resource.arn.clone(), target));
    ctx.for_each_resumable("resizes", targets.collect(), run).await;
    Ok(())
}

pub(super) async fn undo_modification(
    ctx: &Context<'_, impl ModifyApi>,
    id: &VolumeId,
    change: &Change,
) -> Result<(), Error> {
    let resizes =
        Resizes { undo: Some((change.clone(), decode_payload(change, &change.after)?)), ..Resizes::default() };
    let resource = Resource::new(&change.resource, id.as_str(), Trigger::Event, ctx.store.get(id.as_str()).await?);
    reconcile(ctx, &resizes, &mut Target { resource, observed: observe(ctx, id).await? }).await
}

async fn observe(ctx: &Context<'_, impl ModifyApi>, id: &VolumeId) -> Result<Observed, Error> {
    let volume = ctx.aws.attached_volume(id).await?;
    Ok(Observed::new(volume, ctx.aws.modifications(std::slice::from_ref(id)).await?.remove(id)))
}

#[derive(Default)]
struct Resizes {
    /// A change to reverse, in place of applying the tags.
    undo: Option<(Change, ResizeSpec)>,
    /// A copy of today's reservations under each limit, so that a volume that must wait costs no write.
    quotas: RefCell<BTreeMap<&'static str, DailyQuota>>,
    prices: RefCell<Option<Rc<PriceList>>>,
}

impl Resizes {
    async fn fits(&self, ctx: &Context<'_, impl Platform>, requests: Vec<QuotaRequest>) -> Result<bool, Error> {
        let mut reserved = Vec::new();
        for QuotaRequest { quota, key, amount, .. } in requests {
            let mut record = self.quotas.borrow().get(quota.name).cloned();
            if record.is_none() {
                record = ctx.store.get(&DailyQuota::id(quota.name, ctx.now())).await?.map(|stored| stored.value);
            }
            let mut record = record.unwrap_or_else(|| DailyQuota::new(ctx.now()));
            self.quotas.borrow_mut().insert(quota.name, record.clone());
            if record.reserve(quota.limit, &[(key, amount)]).is_empty() {
                return Ok(false);
            }
            reserved.push((quota.name, record));
        }
        self.quotas.borrow_mut().extend(reserved);
        Ok(true)
    }
}

impl<C: ModifyApi> Reconciler<C> for Resizes {
    type Observed = Observed;
    type State = ResizeState;
    type Lookup = Lookup;
    type Write = Modify;

    fn plan(&self, observed: &Observed, state: Option<&ResizeState>, env: Env<'_>) -> Planned<C, Self> {
        match &self.undo {
            Some((change, made)) => resize::plan_undo(observed, state, (change, made), env),
            None => resize::plan(observed, state, env),
        }
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, what: Lookup) -> Result<(), Error> {
        match what {
            Lookup::Quotas(requests) => observed.fits_quotas = Some(self.fits(ctx, requests).await?),
            Lookup::Prices => {
                if self.prices.borrow().is_none() {
                    self.prices.replace(Some(Rc::new(ctx.aws.storage_prices().await)));
                }
                observed.prices.clone_from(&self.prices.borrow());
            }
        }
        Ok(())
    }

    async fn refresh(&self, ctx: &Context<'_, C>, it: &mut Observed, _: Option<&ResizeState>) -> Result<(), Error> {
        *it = observe(ctx, &it.volume.id).await?;
        Ok(())
    }

    fn action(&self, write: Modify) -> Execution<'_, C, ResizeState> {
        Execution::new(self, write)
    }

    fn after_write(&self, _: &mut ResizeTarget) {
        self.quotas.take();
    }
}

impl<C: ModifyApi> Action<C, Modify> for Resizes {
    async fn verify(&self, ctx: &Context<'_, C>, modify: &mut Modify, _: bool) -> Result<Option<Stale>, Error> {
        let volume = ctx.aws.attached_volume(&modify.volume).await?;
        let is_needed = resize::is_still_needed(modify, &volume, ctx.env(Trigger::Sweep));
        Ok((!is_needed).then_some(Stale("the volume or a tag changed")))
    }

    async fn call(&self, aws: &C, modify: &Modify, permit: Permit) -> Result<(), AwsError> {
        aws.modify_volume(permit, &modify.volume, &modify.spec).await
    }
}
