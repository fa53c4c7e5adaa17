//! Runs an operator's command on groups, and follows it to its end: `scale`, `wake`, `sleep` and `undo`.

use futures_util::{StreamExt, stream};
use remediator_core::capacity::{
    Freshness, Group, GroupId, PartialSizes, PendingResize, ResizeKind, Step, ended_outcome, fix, hold_change,
    nodes_outcome, reason,
};
use remediator_core::fix::Fix;
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason::{GONE, Status};

use super::api::CapacityApi;
use super::observe::{EKS_CONCURRENCY, describe_group, placeholder_arn};
use super::reconciler::{GroupTarget, new_target, refresh, run, state};
use crate::{Context, Error};

/// An operator's request for a node group's sizes.
#[derive(Clone, Debug)]
pub struct Scale {
    pub group: GroupId,
    pub request: PartialSizes,
    /// Whether the desired size may be lowered.
    pub may_shrink: bool,
    /// For the history, if there is a table.
    pub cause: String,
}

/// Makes one ordered update, and reports one outcome. It needs no tag and no table.
pub async fn scale(ctx: &Context<'_, impl CapacityApi>, scale: &Scale, wait: impl AsyncFnMut(&Outcome) -> bool) {
    let step = Step::ScaleCommand { sizes: scale.request, may_shrink: scale.may_shrink, cause: &scale.cause };
    run_command(ctx, std::slice::from_ref(&scale.group), step, false, wait).await;
}

/// Runs a command's planner on each group, and reports the results. An error in one group does not stop the others.
///
/// While a group is busy or its update is in progress, `wait` gets a `waiting` outcome. It lets some time pass, and
/// returns whether to check again. With `await_nodes`, that continues until the nodes are in service.
pub async fn run_command(
    ctx: &Context<'_, impl CapacityApi>,
    groups: &[GroupId],
    step: Step<'_>,
    await_nodes: bool,
    mut wait: impl AsyncFnMut(&Outcome) -> bool,
) {
    let describe = async |id| {
        let arn = placeholder_arn(&ctx.scope, id);
        match describe_group(ctx.aws, id).await {
            Ok(Some(group)) => return Some(Operation::new(ctx, group, step)),
            Ok(None) => ctx.report(Outcome::new(ctx.job, arn, GONE, format!("There is no group {id}."))),
            Err(error) => ctx.report(Error::from(error).outcome(ctx.job, &arn)),
        }
        None
    };
    let operations: Vec<_> = stream::iter(groups).map(describe).buffered(EKS_CONCURRENCY).collect().await;
    let mut operations: Vec<_> = operations.into_iter().flatten().collect();
    loop {
        let poll = async |operation: &mut Operation<'_>| operation.poll(ctx, await_nodes).await;
        stream::iter(&mut operations).for_each_concurrent(EKS_CONCURRENCY, poll).await;
        match operations.iter().find_map(Operation::waiting) {
            Some(waiting) if wait(waiting).await => {}
            _ => break,
        }
    }
    operations.into_iter().flat_map(|operation| operation.results(ctx)).for_each(|outcome| ctx.report(outcome));
}

/// One command on one group.
pub(super) struct Operation<'s> {
    target: GroupTarget,
    step: Step<'s>,
    /// Whether this operation has started the resize.
    is_sent: bool,
    outcome: Option<Outcome>,
    /// Set while the nodes are not all in service.
    nodes: Option<Outcome>,
}

impl<'s> Operation<'s> {
    pub fn new(ctx: &Context<'_, impl CapacityApi>, group: Group, step: Step<'s>) -> Self {
        let target = new_target(ctx, group, None, Trigger::Command, Freshness::Stale);
        Self { target, step, is_sent: false, outcome: None, nodes: None }
    }

    /// Starts the resize, or checks on it.
    pub async fn advance(&mut self, ctx: &Context<'_, impl CapacityApi>) -> Result<Outcome, Error> {
        let target = &mut self.target;
        target.observed.freshness = Freshness::Stale;
        if !self.is_sent {
            target.resource.reload(ctx).await?;
            // An earlier run of the same `undo` may have started the resize.
            self.is_sent = matches!((self.step, state(target).pending.map(|pending| pending.resize.kind)),
                (Step::UndoCommand { change, .. }, Some(ResizeKind::Undo { of })) if of == change.id);
        }
        let accepted = state(target).pending.filter(|pending| self.is_sent && pending.update_id.is_some());
        let outcome = match (run(ctx, target, Step::Progress).await?.filter(|_| self.is_sent), accepted) {
            (Some(outcome), _) => outcome,
            // A sweep has recorded the result, or there is none. A second update could override a later change.
            (None, Some(PendingResize { resize, .. })) => {
                let group = &target.observed.group;
                let entry = ctx.history().get(&resize.change_id(&group.arn)).await?;
                ended_outcome(group, &resize, entry.map(|entry| entry.value.state), ctx.env(Trigger::Command))
            }
            (None, None) => run(ctx, target, self.step).await?.ok_or(Error::Conflict)?,
        };
        self.is_sent = outcome.change_id.is_some();
        match self.step {
            Step::WakeCommand { cause, .. } if outcome.reason == reason::HOLD_SET => {
                let change = hold_change(&target.observed.group, &outcome, cause, ctx.now());
                Ok(outcome.with_change(ctx.history().add(change).await?.value.id))
            }
            _ => Ok(outcome),
        }
    }

    async fn poll(&mut self, ctx: &Context<'_, impl CapacityApi>, await_nodes: bool) {
        if self.outcome.is_some() && self.waiting().is_none() {
            return;
        }
        let arn = self.target.resource.arn.clone();
        if self.nodes.is_none() {
            self.outcome = Some(self.advance(ctx).await.unwrap_or_else(|error| error.outcome(ctx.job, &arn)));
        }
        if await_nodes && self.outcome.as_ref().is_some_and(|outcome| outcome.status == Status::Done) {
            self.nodes = match refresh(ctx, &mut self.target.observed).await {
                Ok(()) => nodes_outcome(&self.target.observed.group, false, ctx.env(Trigger::Command)),
                Err(error) => Some(error.outcome(ctx.job, &arn)),
            };
        }
    }

    fn waiting(&self) -> Option<&Outcome> {
        self.outcome.iter().chain(&self.nodes).find(|outcome| outcome.status == Status::Waiting)
    }

    /// Only an update that AWS has accepted continues after the command, so any other wait becomes a problem.
    fn results(self, ctx: &Context<'_, impl CapacityApi>) -> impl Iterator<Item = Outcome> {
        let group = &self.target.observed.group;
        let outcome = self.outcome.map(|outcome| match outcome.status {
            Status::Waiting if !self.is_sent => {
                let message = "Another change of the group is in progress, so the sizes were not set.";
                let inspect = fix::inspect(&ctx.scope.region, &group.id);
                Outcome::new(ctx.job, outcome.resource, reason::GROUP_STUCK, message)
                    .with_fix(Fix::from("Try again with --wait, or when the group is ACTIVE:\n") + inspect)
            }
            _ => outcome,
        });
        let nodes = self.nodes.and_then(|nodes| match nodes.status {
            Status::Waiting => nodes_outcome(group, true, ctx.env(Trigger::Command)),
            _ => Some(nodes),
        });
        outcome.into_iter().chain(nodes)
    }
}
