//! One invocation of one job: its settings, its clock, its records and its outcomes.

use std::cell::{Cell, RefCell};

use jiff::{SignedDuration, Timestamp};
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason;
use remediator_core::record::{Claim, Pause, SINGLE};
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::{Mode, Settings};
use remediator_core::tags::{Tags, misspelt};
use remediator_core::time::show_time;

use crate::notices::Outbox;
use crate::report::Report;
use crate::{Fault, Platform, Store};

/// Left at the end of an invocation for calls under way, notices and the reply: a quarter of it at most.
const WIND_DOWN: SignedDuration = SignedDuration::from_secs(45);
/// Covers a call that is still on its way when Lambda stops the function, and clocks that differ.
const CLAIM_MARGIN: SignedDuration = SignedDuration::from_secs(5);
/// The CLI has no deadline, so its claims last as long as a deployed function's.
const CLI_CLAIM: SignedDuration = SignedDuration::from_mins(5);
/// How old our reading of the pause may be when we make a change.
const PAUSE_FRESHNESS: SignedDuration = SignedDuration::from_secs(1);

/// Who is running the job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// A Lambda invocation, or `replay` in its place.
    Function { name: String, deadline: Timestamp },
    /// A person's own command, such as `undo`. Neither the mode nor a pause stops it: whoever has just
    /// paused the functions is the one most likely to need it.
    Person,
    /// The CLI, planning only: nothing is changed, recorded or announced, whatever the mode.
    Preview,
}

/// Whether a change to AWS may be made now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// Observe mode, or a preview.
    Observing,
    Paused(Pause),
}

impl Gate {
    /// What to report in place of the `done` outcome of a change, if the change must not be made.
    pub fn withhold(&self, intended: &Outcome) -> Option<Outcome> {
        match self {
            Self::Open => None,
            Self::Observing => Some(intended.clone().planned()),
            Self::Paused(pause) => {
                let (since, by, held) = (show_time(pause.since), &pause.by, &intended.message);
                let message = format!("Paused since {since} by {by}. Held back: {held}");
                let outcome = Outcome::new(intended.job, &intended.resource, reason::PAUSED, message);
                Some(outcome.with_fix("remediator resume"))
            }
        }
    }
}

pub struct Run<'a, P> {
    pub aws: &'a P,
    pub job: Job,
    pub scope: Scope,
    pub settings: Settings,
    pub role: Role,
    pub store: Store<'a, P>,
    stop_at: Option<Timestamp>,
    pause: RefCell<Option<(Timestamp, Gate)>>,
    report: RefCell<Report>,
    pub(crate) outbox: RefCell<Outbox>,
    pub(crate) sweeping: Cell<bool>,
    /// The first fault that a retry of the invocation may cure.
    pub(crate) curable: RefCell<Option<Fault>>,
}

impl<'a, P: Platform> Run<'a, P> {
    pub fn new(aws: &'a P, job: Job, scope: Scope, settings: Settings, role: Role) -> Self {
        let store = Store::new(aws, settings.table.as_deref(), job, &scope);
        let stop_at = match role {
            Role::Function { deadline, .. } => Some(deadline - WIND_DOWN.min(deadline.duration_since(aws.now()) / 4)),
            _ => None,
        };
        Self {
            aws,
            job,
            scope,
            settings,
            store: if role == Role::Preview { store.read_only() } else { store },
            report: RefCell::new(Report::new(matches!(role, Role::Function { .. }))),
            role,
            stop_at,
            pause: RefCell::default(),
            outbox: RefCell::default(),
            sweeping: Cell::new(false),
            curable: RefCell::default(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.aws.now()
    }

    /// Whether it is too late to begin more work.
    pub fn out_of_time(&self) -> bool {
        self.stop_at.is_some_and(|stop_at| self.now() >= stop_at)
    }

    /// How long is left for beginning work, if there is a deadline.
    pub fn time_left(&self) -> Option<SignedDuration> {
        self.stop_at.map(|stop_at| stop_at.duration_since(self.now()))
    }

    /// The claim to store with a change, before making it.
    pub fn claim(&self) -> Claim {
        match self.role {
            Role::Function { deadline, .. } => Claim { until: deadline + CLAIM_MARGIN },
            _ => Claim { until: self.now() + CLI_CLAIM },
        }
    }

    /// Ask before every change to EKS, EC2 or Auto Scaling. If the pause cannot be read, nothing may change.
    pub async fn gate(&self) -> Result<Gate, Fault> {
        if self.role == Role::Person {
            return Ok(Gate::Open);
        }
        if self.settings.mode == Mode::Observe || self.role == Role::Preview {
            return Ok(Gate::Observing);
        }
        let now = self.now();
        if let Some((_, gate)) = self.pause.borrow().as_ref().filter(|(read, _)| now < *read + PAUSE_FRESHNESS) {
            return Ok(gate.clone());
        }
        let gate = self.store.get::<Pause>(SINGLE).await?.map_or(Gate::Open, |pause| Gate::Paused(pause.value));
        self.pause.replace(Some((now, gate.clone())));
        Ok(gate)
    }

    /// Logs an outcome and adds it to the reply. [`Run::announce`] sends a notice as well.
    pub fn report(&self, outcome: Outcome) {
        self.report.borrow_mut().add(outcome);
    }

    /// In a preview, reports each key that looks like a tag of ours and is none.
    pub(crate) fn spell_check(&self, resource: &str, tags: &Tags) {
        if self.role == Role::Preview {
            misspelt(self.job, resource, tags).into_iter().for_each(|outcome| self.report(outcome));
        }
    }

    /// Reports the fault that stopped work on a resource. One that will not pass by itself is announced.
    pub async fn fail(&self, resource: &str, fault: Fault) {
        let outcome = fault.outcome(self.job, resource);
        let lasting = match &fault {
            _ if fault.fails_invocation() => {
                self.curable.borrow_mut().get_or_insert(fault);
                None
            }
            Fault::Aws(error) => Some(format!("{} {}", error.operation, error.code)),
            Fault::Unreadable { kind, .. } => Some((*kind).to_owned()),
            _ => None,
        };
        let Some(state) = lasting else { return self.report(outcome) };
        // The outcome is in the reply and the metrics even if its notice cannot be recorded.
        if let Err(error) = self.announce(outcome, &format!("fault {state}"), "").await {
            tracing::warn!(%error, "a failure could not be announced");
        }
    }

    /// For a step that the rest can do without. Its fault is reported against the account.
    pub(crate) async fn or_fail<T>(&self, result: Result<T, Fault>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(fault) => {
                self.fail(&self.scope.account_arn(), fault).await;
                None
            }
        }
    }

    /// Ends a sweep whose parts failed apart: the first fault is its result, and the others are reported.
    pub(crate) async fn fail_with_first(&self, faults: impl IntoIterator<Item = Fault>) -> Result<(), Fault> {
        let mut faults = faults.into_iter();
        let first = faults.next();
        for fault in faults {
            self.fail(&self.scope.account_arn(), fault).await;
        }
        first.map_or(Ok(()), Err)
    }

    /// The outcomes so far.
    pub fn take_reply(&self) -> Reply {
        self.report.borrow_mut().take()
    }
}
