//! One resource's stored state, and the steps of a plan that write nothing to AWS.

use remediator_core::outcome::Outcome;
use remediator_core::plan::{Next, Plan, Report, Resolution, Trigger};
use remediator_core::record::Record;

use super::context::Context;
use super::error::Error;
use super::platform::Platform;
use super::store::Versioned;

/// A resource that is being reconciled.
pub struct Resource<S> {
    /// Errors and resolved notices are recorded under this ARN.
    pub arn: String,
    /// The id of its record.
    pub key: String,
    pub trigger: Trigger,
    /// The record as last read or written.
    pub stored: Option<Versioned<S>>,
    /// The outcomes of the plans so far, oldest first.
    pub outcomes: Vec<Outcome>,
}

impl<S: Record + Clone + PartialEq> Resource<S> {
    pub fn new(arn: impl Into<String>, key: impl Into<String>, trigger: Trigger, stored: Option<Versioned<S>>) -> Self {
        Self { arn: arn.into(), key: key.into(), trigger, stored, outcomes: Vec::new() }
    }

    pub fn state(&self) -> Option<&S> {
        self.stored.as_ref().map(|stored| &stored.value)
    }

    /// Reads the record again. Read the resource from AWS after this, never before.
    pub async fn reload(&mut self, ctx: &Context<'_, impl Platform>) -> Result<(), Error> {
        self.stored = ctx.store.get(&self.key).await?;
        Ok(())
    }

    /// Always writes, so that only one of two invocations that read the same record can go on.
    pub(super) async fn take_lease(&mut self, ctx: &Context<'_, impl Platform>, leased: S) -> Result<(), Error> {
        self.stored = Some(ctx.store.put(&self.key, leased, self.stored.as_ref()).await?);
        Ok(())
    }

    /// Fails with [`Error::Conflict`] if another invocation has written the record since it was read.
    async fn save(&mut self, ctx: &Context<'_, impl Platform>, state: Option<S>) -> Result<(), Error> {
        if self.state() == state.as_ref() {
            return Ok(());
        }
        self.stored = match (state, &self.stored) {
            (Some(state), stored) => Some(ctx.store.put(&self.key, state, stored.as_ref()).await?),
            (None, Some(stored)) => ctx.store.delete(&self.key, stored).await.map(|()| None)?,
            (None, None) => None,
        };
        Ok(())
    }

    /// Carries out a plan, except for its `next`, which is returned with the planned state.
    ///
    /// The state of a plan that has an action is not saved here, because the executor saves it with the lease.
    pub async fn apply<A>(
        &mut self,
        ctx: &Context<'_, impl Platform>,
        Plan { history, reports, state, resolved, next }: Plan<S, A>,
    ) -> Result<(Next<A>, Option<S>), Error> {
        for (id, event) in &history {
            ctx.history().update(id, event).await?;
        }
        let (after_save, before_save): (Vec<_>, Vec<_>) = reports.into_iter().partition(|report| report.after_save);
        for report in before_save {
            self.report(ctx, report).await?;
        }
        if !matches!(next, Next::Execute(_)) || !after_save.is_empty() {
            self.save(ctx, state.clone()).await?;
        }
        for report in after_save {
            self.report(ctx, report).await?;
        }
        for resolution in &resolved {
            match resolution {
                Resolution::Now(subject) => ctx.resolve_notice(&self.arn, subject).await?,
                Resolution::Slowly(subject) => ctx.resolve_notice_slowly(&self.arn, subject).await?,
            }
        }
        Ok((next, state))
    }

    /// An outcome that was already reported for this resource is not repeated when a plan is made again.
    pub async fn report(&mut self, ctx: &Context<'_, impl Platform>, report: Report) -> Result<(), Error> {
        let env = ctx.env(self.trigger);
        ctx.outbox.borrow_mut().expected.extend(report.precedes);
        let overdue = report.overdue(env.now).filter(|_| self.trigger != Trigger::Command);
        for Report { outcome, verbosity, notice, .. } in [Some(report), overdue].into_iter().flatten() {
            if !verbosity.is_shown(env) || (self.trigger != Trigger::Command && self.outcomes.contains(&outcome)) {
                continue;
            }
            self.outcomes.push(outcome.clone());
            match notice {
                _ if self.trigger == Trigger::Command => {}
                Some(key) => drop(ctx.notify(outcome, &key.subject, &key.state).await?),
                None => ctx.report(outcome),
            }
        }
        Ok(())
    }
}
