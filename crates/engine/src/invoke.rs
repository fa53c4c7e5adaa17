//! What happens around every job: reading the input, dropping what is not ours, notices and the heartbeat.

use remediator_core::event::{Event, Input, Malformed};
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason;
use remediator_core::record::{Heartbeat, SINGLE};
use serde_json::Value;

use crate::{Fault, Platform, Role, Run};

/// How an invocation ended.
#[derive(Debug)]
pub struct Invocation {
    pub reply: Reply,
    pub swept: bool,
    /// Set when the invocation must fail, so that Lambda tries again.
    pub fault: Option<Fault>,
}

/// Runs a job's `handle` on one payload.
pub async fn invoke<'a, P: Platform>(
    run: &Run<'a, P>,
    payload: &Value,
    handle: impl AsyncFnOnce(&Run<'a, P>, Input) -> Result<(), Fault>,
) -> Invocation {
    let result = match accept(run, payload) {
        Ok(Some(Input::Sweep)) => sweep(run, handle).await,
        Ok(Some(input)) => handle(run, input).await,
        Ok(None) => Ok(()),
        Err(fault) => Err(fault),
    };
    let swept = run.sweeping.get();
    if swept {
        // The next sweep is the retry for one resource. Only a fault of the whole sweep fails it.
        run.curable.take();
    }
    run.or_fail(result).await;
    run.send_notices().await;
    Invocation { reply: run.take_reply(), swept, fault: run.curable.take() }
}

fn accept<P: Platform>(run: &Run<'_, P>, payload: &Value) -> Result<Option<Input>, Fault> {
    let event = match Input::parse(payload)? {
        Input::Event(event) => event,
        other => return Ok(Some(other)),
    };
    let ours = |name: &str| event.api_call().ok().flatten().is_some_and(|call| call.made_by(name));
    let (reason, message) = if (&event.account, &event.region) != (&run.scope.account, &run.scope.region) {
        (reason::FOREIGN_EVENT, format!("The event is from account {} in {}.", event.account, event.region))
    } else if matches!(&run.role, Role::Function { name, .. } if ours(name)) {
        (reason::OWN_EVENT, "This function's own call caused the event.".to_owned())
    } else {
        return Ok(Some(if event.is_tick() { Input::Sweep } else { Input::Event(event) }));
    };
    run.report(Outcome::new(run.job, subject(run, &event), reason, message));
    Ok(None)
}

async fn sweep<'a, P: Platform>(
    run: &Run<'a, P>,
    handle: impl AsyncFnOnce(&Run<'a, P>, Input) -> Result<(), Fault>,
) -> Result<(), Fault> {
    run.sweeping.set(true);
    let work = async {
        run.or_fail(run.load_notices().await).await;
        handle(run, Input::Sweep).await
    };
    let (result, beat) = futures_util::join!(work, heartbeat(run));
    run.or_fail(beat).await;
    result
}

async fn heartbeat<P: Platform>(run: &Run<'_, P>) -> Result<(), Fault> {
    let Role::Function { name, .. } = &run.role else { return Ok(()) };
    let heartbeat = Heartbeat {
        at: run.now(),
        function: name.clone(),
        release: env!("CARGO_PKG_VERSION").to_owned(),
        variables: run.settings.variables(),
    };
    run.store.overwrite(SINGLE, heartbeat).await.map(drop)
}

fn subject<P: Platform>(run: &Run<'_, P>, event: &Event) -> String {
    let arn = event.resources.first().filter(|resource| resource.starts_with("arn:"));
    arn.cloned().unwrap_or_else(|| run.scope.account_arn())
}

impl<P: Platform> Run<'_, P> {
    /// A job's answer to an event that it has no use for.
    pub fn unhandled(&self, event: &Event) {
        let message = format!(
            "The {} function does not handle this {:?} event from {}.",
            self.job, event.detail_type, event.source
        );
        self.report(Outcome::new(self.job, subject(self, event), reason::UNHANDLED_EVENT, message));
    }

    /// A job's answer to an action that it does not have.
    pub fn unknown_action(&self, name: &str) -> Fault {
        Malformed::new("$.action", format!("{} has no action {name:?}", self.job)).into()
    }
}
