//! The stored state of one group. Its id is the group's name.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::model::activity::ScalingActivity;
use super::model::catalog::TypeName;
use super::model::source::LaunchSource;
use crate::backoff::Backoff;
use crate::change::{Change, ChangeState};
use crate::ids::{AsgName, ChangeId};
use crate::record::{Lease, Record};
use crate::removed_keep::KeepMemory;
use crate::retry::SET_TYPES;
use crate::scope::short_name;
use crate::time::days;

/// The history actions. `before` and `after` are each a [`LaunchSource`].
pub const REPAIR_ACTION: &str = "set-instance-types";
pub const RESTORE_ACTION: &str = "restore-instance-types";

/// Without a hold, the next failed launch would repeat the repair that a person has just undone.
pub const UNDO_HOLD: SignedDuration = days(1);
/// For this long after an update, a read may show the old settings, and a launch may use them.
pub const CONSISTENCY_WINDOW: SignedDuration = SET_TYPES.consistency_window;
const REVERT_WINDOW: SignedDuration = days(1);
/// Auto Scaling's clock differs from ours, and its times may be whole seconds.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(5);

/// A substitute, and the user's type that it was selected for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Substitution {
    pub from: TypeName,
    pub to: TypeName,
}

/// A repair: one or more changes, each of which replaced a substitute that failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AppliedRepair {
    /// The time of the latest change.
    pub at: Timestamp,
    /// The settings before the first change. An undo or a rollback restores them.
    pub original: LaunchSource,
    pub source: LaunchSource,
    /// The substitutes that are in `source`, including those of earlier repairs.
    #[serde(rename = "swaps")]
    pub substitutions: Vec<Substitution>,
    /// Whether the repair added fallbacks for a shortage.
    #[serde(rename = "fallbacks")]
    pub is_for_shortage: bool,
    /// The substitutes that failed and were removed again.
    pub failed: Vec<TypeName>,
    /// The number of changes since a launch last succeeded.
    pub tries: u32,
    /// The ids of the activities from just before `at`, which used the earlier settings.
    #[serde(rename = "seen")]
    pub earlier_activities: Vec<String>,
    pub confirmed: bool,
    /// Oldest first.
    pub changes: Vec<ChangeId>,
    /// The edit that makes the repair permanent.
    pub fix: String,
    /// The closest types that failed a check, as lines for `explain`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub not_chosen: String,
    /// The confirmed repair that was in effect before this one.
    #[serde(default)]
    pub previous: Option<Box<AppliedRepair>>,
}

impl AppliedRepair {
    pub fn latest_activity_ids(now: Timestamp, activities: &[ScalingActivity]) -> Vec<String> {
        activities.iter().filter(|each| each.at >= now - CLOCK_SKEW).map(|each| each.id.clone()).collect()
    }

    /// Whether the launch used this repair's types.
    pub fn covers(&self, activity: &ScalingActivity) -> bool {
        let in_use = self.source.override_types();
        let involved = self.substitutions.iter().map(|each| &each.from).chain(&self.failed);
        activity.at >= self.at - CLOCK_SKEW
            && !self.earlier_activities.contains(&activity.id)
            && !involved.filter(|name| !in_use.contains(name)).any(|name| activity.names(name))
    }

    /// The substitutes that this repair added, without those of earlier repairs.
    pub fn own_substitutes(&self) -> Vec<&TypeName> {
        let earlier = self.previous.as_ref().map_or(&[][..], |previous| &previous.substitutions);
        self.substitutions.iter().filter(|each| !earlier.contains(each)).map(|each| &each.to).collect()
    }

    /// This repair and the earlier ones that are still in effect, newest first.
    fn with_earlier(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |repair| repair.previous.as_deref())
    }

    /// The settings that the user wrote, from before the first repair that is in effect.
    pub fn users_source(&self) -> &LaunchSource {
        &self.with_earlier().last().unwrap_or(self).original
    }

    /// False for a record without `previous` whose changes include a confirmed repair. Its `original` is older than
    /// that repair, so a rollback would remove a substitute that works.
    pub fn can_roll_back(&self) -> bool {
        !self.confirmed && self.changes.len() <= self.tries as usize
    }
}

/// A repair that was started. It stays after a failed call, so that a retry uses the same history entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingRepair {
    #[serde(rename = "claim")]
    pub lease: Option<Lease>,
    pub change: Change,
    pub repair: AppliedRepair,
    pub message: String,
}

/// An undo or a rollback that was started. It stays after a failed call, as a [`PendingRepair`] does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingRestore {
    pub lease: Option<Lease>,
    pub change: Change,
    pub target: LaunchSource,
    /// The history entries that it undoes.
    pub undoes: Vec<ChangeId>,
    /// `None` for an undo.
    pub rollback: Option<Rollback>,
    pub message: String,
    pub fix: Option<String>,
}

