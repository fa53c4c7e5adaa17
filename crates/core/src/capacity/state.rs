//! The stored state of one group. Repairs and schedules share it, so one conditional write orders both.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::awake_until::SeenAwakeUntil;
use super::decision::{Decision, DueTransition, SeenSizes};
use super::event::ScaleRequest;
use super::resize::{Hold, PendingResize, Resize, ResizeKind, ScheduleCheckpoint};
use super::sizes::Sizes;
use crate::attempt::Attempt;
use crate::backoff::Backoff;
use crate::record::Record;
use crate::removed_keep::KeepMemory;
use crate::retry::RESIZE_GROUP;
use crate::time;

/// How long past repairs, failures and decisions are remembered.
const MEMORY: SignedDuration = time::days(1);
const MAX_OWN_UPDATES: usize = 12;

/// Stored under the group's ARN, so a new group of the same name has no state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GroupState {
    /// Written before the group is put to sleep, and removed when it is awake.
    pub saved: Option<SavedSizes>,
    #[serde(rename = "mark")]
    pub checkpoint: Option<ScheduleCheckpoint>,
    /// The group stays up until this time. Outside working hours, it then sleeps.
    pub hold_until: Option<Timestamp>,
    /// See [`Hold::cause`].
    pub hold_cause: Option<String>,
    /// When the hold began. An extension does not change it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold_since: Option<Timestamp>,
    /// Received, and not yet applied.
    #[serde(rename = "wish")]
    pub scale_request: Option<ScaleRequest>,
    pub pending: Option<PendingResize>,
    pub repairs: Vec<PastRepair>,
    /// A digest of the schedule and the closed dates, which shows when they are edited.
    pub schedule_id: Option<String>,
    pub awake_until: Option<SeenAwakeUntil>,
    pub due: Option<DueTransition>,
    /// The time of the last wake, until its nodes are up.
    pub awaiting_nodes_since: Option<Timestamp>,
    /// `no-size-to-wake` has been reported.
    pub zero_reported: bool,
    pub last_decision: Option<Decision>,
    /// The ids of the function's latest EKS updates. Any other update is somebody else's change.
    pub own_updates: Vec<String>,
    pub failed: Vec<FailedResize>,
    /// A scheduled group's sizes at the last sweep. Other sizes after a closing may be a person's later decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_sizes: Option<SeenSizes>,
    /// A node group's last desired size above zero. A repair from zero restores it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_desired: Option<u32>,
    /// When a person last chose sizes above zero: with `scale`, in place of a sleep, or after a stop by day. The
    /// cluster's NodePools follow that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_up_at: Option<Timestamp>,
    /// The zones of the cluster's volumes have been read for this schedule.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub zones_checked: bool,
    #[serde(skip_serializing_if = "KeepMemory::is_empty")]
    pub keep: KeepMemory,
}

/// The sizes that a wake restores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SavedSizes {
    pub min: u32,
    /// Never 0.
    pub desired: u32,
    pub since: Timestamp,
    /// The group is not yet known to have reached zero.
    #[serde(rename = "tentative")]
    pub unconfirmed: bool,
    /// A person stopped the group, so it stays stopped until an opening after `since`.
    #[serde(rename = "by_hand")]
    pub stopped_manually: bool,
    /// Somebody else started the group, and that has been reported.
    #[serde(rename = "disturbed")]
    pub woken_externally: bool,
    /// When the wake is due. A sweep uses it to do wakes first, and to report a late wake if it cannot read the group.
    #[serde(default)]
    pub wake_at: Option<Timestamp>,
    /// The time of the sleep, until it has been repeated for Cluster Autoscaler.
    #[serde(default)]
    pub slept_at: Option<Timestamp>,
}

impl SavedSizes {
    pub(super) fn of(sizes: Sizes, since: Timestamp) -> Self {
        Self {
            min: sizes.min(),
            desired: sizes.desired(),
            since,
            unconfirmed: true,
            stopped_manually: false,
            woken_externally: false,
            wake_at: None,
            slept_at: None,
        }
    }
}

/// A repair that EKS accepted, whether or not it then succeeded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PastRepair {
    #[serde(rename = "wish")]
    pub request_id: String,
    pub rejected_at: Timestamp,
    pub at: Timestamp,
    pub update_id: Option<String>,
    /// A sleep ended it, so it is no sign that something reverts the repairs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended_by_sleep: bool,
}

/// The attempts at one resize that did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedResize {
    pub key: String,
    /// `None` after a failed EKS update, which keeps its own history entry.
    pub first_attempt_at: Option<Timestamp>,
    pub last_attempt_at: Timestamp,
    pub backoff: Option<Backoff>,
}

