//! What the `volumes` job knows and decides.

pub mod command_write;
pub mod delete_on_termination;
pub mod device;
pub mod event;
pub mod filesystem;
pub mod messages;
pub mod model;
pub mod orphans;
pub mod owner;
pub mod performance;
pub mod protection;
pub mod reason;
pub mod recycle_bin;
pub mod resize;
pub mod restore;
pub mod retention;
mod row;
pub mod snapshot_tags;
pub mod spec;
pub mod tagging;
pub mod untagged;
