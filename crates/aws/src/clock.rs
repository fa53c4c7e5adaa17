//! The time by AWS's clock.
//!
//! The CLI compares its time with times from AWS and from the functions, and stores it in holds and leases. The clock
//! of a workstation or a CI runner can be minutes off, so it is corrected from the `Date` header of a reply.

use std::sync::atomic::{AtomicI64, Ordering};

use aws_sdk_sts::config::interceptors::BeforeDeserializationInterceptorContextRef;
use aws_sdk_sts::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_smithy_runtime_api::box_error::BoxError;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

/// The header has whole seconds and takes time to arrive, so a smaller difference shows nothing.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(3);

/// What to add to the host's clock, which all accounts and regions share.
static OFFSET_MILLIS: AtomicI64 = AtomicI64::new(0);

pub(crate) fn now() -> Timestamp {
    Timestamp::now() + SignedDuration::from_millis(OFFSET_MILLIS.load(Ordering::Relaxed))
}

fn offset(date: &str, host: Timestamp) -> Option<SignedDuration> {
    let offset = DateTimeParser::new().parse_timestamp(date).ok()?.duration_since(host);
    // The header's time is rounded down, so add half a second.
    Some(if offset.abs() > TOLERANCE { offset + SignedDuration::from_millis(500) } else { SignedDuration::ZERO })
}

/// Sets the clock from the reply to a request.
#[derive(Debug)]
pub(crate) struct SetClock;

impl Intercept for SetClock {
    fn name(&self) -> &'static str {
        "SetClock"
    }

    fn read_after_transmit(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        if let Some(offset) = context.response().headers().get("date").and_then(|date| offset(date, Timestamp::now())) {
            OFFSET_MILLIS.store(offset.as_millis().try_into()?, Ordering::Relaxed);
        }
        Ok(())
    }
}
