//! The attempts at one write: its lease, its backoff and the time of its history entry.
//!
//! Only the executor computes an [`Attempt`]. Each record stores it in its own fields, through
//! [`Write::store`](crate::write::Write::store).

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::call::{AwsError, CallResult};
use crate::plan::{Env, Trigger};
use crate::record::Lease;
use crate::retry::RetryPolicy;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    /// All attempts share the history entry of this time.
    pub first_at: Timestamp,
    /// Set while a call may be running, and after a call that may have taken effect.
    pub lease: Option<Lease>,
    pub backoff: Option<Backoff>,
}

impl Attempt {
    /// The attempt that follows `earlier`, by an invocation whose leases end with `lease`.
    pub fn begin(earlier: Option<&Self>, lease: Lease, policy: &RetryPolicy, now: Timestamp) -> Self {
        Self {
            first_at: earlier.map_or(now, |earlier| earlier.first_at),
            lease: Some(Lease { until: policy.max_lease.map_or(lease.until, |max| lease.until.min(now + max)) }),
            backoff: earlier.and_then(|earlier| earlier.backoff.clone()),
        }
    }

    pub fn is_leased(&self, now: Timestamp) -> bool {
        self.lease.is_some_and(|lease| lease.is_held(now))
    }

    /// The backoff that forbids another attempt now. An operator's command never waits for one.
    pub fn running_backoff(&self, policy: &RetryPolicy, env: Env<'_>) -> Option<&Backoff> {
        let is_exempt = match env.trigger {
            Trigger::Command => true,
            Trigger::Event => policy.event_ends_backoff && !env.is_dry_run,
            Trigger::Sweep => false,
        };
        self.backoff
            .as_ref()
            .filter(|backoff| backoff.is_waiting(env.now) && policy.max_backoff.is_some() && !is_exempt)
    }

    /// The attempt after its call. `unknown` is the lease of an earlier call that may have taken effect: a failure now
    /// does not show that it had none. `is_expected` marks a rejection that the write handles without a backoff.
    #[must_use]
    pub fn after<T>(
        self,
        result: &CallResult<T>,
        (unknown, is_expected): (Option<Lease>, bool),
        policy: &RetryPolicy,
        now: Timestamp,
    ) -> Self {
        let refusal = match result {
            CallResult::Ok(_) => return self,
            CallResult::Unknown(_) if policy.keeps_lease_if_unknown => return self,
            CallResult::Unknown(_) => return Self { lease: Some(Lease { until: now }), ..self },
            CallResult::Aborted { cause, is_refusal: true } if policy.refused_read_backs_off => Some(cause.clone()),
            other => other.refusal().filter(|_| !is_expected).map(AwsError::cause),
        };
        let attempt = Self { lease: unknown, ..self };
        match refusal {
            Some(cause) => attempt.after_failure(cause, policy, now),
            None => attempt,
        }
    }

