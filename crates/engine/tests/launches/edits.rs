//! What a person is told to do: for an untagged group, after a repair, and in Cluster Autoscaler's groups.

use remediator_core::launches::LaunchSource;
use remediator_core::outcome::Outcome;
use remediator_engine::{Caller, launches};

use crate::cloud::template;
use crate::fixture::{Fixture, NOT_OFFERED, SHORT, expect, only};

const WEEK: i64 = 7 * 24 * 60;
const AUTOSCALER: &str = "k8s.io/cluster-autoscaler/enabled";

/// A kops master at 2/2/2 in a zone that lacks its type.
fn master(is_tagged: bool) -> Fixture {
    let fixture = Fixture::lacking("m3.medium");
    if !is_tagged {
        fixture.untag();
    }
    fixture.tag("kops.k8s.io/instancegroup", "master-d");
    let mut group = fixture.group();
    (group.min, group.desired, group.max) = (2, 2, 2);
    drop(group);
    fixture
}

fn scan(fixture: &Fixture) -> Vec<Outcome> {
    fixture.command(Caller::DryRun, async |ctx| launches::scan(ctx).await)
}

fn explain(fixture: &Fixture) -> Vec<Outcome> {
    fixture.command(Caller::DryRun, async |ctx| launches::explain(ctx, "web").await.map(drop))
}

/// Checks that the outcomes have one kops edit, with all of these lines.
#[track_caller]
fn expect_one_edit(outcomes: &[Outcome], lines: &[&str]) {
    let fixes: String = outcomes.iter().filter_map(Outcome::fix_text).collect();
    for text in lines.iter().chain(&["kops edit ig", "--target=terraform"]) {
        assert_eq!(fixes.matches(text).count(), 1, "{text:?} in:\n{fixes}");
    }
}

fn with_fallbacks(instance_type: &str, tag: &str) -> (Fixture, Outcome) {
    let fixture = Fixture::offering(instance_type);
    fixture.cloud().lacking.extend(["m4.large", "m5n.large", "m5d.large", "m7i.large"]);
    fixture.tag(tag, "true");
    fixture.failure(SHORT);
    fixture.minutes(15);
    let outcome = fixture.fail(SHORT);
    (fixture, outcome)
}

#[test]
fn an_untagged_group_that_cannot_launch_gets_one_notice_with_the_cause_and_one_edit() {
    for has_event in [true, false] {
        let fixture = master(false);
        let event = fixture.failure(NOT_OFFERED);
        let outcome = only(if has_event { fixture.invoke(event) } else { fixture.sweep() });
        expect(&outcome, "needs-person launch-tag-missing", &["m3.medium is not offered in d."]);
        for outcomes in [vec![outcome], explain(&fixture)] {
            expect_one_edit(&outcomes, &["machineType: c4.large", "minSize: 1", "maxSize: 1", "cloudLabels"]);
        }
        for _ in 0..3 {
            fixture.minutes(24 * 60);
            fixture.fail(NOT_OFFERED);
            fixture.sweep();
        }
        assert_eq!((fixture.updates(), fixture.notices()), (0, 1));
    }
}

#[test]
fn an_untagged_group_is_notified_again_only_after_it_has_recovered() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.untag();
    fixture.fail(NOT_OFFERED);
    fixture.cloud().lacking.clear();
    fixture.launch();
    assert_eq!(fixture.sweep(), []);
    fixture.minutes(120);
    fixture.cloud().lacking.insert("m3.medium");
    fixture.fail(NOT_OFFERED);
    assert_eq!(fixture.notices(), 2);
}

#[test]
fn a_sweep_reads_nothing_more_about_an_untagged_group_that_has_its_instances() {
    let fixture = Fixture::lacking("m3.medium");
    fixture.untag();
    fixture.launch();
    assert_eq!(fixture.sweep(), []);
    assert!(!fixture.aws.calls.borrow().iter().any(|call| call.starts_with("ec2:")));
}

