//! `remediator undo` of a volume's deletion: restores the volume from Recycle Bin or from its snapshot.

mod action;
mod messages;
mod plan;

pub use self::action::{CreatedVolume, Method, Restore, entry_id, restored_volume};
pub use self::plan::{Observed, ReadSources, Sources, deletion_from_recycle_bin, deletion_from_snapshot, plan};
