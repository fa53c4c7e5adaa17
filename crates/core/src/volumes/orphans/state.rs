//! The stored state of one volume, and how a read of EC2 or of CloudTrail updates it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::attempt::Attempt;
use crate::ids::{ChangeId, InstanceId, VolumeId};
use crate::kubernetes::tags::cluster_names;
use crate::record::Record;
use crate::volumes::model::Volume;
use crate::volumes::orphans::attachments::{
    AttachedInstance, AttachmentHistory, DetachCause, OBSERVATION_MARGIN, Observation, with_keep_tag,
};
use crate::volumes::orphans::audit::{
    AttachmentEvent, AuditLog, AuditRequest, AuditWindow, CLOUDTRAIL_DELAY, CLOUDTRAIL_RETENTION,
};
use crate::volumes::orphans::eligibility::{EligibilityInput, InstancePolicy, OptIn, SkipReason, eligibility};
use crate::volumes::orphans::grace::{GracePeriod, Stage};
use crate::volumes::orphans::recycle_tag::RecycleTag;
use crate::volumes::orphans::refusal::{Refusal, RefusedBy};
use crate::volumes::orphans::schedule::LastGroups;
use crate::volumes::owner::ManagedBy;

/// An empty state is not stored. The large fields are boxed, because a sweep has every state in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct OrphanState {
    #[serde(rename = "custody", skip_serializing_if = "Option::is_none")]
    pub attachments: Option<AttachmentHistory>,
    #[serde(rename = "clock", skip_serializing_if = "Option::is_none")]
    pub grace_period: Option<Box<GracePeriod>>,
    /// For an unattached volume: every call in CloudTrail from before this time has been applied.
    #[serde(rename = "clear_until", skip_serializing_if = "Option::is_none")]
    pub audited_until: Option<Timestamp>,
    /// Since when every reading of CloudTrail for this volume has been incomplete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit_incomplete_since: Option<Box<Timestamp>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_groups: Option<Box<LastGroups>>,
    /// The clusters that have named the volume, or on whose nodes it was seen. A name is never removed.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub clusters: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Box<Refusal>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recycle_tag: Option<Box<RecycleTag>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deleted: Option<Box<Deleted>>,
    /// Set while EC2's reads may not show that the volume was restored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restored_at: Option<Box<Timestamp>>,
}

/// A deletion whose check has not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Deleted {
    pub change: ChangeId,
    /// The volume was deleted at this time or shortly before.
    pub at: Timestamp,
    /// That of the grace period.
    pub first_seen: Timestamp,
    /// Why the deletion was wrong, as a sentence.
    pub fault: Option<String>,
    pub restore: Option<Attempt>,
}

impl Record for OrphanState {
    const KIND: &'static str = "volume";
}

/// Why a grace period or an instance's opt-in has ended, when the volume's tags do not show the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResetReason {
    Detached(InstanceId),
    Retagged(InstanceId),
    Reattached(Timestamp),
    AttachRefused(Timestamp),
    /// See [`Refusal`].
    Refused(Timestamp),
    /// See [`GracePeriod::interrupted_at`].
    Interrupted(Timestamp),
    /// CloudTrail no longer has the records that would rule out a use.
    AuditLogExpired,
}

impl OrphanState {
    /// The value to store.
    pub(super) fn into_stored(self) -> Option<Self> {
        let Self {
            attachments, grace_period, last_groups, clusters, refusal, recycle_tag, deleted, restored_at, ..
        } = &self;
        let has_users = attachments.is_some() || last_groups.is_some() || !clusters.is_empty() || refusal.is_some();
        let has_deletion =
            grace_period.is_some() || recycle_tag.is_some() || deleted.is_some() || restored_at.is_some();
        (has_users || has_deletion).then_some(self)
    }

    /// Whether the function's own restore may have taken effect, and is not recorded yet.
    pub fn is_being_restored(&self) -> bool {
        self.deleted.as_ref().and_then(|deleted| deleted.restore.as_ref()).is_some_and(|it| it.lease.is_some())
    }

