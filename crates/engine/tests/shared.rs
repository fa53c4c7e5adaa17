//! What every job gets from the engine: the store, notices, the gate and resumable passes.

mod support;

use std::cell::RefCell;

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::event::Input;
use remediator_core::outcome::Outcome;
use remediator_core::reason::{self, Status};
use remediator_core::record::{Cursor, Pause, SINGLETON_KEY};
use remediator_core::scope::Job;
use remediator_engine::{Caller, Context, Error, ErrorKind, Gate, InvocationResult, NoticeStatus, Store};
use serde_json::{Value, json};
use support::{FakeAws, FakeClient, InjectedFault, TIMEOUT, error, scope, settings};

fn aws() -> FakeAws<()> {
    FakeAws::new((), "2026-12-25T00:00:00Z".parse().expect("a time"))
}

fn sweep() -> Value {
    json!({"action": "sweep"})
}

fn event(account: &str, detail_type: &str) -> Value {
    json!({"source": "aws.events", "detail-type": detail_type, "account": account, "region": "us-east-1", "time": "2026-12-25T00:00:00Z"})
}

fn run<'w>(
    aws: &'w FakeAws<()>,
    payload: Value,
    handle: impl AsyncFnOnce(&Context<'_, FakeClient<'w, ()>>, Input) -> Result<(), Error>,
) -> InvocationResult {
    block_on(aws.invoke(Job::Volumes, settings(), payload, handle)).expect("no crash")
}

fn outcome(resource: &str, message: &str) -> Outcome {
    Outcome::new(Job::Volumes, resource, reason::BAD_TAG, message)
}

async fn notify(aws: &FakeAws<()>, state: &str) -> Option<NoticeStatus> {
    let mut delivery = None;
    let handle = async |ctx: &Context<'_, FakeClient<'_, ()>>, _| {
        delivery = Some(ctx.notify(outcome("r", state), "tag", state).await?);
        Ok(())
    };
    aws.invoke(Job::Volumes, settings(), sweep(), handle).await.and(delivery)
}

fn times_told(aws: &FakeAws<()>, text: &str) -> usize {
    let email = |body: &str| serde_json::from_str::<Value>(body).expect("JSON")["email"].to_string();
    aws.published.borrow().iter().map(|(_, message)| email(&message.body).matches(text).count()).sum()
}

#[test]
fn a_state_is_announced_once_even_by_two_invocations_at_once() {
    let aws = aws();
    block_on(async { futures_util::join!(notify(&aws, "first"), notify(&aws, "first")) });
    assert_eq!(block_on(notify(&aws, "first")), Some(NoticeStatus::Sent(aws.clock.get())));
    assert_eq!(block_on(notify(&aws, "second")), Some(NoticeStatus::Pending));
    assert_eq!((times_told(&aws, "first"), times_told(&aws, "second")), (1, 1));
}

#[test]
fn a_state_that_cleared_is_announced_when_it_returns() {
    let aws = aws();
    block_on(notify(&aws, "broken"));
    run(&aws, sweep(), async |ctx, _| ctx.resolve_notice("r", "tag").await);
    block_on(notify(&aws, "broken"));
    assert_eq!(times_told(&aws, "broken"), 2);
}

#[test]
fn a_problem_that_comes_and_goes_is_announced_again_only_after_a_long_absence() {
    let aws = aws();
    for (days_away, told) in [(0, 1), (1, 1), (1, 1), (7, 1), (7, 1), (8, 2)] {
        aws.clock.set(aws.clock.get() + SignedDuration::from_hours(24 * days_away));
        block_on(notify(&aws, "broken"));
        assert_eq!(times_told(&aws, "broken"), told, "{days_away}");
        run(&aws, sweep(), async |ctx, _| ctx.resolve_notice_slowly("r", "tag").await);
    }
}

