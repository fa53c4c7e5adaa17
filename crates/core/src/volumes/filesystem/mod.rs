//! Grows the file system of a volume that the job has grown: through Systems Manager, or by asking a person.
//!
//! The resize planner adds a [`Growth`] to the volume's record when the new size is usable. The planner here removes it.

mod messages;
mod plan;
mod run;
mod script;
mod state;

pub use self::messages::SUBJECT;
pub use self::plan::{is_opted_in, is_still_needed, plan};
pub use self::run::{GROW_FILESYSTEM, RunDocument};
pub use self::script::CommandStatus;
pub use self::state::{DELIVERY_TIMEOUT, Growth, SentCommand};
