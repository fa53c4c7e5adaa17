//! AWS in memory, for driving the real engine: a clock, the table, the topic, CloudTrail, and faults.
//!
//! A job's test puts its own resources in [`FakeAws::cloud`], and implements the job's trait for
//! [`FakeClient`] with [`FakeClient::call`], which is where invocations interleave, fail and crash.
#![allow(dead_code, reason = "each test binary uses a part of this")]

pub mod matrix;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::task::{Context as TaskContext, Poll, Waker};

use jiff::{SignedDuration, Timestamp};
use remediator_core::change::Change;
use remediator_core::event::{CloudTrailEvent, Input};
use remediator_core::notice::Message;
use remediator_core::prices::PriceList;
use remediator_core::record::{Pause, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_core::settings::{Mode, Settings};
use remediator_engine::{
    AwsError, Caller, Condition, Context, Error, ErrorKind, InvocationResult, Item, Key, LookupAttribute, PAUSE_DELAY,
    Page, Platform, invoke,
};
use serde_json::Value;

pub const TIMEOUT: SignedDuration = SignedDuration::from_mins(5);
/// Small, so that every listing is paged.
const PAGE: usize = 25;

pub fn scope() -> Scope {
    Scope { partition: "aws".into(), account: "123456789012".into(), region: "us-east-1".into() }
}

/// Enforce mode, with a table and a topic.
pub fn settings() -> Settings {
    let topic_arn = Some(scope().arn("sns", "notices"));
    Settings { mode: Mode::Enforce, table: Some("state".into()), topic_arn, ..Settings::default() }
}

pub fn error(operation: &'static str, kind: ErrorKind, code: &str) -> AwsError {
    AwsError { operation, subject: "it".into(), kind, code: code.into(), message: "simulated".into() }
}

/// What goes wrong with one call. `After` means that the call took effect first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InjectedFault {
    ErrorBefore,
    ErrorAfter,
    CrashBefore,
    CrashAfter,
    Denied,
    Throttled,
}

impl InjectedFault {
    pub fn random(rng: &mut fastrand::Rng) -> Self {
        use InjectedFault::*;
        [ErrorBefore, ErrorAfter, CrashBefore, CrashAfter, Denied, Throttled][rng.usize(..6)]
    }
}

