//! What an outcome stores so that a notice can show it as one row of a table.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ids::SnapshotId;
use crate::scope::short_name;

/// A step in the cleanup of a volume that often happens to many volumes at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum VolumeEvent {
    /// The grace period starts when the notice is published.
    GracePeriodStarts {
        length: SignedDuration,
    },
    Reminder {
        due: Timestamp,
    },
    DeletionPlanned,
    DailyLimitReached,
    Cancelled,
    Deleted {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        snapshot: Option<SnapshotId>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        undo_until: Option<Timestamp>,
    },
    /// In the weekly list of unattached volumes.
    Untagged,
    /// Another release stored the row. Its notice is shown in full, and not in a table.
    #[serde(other)]
    Other,
}

/// The settings that a volume's price depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BilledSpec {
    #[serde(rename = "type")]
    pub volume_type: String,
    /// In GiB.
    pub size: u32,
    pub iops: Option<u32>,
    pub throughput: Option<u32>,
}

/// What the table shows of one volume.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct VolumeRow {
    pub event: VolumeEvent,
    pub name: Option<String>,
    pub owner: Option<String>,
    pub spec: Option<BilledSpec>,
    /// Lines that the reader must see. Each distinct one is printed once, below the table.
    pub note: Option<String>,
    /// Set just before the notice is published.
    #[serde(skip)]
    pub monthly_cents: Option<u64>,
}

impl VolumeRow {
    pub(super) fn notes(&self) -> impl Iterator<Item = &str> {
        self.note.iter().flat_map(|note| note.lines())
    }

    pub(super) fn line(&self, arn: &str) -> String {
        let size = self.spec.as_ref().map(|spec| format!("{:>5} GiB  ", spec.size)).unwrap_or_default();
        let snapshot = match &self.event {
            VolumeEvent::Deleted { snapshot: Some(snapshot), .. } => format!("{snapshot}  "),
            _ => String::new(),
        };
        let line = format!("    {}  {size}{snapshot}{}", short_name(arn), self.name.as_deref().unwrap_or_default());
        line.trim_end().to_owned()
    }
}