    /// Also for work that AWS accepted, and that then failed.
    #[must_use]
    pub fn after_failure(self, cause: String, policy: &RetryPolicy, now: Timestamp) -> Self {
        let Some(max) = policy.max_backoff else { return self };
        let backoff = Backoff::after_failure(self.backoff.as_ref(), cause, now);
        Self { backoff: Some(Backoff { retry_at: backoff.retry_at.min(now + max), ..backoff }), ..self }
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;
    use crate::call::{ErrorKind, Stale};
    use crate::retry::{AT_ONCE, DELETE_SNAPSHOT, DELETE_VOLUME, MODIFY_VOLUME, RESIZE_GROUP};
    use crate::scope::Scope;
    use crate::settings::Settings;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn lease(minutes: i64) -> Lease {
        Lease { until: NOW + SignedDuration::from_mins(minutes) }
    }

    fn error(kind: ErrorKind) -> AwsError {
        AwsError { operation: "any", subject: String::new(), kind, code: "Code".into(), message: "text".into() }
    }

    fn refused(times: usize, policy: &RetryPolicy) -> Attempt {
        let first = Attempt::begin(None, lease(5), policy, NOW);
        let result = CallResult::<()>::Rejected(error(ErrorKind::AccessDenied));
        (0..times).fold(first, |attempt, _| attempt.after(&result, (None, false), policy, NOW))
    }

    #[test]
    fn a_retry_keeps_the_first_time_and_the_backoff_and_takes_a_new_lease() {
        let (earlier, later) = (refused(2, &RESIZE_GROUP), lease(60).until);
        let retry = |policy| Attempt::begin(Some(&earlier), lease(65), policy, later);
        assert_eq!(retry(&RESIZE_GROUP), Attempt { lease: Some(lease(62)), ..earlier.clone() });
        assert_eq!(retry(&DELETE_VOLUME).lease, Some(lease(65)));
        assert!(retry(&RESIZE_GROUP).is_leased(later) && !retry(&RESIZE_GROUP).is_leased(lease(62).until));
    }

    #[test]
    fn each_result_leaves_its_lease_and_its_backoff() {
        use CallResult::{Aborted, OverQuota, Rejected, Unknown};
        let aborted = |is_refusal| Aborted { cause: "denied".into(), is_refusal };
        for (policy, result, earlier, expected) in [
            (DELETE_VOLUME, CallResult::Ok(()), (None, false), (Some(lease(5)), false)),
            (DELETE_VOLUME, Unknown(error(ErrorKind::Transient)), (None, false), (Some(lease(5)), false)),
            (MODIFY_VOLUME, Unknown(error(ErrorKind::Transient)), (None, false), (Some(lease(0)), false)),
            (DELETE_VOLUME, Rejected(error(ErrorKind::Rejected)), (None, false), (None, true)),
            (DELETE_VOLUME, Rejected(error(ErrorKind::Rejected)), (Some(lease(-1)), false), (Some(lease(-1)), true)),
            (DELETE_VOLUME, Rejected(error(ErrorKind::InUse)), (None, true), (None, false)),
            (DELETE_VOLUME, Rejected(error(ErrorKind::Throttled)), (None, false), (None, false)),
            (AT_ONCE, Rejected(error(ErrorKind::Rejected)), (None, false), (None, false)),
            (DELETE_VOLUME, aborted(true), (None, false), (None, true)),
            (DELETE_VOLUME, aborted(false), (None, false), (None, false)),
            (DELETE_SNAPSHOT, aborted(true), (None, false), (None, false)),
            (DELETE_VOLUME, CallResult::Stale(Stale("changed")), (None, false), (None, false)),
            (
                DELETE_VOLUME,
                OverQuota(crate::quota::ReachedLimit::Own),
                (Some(lease(-1)), false),
                (Some(lease(-1)), false),
            ),
        ] {
            let after = Attempt::begin(None, lease(5), &policy, NOW).after(&result, earlier, &policy, NOW);
            assert_eq!((after.lease, after.backoff.is_some()), expected, "{result:?} under {policy:?}");
        }
    }

    #[test]
    fn a_backoff_has_its_policys_limit_and_exemptions() {
        assert_eq!(refused(9, &RESIZE_GROUP).backoff.map(|backoff| backoff.retry_at), Some(lease(15).until));
        let (scope, settings) = (Scope::from_arn("arn:aws:x:r:1:x").expect("an ARN"), Settings::default());
        for (policy, trigger, is_dry_run, minutes, waits) in [
            (MODIFY_VOLUME, Trigger::Sweep, false, 59, true),
            (MODIFY_VOLUME, Trigger::Sweep, false, 60, false),
            (MODIFY_VOLUME, Trigger::Event, false, 0, false),
            (MODIFY_VOLUME, Trigger::Event, true, 0, true),
            (DELETE_VOLUME, Trigger::Event, false, 0, true),
            (DELETE_VOLUME, Trigger::Command, false, 0, false),
            (AT_ONCE, Trigger::Sweep, false, 0, false),
        ] {
            let env = Env { scope: &scope, settings: &settings, trigger, is_dry_run, now: lease(minutes).until };
            assert_eq!(
                refused(2, &DELETE_VOLUME).running_backoff(&policy, env).is_some(),
                waits,
                "{trigger:?} {policy:?}"
            );
        }
    }
}
