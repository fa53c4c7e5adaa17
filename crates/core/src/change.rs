//! The history: what was changed, from what, to what and why.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ids::{ChangeId, InstanceId};
use crate::kubernetes::tags::display_name;
use crate::record::Record;
use crate::scope::{Job, short_name};
use crate::stopped::{StoppedGroup, StoppedInstances};
use crate::tags::Tags;
use crate::{text, time};

/// Long enough to look back at the same season of last year.
pub const HISTORY_RETENTION: jiff::SignedDuration = time::days(400);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeState {
    /// Recorded before the call to AWS, and not yet confirmed.
    Started,
    Done,
    Failed,
    Undone,
}

/// Something that happened to a change after it was started.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeEvent {
    Succeeded,
    /// The write did not take effect. The text says why, as a clause.
    NotMade(String),
    /// AWS accepted the write and later reported that it failed, possibly after it was usable.
    FailedLater(String),
    Undone,
    /// The write's output, for an entry whose `after` was not known when it was started.
    Output(Value),
    /// For an entry whose `after` is [`StoppedInstances`]: all but these have ended by this time.
    InstancesEnded {
        running: Rc<BTreeSet<InstanceId>>,
        at: Timestamp,
    },
    /// For the same entries: the instances could be replaced from this time.
    InstancesBack(Timestamp),
    /// Nothing depends on the entry any longer, so it may expire at this time.
    Expires(Timestamp),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub id: ChangeId,
    pub job: Job,
    pub resource: String,
    /// A stable kebab-case name for the kind of change, such as `delete-volume`.
    pub action: String,
    pub at: Timestamp,
    pub state: ChangeState,
    /// One line for `remediator history`.
    pub summary: String,
    /// The event, tag or person that led to it.
    pub cause: String,
    /// All that an undo needs. Its shape belongs to the action.
    pub before: Value,
    pub after: Value,
    /// For a sleep.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Box<StoppedGroup>>,
    /// None while something still depends on the record.
    pub expires_at: Option<Timestamp>,
}

impl Record for Change {
    const KIND: &'static str = "change";

    fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }
}

/// The history entry of `pause`, `resume` or `forget`. It has its own kind, because it has no AWS write and no undo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct PauseChange(pub Change);

impl Record for PauseChange {
    const KIND: &'static str = "pause-change";

    fn expires_at(&self) -> Option<Timestamp> {
        self.0.expires_at
    }
}

/// An item of the index by which the history of one resource is read. An entry has one for each of its names.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeName {
    pub expires_at: Option<Timestamp>,
}

impl Record for ChangeName {
    const KIND: &'static str = "change-name";

    fn expires_at(&self) -> Option<Timestamp> {
        self.expires_at
    }
}

impl Change {
    /// What `history` finds the entry by: the resource's short name, a node group's cluster, a deleted volume's names.
    pub fn names(&self) -> BTreeSet<String> {
        let name = short_name(&self.resource);
        let cluster = name.split_once('/').filter(|_| self.resource.contains(":nodegroup/")).map(|parts| parts.0);
        let label = self.volume_label();
        let of_volume = [self.volume_name(), label.as_deref()].map(|name| name.map(short_name));
        [Some(name), cluster].into_iter().chain(of_volume).flatten().map(str::to_owned).collect()
    }

    /// Whether an attempt from before this time may have written the entry. A retry keeps the id, and often the time.
    pub fn may_be_older_than(&self, time: Timestamp) -> bool {
        self.at < time || self.id != Self::new(self.job, &self.resource, &self.action, self.at).id
    }

    /// The Name tag of the volume that this change deleted.
    pub fn volume_name(&self) -> Option<&str> {
        self.before["tags"]["Name"].as_str()
    }

    /// The Kubernetes claim of the volume that this change deleted, or else its Name.
    pub fn volume_label(&self) -> Option<String> {
        display_name(&Tags::deserialize(&self.before["tags"]).ok()?)
    }

