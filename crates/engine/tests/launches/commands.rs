//! `undo`, `scan`, `explain`, and the offerings report for `check`.

use futures_executor::block_on;
use remediator_core::launches::{LaunchGroup, LaunchSource};
use remediator_core::outcome::Outcome;
use remediator_engine::launches::{self, Ec2Cache, OfferingQuery};
use remediator_engine::{Caller, ErrorKind};

use crate::cloud::{UPDATE, template};
use crate::faults::at_call;
use crate::fixture::{Fixture, NOT_OFFERED, SHORT, expect, group, mixed, only};
use crate::support::{InjectedFault, error};
use crate::types::image;

fn repaired() -> Fixture {
    let fixture = Fixture::lacking("m3.medium");
    fixture.fail(NOT_OFFERED);
    fixture.minutes(1);
    fixture
}

fn explain(fixture: &Fixture, name: &str) -> (bool, Vec<Outcome>) {
    let mut found = false;
    let outcomes = fixture.command(Caller::DryRun, async |ctx| launches::explain(ctx, name).await.map(|is| found = is));
    (found, outcomes)
}

#[test]
fn undo_restores_the_group_once_and_no_repair_follows_for_a_day() {
    let fixture = repaired();
    expect(&fixture.undo(0, Caller::DryRun), "planned types-restored", &[]);
    assert_eq!(fixture.updates(), 1);
    expect(&fixture.undo(0, Caller::Operator), "done types-restored", &[]);
    expect(&fixture.undo(0, Caller::Operator), "skipped types-not-changed", &[]);
    assert_eq!(fixture.group().source, Some(LaunchSource::Template(template())));
    assert_eq!(fixture.states(), ["undone", "done"]);

    expect(&fixture.fail(NOT_OFFERED), "waiting launch-repair-held", &["2027-01-14 03:01 UTC"]);
    fixture.minutes(24 * 60);
    expect(&fixture.fail(NOT_OFFERED), "done type-replaced", &[]);
}

#[test]
fn undoing_one_change_of_a_repair_undoes_all_its_changes() {
    let fixture = repaired();
    fixture.fail(SHORT);
    fixture.minutes(1);
    expect(&fixture.undo(0, Caller::Operator), "done types-restored", &[]);
    assert_eq!(fixture.group().source, Some(LaunchSource::Template(template())));
    assert_eq!(fixture.states(), ["undone", "undone", "done"]);
}

#[test]
fn undo_loses_no_later_edit_and_obeys_keep() {
    type Edit = fn(&Fixture);
    let to_spot: Edit = |fixture| {
        let mut policy = mixed(&["c4.large"]);
        policy.distribution.on_demand_percentage = Some(0);
        fixture.group().source = Some(LaunchSource::Mixed(policy));
    };
    let cases: [(Edit, &str); 4] = [
        (
            |fixture| fixture.group().source = Some(LaunchSource::Mixed(mixed(&["m5.large"]))),
            "needs-person types-edited-since",
        ),
        (to_spot, "needs-person types-edited-since"),
        (|fixture| fixture.tag("remediator:keep", ""), "skipped kept"),
        (|fixture| fixture.cloud().groups.clear(), "skipped gone"),
    ];
    for (edit, verdict) in cases {
        let fixture = repaired();
        edit(&fixture);
        expect(&fixture.undo(0, Caller::Operator), verdict, &[]);
        assert_eq!((fixture.updates(), fixture.states()), (1, vec!["done".into()]));
    }
}

#[test]
fn an_undo_is_refused_if_a_later_repair_has_replaced_the_change() {
    let fixture = repaired();
    fixture.revert();
    expect(&fixture.fail(NOT_OFFERED), "done type-replaced", &[]);
    let later = format!("remediator undo {} --table state --region us-east-1", fixture.history()[1].id);
    expect(&fixture.undo(0, Caller::Operator), "needs-person undo-superseded", &[&later]);
    assert_eq!((fixture.types(), fixture.states()), (vec!["c4.large".into()], vec!["done".into(), "done".into()]));
}

#[test]
fn an_undo_is_refused_if_a_person_has_since_written_the_same_types() {
    let fixture = repaired();
    let repaired = fixture.group().source.clone();
    fixture.group().desired = 0;
    fixture.revert();
    fixture.sweep();
    fixture.group().source = repaired;
    expect(&fixture.undo(0, Caller::Operator), "needs-person types-edited-since", &[]);
}

#[test]
fn undoing_fallbacks_keeps_the_earlier_repair_that_works() {
    let fixture = repaired();
    fixture.confirm_and_add_fallbacks();
    fixture.minutes(1);
    expect(&fixture.undo(0, Caller::Operator), "needs-person undo-superseded", &[]);
    expect(&fixture.undo(1, Caller::Operator), "done types-restored", &["the overrides c4.large"]);
    fixture.minutes(1);
    expect(&fixture.undo(0, Caller::Operator), "done types-restored", &["the type in the template"]);
    assert_eq!(fixture.states(), ["undone", "undone", "done", "done"]);
}

