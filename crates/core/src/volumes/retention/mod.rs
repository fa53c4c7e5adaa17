//! Keeps the snapshot of a deleted volume for the retention period, and then deletes it.

mod messages;
mod plan;
pub mod state;

pub use self::plan::{DeleteSnapshot, Lookup, Observed, needs_snapshot, plan, shows_interest};
