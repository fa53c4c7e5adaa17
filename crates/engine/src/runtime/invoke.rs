//! The steps around every job: parsing and filtering the input, the heartbeat, and sending notices.

use remediator_core::event::{Event, Input, Malformed};
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::{reason, text};
use serde_json::Value;

use super::context::{Caller, Context};
use super::error::Error;
use super::platform::Platform;

/// How an invocation ended.
#[derive(Debug)]
pub struct InvocationResult {
    pub reply: Reply,
    pub swept: bool,
    /// Set when the invocation must fail, so that Lambda tries again.
    pub fault: Option<Error>,
}

/// Runs a job's `handle` on one payload.
pub async fn invoke<'a, P: Platform>(
    ctx: &Context<'a, P>,
    payload: &Value,
    handle: impl AsyncFnOnce(&Context<'a, P>, Input) -> Result<(), Error>,
) -> InvocationResult {
    run(ctx, payload, handle).await;
    ctx.send_notices().await;
    take_result(ctx)
}

/// As [`invoke`], but the notices stay queued. The context can then run another payload.
pub async fn invoke_without_notices<'a, P: Platform>(
    ctx: &Context<'a, P>,
    payload: &Value,
    handle: impl AsyncFnOnce(&Context<'a, P>, Input) -> Result<(), Error>,
) -> InvocationResult {
    run(ctx, payload, handle).await;
    take_result(ctx)
}

fn take_result<P: Platform>(ctx: &Context<'_, P>) -> InvocationResult {
    InvocationResult { reply: ctx.take_reply(), swept: ctx.sweeping.take(), fault: ctx.retryable_error.take() }
}

async fn run<'a, P: Platform>(
    ctx: &Context<'a, P>,
    payload: &Value,
    handle: impl AsyncFnOnce(&Context<'a, P>, Input) -> Result<(), Error>,
) {
    let result = match parse_and_filter(ctx, payload) {
        Ok(Some(Input::Sweep)) => sweep(ctx, handle).await,
        Ok(Some(input)) => handle(ctx, input).await,
        Ok(None) => Ok(()),
        Err(error) => Err(error),
    };
    notify_typos(ctx).await;
    if ctx.sweeping.get() {
        // The next sweep is the retry for one resource. Only an error of the whole sweep fails it.
        ctx.retryable_error.take();
    }
    ctx.ok_or_report(result).await;
}

fn parse_and_filter<P: Platform>(ctx: &Context<'_, P>, payload: &Value) -> Result<Option<Input>, Error> {
    let event = match Input::parse(payload)? {
        Input::Event(event) => event,
        other => return Ok(Some(other)),
    };
    let is_own_call = |name: &str| event.api_call().ok().flatten().is_some_and(|call| call.is_from_session(name));
    let (reason, message) = if (&event.account, &event.region) != (&ctx.scope.account, &ctx.scope.region) {
        (reason::FOREIGN_EVENT, format!("The event is from account {} in {}.", event.account, event.region))
    } else if matches!(&ctx.caller, Caller::Lambda { name, .. } if is_own_call(name)) {
        (reason::OWN_EVENT, "This function's own call caused the event.".to_owned())
    } else {
        return Ok(Some(if event.is_scheduled_event() { Input::Sweep } else { Input::Event(event) }));
    };
    ctx.report(Outcome::new(ctx.job, subject(ctx, &event), reason, message));
    Ok(None)
}

async fn sweep<'a, P: Platform>(
    ctx: &Context<'a, P>,
    handle: impl AsyncFnOnce(&Context<'a, P>, Input) -> Result<(), Error>,
) -> Result<(), Error> {
    ctx.sweeping.set(true);
    let work = async {
        ctx.ok_or_report(ctx.load_notices().await).await;
        handle(ctx, Input::Sweep).await
    };
    let (result, heartbeat) = futures_util::join!(work, heartbeat(ctx));
    ctx.ok_or_report(heartbeat).await;
    result
}

async fn notify_typos<P: Platform>(ctx: &Context<'_, P>) {
    if ctx.caller != Caller::DryRun {
        let typos = ctx.typos.take().into_iter().map(|((resource, key), outcome)| (resource, (key, outcome)));
        let notify = async |(key, outcome): (String, Outcome)| {
            ctx.notify(outcome, &format!("tag-key {}", text::digest(&[&key])), "").await.map(drop)
        };
        ctx.for_each_concurrent(typos.collect(), notify).await;
    }
}

async fn heartbeat<P: Platform>(ctx: &Context<'_, P>) -> Result<(), Error> {
    let Caller::Lambda { name, .. } = &ctx.caller else { return Ok(()) };
    let heartbeat = Heartbeat {
        at: ctx.now(),
        function: name.clone(),
        release: env!("CARGO_PKG_VERSION").to_owned(),
        variables: ctx.settings.variables(),
        in_member: Some(ctx.hub.is_some()),
    };
    ctx.store.overwrite(SINGLETON_KEY, heartbeat).await.map(drop)
}

fn subject<P: Platform>(ctx: &Context<'_, P>, event: &Event) -> String {
    let arn = event.resources.first().filter(|resource| resource.starts_with("arn:"));
    arn.cloned().unwrap_or_else(|| ctx.scope.account_arn())
}

impl<P: Platform> Context<'_, P> {
    /// Reports an event that the job does not handle.
    pub fn unhandled(&self, event: &Event) {
        let message = format!(
            "The {} function does not handle this {:?} event from {}.",
            self.job, event.detail_type, event.source
        );
        self.report(Outcome::new(self.job, subject(self, event), reason::UNHANDLED_EVENT, message));
    }

    /// The error for an action that the job does not have.
    pub fn unknown_action(&self, name: &str) -> Error {
        Malformed::new("$.action", format!("{} has no action {name:?}", self.job)).into()
    }
}
