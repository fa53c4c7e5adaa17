//! The tests that every AWS write must pass. An action gets them by being listed in `action_matrix!`.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::scope::Job;
use remediator_engine::{History, Store};

use super::{FakeAws, InjectedFault, RATE_LIMIT_WAIT, scope, step};

/// Sweeps that a scenario gets to reach its final state.
const ROUNDS: usize = 6;
const INTERLEAVINGS: u64 = 100;

/// One action, and an account in which it is about to be executed.
pub trait Scenario {
    type Cloud: 'static;
    const JOB: Job;
    /// The IAM action of the write.
    const OPERATION: &'static str;
    /// The `action` of its history entry, if it has one.
    const HISTORY_ACTION: Option<&'static str>;
    /// An operator's command is not stopped by a pause.
    const IS_COMMAND: bool = false;
    /// False if the retry policy has no consistency window after a lost reply.
    const WAITS_FOR_CONSISTENT_READS: bool = true;
    /// The time between two invocations. It must cover a lease, and the backoff after a denial.
    const INTERVAL: SignedDuration = SignedDuration::from_mins(6);

    /// An account in which the next `invoke` makes the write.
    fn setup() -> FakeAws<Self::Cloud>;

    /// One sweep, event or command. It may crash.
    async fn invoke(aws: &FakeAws<Self::Cloud>);

    /// Lets AWS finish its asynchronous work, between two invocations.
    fn finish_work(_aws: &FakeAws<Self::Cloud>) {}

    /// How often the write has taken effect since `setup`.
    fn effects(aws: &FakeAws<Self::Cloud>) -> usize;

    /// Tags the resource with `remediator:keep`. False for an action that the tag does not stop.
    fn add_keep_tag(aws: &FakeAws<Self::Cloud>) -> bool;
}

/// Declares the tests of each scenario: `action_matrix! { delete_volume: DeleteVolume, }`.
#[macro_export]
macro_rules! action_matrix {
    ($($module:ident: $scenario:ident),+ $(,)?) => {$(
        mod $module {
            $crate::action_matrix!(
                @tests $scenario: clean, denied, throttled, unknown_result, unknown_result_then_stale_read,
                paused_at_each_step, kept_during_a_wait, crashed_at_each_call, two_invocations_at_once
            );
        }
    )+};
    (@tests $scenario:ident: $($test:ident),+) => {$(
        #[test]
        fn $test() {
            $crate::support::matrix::$test::<super::$scenario>();
        }
    )+};
}

/// A scenario's account, and what was in it before the test.
struct Trial<S: Scenario> {
    aws: FakeAws<S::Cloud>,
    earlier_changes: usize,
}

impl<S: Scenario> Trial<S> {
    fn new() -> Self {
        let mut trial = Self { aws: S::setup(), earlier_changes: 0 };
        trial.earlier_changes = trial.history().len();
        trial.aws.calls.borrow_mut().clear();
        trial.aws.published.borrow_mut().clear();
        trial
    }

    /// The calls of one invocation with no faults.
    fn clean_calls() -> Vec<&'static str> {
        let trial = Self::new();
        trial.invoke();
        trial.aws.calls.take()
    }

    fn invoke(&self) {
        block_on(Box::pin(S::invoke(&self.aws)));
    }

    fn wait(&self) {
        S::finish_work(&self.aws);
        self.aws.advance(S::INTERVAL);
    }

    fn fail_write(&self, fault: InjectedFault, mut times: usize) {
        self.aws.set_faults(move |operation| {
            times = times.checked_sub(usize::from(operation == S::OPERATION))?;
            (operation == S::OPERATION).then_some(fault)
        });
    }

    fn writes(&self) -> usize {
        self.aws.calls.borrow().iter().filter(|operation| **operation == S::OPERATION).count()
    }

    fn history(&self) -> Vec<ChangeState> {
        let entries = self.aws.changes().into_iter().filter(|change| Some(change.action.as_str()) == S::HISTORY_ACTION);
        entries.map(|change| change.state).skip(self.earlier_changes).collect()
    }

    fn assert_not_made(&self, case: &str) {
        assert_eq!(S::effects(&self.aws), 0, "{case}: the write took effect");
        let history = self.history();
        assert!(matches!(history[..], [] | [ChangeState::Failed]), "{case}: the history is {history:?}");
    }

    fn assert_indexed(&self, case: &str) {
        let client = self.aws.client();
        for change in self.aws.changes() {
            let store = Store::new(&client, Some("state"), change.job, &scope());
            for name in &change.names() {
                let mut found = block_on(History(&store).named(name)).expect("the entries");
                // A scenario may begin with an entry of the first release.
                found.extend(block_on(History(&store).unindexed()).expect("the entries"));
                assert!(found.values().flatten().any(|it| it.value == change), "{case}: {name} misses {}", change.id);
            }
        }
    }

    /// Without faults, the account must reach the same state as after one clean run.
    fn assert_recovers(&self, case: &str) {
        self.aws.set_faults(|_| None);
        self.aws.set_hook(|_, _| {});
        self.assert_indexed(case);
        for _ in 0..ROUNDS {
            self.wait();
            self.invoke();
        }
        assert_eq!(S::effects(&self.aws), 1, "{case}: the write must take effect once");
        let expected = Vec::from_iter(S::HISTORY_ACTION.map(|_| ChangeState::Done));
        assert_eq!(self.history(), expected, "{case}: the history");
    }
}

pub fn clean<S: Scenario>() {
    let trial = Trial::<S>::new();
    trial.invoke();
    assert_eq!((trial.writes(), S::effects(&trial.aws)), (1, 1));
    trial.assert_recovers("clean");
    assert_eq!(trial.writes(), 1, "the write was repeated");
}

