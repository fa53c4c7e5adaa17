//! Keeps many similar events from sending one message each.
//!
//! An event publishes a routine notice only if no notice with that reason was published during the last sweep
//! interval. Otherwise the notice stays queued, and the next sweep publishes all such notices as one digest.

use std::collections::BTreeMap;

use remediator_core::notice::{LastPublished, MAX_DETAILED_VOLUMES, QueuedOutcome};
use remediator_core::prices;
use remediator_core::reason::Status;

use super::context::{Caller, Context};
use super::platform::Platform;

/// Whether these notices are published now. If the record cannot be written, they are.
pub(super) async fn is_due(ctx: &Context<'_, impl Platform>, notices: &[&QueuedOutcome], is_event: bool) -> bool {
    if !matches!(ctx.caller, Caller::Lambda { .. }) {
        return true;
    }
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
    let mut rows: Vec<_> = rows.filter(|row| row.spec.is_some()).collect();
    if rows.len() <= MAX_DETAILED_VOLUMES {
        return;
    }
    let list = ctx.aws.storage_prices().await;
    for row in &mut rows {
        row.monthly_cents = row.spec.clone().and_then(|spec| list.monthly_cents(&spec.into()));
    }
    if let Some(row) = rows.last_mut() {
        let basis = prices::basis([(&ctx.scope.region, &list)]);
        row.note = Some(row.note.take().map_or_else(|| basis.clone(), |note| format!("{note}\n{basis}")));
    }
}