#[test]
fn the_hold_after_an_interrupted_undo_starts_at_the_undo() {
    let fixture = repaired();
    fixture.aws.set_faults(|operation| (operation == UPDATE).then_some(InjectedFault::ErrorAfter));
    expect(&fixture.undo(0, Caller::Operator), "failed aws-unavailable", &[]);
    fixture.aws.set_faults(|_| None);
    fixture.minutes(24 * 60);
    expect(&only(fixture.sweep()), "done types-restored", &[]);
    expect(&fixture.fail(NOT_OFFERED), "done type-replaced", &[]);
}

#[test]
fn a_denied_undo_does_not_delay_the_next_repair() {
    let fixture = repaired();
    fixture.cloud().refusal = Some(error(UPDATE, ErrorKind::AccessDenied, "AccessDenied"));
    expect(&fixture.undo(0, Caller::Operator), "failed access-denied", &[]);
    fixture.cloud().refusal = None;
    expect(&fixture.fail(SHORT), "done type-replaced", &[]);
}

#[test]
fn an_undo_that_fails_at_any_call_is_finished_by_running_it_again() {
    for fault in [InjectedFault::ErrorBefore, InjectedFault::ErrorAfter] {
        for nth in 1..14 {
            let fixture = repaired();
            at_call(&fixture, nth, fault);
            fixture.undo(0, Caller::Operator);
            fixture.aws.set_faults(|_| None);
            fixture.minutes(6);
            fixture.undo(0, Caller::Operator);
            assert_eq!(fixture.group().source, Some(LaunchSource::Template(template())));
            assert_eq!(fixture.states(), ["undone", "done"], "{fault:?} at {nth}");
        }
    }
}

#[test]
fn scan_lists_tagged_and_untagged_groups_with_no_table_and_writes_nothing() {
    let mut fixture = Fixture::lacking("m3.medium");
    fixture.settings.table = None;
    let healthy = LaunchGroup { zones: vec!["a".into()], ..group("healthy") };
    fixture.cloud().groups.extend([healthy, LaunchGroup { tags: Default::default(), desired: 0, ..group("untagged") }]);
    let mut found = fixture.command(Caller::DryRun, async |ctx| launches::scan(ctx).await);
    found.sort_by(|a, b| a.resource.cmp(&b.resource));
    assert_eq!(found.len(), 2);
    expect(&found[0], "needs-person launch-tag-missing", &["key                 = \"remediator:launch\"", "c4.large"]);
    expect(&found[1], "planned type-replaced", &[]);
    assert_eq!((fixture.updates(), fixture.notices()), (0, 0));
}

#[test]
fn explain_finds_a_group_by_name_or_arn_and_always_has_an_outcome() {
    let fixture = repaired();
    fixture.launch();
    fixture.sweep();
    for name in ["web", &group("web").arn] {
        let outcomes = explain(&fixture, name).1;
        expect(&outcomes[0], "skipped no-launch-fault", &["since the repair", "remediator undo"]);
        expect(&outcomes[1], "needs-person launch-edit-needed", &["instance_type = ", "c3.large: not offered in d"]);
    }
    for name in ["nothing", "", "arn:aws:ec2:us-east-1:123456789012:volume/web"] {
        assert_eq!(explain(&fixture, name), (false, vec![]));
    }
    let healthy = Fixture::offering("m5.large");
    healthy.untag();
    expect(&explain(&healthy, "web").1[1], "skipped not-opted-in", &["remediator:launch"]);
}

#[test]
fn the_offerings_report_gives_the_same_types_as_a_repair() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.cloud().image = Some(image(true));
    let client = fixture.aws.client();
    let cache = Ec2Cache::new(&client);
    let query = OfferingQuery {
        types: vec!["m3.medium".into(), "c4.large".into()],
        zones: vec!["a".into(), "elsewhere".into()],
        subnets: vec!["subnet-d".into(), "subnet-gone".into()],
        ..OfferingQuery::default()
    };
    let cautious = block_on(cache.check_offerings(&query)).expect("a report");
    assert_eq!(cautious.shortfalls[0].gap.to_string(), "m3.medium is not offered in d");
    assert_eq!((cautious.image_known, cautious.unknown), (false, vec!["elsewhere".into(), "subnet-gone".into()]));
    assert_eq!(cautious.types, ["m3.medium".into(), "c4.large".into(), "m4.large".into()]);

    let only_d = OfferingQuery { image: Some("ami-1".into()), zones: vec![], ..query.clone() };
    let informed = block_on(cache.check_offerings(&only_d)).expect("a report");
    assert_eq!((informed.image_known, informed.types), (true, vec!["c5.large".into(), "c4.large".into()]));

    let one_type = OfferingQuery { types: vec!["m3.medium".into()], ..query };
    assert_eq!(block_on(cache.check_offerings(&one_type)).expect("a report").removable_zones, ["d".into()]);
}
