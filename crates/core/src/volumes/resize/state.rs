//! The stored state of a resize, and how it compares with what EC2 reports.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::spec::ResizeSpec;
use crate::backoff::Backoff;
use crate::ids::ChangeId;
use crate::record::{Lease, Record};
use crate::retry::{EC2_CONSISTENCY, MODIFY_VOLUME, Recovery};
use crate::time;
use crate::volumes::filesystem::Growth;
use crate::volumes::performance::{Performance, PerformanceTags};
use crate::volumes::spec::{Gib, VolumeSpec};

/// How far EC2's clock may be behind the function's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);
/// A failed modification sends an event. An immediate retry would use all four of the volume's daily modifications.
const RETRY_AFTER: SignedDuration = time::days(1);

/// A volume's latest modification, whoever requested it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modification {
    pub state: ModificationState,
    pub to: Option<Gib>,
    pub performance: Option<Performance>,
    pub started_at: Option<Timestamp>,
}

impl Modification {
    pub fn is_running(&self) -> bool {
        matches!(self.state, ModificationState::Modifying | ModificationState::Optimizing)
    }

    pub fn is_usable(&self) -> bool {
        matches!(self.state, ModificationState::Optimizing | ModificationState::Completed)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ModificationState {
    Modifying,
    /// The new size is usable from this state on.
    Optimizing,
    Completed,
    /// With AWS's status message.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResizeState {
    #[serde(rename = "growth")]
    pub spec: ResizeSpec,
    pub change: ChangeId,
    /// The time of the call. While the resize is deferred, the time at which the wait began.
    #[serde(rename = "asked_at")]
    pub requested_at: Timestamp,
    #[serde(flatten)]
    pub stage: Stage,
    /// Set while AWS denies the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
    /// The tags whose settings the volume has had. They are not applied again, so a person's later change stays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub applied: Option<PerformanceTags>,
    /// It can outlast its modification, and continue during the next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filesystem: Option<Growth>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "kebab-case")]
pub enum Stage {
    /// The call may or may not have been made.
    #[serde(rename = "asking")]
    Requesting {
        #[serde(rename = "claim")]
        lease: Lease,
    },
    Modifying,
    Optimizing,
    /// No modification has begun. A later event or sweep tries again.
    Deferred,
    #[serde(rename = "refused")]
    Rejected {
        why: String,
    },
    Failed {
        why: String,
    },
    /// The record exists only for `applied` or `filesystem`.
    Ended,
}

impl Record for ResizeState {
    const KIND: &'static str = "resize";
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Another invocation is making the call.
    Leased,
    Reached(ModificationState),
    NotRunning,
}

impl ResizeState {
    pub(super) fn new(spec: ResizeSpec, change: ChangeId, requested_at: Timestamp, stage: Stage) -> Self {
        Self { spec, change, requested_at, stage, backoff: None, applied: None, filesystem: None }
    }

    /// `volume` is what EC2 now reports.
    pub fn progress(&self, volume: &VolumeSpec, latest: Option<&Modification>, now: Timestamp) -> Progress {
        use ModificationState::{Completed, Failed, Modifying, Optimizing};
        let is_target =
            |settings: Option<&Performance>| self.spec.new_performance().is_none_or(|to| settings == Some(to));
        let is_this_resize = |latest: &&Modification| {
            latest.to == Some(self.spec.to)
                && is_target(latest.performance.as_ref())
                && latest.started_at.is_none_or(|at| at >= self.requested_at - CLOCK_SKEW)
        };
        let (size, has_settings) = (volume.size, is_target(Some(&Performance::of(volume))));
        let has_later = latest.is_some_and(|latest| latest.started_at > Some(self.requested_at));
        let is_recent = now < self.requested_at + EC2_CONSISTENCY;
        Progress::Reached(match (&self.stage, latest.filter(is_this_resize).map(|latest| &latest.state)) {
            (Stage::Deferred | Stage::Rejected { .. } | Stage::Failed { .. } | Stage::Ended, _) => {
                return Progress::NotRunning;
            }
            (Stage::Requesting { lease }, None | Some(Modifying)) if lease.is_held(now) => return Progress::Leased,
            // A stale read must not move the stage backwards.
            (Stage::Optimizing, Some(Modifying)) => Optimizing,
            (_, Some(state)) => state.clone(),
            (Stage::Requesting { .. }, None) if size != self.spec.to || !has_settings => return Progress::NotRunning,
            // EC2 shows only the latest modification, and allows a new one only after this one has ended.
            (_, None) if size >= self.spec.to && (has_settings || has_later) => Completed,
            (Stage::Modifying, None) if is_recent => Modifying,
            (Stage::Optimizing, None) if is_recent => Optimizing,
            (_, None) => Failed("EC2 no longer shows the modification, and the volume has not changed".to_owned()),
        })
    }

    /// When a sweep may try again after a rejection or a failed modification.
    pub fn retry_at(&self) -> Timestamp {
        self.requested_at + RETRY_AFTER
    }

    /// Whether a call with an unknown result may have taken effect, although EC2's reads do not show it yet.
    pub fn is_unconfirmed(&self, now: Timestamp) -> bool {
        matches!(self.stage, Stage::Requesting { lease } if MODIFY_VOLUME.recover(lease, false, now) != Recovery::NotMade)
    }

    /// What is left to store when the modification is over.
    pub(super) fn ended(&self) -> Option<Self> {
        Self { backoff: None, ..self.with_stage(Stage::Ended) }.if_needed()
    }

    pub fn if_needed(self) -> Option<Self> {
        (self.stage != Stage::Ended || self.applied.is_some() || self.filesystem.is_some()).then_some(self)
    }

    #[must_use]
    pub fn with_stage(&self, stage: Stage) -> Self {
        Self { stage, ..self.clone() }
    }
}
