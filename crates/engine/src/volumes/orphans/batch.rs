//! Takes deferred volumes through the check of CloudTrail to their snapshot or their deletion.
//!
//! The work is done in rounds. A round reserves the limits, reads CloudTrail, reads the volumes again and plans them
//! again. Another round follows while volumes wait for a snapshot and the last round made progress. Nothing sleeps.

use std::rc::Rc;

use futures_util::future::join_all;
use remediator_core::plan::Trigger;
use remediator_core::volumes::orphans::limits::BatchLimits;
use remediator_core::volumes::orphans::observed::{BatchRequest, Pass};
use remediator_core::volumes::orphans::state::OrphanState;

use super::observe::{OrphanTarget, new_target, observe, with_arns};
use super::reconciler::Orphans;
use super::{audit, limits, lock};
use crate::volumes::api::VolumesApi;
use crate::volumes::observe::messages;
use crate::{Caller, Context, Error, reconcile, reconcile_all};

/// About ten seconds at our share of EC2's rate limit. It keeps each reading of CloudTrail close to its writes.
const MAX_SNAPSHOTS_PER_ROUND: usize = 25;

pub(in crate::volumes) async fn process_deferred(
    ctx: &Context<'_, impl VolumesApi>,
    orphans: &Orphans,
    mut targets: Vec<OrphanTarget>,
    trigger: Trigger,
) -> Result<(), Error> {
    if targets.is_empty() {
        return Ok(());
    }
    let lock = match trigger {
        _ if ctx.caller == Caller::DryRun => None,
        Trigger::Sweep => lock::force_acquire(ctx).await,
        Trigger::Event | Trigger::Command => {
            let Some(lock) = lock::try_acquire(ctx).await? else {
                targets.iter().for_each(|target| ctx.report(messages(ctx, &target.observed.id).audit_incomplete()));
                return Ok(());
            };
            let others = ctx.ok_or_report(ready_in_backlog(ctx, orphans, &targets).await).await;
            targets.extend(others.into_iter().flatten());
            Some(lock)
        }
    };
    let processed = run_rounds(ctx, orphans, targets, trigger).await;
    processed.and(lock::release(ctx, lock).await)
}

/// Whether a snapshot's event should leave its volume to a later one. The volumes of one batch share their reads, so
/// while volumes are queued, an event starts a batch only when half of the pending snapshots have ended.
pub(in crate::volumes) async fn is_too_early(ctx: &Context<'_, impl VolumesApi>) -> Result<bool, Error> {
    let Some((record, ended)) = limits::read_backlog(ctx).await? else { return Ok(false) };
    let pending = record.slots.len() - ended.len();
    Ok(pending > ended.len() && pending * 2 > ctx.settings.max_pending_snapshots as usize)
}

/// The other volumes of a backlog that can take their next step. In one batch they share most of their calls.
async fn ready_in_backlog(
    ctx: &Context<'_, impl VolumesApi>,
    orphans: &Orphans,
    batch: &[OrphanTarget],
) -> Result<Vec<OrphanTarget>, Error> {
    let mut ids = limits::take_from_backlog(ctx).await?;
    ids.retain(|id| batch.iter().all(|target| target.observed.id != *id));
    let (states, mut targets) = (join_all(ids.iter().map(|id| ctx.store.get(id.as_str()))).await, Vec::new());
    for (id, state) in ids.into_iter().zip(states) {
        match state {
            Ok(None) => {}
            Ok(stored) => targets.push(new_target(ctx, Trigger::Sweep, id, stored)),
            Err(error) => ctx.report_error(&id.arn(&ctx.scope), error).await,
        }
    }
    observe(ctx, &mut targets).await?;
    Ok(orphans.update_states(ctx, targets).await.deferred)
}

async fn run_rounds(
    ctx: &Context<'_, impl VolumesApi>,
    orphans: &Orphans,
    mut targets: Vec<OrphanTarget>,
    trigger: Trigger,
) -> Result<(), Error> {
    targets
        .sort_by_cached_key(|target| (target.resource.state().map(OrphanState::priority), target.observed.id.clone()));
    loop {
        let Round { queued, has_progress } = run_round(ctx, orphans, targets, trigger).await?;
        if ctx.deadline_reached() || !has_progress || queued.is_empty() {
            reconcile_all(ctx, "orphans", orphans, queued).await;
            return Ok(());
        }
        targets = queued;
    }
}

