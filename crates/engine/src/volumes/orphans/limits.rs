//! Reads and reserves what the volumes of a batch share: the pause, the daily limit and the pending snapshots.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use remediator_core::ids::VolumeId;
use remediator_core::plan::Trigger;
use remediator_core::quota::Quota;
use remediator_core::record::SINGLETON_KEY;
use remediator_core::volumes::orphans::limits::{BatchLimits, CleanupStep, Slot};
use remediator_core::volumes::orphans::pending::{PendingSnapshots, Reservation, original};
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::recycle_bin::{RetentionRules, no_rule, retention_days};

use super::tracking::BatchItem;
use crate::volumes::api::VolumesApi;
use crate::volumes::observe::snapshots_by_token;
use crate::volumes::recycle_bin_api::or_refusal;
use crate::{Caller, Context, Error, Gate, Platform};

const RULE_SUBJECT: &str = "recycle-bin";

/// The next step of each volume whose grace period is over.
async fn next_steps(
    ctx: &Context<'_, impl VolumesApi>,
    items: &[BatchItem],
) -> Result<Vec<Option<CleanupStep>>, Error> {
    let graces = || items.iter().map(|item| item.deferred.due.as_ref()?.state.grace_period.as_ref());
    let tokens: Vec<_> = graces().filter_map(|grace| grace?.token().map(str::to_owned)).collect();
    let (read_at, snapshots) = (ctx.now(), snapshots_by_token(ctx, &tokens).await?);
    let steps = items.iter().zip(graces()).map(|(item, grace)| {
        let snapshot = grace?.token().and_then(|token| original(&snapshots, token, &item.target.observed.id));
        Some(CleanupStep::next(grace?, snapshot, read_at))
    });
    Ok(steps.collect())
}

/// Sets each item's limits. The items reserve the daily limit in their order. No slot is reserved yet.
pub(super) async fn read(
    ctx: &Context<'_, impl VolumesApi>,
    rules: &OnceCell<RetentionRules>,
    items: &mut [BatchItem],
) -> Result<(), Error> {
    let (gate, quota) = (ctx.gate().await?, Quota::deletes(&ctx.settings));
    let (is_paused, steps) = (matches!(gate, Gate::Paused(_)), next_steps(ctx, items).await?);
    let needs_rule = ctx.settings.recycle_bin_days > 0 && !is_paused && steps.iter().any(Option::is_some);
    if needs_rule && rules.get().is_none() {
        let read = or_refusal(ctx.aws.retention_rules().await)?;
        rules.get_or_init(|| read);
    }
    let recycle_bin_days = |item: &BatchItem| {
        let volume = item.target.observed.volume.as_ref().filter(|_| item.deferred.due.is_some());
        rules.get().zip(volume).map(|(rules, volume)| retention_days(rules, &volume.tags)).transpose()
    };
    match items.iter().find_map(|item| recycle_bin_days(item).err()) {
        _ if ctx.caller == Caller::DryRun => {}
        Some(cause) => drop(ctx.notify(no_rule(ctx.scope.account_arn(), &ctx.scope, &cause), RULE_SUBJECT, "").await?),
        None if needs_rule => ctx.resolve_notice(&ctx.scope.account_arn(), RULE_SUBJECT).await?,
        None => {}
    }
    let is_failing = |item: &BatchItem| item.target.resource.state().is_some_and(OrphanState::is_failing);
    let reserves = |(item, step): &(&BatchItem, &Option<CleanupStep>)| {
        !is_paused
            && !is_failing(item)
            && recycle_bin_days(item).is_ok()
            && step.as_ref().is_some_and(|step| step.needs_reservation(ctx.now()))
    };
    let mut reserving: Vec<_> = items.iter().zip(&steps).filter(reserves).map(|(it, _)| &it.target.resource).collect();
    // A volume whose CloudTrail history can never be read must not take the limit from the others on every day.
    reserving.sort_by_key(|resource| resource.state().is_some_and(|it| it.audit_incomplete_since.is_some()));
    let requests: Vec<_> = reserving.into_iter().map(|resource| (resource.key.clone(), 1)).collect();
    let reservations = Rc::new(ctx.reserve_for_batch(quota, &requests).await?);
    for (item, step) in items.iter_mut().zip(steps) {
        let key = &item.target.resource.key;
        // The refund comes second, so that another account can use it before this account's next snapshot fails too.
        if matches!(step, Some(CleanupStep::SnapshotFailed { .. })) {
            ctx.ok_or_report(ctx.refund_to_organization(quota, key).await).await;
        }
        item.limits = step.map(|step| BatchLimits {
            step,
            gate: gate.clone(),
            recycle_bin_days: recycle_bin_days(item),
            reached_limit: reservations.refusal(key, ctx.now()).filter(|_| !is_failing(item)),
            reserved: (reservations.is_final && !is_failing(item)).then(|| Rc::clone(&reservations)),
            slot: Slot::Unavailable(None),
        });
    }
    Ok(())
}

