//! What the hub records about each account and region.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::account::Selection;
use crate::record::Record;
use crate::scope::{Job, Scope};
use crate::text;

/// The same number as for a function's own sweeps in `doctor`.
pub const MISSED_SWEEPS: i32 = 3;

/// One account in one region. Its text form is the id of its record.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MemberId {
    pub account: String,
    pub region: String,
}

impl MemberId {
    pub fn parse(id: &str) -> Option<Self> {
        id.split_once('#').map(|(account, region)| Self { account: account.to_owned(), region: region.to_owned() })
    }

    pub fn scope(&self, hub: &Scope) -> Scope {
        Scope { partition: hub.partition.clone(), account: self.account.clone(), region: self.region.clone() }
    }
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}#{}", self.account, self.region)
    }
}

/// What a hub may do in a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    Served,
    /// The listing of the accounts failed, so the member may have left. Groups wake on time, and nothing else changes.
    Unconfirmed,
    /// Its sleeping groups are woken, and nothing else changes.
    Left,
}

/// What `doctor` shows for a member. The greatest of an account's regions is shown for the account.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum MemberStatus {
    /// No longer served, and either forgotten by an operator or never enrolled.
    Forgotten,
    NotServed,
    NotEnrolled,
    FirstSweepDue,
    Swept,
    NotSwept,
    Unreachable,
}

/// It is kept after the account leaves, so that the CLI still finds the account's history and sleeping groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberState {
    /// `None` if the member is no longer served.
    pub served_since: Option<Timestamp>,
    /// A digest of the selection under which `served_since` was decided.
    pub selection: String,
    /// The start of the last sweep that completed, or that found the region not enabled.
    pub swept_at: Option<Timestamp>,
    /// Why the last attempt to assume the role failed, if it did.
    pub unreachable: Option<Unreachable>,
    /// Since when each listing has failed to show whether the member is still selected.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed_since: Option<Timestamp>,
    /// For `capacity`: when the member left, until it has no group left to wake.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_at: Option<Timestamp>,
    /// The member was not served for a time, and the job has not run there since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_absent: bool,
    /// The role was refused, and has never worked or was forgotten. That is not a failure.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_not_enrolled: bool,
    /// Set by `remediator forget`, until the member is served and its role works.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_forgotten: bool,
    /// The account's name in Organizations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unreachable {
    pub role: String,
    pub cause: String,
}

impl Record for MemberState {
    const KIND: &'static str = "member";
}

impl MemberState {
    /// The record after a listing of the accounts has `shown` whether the member is selected.
    pub fn listed(last: Option<&Self>, job: Job, shown: Membership, selection: &Selection, now: Timestamp) -> Self {
        let state = last.cloned().unwrap_or_default();
        let was_served = state.served_since.is_some();
        match shown {
            Membership::Served => Self {
                served_since: state.served_since.or(Some(now)),
                selection: digest(selection),
                unconfirmed_since: None,
                left_at: None,
                was_absent: state.was_absent || (last.is_some() && !was_served) || state.is_long_unconfirmed(job, now),
                ..state
            },
            Membership::Unconfirmed => {
                Self { unconfirmed_since: state.unconfirmed_since.or(was_served.then_some(now)), ..state }
            }
            Membership::Left => Self {
                served_since: None,
                selection: digest(selection),
                unconfirmed_since: None,
                left_at: (was_served && job == Job::Capacity).then_some(now).or(state.left_at),
                ..state
            },
        }
    }

    /// `None` if only a new listing can tell, because the selection has changed since the record was written.
    pub fn membership(&self, job: Job, selection: &Selection, now: Timestamp) -> Option<Membership> {
        let is_current = self.selection == digest(selection);
        if self.unconfirmed_since.is_some() {
            // Repairs and schedules go on through a short failure of Organizations. A deletion can always wait.
            let is_tolerated = is_current && job != Job::Volumes && !self.is_long_unconfirmed(job, now);
            return Some(if is_tolerated { Membership::Served } else { Membership::Unconfirmed });
        }
        match self.served_since {
            Some(_) => is_current.then_some(Membership::Served),
            None => (is_current || self.left_at.is_some()).then_some(Membership::Left),
        }
    }

    /// Records that the role works.
    pub fn mark_reached(&mut self, now: Timestamp) {
        if std::mem::take(&mut self.is_not_enrolled) {
            // The time before the enrolment does not count as missed sweeps.
            self.served_since = self.served_since.map(|_| now);
        }
        self.unreachable = None;
        self.is_forgotten &= self.served_since.is_none();
    }

    /// The record after `remediator forget`.
    #[must_use]
    pub fn forgotten(&self) -> Self {
        Self { is_forgotten: true, is_not_enrolled: self.unreachable.is_some(), ..self.clone() }
    }

    pub fn status(&self, job: Job, now: Timestamp) -> MemberStatus {
        match self.served_since {
            None if self.is_forgotten || self.is_not_enrolled => MemberStatus::Forgotten,
            None => MemberStatus::NotServed,
            _ if self.is_not_enrolled => MemberStatus::NotEnrolled,
            _ if self.unreachable.is_some() => MemberStatus::Unreachable,
            _ if self.is_stale(job, now) => MemberStatus::NotSwept,
            _ if self.swept_at.is_none() => MemberStatus::FirstSweepDue,
            _ => MemberStatus::Swept,
        }
    }

    pub fn needs_sweep(&self, job: Job, membership: Membership) -> bool {
        match membership {
            Membership::Served => true,
            Membership::Unconfirmed => job == Job::Capacity,
            Membership::Left => self.left_at.is_some(),
        }
    }

    /// Whether a sweep that began before the member left may still put a group to sleep.
    pub fn has_just_left(&self, job: Job, now: Timestamp) -> bool {
        self.left_at.is_some_and(|at| now.duration_since(at) < job.spec().sweep_interval * MISSED_SWEEPS)
    }

    fn is_long_unconfirmed(&self, job: Job, now: Timestamp) -> bool {
        self.unconfirmed_since.is_some_and(|at| now.duration_since(at) >= job.spec().sweep_interval * MISSED_SWEEPS)
    }

    /// Whether the member is served and enrolled, and has missed too many sweeps.
    pub fn is_stale(&self, job: Job, now: Timestamp) -> bool {
        let since = self.served_since.filter(|_| !self.is_not_enrolled);
        let last = since.map(|since| self.swept_at.unwrap_or(since).max(since));
        last.is_some_and(|last| now.duration_since(last) > job.spec().sweep_interval * MISSED_SWEEPS)
    }

    /// Whether a queued sweep is no longer needed. Dropping such sweeps keeps a backlog from growing.
    pub fn supersedes(&self, job: Job, queued_at: Timestamp, now: Timestamp) -> bool {
        self.swept_at >= Some(queued_at) || now.duration_since(queued_at) >= job.spec().sweep_interval
    }
}

fn digest(selection: &Selection) -> String {
    let excluded = selection.excluded_accounts.iter().chain(&selection.excluded_units);
    let included = selection.accounts.iter().chain(&selection.units).map(String::as_str);
    text::digest(&included.chain(excluded.flat_map(|id| ["except", id.as_str()])).collect::<Vec<_>>())
}
