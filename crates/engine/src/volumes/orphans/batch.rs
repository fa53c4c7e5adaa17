//! Takes deferred volumes through the check of CloudTrail to their snapshot or their deletion.
//!
//! The work is done in rounds. A round reserves the limits, reads CloudTrail, tracks the volumes again and cleans up
//! those that are still due. Another round follows while volumes wait for a snapshot and the last round made progress. Nothing sleeps.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use futures_util::future::join_all;
use remediator_core::ids::VolumeId;
use remediator_core::plan::Trigger;
use remediator_core::volumes::orphans::limits::BatchLimits;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::recycle_bin::RetentionRules;

use super::cleanup::Cleanup;
use super::observe::{new_target, observe, read_again};
use super::tracking::{BatchItem, Orphans};
use super::{audit, limits, lock};
use crate::volumes::api::VolumesApi;
use crate::volumes::observe::messages;
use crate::{Caller, Context, Error, Target, reconcile};

/// About ten seconds at our share of EC2's rate limit. It keeps each reading of CloudTrail close to its writes.
const MAX_SNAPSHOTS_PER_ROUND: usize = 25;

pub(in crate::volumes) async fn process_deferred(
    ctx: &Context<'_, impl VolumesApi>,
    orphans: &Orphans,
    mut items: Vec<BatchItem>,
    trigger: Trigger,
) -> Result<(), Error> {
    if items.is_empty() {
        return Ok(());
    }
    let lock = match trigger {
        _ if ctx.caller == Caller::DryRun => None,
        Trigger::Sweep => lock::force_acquire(ctx).await,
        Trigger::Event | Trigger::Command => {
            let Some(lock) = lock::try_acquire(ctx).await? else {
                items.iter().for_each(|item| ctx.report(messages(ctx, &item.target.observed.id).audit_incomplete()));
                return Ok(());
            };
            let others = ctx.ok_or_report(ready_in_backlog(ctx, orphans, &items).await).await;
            items.extend(others.into_iter().flatten());
            Some(lock)
        }
    };
    let batch = Batch { ctx, orphans, cleanup: Cleanup::new(&orphans.clusters), rules: OnceCell::new(), trigger };
    let processed = batch.run(items).await;
    processed.and(lock::release(ctx, lock).await)
}

/// Whether a snapshot's event should leave its volume to a later one. The volumes of one batch share their reads, so
/// while volumes are queued, an event starts a batch only when a third of the pending snapshots have ended.
///
/// A later batch finds a volume by its slot, so one whose slot was already given to another does not wait.
pub(in crate::volumes) async fn is_too_early(
    ctx: &Context<'_, impl VolumesApi>,
    volumes: &BTreeSet<VolumeId>,
) -> Result<bool, Error> {
    let Some((record, ended)) = limits::read_backlog(ctx).await? else { return Ok(false) };
    let pending = record.slots.len() - ended.len();
    let has_slot = record.slots.values().any(|slot| volumes.contains(&slot.volume));
    Ok(has_slot && pending * 3 > 2 * record.slots.len().max(ctx.settings.max_pending_snapshots as usize))
}

/// The other volumes of a backlog that can take their next step. In one batch they share most of their calls.
async fn ready_in_backlog(
    ctx: &Context<'_, impl VolumesApi>,
    orphans: &Orphans,
    batch: &[BatchItem],
) -> Result<Vec<BatchItem>, Error> {
    let mut ids = limits::take_from_backlog(ctx).await?;
    ids.retain(|id| batch.iter().all(|item| item.target.observed.id != *id));
    let (states, mut targets) = (join_all(ids.iter().map(|id| ctx.store.get(id.as_str()))).await, Vec::new());
    for (id, state) in ids.into_iter().zip(states) {
        match state {
            Ok(None) => {}
            Ok(stored) => targets.push(new_target(ctx, Trigger::Sweep, id, stored)),
            Err(error) => ctx.report_error(&id.arn(&ctx.scope), error).await,
        }
    }
    observe(ctx, &mut targets).await?;
    Ok(orphans.track_all(ctx, targets).await.deferred)
}

struct Batch<'a, 'c, C> {
    ctx: &'a Context<'c, C>,
    orphans: &'a Orphans,
    cleanup: Cleanup<'a>,
    rules: OnceCell<RetentionRules>,
    trigger: Trigger,
}

