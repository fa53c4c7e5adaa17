//! The scheduled invocation: lists the accounts, records them, and queues their sweeps.

use std::cell::Cell;
use std::collections::BTreeMap;

use futures_util::{StreamExt, join, stream};
use remediator_core::organization::input::sweep_message;
use remediator_core::organization::member::{MemberId, MemberState, Membership};
use remediator_core::organization::{fan_out, messages};
use remediator_engine::{CONCURRENCY, Error};

use super::directory::{self, Listed};
use super::invocation::HubInvocation;

/// The most that one `SendMessageBatch` takes.
const MESSAGES_PER_CALL: usize = 10;

/// Sets `stale` to the number of members whose sweeps have stopped. It stays unset if that is not known.
pub(super) async fn run(hub: &HubInvocation<'_>, stale: &Cell<Option<usize>>) -> Result<(), Error> {
    let (ctx, selection, now) = (&hub.ctx, &hub.settings.selection, hub.ctx.now());
    let (Listed { listing, unknown_units, error }, records) =
        join!(directory::list(ctx.aws, selection), ctx.store.list::<MemberState>());
    let (mut states, mut unreadable) = (BTreeMap::new(), 0);
    for (id, record) in records? {
        match record {
            Ok(record) => states.extend(MemberId::parse(&id).map(|id| (id, record.value))),
            Err(error) => {
                unreadable += 1;
                ctx.report_error(&ctx.scope.account_arn(), error).await;
            }
        }
    }
    let plan = fan_out::plan(ctx.job, hub.settings, &listing, &states, now);
    // Without the whole listing, a new account is not swept and has no record to show it.
    stale.set(listing.is_complete.then_some(plan.stale + unreadable));

    // The records come first, so that the sweeps need not list the accounts again.
    let record = async |(id, shown): (MemberId, Membership)| {
        let edit = |last: Option<&MemberState>| {
            Some(listing.with_name(&id, MemberState::listed(last, ctx.job, shown, selection, now)))
        };
        ctx.store.update(&id.to_string(), edit).await.map(drop)
    };
    let changes = plan.changes.into_iter().map(|change| (change.0.scope(&ctx.scope).account_arn(), change));
    ctx.for_each_concurrent(changes.collect(), record).await;

    let send = async |members: &[MemberId]| {
        // SQS delivers fairly between message groups, so one account's backlog does not delay the others.
        let entries = members.iter().map(|id| (id.account.clone(), sweep_message(id.clone(), now)));
        ctx.aws.send_messages(&hub.settings.queue_url, entries.collect()).await
    };
    let sent: Vec<_> =
        stream::iter(plan.sweeps.chunks(MESSAGES_PER_CALL)).map(send).buffered(CONCURRENCY).collect().await;
    sent.into_iter().collect::<Result<(), _>>()?;
    ctx.report(messages::sweeps_queued(ctx.job, &ctx.scope, plan.sweeps.len()));
    for unit in unknown_units {
        let outcome = messages::unit_not_found(ctx.job, &ctx.scope, &unit, selection.excluded_units.contains(&unit));
        ctx.notify(outcome, &format!("unit {unit}"), "").await?;
    }
    error.map_or(Ok(()), |error| Err(error.into()))
}
