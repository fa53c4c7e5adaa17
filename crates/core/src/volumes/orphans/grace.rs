//! One grace period, from the first observation of an unattached volume to its deletion.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::backoff::Backoff;
use crate::ids::ChangeId;
use crate::record::Lease;
use crate::settings::Settings;

/// The notice subjects of a volume. The grace period has its own, because its start is read from that notice.
pub const GRACE_SUBJECT: &str = "grace";
pub const REMINDER_SUBJECT: &str = "reminder";
pub const PROGRESS_SUBJECT: &str = "cleanup";
/// The subjects of the notices that say whether a volume is deleted. Only the newest of them is sent.
pub const VERDICT_SUBJECTS: [&str; 3] = [GRACE_SUBJECT, REMINDER_SUBJECT, PROGRESS_SUBJECT];
pub const REFUSAL_SUBJECT: &str = "refusal";
pub const SNAPSHOT_SUBJECT: &str = "snapshot";
pub const TAG_SUBJECT: &str = "cleanup-tag";

/// An uninterrupted time in which a volume is unattached and opted in, in enforce mode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GracePeriod {
    /// When the read that found the volume unattached began. A later attach or detach ends the grace period.
    pub first_seen: Timestamp,
    /// The longest value that the setting has had during this grace period.
    #[serde(rename = "grace")]
    pub length: SignedDuration,
    /// When the grace period started. Until this is set, the time is read from the record of the notice.
    pub start: Option<Timestamp>,
    /// The number of snapshots that ended in error.
    pub failures: u32,
    pub stage: Stage,
    /// Set if the grace period must end, but the record has to stay until a `DeleteVolume` attempt is resolved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interrupted_at: Option<Timestamp>,
    /// Set while AWS denies or rejects the next call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Backoff>,
    /// Since when AWS has refused to start a snapshot because of a quota.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub over_aws_quota_since: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "name", rename_all = "kebab-case")]
pub enum Stage {
    /// There is no snapshot. After a snapshot has failed, the next one waits until `retry_at`.
    Grace { retry_at: Option<Timestamp> },
    /// `token` is a tag of the snapshot and the id of its record. The lease covers the `CreateSnapshot` call.
    Snapshot {
        token: String,
        #[serde(rename = "claim")]
        lease: Lease,
    },
    /// `DeleteVolume` has been attempted. Every attempt uses the same history entry.
    Deleting {
        token: String,
        #[serde(rename = "claim")]
        lease: Lease,
        change: ChangeId,
        at: Timestamp,
        /// Whether it is certain that no attempt has deleted the volume.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        not_made: bool,
    },
}

impl GracePeriod {
    pub(super) fn new(first_seen: Timestamp, settings: &Settings, now: Timestamp) -> Self {
        Self {
            first_seen,
            length: settings.grace,
            start: settings.topic_arn.is_none().then_some(now),
            failures: 0,
            stage: Stage::Grace { retry_at: None },
            interrupted_at: None,
            backoff: None,
            over_aws_quota_since: None,
        }
    }

    /// Identifies this grace period in notices. It is stored: another spelling would restart running grace periods.
    pub fn id(&self) -> String {
        self.first_seen.to_string()
    }

    /// The token of the only snapshot that allows the deletion.
    pub fn token(&self) -> Option<&str> {
        match &self.stage {
            Stage::Grace { .. } => None,
            Stage::Snapshot { token, .. } | Stage::Deleting { token, .. } => Some(token),
        }
    }

    /// The lease of the last call.
    pub fn lease(&self) -> Option<Lease> {
        match self.stage {
            Stage::Grace { .. } => None,
            Stage::Snapshot { lease, .. } | Stage::Deleting { lease, .. } => Some(lease),
        }
    }

    /// Whether an invocation may be calling `DeleteVolume` now.
    pub(super) fn is_being_deleted(&self, now: Timestamp) -> bool {
        matches!(self.stage, Stage::Deleting { lease, .. } if lease.is_held(now))
    }

    /// The history entry, the token and the lease of a `DeleteVolume` attempt whose result is unknown.
    pub(super) fn unresolved_deletion(&self) -> Option<(&ChangeId, &str, Lease)> {
        match &self.stage {
            Stage::Deleting { change, token, lease, not_made: false, .. } => Some((change, token, *lease)),
            _ => None,
        }
    }

    /// Counts a snapshot that ended in error, and returns the time of the next try.
    pub(super) fn record_failed_snapshot(&mut self, now: Timestamp) -> Timestamp {
        let earlier = Backoff { failures: self.failures, retry_at: now, cause: String::new() };
        let Backoff { failures, retry_at, .. } = Backoff::after_failure(Some(&earlier), "", now);
        (self.failures, self.stage) = (failures, Stage::Grace { retry_at: Some(retry_at) });
        retry_at
    }
}