    pub fn instances(&self) -> &[AttachedInstance] {
        self.attachments.as_ref().map_or(&[], AttachmentHistory::instances)
    }

    pub fn is_attached(&self) -> bool {
        matches!(self.attachments, Some(AttachmentHistory::Attached { .. }))
    }

    pub fn stage(&self) -> Option<&Stage> {
        self.grace_period.as_ref().map(|grace| &grace.stage)
    }

    /// The token of the only snapshot that allows the deletion.
    pub fn token(&self) -> Option<&str> {
        self.grace_period.as_ref()?.token()
    }

    pub fn eligibility(&self, volume: &Volume) -> Result<OptIn, SkipReason> {
        let certain = self.instances().iter().filter(|recorded| !recorded.seemed_active);
        let instances = certain.map(|recorded| (&recorded.instance, recorded.policy)).collect();
        eligibility(&EligibilityInput { volume, instances })
    }

    /// Whether AWS has denied or rejected the last call for this volume.
    pub fn is_failing(&self) -> bool {
        self.grace_period.as_ref().is_some_and(|grace| grace.backoff.is_some())
    }

    /// The order in which volumes take the daily limit. Those with a snapshot are first, so that no snapshot is
    /// created for a volume that the limit will block. Those that keep failing are last.
    pub fn priority(&self) -> impl Ord + use<> {
        let age = self.grace_period.as_ref().map(|grace| (grace.failures, grace.first_seen));
        (self.is_failing(), self.token().is_none(), age)
    }

    /// What to read from CloudTrail. A state that is older than CloudTrail's records is reset whatever they show.
    pub fn audit_request(&self, volume: &VolumeId, now: Timestamp) -> AuditRequest {
        let oldest = now - CLOUDTRAIL_RETENTION;
        let from = self.audited_until.filter(|until| *until >= oldest).unwrap_or(now).min(now);
        let terminated_by = self.tags_unaudited_until().filter(|until| from <= *until);
        let instances = self.instances().iter().filter_map(|each| Some((each.instance.clone(), from, terminated_by?)));
        let mut instances: Vec<_> = instances.collect();
        let refused_at = self.refusal.as_ref().map(|refusal| oldest.max(refusal.at - OBSERVATION_MARGIN).min(from));
        if let Some((RefusedBy::InstanceKeep(id), at)) = self.refusal.as_ref().map(|it| &it.by).zip(refused_at) {
            instances.push((id.clone(), at, now));
        }
        // A tool can remove `remediator:keep` before any event or sweep has shown it.
        let is_before_snapshot = self.grace_period.is_some() && self.token().is_none();
        let tags_from = if is_before_snapshot { oldest } else { refused_at.unwrap_or(from) };
        AuditRequest { volume: volume.clone(), from, tags_from, instances }
    }

    /// When the instances were first seen terminated, if their tags may have changed unseen before that.
    pub(super) fn tags_unaudited_until(&self) -> Option<Timestamp> {
        match self.attachments {
            Some(AttachmentHistory::InstanceTerminated { noticed_at, .. }) => {
                Some(noticed_at).filter(|noticed_at| self.audited_until < Some(*noticed_at))
            }
            _ => None,
        }
    }

