//! Reading values from YAML documents.

use remediator_core::tags::Tags;
use serde_json::Value;

use crate::group::Group;

/// One instance group or node group in a file.
pub struct Entry {
    pub address: String,
    /// The parts of the file that define it.
    pub definition: Vec<Value>,
    pub tags: Tags,
    /// The error says why its types cannot be checked against its zones.
    pub group: Result<Group, String>,
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// YAML reads an unquoted name such as `2024` as a number.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn tags(map: &Value) -> Tags {
    map.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, scalar(value)?))).collect()
}