/// The last rollback. It delays the next repair.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollback {
    /// The settings that were restored. The delay ends if a person changes them.
    pub source: LaunchSource,
    pub tried: Vec<TypeName>,
    /// The number of rollbacks since a repair last worked.
    pub count: u32,
    pub retry_at: Timestamp,
}

/// The `ResumeProcesses` call that follows a repair of a group that AWS has suspended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingResume {
    pub lease: Option<Lease>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchState {
    /// Distinguishes the group from a later group of the same name.
    pub arn: String,
    pub updated_at: Timestamp,
    pub pending: Option<Box<PendingRepair>>,
    pub applied: Option<AppliedRepair>,
    /// When a repair was found to be reverted.
    pub reverts: Vec<Timestamp>,
    pub undone_at: Option<Timestamp>,
    #[serde(default)]
    pub restore: Option<Box<PendingRestore>>,
    #[serde(default)]
    pub resume: Option<PendingResume>,
    #[serde(default)]
    pub rollback: Option<Rollback>,
    #[serde(default)]
    pub backoff: Option<Backoff>,
    /// The substitutes that `UpdateAutoScalingGroup` refused.
    #[serde(default)]
    pub refused: Vec<TypeName>,
    /// Launches up to this time used settings that were later restored or reverted, so they start no new repair.
    #[serde(default)]
    pub ignore_until: Option<Timestamp>,
    /// The start of the current run of `waiting` outcomes.
    #[serde(default)]
    pub waiting_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "KeepMemory::is_empty")]
    pub keep: KeepMemory,
}

impl Record for LaunchState {
    const KIND: &'static str = "repair";

    fn expires_at(&self) -> Option<Timestamp> {
        let retries = self.rollback.iter().map(|it| it.retry_at).chain(self.backoff.iter().map(|it| it.retry_at));
        // A wait is reported as overdue after a day, so its record must last longer.
        let lifetime = if self.waiting_since.is_some() { days(30) } else { REVERT_WINDOW.max(UNDO_HOLD) };
        let is_needed = self.has_unfinished_write() || self.applied.is_some() || !self.keep.is_empty();
        (!is_needed).then(|| retries.fold(self.updated_at, Timestamp::max) + lifetime)
    }
}

impl LaunchState {
    pub fn new(arn: &str) -> Self {
        Self { arn: arn.to_owned(), ..Self::default() }
    }

    pub fn group_name(&self) -> AsgName {
        short_name(&self.arn).into()
    }

    /// The record to store in place of `stored`. A group about which there is nothing to remember has none.
    pub(super) fn replacing(self, stored: Option<&Self>, now: Timestamp) -> Option<Self> {
        let is_unchanged = stored.map_or_else(|| self == Self::new(&self.arn), |stored| self == *stored);
        if is_unchanged { stored.cloned() } else { Some(Self { updated_at: now, ..self }) }
    }

    /// Whether a sweep must visit the group even if it is no longer opted in.
    pub fn needs_sweep(&self) -> bool {
        self.has_unfinished_write() || !self.keep.is_empty()
    }

    pub fn has_unfinished_write(&self) -> bool {
        self.pending.is_some() || self.started_restore().is_some()
    }

    pub(super) fn is_leased(&self, now: Timestamp) -> bool {
        let leases = [
            self.pending.as_ref().and_then(|pending| pending.lease),
            self.restore.as_ref().and_then(|restore| restore.lease),
            self.resume.and_then(|resume| resume.lease),
        ];
        leases.into_iter().flatten().any(|lease| lease.is_held(now))
    }

    pub(super) fn started_repair(&self) -> Option<&PendingRepair> {
        self.pending.as_deref().filter(|pending| pending.change.state == ChangeState::Started)
    }

    pub(super) fn started_restore(&self) -> Option<&PendingRestore> {
        self.restore.as_deref().filter(|restore| restore.change.state == ChangeState::Started)
    }

    /// The repair whose substitutes have not launched an instance yet.
    pub(super) fn unconfirmed(&self) -> Option<&AppliedRepair> {
        self.applied.as_ref().filter(|applied| !applied.confirmed)
    }

    pub(super) fn substitutions(&self) -> &[Substitution] {
        self.applied.as_ref().map_or(&[], |applied| &applied.substitutions)
    }

    /// Whether a read may still show the settings from before the last undo or rollback.
    pub(super) fn was_just_restored(&self, now: Timestamp) -> bool {
        self.ignore_until.is_some_and(|at| now < at + CONSISTENCY_WINDOW)
    }

    pub(super) fn record_revert(&mut self, now: Timestamp) {
        self.reverts.retain(|at| *at + REVERT_WINDOW > now);
        self.reverts.push(now);
    }

    pub(super) fn reverts_in_last_day(&self, now: Timestamp) -> usize {
        self.reverts.iter().filter(|at| **at + REVERT_WINDOW > now).count()
    }
}
