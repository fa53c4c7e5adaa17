//! Decides which queued notices are sent now, so that many similar events do not send one message each.
//!
//! An event publishes a routine notice only if no notice with that reason was published during the last sweep
//! interval. Otherwise the notice stays queued, and the next sweep publishes all such notices as one digest. The steps
//! of a cleanup also wait for the rest of their batch.

use std::collections::{BTreeMap, BTreeSet};

use remediator_core::notice::gathering::{DELETIONS_INTERVAL, Gathered};
use remediator_core::notice::volume_row::VolumeEvent;
use remediator_core::notice::{LastPublished, MAX_DETAILED_VOLUMES, QueuedOutcome};
use remediator_core::prices;
use remediator_core::reason::Status;
use remediator_core::time::days;
use remediator_core::volumes::reason::VOLUME_DELETED;

use super::context::{Caller, Context};
use super::outbox::{Outbox, Pending, entries};
use super::platform::Platform;

/// The notices to send now, and those that wait.
pub(super) async fn split_due(
    ctx: &Context<'_, impl Platform>,
    pending: Vec<Pending>,
    outbox: &Outbox,
    is_event: bool,
) -> (Vec<Pending>, Vec<Pending>) {
    if !matches!(ctx.caller, Caller::Lambda { .. }) {
        return (pending, Vec::new());
    }
    let ready = if is_event { BTreeSet::new() } else { ready_kinds(ctx, &entries(&pending), outbox).await };
    // The wait for the next sweep would be a large part of a short grace period.
    let announcements_wait = is_event && outbox.is_tag_event && ctx.settings.grace >= days(1);
    let waits = |entry: &QueuedOutcome| match entry.row().map(|row| &row.event) {
        Some(VolumeEvent::GracePeriodStarts { .. } | VolumeEvent::DeletionPlanned) => announcements_wait,
        _ => Gathered::of(entry, ctx.now()).is_some_and(|kind| !ready.contains(&kind)),
    };
    let (mut later, mut due): (Vec<_>, Vec<_>) =
        pending.into_iter().partition(|(_, stored)| stored.value.unsent.iter().all(waits));
    let is_routine = |entry: &&QueuedOutcome| is_event || Gathered::of(entry, ctx.now()).is_none();
    if !is_due(ctx, &Vec::from_iter(entries(&due).into_iter().filter(is_routine)), is_event).await {
        later.append(&mut due);
    }
    (due, later)
}

/// The gathered kinds that this sweep sends.
async fn ready_kinds(
    ctx: &Context<'_, impl Platform>,
    notices: &[&QueuedOutcome],
    outbox: &Outbox,
) -> BTreeSet<Gathered> {
    let now = ctx.now();
    let ready = notices.iter().filter_map(|entry| {
        let kind = Gathered::of(entry, now)?;
        let has_waited = entry.queued_at.is_none_or(|at| at + kind.longest_wait() <= now);
        (has_waited || !outbox.expected.contains(&kind)).then_some(kind)
    });
    let mut ready: BTreeSet<_> = ready.collect();
    // If the record cannot be read, they are sent.
    if ready.contains(&Gathered::Deletions)
        && let Ok(Some(last)) = ctx.store.get::<LastPublished>(VOLUME_DELETED.code).await
        && now < last.value.at + DELETIONS_INTERVAL
    {
        ready.remove(&Gathered::Deletions);
    }
    ready
}

/// Records that the day's message about deletions was sent, unless a part of it did not fit.
pub(super) async fn record_deletions(
    ctx: &Context<'_, impl Platform>,
    sent: &[&QueuedOutcome],
    overflow: &[&QueuedOutcome],
) {
    let is_deletion = |entry: &&QueuedOutcome| Gathered::of(entry, ctx.now()) == Some(Gathered::Deletions);
    if sent.iter().any(is_deletion)
        && !overflow.iter().any(is_deletion)
        && let Err(error) = ctx.store.overwrite(VOLUME_DELETED.code, LastPublished { at: ctx.now() }).await
    {
        tracing::warn!(%error, "the time of the message about deletions was not recorded");
    }
}

/// Whether these notices are published now. If the record cannot be written, they are.
async fn is_due(ctx: &Context<'_, impl Platform>, notices: &[&QueuedOutcome], is_event: bool) -> bool {
    let mut is_due = !is_event || notices.iter().any(|notice| notice.status >= Status::NeedsPerson);
    let mut counts = BTreeMap::<_, usize>::new();
    for notice in notices.iter().filter(|notice| notice.status < Status::NeedsPerson) {
        *counts.entry(notice.reason.as_str()).or_default() += 1;
    }
    let (now, interval) = (ctx.now(), ctx.job.spec().sweep_interval);
    // A sweep's own digest also counts, since the events of the same batch follow it.
    for (reason, _) in counts.into_iter().filter(|(_, count)| is_event || *count > 1) {
        let mut is_first = false;
        let record = |last: Option<&LastPublished>| {
            is_first = last.is_none_or(|last| last.at + interval <= now);
            is_first.then_some(LastPublished { at: now })
        };
        is_due |= ctx.store.update(reason, record).await.is_err() || is_first;
    }
    is_due
}

/// Adds the cost of each volume, if there are enough volumes for a table.
pub(super) async fn add_prices<'n>(
    ctx: &Context<'_, impl Platform>,
    notices: impl Iterator<Item = &'n mut QueuedOutcome>,
) {
    let rows = notices.filter_map(|notice| notice.volume_row.as_deref_mut());
    let rows: Vec<_> = rows.filter(|row| row.spec.is_some()).collect();
    if rows.len() <= MAX_DETAILED_VOLUMES {
        return;
    }
    let list = ctx.aws.storage_prices().await;
    let basis = prices::basis([(&ctx.scope.region, &list)]);
    for row in rows {
        row.monthly_cents = row.spec.clone().and_then(|spec| list.monthly_cents(&spec.into()));
        row.note = Some(row.note.take().map_or_else(|| basis.clone(), |note| format!("{note}\n{basis}")));
    }
}
