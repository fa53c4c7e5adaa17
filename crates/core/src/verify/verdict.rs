//! Turns what was observed into a finding. Whatever has another explanation is `not-checked`.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::delivery::{Delivery, Subject, dropped};
use super::names::OWNER_TAG;
use super::wait::Wait;
use crate::event::CloudTrailEvent;
use crate::text::pluralize;
use crate::volumes::model::Volume;
use crate::volumes::spec::VolumeSpec;

/// An event that has had no effect after this time counts as lost.
pub const EVENT_LIMIT: SignedDuration = SignedDuration::from_mins(10);
/// A sweep that started this long before a change may still have read it.
const SWEEP_LENGTH: SignedDuration = SignedDuration::from_mins(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verdict {
    Confirmed,
    Refuted,
    NotChecked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub result: Verdict,
    pub evidence: String,
}

impl Finding {
    pub fn confirmed(evidence: impl Into<String>) -> Self {
        Self { result: Verdict::Confirmed, evidence: evidence.into() }
    }

    pub fn refuted(evidence: impl Into<String>) -> Self {
        Self { result: Verdict::Refuted, evidence: evidence.into() }
    }

    pub fn not_checked(evidence: impl Into<String>) -> Self {
        Self { result: Verdict::NotChecked, evidence: evidence.into() }
    }
}

/// For something that must happen at all. `what` is a noun phrase.
pub fn happened(wait: &Wait, what: &str) -> Finding {
    match wait.is_seen() {
        true => Finding::confirmed(format!("Saw {what} within {}.", wait.length())),
        false => Finding::refuted(format!("Waited {} for {what}.", wait.length())),
    }
}

/// For something that must happen within the limit.
pub fn in_time(wait: &Wait, limit: SignedDuration, what: &str) -> Finding {
    if wait.is_seen() && !wait.met(limit) {
        return Finding::not_checked(format!("Saw {what}, but the command was not running at the time limit."));
    }
    happened(wait, what)
}

/// Whether an event led to `what`, which the function also does in a sweep. `changed_at` is the event's earliest time.
pub fn by_event(wait: &Wait, changed_at: Timestamp, last_sweep: Timestamp, what: &str) -> Finding {
    if !wait.is_seen() {
        Finding::not_checked(format!("A sweep did not lead to {what} either."))
    } else if wait.exceeded(EVENT_LIMIT) {
        Finding::refuted(format!("Saw {what} only after {}.", wait.length()))
    } else if last_sweep + SWEEP_LENGTH > changed_at {
        Finding::not_checked(format!("Saw {what}, but a sweep ran at about that time."))
    } else {
        Finding::confirmed(format!("Saw {what} within {}, with no sweep.", wait.length()))
    }
}

pub fn filter(deliveries: &BTreeSet<Delivery>) -> Finding {
    let count = |wanted: fn(&Delivery) -> bool| deliveries.iter().filter(|it| wanted(it)).count();
    let has_both =
        count(|it| it.subject == Subject::Alarm) > 0 && count(|it| it.is_urgent && it.subject != Subject::Alarm) > 0;
    match (dropped(deliveries), count(|it| it.is_filtered && !it.is_urgent), count(|it| !it.is_urgent)) {
        (lost @ 1.., ..) => Finding::refuted(format!("The filter dropped {}.", pluralize(lost, "urgent message"))),
        (_, 1.., _) => {
            Finding::refuted("The filter passed a routine notice. A new filter can take 15 minutes to apply.")
        }
        (.., 1..) if has_both => {
            Finding::confirmed("The filter passed an alarm and an urgent notice, and no routine notice.")
        }
        _ => Finding::not_checked("The topic did not deliver an alarm, an urgent notice and a routine notice."),
    }
}

/// Whether the records have a call with this name that AWS accepted.
pub fn has_call(records: &[CloudTrailEvent], name: &str) -> bool {
    records.iter().any(|call| call.event_name == name && call.error_code.is_none())
}

/// The command made one detach before the termination. `records` are those of the volume.
pub fn termination(records: &[CloudTrailEvent]) -> Finding {
    match records.iter().filter(|call| call.event_name == "DetachVolume" && call.error_code.is_none()).count() {
        0 => Finding::not_checked("CloudTrail does not show the command's own detach."),
        1 => Finding::confirmed("CloudTrail shows the termination, and only the command's own detach."),
        _ => Finding::refuted("CloudTrail shows a second detach, which the command did not make."),
    }
}

pub fn undone(before: &VolumeSpec, restored: Option<&Volume>) -> Finding {
    match restored.map(|volume| &volume.spec) {
        None => Finding::refuted("`undo` reported success, and EC2 shows no restored volume."),
        Some(after) if after.kms_key != before.kms_key => Finding::refuted("The restored volume has another KMS key."),
        Some(after) if after.size < before.size => Finding::refuted(format!("The restored volume has {}.", after.size)),
        Some(after) => Finding::confirmed(format!("The volume is back, with {} and the same KMS key.", after.size)),
    }
}

/// For a volume that Recycle Bin had.
pub fn restored_from_bin(id: &str, restored: Option<&Volume>) -> Finding {
    match restored.filter(|volume| volume.id.as_str() == id) {
        None => Finding::refuted("`undo` could not restore the volume from Recycle Bin's entry."),
        Some(volume) if volume.tags.exact(OWNER_TAG).is_none() => {
            Finding::refuted("The volume came back without its tags.")
        }
        Some(_) => Finding::confirmed("The volume came back with its id and its tags."),
    }
}
