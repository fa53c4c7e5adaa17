//! A Kubernetes cluster in memory.

use std::collections::BTreeMap;

use remediator_core::ids::VolumeId;

/// Where AWS shows a cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Eks,
    InstanceTags,
    AsgTags,
}

/// How the API server answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Answer {
    #[default]
    Lists,
    NoAccessEntry,
    /// HTTP 503.
    Overloaded,
    NoConnection,
}

#[derive(Clone, Debug, Default)]
pub struct FakeCluster {
    pub kind: Kind,
    pub answer: Answer,
    pub is_private: bool,
    /// Whether the PersistentVolume of each volume is `Released`.
    pub persistent_volumes: BTreeMap<VolumeId, bool>,
}

impl FakeCluster {
    pub fn can_be_asked(&self) -> bool {
        self.kind == Kind::Eks && self.answer == Answer::Lists
    }
}

pub type Clusters = BTreeMap<String, FakeCluster>;
