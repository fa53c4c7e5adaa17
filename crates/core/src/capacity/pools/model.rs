//! The fields of Karpenter's NodePools and NodeClaims that are read, and the patches of a NodePool.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::capacity::cluster::NODE_POOL_TAG;
use crate::ids::InstanceId;
use crate::kubernetes::node::instance_of;
use crate::tags::Tags;

/// Holds the [`Limit`]. One patch writes both, so a pool can be restored without the table. The key must not resemble
/// `remediator/keep`, as `remediator/asleep` would.
const ANNOTATION: &str = "remediator/saved-limit";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(super) enum LimitKey {
    /// Other tools own `cpu` and `memory`, and leave a key alone that they did not write.
    Pods,
    /// A static pool accepts no other key.
    Nodes,
}

/// The limit that a sleep has set to 0, and what was there.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Limit {
    pub key: LimitKey,
    /// A number, a string, or null if the key was absent.
    pub before: Value,
    /// Whether the pool had `spec.limits` at all.
    pub had_limits: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Object<PoolSpec>")]
pub struct NodePool {
    pub name: String,
    pub(super) uid: String,
    resource_version: String,
    limits: Option<Map<String, Value>>,
    is_static: bool,
    is_built_in: bool,
    is_deleting: bool,
    pub(super) is_kept: bool,
    /// The limit in our annotation.
    pub(super) annotated: Option<Limit>,
}

impl NodePool {
    fn limit(&self, key: &str) -> Option<&Value> {
        self.limits.as_ref()?.get(key)
    }

    /// A quantity is a number, or a string such as `0Gi`.
    fn is_zero(&self, key: &str) -> bool {
        let number = |text: &str| text.trim_end_matches(char::is_alphabetic).parse().ok();
        self.limit(key).and_then(|value| value.as_f64().or_else(|| number(value.as_str()?))) == Some(0.0)
    }

    pub(super) fn has(&self, limit: &Limit) -> bool {
        self.is_zero(&limit.key.to_string())
    }

    /// Whether it has the limit of a sleep, and no `remediator/keep`.
    pub fn is_asleep(&self) -> bool {
        !self.is_kept && self.annotated.as_ref().is_some_and(|limit| self.has(limit))
    }

    /// Why a sleep does not change this pool, as a clause.
    pub(super) fn why_left_alone(&self) -> Option<&'static str> {
        if self.is_kept {
            Some("it has remediator/keep")
        } else if self.is_built_in {
            Some("it is built into EKS Auto Mode")
        } else if self.is_deleting {
            Some("it is being deleted")
        } else if ["pods", "nodes", "cpu", "memory"].iter().any(|key| self.is_zero(key)) {
            Some("it has a limit of 0 of its own, so its nodes would not return")
        } else {
            None
        }
    }

    /// The limit that a sleep would set.
    pub(super) fn new_limit(&self) -> Limit {
        let key = if self.is_static { LimitKey::Nodes } else { LimitKey::Pods };
        let before = self.limit(&key.to_string()).cloned().unwrap_or_default();
        Limit { key, before, had_limits: self.limits.is_some() }
    }

    /// Karpenter updates a pool's status, and so its version, whenever a node comes or goes.
    pub(super) fn differs_only_in_version(&self, other: &Self) -> bool {
        *self == Self { resource_version: self.resource_version.clone(), ..other.clone() }
    }

    pub(super) fn limit_patch(&self, limit: &Limit) -> Value {
        let mut patch = self.annotation_patch(&json!(limit).to_string().into());
        patch["spec"] = json!({"limits": {limit.key.to_string(): 0}});
        patch
    }

    /// If somebody has changed the limit, this removes only the annotation.
    pub(super) fn restore_patch(&self, limit: &Limit) -> Value {
        let mut patch = self.annotation_patch(&Value::Null);
        if self.has(limit) {
            let is_only_ours = !limit.had_limits && self.limits.as_ref().is_some_and(|limits| limits.len() == 1);
            let limits = if is_only_ours { Value::Null } else { json!({limit.key.to_string(): limit.before}) };
            patch["spec"] = json!({"limits": limits});
        }
        patch
    }

    /// With the version, the API server refuses the patch if the pool has changed since it was read.
    fn annotation_patch(&self, value: &Value) -> Value {
        json!({"metadata": {"resourceVersion": self.resource_version, "annotations": {ANNOTATION: value}}})
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Object<serde::de::IgnoredAny>")]
pub struct NodeClaim {
    pub name: String,
    pub uid: String,
    pub(super) pool: String,
    /// `None` until Karpenter has launched it.
    pub(super) instance: Option<InstanceId>,
    pub(super) node: Option<String>,
    pub(super) is_deleting: bool,
}

#[derive(Deserialize)]
struct Object<S> {
    metadata: Metadata,
    #[serde(default)]
    spec: S,
    #[serde(default)]
    status: ClaimStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<String>,
    #[serde(default)]
    labels: BTreeMap<String, String>,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
struct PoolSpec {
    limits: Option<Map<String, Value>>,
    replicas: Option<i64>,
}

#[derive(Default, Deserialize)]
struct ClaimStatus {
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    #[serde(rename = "nodeName")]
    node_name: Option<String>,
}

impl From<Object<PoolSpec>> for NodePool {
    fn from(Object { metadata, spec, .. }: Object<PoolSpec>) -> Self {
        let Metadata { name, uid, resource_version, deletion_timestamp, labels, annotations } = metadata;
        Self {
            name,
            uid,
            resource_version,
            limits: spec.limits,
            is_static: spec.replicas.is_some(),
            is_built_in: labels.get("app.kubernetes.io/managed-by").is_some_and(|owner| owner == "eks"),
            is_deleting: deletion_timestamp.is_some(),
            // Kubernetes allows no colon in a key. `keep` accepts any other separator.
            is_kept: Tags::from_iter(labels.iter().chain(&annotations)).keep(),
            annotated: annotations.get(ANNOTATION).and_then(|text| serde_json::from_str(text).ok()),
        }
    }
}

impl From<Object<serde::de::IgnoredAny>> for NodeClaim {
    fn from(Object { mut metadata, status, .. }: Object<serde::de::IgnoredAny>) -> Self {
        Self {
            pool: metadata.labels.remove(NODE_POOL_TAG).unwrap_or_default(),
            name: metadata.name,
            uid: metadata.uid,
            instance: status.provider_id.as_deref().and_then(instance_of),
            node: status.node_name,
            is_deleting: metadata.deletion_timestamp.is_some(),
        }
    }
}