#[test]
fn a_repair_sends_one_notice_that_passes_the_filter_for_problems_and_lists_no_rejected_types() {
    let fixture = master(true);
    let outcomes = fixture.invoke(fixture.failure(NOT_OFFERED));
    expect(&outcomes[0], "done type-replaced", &[]);
    expect(&outcomes[1], "needs-person launch-edit-needed", &["c3.large: not offered in d"]);
    expect_one_edit(&outcomes, &["machineType: c4.large", "minSize: 1"]);
    fixture.launch();
    fixture.sweep();
    let sent = format!("{:?}", fixture.aws.published.borrow());
    assert!(sent.contains(r#"("status", "needs-person")"#) && !sent.contains("c3.large"), "{sent}");
    assert_eq!(fixture.notices(), 1);
}

#[test]
fn scan_lists_the_edit_with_or_without_the_table_until_the_template_has_the_type() {
    for (has_table, is_reverted) in [(true, true), (true, false), (false, true), (false, false)] {
        let mut fixture = Fixture::lacking("m3.medium");
        fixture.fail(NOT_OFFERED);
        fixture.launch();
        fixture.sweep();
        fixture.minutes(WEEK);
        fixture.settings.table.take_if(|_| !has_table);
        expect(&only(scan(&fixture)), "needs-person launch-edit-needed", &["instance_type = \"c4.large\""]);
        fixture.cloud().template.instance_type = Some("c4.large".into());
        if is_reverted {
            fixture.group().source = Some(LaunchSource::Template(template()));
        }
        assert_eq!(scan(&fixture), []);
    }
}

#[test]
fn an_edit_that_changes_nothing_in_aws_is_shown_by_its_tag() {
    let (fixture, _) = with_fallbacks("m5.large", AUTOSCALER);
    fixture.launch();
    fixture.sweep();
    fixture.minutes(WEEK);
    let texts = ["remediator:permanent-types", "\"m5.large m6i.large\""];
    expect(&only(scan(&fixture)), "needs-person launch-edit-needed", &texts);
    fixture.tag("remediator:permanent-types", "m5.large");
    assert_eq!(scan(&fixture).len(), 1);
    fixture.tag("remediator:permanent-types", "m5.large m6i.large");
    assert_eq!(scan(&fixture), []);
}

#[test]
fn a_wrong_size_after_a_repair_gets_an_edit_that_keeps_the_repair() {
    let fixture = master(true);
    let resize = |size| {
        let mut group = fixture.group();
        (group.min, group.desired, group.max) = (size, size, size);
    };
    resize(1);
    fixture.fail(NOT_OFFERED);
    fixture.launch();
    fixture.sweep();
    resize(0);
    for _ in 0..2 {
        expect_one_edit(&fixture.sweep(), &["machineType: c4.large", "minSize: 1"]);
    }
    assert_eq!(fixture.notices(), 2);
}

#[test]
fn an_untagged_control_plane_of_the_wrong_size_gets_one_notice() {
    let fixture = master(false);
    fixture.cloud().lacking.clear();
    (0..2).for_each(|_| fixture.launch());
    for _ in 0..2 {
        expect(&only(fixture.sweep()), "needs-person control-plane-size", &["etcd volumes", "maxSize: 1"]);
    }
    assert_eq!(fixture.notices(), 1);
}

#[test]
fn cluster_autoscalers_group_gets_only_fallbacks_of_its_size_or_a_warning() {
    let warning = "Cluster Autoscaler assumes";
    let (fixture, outcome) = with_fallbacks("m5.large", AUTOSCALER);
    assert_eq!(fixture.types(), ["m5.large", "m6i.large"]);
    assert!(!outcome.message.contains(warning));

    let (fixture, outcome) = with_fallbacks("m5.large", "k8s.io/cluster-autoscaler/node-template/label/a");
    assert!(fixture.types().contains(&"m5.xlarge".to_owned()) && !outcome.message.contains(warning));

    expect(&with_fallbacks("c4.large", AUTOSCALER).1, "done fallbacks-added", &[warning, "the size of c4.large"]);
}
