//! Notices: their records, and the SNS message that carries many of them.

pub mod gathering;
mod message;
mod record;
mod subject;
pub mod volume_row;
mod volume_table;

pub use self::message::{MAX_DETAILED_VOLUMES, Message, Origin};
pub use self::record::{LastPublished, NoticeRecord, NoticeStatus, QueuedOutcome};
pub(crate) use self::volume_table::terraform_warning;
