//! The instances that a volume is attached to. A terminated instance shows neither its volumes nor its tags, so both
//! are recorded before it is terminated.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ids::InstanceId;
use crate::retry::EC2_CONSISTENCY;
use crate::volumes::model::{Attachment, InstanceState, Instances, Volume};
use crate::volumes::orphans::eligibility::{Cleanup, InstancePolicy};

/// How much older than its timestamp an observation may be. EC2's reads are eventually consistent, and a record may
/// be written at the end of the invocation that made the read.
pub(super) const OBSERVATION_MARGIN: SignedDuration = EC2_CONSISTENCY;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttachedInstance {
    pub instance: InstanceId,
    pub device: Option<String>,
    pub attached_at: Option<Timestamp>,
    #[serde(rename = "stance")]
    pub policy: InstancePolicy,
    /// The volume was unattached while a read showed this instance as active. That usually means a detach, but a
    /// stale read also shows a terminated instance as active. The instance's tags do not apply until CloudTrail decides.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub seemed_active: bool,
}

impl AttachedInstance {
    fn is(&self, attachment: &Attachment) -> bool {
        attachment.instance.as_ref() == Some(&self.instance) && attachment.since == self.attached_at
    }

    /// Whether a read at this time may still show the volume and the instance as they were before the attachment.
    pub(super) fn is_recent(&self, at: Timestamp) -> bool {
        self.attached_at.is_some_and(|attached_at| at < attached_at + EC2_CONSISTENCY)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state")]
pub enum AttachmentHistory {
    #[serde(rename = "attached")]
    Attached {
        #[serde(rename = "holders")]
        instances: Vec<AttachedInstance>,
        /// When this was first observed. The sweep's checkpoint has the time of later, identical observations.
        seen_at: Timestamp,
    },
    /// The volume is unattached, and the instances that it was attached to are terminated.
    #[serde(rename = "left")]
    InstanceTerminated {
        #[serde(rename = "holders")]
        instances: Vec<AttachedInstance>,
        /// When this was first observed. The instances were terminated earlier.
        noticed_at: Timestamp,
        /// Whether CloudTrail has been read for the time since the volume was last seen attached.
        #[serde(rename = "checked")]
        is_audited: bool,
    },
}

impl AttachmentHistory {
    pub fn instances(&self) -> &[AttachedInstance] {
        let (Self::Attached { instances, .. } | Self::InstanceTerminated { instances, .. }) = self;
        instances
    }
}

/// One read of a volume and of its instances.
#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub volume: &'a Volume,
    /// Every instance that the volume or its record refers to, except those that EC2 does not know.
    pub instances: &'a Instances,
    /// When the reads began.
    pub at: Timestamp,
}

/// Why a volume that was recorded as attached is now unattached.
pub(super) enum DetachCause {
    /// An instance is still shutting down.
    Undecided,
    Terminated(Vec<AttachedInstance>),
    /// The list has the other, terminated instances whose `remediator:keep` still protects the volume, and those
    /// that only seemed active.
    Detached(Vec<AttachedInstance>),
}

impl Observation<'_> {
    /// Whether the volume is attached, and only to active instances, so that their tags are complete.
    pub(super) fn is_stable(&self) -> bool {
        let is_active = |attachment| self.instance_state(attachment) == Some(InstanceState::Active);
        !self.volume.attachments.is_empty() && self.volume.attachments.iter().all(is_active)
    }

    /// Whether the read may be older than the record. The record then stays as it is.
    pub(super) fn may_be_older_than(&self, history: &AttachmentHistory) -> bool {
        let shown = &self.volume.attachments;
        match history {
            AttachmentHistory::InstanceTerminated { instances, .. } => {
                // An attachment that only seemed to have ended is recorded again if its instance's tags can be read.
                let has_ended = |old: &&AttachedInstance| !(old.seemed_active && self.is_stable());
                let is_ended = |attachment| instances.iter().filter(has_ended).any(|old| old.is(attachment));
                !shown.is_empty() && shown.iter().all(is_ended)
            }
            AttachmentHistory::Attached { instances, .. } => instances.iter().any(|recorded| {
                // Wrongly dropping any other record of an active instance can only prevent a deletion.
                let matters = match self.instances.get(&recorded.instance) {
                    Some(live) => live.state == InstanceState::Active && recorded.policy == InstancePolicy::Keep,
                    None => true,
                };
                matters && recorded.is_recent(self.at) && shown.iter().all(|other| other.since < recorded.attached_at)
            }),
        }
    }

