//! The messages that reach the temporary queues. No text of a message is kept, because it can name anything.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The subscription filter of docs/operating.md.
pub const FILTER: &str = r#"{"$or": [
    {"AlarmName": [{"exists": true}]},
    {"metadata": {"additionalContext": {"status": ["needs-person", "failed"]}}}]}"#;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Subject {
    Alarm,
    /// A test resource, with the reason code of its outcome.
    Resource {
        name: String,
        reason: String,
    },
    /// A notice that counts outcomes without naming their resources, as a digest does.
    Unnamed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Delivery {
    pub subject: Subject,
    /// Whether the documented filter must pass the message.
    pub is_urgent: bool,
    /// Whether it came through that filter.
    pub is_filtered: bool,
}

/// What one message says about the resources and the alarm that `is_ours` accepts.
pub fn parse(body: &str, is_filtered: bool, is_ours: impl Fn(&str) -> bool) -> Vec<Delivery> {
    let message: Value = serde_json::from_str(body).unwrap_or_default();
    if message["AlarmName"].as_str().is_some_and(&is_ours) {
        return vec![Delivery { subject: Subject::Alarm, is_urgent: true, is_filtered }];
    }
    let is_urgent =
        matches!(message["metadata"]["additionalContext"]["status"].as_str(), Some("needs-person" | "failed"));
    // An entry is a heading, `` `NAME`: status (reason) ``, and then a code block.
    let headings = message["content"]["description"].as_str().unwrap_or_default().split("```").step_by(2);
    let subject = |heading: &str| {
        let Some((name, outcome)) = heading.strip_prefix('`').and_then(|rest| rest.split_once("`: ")) else {
            return Some(Subject::Unnamed);
        };
        let reason = outcome.split(['(', ')']).nth(1)?.to_owned();
        is_ours(name).then(|| Subject::Resource { name: name.to_owned(), reason })
    };
    let subjects = headings.flat_map(str::lines).filter(|line| !line.is_empty()).filter_map(subject);
    subjects.map(|subject| Delivery { subject, is_urgent, is_filtered }).collect()
}

/// The reason codes of the notices about one resource.
pub fn reasons<'a>(deliveries: &'a BTreeSet<Delivery>, resource: &str) -> BTreeSet<&'a str> {
    let reason = |delivery: &'a Delivery| match &delivery.subject {
        Subject::Resource { name, reason } if name == resource => Some(reason.as_str()),
        _ => None,
    };
    deliveries.iter().filter_map(reason).collect()
}

/// The urgent messages that reached the queue with no filter, and not the other.
pub fn dropped(deliveries: &BTreeSet<Delivery>) -> usize {
    let has_passed = |it: &Delivery| deliveries.contains(&Delivery { is_filtered: true, ..it.clone() });
    deliveries.iter().filter(|it| it.is_urgent && !has_passed(it)).count()
}
