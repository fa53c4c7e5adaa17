//! Limits the rate of calls, because the account's other tools share AWS's limits.
//!
//! EC2 and CloudTrail document their limits, and half of each is used. EKS, Auto Scaling and Systems Manager do not, so each has one
//! bucket for the whole service, which slows down when AWS throttles a call and speeds up again with each success.
//! So do the listings of Organizations, because a hub's three functions share its low limits.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// Calls that were in flight together are throttled together, so they halve the rate only once.
const SLOWDOWN_INTERVAL: Duration = Duration::from_secs(1);
const MAX_REFILL: Duration = Duration::from_millis(500);
/// About 23 successful calls reverse one slowdown.
const SPEEDUP: f64 = 0.97;

/// A token bucket: its size, and the time in which one token is added.
#[derive(Clone, Copy)]
struct Limit {
    name: &'static str,
    burst: u32,
    refill: Duration,
    is_adaptive: bool,
}

fn limit_for(operation: &'static str) -> Option<Limit> {
    let (service, action) = operation.split_once(':')?;
    let (name, burst, millis) = match (service, action) {
        ("ec2", _) if action.starts_with("Describe") => (operation, 50, 100),
        ("ec2", "CreateSnapshot" | "DeleteVolume") => (operation, 50, 400),
        ("ec2", _) => (operation, 25, 400),
        ("cloudtrail", "LookupEvents") => (operation, 1, 1_000),
        ("ssm", _) => (service, 5, 250),
        ("eks", _) => (service, 50, 16),
        ("autoscaling", _) => (service, 50, 25),
        ("organizations", _) if action.starts_with("List") => (service, 8, 200),
        _ => return None,
    };
    Some(Limit { name, burst, refill: Duration::from_millis(millis), is_adaptive: name == service })
}

struct Bucket {
    /// When the bucket will be full again.
    full_at: Instant,
    /// Longer than the limit's own while the service is throttling.
    refill: Duration,
    slowed_at: Option<Instant>,
    successes: u64,
}

impl Bucket {
    /// There is no burst while the service is throttling.
    fn burst(&self, limit: Limit) -> Duration {
        self.refill * if self.refill > limit.refill { 1 } else { limit.burst }
    }
}

#[derive(Default)]
pub(crate) struct RateLimiter {
    buckets: RefCell<HashMap<&'static str, Bucket>>,
}

impl RateLimiter {
    /// Takes a token, and returns how long to wait before using it.
    pub(crate) fn reserve(&self, operation: &'static str, now: Instant) -> Duration {
        let Some(limit) = limit_for(operation) else { return Duration::ZERO };
        let mut buckets = self.buckets.borrow_mut();
        let new = Bucket { full_at: now, refill: limit.refill, slowed_at: None, successes: 0 };
        let bucket = buckets.entry(limit.name).or_insert(new);
        bucket.full_at = now.max(bucket.full_at) + bucket.refill;
        (bucket.full_at - now).saturating_sub(bucket.burst(limit))
    }

    pub(crate) fn record_throttle(&self, operation: &'static str, now: Instant) {
        self.with_adaptive(operation, |bucket, _| {
            if bucket.slowed_at.is_none_or(|at| now >= at + SLOWDOWN_INTERVAL) {
                (bucket.refill, bucket.slowed_at) = (MAX_REFILL.min(bucket.refill * 2), Some(now));
            }
        });
    }

    pub(crate) fn record_success(&self, operation: &'static str) {
        self.with_adaptive(operation, |bucket, limit| {
            bucket.refill = limit.refill.max(bucket.refill.mul_f64(SPEEDUP));
            bucket.successes += 1;
        });
    }

    /// How many calls to this service have succeeded, if its limit is adaptive.
    pub(crate) fn successes(&self, operation: &'static str) -> Option<u64> {
        self.with_adaptive(operation, |bucket, _| bucket.successes)
    }

    fn with_adaptive<T>(&self, operation: &'static str, apply: impl FnOnce(&mut Bucket, Limit) -> T) -> Option<T> {
        let limit = limit_for(operation).filter(|limit| limit.is_adaptive)?;
        self.buckets.borrow_mut().get_mut(limit.name).map(|bucket| apply(bucket, limit))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn after_half_the_burst_calls_are_spaced_at_half_the_rate() {
        let (rates, now) = (RateLimiter::default(), Instant::now());
        let waits: Vec<_> = (0..27).map(|_| rates.reserve("ec2:DeleteSnapshot", now).as_millis()).collect();
        assert_eq!(waits[23..], [0, 0, 400, 800]);
        assert_eq!(rates.reserve("ec2:DeleteSnapshot", now + Duration::from_secs(2)), Duration::ZERO);
    }

    #[test]
    fn deletions_and_snapshots_each_have_a_burst_of_fifty() {
        let (rates, now) = (RateLimiter::default(), Instant::now());
        let waits: Vec<_> = (0..52).map(|_| rates.reserve("ec2:DeleteVolume", now).as_millis()).collect();
        assert_eq!(waits[49..], [0, 400, 800]);
        assert_eq!(rates.reserve("ec2:CreateSnapshot", now), Duration::ZERO);
    }

    #[test]
    fn a_throttled_service_slows_down_for_all_its_operations_and_then_recovers() {
        let (rates, start) = (RateLimiter::default(), Instant::now());
        let spacing = |seconds| {
            let now = start + Duration::from_secs(seconds);
            rates.reserve("eks:DescribeCluster", now);
            rates.reserve("eks:UpdateNodegroupConfig", now).as_millis()
        };
        assert_eq!(spacing(0), 0);
        for seconds in [1, 1, 1, 2, 3] {
            rates.record_throttle("eks:DescribeNodegroup", start + Duration::from_secs(seconds));
        }
        assert_eq!((spacing(4), rates.reserve("autoscaling:DescribeAutoScalingGroups", start)), (128, Duration::ZERO));
        (0..70).for_each(|_| rates.record_success("eks:ListClusters"));
        assert_eq!(spacing(5), 0);
    }
}
