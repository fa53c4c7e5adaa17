//! The executor's guarantees, with an action that has no job. The matrix tests each real action.

mod support;

use std::cell::Cell;

use futures_executor::block_on;
use jiff::SignedDuration;
use jiff::Timestamp;
use remediator_core::attempt::Attempt;
use remediator_core::backoff::Backoff;
use remediator_core::change::{Change, ChangeState};
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, Next, Plan, Report, Trigger};
use remediator_core::quota::{DailyQuota, Quota, QuotaRequest};
use remediator_core::reason;
use remediator_core::record::{Lease, Record};
use remediator_core::retry::{RetryPolicy, TERMINATE_NODES};
use remediator_core::scope::Job;
use remediator_core::write::{Write, WriteSpec};
use remediator_engine::{Action, AwsError, CallResult, Caller, Context, Error, Gate, Permit, Resource, Stale, execute};
use serde::{Deserialize, Serialize};
use support::{FakeAws, FakeClient, InjectedFault, RATE_LIMIT_WAIT, TIMEOUT, scope, settings};

const READ: &str = "test:Read";
const WRITE: &str = "test:Write";
const PUT: &str = "dynamodb:PutItem";
const MAX_LEASE: SignedDuration = SignedDuration::from_mins(1);

/// The number of writes that took effect.
type Aws = FakeAws<Cell<u32>>;
type Client<'a> = FakeClient<'a, Cell<u32>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct State {
    lease: Option<Lease>,
    backoff: Option<Backoff>,
    /// Written by another invocation.
    note: Option<String>,
}

impl Record for State {
    const KIND: &'static str = "test";
}

/// Adds one to the counter, if it is still 0.
struct Increment<const IS_ASYNCHRONOUS: bool>;

impl<const IS_ASYNCHRONOUS: bool> Write for Increment<IS_ASYNCHRONOUS> {
    type State = State;
    type Output = ();

    fn spec(&self, _: Env<'_>) -> WriteSpec {
        let policy = RetryPolicy { max_lease: Some(MAX_LEASE), ..TERMINATE_NODES };
        let quota =
            QuotaRequest { quota: Quota { name: "test", limit: 1 }, key: "counter".into(), amount: 1, reserved: None };
        WriteSpec { is_asynchronous: IS_ASYNCHRONOUS, quotas: vec![quota], ..WriteSpec::new(WRITE, "add one", policy) }
    }

    fn intent(&self, _: &Gate, _: Env<'_>) -> Report {
        Outcome::new(Job::Volumes, "counter", reason::CHANGE_MADE, "Would add one.").into()
    }

    fn change(&self, first_at: Timestamp, _: Env<'_>) -> Option<Change> {
        Some(Change::new(Job::Volumes, "counter", "increment", first_at))
    }

    fn attempt(&self, state: &State) -> Option<Attempt> {
        let first_at = "2027-01-13T00:00:00Z".parse().expect("a time");
        Some(Attempt { first_at, lease: state.lease, backoff: state.backoff.clone() })
    }

    fn store(&self, state: Option<State>, Attempt { lease, backoff, .. }: Attempt, _: Env<'_>) -> State {
        State { lease, backoff, ..state.unwrap_or_default() }
    }

    fn finish(&self, state: State, _: &CallResult<()>, _: Env<'_>) -> Plan<State> {
        Plan::new(Some(State { lease: None, ..state }))
    }
}

struct Counter;

impl<'a, W: Write<Output = ()>> Action<Client<'a>, W> for Counter {
    async fn verify(&self, ctx: &Context<'_, Client<'a>>, _: &mut W, _: bool) -> Result<Option<Stale>, Error> {
        let value = ctx.aws.call(READ, || Ok(ctx.aws.aws.cloud.borrow().get())).await?;
        Ok((value != 0).then_some(Stale("the counter changed")))
    }

    async fn call(&self, aws: &Client<'a>, _: &W, _: Permit) -> Result<(), AwsError> {
        let increment = || {
            aws.aws.cloud.borrow().update(|value| value + 1);
            Ok(())
        };
        aws.call(WRITE, increment).await
    }
}