#[test]
fn an_urgent_notice_goes_before_older_routine_ones() {
    let aws = aws();
    run(&aws, sweep(), async |ctx, _| {
        for n in 0..600 {
            ctx.notify(Outcome::new(Job::Volumes, format!("a{n}"), reason::KEPT, "long ".repeat(200)), "s", "").await?;
        }
        Ok(())
    });
    block_on(notify(&aws, "urgent"));
    let subject = aws.published.borrow()[1].1.subject.clone();
    assert!(times_told(&aws, "urgent") == 1 && subject.starts_with("r has a tag with an invalid value"), "{subject}");
}

#[test]
fn each_message_is_about_one_account() {
    let aws = aws();
    run(&aws, sweep(), async |ctx, _| {
        for resource in ["arn:aws:iam::111111111111:root", "arn:aws:iam::222222222222:root", "r"] {
            ctx.notify(outcome(resource, "Wrong."), "s", "").await?;
        }
        Ok(())
    });
    let accounts = aws.published.take().into_iter().map(|(_, message)| message.attributes[2].1.clone());
    assert_eq!(Vec::from_iter(accounts), ["111111111111", "123456789012", "222222222222"]);
}

#[test]
fn a_notice_is_sent_only_when_the_members_topic_has_it_and_the_hubs_topic_gets_it_once() {
    let aws = aws();
    let member_sweep = || {
        let (client, mut status) = (aws.client(), None);
        let caller = Caller::Lambda { name: "f".into(), deadline: aws.clock.get() + TIMEOUT };
        let mut ctx = Context::new(&client, Job::Volumes, scope(), settings(), caller);
        ctx.member_topic = Some(scope().arn("sns", "team"));
        block_on(remediator_engine::invoke(&ctx, &sweep(), async |ctx, _| {
            status = Some(ctx.notify(outcome("r", "news"), "tag", "").await?);
            Ok(())
        }));
        (status, times_told(&aws, "news"), aws.member_published.borrow().len())
    };
    aws.set_faults(|operation| (operation == support::MEMBER_PUBLISH).then_some(InjectedFault::Denied));
    assert_eq!([member_sweep(), member_sweep()], [(Some(NoticeStatus::Pending), 1, 0); 2]);
    aws.set_faults(|_| None);
    member_sweep();
    assert_eq!(member_sweep(), (Some(NoticeStatus::Sent(aws.clock.get())), 1, 1));
}

#[test]
fn notices_that_could_not_be_sent_go_with_the_next_sweep() {
    let aws = aws();
    aws.set_faults(|operation| (operation == "sns:Publish").then_some(InjectedFault::ErrorBefore));
    for state in ["first", "first", "second"] {
        assert_eq!(block_on(notify(&aws, state)), Some(NoticeStatus::Pending));
    }
    assert_eq!(run(&aws, sweep(), async |_, _| Ok(())).reply.outcomes[0].reason, reason::NOTICE_NOT_SENT);
    aws.set_faults(|_| None);
    run(&aws, sweep(), async |_, _| Ok(()));
    assert_eq!((times_told(&aws, "first"), times_told(&aws, "second")), (1, 1));
}

#[test]
fn no_crash_loses_a_notice() {
    for (at, fault) in (0..5).flat_map(|at| [(at, InjectedFault::CrashBefore), (at, InjectedFault::CrashAfter)]) {
        let (aws, mut calls) = (aws(), 0..);
        aws.set_faults(move |_| (calls.next() == Some(at)).then_some(fault));
        assert_eq!(block_on(notify(&aws, "news")), None, "call {at} exists");
        aws.advance(TIMEOUT * 2);
        block_on(notify(&aws, "news"));
        assert!((1..=2).contains(&times_told(&aws, "news")), "{fault:?} at call {at}");
    }
}

#[test]
fn a_flood_is_cut_in_the_reply_and_spread_over_messages() {
    let aws = aws();
    let flood = run(&aws, sweep(), async |ctx, _| {
        for n in 0..600 {
            ctx.notify(outcome(&format!("r{n}"), &format!("{n}{}", "long ".repeat(200))), "tag", "").await?;
        }
        Ok(())
    });
    assert!(flood.reply.outcomes.len() < 600);
    assert_eq!((flood.reply.count(Status::NeedsPerson), aws.published.borrow().len()), (600, 1));
    for _ in 0..4 {
        run(&aws, sweep(), async |_, _| Ok(()));
    }
    assert_eq!(times_told(&aws, "(bad-tag)"), 600);
}

