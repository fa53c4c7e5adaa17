//! Runs the members of a batch side by side.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use remediator_aws::Aws;
use remediator_core::event::Input;
use remediator_core::organization::member::MemberId;
use remediator_core::outcome::Reply;
use remediator_engine::{Context, Error};
use tracing::Instrument;

use super::admission::Queued;
use super::invocation::HubInvocation;
use super::member::Member;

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

    let runs = join_all(members.iter().zip(tasks).map(|(member, tasks)| {
        let MemberId { account, region } = member.id();
        // A log line shows only its innermost span, so this one repeats Lambda's request id.
        let span = tracing::error_span!("member", requestId = hub.request_id, account, region);
        let run = async move {
            let mut run = member.run(tasks, handle).await;
            if let Some(ctx) = run.ctx.take() {
                ctx.send_notices().await;
                run.replies.push(ctx.take_reply());
            }
            run
        };
        run.instrument(span)
    }));
    let mut result = BatchResult::default();
    for run in runs.await {
        run.replies.into_iter().for_each(|reply| result.add(reply));
        result.sweeps += run.sweeps;
        result.failures.extend(run.failures);
    }
    hub.ctx.send_notices().await;
    result.add(hub.ctx.take_reply());
    result
}
