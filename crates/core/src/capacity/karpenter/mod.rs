//! Terminates the Karpenter nodes of a sleeping cluster that were not drained.

mod action;
mod plan;
mod report;
mod state;

pub use action::{TerminateNodes, refuse_undo};
pub use plan::{ClusterLookup, Member, ObservedCluster, plan};
pub use report::{IDLE_SCHEDULE_SUBJECT, nodes_report};
pub use state::KarpenterState;