pub(super) fn needs_slot(item: &BatchItem) -> bool {
    item.limits.as_ref().is_some_and(BatchLimits::needs_slot)
}

/// Reserves slots for up to `max_count` of the items that need one, in order, and returns the new tokens.
pub(super) async fn reserve_slots(
    ctx: &Context<'_, impl VolumesApi>,
    items: &mut [BatchItem],
    max_count: usize,
    trigger: Trigger,
) -> Result<BTreeSet<String>, Error> {
    let volumes: Vec<_> = items.iter().filter(|it| needs_slot(it)).map(|it| it.target.observed.id.clone()).collect();
    if volumes.is_empty() {
        return Ok(BTreeSet::new());
    }
    let limit = ctx.settings.max_pending_snapshots;
    // A snapshot that an earlier release created has no slot yet.
    let pending: Vec<_> = items.iter().filter_map(pending_snapshot).collect();
    let last = ctx.store.get::<PendingSnapshots>(SINGLETON_KEY).await?.map(|stored| stored.value).unwrap_or_default();
    let ended = match last.free_slots(limit) < volumes.len() + pending.len() {
        true => ended_snapshots(ctx, &last).await?,
        false => BTreeSet::new(),
    };
    let mut slots = Vec::new();
    let reserve = |last: Option<&PendingSnapshots>| {
        let mut record = last.cloned().unwrap_or_default();
        record.slots.extend(pending.iter().cloned());
        record.release(&ended);
        if trigger == Trigger::Sweep {
            record.queue.clear();
        }
        slots = record.reserve(&volumes, limit, max_count, (ctx.lease(), fastrand::u64(..)), ctx.now());
        Some(record).filter(|record| last != Some(record))
    };
    ctx.store.update(SINGLETON_KEY, reserve).await?;

    let mut tokens = BTreeSet::new();
    let waiting = items.iter_mut().filter_map(|item| item.limits.as_mut()).filter(|limits| limits.needs_slot());
    for (limits, slot) in waiting.zip(slots) {
        if let Slot::Reserved(token) = &slot {
            tokens.insert(token.clone());
        }
        limits.slot = slot;
    }
    Ok(tokens)
}

/// Frees slots that were reserved and not used.
pub(super) async fn release_slots(ctx: &Context<'_, impl Platform>, tokens: &BTreeSet<String>) -> Result<(), Error> {
    if tokens.is_empty() {
        return Ok(());
    }
    let release = |last: Option<&PendingSnapshots>| {
        let mut record = last?.clone();
        record.release(tokens);
        Some(record)
    };
    ctx.store.update(SINGLETON_KEY, release).await.map(drop)
}

/// While volumes are queued: the record, and the tokens of the snapshots that have ended.
pub(super) async fn read_backlog(
    ctx: &Context<'_, impl VolumesApi>,
) -> Result<Option<(PendingSnapshots, BTreeSet<String>)>, Error> {
    let record = ctx.store.get::<PendingSnapshots>(SINGLETON_KEY).await?.map(|stored| stored.value);
    let Some(record) = record.filter(|record| !record.queue.is_empty()) else { return Ok(None) };
    let ended = ended_snapshots(ctx, &record).await?;
    Ok(Some((record, ended)))
}

/// While volumes are queued: the volumes whose snapshots have ended, and one from the queue for each free slot.
/// If those from the queue are not started, a sweep queues them again.
pub(super) async fn take_from_backlog(ctx: &Context<'_, impl VolumesApi>) -> Result<BTreeSet<VolumeId>, Error> {
    let Some((last, ended)) = read_backlog(ctx).await? else { return Ok(BTreeSet::new()) };
    let mut taken = Vec::new();
    let take = |last: Option<&PendingSnapshots>| {
        let mut record = last?.clone();
        record.release(&ended);
        let count = record.free_slots(ctx.settings.max_pending_snapshots).min(record.queue.len());
        taken = record.queue.drain(..count).collect();
        (count > 0).then_some(record)
    };
    ctx.store.update(SINGLETON_KEY, take).await?;
    let slots = last.slots.into_iter().filter(|(token, _)| ended.contains(token));
    Ok(slots.map(|(_, slot)| slot.volume).chain(taken).collect())
}

async fn ended_snapshots(
    ctx: &Context<'_, impl VolumesApi>,
    record: &PendingSnapshots,
) -> Result<BTreeSet<String>, Error> {
    let (read_at, tokens) = (ctx.now(), Vec::from_iter(record.slots.keys().cloned()));
    Ok(record.ended(&snapshots_by_token(ctx, &tokens).await?, read_at))
}

fn pending_snapshot(BatchItem { target, limits, .. }: &BatchItem) -> Option<(String, Reservation)> {
    let grace = target.resource.state()?.grace_period.as_ref()?;
    let is_pending = matches!(limits.as_ref()?.step, CleanupStep::AwaitSnapshot { .. });
    let reservation = Reservation { volume: target.observed.id.clone(), lease: grace.lease().filter(|_| is_pending)? };
    Some((grace.token()?.to_owned(), reservation))
}
