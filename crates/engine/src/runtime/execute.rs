//! The only path to a write in EKS, EC2 or Auto Scaling.
//!
//! # Flow
//!
//! 1. Stop if the lease is held or a backoff is running. In observe mode, in a preview or during a pause, report the
//!    write and stop.
//! 2. Take the lease: a conditional write of the resource's state.
//! 3. Reserve the write's part of a daily limit.
//! 4. Record the change in the history as `started`.
//! 5. Let the action write any other record that must exist before the call.
//! 6. Wait for the rate limit.
//! 7. Read the gate again, then let the action read the resource and its tags again.
//! 8. Check the clock: the lease, the reservation and the reading of the pause must still be valid.
//! 9. Make the call, once. A retry starts again at step 6.
//! 10. Update the history, compute the next [`Attempt`], report, and save the state. The state is last, so a crash
//!     repeats the rest.
//!
//! # Guarantees
//!
//! - Every mutating API method takes a [`Permit`], and only this module can create one.
//! - The pause and the resource's tags are read after every wait, including the wait before a retry.
//! - No call starts later than [`PAUSE_DELAY`] after a pause was stored.
//! - Two invocations never hold the lease of one record at the same time.
//! - A call that was certainly not made leaves its history entry `failed` and refunds its reservation.
//! - A call with an unknown result leaves its entry `started`. A later plan reads AWS and ends the entry.
//!
//! # Assumptions
//!
//! - The table's reads are strongly consistent, and clocks differ by less than the lease's margin.
//! - A mutating API method sends one request. It does not wait and does not retry.
//! - AWS does not carry out a request that it throttles or rejects.
//! - [`Write::change`] returns the same id when the same change is tried again.
//!
//! # Caveats
//!
//! - AWS's writes take no precondition, so an edit between step 7 and step 9 is not seen.
//! - AWS's reads are eventually consistent, so step 7 can miss a recent edit.
//! - A pause does not stop an operator's own command, such as `undo`.

use futures_util::future::LocalBoxFuture;
use remediator_core::attempt::Attempt;
use remediator_core::call::{CallResult, Stale};
use remediator_core::change::{Change, ChangeEvent};
use remediator_core::gate::Gate;
use remediator_core::ids::ChangeId;
use remediator_core::plan::{Next, Plan};
use remediator_core::write::{Handling, Write, WriteSpec};

use super::context::Context;
use super::error::{AwsError, Error, ErrorKind};
use super::gate::{PAUSE_CACHE_TTL, PAUSE_DELAY};
use super::platform::Platform;
use super::resource::Resource;
use super::store::Versioned;

/// How often a call is sent if AWS throttles it, or if it is idempotent and fails with a transient error.
const MAX_CALLS: u32 = 8;
/// How often the result is saved if other invocations keep changing the record.
const MAX_SAVES: usize = 5;

/// Proof that the executor has checked every guard. It allows one request.
#[derive(Debug)]
pub struct Permit(());

/// The reads and the call of the write `W`. `C` is the AWS client.
pub trait Action<C: Platform, W: Write> {
    /// Writes any other record that must exist before the call.
    async fn prepare(&self, _ctx: &Context<'_, C>, _write: &W) -> Result<(), Error> {
        Ok(())
    }

    /// The last read: checks that the plan still applies, including `remediator:keep`. `Some` cancels the call.
    /// `was_sent` is true if an earlier request of this attempt had an unknown result.
    async fn verify(&self, ctx: &Context<'_, C>, write: &mut W, was_sent: bool) -> Result<Option<Stale>, Error>;

    async fn call(&self, aws: &C, write: &W, permit: Permit) -> Result<W::Output, AwsError>;

    /// Updates the record that `prepare` wrote, or another one that depends on the result.
    async fn record_result(
        &self,
        _ctx: &Context<'_, C>,
        _write: &mut W,
        _change: Option<&ChangeId>,
        _result: &CallResult<W::Output>,
    ) -> Result<(), Error> {
        Ok(())
    }
}

/// A write and its action, for a record of the type `S`. Only the driver can run it.
pub struct Execution<'a, C, S>(pub(super) Box<dyn Run<C, S> + 'a>);

impl<'a, C: Platform, S> Execution<'a, C, S> {
    pub fn new<W: Write<State = S> + 'a>(action: &'a impl Action<C, W>, write: W) -> Self {
        Self(Box::new((action, write)))
    }
}

