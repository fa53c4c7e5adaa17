//! What a planner returns: the state to store, the outcomes to report, and at most one AWS write.

use std::borrow::Cow;
use std::convert::Infallible;

use jiff::{SignedDuration, Timestamp};

use crate::change::ChangeEvent;
use crate::ids::ChangeId;
use crate::notice::gathering::Gathered;
use crate::outcome::Outcome;
use crate::scope::Scope;
use crate::settings::Settings;
use crate::time::{days, format_time};
use crate::{reason, text};

/// A wait that lasts this long after its expected end gets a notice.
const OVERDUE_AFTER: SignedDuration = days(1);

/// Why a resource is being reconciled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    /// An event, `explain` or `undo` named the resource.
    Event,
    /// A sweep or `scan` listed the resource.
    Sweep,
    /// A command that chooses which outcome to print. Outcomes are collected, and not reported or notified.
    Command,
}

/// The inputs that every planner has, besides the resource and its stored state.
#[derive(Clone, Copy, Debug)]
pub struct Env<'a> {
    pub scope: &'a Scope,
    pub settings: &'a Settings,
    pub trigger: Trigger,
    /// True for `scan`, `explain` and other previews, which store nothing.
    pub is_dry_run: bool,
    pub now: Timestamp,
}

/// When an outcome is worth reporting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verbosity {
    Always,
    /// Not in a function's sweep.
    ScanOrTargeted,
    /// Only if an event or a command named the resource.
    TargetedOnly,
}

impl Verbosity {
    pub fn is_shown(self, env: Env<'_>) -> bool {
        match self {
            Self::Always => true,
            Self::ScanOrTargeted => env.trigger != Trigger::Sweep || env.is_dry_run,
            Self::TargetedOnly => env.trigger != Trigger::Sweep,
        }
    }
}

/// Identifies a notice, so that it is sent once. Both strings are stored: changing one sends the notice again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoticeKey {
    pub subject: Cow<'static, str>,
    pub state: String,
}

impl NoticeKey {
    pub fn new(subject: impl Into<Cow<'static, str>>, state: impl Into<String>) -> Self {
        Self { subject: subject.into(), state: state.into() }
    }
}

/// An outcome, and how to deliver it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub outcome: Outcome,
    pub verbosity: Verbosity,
    pub notice: Option<NoticeKey>,
    /// Outcomes are reported before the state is saved, so that a retry after a crash still notifies. An outcome
    /// that is true only once the state is stored, such as "the request is waiting", sets this.
    pub after_save: bool,
    /// For a wait: when it should be over.
    pub expected_end: Option<Timestamp>,
    /// The kind of notice that the resource will soon have, so that others of that kind wait for it.
    pub precedes: Option<Gathered>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            verbosity: Verbosity::Always,
            notice: None,
            after_save: false,
            expected_end: None,
            precedes: None,
        }
    }
}

impl Report {
    /// An outcome that is also sent as a notice.
    pub fn notice(outcome: Outcome, subject: impl Into<Cow<'static, str>>, state: impl Into<String>) -> Self {
        Self { notice: Some(NoticeKey::new(subject, state)), ..outcome.into() }
    }

    pub fn with_verbosity(outcome: Outcome, verbosity: Verbosity) -> Self {
        Self { verbosity, ..outcome.into() }
    }

    #[must_use]
    pub fn after_save(self) -> Self {
        Self { after_save: true, ..self }
    }

    /// Marks a wait. The time must be the same in every sweep, because it identifies the notice of an overdue wait.
    #[must_use]
    pub fn expected_by(self, end: Timestamp) -> Self {
        Self { expected_end: Some(end), ..self }
    }

    #[must_use]
    pub fn preceding(self, kind: Gathered) -> Self {
        Self { precedes: Some(kind), ..self }
    }

    /// The notice for a wait that has lasted a day beyond its expected end.
    pub fn overdue(&self, now: Timestamp) -> Option<Self> {
        let end = self.expected_end.filter(|end| now.duration_since(*end) >= OVERDUE_AFTER)?;
        let Outcome { job, resource, reason: cause, message, fix, .. } = &self.outcome;
        let message = format!("This wait was expected to end by {}. {message}", format_time(end));
        let outcome = Outcome { fix: fix.clone(), ..Outcome::new(*job, resource, reason::WAIT_OVERDUE, message) };
        Some(Self::notice(outcome, format!("overdue {}", cause.code), text::digest(&[&end.to_string()])))
    }
}

/// What the driver does after it has carried out the rest of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next<A = Infallible> {
    Stop,
    /// Plan again from the same observation and the new state.
    Replan,
    /// Read the resource again, then plan again.
    Refresh,
    Execute(A),
}

/// The subject of a notice whose cause is gone, and when a return of the cause is notified again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Resolution {
    Now(Cow<'static, str>),
    /// Only after the cause has stayed away for more than a week.
    Slowly(Cow<'static, str>),
}

/// The driver applies a plan in this order: history, reports, state, resolved notices, `next`.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Plan<S, A = Infallible> {
    /// Updates to the entries of earlier changes.
    pub history: Vec<(ChangeId, ChangeEvent)>,
    pub reports: Vec<Report>,
    /// `None` deletes the record. It must be right even if the action is not executed.
    pub state: Option<S>,
    pub resolved: Vec<Resolution>,
    pub next: Next<A>,
}

impl<S, A> Plan<S, A> {
    /// A plan that stores this state and does nothing else.
    pub fn new(state: Option<S>) -> Self {
        Self { history: Vec::new(), reports: Vec::new(), state, resolved: Vec::new(), next: Next::Stop }
    }

    pub fn report(mut self, report: impl Into<Report>) -> Self {
        self.reports.push(report.into());
        self
    }

    pub fn update_change(mut self, id: &ChangeId, event: ChangeEvent) -> Self {
        self.history.push((id.clone(), event));
        self
    }

    pub fn resolve(mut self, subject: impl Into<Cow<'static, str>>) -> Self {
        self.resolved.push(Resolution::Now(subject.into()));
        self
    }

    /// For a problem that can come and go each day, although nobody has fixed it.
    pub fn resolve_slowly(mut self, subject: impl Into<Cow<'static, str>>) -> Self {
        self.resolved.push(Resolution::Slowly(subject.into()));
        self
    }

    pub fn then(self, next: Next<A>) -> Self {
        Self { next, ..self }
    }

    pub fn execute(self, action: A) -> Self {
        self.then(Next::Execute(action))
    }
}

impl<S> Plan<S> {
    /// The same plan, for a planner that has actions.
    pub fn with_action_type<A>(self) -> Plan<S, A> {
        let Self { history, reports, state, resolved, next } = self;
        let next = match next {
            Next::Stop => Next::Stop,
            Next::Replan => Next::Replan,
            Next::Refresh => Next::Refresh,
        };
        Plan { history, reports, state, resolved, next }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scope::Job;

    #[test]
    fn a_wait_is_overdue_a_day_after_its_expected_end_and_keeps_its_notice_key() {
        let end = Timestamp::UNIX_EPOCH;
        let wait = Report::from(Outcome::new(Job::Volumes, "vol-1", reason::CLAIMED, "Busy.")).expected_by(end);
        assert_eq!(wait.overdue(end + days(1) - SignedDuration::from_secs(1)), None);
        let overdue = wait.overdue(end + days(1)).expect("a day has passed");
        assert_eq!(overdue.outcome.message, "This wait was expected to end by 1970-01-01 00:00 UTC. Busy.");
        assert_eq!(wait.overdue(end + days(9)), Some(overdue));
    }
}
