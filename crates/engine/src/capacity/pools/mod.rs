//! Limits, drains and restores a cluster's Karpenter NodePools.

mod commands;
mod reconciler;
mod sweep;

pub use self::commands::{PoolsCommand, cluster_of_group, cluster_of_target, function_access, limited, not_served};
pub(super) use self::commands::{explain, restore};
pub(super) use self::sweep::PoolsSweep;
pub(crate) use self::sweep::report_overdue;