    /// `verified_at` is when a sweep last saw the volume attached as recorded.
    pub(super) fn apply_observation(
        &mut self,
        observation: Observation<'_>,
        verified_at: Option<Timestamp>,
        now: Timestamp,
    ) -> Option<ResetReason> {
        if self.attachments.as_ref().is_some_and(|history| observation.may_be_older_than(history)) {
            return None;
        }
        if observation.volume.is_attached() {
            let attachments = observation.attached(self.attachments.as_ref());
            let (previous, mut clusters) = (self.last_groups.take().map(|it| *it), std::mem::take(&mut self.clusters));
            // A volume can be opted in after its detach, when nothing shows any more who used it.
            let volume = observation.volume;
            let may_be_orphaned = attachments.is_some()
                || (ManagedBy::of(volume).is_none() && volume.attachments.iter().all(|it| !it.delete_on_termination));
            let last_groups = may_be_orphaned.then(|| LastGroups::observed(observation, previous)).flatten();
            let nodes = volume.instances().filter_map(|id| observation.instances.get(id)).filter(|_| may_be_orphaned);
            clusters.extend(nodes.flat_map(|node| cluster_names(&node.tags)).map(str::to_owned));
            let refusal = self.refusal.take().or_else(|| self.instance_keep_removed(attachments.as_ref(), verified_at));
            let (last_groups, recycle_tag, restored_at) =
                (last_groups.map(Box::new), self.recycle_tag.take(), self.restored_at.take());
            *self = Self { attachments, last_groups, clusters, refusal, recycle_tag, restored_at, ..Self::default() };
            return None;
        }
        let Some(AttachmentHistory::Attached { instances, seen_at }) =
            self.attachments.as_ref().filter(|_| observation.volume.is_unattached())
        else {
            return None;
        };
        let last_seen_attached = verified_at.unwrap_or(*seen_at).max(*seen_at);
        let (instances, reset) = match observation.detach_cause(instances) {
            DetachCause::Undecided => return None,
            DetachCause::Terminated(terminated) => (terminated, None),
            DetachCause::Detached(kept) => {
                (kept, instances.first().map(|it| ResetReason::Detached(it.instance.clone())))
            }
        };
        self.attachments = (!instances.is_empty()).then_some(AttachmentHistory::InstanceTerminated {
            instances,
            noticed_at: now,
            is_audited: false,
        });
        self.audited_until = self.attachments.as_ref().map(|_| last_seen_attached - OBSERVATION_MARGIN);
        reset
    }

    /// An instance that was recorded with `remediator:keep` now shows none, on the same attachment.
    fn instance_keep_removed(
        &self,
        now: Option<&AttachmentHistory>,
        verified_at: Option<Timestamp>,
    ) -> Option<Box<Refusal>> {
        let Some(AttachmentHistory::Attached { instances, seen_at }) = &self.attachments else { return None };
        let is_unprotected = |old: &&AttachedInstance| {
            let mut current = now.into_iter().flat_map(AttachmentHistory::instances);
            current.any(|new| {
                (&new.instance, new.attached_at) == (&old.instance, old.attached_at) && new.policy != old.policy
            })
        };
        let old = instances.iter().filter(|old| old.policy == InstancePolicy::Keep).find(is_unprotected)?;
        Some(
            Refusal::new(RefusedBy::InstanceKeep(old.instance.clone()), verified_at.unwrap_or(*seen_at).max(*seen_at))
                .into(),
        )
    }

    /// Applies the calls that were made between two reads. They can only postpone or prevent a deletion.
    pub(super) fn apply_audit_log(
        &mut self,
        volume: &Volume,
        log: &AuditLog,
        window: Option<AuditWindow>,
        now: Timestamp,
    ) -> Option<ResetReason> {
        let first_seen = self.grace_period.as_ref().map(|grace| grace.first_seen);
        let used = first_seen.and_then(|first_seen| self.use_since(first_seen, &volume.id, log, window.is_some()));
        let retagged = self.apply_to_instances(log.attachment_events(&volume.id), log);
        if let Some(window) = window.filter(AuditWindow::reaches_present) {
            let (stored, terminated) = (self.refusal.take(), self.instances().iter().map(|each| &each.instance));
            self.refusal =
                Refusal::after_calls(stored.map(|it| *it), volume, terminated, log, window.read_at).map(Box::new);
        }
        self.grace_period.take_if(|_| used.is_some());
        let reset = used.or(retagged);
        let (Some(window), Some(audited_until)) = (window, self.audited_until) else { return reset };
        if audited_until < now - CLOUDTRAIL_RETENTION {
            self.grace_period = None;
            // Nothing can show a detach any more, so an instance's `remediator:keep` applies.
            self.assume_terminated();
            self.retain_keep_tagged();
            self.audited_until = Some(now);
            return Some(ResetReason::AuditLogExpired);
        }
        if window.from <= audited_until {
            self.audited_until = Some(audited_until.max(window.until.min(window.read_at - CLOUDTRAIL_DELAY)));
            if let Some(AttachmentHistory::InstanceTerminated { is_audited, .. }) = &mut self.attachments {
                *is_audited |= window.reaches_present();
            }
            // CloudTrail is complete and has no detach.
            if self.tags_unaudited_until().is_none() {
                self.assume_terminated();
            }
        }
        reset
    }

