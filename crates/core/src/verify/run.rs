//! The record of a run, from which an interrupted `verify` continues. It is deleted with the test resources.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::delivery::Delivery;
use super::setup::Setup;
use super::verdict::Finding;
use super::wait::Wait;
use crate::record::Record;
use crate::text;

/// The parts advance independently, so that their waits overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Part {
    Probe,
    Volumes,
    Filesystem,
    Launches,
    Capacity,
    Trail,
    Delivery,
}

impl Part {
    pub const ALL: [Self; 7] =
        [Self::Probe, Self::Volumes, Self::Filesystem, Self::Launches, Self::Capacity, Self::Trail, Self::Delivery];
}

/// Why a part ended. The text is a sentence, and is the evidence for what the part left unchecked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    Completed,
    Skipped(String),
    /// AWS refused one of the command's own calls.
    Failed(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub started_at: Timestamp,
    pub setup: Setup,
    pub steps: BTreeMap<String, DoneStep>,
    pub waits: BTreeMap<String, Wait>,
    /// By the assumption's id.
    pub findings: BTreeMap<String, Finding>,
    pub deliveries: BTreeSet<Delivery>,
    pub endings: BTreeMap<Part, Ending>,
}

impl Record for Run {
    const KIND: &'static str = "verify";
}

impl Run {
    pub fn id(&self) -> String {
        text::digest(&[&self.started_at.to_string()])[..8].to_owned()
    }
}

/// Something that the command has done.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DoneStep {
    pub at: Timestamp,
    /// Such as the id of what it created.
    pub value: String,
}