type FaultInjector = Box<dyn FnMut(&'static str) -> Option<InjectedFault>>;

type Hook<C> = Box<dyn FnMut(&FakeAws<C>, &'static str)>;

/// What a hook gets in place of an operation while the executor waits for the rate limit.
pub const RATE_LIMIT_WAIT: &str = "wait";

/// The operation that publishes to a member's own topic.
pub const MEMBER_PUBLISH: &str = "sns:Publish as the member";

pub struct FakeAws<C> {
    pub cloud: RefCell<C>,
    pub clock: Cell<Timestamp>,
    pub table: RefCell<BTreeMap<Key, Item>>,
    pub published: RefCell<Vec<(Timestamp, Message)>>,
    pub member_published: RefCell<Vec<Message>>,
    /// Each call, with the time from which `LookupEvents` shows it.
    pub trail: RefCell<Vec<(Timestamp, CloudTrailEvent)>>,
    /// The operations that were called, in order.
    pub calls: RefCell<Vec<&'static str>>,
    /// When the engine sent the call that is being answered.
    pub call_sent_at: Cell<Timestamp>,
    faults: RefCell<FaultInjector>,
    hook: RefCell<Hook<C>>,
}

impl<C> FakeAws<C> {
    pub fn new(cloud: C, now: Timestamp) -> Self {
        Self {
            cloud: RefCell::new(cloud),
            clock: Cell::new(now),
            table: RefCell::default(),
            published: RefCell::default(),
            member_published: RefCell::default(),
            trail: RefCell::default(),
            calls: RefCell::default(),
            call_sent_at: Cell::new(now),
            faults: RefCell::new(Box::new(|_| None)),
            hook: RefCell::new(Box::new(|_, _| {})),
        }
    }

    /// Moves the clock, and drops expired records as DynamoDB would.
    pub fn advance(&self, by: SignedDuration) {
        let now = self.clock.get() + by;
        self.clock.set(now);
        self.table.borrow_mut().retain(|_, item| item.expires_at.is_none_or(|expiry| expiry > now));
    }

    /// Decides, from the operation's name, what goes wrong with each call from now on.
    pub fn set_faults(&self, faults: impl FnMut(&'static str) -> Option<InjectedFault> + 'static) {
        *self.faults.borrow_mut() = Box::new(faults);
    }

    /// Runs `hook` before each call and in each rate-limit wait from now on, to act as another user of the account.
    pub fn set_hook(&self, hook: impl FnMut(&Self, &'static str) + 'static) {
        *self.hook.borrow_mut() = Box::new(hook);
    }

    /// Does what `remediator pause` does: stores the pause, and waits until it has taken effect.
    pub fn pause(&self, job: Job) {
        let pause = Pause { since: self.clock.get(), by: "operator".into(), why: None };
        let (key, data) = (pause_key(job), serde_json::to_string(&pause).expect("JSON"));
        let item = Item { key: key.clone(), version: 1, revision: "pause".into(), data, expires_at: None };
        self.table.borrow_mut().insert(key, item);
        self.advance(PAUSE_DELAY);
    }

    pub fn resume(&self, job: Job) {
        self.table.borrow_mut().remove(&pause_key(job));
    }

    /// The history entries of every job, in the order of their ids.
    pub fn changes(&self) -> Vec<Change> {
        let table = self.table.borrow();
        let entries = table.values().filter(|item| item.key.pk.ends_with("#change"));
        entries.map(|item| serde_json::from_str(&item.data).expect("a change")).collect()
    }

    pub fn client(&self) -> FakeClient<'_, C> {
        FakeClient { aws: self, trail_reads: RefCell::default(), crashed: Cell::new(false) }
    }

    /// One invocation of a function. `None` if it crashed.
    pub async fn invoke<'w>(
        &'w self,
        job: Job,
        settings: Settings,
        payload: Value,
        handle: impl AsyncFnOnce(&Context<'_, FakeClient<'w, C>>, Input) -> Result<(), Error>,
    ) -> Option<InvocationResult> {
        let client = self.client();
        let caller = Caller::Lambda { name: format!("remediator-{job}"), deadline: self.clock.get() + TIMEOUT };
        let ctx = Context::new(&client, job, scope(), settings, caller);
        client.until_crash(invoke(&ctx, &payload, handle)).await
    }
}

fn pause_key(job: Job) -> Key {
    Key { pk: format!("{job}#{}#{}#pause", scope().account, scope().region), sk: SINGLETON_KEY.into() }
}

/// Runs a future up to its next call to AWS. Stepping several in a chosen order interleaves them.
pub fn step<T>(future: Pin<&mut (impl Future<Output = T> + ?Sized)>) -> Poll<T> {
    future.poll(&mut TaskContext::from_waker(Waker::noop()))
}

/// One invocation's connection to the fake.
pub struct FakeClient<'w, C> {
    pub aws: &'w FakeAws<C>,
    pub trail_reads: RefCell<Vec<TrailRead>>,
    crashed: Cell<bool>,
}

/// The first page of a lookup in CloudTrail.
pub struct TrailRead {
    /// The event name or the resource that was looked up.
    pub value: String,
    pub at: Timestamp,
    /// How many records CloudTrail had, visible or not.
    pub records: usize,
}

impl<C> FakeClient<'_, C> {
    /// Runs `work`, which uses this client. `None` if an injected crash ended it.
    pub async fn until_crash<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        poll_fn(|context| match work.as_mut().poll(context) {
            _ if self.crashed.get() => Poll::Ready(None),
            polled => polled.map(Some),
        })
        .await
    }

    pub async fn call<T>(
        &self,
        operation: &'static str,
        effect: impl FnOnce() -> Result<T, AwsError>,
    ) -> Result<T, AwsError> {
        let (sent_at, mut waited) = (self.aws.clock.get(), false);
        poll_fn(|context| {
            context.waker().wake_by_ref();
            if std::mem::replace(&mut waited, true) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
        if self.crashed.get() {
            return pending().await;
        }
        self.aws.call_sent_at.set(sent_at);
        self.aws.hook.borrow_mut()(self.aws, operation);
        self.aws.calls.borrow_mut().push(operation);
        let fault = self.aws.faults.borrow_mut()(operation);
        let Some(fault) = fault else { return effect() };
        if matches!(fault, InjectedFault::ErrorAfter | InjectedFault::CrashAfter) {
            drop(effect());
        }
        match fault {
            InjectedFault::ErrorBefore | InjectedFault::ErrorAfter => {
                return Err(error(operation, ErrorKind::Transient, "InternalError"));
            }
            InjectedFault::Denied => return Err(error(operation, ErrorKind::AccessDenied, "AccessDenied")),
            InjectedFault::Throttled => return Err(error(operation, ErrorKind::Throttled, "Throttling")),
            InjectedFault::CrashBefore | InjectedFault::CrashAfter => {}
        }
        self.crashed.set(true);
        pending().await
    }
}

impl<C> Platform for FakeClient<'_, C> {
    fn now(&self) -> Timestamp {
        self.aws.clock.get()
    }

    async fn storage_prices(&self) -> PriceList {
        PriceList::built_in("the fake has no Price List API")
    }

    async fn hourly_price(&self, _instance_type: &str) -> Option<f64> {
        None
    }

    async fn wait_for_rate_limit(&self, _operation: &'static str, _failed_calls: u32) {
        self.aws.hook.borrow_mut()(self.aws, RATE_LIMIT_WAIT);
    }

    async fn get_item(&self, _table: &str, key: &Key) -> Result<Option<Item>, AwsError> {
        self.call("dynamodb:GetItem", || Ok(self.aws.table.borrow().get(key).cloned())).await
    }

    async fn get_items(&self, _table: &str, keys: &[Key]) -> Result<Vec<Item>, AwsError> {
        let read = |key| self.aws.table.borrow().get(key).cloned();
        self.call("dynamodb:BatchGetItem", || Ok(keys.iter().filter_map(read).collect())).await
    }

    async fn query_items(&self, _table: &str, prefix: &Key, token: Option<String>) -> Result<Page<Item>, AwsError> {
        self.call("dynamodb:Query", || {
            let table = self.aws.table.borrow();
            let from = Key { pk: prefix.pk.clone(), sk: token.unwrap_or_else(|| prefix.sk.clone()) };
            let matches = |item: &&Item| item.key.pk == prefix.pk && item.key.sk.starts_with(&prefix.sk);
            let mut rest = table.range(from..).map(|(_, item)| item).take_while(matches);
            let items = rest.by_ref().take(PAGE).cloned().collect();
            Ok(Page { items, next: rest.next().map(|item| item.key.sk.clone()) })
        })
        .await
    }

    async fn put_item(&self, _table: &str, item: &Item, expect: Condition<'_>) -> Result<bool, AwsError> {
        self.call("dynamodb:PutItem", || {
            let mut table = self.aws.table.borrow_mut();
            let old = table.get(&item.key);
            let holds = match expect {
                Condition::NotExists => old.is_none(),
                Condition::RevisionEquals(revision) => old.is_some_and(|old| old.revision == revision),
                Condition::VersionAtMost => old.is_none_or(|old| old.version <= item.version),
            };
            if holds {
                table.insert(item.key.clone(), item.clone());
            }
            Ok(holds)
        })
        .await
    }

    async fn delete_item(&self, _table: &str, key: &Key, revision: &str) -> Result<bool, AwsError> {
        self.call("dynamodb:DeleteItem", || {
            let mut table = self.aws.table.borrow_mut();
            let holds = table.get(key).is_none_or(|old| old.revision == revision);
            if holds {
                table.remove(key);
            }
            Ok(holds)
        })
        .await
    }

    async fn publish(&self, _topic_arn: &str, message: &Message) -> Result<(), AwsError> {
        self.call("sns:Publish", || {
            self.aws.published.borrow_mut().push((self.now(), message.clone()));
            Ok(())
        })
        .await
    }

    async fn publish_as_member(&self, _topic_arn: &str, message: &Message) -> Result<(), AwsError> {
        self.call(MEMBER_PUBLISH, || {
            self.aws.member_published.borrow_mut().push(message.clone());
            Ok(())
        })
        .await
    }

    async fn lookup_events_page(
        &self,
        attribute: LookupAttribute<'_>,
        from: Timestamp,
        to: Option<Timestamp>,
        token: Option<String>,
    ) -> Result<Page<CloudTrailEvent>, AwsError> {
        self.call("cloudtrail:LookupEvents", || {
            let (trail, now) = (self.aws.trail.borrow(), self.now());
            if token.is_none() {
                let (LookupAttribute::EventName(value) | LookupAttribute::ResourceName(value)) = attribute;
                self.trail_reads.borrow_mut().push(TrailRead {
                    value: value.to_owned(),
                    at: now,
                    records: trail.len(),
                });
            }
            let times = from.max(now - SignedDuration::from_hours(24 * 90))..=to.unwrap_or(now);
            let end = token.map_or(trail.len(), |token| token.parse().expect("our own token"));
            let shown = |(visible, call): &(Timestamp, CloudTrailEvent)| {
                *visible <= now && times.contains(&call.event_time) && has_attribute(call, attribute)
            };
            let mut rest = trail[..end].iter().enumerate().rev().filter(|(_, record)| shown(record));
            let items = rest.by_ref().take(PAGE).map(|(_, (_, call))| call.clone()).collect();
            Ok(Page { items, next: rest.next().map(|(index, _)| (index + 1).to_string()) })
        })
        .await
    }
}

fn has_attribute(event: &CloudTrailEvent, attribute: LookupAttribute<'_>) -> bool {
    fn names(value: &Value, resource: &str) -> bool {
        match value {
            Value::Object(fields) => fields.values().any(|value| names(value, resource)),
            Value::Array(values) => values.iter().any(|value| names(value, resource)),
            _ => value == resource,
        }
    }
    match attribute {
        LookupAttribute::EventName(name) => event.event_name == name,
        LookupAttribute::ResourceName(resource) => names(&event.request_parameters, resource),
    }
}

/// How many histories a simulation plays: `SIMULATION_HISTORIES`, if that is set.
pub fn simulation_histories(default: u64) -> u64 {
    std::env::var("SIMULATION_HISTORIES").map_or(default, |n| n.parse().expect("SIMULATION_HISTORIES is a number"))
}