    /// Whether the window leaves no gap between the calls that were applied earlier and the present.
    pub(super) fn is_covered_by(&self, window: AuditWindow) -> bool {
        window.reaches_present() && self.audited_until.is_some_and(|until| window.from <= until)
    }

    /// The last call that shows that the volume was attached or wanted in the grace period that began at `first_seen`.
    pub(super) fn use_since(
        &self,
        first_seen: Timestamp,
        volume: &VolumeId,
        log: &AuditLog,
        is_history: bool,
    ) -> Option<ResetReason> {
        let refused = log.refused_attach(volume).filter(|at| *at > first_seen).map(ResetReason::AttachRefused);
        let last = log.attachment_events(volume).iter().max_by_key(|event| (event.at, event.attached_to.is_none()));
        let Some(last) = last else { return refused };
        // The read that started the grace period can have missed an attach just before it. A termination logs no
        // detach, so an attach with no later call proves nothing about when the volume became unattached.
        let is_unrecorded = |id: &InstanceId| {
            self.instances().iter().all(|recorded| recorded.seemed_active || recorded.instance != *id)
        };
        let may_be_missed =
            last.at >= first_seen - OBSERVATION_MARGIN && last.attached_to.as_ref().is_some_and(is_unrecorded);
        (last.at > first_seen || (is_history && may_be_missed)).then_some(ResetReason::Reattached(last.at)).or(refused)
    }

    fn apply_to_instances(&mut self, events: &[AttachmentEvent], log: &AuditLog) -> Option<ResetReason> {
        let Some(AttachmentHistory::InstanceTerminated { instances, .. }) = &mut self.attachments else { return None };
        let mut reset = None;
        for recorded in instances.iter_mut() {
            let policy = log.policy(&recorded.instance, recorded.policy);
            if std::mem::replace(&mut recorded.policy, policy) != policy {
                reset = Some(ResetReason::Retagged(recorded.instance.clone()));
            }
        }
        // CloudTrail's times are whole seconds, so a call in the same second as the attach counts as later.
        let is_later = |recorded: &AttachedInstance, event: &AttachmentEvent| {
            recorded.attached_at.is_none_or(|at| event.at.as_second() >= at.as_second())
        };
        let is_recorded =
            |event: &AttachmentEvent| instances.iter().any(|each| event.attached_to.as_ref() == Some(&each.instance));
        let was_detached =
            |recorded: &&AttachedInstance| events.iter().any(|event| is_later(recorded, event) && !is_recorded(event));
        if let Some(detached) = instances.iter().find(was_detached) {
            reset = Some(ResetReason::Detached(detached.instance.clone()));
            self.retain_keep_tagged();
        }
        reset
    }

    fn assume_terminated(&mut self) {
        if let Some(AttachmentHistory::InstanceTerminated { instances, .. }) = &mut self.attachments {
            instances.iter_mut().for_each(|instance| instance.seemed_active = false);
        }
    }

    fn retain_keep_tagged(&mut self) {
        if let Some(AttachmentHistory::InstanceTerminated { instances, .. }) = &mut self.attachments {
            instances.retain(|instance| !instance.seemed_active);
            *instances = with_keep_tag(std::mem::take(instances));
        }
        self.attachments.take_if(|history| history.instances().is_empty());
    }
}
