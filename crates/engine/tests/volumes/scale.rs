//! Many volumes, many calls in CloudTrail, and too little time.

use std::rc::Rc;

use futures_executor::block_on;
use futures_util::future::join_all;
use jiff::SignedDuration;
use remediator_core::time::days;
use remediator_core::volumes::model::SnapshotState::Completed;
use serde_json::json;

use crate::account::{Account, CLEANUP, orphans, reasons};

fn sweep_three_at_once(account: &Account) {
    account.begin_round();
    block_on(join_all((0..3).map(|_| account.invoke(json!({"action": "sweep"})))));
}

/// Makes each call of this operation take time.
fn slow_down(account: &Rc<Account>, slow: &'static str, seconds: i64) {
    account.meanwhile(move |account, operation| {
        if operation == slow {
            account.world.advance(SignedDuration::from_secs(seconds));
        }
        None
    });
}

#[test]
fn of_three_hundred_that_are_due_a_hundred_go_each_day_however_many_invocations_run() {
    let account = orphans(300);
    for day in 1..=3 {
        for _ in 0..2 {
            sweep_three_at_once(&account);
            account.end_snapshots(&Completed);
        }
        sweep_three_at_once(&account);
        assert_eq!((account.ec2().snapshots.len(), account.count_calls("ec2:DeleteVolume")), (100 * day, 100 * day));
        account.wait(days(1));
    }
    assert_eq!(account.ec2().ledger.violations, Vec::<String>::new());
}

#[test]
fn snapshots_from_yesterday_use_up_todays_cap_before_any_new_one_is_taken() {
    let account = orphans(150);
    account.sweep();
    account.wait(days(1));
    account.sweep();
    assert_eq!(account.count_calls("ec2:CreateSnapshot"), 100);
}

#[test]
fn a_batch_asks_cloudtrail_once_for_each_event_name() {
    let account = orphans(80);
    account.sweep();
    assert_eq!((account.count_calls("ec2:CreateSnapshot"), account.count_calls("cloudtrail:LookupEvents")), (80, 2));
}

#[test]
fn a_sweep_with_nothing_new_writes_nothing_for_each_volume() {
    let account = Account::new();
    account.ec2().page_size = 100;
    for _ in 0..50 {
        account.volume(&[CLEANUP]);
        account.attach(&account.volume(&[]), &account.instance(&[CLEANUP]));
    }
    account.sweep();
    account.world.calls.borrow_mut().clear();
    account.wait(days(2));
    account.sweep();
    assert_eq!(account.count_calls("dynamodb:PutItem"), 2, "the heartbeat and the survey");
}

#[test]
fn an_event_about_something_that_is_not_opted_in_takes_three_calls_at_most() {
    let account = Account::new();
    let (instance, volume) = (account.instance(&[]), account.volume(&[]));
    let steps: [&dyn Fn(); 3] =
        [&|| account.attach(&volume, &instance), &|| account.shut_down(&instance), &|| account.terminate(&instance)];
    for step in steps {
        step();
        assert_eq!(reasons(&account.deliver()), ["not-opted-in"]);
        assert!(account.world.calls.take().len() <= 3);
    }
}

#[test]
fn an_unreadable_record_holds_back_only_its_own_volume() {
    let account = orphans(5);
    let spoilt = account.ec2().disks.keys().next().cloned().expect("a volume");
    account
        .world
        .table
        .borrow_mut()
        .values_mut()
        .filter(|item| item.key.sk == spoilt.as_str())
        .for_each(|item| item.version = 99);
    assert!(reasons(&account.sweep()).contains(&"unreadable-record"));
    account.end_snapshots(&Completed);
    account.sweep();
    assert_eq!(account.ec2().disks.keys().collect::<Vec<_>>(), [&spoilt]);
}

#[test]
fn a_history_too_long_for_one_sweep_is_read_over_several() {
    let account = Rc::new(Account::new());
    let (volume, busy, instance) = (account.volume(&[CLEANUP]), account.volume(&[]), account.instance(&[]));
    account.sweep();
    for _ in 0..24 * 7 * 12 {
        account.attach(&busy, &instance);
        account.detach(&busy);
        account.wait(SignedDuration::from_mins(5));
    }
    slow_down(&account, "cloudtrail:LookupEvents", 1);
    assert_eq!(reasons(&account.sweep()), ["trail-unchecked"]);
    account.sweep();
    account.sweep();
    account.end_snapshots(&Completed);
    account.sweep();
    assert!(!account.exists(&volume));
}

#[test]
fn a_listing_too_long_for_one_sweep_reaches_its_tail() {
    let account = Rc::new(Account::new());
    for _ in 0..90 {
        account.volume(&[]);
    }
    account.volume(&[CLEANUP]);
    slow_down(&account, "ec2:DescribeVolumes", 10);
    let seen: Vec<_> = (0..3).flat_map(|_| reasons(&account.sweep())).collect();
    assert_eq!(seen, ["out-of-time", "out-of-time", "grace-running"]);
}
