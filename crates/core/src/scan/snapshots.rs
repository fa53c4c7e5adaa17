//! Snapshots whose volume is gone, and that no image or backup tool accounts for.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::dollars;
use crate::ids::{SnapshotId, VolumeId};
use crate::prices::PriceList;
use crate::tags::{self, Tags};
use crate::volumes::spec::{Gib, TOKEN_TAG};

/// How the lower-case tag keys start with which a tool marks the snapshots that it deletes itself.
const TOOL_TAGS: [&str; 11] = [
    TOKEN_TAG,
    "aws:backup:",
    "aws:dlm:",
    "dlm:managed",
    "csivolumesnapshotname",
    "velero.io/",
    "ark.heptio.com/",
    "kanister.io/",
    "cpm_policy_name",
    "awselasticdisasterrecoverymanaged",
    "awsapplicationmigrationservicemanaged",
];
/// The volume id that EC2 usually gives to a copy or an import.
const NO_VOLUME: &str = "vol-ffffffff";
/// How the descriptions start that the console and `CopyImage` give to a copy.
const COPY_DESCRIPTIONS: [&str; 2] = ["[Copied ", "Copied for DestinationAmi "];
const GIB: u64 = 1 << 30;

/// Only what the report shows, because an account can have 100,000 of them.
#[derive(Clone, Debug, Serialize)]
pub struct Snapshot {
    pub id: SnapshotId,
    pub name: Option<Box<str>>,
    pub volume_id: VolumeId,
    /// The size of the volume.
    pub gib: Gib,
    pub created_at: Option<Timestamp>,
    /// The size of all its blocks, including those that it shares with other snapshots. EC2 may not give it.
    #[serde(skip)]
    pub full_bytes: Option<u64>,
    #[serde(rename = "max_monthly_usd", with = "dollars")]
    pub cents: Option<u64>,
}

impl Snapshot {
    /// Whether the snapshot is left over if its volume is gone and nothing launches from it. The volume id of a copy
    /// means nothing, and a copy is usually a backup of a volume in another region.
    pub fn may_be_left_over(&self, description: &str, tags: &Tags) -> bool {
        let is_copy = ["", NO_VOLUME].contains(&self.volume_id.as_str())
            || COPY_DESCRIPTIONS.iter().any(|start| description.starts_with(start));
        let is_of_tool = |key: String| TOOL_TAGS.iter().any(|start| key.starts_with(start));
        !is_copy && !tags.keep() && !tags.iter().map(|(key, _)| tags::normal(key)).any(is_of_tool)
    }

    /// Cents a month if it shares no block. An archived snapshot costs less.
    pub fn max_cents(&self, prices: &PriceList) -> Option<u64> {
        let gib = self.full_bytes.map_or(f64::from(self.gib.0), |bytes| bytes as f64 / GIB as f64);
        Some((gib * (prices.snapshot_gib? * 100.0)).ceil() as u64)
    }
}

/// The cost of the largest snapshot of each volume. The snapshots of one volume share most of their blocks, so their sum
/// would be many times the bill. EC2 does not say how much changed between them.
pub fn total_cents<'a>(snapshots: impl IntoIterator<Item = &'a Snapshot>) -> u64 {
    let mut largest = BTreeMap::<_, u64>::new();
    for snapshot in snapshots {
        let cents = largest.entry(&snapshot.volume_id).or_default();
        *cents = (*cents).max(snapshot.cents.unwrap_or(0));
    }
    largest.values().sum()
}
