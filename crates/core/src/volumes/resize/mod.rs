//! Gives a volume the size, type, IOPS and throughput that tags on its instance ask for, in one modification.

mod compare;
mod desired;
mod follow;
mod messages;
mod modify;
mod plan;
mod spec;
mod state;
mod tag_messages;
#[cfg(test)]
mod tests;
mod undo;
mod undo_messages;

pub use self::desired::{Request, tagged_request};
pub use self::messages::BLOCKED_SUBJECT;
pub use self::modify::Modify;
pub use self::plan::{Lookup, Observed, is_still_needed, needs_latest_modification, needs_modification, plan};
pub use self::spec::{GROW_VOLUME, MODIFY_VOLUME, ResizeSpec, UNDO_MODIFY_VOLUME};
pub use self::state::{Modification, ModificationState, ResizeState};
pub use self::tag_messages::plan_device_tags;
pub use self::undo::plan_undo;
