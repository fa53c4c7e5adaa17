//! `remediator undo` of a volume's deletion: restores the volume from Recycle Bin or from its snapshot.

mod action;
mod by_team;
mod messages;
mod plan;

pub use self::action::{CreatedVolume, Method, Restore, completed_entry, entry_id, restored_volume};
pub use self::by_team::RestoredByTeam;
pub use self::plan::{Observed, ReadSources, Sources, deletion_from_recycle_bin, deletion_from_snapshot, plan};
