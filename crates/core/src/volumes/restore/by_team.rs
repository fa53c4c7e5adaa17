//! How a team's `undo` tells the function that a person has restored a volume.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::Record;

/// Stored under the volume's id until the next sweep. A team may not write the volume's own record, because it could
/// end a grace period there. Whatever this record holds, it can only stop a deletion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoredByTeam {
    pub at: Timestamp,
}

impl Record for RestoredByTeam {
    const KIND: &'static str = "restored";
}
