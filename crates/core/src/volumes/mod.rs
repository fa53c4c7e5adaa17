//! What the `volumes` job knows and decides.

pub mod backup;
pub mod budget;
pub mod consent;
pub mod custody;
pub mod device;
pub mod event;
pub mod evidence;
pub mod model;
pub mod orphan;
pub mod owner;
pub mod reason;
pub mod resize;
pub mod say;
pub mod shape;
pub mod survey;
mod veto;
pub mod watch;
pub mod with_instance;
