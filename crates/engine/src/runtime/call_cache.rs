//! Shares CloudTrail's calls between the resources of one invocation, because its rate limit is very low.

use std::collections::BTreeMap;
use std::rc::Rc;

use futures_util::lock::Mutex;
use jiff::Timestamp;
use remediator_core::event::CloudTrailEvent;

use super::context::{Caller, Context};
use super::error::Error;
use super::platform::Platform;

type Calls = Result<Rc<[CloudTrailEvent]>, Error>;

/// By the name of a call: the time from which it was read, and the result.
#[derive(Default)]
pub(crate) struct CallCache(Mutex<BTreeMap<&'static str, (Timestamp, Calls)>>);

impl CallCache {
    /// At least the calls that others have made since this time, newest first.
    pub async fn get(&self, ctx: &Context<'_, impl Platform>, name: &'static str, since: Timestamp) -> Calls {
        let mut cache = self.0.lock().await;
        if let Some((_, calls)) = cache.get(name).filter(|(from, _)| *from <= since) {
            return calls.clone();
        }
        let of_others = |call| Some(call).filter(|call| !ctx.is_own_call(call));
        let calls = ctx.lookup_events(name, since, ctx.now().max(since), of_others).await.map(Rc::from);
        cache.insert(name, (since, calls.clone()));
        calls
    }
}

impl<P: Platform> Context<'_, P> {
    pub(crate) fn is_own_call(&self, call: &CloudTrailEvent) -> bool {
        matches!(&self.caller, Caller::Lambda { name, .. } if call.is_from_session(name))
    }
}