pub(super) trait Run<C, S> {
    fn run<'r>(
        &'r mut self,
        ctx: &'r Context<'_, C>,
        resource: &'r mut Resource<S>,
        planned: Option<S>,
    ) -> LocalBoxFuture<'r, Result<Next, Error>>;
}

impl<C: Platform, W: Write, A: Action<C, W>> Run<C, W::State> for (&A, W) {
    fn run<'r>(
        &'r mut self,
        ctx: &'r Context<'_, C>,
        resource: &'r mut Resource<W::State>,
        planned: Option<W::State>,
    ) -> LocalBoxFuture<'r, Result<Next, Error>> {
        Box::pin(execute(ctx, resource, planned, self.0, &mut self.1))
    }
}

/// Runs the flow above. [`Error::Conflict`] means that the lease was not taken and nothing was done.
pub async fn execute<C: Platform, W: Write>(
    ctx: &Context<'_, C>,
    resource: &mut Resource<W::State>,
    planned: Option<W::State>,
    action: &impl Action<C, W>,
    write: &mut W,
) -> Result<Next, Error> {
    let trigger = resource.trigger;
    let env = || ctx.env(trigger);
    if let Some(wait) = write.reason_to_wait(planned.as_ref(), ctx.job, &resource.arn, env()) {
        return Ok(resource.apply(ctx, Plan::new(planned).report(wait)).await?.0);
    }
    let gate = ctx.gate().await?;
    if gate != Gate::Open {
        let plan = Plan::new(write.state_if_blocked(planned, &gate)).report(write.intent(&gate, env()));
        return Ok(resource.apply(ctx, plan).await?.0);
    }

    let (spec, earlier) = (write.spec(env()), planned.as_ref().and_then(|state| write.attempt(state)));
    let attempt = Attempt::begin(earlier.as_ref(), ctx.lease(), &spec.policy, ctx.now());
    resource.take_lease(ctx, write.store(planned, attempt.clone(), env())).await?;

    let (change, unknown) = (write.change(attempt.first_at, env()), earlier.and_then(|earlier| earlier.lease));
    let mut call = Call { ctx, action, write, spec, change, entry: None };
    let (result, mut error) = match call.send(&attempt).await {
        Ok(result) => (result, None),
        Err(error) => {
            let is_refusal = matches!(error, Error::Aws(_) | Error::BadRecord { .. }) && !error.is_retryable();
            (CallResult::Aborted { cause: error.to_string(), is_refusal }, Some(error))
        }
    };
    let recorded = call.record(&result, unknown.is_some()).await;
    let Call { write, spec, .. } = call;

    let handling = if let CallResult::Rejected(error) = &result { write.handling(error) } else { Handling::Failure };
    match &result {
        CallResult::Paused(gate) => resource.report(ctx, write.intent(gate, env())).await?,
        CallResult::Unknown(cause) | CallResult::Rejected(cause) if handling == Handling::Failure => {
            error = Some(cause.clone().into());
        }
        _ => {}
    }
    // If a record could not be written, the state keeps its lease, so that a later plan writes what is missing.
    let attempt = attempt.after(&result, (unknown, handling == Handling::Expected), &spec.policy, ctx.now());
    let finished = match recorded {
        Ok(()) => finish(ctx, resource, write, &attempt, &result).await,
        Err(error) => Err(error),
    };
    error.map_or(finished, Err)
}

/// One attempt, after its lease was taken.
struct Call<'a, 'c, C, A, W> {
    ctx: &'a Context<'c, C>,
    action: &'a A,
    write: &'a mut W,
    spec: WriteSpec,
    change: Option<Change>,
    /// The history entry, once it is stored.
    entry: Option<Versioned<Change>>,
}

