//! The sizes of node groups and Auto Scaling groups: repairs, `scale`, and schedules.
//!
//! [`Step`] lists the planners. They share one [`GroupState`] for each group.

pub mod fix;
pub mod karpenter;
pub mod pools;
pub mod reason;
pub mod schedule;
pub mod scheduled_actions;

mod action;
mod autoscaler;
mod awake_until;
mod calls;
mod cluster;
mod decision;
mod event;
mod explain;
mod findings;
mod guards;
mod hold;
mod input;
mod keep;
mod manual;
mod model;
mod nodes;
mod plan;
mod policy;
mod progress;
mod repair;
mod request;
mod resize;
mod sizes;
mod sleep;
mod state;
mod step;
mod tag_changes;
mod wake;
mod zones;

pub use autoscaler::{is_restarted_by_autoscaler, restarted_after};
pub use calls::SCALING_CALLS;
pub use cluster::{ClusterNodes, KarpenterMode, Node, NodeCounts, NodeFilter, RegionNodes};
pub use event::{RequestSource, ScaleRequest, UPDATE_CALL};
pub use explain::{ScheduledGroup, explain_idle, waiting_changes};
pub use hold::{HoldEnd, hold_change, left_at_zero};
pub use input::{Freshness, GroupPlan, Lookup, Observed, PlanInput, REQUEST_TTL, ResizeGroup};
pub use manual::later_change;
pub use model::{Asg, Group, GroupId, GroupStatus, Instance, Keep, Nodegroup, Update, UpdateStatus, WarmPool};
pub use nodes::{ReadyNodes, cluster_to_ask, nodes_confirmation, nodes_report};
pub use policy::{TagPolicy, tag_error_outcome, tag_errors};
pub use progress::{ended_outcome, group_gone};
pub use resize::{PendingResize, Resize, ResizeKind};
pub use sizes::{OrderError, PartialSizes, Sizes, order};
pub use state::{GroupState, SavedSizes};
pub use step::Step;
pub use wake::wake_overdue;

#[cfg(test)]
mod tests;