    /// The history of an attached volume. `None` if no tag makes it worth storing.
    pub(super) fn attached(&self, previous: Option<&AttachmentHistory>) -> Option<AttachmentHistory> {
        let (recorded, seen_at) = match previous {
            Some(AttachmentHistory::Attached { instances, seen_at }) => (instances.as_slice(), Some(*seen_at)),
            _ => (&[][..], None),
        };
        let attachments = &self.volume.attachments;
        if attachments.is_empty() {
            // The state is `in-use` with no attachment while one is beginning or ending.
            return previous.filter(|_| seen_at.is_some()).cloned();
        }
        let instances: Vec<_> = attachments.iter().filter_map(|each| self.attached_instance(each, recorded)).collect();
        let outlives_instance = attachments.iter().any(|attachment| !attachment.delete_on_termination);
        let is_tagged = Cleanup::of_volume(&self.volume.tags).is_ok_and(|tag| tag.is_some_and(Cleanup::is_opt_in))
            || (outlives_instance && instances.iter().any(|instance| instance.policy != InstancePolicy::Unset));
        if instances.is_empty() || !is_tagged {
            return None;
        }
        // Do not advance `seen_at` while an attached instance is terminating or unknown.
        let seen_at = seen_at.filter(|_| instances == recorded || !self.is_stable()).unwrap_or(self.at);
        Some(AttachmentHistory::Attached { instances, seen_at })
    }

    pub(super) fn detach_cause(&self, recorded: &[AttachedInstance]) -> DetachCause {
        let state = |recorded: &AttachedInstance| self.instances.get(&recorded.instance).map(|live| live.state);
        if recorded.iter().any(|instance| state(instance) == Some(InstanceState::ShuttingDown)) {
            return DetachCause::Undecided;
        }
        let (active, terminated): (Vec<_>, Vec<_>) =
            recorded.iter().cloned().partition(|instance| state(instance) == Some(InstanceState::Active));
        if active.is_empty() {
            DetachCause::Terminated(terminated)
        } else {
            // Only for a volume with its own opt-in can a lost `keep` lead to a deletion.
            let is_opted_in =
                Cleanup::of_volume(&self.volume.tags).is_ok_and(|tag| tag.is_some_and(Cleanup::is_opt_in));
            let undecided = active.into_iter().filter(|_| is_opted_in).map(|instance| AttachedInstance {
                policy: instance.policy.max(InstancePolicy::Unset),
                seemed_active: true,
                ..instance
            });
            DetachCause::Detached(with_keep_tag(terminated).into_iter().chain(undecided).collect())
        }
    }

    fn instance_state(&self, attachment: &Attachment) -> Option<InstanceState> {
        Some(self.instances.get(attachment.instance.as_ref()?)?.state)
    }

    fn attached_instance(&self, attachment: &Attachment, recorded: &[AttachedInstance]) -> Option<AttachedInstance> {
        let instance = attachment.instance.clone()?;
        let live = self.instances.get(&instance);
        let tagged = live.and_then(|live| InstancePolicy::of_instance(&live.tags).ok());
        let tagged = tagged.unwrap_or(InstancePolicy::Unset);
        let policy = match (self.instance_state(attachment), recorded.iter().find(|old| old.is(attachment))) {
            _ if tagged == InstancePolicy::Keep => InstancePolicy::Keep,
            (Some(InstanceState::Active), _) | (_, None) if attachment.is_detaching => InstancePolicy::Unset,
            (Some(InstanceState::Active), _) | (_, None) => tagged,
            // A terminating instance loses its tags, so a missing tag means nothing.
            (_, Some(recorded)) => recorded.policy,
        };
        Some(AttachedInstance {
            instance,
            device: attachment.device.clone(),
            attached_at: attachment.since,
            policy,
            seemed_active: false,
        })
    }
}

pub(super) fn with_keep_tag(mut instances: Vec<AttachedInstance>) -> Vec<AttachedInstance> {
    instances.retain(|instance| instance.policy == InstancePolicy::Keep);
    instances
}
