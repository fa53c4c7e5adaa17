//! The fields of a Kubernetes Node that the `capacity` job reads.

use serde::Deserialize;

use crate::ids::InstanceId;

/// Karpenter sets this taint when it starts to drain a node.
const DISRUPTED_TAINT: &str = "karpenter.sh/disrupted";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Object")]
pub struct KubeNode {
    pub name: String,
    /// A Fargate node has none.
    pub instance: Option<InstanceId>,
    /// This can stay true for a time after the instance has ended.
    pub is_ready: bool,
    pub is_draining: bool,
}

/// The instance in a `providerID` such as `aws:///us-east-1a/i-0123`.
pub fn instance_of(provider_id: &str) -> Option<InstanceId> {
    provider_id.strip_prefix("aws://")?.rsplit('/').next().filter(|id| id.starts_with("i-")).map(Into::into)
}

#[derive(Deserialize)]
struct Object {
    metadata: Metadata,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: String,
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
struct Taint {
    key: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

impl From<Object> for KubeNode {
    fn from(Object { metadata, spec, status }: Object) -> Self {
        Self {
            name: metadata.name,
            instance: instance_of(&spec.provider_id),
            is_ready: status.conditions.iter().any(|it| it.r#type == "Ready" && it.status == "True"),
            is_draining: spec.taints.iter().any(|taint| taint.key == DISRUPTED_TAINT),
        }
    }
}