fn account(now: &str) -> Aws {
    FakeAws::new(Cell::new(0), format!("2027-01-13T{now}Z").parse().expect("a time"))
}

fn run(aws: &Aws) -> Result<Next, Error> {
    run_action::<false>(aws, None)
}

fn run_action<const IS_ASYNCHRONOUS: bool>(aws: &Aws, planned: Option<State>) -> Result<Next, Error> {
    let client = aws.client();
    let caller = Caller::Lambda { name: "test".into(), deadline: aws.clock.get() + TIMEOUT };
    let ctx = Context::new(&client, Job::Volumes, scope(), settings(), caller);
    block_on(execute(
        &ctx,
        &mut Resource::new("counter", "counter", Trigger::Event, None),
        planned,
        &Counter,
        &mut Increment::<IS_ASYNCHRONOUS>,
    ))
}

fn stored<R: Record>(aws: &Aws) -> R {
    let table = aws.table.borrow();
    let item = table.values().find(|item| item.key.pk.ends_with(&format!("#{}", R::KIND))).expect("a record");
    R::decode(item.version, &item.data).expect("it opens")
}

fn count(aws: &Aws, operation: &str) -> usize {
    aws.calls.borrow().iter().filter(|call| **call == operation).count()
}

/// The writes sent, the history entry's state, the reservations held, and whether the lease is still stored.
fn summary(aws: &Aws) -> (usize, ChangeState, usize, bool) {
    let reservations = stored::<DailyQuota>(aws).reservations.len();
    (count(aws, WRITE), stored::<Change>(aws).state, reservations, stored::<State>(aws).lease.is_some())
}

fn fail(aws: &Aws, failing: &'static str, fault: InjectedFault) {
    aws.set_faults(move |operation| (operation == failing).then_some(fault));
}

/// Lets time pass during each of these operations.
fn slow_down(aws: &Aws, slow: &'static [&str], time: SignedDuration) {
    aws.set_hook(move |aws, operation| {
        if slow.contains(&operation) {
            aws.advance(time);
        }
    });
}

#[test]
fn a_successful_call_keeps_its_reservation_and_releases_its_lease() {
    let aws = account("03:00:00");
    assert_eq!(run(&aws), Ok(Next::Stop));
    assert_eq!(summary(&aws), (1, ChangeState::Done, 1, false));
    assert_eq!(aws.calls.borrow().iter().rev().skip_while(|call| **call != WRITE).nth(1), Some(&READ));
}

#[test]
fn the_history_entry_of_an_asynchronous_call_stays_started() {
    let aws = account("03:00:00");
    assert_eq!(run_action::<true>(&aws, None), Ok(Next::Stop));
    assert_eq!(summary(&aws), (1, ChangeState::Started, 1, false));
}

#[test]
fn a_held_lease_and_a_running_backoff_are_refused_even_if_the_planner_asks() {
    let now = account("03:00:00").clock.get();
    for (until, writes) in [(now + MAX_LEASE, 0), (now, 1)] {
        let backoff = Some(Backoff { failures: 2, retry_at: until, cause: "denied".into() });
        for state in [State { lease: Some(Lease { until }), ..State::default() }, State { backoff, ..State::default() }]
        {
            let aws = account("03:00:00");
            assert_eq!((run_action::<false>(&aws, Some(state)), count(&aws, WRITE)), (Ok(Next::Stop), writes));
        }
    }
}

#[test]
fn a_denial_after_an_unknown_result_keeps_the_history_entry_and_the_reservation() {
    let aws = account("03:00:00");
    fail(&aws, WRITE, InjectedFault::Denied);
    let unknown = State { lease: Some(Lease { until: aws.clock.get() }), ..State::default() };
    assert!(run_action::<false>(&aws, Some(unknown)).is_err());
    assert_eq!(summary(&aws), (1, ChangeState::Started, 1, false));
    assert_eq!(stored::<State>(&aws).backoff.map(|backoff| backoff.failures), Some(1));
}

