//! One invocation of one job: its settings, its clock, its records and its outcomes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use futures_util::lock::Mutex;
use jiff::{SignedDuration, Timestamp};
use remediator_core::capacity::RegionNodes;
use remediator_core::fix::Reader;
use remediator_core::organization::hub::Hub;
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::plan::{Env, Trigger};
use remediator_core::record::{Lease, Pause};
use remediator_core::scan::placement::TaggedResources;
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::Settings;
use remediator_core::tags::Tags;

use super::error::{AwsError, Error};
use super::history::History;
use super::outbox::Outbox;
use super::platform::Platform;
use super::report::OutcomeCollector;
use super::store::Store;

/// Reserved at the end of an invocation for calls in progress, notices and the reply: a quarter of it at most.
const SHUTDOWN_MARGIN: SignedDuration = SignedDuration::from_secs(45);
/// Covers a request that is still in transit when Lambda stops the function, and clock skew.
const LEASE_MARGIN: SignedDuration = SignedDuration::from_secs(5);
/// The CLI has no deadline, so its leases last as long as a deployed function's.
const CLI_LEASE: SignedDuration = SignedDuration::from_mins(5);

/// Who is running the job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// A Lambda invocation, or `replay` in its place.
    Lambda { name: String, deadline: Timestamp },
    /// An operator's command, such as `undo`. The mode and the pause do not apply, because an operator often
    /// pauses the functions in order to undo a change.
    Operator,
    /// The CLI, planning only: nothing is changed, recorded or notified, whatever the mode.
    DryRun,
}

pub struct Context<'a, P> {
    pub aws: &'a P,
    pub job: Job,
    pub scope: Scope,
    pub settings: Settings,
    pub caller: Caller,
    /// The ARN of the person who runs the command. It is added to the cause of each change.
    pub operator: Option<String>,
    pub store: Store<'a, P>,
    /// Set if the scope is a member account, and the table is a hub's.
    pub hub: Option<Hub>,
    /// The topic that a member has for its own notices, besides the hub's.
    pub member_topic: Option<String>,
    /// A member's name in its organization, for notices.
    pub account_name: Option<String>,
    /// Whether this is the CLI with a member's own credentials. `infra/terraform/definitions/team.yaml` lists the
    /// records that it may use.
    pub is_team: bool,
    stop_at: Option<Timestamp>,
    /// When the pause was last read, and what was read.
    pub(super) pause: RefCell<Option<(Timestamp, Option<Pause>)>>,
    /// The actions of one invocation write a daily limit in turn, because they would only conflict with each other.
    pub(super) quota_lock: Mutex<()>,
    report: RefCell<OutcomeCollector>,
    /// Misspelt tag keys, by resource and key.
    pub(super) typos: RefCell<BTreeMap<(String, String), Outcome>>,
    /// Collected in a dry run only.
    tagged: RefCell<TaggedResources>,
    pub(crate) outbox: RefCell<Outbox>,
    pub(crate) sweeping: Cell<bool>,
    /// For `capacity`: the listing that all groups share, once one has needed it.
    pub(crate) region_nodes: Mutex<Option<Result<RegionNodes, AwsError>>>,
    /// The first error that a retry of the invocation may fix.
    pub(crate) retryable_error: RefCell<Option<Error>>,
}

