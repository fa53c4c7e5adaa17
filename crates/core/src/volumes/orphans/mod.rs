//! Unattached volumes: whether a tag opts them in, their grace period, and when they may be deleted.
//!
//! Start at [`plan::plan`]. It updates the stored state with [`status::evaluate`], then chooses outcomes and an action.

pub mod actions;
pub mod attachments;
pub mod audit;
pub mod check;
mod check_messages;
pub mod checkpoint;
pub mod clusters;
pub mod eligibility;
mod fixes;
pub mod grace;
pub mod limits;
mod messages;
pub mod observed;
pub mod pending;
pub mod plan;
pub mod recycle_tag;
pub mod refusal;
mod report;
pub mod schedule;
pub mod state;
pub mod status;
mod tag_calls;