pub fn denied<S: Scenario>() {
    let trial = Trial::<S>::new();
    trial.fail_write(InjectedFault::Denied, usize::MAX);
    for round in 0..2 {
        trial.invoke();
        trial.assert_not_made(&format!("denial {round}"));
        assert_eq!(trial.history().len(), usize::from(S::HISTORY_ACTION.is_some()), "the denial is in the history");
        trial.wait();
    }
    assert!(S::IS_COMMAND || !trial.aws.published.borrow().is_empty(), "a denial sends a notice");
    trial.assert_recovers("denied");
}

pub fn throttled<S: Scenario>() {
    let trial = Trial::<S>::new();
    trial.fail_write(InjectedFault::Throttled, 2);
    trial.invoke();
    assert_eq!((trial.writes(), S::effects(&trial.aws)), (3, 1), "the same invocation tries again");
    trial.assert_recovers("throttled twice");

    let trial = Trial::<S>::new();
    trial.fail_write(InjectedFault::Throttled, usize::MAX);
    trial.invoke();
    trial.assert_not_made("always throttled");
    trial.assert_recovers("always throttled");
}

pub fn unknown_result<S: Scenario>() {
    for fault in [InjectedFault::ErrorBefore, InjectedFault::ErrorAfter] {
        let trial = Trial::<S>::new();
        trial.fail_write(fault, 1);
        trial.invoke();
        assert!(!trial.history().contains(&ChangeState::Failed), "{fault:?}: an unknown result is not a failure");
        trial.assert_recovers(&format!("{fault:?}"));
    }
}

/// The call takes effect and gets no reply. The next invocation reads the account as it was before the call.
pub fn unknown_result_then_stale_read<S: Scenario>() {
    let (trial, stale, mut writes) = (Trial::<S>::new(), S::setup().cloud, 0..);
    trial.aws.set_faults(move |operation| {
        let is_first = (operation == S::OPERATION).then(|| writes.next() == Some(0))?;
        Some(if is_first { InjectedFault::ErrorAfter } else { InjectedFault::Throttled })
    });
    trial.invoke();
    trial.aws.cloud.swap(&stale);
    trial.invoke();
    trial.aws.cloud.swap(&stale);
    if S::WAITS_FOR_CONSISTENT_READS {
        assert!(!trial.history().contains(&ChangeState::Failed), "one read does not prove that the call failed");
        return trial.assert_recovers("stale read");
    }
    trial.aws.set_faults(|_| None);
    for _ in 0..ROUNDS {
        trial.wait();
        trial.invoke();
    }
    assert_eq!(S::effects(&trial.aws), 1, "the write must take effect once");
    assert!(!trial.history().contains(&ChangeState::Started), "the history entry must end");
}

/// The pause comes before each call that precedes the write, and during the rate-limit wait.
pub fn paused_at_each_step<S: Scenario>() {
    let calls_before_write = Trial::<S>::clean_calls().iter().take_while(|call| **call != S::OPERATION).count();
    for pause_at in 0..=calls_before_write {
        let (trial, case) = (Trial::<S>::new(), format!("paused at step {pause_at}"));
        let mut steps = 0..;
        trial.aws.set_hook(move |aws, _| {
            if steps.next() == Some(pause_at) {
                aws.pause(S::JOB);
            }
        });
        trial.invoke();
        if S::IS_COMMAND {
            assert_eq!(S::effects(&trial.aws), 1, "{case}: a pause must not stop an operator");
            continue;
        }
        assert_eq!(trial.writes(), 0, "{case}");
        trial.assert_not_made(&case);
        assert!(!trial.aws.published.borrow().is_empty(), "{case}: a paused action sends a notice");
        trial.aws.resume(S::JOB);
        trial.assert_recovers(&case);
    }
}

/// The tag comes during the first wait, and during the wait after a throttled call.
pub fn kept_during_a_wait<S: Scenario>() {
    for throttled_calls in [0, 1] {
        let (trial, is_stopped) = (Trial::<S>::new(), Rc::new(Cell::new(None)));
        let (mut waits, seen) = (0.., Rc::clone(&is_stopped));
        trial.fail_write(InjectedFault::Throttled, throttled_calls);
        trial.aws.set_hook(move |aws, operation| {
            if operation == RATE_LIMIT_WAIT && waits.next() == Some(throttled_calls) {
                seen.set(Some(S::add_keep_tag(aws)));
            }
        });
        trial.invoke();
        match is_stopped.get().expect("the executor waits for the rate limit") {
            true => trial.assert_not_made(&format!("kept after {throttled_calls} calls")),
            false => assert_eq!(S::effects(&trial.aws), 1, "the tag must not stop this action"),
        }
    }
}

pub fn crashed_at_each_call<S: Scenario>() {
    for (index, operation) in Trial::<S>::clean_calls().into_iter().enumerate() {
        for fault in [InjectedFault::CrashBefore, InjectedFault::CrashAfter] {
            let (trial, mut calls) = (Trial::<S>::new(), 0..);
            trial.aws.set_faults(move |_| (calls.next() == Some(index)).then_some(fault));
            trial.invoke();
            trial.assert_recovers(&format!("{fault:?} call {index}, {operation}"));
        }
    }
}

pub fn two_invocations_at_once<S: Scenario>() {
    for seed in 0..INTERLEAVINGS {
        let (trial, mut rng) = (Trial::<S>::new(), fastrand::Rng::with_seed(seed));
        {
            let (first, second) = (pin!(S::invoke(&trial.aws)), pin!(S::invoke(&trial.aws)));
            let mut running = vec![first, second];
            while !running.is_empty() {
                let index = rng.usize(..running.len());
                if step(running[index].as_mut()).is_ready() {
                    running.remove(index);
                }
            }
        }
        trial.assert_recovers(&format!("seed {seed}"));
    }
}