#[test]
fn a_denied_call_or_a_failed_last_read_is_an_error_and_refunds_the_reservation() {
    for (operation, writes) in [(WRITE, 1), (READ, 0)] {
        let aws = account("03:00:00");
        fail(&aws, operation, InjectedFault::Denied);
        assert!(matches!(run(&aws), Err(Error::Aws(error)) if error.operation == operation));
        assert_eq!(summary(&aws), (writes, ChangeState::Failed, 0, false));
        assert!(stored::<Change>(&aws).summary.contains("AccessDenied"));
    }
}

#[test]
fn a_throttled_call_is_sent_eight_times_and_not_after_the_deadline() {
    let aws = account("03:00:00");
    fail(&aws, WRITE, InjectedFault::Throttled);
    assert!(run(&aws).is_err());
    assert_eq!(summary(&aws), (8, ChangeState::Failed, 0, false));

    let aws = account("03:00:00");
    fail(&aws, WRITE, InjectedFault::Throttled);
    slow_down(&aws, &[WRITE], TIMEOUT);
    assert!(matches!(run(&aws), Err(Error::Aws(_))));
    assert_eq!((count(&aws, WRITE), count(&aws, READ)), (1, 1));
}

#[test]
fn a_result_stays_unknown_when_its_retry_is_cancelled() {
    let aws = account("03:00:00");
    fail(&aws, WRITE, InjectedFault::ErrorAfter);
    assert!(matches!(run(&aws), Err(Error::Aws(error)) if error.is_retryable()));
    assert_eq!((summary(&aws), count(&aws, READ)), ((1, ChangeState::Started, 1, false), 2));
}

#[test]
fn no_call_is_made_after_the_lease_or_the_day_of_the_reservation_has_ended() {
    let second = SignedDuration::from_secs(1);
    for (now, wait, writes) in
        [("03:00:00", MAX_LEASE - second, 1), ("03:00:00", MAX_LEASE, 0), ("23:59:59", second, 0)]
    {
        let aws = account(now);
        slow_down(&aws, &[RATE_LIMIT_WAIT], wait);
        assert_eq!((run(&aws).err(), count(&aws, WRITE)), ((writes == 0).then_some(Error::GuardsExpired), writes));
    }
}

#[test]
fn a_slow_last_read_is_followed_by_a_read_of_the_pause_that_must_be_quick() {
    for (slow, writes) in [(&[READ][..], 1), (&[READ, "dynamodb:GetItem"], 0)] {
        let aws = account("03:00:00");
        slow_down(&aws, slow, SignedDuration::from_secs(3));
        assert_eq!((run(&aws).is_ok(), count(&aws, WRITE)), (writes == 1, writes), "{slow:?}");
    }
}

/// The puts are: the lease, the reservation, the index item, the history entry, then those after the call.
#[test]
fn a_failed_write_of_the_history_leaves_a_state_from_which_a_later_plan_can_end_the_entry() {
    for (failing_put, write_fault, expected) in [
        (4, None, (0, ChangeState::Failed, 0, false)),
        (5, None, (1, ChangeState::Started, 1, true)),
        (6, Some(InjectedFault::Denied), (1, ChangeState::Started, 0, true)),
    ] {
        let (aws, mut puts) = (account("03:00:00"), 1..);
        let put_fault = if failing_put == 4 { InjectedFault::ErrorAfter } else { InjectedFault::ErrorBefore };
        aws.set_faults(move |operation| match operation {
            PUT => (puts.next() == Some(failing_put)).then_some(put_fault),
            WRITE => write_fault,
            _ => None,
        });
        assert!(run(&aws).is_err());
        assert_eq!(summary(&aws), expected, "put {failing_put}");
    }
}

#[test]
fn what_another_invocation_stores_during_the_call_is_kept() {
    let aws = account("03:00:00");
    aws.set_hook(|aws, operation| {
        if operation == WRITE {
            let state = State { note: Some("evidence".into()), ..stored(aws) };
            let mut table = aws.table.borrow_mut();
            let item = table.values_mut().find(|item| item.key.pk.ends_with("#test")).expect("the leased state");
            (item.data, item.revision) = (serde_json::to_string(&state).expect("JSON"), "other".into());
        }
    });
    assert_eq!(run(&aws), Ok(Next::Stop));
    assert_eq!(stored::<State>(&aws), State { note: Some("evidence".into()), ..State::default() });
}