impl<C: Platform, A: Action<C, W>, W: Write> Call<'_, '_, C, A, W> {
    /// Steps 3 to 9. An error means that no request can have taken effect.
    async fn send(&mut self, attempt: &Attempt) -> Result<CallResult<W::Output>, Error> {
        let (ctx, mut requests) = (self.ctx, self.spec.quotas.clone());
        for request in requests.iter_mut().filter(|request| request.reserved.is_none()) {
            let reserved = ctx.reserve_quota(request.quota, &[(request.key.clone(), request.amount)]).await?;
            request.reserved = Some(reserved.into());
        }
        let reached_limit = || requests.iter().find_map(|it| it.reserved.as_ref()?.refusal(&it.key, ctx.now()));
        let has_quota = || reached_limit().is_none();
        if let Some(limit) = reached_limit() {
            return Ok(CallResult::OverQuota(limit));
        }
        if let Some(change) = self.change.clone() {
            self.entry = Some(ctx.history().begin(change.made_by(ctx.operator.as_deref())).await?);
        }
        self.action.prepare(ctx, self.write).await?;

        let (mut calls, mut unknown) = (0, None);
        loop {
            ctx.aws.wait_for_rate_limit(self.spec.operation, calls).await;
            calls += 1;
            let result = self.send_once(unknown.is_some(), || attempt.is_leased(ctx.now()) && has_quota()).await;
            let may_retry = match &result {
                Ok(CallResult::Ok(_)) => return result,
                Ok(CallResult::Unknown(error)) => {
                    unknown = Some(error.clone());
                    self.spec.policy.is_idempotent
                }
                Ok(result) => result.is_rejected_as(ErrorKind::Throttled),
                Err(_) => false,
            };
            if !may_retry || calls == MAX_CALLS || ctx.deadline_reached() {
                // A later failure does not show that an earlier request had no effect.
                return unknown.map_or(result, |error| Ok(CallResult::Unknown(error)));
            }
        }
    }

    /// Steps 7 to 9.
    async fn send_once(
        &mut self,
        was_sent: bool,
        is_still_valid: impl Fn() -> bool,
    ) -> Result<CallResult<W::Output>, Error> {
        let ctx = self.ctx;
        let gate = ctx.gate().await?;
        if gate != Gate::Open {
            return Ok(CallResult::Paused(gate));
        }
        if let Some(stale) = self.action.verify(ctx, self.write, was_sent).await? {
            return Ok(CallResult::Stale(stale));
        }
        // The last read can itself wait for a rate limit. The pause is then read once more, and that must be quick.
        let verified_at = ctx.now();
        let gate = ctx.gate_read_within(PAUSE_DELAY).await?;
        if gate != Gate::Open {
            return Ok(CallResult::Paused(gate));
        }
        if ctx.now() >= verified_at + PAUSE_CACHE_TTL || !is_still_valid() {
            return Err(Error::GuardsExpired);
        }
        Ok(match self.action.call(ctx.aws, self.write, Permit(())).await {
            Ok(output) => CallResult::Ok(output),
            Err(error) if error.kind == ErrorKind::Transient => CallResult::Unknown(error),
            Err(error) => CallResult::Rejected(error),
        })
    }

    /// Step 10, for every record but the state. After an earlier attempt with an unknown result, a failure proves
    /// nothing, so the history entry and the reservation stay.
    async fn record(&mut self, result: &CallResult<W::Output>, follows_unknown: bool) -> Result<(), Error> {
        let (ctx, id) = (self.ctx, self.change.as_ref().map(|change| &change.id));
        self.action.record_result(ctx, self.write, id, result).await?;
        let why_not_made = result.why_not_made().filter(|_| !follows_unknown);
        for request in self.spec.quotas.iter().filter(|it| why_not_made.is_some() && it.reserved.is_none()) {
            ctx.refund_quota(request).await?;
        }
        let event = match (result, why_not_made) {
            (CallResult::Ok(_), _) if !self.spec.is_asynchronous => ChangeEvent::Succeeded,
            (_, Some(why)) => ChangeEvent::NotMade(why),
            _ => return Ok(()),
        };
        match (&self.entry, id) {
            (Some(entry), _) => ctx.history().end(entry, &event).await,
            // An earlier attempt may have stored the entry, and so may a write that failed with a transient error.
            (None, Some(id)) => ctx.history().update(id, &event).await,
            (None, None) => Ok(()),
        }
    }
}

/// Step 10, for the reports and the state. Other invocations may have added to the record, or ended the attempt.
async fn finish<W: Write>(
    ctx: &Context<'_, impl Platform>,
    resource: &mut Resource<W::State>,
    write: &W,
    attempt: &Attempt,
    result: &CallResult<W::Output>,
) -> Result<Next, Error> {
    for _ in 0..MAX_SAVES {
        let env = ctx.env(resource.trigger);
        let state = write.store(resource.state().cloned(), attempt.clone(), env);
        match resource.apply(ctx, write.finish(state, result, env)).await {
            Err(Error::Conflict) => resource.reload(ctx).await?,
            other => return other.map(|(next, _)| next),
        }
        if resource.state().and_then(|state| write.attempt(state)?.lease).is_none() {
            return Ok(Next::Stop);
        }
    }
    Err(Error::Conflict)
}
