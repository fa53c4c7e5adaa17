//! The planners of a cluster's NodePools, in the order in which they run.

use super::access::plan_access;
use super::drain::{plan_batch, plan_drain_result, plan_progress};
use super::input::Input;
use super::limit::plan_pool;
use super::model::NodeClaim;
use super::schedule::{plan_keep, plan_schedule, plan_sleep_command, plan_wake_command};
use super::writes::Planned;
use crate::capacity::hold::HoldEnd;

#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// Whether a `remediator:keep` that was removed from the cluster is still in force.
    Keep,
    /// Whether the pools should be limited. This and the two commands need no answer from the cluster.
    Schedule,
    WakeCommand(&'a HoldEnd),
    SleepCommand,
    /// Lists the pools, and checks the function's rights.
    Access,
    /// Limits or restores the pool of this name.
    Pool(&'a str),
    /// The result of a deletion of this pool's claims that got no reply.
    DrainResult(&'a str),
    /// Deletes some of one pool's [`claims_to_delete`](super::claims_to_delete).
    Batch(&'a [NodeClaim]),
    /// Counts the nodes that remain.
    Progress,
}

impl Step<'_> {
    /// `cause` is for the history.
    pub fn plan(self, input: &Input<'_>, cause: &str) -> Planned {
        match self {
            Self::Keep => plan_keep(input),
            Self::Schedule => plan_schedule(input),
            Self::WakeCommand(end) => Ok(plan_wake_command(input, end)),
            Self::SleepCommand => Ok(plan_sleep_command(input)),
            Self::Access => plan_access(input),
            Self::Pool(name) => plan_pool(input, name, cause),
            Self::DrainResult(name) => plan_drain_result(input, name),
            Self::Batch(claims) => plan_batch(input, claims, cause),
            Self::Progress => plan_progress(input),
        }
    }
}
