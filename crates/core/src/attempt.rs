//! The attempts at one AWS write, as a record stores them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::record::Lease;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// All attempts share the history entry of this time.
    pub first_at: Timestamp,
    /// Set while a call may be running, and after a call whose result is unknown.
    pub lease: Option<Lease>,
    pub backoff: Option<Backoff>,
}

impl Attempt {
    pub fn leased(earlier: Option<&Self>, lease: Lease, first_at: Timestamp) -> Self {
        Self { first_at, lease: Some(lease), backoff: earlier.and_then(|earlier| earlier.backoff.clone()) }
    }

    pub fn is_leased(&self, now: Timestamp) -> bool {
        self.lease.is_some_and(|lease| lease.is_held(now))
    }

    /// After a call that was certainly not made. `refusal` is AWS's error, if a retry is likely to get it too.
    #[must_use]
    pub fn not_made(self, refusal: Option<&str>, now: Timestamp) -> Self {
        let backoff = refusal.map(|cause| Backoff::after_failure(self.backoff.as_ref(), cause, now)).or(self.backoff);
        Self { lease: None, backoff, ..self }
    }
}
