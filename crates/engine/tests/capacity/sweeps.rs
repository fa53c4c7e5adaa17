//! What a sweep or an event costs, and what an error does to the other groups.

use remediator_core::capacity::UpdateStatus;
use remediator_engine::ErrorKind;
use serde_json::json;

use crate::fixture::{Fixture, GROUP, OFFICE, REPAIR, sizes};

#[test]
fn an_event_about_a_group_that_is_not_opted_in_costs_two_calls() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[]);
    assert_eq!(fixture.rejected("1/0/3"), "skipped not-opted-in");
    assert_eq!(*fixture.aws.calls.borrow(), ["eks:DescribeNodegroup", "eks:DescribeCluster"]);
}

#[test]
fn a_sweep_with_nothing_new_reads_each_node_group_once_and_writes_only_its_heartbeat() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    let group = fixture.group().clone();
    fixture.cloud().groups.extend((1..20).map(|n| (format!("group-{n}"), group.clone())));
    for when in ["Mon 12:00", "Mon 19:00"] {
        fixture.sweep_at(when);
        fixture.aws.calls.take();
        fixture.wait(5);
        assert_eq!(fixture.sweep(), "");
        let calls = fixture.aws.calls.take();
        let count = |name| calls.iter().filter(|call| **call == name).count();
        assert_eq!((count("eks:DescribeNodegroup"), count("dynamodb:PutItem"), calls.len()), (20, 1, 31), "{calls:?}");
    }
}

#[test]
fn a_sleeping_group_wakes_although_a_listing_is_denied() {
    for denied in ["eks:ListClusters", "eks:ListNodegroups", "autoscaling:DescribeScheduledActions"] {
        let mut fixture = Fixture::asleep();
        fixture.cloud().errors.insert(denied, ErrorKind::AccessDenied);
        assert!(fixture.sweep_at("Tue 09:00").contains("failed access-denied"));
        assert_eq!(fixture.live(), "2/3/4", "{denied}");
    }
}

#[test]
fn a_failed_read_is_not_taken_for_a_missing_tag_or_group() {
    for denied in ["eks:DescribeCluster", "eks:DescribeNodegroup"] {
        let mut fixture = Fixture::asleep();
        let records = fixture.records();
        fixture.cloud().errors.insert(denied, ErrorKind::AccessDenied);
        assert!(fixture.sweep_at("Mon 22:00").starts_with("failed access-denied"));
        assert_eq!((fixture.live().as_str(), fixture.records()), ("0/0/4", records));
    }
}

#[test]
fn an_unreadable_record_is_left_alone_and_stops_no_other_group() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    let group = fixture.group().clone();
    fixture.cloud().groups.insert("other".into(), group);
    fixture.sweep();
    fixture
        .aws
        .table
        .borrow_mut()
        .values_mut()
        .filter(|item| item.key.sk.contains(GROUP))
        .for_each(|item| item.version = 2);
    let statuses = fixture.sweep_at("Mon 19:00");
    assert_eq!(
        (statuses.as_str(), fixture.writes().as_str()),
        ("needs-person unreadable-record, done put-to-sleep", "")
    );
}

#[test]
fn a_new_group_of_the_same_name_does_not_get_the_old_ones_size() {
    let mut fixture = Fixture::asleep();
    fixture.group().serial += 1;
    assert_eq!(fixture.sweep_at("Tue 09:00"), "waiting schedule-found, needs-person no-size-to-wake, skipped gone");
    assert!(fixture.records().iter().all(|record| record.saved.is_none()));
}

#[test]
fn a_saved_size_never_expires_and_a_past_repair_does() {
    let mut fixture = Fixture::asleep();
    assert_eq!((fixture.sweep_at("2030-01-08T09:00+09:00").as_str(), fixture.live().as_str()), ("done woken", "2/3/4"));
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.rejected("1/0/3");
    fixture.go_to("Tue 12:01");
    assert_eq!(fixture.records(), []);
}

#[test]
fn a_malformed_input_names_its_path_and_makes_no_call() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    let event = fixture.reject("1/0/3");
    let broken = |pointer: &str, value| {
        let mut event = event.clone();
        *event.pointer_mut(pointer).expect("a field") = value;
        event
    };
    let scale = |key: &str, value| {
        let mut action = json!({"action": "scale", "cluster": "prod", "nodegroup": GROUP, "min": 1});
        action[key] = value;
        action
    };
    for (input, path) in [
        (
            broken("/detail/requestParameters/scalingConfig/minSize", json!("one")),
            "$.detail.requestParameters.scalingConfig.minSize",
        ),
        (
            broken("/detail/requestParameters/scalingConfig/maxSize", json!(-1)),
            "$.detail.requestParameters.scalingConfig.maxSize",
        ),
        (broken("/detail/requestParameters/nodegroupName", json!(null)), "$.detail.requestParameters.nodegroupName"),
        (broken("/detail/requestParameters/name", json!(null)), "$.detail.requestParameters.name"),
        (broken("/detail/requestParameters", json!(null)), "$.detail.requestParameters"),
        (broken("/detail/eventTime", json!("noon")), "$.detail.eventTime"),
        (scale("desired", json!(1.5)), "$.desired"),
        (scale("max", json!(1u64 << 31)), "$.max"),
        (scale("desierd", json!(2)), "$.desierd"),
        (scale("cluster", json!("../x")), "$.cluster"),
        (scale("time", json!("<aws.scheduler.scheduled-time>")), "$.time"),
        (scale("min", json!(null)), "$"),
        (scale("action", json!("grow")), "$.action"),
    ] {
        assert_eq!(fixture.invoke(&input), "failed malformed-event");
        fixture.assert_output(&format!("at {path}: "));
    }
    assert_eq!(*fixture.aws.calls.borrow(), [""; 0]);
}

#[test]
fn a_long_history_of_updates_is_read_only_if_the_group_has_changed_since_the_rejection() {
    for (changes_since, status, reads) in [(false, "done sizes-repaired", 1), (true, "skipped request-superseded", 51)]
    {
        let mut fixture = Fixture::nodegroup("0/0/1", &[REPAIR]);
        let update = |fixture: &mut Fixture, n: u32| {
            fixture.group().begin_update(&n.to_string(), sizes("0/0/1"), fixture.aws.clock.get());
            fixture.group().end_update(UpdateStatus::Successful);
            fixture.wait(1);
        };
        (0..50).for_each(|n| update(&mut fixture, n));
        let event = fixture.reject("1/0/3");
        if changes_since {
            update(&mut fixture, 50);
        }
        assert_eq!(fixture.invoke(&event), status);
        assert_eq!(fixture.aws.calls.borrow().iter().filter(|call| **call == "eks:DescribeUpdate").count(), reads);
    }
}