#[derive(Default)]
struct Round {
    /// The volumes that found no free slot. They have had no outcome yet.
    queued: Vec<OrphanTarget>,
    /// Whether any volume was ready for a write.
    has_progress: bool,
}

async fn run_round(
    ctx: &Context<'_, impl VolumesApi>,
    orphans: &Orphans,
    mut targets: Vec<OrphanTarget>,
    trigger: Trigger,
) -> Result<Round, Error> {
    let needs_audit =
        |target: &OrphanTarget| matches!(target.observed.pass, Pass::Deferred(BatchRequest { needs_audit: true, .. }));
    let must_audit: Vec<_> = targets.iter().map(needs_audit).collect();
    let progress = &orphans.progress;
    progress.reservations.replace(Some(Rc::new(limits::read(ctx, &orphans.rules, &mut targets).await?)));
    let max_snapshots = if progress.is_snapshot_refused.get() { 0 } else { MAX_SNAPSHOTS_PER_ROUND };
    // If this fails, no volume gets a slot, and the deletions still go on.
    let reserved = limits::reserve_slots(ctx, &mut targets, max_snapshots, trigger).await;
    let tokens = ctx.ok_or_report(reserved).await.unwrap_or_default();

    let (mut round, mut ready, mut blocked) = (Round::default(), Vec::new(), Vec::new());
    for (target, must_audit) in targets.into_iter().zip(must_audit) {
        let limits = target.observed.pass.limits();
        let allows_write = limits.is_some_and(BatchLimits::allows_write);
        round.has_progress |= allows_write;
        if limits.is_some_and(BatchLimits::needs_slot) {
            round.queued.push(target);
        } else if allows_write || must_audit {
            ready.push(target);
        } else {
            blocked.push(target);
        }
    }
    let processed = audit_and_reconcile(ctx, orphans, ready).await;
    ctx.for_each_concurrent(with_arns(blocked), async |mut target| reconcile(ctx, orphans, &mut target).await).await;

    let unused = &tokens - &progress.used_tokens.borrow();
    ctx.ok_or_report(limits::release_slots(ctx, &unused).await).await;
    processed.map(|()| round)
}

/// Reads CloudTrail, then the volumes, and plans them again.
async fn audit_and_reconcile(
    ctx: &Context<'_, impl VolumesApi>,
    orphans: &Orphans,
    mut targets: Vec<OrphanTarget>,
) -> Result<(), Error> {
    let request = |target: &OrphanTarget| Some(target.resource.state()?.audit_request(&target.observed.id, ctx.now()));
    let log = Rc::new(audit::read(ctx, &Vec::from_iter(targets.iter().filter_map(request))).await?);
    observe(ctx, &mut targets).await?;
    targets.iter_mut().for_each(|target| target.observed.audit_log = Rc::clone(&log));

    orphans.clusters.expire_for_writes();
    let process = async |mut target| reconcile(ctx, orphans, &mut target).await;
    let is_failing = |target: &OrphanTarget| target.resource.state().is_some_and(OrphanState::is_failing);
    let (retries, others): (Vec<_>, Vec<_>) = targets.into_iter().partition(is_failing);
    // EC2 has separate rate limits for snapshots and deletions, so neither waits for the other.
    let (to_delete, to_snapshot) = others.into_iter().partition(|target| token(target).is_some());
    futures_util::join!(
        ctx.for_each_resumable("deletions", with_arns(to_delete), &process),
        ctx.for_each_resumable("orphans", with_arns(to_snapshot), &process)
    );
    // Each retry writes the record of the daily limit, so concurrent retries would only conflict.
    for retry in with_arns(retries) {
        ctx.for_each_concurrent(vec![retry], &process).await;
    }
    Ok(())
}

fn token(target: &OrphanTarget) -> Option<&str> {
    target.resource.state()?.token()
}
