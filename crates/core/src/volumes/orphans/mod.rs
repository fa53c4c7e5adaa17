//! Unattached volumes: whether a tag opts them in, their grace period, and when they may be deleted.
//!
//! Three planners share one record: [`tracking`] up to the end of the grace period, [`cleanup`] up to the deletion, and
//! [`check`] after it.

pub mod attachments;
pub mod audit;
pub mod check;
mod check_messages;
pub mod checkpoint;
pub mod cleanup;
pub mod clusters;
pub mod eligibility;
mod fixes;
pub mod grace;
pub mod limits;
mod messages;
pub mod observed;
pub mod pending;
pub mod recycle_tag;
pub mod refusal;
mod report;
pub mod schedule;
pub mod state;
pub mod status;
mod tag_calls;
pub mod tag_writes;
pub mod tracking;
pub mod writes;