#[test]
fn a_pass_that_runs_out_of_time_goes_on_where_it_stopped() {
    let (aws, seen) = (aws(), RefCell::new(Vec::new()));
    for _ in 0..4 {
        let invocation = run(&aws, sweep(), async |ctx, _| {
            let work = async |n| {
                seen.borrow_mut().push(n);
                aws.advance(SignedDuration::from_secs(10));
                Ok(())
            };
            ctx.for_each_resumable("things", (0..100).map(|n| (format!("{n:03}"), n)).collect(), work).await;
            Ok(())
        });
        assert_eq!(invocation.reply.outcomes[0].reason, reason::OUT_OF_TIME);
    }
    assert_eq!(seen.borrow()[..100], (0..100).collect::<Vec<_>>());
}

#[test]
fn a_curable_fault_fails_an_event_but_one_resource_does_not_fail_a_sweep() {
    for (payload, fails) in [(event("123456789012", "Other"), true), (sweep(), false)] {
        let invocation = run(&aws(), payload, async |ctx, _| {
            let work = async |_| Err(error("ec2:X", ErrorKind::Transient, "Throttling").into());
            ctx.for_each_resumable("things", vec![("a".into(), ()), ("b".into(), ())], work).await;
            Ok(())
        });
        assert_eq!((invocation.reply.count(Status::Failed), invocation.fault.is_some()), (2, fails));
    }
}

#[test]
fn a_tick_is_a_sweep_and_a_foreign_event_is_skipped() {
    let aws = aws();
    let foreign = run(&aws, event("999999999999", "Scheduled Event"), async |_, _| panic!("not ours"));
    assert_eq!(foreign.reply.outcomes[0].reason, reason::FOREIGN_EVENT);
    assert!(aws.calls.borrow().is_empty());
    assert!(run(&aws, event("123456789012", "Scheduled Event"), async |_, _| Ok(())).swept);
}

#[test]
fn the_gate_shuts_for_a_pause_and_for_a_pause_that_cannot_be_read() {
    let aws = aws();
    let process = aws.client();
    let role = Caller::Lambda { name: "f".into(), deadline: aws.clock.get() + TIMEOUT };
    let ctx = Context::new(&process, Job::Volumes, scope(), settings(), role);
    assert_eq!(block_on(ctx.gate()), Ok(Gate::Open));
    let pause = Pause { since: ctx.now(), by: "me".into(), why: None };
    block_on(ctx.store.put(SINGLETON_KEY, pause.clone(), None)).expect("written");
    aws.advance(SignedDuration::from_secs(1));
    assert_eq!(block_on(ctx.gate()), Ok(Gate::Paused(pause)));
    aws.advance(SignedDuration::from_secs(1));
    aws.set_faults(|_| Some(InjectedFault::ErrorBefore));
    assert!(block_on(ctx.gate()).is_err());
}

#[test]
fn a_write_from_a_stale_read_or_over_a_later_format_is_refused() {
    let aws = aws();
    let process = aws.client();
    let store = Store::new(&process, Some("state"), Job::Volumes, &scope());
    let cursor = |next: &str| Cursor { next: next.into() };
    let first = block_on(store.put("c", cursor("a"), None)).expect("written");
    block_on(store.put("c", cursor("b"), Some(&first))).expect("written");
    assert_eq!(block_on(store.put("c", cursor("c"), Some(&first))), Err(Error::Conflict));
    assert_eq!(block_on(store.delete("c", &first)), Err(Error::Conflict));

    aws.table.borrow_mut().values_mut().for_each(|item| item.version = 2);
    assert!(matches!(block_on(store.overwrite("c", cursor("d"))), Err(Error::BadRecord { .. })));
    assert!(matches!(block_on(store.list::<Cursor>()).expect("listed")["c"], Err(Error::BadRecord { .. })));
}
