//! The objects of a cluster, in memory.

use std::collections::{BTreeMap, BTreeSet};

use remediator_core::kubernetes::node::KubeNode;
use serde_json::{Value, json};

#[derive(Clone, Default)]
pub struct FakeCluster {
    pub nodes: Vec<KubeNode>,
    /// The objects as the API server holds them, by name.
    pub pools: BTreeMap<String, Value>,
    /// Each has the name of its instance.
    pub claims: BTreeMap<String, Value>,
    /// The instances whose pods cannot be evicted.
    pub blocked: BTreeSet<String>,
    /// The verbs that RBAC does not allow.
    pub forbidden: BTreeSet<&'static str>,
    /// The pools whose patches an admission webhook rejects.
    pub rejected: BTreeSet<&'static str>,
    /// Our patches that took effect: the pool's name, and its spec before and after.
    pub patches: Vec<(String, Value, Value)>,
    /// For each of our calls that took effect, the claims that it deleted.
    pub deletions: Vec<Vec<String>>,
}

/// RFC 7386.
fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(patch) = patch else { return *target = patch.clone() };
    let mut object = target.as_object().cloned().unwrap_or_default();
    for (key, value) in patch {
        match value {
            Value::Null => drop(object.remove(key)),
            _ => merge(object.entry(key).or_insert(Value::Null), value),
        }
    }
    *target = object.into();
}

impl FakeCluster {
    /// Creates the pool if there is none.
    pub fn edit(&mut self, name: &str, patch: &Value) {
        let new = json!({"metadata": {"name": name, "uid": name, "resourceVersion": ""}, "spec": {}});
        let pool = self.pools.entry(name.to_owned()).or_insert(new);
        let version = format!("{}+", pool["metadata"]["resourceVersion"].as_str().expect("a version"));
        merge(pool, patch);
        pool["metadata"]["resourceVersion"] = version.into();
    }

    pub fn is_limited(&self, pool: &str) -> bool {
        ["pods", "nodes"].iter().any(|key| self.pools[pool]["spec"]["limits"][key] == 0)
    }
}
