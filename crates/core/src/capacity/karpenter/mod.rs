//! Terminates a sleeping cluster's Karpenter nodes, which keep running when their controller has stopped.

mod action;
mod plan;
mod state;

pub use action::{TERMINATE_ACTION, TerminateNodes, refuse_undo};
pub use plan::{ClusterLookup, Member, ObservedCluster, nodes_report, plan};
pub use state::KarpenterState;
