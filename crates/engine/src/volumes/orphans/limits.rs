//! Reads and reserves what the volumes of a batch share: the pause, the daily limit and the pending snapshots.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use remediator_core::ids::VolumeId;
use remediator_core::plan::Trigger;
use remediator_core::quota::DELETES;
use remediator_core::record::SINGLETON_KEY;
use remediator_core::volumes::orphans::limits::{BatchLimits, Slot, Step};
use remediator_core::volumes::orphans::observed::Pass;
use remediator_core::volumes::orphans::pending::{PendingSnapshots, Reservation, original};
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::recycle_bin::{RetentionRules, no_rule, retention_days};

use super::observe::OrphanTarget;
use crate::volumes::api::VolumesApi;
use crate::volumes::observe::snapshots_by_token;
use crate::volumes::recycle_bin_api::or_refusal;
use crate::{Caller, Context, Error, Gate, Platform, Quota, Reservations};

const RULE_SUBJECT: &str = "recycle-bin";

pub(super) fn daily_quota(ctx: &Context<'_, impl Platform>) -> Quota {
    Quota { name: DELETES, limit: ctx.settings.max_deletes_per_day }
}

/// The next step of each volume whose grace period is over.
async fn next_steps(ctx: &Context<'_, impl VolumesApi>, targets: &[OrphanTarget]) -> Result<Vec<Option<Step>>, Error> {
    let graces = || {
        let grace = |target: &'_ OrphanTarget| target.resource.state()?.grace_period.clone();
        targets.iter().map(move |target| grace(target).filter(|_| target.observed.pass.is_due()))
    };
    let tokens: Vec<_> = graces().filter_map(|grace| grace?.token().map(str::to_owned)).collect();
    let (read_at, snapshots) = (ctx.now(), snapshots_by_token(ctx, &tokens).await?);
    let steps = targets.iter().zip(graces()).map(|(target, grace)| {
        let grace = grace?;
        let snapshot = grace.token().and_then(|token| original(&snapshots, token, &target.observed.id));
        Some(Step::next(&grace, snapshot, read_at))
    });
    Ok(steps.collect())
}

/// Sets each target's limits. The targets reserve the daily limit in their order. No slot is reserved yet.
pub(super) async fn read(
    ctx: &Context<'_, impl VolumesApi>,
    rules: &OnceCell<RetentionRules>,
    targets: &mut [OrphanTarget],
) -> Result<Reservations, Error> {
    let is_paused = matches!(ctx.gate().await?, Gate::Paused(_));
    let steps = next_steps(ctx, targets).await?;
    let needs_rule = ctx.settings.recycle_bin_days > 0 && !is_paused && steps.iter().any(Option::is_some);
    if needs_rule && rules.get().is_none() {
        let read = or_refusal(ctx.aws.retention_rules().await)?;
        rules.get_or_init(|| read);
    }
    let recycle_bin_days = |target: &OrphanTarget| {
        let volume = target.observed.volume.as_ref().filter(|_| target.observed.pass.is_due());
        rules.get().zip(volume).map(|(rules, volume)| retention_days(rules, &volume.tags)).transpose()
    };
    match targets.iter().find_map(|target| recycle_bin_days(target).err()) {
        _ if ctx.caller == Caller::DryRun => {}
        Some(cause) => drop(ctx.notify(no_rule(ctx.scope.account_arn(), &ctx.scope, &cause), RULE_SUBJECT, "").await?),
        None if needs_rule => ctx.resolve_notice(&ctx.scope.account_arn(), RULE_SUBJECT).await?,
        None => {}
    }
    let is_failing = |target: &OrphanTarget| target.resource.state().is_some_and(OrphanState::is_failing);
    let reserves = |(target, step): &(&OrphanTarget, &Option<Step>)| {
        !is_paused
            && !is_failing(target)
            && recycle_bin_days(target).is_ok()
            && step.as_ref().is_some_and(|step| step.needs_reservation(ctx.now()))
    };
    let mut reserving: Vec<_> = targets.iter().zip(&steps).filter(reserves).map(|(target, _)| target).collect();
    // A volume whose CloudTrail history can never be read must not take the limit from the others on every day.
    reserving.sort_by_key(|target| target.resource.state().is_some_and(|it| it.audit_incomplete_since.is_some()));
    let requests: Vec<_> = reserving.into_iter().map(|target| (target.resource.key.clone(), 1)).collect();
    let reservations = ctx.reserve_for_batch(daily_quota(ctx), &requests).await?;
    // The refund comes second, so that another account can use it before this account's next snapshot fails too.
    for (target, step) in targets.iter().zip(&steps) {
        if matches!(step, Some(Step::SnapshotFailed { .. })) {
            ctx.ok_or_report(ctx.refund_to_organization(daily_quota(ctx), &target.resource.key).await).await;
        }
    }
    for (target, step) in targets.iter_mut().zip(steps) {
        let is_within_quota = is_failing(target) || reservations.holds(ctx, &target.resource.key);
        let recycle_bin_days = recycle_bin_days(target);
        let limits =
            |step| BatchLimits { step, is_paused, recycle_bin_days, is_within_quota, slot: Slot::Unavailable(None) };
        target.observed.pass = Pass::InBatch(step.map(limits));
    }
    Ok(reservations)
}

/// Reserves slots for up to `max_count` of the targets that need one, in order, and returns the new tokens.
pub(super) async fn reserve_slots(
    ctx: &Context<'_, impl VolumesApi>,
    targets: &mut [OrphanTarget],
    max_count: usize,
    trigger: Trigger,
) -> Result<BTreeSet<String>, Error> {
    let needs_slot = |target: &OrphanTarget| target.observed.pass.limits().is_some_and(BatchLimits::needs_slot);
    let volumes: Vec<_> = targets.iter().filter(|it| needs_slot(it)).map(|it| it.observed.id.clone()).collect();
    if volumes.is_empty() {
        return Ok(BTreeSet::new());
    }
    let limit = ctx.settings.max_pending_snapshots;
    // A snapshot that an earlier release created has no slot yet.
    let pending: Vec<_> = targets.iter().filter_map(pending_snapshot).collect();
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
    for (target, slot) in targets.iter_mut().filter(|target| needs_slot(target)).zip(slots) {
        if let Slot::Reserved(token) = &slot {
            tokens.insert(token.clone());
        }
        if let Pass::InBatch(Some(limits)) = &mut target.observed.pass {
            limits.slot = slot;
        }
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

fn pending_snapshot(target: &OrphanTarget) -> Option<(String, Reservation)> {
    let grace = target.resource.state()?.grace_period.as_ref()?;
    let is_pending = matches!(target.observed.pass.limits()?.step, Step::AwaitSnapshot { .. });
    let reservation = Reservation { volume: target.observed.id.clone(), lease: grace.lease().filter(|_| is_pending)? };
    Some((grace.token()?.to_owned(), reservation))
}
