//! Crashes, failed calls, races and large accounts.

use std::pin::pin;

use futures_executor::block_on;
use remediator_core::launches::{ActivityStatus, LaunchGroup};
use remediator_engine::{AwsError, ErrorKind};
use serde_json::json;

use crate::cloud::{ROLE, UPDATE};
use crate::fixture::{Fixture, NOT_OFFERED, expect, group, only};
use crate::support::{InjectedFault, error, step};

/// Injects a fault into the call with this number, counted from now.
pub fn at_call(fixture: &Fixture, nth: usize, fault: InjectedFault) {
    let mut calls = 0..;
    fixture.aws.set_faults(move |_| (calls.next() == Some(nth)).then_some(fault));
}

fn suspended() -> Fixture {
    let fixture = Fixture::lacking("m3.medium");
    fixture.suspend("Launch", "Administrative suspension");
    fixture
}

#[test]
fn whichever_call_fails_or_crashes_the_next_sweeps_reach_the_same_state() {
    let clean = suspended();
    clean.fail(NOT_OFFERED);
    let calls = clean.aws.calls.borrow().len();
    for fault in
        [InjectedFault::ErrorBefore, InjectedFault::ErrorAfter, InjectedFault::CrashBefore, InjectedFault::CrashAfter]
    {
        for nth in 0..calls {
            let fixture = suspended();
            at_call(&fixture, nth, fault);
            block_on(fixture.invocation(fixture.failure(NOT_OFFERED)));
            for _ in 0..2 {
                fixture.minutes(6);
                fixture.sweep();
            }
            assert_eq!(*fixture.group(), *clean.group(), "{fault:?} at {nth}");
            assert_eq!(fixture.states(), ["done"], "{fault:?} at {nth}");
            assert!((1..=2).contains(&fixture.notices()), "{fault:?} at {nth}");
        }
    }
}

#[test]
fn however_two_invocations_overlap_they_make_one_repair() {
    for lead in 0..25 {
        let fixture = suspended();
        let event = fixture.failure(NOT_OFFERED);
        let mut first = pin!(fixture.invocation(event.clone()));
        let finished = (0..lead).any(|_| step(first.as_mut()).is_ready());
        fixture.invoke(event);
        if !finished {
            block_on(first);
        }
        assert_eq!(
            (fixture.updates(), fixture.notices(), fixture.states()),
            (1, 1, vec!["done".into()]),
            "after {lead} calls"
        );
    }
}

#[test]
fn a_keep_tag_that_comes_while_the_repair_is_planned_stops_it() {
    let fixture = Fixture::lacking("m3.medium");
    let mut invocation = pin!(fixture.invocation(fixture.failure(NOT_OFFERED)));
    while !fixture.aws.calls.borrow().contains(&"ec2:DescribeInstanceTypes") {
        assert!(step(invocation.as_mut()).is_pending());
    }
    fixture.tag("remediator:keep", "");
    expect(&only(block_on(invocation).expect("no crash").reply.outcomes), "waiting asg-changing", &[]);
    assert_eq!(fixture.updates(), 0);
}

#[test]
fn an_interrupted_repair_is_dropped_if_the_tag_or_the_group_is_gone() {
    let ends: [fn(&Fixture); 2] = [Fixture::untag, |fixture| fixture.cloud().groups.clear()];
    for end in ends {
        let fixture = Fixture::lacking("m3.medium");
        fixture.aws.set_faults(|operation| (operation == UPDATE).then_some(InjectedFault::CrashBefore));
        block_on(fixture.invocation(fixture.failure(NOT_OFFERED)));
        end(&fixture);
        fixture.minutes(6);
        fixture.sweep();
        assert_eq!((fixture.updates(), fixture.states()), (1, vec!["failed".into()]));
        assert!(fixture.sweep().iter().all(|outcome| outcome.reason.code == "launch-tag-missing"));
    }
}

#[test]
fn a_new_group_of_the_same_name_does_not_inherit_the_record() {
    let fixture = Fixture::lacking("m3.medium");
    for number in 0..5 {
        *fixture.group() = LaunchGroup { arn: group("web").arn.replace(":1:", &format!(":{number}:")), ..group("web") };
        fixture.minutes(1);
        expect(&fixture.fail(NOT_OFFERED), "done type-replaced", &[]);
    }
}