    /// A change that is about to be made. The same arguments give the same id, so a retry adds no entry.
    pub fn new(job: Job, resource: &str, action: &str, at: Timestamp) -> Self {
        let digest = text::digest(&[resource, action, &at.to_string()]);
        Self {
            id: format!("{job}-{}-{}", at.strftime("%Y%m%d-%H%M%S"), &digest[..10]).into(),
            job,
            resource: resource.to_owned(),
            action: action.to_owned(),
            at,
            state: ChangeState::Started,
            summary: String::new(),
            cause: String::new(),
            before: Value::Null,
            after: Value::Null,
            stopped: None,
            expires_at: Some(at + HISTORY_RETENTION),
        }
    }

    /// The entry with the ARN of the person whose command made it, if there is one.
    #[must_use]
    pub fn made_by(self, operator: Option<&str>) -> Self {
        match operator.filter(|_| !self.cause.contains(", by ")) {
            Some(operator) => Self { cause: format!("{}, by {operator}", self.cause.trim_end_matches('.')), ..self },
            None => self,
        }
    }

    /// Whether `undo RESOURCE` may choose the entry: it was not cancelled, and is neither itself a reversal, nor a
    /// step that only follows another change, nor about a whole cluster or the table.
    pub fn is_undo_target(&self) -> bool {
        let is_reversal = self.cause.starts_with("remediator undo")
            || ["undo-", "restore-", "unset-"].iter().any(|prefix| self.action.starts_with(prefix));
        let is_general = [":cluster/", ":table/"].iter().any(|kind| self.resource.contains(kind));
        self.state != ChangeState::Failed
            && !["hold", "grow-filesystem"].contains(&&*self.action)
            && !is_reversal
            && !is_general
    }

    /// The entry after an event, or `None` if the event changes nothing. These are the only allowed transitions.
    pub fn after_event(&self, event: &ChangeEvent) -> Option<Self> {
        use ChangeState::{Done, Failed, Started, Undone};
        let entry = self.clone();
        let stopped = || StoppedInstances::deserialize(&self.after).ok();
        let updated = match (self.state, event) {
            (Started, ChangeEvent::Succeeded) => Self { state: Done, ..entry },
            (Started | Done, ChangeEvent::Undone) => Self { state: Undone, ..entry },
            (Started, ChangeEvent::NotMade(why)) | (Started | Done, ChangeEvent::FailedLater(why)) => Self {
                state: Failed,
                summary: format!("{}. Not done: {}.", self.summary.trim_end_matches('.'), why.trim_end_matches('.')),
                expires_at: self.expires_at.or(Some(self.at + HISTORY_RETENTION)),
                ..entry
            },
            (Started, ChangeEvent::Output(after)) => Self { after: after.clone(), ..entry },
            (_, ChangeEvent::InstancesEnded { running, at }) => {
                Self { after: json!(stopped()?.ended(running, *at)), ..entry }
            }
            (_, ChangeEvent::InstancesBack(at)) => {
                Self { after: json!(StoppedInstances { back_at: Some(*at), ..stopped()? }), ..entry }
            }
            (_, ChangeEvent::Expires(at)) => Self { expires_at: Some(*at), ..entry },
            _ => return None,
        };
        (updated != *self).then_some(updated)
    }
}

impl ChangeId {
    /// The job in whose history the change is.
    pub fn job(&self) -> Option<Job> {
        self.as_str().split_once('-')?.0.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::ChangeState::{Done, Failed, Started, Undone};
    use super::*;

    #[test]
    fn a_failed_or_undone_entry_keeps_its_state() {
        let events = [
            ChangeEvent::Succeeded,
            ChangeEvent::NotMade("denied".into()),
            ChangeEvent::FailedLater("failed".into()),
            ChangeEvent::Undone,
        ];
        for (state, expected) in [
            (Started, [Some(Done), Some(Failed), Some(Failed), Some(Undone)]),
            (Done, [None, None, Some(Failed), Some(Undone)]),
            (Failed, [None; 4]),
            (Undone, [None; 4]),
        ] {
            let entry = Change { state, ..Change::new(Job::Volumes, "vol-1", "any", Timestamp::UNIX_EPOCH) };
            assert_eq!(events.each_ref().map(|event| Some(entry.after_event(event)?.state)), expected, "{state}");
        }
    }
}