impl Record for GroupState {
    const KIND: &'static str = "group";

    /// A state that only describes the past expires. Saved sizes never do.
    fn expires_at(&self) -> Option<Timestamp> {
        let Self { repairs, last_decision, own_updates, failed, .. } = self.clone();
        let past = Self { repairs, last_decision, own_updates, failed, ..Self::default() };
        let times = (past.repairs.iter().map(|repair| repair.at))
            .chain(past.last_decision.as_ref().map(|decision| decision.at))
            .chain(past.failed.iter().map(|failed| failed.last_attempt_at));
        times.max().filter(|_| past == *self).map(|latest| latest + MEMORY)
    }
}

impl GroupState {
    /// `None` if there is nothing to store.
    pub(super) fn into_stored(self) -> Option<Self> {
        (self != Self::default()).then_some(self)
    }

    pub(super) fn recent_repairs(&self, now: Timestamp) -> impl Iterator<Item = &PastRepair> {
        self.repairs.iter().filter(move |repair| now.duration_since(repair.at) < MEMORY)
    }

    /// The saved sizes, if the group is asleep or is being put to sleep.
    pub fn asleep(&self) -> Option<SavedSizes> {
        self.saved.filter(|saved| !saved.unconfirmed || self.pending.is_some())
    }

    /// The time of a wake that is due and has not been made.
    pub fn wake_due_since(&self, now: Timestamp) -> Option<Timestamp> {
        let first_start = self.due.filter(|due| due.wakes).map(|due| due.at);
        self.asleep().map_or(first_start, |saved| saved.wake_at).filter(|wake_at| *wake_at <= now)
    }

    /// A hold never shortens another one. A person's hold stays a person's when a repair extends it.
    pub(super) fn extend_hold(&mut self, hold: Option<Hold>, now: Timestamp) {
        let Some(Hold { until, cause }) = hold else { return };
        self.drop_ended_hold(now);
        if self.hold_until.is_none() {
            self.hold_since = Some(now);
        }
        if self.hold_until < Some(until) {
            (self.hold_until, self.hold_cause) = (Some(until), cause.or(self.hold_cause.take()));
        } else if self.hold_cause.is_none() {
            self.hold_cause = cause;
        }
    }

    pub(super) fn drop_ended_hold(&mut self, now: Timestamp) {
        if self.hold_until <= Some(now) {
            self.end_hold();
        }
    }

    pub(super) fn end_hold(&mut self) {
        (self.hold_until, self.hold_cause, self.hold_since) = (None, None, None);
    }

    /// A person's sizes replace a repair's hold. A hold that a person asked for stays.
    pub(super) fn end_repair_hold(&mut self) {
        if self.hold_cause.is_none() {
            self.end_hold();
        }
    }

    /// Records a decision, unless a newer one is recorded.
    pub(super) fn decide(&mut self, decision: Decision) {
        if self.last_decision.as_ref().is_none_or(|last| last.at <= decision.at) {
            self.last_decision = Some(Decision { manual_at: decision.manual_at.or(self.manual_at()), ..decision });
        }
    }

    /// See [`Decision::manual_at`].
    pub(super) fn manual_at(&self) -> Option<Timestamp> {
        self.last_decision.as_ref()?.manual_at
    }

    /// The state of a group that follows no schedule. Saved sizes stay until they are restored, and a hold until its
    /// end, because the schedule may return before then.
    pub(super) fn without_schedule(&self, now: Timestamp) -> Self {
        let mut state = Self {
            checkpoint: None,
            schedule_id: None,
            awake_until: self.awake_until.filter(|seen| now < seen.until),
            due: None,
            last_sizes: None,
            kept_up_at: None,
            zero_reported: false,
            zones_checked: false,
            ..self.clone()
        };
        state.drop_ended_hold(now);
        state
    }

    /// The attempts at the decision that this resize carries out.
    pub(super) fn attempt(&self, resize: &Resize) -> Attempt {
        let key = resize.retry_key();
        let failed = self.failed.iter().find(|failed| failed.key == key);
        let pending = self.pending.as_ref().filter(|it| it.resize.at == resize.at && it.resize.retry_key() == key);
        Attempt {
            first_at: resize.first_attempt_at.or(failed.and_then(|it| it.first_attempt_at)).unwrap_or(resize.at),
            lease: pending.map(|pending| pending.lease),
            backoff: failed.and_then(|failed| failed.backoff.clone()),
        }
    }