#[test]
fn an_unreadable_record_stops_only_its_own_group() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.fail(NOT_OFFERED);
    fixture.aws.table.borrow_mut().values_mut().filter(|item| item.key.sk == "web").for_each(|item| item.version = 99);
    fixture.revert();
    fixture.cloud().groups.push(group("other"));
    let mut reasons: Vec<_> = fixture.sweep().iter().map(|outcome| outcome.reason.code).collect();
    reasons.sort_unstable();
    assert_eq!(reasons, ["launch-edit-needed", "type-replaced", "unreadable-record"]);
    assert!(fixture.types().is_empty());
}

#[test]
fn a_sweep_of_healthy_groups_makes_no_call_for_each() {
    let fixture = Fixture::offering("m5.large");
    fixture.cloud().groups =
        (0..500).map(|number| LaunchGroup { desired: 0, ..group(&format!("web-{number}")) }).collect();
    assert_eq!(fixture.invoke(json!({"action": "sweep"})), []);
    assert!(fixture.aws.calls.borrow().len() <= 8, "{:?}", fixture.aws.calls.borrow());
}

fn refusing(kind: ErrorKind, message: &str) -> Fixture {
    let fixture = Fixture::lacking("m3.medium");
    fixture.cloud().refusal = Some(AwsError { message: message.into(), ..error(UPDATE, kind, "Refused") });
    fixture
}

#[test]
fn a_denial_on_a_template_lists_every_cause_and_the_repair_follows_once_it_is_allowed() {
    let causes = ["ec2:RunInstances", "ec2:CreateTags", "the image is shared", "service control policy"];
    let fixture = refusing(ErrorKind::AccessDenied, "You are not authorized to use launch template: lt-1");
    let without_role = fixture.fail(NOT_OFFERED);
    expect(&without_role, "failed access-denied", &causes);
    assert!(!format!("{without_role:?}").contains("passable"));

    fixture.cloud().template.profile = Some("masters".into());
    let with_role = fixture.fail(NOT_OFFERED);
    expect(&with_role, "needs-person role-not-passable", &[&causes[..], &[ROLE, "passable_role_arns"]].concat());
    assert!(!with_role.message.contains("PassRole"), "the message claims a cause that AWS did not give");
    assert_eq!((fixture.states(), fixture.notices()), (vec!["failed".into()], 2));

    fixture.cloud().refusal = None;
    expect(&only(fixture.sweep()), "done type-replaced", &[]);
    assert_eq!(fixture.states(), ["done"]);
}

#[test]
fn another_denial_names_the_action_or_the_spaces_in_the_tag_key() {
    let fixture = refusing(ErrorKind::AccessDenied, "No.");
    expect(&fixture.fail(NOT_OFFERED), "failed access-denied", &["Allow autoscaling:UpdateAutoScalingGroup"]);
    fixture.untag();
    fixture.tag("remediator:launch ", "repair");
    expect(&fixture.fail(NOT_OFFERED), "failed access-denied", &["Remove the spaces"]);
}

#[test]
fn events_back_off_from_a_group_whose_update_keeps_failing() {
    let fixture = refusing(ErrorKind::AccessDenied, "No.");
    for _ in 0..4 * 60 {
        fixture.fail(NOT_OFFERED);
        fixture.minutes(1);
    }
    expect(&fixture.fail(NOT_OFFERED), "waiting backing-off", &["4 times"]);
    assert_eq!((fixture.updates(), fixture.notices(), fixture.history().len()), (4, 1, 1));
}

#[test]
fn a_refusal_during_an_instance_refresh_is_a_wait_that_sends_one_notice_when_it_is_overdue() {
    let fixture = refusing(ErrorKind::Rejected, "An active instance refresh with a desired configuration exists.");
    for _ in 0..25 {
        expect(&only(fixture.sweep()), "waiting asg-changing", &["instance refresh"]);
        fixture.minutes(60);
    }
    assert_eq!(fixture.notices(), 0);
    for _ in 0..3 {
        expect(&fixture.sweep()[1], "needs-person wait-overdue", &["instance refresh"]);
        fixture.minutes(60);
    }
    assert_eq!(fixture.notices(), 1);
    fixture.cloud().refusal = None;
    expect(&fixture.fail(NOT_OFFERED), "done type-replaced", &[]);
}

#[test]
fn a_launch_that_never_ends_sends_one_notice_when_it_is_overdue() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.fail(NOT_OFFERED);
    fixture.activity(ActivityStatus::InProgress, "");
    for _ in 0..30 {
        expect(&fixture.sweep()[0], "waiting awaiting-launch", &[]);
        fixture.minutes(60);
    }
    assert_eq!(fixture.notices(), 2, "the repair, and the overdue wait");
}
