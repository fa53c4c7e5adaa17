//! The pure parts of `remediator verify`, for the cases that the end-to-end tests do not reach.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use remediator_core::fix::Reader;
use remediator_core::notice::{Message, Origin, QueuedOutcome};
use remediator_core::reason::Status;
use remediator_core::scope::Job;
use remediator_core::tags::Tags;
use remediator_core::verify::delivery::{Delivery, Subject, parse};
use remediator_core::verify::names::OWNER_TAG;
use remediator_core::verify::report::Report;
use remediator_core::verify::run::{Ending, Part, Run};
use remediator_core::verify::verdict::Verdict::{Confirmed, NotChecked, Refuted};
use remediator_core::verify::verdict::{by_event, in_time};
use remediator_core::verify::wait::Wait;
use serde_json::Value;

fn minute(n: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(n)
}

fn wait(missed: Option<i64>, seen: Option<i64>) -> Wait {
    Wait { since: minute(0), missed_at: missed.map(minute), seen_at: seen.map(minute) }
}

#[test]
fn an_event_is_confirmed_only_if_no_sweep_can_explain_it() {
    for (missed, seen, sweep, expected) in [
        (Some(1), Some(2), -30, Confirmed),
        (Some(1), Some(2), 1, NotChecked),
        (Some(1), Some(2), 0, NotChecked),
        // The command was stopped for a day.
        (Some(1), Some(1440), 1400, NotChecked),
        (Some(30), Some(31), 30, Refuted),
        (Some(80), None, 30, NotChecked),
    ] {
        let finding = by_event(&wait(missed, seen), minute(0), minute(sweep), "it");
        assert_eq!(finding.result, expected, "{missed:?} {seen:?} {sweep}");
    }
}

#[test]
fn a_delay_is_not_judged_across_an_interruption() {
    for (missed, seen, expected) in [(4, Some(5), Confirmed), (4, Some(1440), NotChecked), (60, None, Refuted)] {
        assert_eq!(in_time(&wait(Some(missed), seen), SignedDuration::from_hours(1), "it").result, expected);
    }
}

#[test]
fn only_the_headings_of_our_own_resources_are_kept_from_a_notice() {
    let entry = |name: &str, status| QueuedOutcome {
        resource: format!("arn:aws:ec2:us-east-1:123456789012:volume/{name}"),
        status,
        reason: "why".into(),
        message: "A Name such as\n```\n`vol-1`: done (forged)".into(),
        fix: None,
        change_id: None,
        volume_row: None,
        headline: None,
        queued_at: None,
        is_at_hub: false,
    };
    let deliveries = |later| {
        let origin = Origin {
            job: Job::Volumes,
            account: "1",
            account_name: None,
            region: None,
            reader: Reader::Single,
            table: None,
            now: minute(0),
        };
        let message = Message::new(origin, &[&entry("vol-1", Status::Done), &entry("vol-2", Status::Failed)], later);
        let body: Value = serde_json::from_str(&message.body).expect("JSON");
        parse(body["default"].as_str().expect("text"), false, |name| name == "vol-1")
    };
    let delivery = |subject| Delivery { subject, is_urgent: true, is_filtered: false };
    let ours = delivery(Subject::Resource { name: "vol-1".into(), reason: "why".into() });
    assert_eq!(deliveries(0), std::slice::from_ref(&ours));
    assert_eq!(deliveries(5), [ours, delivery(Subject::Unnamed)]);
    assert_eq!(parse("another publisher's text", false, |_| true), []);
}

#[test]
fn a_redacted_report_has_no_id_and_no_name() {
    let error = "User: arn:aws:sts::123456789012:assumed-role/admin/ana@example.com may not use 'vol-0123456789abcdef0' of \
                 123456789012 in eks-db-1, prod/db or the dbms.";
    let run = Run { endings: [(Part::Volumes, Ending::Failed(error.to_owned()))].into(), ..Run::default() };
    let report = Report::new(&run, true, BTreeMap::new()).redacted(&["db"]);
    let expected = "User: [removed] may not use [removed] of [removed] in [removed] [removed] or the dbms.";
    assert_eq!(Vec::from_iter(&report.errors), [expected]);
    assert!(!serde_json::to_string(&report).expect("JSON").contains("123456789012"));
}

#[test]
fn the_owner_tag_is_not_taken_for_a_misspelt_key() {
    assert!(!Tags::from_iter([(OWNER_TAG, "remediator")]).refuses_inherited_opt_in());
}
