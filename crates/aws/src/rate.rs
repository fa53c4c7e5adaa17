//! Keeps our calls to half of the rates that AWS documents, since the account's other tools share them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// Our share of an operation's token bucket: its size, and the time in which one token comes back.
fn share(operation: &str) -> Option<(u32, Duration)> {
    let (burst, millis) = match operation.split_once(':')? {
        ("ec2", action) if action.starts_with("Describe") => (50, 100),
        ("ec2", "CreateSnapshot" | "DeleteVolume") => (50, 400),
        ("ec2", _) => (25, 400),
        ("cloudtrail", "LookupEvents") => (1, 1_000),
        _ => return None,
    };
    Some((burst, Duration::from_millis(millis)))
}

#[derive(Default)]
pub(crate) struct Rates {
    /// For each operation, when its bucket will be full again.
    full_at: RefCell<HashMap<&'static str, Instant>>,
    /// Tokens that have been waited for, and not used yet.
    prepaid: RefCell<HashMap<&'static str, u32>>,
}

impl Rates {
    pub(crate) fn prepay(&self, operation: &'static str) {
        *self.prepaid.borrow_mut().entry(operation).or_default() += 1;
    }

    /// Tokens that went unused must not pile up into a burst beyond our share.
    pub(crate) fn forfeit_prepaid(&self) {
        self.prepaid.borrow_mut().clear();
    }

    /// Uses a token that has been waited for, if there is one.
    pub(crate) fn redeem(&self, operation: &'static str) -> bool {
        self.prepaid.borrow_mut().get_mut(operation).filter(|left| **left > 0).map(|left| *left -= 1).is_some()
    }

    /// Takes a token, and says how long to wait before using it.
    pub(crate) fn reserve(&self, operation: &'static str, now: Instant) -> Duration {
        let Some((burst, refill)) = share(operation) else { return Duration::ZERO };
        let mut buckets = self.full_at.borrow_mut();
        let full_at = buckets.entry(operation).or_insert(now);
        *full_at = now.max(*full_at) + refill;
        (*full_at - now).saturating_sub(refill * burst)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_half_the_burst_calls_are_spaced_at_half_the_rate() {
        let (rates, now) = (Rates::default(), Instant::now());
        let waits: Vec<_> = (0..52).map(|_| rates.reserve("ec2:DeleteVolume", now).as_millis()).collect();
        assert_eq!(waits[48..], [0, 0, 400, 800]);
        assert_eq!(rates.reserve("ec2:CreateSnapshot", now), Duration::ZERO);
        assert_eq!(rates.reserve("ec2:DeleteVolume", now + Duration::from_secs(2)), Duration::ZERO);
    }

    #[test]
    fn a_token_that_was_waited_for_is_good_for_one_call_of_its_operation_in_its_invocation() {
        let rates = Rates::default();
        rates.prepay("ec2:DeleteVolume");
        assert!(!rates.redeem("ec2:CreateSnapshot"));
        assert_eq!([rates.redeem("ec2:DeleteVolume"), rates.redeem("ec2:DeleteVolume")], [true, false]);
        rates.prepay("ec2:DeleteVolume");
        rates.forfeit_prepaid();
        assert!(!rates.redeem("ec2:DeleteVolume"));
    }
}