    /// The state after an attempt that had no effect, so that the resize is still due.
    pub(super) fn not_applied(mut self, resize: &Resize, attempt: Attempt, now: Timestamp) -> Self {
        self.forget_failures(resize, now);
        let (first_attempt_at, backoff) = (Some(attempt.first_at), attempt.backoff);
        self.failed.push(FailedResize { key: resize.retry_key(), first_attempt_at, last_attempt_at: now, backoff });
        Self { pending: None, ..self }
    }

    /// The state after AWS has carried out the pending resize. `failure` says why EKS's update failed, as a clause.
    pub(super) fn after_update(mut self, failure: Option<&str>, now: Timestamp) -> Self {
        let Some(PendingResize { resize, update_id, .. }) = self.pending.take() else { return self };
        let attempt = self.attempt(&resize);
        self.forget_failures(&resize, now);
        if let Some(cause) = failure {
            let (key, backoff) =
                (resize.retry_key(), attempt.after_failure(cause.to_owned(), &RESIZE_GROUP, now).backoff);
            self.failed.push(FailedResize { key, first_attempt_at: None, last_attempt_at: now, backoff });
        }
        let request_id = resize.kind.request_id().map(str::to_owned);
        self.scale_request.take_if(|request| Some(&request.id) == request_id.as_ref());
        self.decide(match resize.decided_at {
            Some(at) if !matches!(resize.kind, ResizeKind::Scale { .. }) => Decision::automatic(at, request_id),
            at => Decision::manual(at.unwrap_or(resize.at), request_id),
        });
        if resize.decided_at.is_some() || resize.kind == ResizeKind::Sleep {
            self.own_updates.extend(update_id.clone());
            self.own_updates.drain(..self.own_updates.len().saturating_sub(MAX_OWN_UPDATES));
        }
        if let ResizeKind::Repair { request_id, rejected_at } = resize.kind.clone() {
            self.repairs = self.recent_repairs(resize.at).cloned().collect();
            self.repairs.push(PastRepair { request_id, rejected_at, at: resize.at, update_id, ended_by_sleep: false });
        }
        if failure.is_none() {
            self.record_success(resize);
        }
        self
    }

    fn forget_failures(&mut self, resize: &Resize, now: Timestamp) {
        let key = resize.retry_key();
        self.failed.retain(|failed| failed.key != key && now.duration_since(failed.last_attempt_at) < MEMORY);
    }

    fn record_success(&mut self, Resize { kind, at, before, after, hold, .. }: Resize) {
        // What is still waiting must not mistake this resize for somebody else's change, or forget an earlier change.
        if let Some(request) = self.scale_request.as_mut().filter(|it| it.sizes_seen.is_none_or(|seen| seen == before))
        {
            request.sizes_seen = Some(after);
        }
        if let Some(due) = &mut self.due {
            (due.has_changed, due.sizes_seen) = (due.was_changed(before), Some(after));
        }
        if let Some(last) = self.last_sizes.as_mut().filter(|last| last.sizes == before) {
            last.sizes = after;
        }
        // Of the `scale` commands, only `check --fix` sets a hold.
        let is_repair = matches!((&kind, &hold), (ResizeKind::Repair { .. }, _) | (ResizeKind::Scale { .. }, Some(_)));
        match kind {
            ResizeKind::Repair { .. } => {}
            ResizeKind::Scale { .. } if is_repair => {}
            ResizeKind::Sleep => {
                (self.checkpoint, self.due) = (Some(ScheduleCheckpoint { at, awake: false, enforced: true }), None);
                // A group with a min above zero does not normally rest at zero.
                self.zero_reported &= before.min() == 0;
                self.end_hold();
                if let Some(last) = self.repairs.last_mut() {
                    last.ended_by_sleep = true;
                }
            }
            ResizeKind::Wake { checkpoint, .. } => {
                (self.saved, self.checkpoint, self.due) = (None, checkpoint, None);
                self.awaiting_nodes_since = Some(at);
            }
            ResizeKind::Scale { .. } | ResizeKind::Undo { .. } => {
                let undoes_stop = matches!(kind, ResizeKind::Undo { .. }) && before.desired() == 0;
                self.saved.take_if(|_| undoes_stop && after.desired() > 0);
                self.end_repair_hold();
            }
        }
        if let Some(saved) = self.saved.as_mut().filter(|_| is_repair) {
            (saved.min, saved.desired) = (after.min(), saved.desired.max(after.min()));
        }
        // No sweep may have seen the size that this resize took to zero.
        if let Some(last) = self.last_desired.as_mut().filter(|_| before.desired() > 0 && after.desired() == 0) {
            *last = before.desired();
        }
        self.extend_hold(hold, at);
        if let Some(saved) = self.saved.as_mut().filter(|_| after.desired() == 0) {
            (saved.unconfirmed, saved.woken_externally) = (false, false);
        }
    }
}
