//! The instances that a change has stopped, as its history entry holds them for `savings`.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::InstanceId;
use crate::tags::Tags;

/// A group as it was when it was put to sleep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoppedGroup {
    /// How many instances of each type the sleep stops.
    pub instances: BTreeMap<String, u32>,
    pub tags: Tags,
    pub cluster_tags: Tags,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoppedInstances {
    pub instances: Vec<StoppedInstance>,
    /// When they could be replaced. Until that has happened it is the scheduled time, which a stop-only schedule lacks.
    pub back_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoppedInstance {
    pub id: InstanceId,
    #[serde(rename = "type")]
    pub instance_type: String,
    /// `None` until it is seen to have ended. A drain can be blocked all night.
    pub ended_at: Option<Timestamp>,
}

impl StoppedInstances {
    /// Records the end of each instance that has none and is not among `running`.
    #[must_use]
    pub fn ended(mut self, running: &BTreeSet<InstanceId>, at: Timestamp) -> Self {
        for instance in self.instances.iter_mut().filter(|instance| !running.contains(&instance.id)) {
            instance.ended_at.get_or_insert(at);
        }
        self
    }
}
