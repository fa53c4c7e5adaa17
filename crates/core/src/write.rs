//! The pure half of an AWS write. `remediator_engine::Action` is the half that reads and calls AWS.

use jiff::Timestamp;

use crate::attempt::Attempt;
use crate::call::{AwsError, CallResult};
use crate::change::Change;
use crate::gate::Gate;
use crate::outcome::Outcome;
use crate::plan::{Env, Plan, Report};
use crate::quota::QuotaRequest;
use crate::reason::CLAIMED;
use crate::record::Record;
use crate::retry::RetryPolicy;
use crate::scope::Job;

#[derive(Clone, Debug)]
pub struct WriteSpec {
    /// The IAM action of the call, which selects its rate limit.
    pub operation: &'static str,
    /// A verb phrase for messages, such as "delete the snapshot".
    pub purpose: String,
    pub policy: RetryPolicy,
    /// Whether AWS finishes the work later. If so, a later plan ends the history entry.
    pub is_asynchronous: bool,
    /// The call is made only if each of these daily limits has room.
    pub quotas: Vec<QuotaRequest>,
}

impl WriteSpec {
    pub fn new(operation: &'static str, purpose: impl Into<String>, policy: RetryPolicy) -> Self {
        Self { operation, purpose: purpose.into(), policy, is_asynchronous: false, quotas: Vec::new() }
    }
}

/// Who reports a call that AWS has rejected, and whether the write then backs off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handling {
    /// The executor returns the error, and the write backs off.
    Failure,
    /// [`Write::finish`] reports it, and the write backs off.
    Explained,
    /// [`Write::finish`] reports it, and there is no backoff.
    Expected,
}

impl Handling {
    pub fn expected_if(is_expected: bool) -> Self {
        if is_expected { Self::Expected } else { Self::Failure }
    }
}

pub trait Write {
    type State: Record + Clone + PartialEq;
    type Output;

    fn spec(&self, env: Env<'_>) -> WriteSpec;

    /// What is reported in place of the call while the gate is closed.
    fn intent(&self, gate: &Gate, env: Env<'_>) -> Report;

    /// The state to store if the gate is closed from the start.
    fn state_if_blocked(&self, planned: Option<Self::State>, _gate: &Gate) -> Option<Self::State> {
        planned
    }

    /// The history entry. Its id must be the same for every attempt.
    fn change(&self, _first_at: Timestamp, _env: Env<'_>) -> Option<Change> {
        None
    }

    /// Reads this write's attempt from the record. A lease that has ended marks a call that may have taken effect, so a
    /// planner first ends an attempt that AWS has shown to have had none.
    fn attempt(&self, state: &Self::State) -> Option<Attempt>;

    /// Puts the attempt into the record.
    fn store(&self, state: Option<Self::State>, attempt: Attempt, env: Env<'_>) -> Self::State;

    fn handling(&self, _rejection: &AwsError) -> Handling {
        Handling::Failure
    }

    /// What follows from the result, besides the attempt that `state` already has.
    fn finish(&self, state: Self::State, result: &CallResult<Self::Output>, env: Env<'_>) -> Plan<Self::State>;

    /// The outcome if another invocation holds the lease, or a backoff is running. The executor asks this first. A
    /// planner may ask it too, to save a read.
    fn reason_to_wait(&self, state: Option<&Self::State>, job: Job, arn: &str, env: Env<'_>) -> Option<Report> {
        let (attempt, WriteSpec { purpose, policy, .. }) = (self.attempt(state?)?, self.spec(env));
        if attempt.is_leased(env.now) {
            return Some(Outcome::new(job, arn, CLAIMED, format!("Another invocation is about to {purpose}.")).into());
        }
        attempt.running_backoff(&policy, env).map(|backoff| backoff.report(job, arn, purpose))
    }
}