impl<C: VolumesApi> Batch<'_, '_, C> {
    async fn run(&self, mut items: Vec<BatchItem>) -> Result<(), Error> {
        items.sort_by_cached_key(|item| (state(item).map(OrphanState::priority), item.target.observed.id.clone()));
        loop {
            let (queued, has_progress) = self.run_round(items).await?;
            if self.ctx.deadline_reached() || !has_progress || queued.is_empty() {
                self.ctx.for_each_resumable("orphans", with_arns(queued), async |item| self.clean_up(item).await).await;
                return Ok(());
            }
            items = queued;
        }
    }

    /// Returns the volumes that found no free slot and have had no outcome, and whether any was ready for a write.
    async fn run_round(&self, mut items: Vec<BatchItem>) -> Result<(Vec<BatchItem>, bool), Error> {
        let ctx = self.ctx;
        limits::read(ctx, &self.rules, &mut items).await?;
        let max_snapshots = if self.cleanup.is_snapshot_refused.get() { 0 } else { MAX_SNAPSHOTS_PER_ROUND };
        // If this fails, no volume gets a slot, and the deletions still go on.
        let reserved = limits::reserve_slots(ctx, &mut items, max_snapshots, self.trigger).await;
        let mut tokens = ctx.ok_or_report(reserved).await.unwrap_or_default();

        let allows_write = |item: &BatchItem| item.limits.as_ref().is_some_and(BatchLimits::allows_write);
        let has_progress = items.iter().any(allows_write);
        let (queued, others): (Vec<_>, Vec<_>) = items.into_iter().partition(limits::needs_slot);
        let (ready, blocked) = others.into_iter().partition(|item| allows_write(item) || item.deferred.needs_audit);
        let processed = self.audit_and_clean_up(ready).await;
        ctx.for_each_concurrent(with_arns(blocked), async |item| self.clean_up(item).await).await;

        tokens.retain(|token| !self.cleanup.started.borrow().contains_key(token));
        ctx.ok_or_report(limits::release_slots(ctx, &tokens).await).await;
        processed.map(|()| (queued, has_progress))
    }

    /// Reads CloudTrail, and then the volumes again.
    async fn audit_and_clean_up(&self, mut items: Vec<BatchItem>) -> Result<(), Error> {
        let ctx = self.ctx;
        let request = |item: &BatchItem| Some(state(item)?.audit_request(&item.target.observed.id, ctx.now()));
        let log = Rc::new(audit::read(ctx, &Vec::from_iter(items.iter().filter_map(request))).await?);
        observe(ctx, &mut Vec::from_iter(items.iter_mut().map(|item| &mut item.target))).await?;

        self.orphans.clusters.expire_for_writes();
        let process = async |mut item: BatchItem| {
            let observed = &mut item.target.observed;
            (observed.audit_window, observed.has_batch) = (log.windows.get(&observed.id).copied(), false);
            observed.audit_log = Rc::clone(&log);
            match self.orphans.track(ctx, &mut item.target).await? {
                Some(deferred) => self.clean_up(BatchItem { deferred, ..item }).await,
                None => Ok(()),
            }
        };
        let (retries, others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| state(item).is_some_and(OrphanState::is_failing));
        // EC2 has separate rate limits for snapshots and deletions, so neither waits for the other.
        let (to_delete, to_snapshot) =
            others.into_iter().partition(|it| state(it).and_then(OrphanState::token).is_some());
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

    /// If the evidence no longer applies, the volume is only tracked, and a later batch cleans it up.
    async fn clean_up(&self, BatchItem { target, deferred, limits }: BatchItem) -> Result<(), Error> {
        let Target { resource, mut observed } = target;
        let mut due = Target { resource, observed: deferred.due.zip(limits) };
        reconcile(self.ctx, &self.cleanup, &mut due).await?;
        if due.observed.is_some() {
            return Ok(());
        }
        observed.has_batch = false;
        read_again(self.ctx, &mut observed, due.resource.state()).await?;
        self.orphans.track(self.ctx, &mut Target { resource: due.resource, observed }).await.map(drop)
    }
}

fn state(item: &BatchItem) -> Option<&OrphanState> {
    item.target.resource.state()
}

fn with_arns(items: Vec<BatchItem>) -> Vec<(String, BatchItem)> {
    items.into_iter().map(|item| (item.target.resource.arn.clone(), item)).collect()
}
