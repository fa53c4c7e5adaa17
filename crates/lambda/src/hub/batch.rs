//! Runs the members of a batch side by side, and gathers their notices.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use futures_util::join;
use remediator_aws::Aws;
use remediator_core::event::Input;
use remediator_core::organization::member::MemberId;
use remediator_core::outcome::Reply;
use remediator_engine::{Context, Error, send_notices_together};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, timeout_at};
use tracing::Instrument;

use super::admission::Queued;
use super::invocation::HubInvocation;
use super::member::{Member, MemberRun};

/// How long a member's notices wait for those of slower members.
const GATHER_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct BatchResult {
    pub reply: Reply,
    pub sweeps: usize,
    /// The messages that must be delivered again.
    pub failures: Vec<(String, Error)>,
}

impl BatchResult {
    fn add(&mut self, reply: Reply) {
        self.reply.outcomes.extend(reply.outcomes);
        for (status, count) in reply.omitted {
            *self.reply.omitted.entry(status).or_default() += count;
        }
    }
}

pub(super) async fn run<'h>(
    hub: &'h HubInvocation<'h>,
    tasks: Vec<Queued>,
    handle: &impl AsyncFn(&Context<'_, Aws>, Input) -> Result<(), Error>,
) -> BatchResult {
    let mut by_member: BTreeMap<MemberId, Vec<Queued>> = BTreeMap::new();
    for (id, task) in tasks {
        by_member.entry(task.member.clone()).or_default().push((id, task));
    }
    let (members, tasks): (Vec<_>, Vec<_>) = by_member.into_iter().map(|(id, it)| (Member::new(hub, id), it)).unzip();

    let (sender, receiver) = unbounded_channel();
    let runs = join_all(members.iter().zip(tasks).map(|(member, tasks)| {
        let (MemberId { account, region }, sender) = (member.id(), sender.clone());
        // A log line shows only its innermost span, so this one repeats Lambda's request id.
        let span = tracing::error_span!("member", requestId = hub.request_id, account, region);
        async move { sender.send(member.run(tasks, handle).await).ok() }.instrument(span)
    }));
    drop(sender);
    let (_, mut result) = join!(runs, gather(hub, receiver));
    result.add(hub.ctx.take_reply());
    result
}

/// Runs beside the members, so that publishing does not hold up a member that is still at work.
async fn gather(hub: &HubInvocation<'_>, mut finished: UnboundedReceiver<MemberRun<'_>>) -> BatchResult {
    let mut result = BatchResult::default();
    while let Some(first) = finished.recv().await {
        // Keep half of the remaining time for publishing.
        let left = hub.ctx.time_left().map_or(GATHER_TIME, |left| Duration::try_from(left / 2).unwrap_or_default());
        let (mut runs, until) = (vec![first], Instant::now() + GATHER_TIME.min(left));
        while let Ok(Some(run)) = timeout_at(until, finished.recv()).await {
            runs.push(run);
        }
        let contexts: Vec<_> = runs.iter().filter_map(|run| run.ctx.as_ref()).chain([&hub.ctx]).collect();
        send_notices_together(&contexts).await;
        for run in runs {
            run.replies.into_iter().chain(run.ctx.map(|ctx| ctx.take_reply())).for_each(|reply| result.add(reply));
            result.sweeps += run.sweeps;
            result.failures.extend(run.failures);
        }
    }
    result
}
