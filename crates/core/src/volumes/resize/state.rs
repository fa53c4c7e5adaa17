//! The stored state of a resize, and how it compares with what EC2 reports.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::ids::{ChangeId, InstanceId};
use crate::record::{Lease, Record};
use crate::retry::EC2_CONSISTENCY;
use crate::retry::{MODIFY_VOLUME, Recovery};
use crate::time;
use crate::volumes::device::Device;
use crate::volumes::model::Gib;

/// The `action` of the history entry.
pub const GROW_VOLUME: &str = "grow-volume";

/// How far EC2's clock may be behind the function's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);
/// A failed modification sends an event. An immediate retry would use all four of the volume's daily modifications.
const RETRY_AFTER: SignedDuration = time::days(1);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResizeSpec {
    pub instance: InstanceId,
    /// The name that EC2 reports.
    pub device: String,
    pub windows: bool,
    pub from: Gib,
    pub to: Gib,
}

impl ResizeSpec {
    pub fn added_gib(&self) -> u32 {
        self.to.0.saturating_sub(self.from.0)
    }

    pub fn tag_key(&self) -> String {
        Device::new(&self.device).size_key()
    }
}

/// A volume's latest modification, whoever requested it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Modification {
    pub state: ModificationState,
    pub to: Option<Gib>,
    pub started_at: Option<Timestamp>,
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
    /// `size` is the size that EC2 now reports for the volume.
    pub fn progress(&self, size: Gib, latest: Option<&Modification>, now: Timestamp) -> Progress {
        use ModificationState::{Completed, Failed, Modifying, Optimizing};
        let is_this_resize = |latest: &&Modification| {
            latest.to == Some(self.spec.to) && latest.started_at.is_none_or(|at| at >= self.requested_at - CLOCK_SKEW)
        };
        let is_recent = now < self.requested_at + EC2_CONSISTENCY;
        Progress::Reached(match (&self.stage, latest.filter(is_this_resize).map(|latest| &latest.state)) {
            (Stage::Deferred | Stage::Rejected { .. } | Stage::Failed { .. }, _) => return Progress::NotRunning,
            (Stage::Requesting { lease }, None | Some(Modifying)) if lease.is_held(now) => return Progress::Leased,
            // A stale read must not move the stage backwards.
            (Stage::Optimizing, Some(Modifying)) => Optimizing,
            (_, Some(state)) => state.clone(),
            (Stage::Requesting { .. }, None) if size != self.spec.to => return Progress::NotRunning,
            // EC2 shows only the latest modification, and allows a new one only after this one has ended.
            (_, None) if size >= self.spec.to => Completed,
            (Stage::Modifying, None) if is_recent => Modifying,
            (Stage::Optimizing, None) if is_recent => Optimizing,
            (_, None) => Failed("EC2 no longer shows the modification, and the volume has not grown".to_owned()),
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

    #[must_use]
    pub fn with_stage(&self, stage: Stage) -> Self {
        Self { stage, ..self.clone() }
    }
}
