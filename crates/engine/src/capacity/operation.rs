//! Runs an operator's command on groups, and follows it to its end: `scale`, `wake`, `sleep` and `undo`.

use std::rc::Rc;

use futures_util::{StreamExt, stream};
use remediator_core::capacity::{
    Freshness, Group, GroupId, PartialSizes, PendingResize, PlanInput, ReadyNodes, ResizeKind, Step, ended_outcome,
    fix, hold_change, left_at_zero, nodes_confirmation, nodes_report, reason,
};
use remediator_core::fix::Fix;
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason::{GONE, Status};
use remediator_core::text::escape_line;

use super::api::CapacityApi;
use super::observe::{EKS_CONCURRENCY, describe_group, placeholder_arn};
use super::ready::ReadyCache;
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

impl Scale {
    fn step(&self, is_repair: bool) -> Step<'_> {
        Step::ScaleCommand { sizes: self.request, may_shrink: self.may_shrink, is_repair, cause: &self.cause }
    }
}

/// Makes one ordered update, and reports one outcome. It needs no tag and no table.
pub async fn scale(ctx: &Context<'_, impl CapacityApi>, scale: &Scale, wait: impl AsyncFnMut(&Outcome) -> bool) {
    run_command(ctx, std::slice::from_ref(&scale.group), scale.step(false), false, wait).await;
}

/// As [`scale`], before an apply. With a table, a sleeping group is held for an hour, as after the function's repair.
pub async fn repair(ctx: &Context<'_, impl CapacityApi>, scale: &Scale, wait: impl AsyncFnMut(&Outcome) -> bool) {
    run_command(ctx, std::slice::from_ref(&scale.group), scale.step(true), false, wait).await;
}

/// Runs a command's planner on each group, and reports the results. An error in one group does not stop the others.
///
/// While a group is busy or its update is in progress, `wait` gets a `waiting` outcome. It lets some time pass, and
/// returns whether to check again. With `await_nodes`, that continues until the nodes are up.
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
        let ready = ReadyCache::default();
        let poll = async |operation: &mut Operation<'_>| operation.poll(ctx, await_nodes, &ready).await;
        stream::iter(&mut operations).for_each_concurrent(EKS_CONCURRENCY, poll).await;
        match operations.iter().find_map(Operation::waiting) {
            Some(waiting) if wait(waiting).await => {}
            _ => break,
        }
    }
    let has_no_nodes = operations.iter().all(|operation| operation.target.observed.group.sizes.desired() == 0);
    for operation in operations {
        operation.results(ctx, await_nodes, has_no_nodes).for_each(|outcome| ctx.report(outcome));
    }
}

/// One command on one group.
pub(super) struct Operation<'s> {
    target: GroupTarget,
    step: Step<'s>,
    /// Whether this operation has started the resize.
    is_sent: bool,
    outcome: Option<Outcome>,
    /// Set while the nodes are not all up.
    nodes: Option<Outcome>,
    /// The cluster's last answer.
    ready: Option<Rc<ReadyNodes>>,
}

impl<'s> Operation<'s> {
    pub fn new(ctx: &Context<'_, impl CapacityApi>, group: Group, step: Step<'s>) -> Self {
        let target = new_target(ctx, group, None, Trigger::Command, Freshness::Stale);
        Self { target, step, is_sent: false, outcome: None, nodes: None, ready: None }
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

    async fn poll(&mut self, ctx: &Context<'_, impl CapacityApi>, await_nodes: bool, ready: &ReadyCache) {
        if self.outcome.is_some() && self.waiting().is_none() {
            return;
        }
        let arn = self.target.resource.arn.clone();
        if self.nodes.is_none() {
            self.outcome = Some(self.advance(ctx).await.unwrap_or_else(|error| error.outcome(ctx.job, &arn)));
        }
        if await_nodes && self.outcome.as_ref().is_some_and(|outcome| outcome.status == Status::Done) {
            self.nodes = self.poll_nodes(ctx, ready).await.unwrap_or_else(|error| Some(error.outcome(ctx.job, &arn)));
        }
    }

    async fn poll_nodes(
        &mut self,
        ctx: &Context<'_, impl CapacityApi>,
        ready: &ReadyCache,
    ) -> Result<Option<Outcome>, Error> {
        refresh(ctx, &mut self.target.observed).await?;
        let group = &self.target.observed.group;
        // After the cluster has said that nodes are not Ready, an error must not end the wait with a success.
        if let Some(answer) = ready.of(ctx.aws, group).await.filter(|it| it.is_ok() || self.ready.is_none()) {
            self.ready = Some(answer);
        }
        Ok(nodes_report(group, self.ready.as_deref(), false, ctx.env(Trigger::Command)).map(|report| report.outcome))
    }

    fn waiting(&self) -> Option<&Outcome> {
        self.outcome.iter().chain(&self.nodes).find(|outcome| outcome.status == Status::Waiting)
    }

    /// Only an update that AWS has accepted continues after the command, so any other wait becomes a problem.
    ///
    /// `has_no_nodes` says that all groups of the command are at zero.
    fn results(
        self,
        ctx: &Context<'_, impl CapacityApi>,
        await_nodes: bool,
        has_no_nodes: bool,
    ) -> impl Iterator<Item = Outcome> {
        let (group, state) = (&self.target.observed.group, state(&self.target));
        let ready = self.ready.as_deref();
        let input = PlanInput::new(&self.target.observed, &state, ctx.env(Trigger::Command));
        let outcome = self.outcome.map(|outcome| match outcome.status {
            Status::Waiting if !self.is_sent => {
                let message = "Another change of the group is in progress, so the sizes were not set.";
                let inspect = fix::inspect(&ctx.scope.region, &group.id);
                Outcome::new(ctx.job, outcome.resource, reason::GROUP_STUCK, message)
                    .with_fix(Fix::from("Try again with --wait, or when the group is ACTIVE:\n") + inspect)
            }
            Status::Waiting if await_nodes => {
                let message = format!("The wait ended before the wake was complete. {}", outcome.message);
                let stuck = Outcome::new(ctx.job, outcome.resource, reason::GROUP_STUCK, message);
                Outcome { change_id: outcome.change_id, ..stuck.with_fix(fix::inspect(&ctx.scope.region, &group.id)) }
            }
            Status::Done
                if outcome.reason == reason::HOLD_SET
                    && let Some(stopped) = left_at_zero(&input, await_nodes && has_no_nodes) =>
            {
                Outcome { change_id: outcome.change_id, ..stopped }
            }
            Status::Done if await_nodes && self.nodes.is_none() => {
                Outcome { message: outcome.message + &*escape_line(&nodes_confirmation(group, ready)), ..outcome }
            }
            _ => outcome,
        });
        let nodes = self.nodes.and_then(|nodes| match nodes.status {
            Status::Waiting => nodes_report(group, ready, true, ctx.env(Trigger::Command)).map(|it| it.outcome),
            _ => Some(nodes),
        });
        outcome.into_iter().chain(nodes)
    }
}