impl<'a, P: Platform> Context<'a, P> {
    pub fn new(aws: &'a P, job: Job, scope: Scope, settings: Settings, caller: Caller) -> Self {
        let store = Store::new(aws, settings.table.as_deref(), job, &scope);
        let stop_at = match caller {
            Caller::Lambda { deadline, .. } => {
                Some(deadline - SHUTDOWN_MARGIN.min(deadline.duration_since(aws.now()) / 4))
            }
            _ => None,
        };
        Self {
            aws,
            job,
            scope,
            settings,
            store: if caller == Caller::DryRun { store.read_only() } else { store },
            report: RefCell::new(OutcomeCollector::new(matches!(caller, Caller::Lambda { .. }))),
            caller,
            operator: None,
            hub: None,
            member_topic: None,
            account_name: None,
            is_team: false,
            stop_at,
            pause: RefCell::default(),
            quota_lock: Mutex::default(),
            typos: RefCell::default(),
            tagged: RefCell::default(),
            outbox: RefCell::default(),
            sweeping: Cell::new(false),
            region_nodes: Mutex::default(),
            retryable_error: RefCell::default(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.aws.now()
    }

    /// Whether it is too late to begin more work.
    pub fn deadline_reached(&self) -> bool {
        self.stop_at.is_some_and(|stop_at| self.now() >= stop_at)
    }

    /// How long is left for beginning work, if there is a deadline.
    pub fn time_left(&self) -> Option<SignedDuration> {
        self.stop_at.map(|stop_at| stop_at.duration_since(self.now()))
    }

    /// A lease that lasts until Lambda has stopped this invocation.
    pub fn lease(&self) -> Lease {
        match self.caller {
            Caller::Lambda { deadline, .. } => Lease { until: deadline + LEASE_MARGIN },
            _ => Lease { until: self.now() + CLI_LEASE },
        }
    }

    pub fn env(&self, trigger: Trigger) -> Env<'_> {
        let is_dry_run = self.caller == Caller::DryRun;
        Env { scope: &self.scope, settings: &self.settings, trigger, is_dry_run, now: self.now() }
    }

    pub fn history(&self) -> History<'_, 'a, P> {
        History(&self.store)
    }

    /// Logs an outcome and adds it to the reply. [`Context::notify`] sends a notice as well.
    pub fn report(&self, outcome: Outcome) {
        self.report.borrow_mut().add(self.adapt_fix(outcome));
    }

    pub(super) fn adapt_fix(&self, outcome: Outcome) -> Outcome {
        match self.reader() {
            Reader::Single => outcome,
            reader => outcome.for_reader(reader),
        }
    }

    /// Who runs the commands of this context's outcomes.
    pub(super) fn reader(&self) -> Reader<'_> {
        let account = &self.scope.account;
        match (&self.hub, &self.caller) {
            (None, _) => Reader::Single,
            (Some(hub), Caller::Lambda { .. }) => {
                Reader::Team { account, hub: &hub.scope, has_access: self.settings.team_access }
            }
            (Some(hub), _) => Reader::Member { account, hub_region: &hub.scope.region },
        }
    }

    /// This job's records under another key prefix, for what a member shares with others.
    pub(super) fn store_in(&self, scope: &Scope) -> Store<'a, P> {
        let store = Store::new(self.aws, self.settings.table.as_deref(), self.job, scope);
        if self.caller == Caller::DryRun { store.read_only() } else { store }
    }

    /// Reports each key that looks like a remediator tag and is none. A function notifies at the end of its work.
    pub(crate) fn lint_tag_keys(&self, resource: &str, tags: &Tags) {
        // `launches` sees only groups, which `capacity` sees together with their clusters.
        if self.caller == Caller::DryRun && self.job != Job::Launches {
            self.tagged.borrow_mut().add(resource, tags);
        }
        for (key, outcome) in tags.typos(self.job, resource) {
            let is_new = self.typos.borrow_mut().insert((resource.to_owned(), key), outcome.clone()).is_none();
            if is_new && self.caller == Caller::DryRun {
                self.report(outcome);
            }
        }
    }

    /// Reports the error that stopped work on a resource. An error that a retry cannot fix is also notified.
    pub async fn report_error(&self, resource: &str, error: Error) {
        let outcome = error.outcome(self.job, resource);
        let permanent = match &error {
            _ if error.is_retryable() => {
                self.retryable_error.borrow_mut().get_or_insert(error);
                None
            }
            Error::Aws(error) => Some(format!("{} {}", error.operation, error.code)),
            Error::BadRecord { kind, .. } => Some((*kind).to_owned()),
            _ => None,
        };
        let Some(state) = permanent else { return self.report(outcome) };
        // The outcome is in the reply and the metrics even if its notice cannot be recorded.
        if let Err(error) = self.notify(outcome, &format!("fault {state}"), "").await {
            tracing::warn!(%error, "a failure could not be notified");
        }
    }

    /// For an optional step. Its error is reported under the account's ARN.
    pub(crate) async fn ok_or_report<T>(&self, result: Result<T, Error>) -> Option<T> {
        match result {
            Ok(value) => Some(value),
            Err(error) => {
                self.report_error(&self.scope.account_arn(), error).await;
                None
            }
        }
    }

    /// For a sweep with independent parts: returns the first error, and reports the others.
    pub(crate) async fn first_error(&self, errors: impl IntoIterator<Item = Error>) -> Result<(), Error> {
        let mut errors = errors.into_iter();
        let first = errors.next();
        for error in errors {
            self.report_error(&self.scope.account_arn(), error).await;
        }
        first.map_or(Ok(()), Err)
    }

    /// The resources of a dry run whose tags may be in the wrong place.
    pub fn take_tagged(&self) -> TaggedResources {
        self.tagged.take()
    }

    /// The outcomes so far.
    pub fn take_reply(&self) -> Reply {
        self.report.borrow_mut().take()
    }
}
