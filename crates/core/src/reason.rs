//! Why something did or did not happen. Each job declares its own reasons; these are the shared ones.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How an outcome ended, from least to most urgent. The set is closed.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Skipped,
    Waiting,
    Done,
    Planned,
    NeedsPerson,
    Failed,
}

impl Status {
    /// How often each status occurs, the most urgent first.
    pub fn counts(statuses: impl IntoIterator<Item = Self>) -> Vec<(Self, usize)> {
        let mut counts = BTreeMap::new();
        for status in statuses {
            *counts.entry(status).or_default() += 1;
        }
        counts.into_iter().rev().collect()
    }

    /// `1 needs-person, 2 done`.
    pub fn tally(statuses: impl IntoIterator<Item = Self>) -> String {
        Self::counts(statuses).iter().map(|(status, n)| format!("{n} {status}")).collect::<Vec<_>>().join(", ")
    }
}

/// A stable reason code, with the status that it gives and its line in the manual.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reason {
    pub code: &'static str,
    pub status: Status,
    pub meaning: &'static str,
}

impl Serialize for Reason {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code)
    }
}

/// Declares a module's reasons, and `ALL`, from which docs/reasons.md is made.
macro_rules! reasons {
    ($($name:ident = $status:ident $code:literal $meaning:literal;)+) => {
        $(
            #[doc = $meaning]
            pub const $name: $crate::reason::Reason = $crate::reason::Reason {
                code: $code,
                status: $crate::reason::Status::$status,
                meaning: $meaning,
            };
        )+
        pub const ALL: &[$crate::reason::Reason] = &[$($name),+];
    };
}
pub(crate) use reasons;

reasons! {
    NOT_OPTED_IN = Skipped "not-opted-in" "No tag allows the change, or a tag refuses it.";
    KEPT = Skipped "kept" "The resource has `remediator:keep`.";
    GONE = Skipped "gone" "The resource no longer exists.";
    UNHANDLED_EVENT = Skipped "unhandled-event" "The function does not handle events of this kind.";
    FOREIGN_EVENT = Skipped "foreign-event" "The event is from another account or region.";
    OWN_EVENT = Skipped "own-event" "The function's own call caused the event.";
    LEFT_TO_SWEEP = Skipped "left-to-sweep" "AWS throttled a read for an event about a resource that is not known to be opted in. The next sweep reads the resource.";
    NO_TABLE_HERE = Skipped "no-table-here" "In `scan`: the table is in another of the scanned regions, so this one is planned without records.";
    PAUSED = Waiting "paused" "A change is postponed until `remediator resume`.";
    CLAIMED = Waiting "claimed" "Another invocation holds the lease on the resource. A later sweep checks the result.";
    OUT_OF_TIME = Waiting "out-of-time" "The sweep stopped before its deadline. The next sweep continues the work.";
    BACKING_OFF = Waiting "backing-off" "AWS keeps denying or rejecting the change, so sweeps try less often. The waits double from an hour to a day.";
    UNDO_SUPERSEDED = NeedsPerson "undo-superseded" "`undo` refused, because a later change has replaced the one to undo.";
    WAIT_OVERDUE = NeedsPerson "wait-overdue" "A wait has lasted a day beyond its expected end. The message says what is being waited for.";
    CHANGE_STARTED = Waiting "change-started" "In `history`: the change is not yet confirmed.";
    CHANGE_MADE = Done "change-made" "In `history`: the change was made.";
    CHANGE_NOT_MADE = Skipped "change-not-made" "In `history`: the change was started, and failed or was cancelled.";
    CHANGE_UNDONE = Done "change-undone" "In `history`: the change was made, and then undone.";
    BAD_TAG = NeedsPerson "bad-tag" "A tag cannot be read, or two spellings of its key disagree. It permits nothing.";
    MISSPELT_TAG = NeedsPerson "misspelt-tag" "A key looks like a remediator tag and is none. The resource inherits no opt-in until it is corrected. A misspelling of `remediator:keep` also blocks the resource's own opt-in.";
    TAG_WITHOUT_EFFECT = NeedsPerson "tag-without-effect" "`scan` and `explain`: the tag is on a kind of resource where nothing reads it, and no group or launch template copied it there.";
    KEEP_REMOVED = NeedsPerson "keep-removed" "`remediator:keep` or another refusal was removed, and CloudTrail does not show that a person did that. It stays in force. The fix says how to end it.";
    UNREADABLE_RECORD = NeedsPerson "unreadable-record" "A stored record is damaged or from a later release. The record and its resource are not changed.";
    MALFORMED_EVENT = Failed "malformed-event" "The input cannot be read. The message names the JSON path, and the invocation fails.";
    ACCESS_DENIED = Failed "access-denied" "AWS denied a call, or did not accept the credentials.";
    AWS_UNAVAILABLE = Failed "aws-unavailable" "A call was throttled, timed out or failed on AWS's side, after retries.";
    AWS_REFUSED = Failed "aws-refused" "AWS refused a call as invalid.";
    NOTICE_NOT_SENT = Failed "notice-not-sent" "A notice could not be published. A later sweep sends it.";
}
