//! Puts a cluster's Karpenter nodes to sleep through Kubernetes: limits each NodePool, deletes its NodeClaims, and
//! restores the pool at the wake.
//!
//! [`Step`] lists the planners. They share one [`PoolsState`] for each cluster.

mod access;
mod drain;
mod input;
mod limit;
mod messages;
mod model;
mod schedule;
mod state;
mod step;
mod writes;

pub use access::{RIGHTS, Right, access_outcome};
pub use drain::claims_to_delete;
pub use input::{Input, InstanceFacts, Lookup, ObservedPools, PoolsSummary};
pub use messages::{left_limited, limited_outcome, unfinished_command, wake_overdue};
pub use model::{NodeClaim, NodePool};
pub use schedule::cluster_gone;
pub use state::PoolsState;
pub use step::Step;
pub use writes::{DeleteClaims, PatchPool, PoolWrite};
