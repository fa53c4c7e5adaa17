//! Checks the documents of a YAML or JSON file, and refuses those that would otherwise be skipped by mistake.

use std::collections::{HashMap, HashSet};

use remediator_core::scope::Job;
use serde_json::Value;
use strsim::damerau_levenshtein;

use super::yaml::{Entry, scalar};
use super::{eksctl, kops};
use crate::findings::Findings;
use crate::group::zones_unknown;
use crate::tag_lint::lint;

const CHECKED_KINDS: [&str; 3] = ["InstanceGroup", "Cluster", "ClusterConfig"];

/// No message quotes the file, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ManifestError {
    #[error("no document has `kind: InstanceGroup` or `kind: ClusterConfig`")]
    NoGroups,
    #[error("the `kind` of object {number} is missing or misspelt: it must be exactly `{expected}`")]
    MisspeltKind { number: usize, expected: &'static str },
    #[error("it has unexpanded template expressions")]
    Template,
}

pub fn manifest(documents: &[Value]) -> Result<Findings, ManifestError> {
    let objects: Vec<_> = documents.iter().flat_map(objects).filter(|object| !object.is_null()).collect();
    for (number, object) in (1..).zip(&objects) {
        if let Some(expected) = intended_kind(object) {
            return Err(ManifestError::MisspeltKind { number, expected });
        } else if object["kind"] == "InstanceGroup" && is_template(object) {
            return Err(ManifestError::Template);
        }
    }
    let entries = entries(&objects);
    if entries.is_empty() && !objects.iter().any(|object| object["kind"] == "ClusterConfig") {
        return Err(ManifestError::NoGroups);
    }
    let mut findings = Findings { examined: entries.len(), ..Findings::default() };
    for Entry { address, tags, group, .. } in entries {
        findings.outcomes.extend(lint(Job::Launches, &address, &tags, false));
        match group {
            Ok(group) => findings.groups.push(group),
            Err(why) => findings.outcomes.push(zones_unknown(&address, &why)),
        }
    }
    Ok(findings)
}

fn entries(objects: &[&Value]) -> Vec<Entry> {
    let configs = objects.iter().filter(|object| object["kind"] == "ClusterConfig");
    kops::groups(objects).into_iter().chain(configs.flat_map(|config| eksctl::groups(config))).collect()
}

/// The addresses of the groups that two versions of a file define in the same way.
pub fn unchanged_groups(old: &[Value], new: &[Value]) -> HashSet<String> {
    // Groups of different clusters can have one address.
    let [old, new] = [old, new].map(|documents| {
        let mut definitions = HashMap::<_, Vec<_>>::new();
        for entry in entries(&Vec::from_iter(documents.iter().flat_map(objects))) {
            definitions.entry(entry.address).or_default().extend(entry.definition);
        }
        definitions
    });
    new.into_iter().filter(|(address, it)| old.get(address) == Some(it)).map(|(address, _)| address).collect()
}

/// `kops get -o json` gives an array, and other tools give a `List`.
fn objects(document: &Value) -> Vec<&Value> {
    document.as_array().or(document["items"].as_array()).map_or_else(|| vec![document], |list| list.iter().collect())
}

/// The kind that an object was probably meant to have, if it does not have that kind.
fn intended_kind(object: &Value) -> Option<&'static str> {
    let kind = object["kind"].as_str().unwrap_or_default();
    if CHECKED_KINDS.contains(&kind) {
        return None;
    }
    let is_near =
        |right: &&str| kind.len() < 32 && damerau_levenshtein(&kind.to_lowercase(), &right.to_lowercase()) <= 2;
    let has_any = |parent: &Value, keys: &[&str]| keys.iter().any(|key| !parent[key].is_null());
    (CHECKED_KINDS.into_iter().find(is_near))
        .or(has_any(&object["spec"], &["machineType", "mixedInstancesPolicy"]).then_some("InstanceGroup"))
        .or(has_any(object, &["nodeGroups", "managedNodeGroups"]).then_some("ClusterConfig"))
}

/// Other fields, such as user data, may contain `{{` in a file that is not a template.
fn is_template(group: &Value) -> bool {
    let spec = &group["spec"];
    let fields = [&group["metadata"]["name"], &spec["machineType"], &spec["subnets"][0]];
    fields.into_iter().any(|field| field.is_object() || scalar(field).is_some_and(|text| text.contains("{{")))
}
