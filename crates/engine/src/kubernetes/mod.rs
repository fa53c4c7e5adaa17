//! Reads the Kubernetes clusters of a region, for the `volumes` job and for `doctor`.

mod access;
mod api;
mod doctor;
mod reader;

pub use self::api::{EksCluster, Endpoint, GroupSummary, KubernetesApi};
pub use self::doctor::diagnose;
pub use self::reader::ClusterReader;
