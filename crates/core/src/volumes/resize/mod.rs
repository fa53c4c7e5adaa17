//! Grows a volume to the size that a tag on its instance asks for.

mod desired;
mod filesystem;
mod grow;
mod messages;
mod plan;
mod state;
#[cfg(test)]
mod tests;

pub use self::desired::desired_size;
pub use self::grow::Grow;
pub use self::messages::{BLOCKED_SUBJECT, plan_size_tags};
pub use self::plan::{Observed, is_still_needed, needs_modification, plan};
pub use self::state::{GROW_VOLUME, Modification, ModificationState, ResizeSpec, ResizeState};
