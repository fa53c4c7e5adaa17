//! Records the attachment on which the function set `DeleteOnTermination`. A value with no record is never unset.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::ids::{ChangeId, InstanceId};
use crate::record::{Lease, Record};
use crate::retry::EC2_CONSISTENCY;
use crate::volumes::model::{Attachment, Volume};

/// The `action` of the history entries.
pub const SET_ACTION: &str = "set-delete-on-termination";
pub const UNSET_ACTION: &str = "unset-delete-on-termination";

/// One attachment. Attaching the volume to the same device again makes a new one, without `DeleteOnTermination`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttachmentId {
    pub instance: InstanceId,
    pub device: String,
    pub attached_at: Option<Timestamp>,
}

impl AttachmentId {
    pub fn of(attachment: &Attachment) -> Option<Self> {
        let (instance, device) = (attachment.instance.clone()?, attachment.device.clone()?);
        (!attachment.is_detaching).then_some(Self { instance, device, attached_at: attachment.since })
    }

    /// This attachment of the volume, if it still exists.
    pub fn find_on<'a>(&self, volume: Option<&'a Volume>) -> Option<&'a Attachment> {
        volume?.attachments.iter().find(|attachment| Self::of(attachment).as_ref() == Some(self))
    }

    /// Whether EC2 may reject a change only because the attachment is not complete.
    pub fn is_recent(&self, now: Timestamp) -> bool {
        self.attached_at.is_some_and(|at| now < at + EC2_CONSISTENCY)
    }
}

/// `/dev/sdf of i-1`. The text is stored as the state of a notice.
impl std::fmt::Display for AttachmentId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", self.device, self.instance)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeleteOnTerminationState {
    #[serde(rename = "seat")]
    pub attachment: AttachmentId,
    /// The change that sets `DeleteOnTermination`.
    pub change: ChangeId,
    /// The time of that call. In the stage `NotSet`, the time of the first attempt.
    pub at: Timestamp,
    #[serde(flatten)]
    pub stage: Stage,
    /// Set while AWS denies or rejects the call that sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
    /// Whether `remediator:keep` was seen since the volume got its tag. A tool that resets tags cannot end that refusal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_kept: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "stage", rename_all = "kebab-case")]
pub enum Stage {
    /// The call may or may not have been made.
    Setting {
        #[serde(rename = "claim")]
        lease: Lease,
    },
    Set,
    /// The call did not take effect. The next attempt has the same history entry.
    NotSet,
    Unsetting {
        #[serde(rename = "claim")]
        lease: Lease,
        why: String,
        by_undo: bool,
    },
    /// A person has unset it, by hand or with `undo`. It is not set again on this attachment.
    Undone,
}

impl Record for DeleteOnTerminationState {
    const KIND: &'static str = "with-instance";
}

impl DeleteOnTerminationState {
    /// The lease of the last call, unless its result has been recorded.
    pub fn lease(&self) -> Option<Lease> {
        match self.stage {
            Stage::Setting { lease } | Stage::Unsetting { lease, .. } => Some(lease),
            Stage::Set | Stage::NotSet | Stage::Undone => None,
        }
    }

    /// Whether the function may have set `DeleteOnTermination`.
    pub fn is_managed(&self) -> bool {
        !matches!(self.stage, Stage::NotSet | Stage::Undone)
    }

    /// Whether EC2's reads may not show the last call yet.
    pub fn is_recent(&self, now: Timestamp) -> bool {
        now < self.lease().map_or(self.at, |lease| lease.until) + EC2_CONSISTENCY
    }

    /// What must stay recorded when `DeleteOnTermination` is no longer set.
    pub(super) fn after_end(&self) -> Option<Self> {
        self.was_kept.then(|| self.with_stage(Stage::Undone))
    }

    pub fn unset_change(&self) -> ChangeId {
        format!("{}-undo", self.change).into()
    }

    #[must_use]
    pub fn with_stage(&self, stage: Stage) -> Self {
        Self { stage, ..self.clone() }
    }
}
