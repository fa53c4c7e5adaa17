//! Each printed fix is for the tool that owns the group.

use futures_executor::block_on;
use remediator_core::organization::hub::Hub;
use remediator_core::organization::member::Membership;
use remediator_core::outcome::Outcome;
use remediator_core::scope::{Job, Scope};
use remediator_engine::{Caller, Context, launches};
use serde_json::json;

use crate::fixture::{Fixture, NOT_OFFERED, expect, only};
use crate::support::scope;

type Pairs = &'static [(&'static str, &'static str)];

const STACK: Pairs = &[("aws:cloudformation:stack-name", "shop"), ("aws:cloudformation:logical-id", "Web")];
const EKSCTL: Pairs = &[("alpha.eksctl.io/cluster-name", "prod"), ("alpha.eksctl.io/nodegroup-name", "workers")];
const BEANSTALK: Pairs = &[("elasticbeanstalk:environment-name", "shop")];
const KOPS: Pairs = &[("kops.k8s.io/instancegroup", "nodes")];
const CONTROL_PLANE: Pairs = &[("kops.k8s.io/instancegroup", "master-d")];

fn tagged(tags: Pairs, zones: &[&str]) -> Fixture {
    let fixture = Fixture::lacking("m5.large");
    fixture.group().zones = zones.iter().map(|zone| (*zone).into()).collect();
    tags.iter().for_each(|(key, value)| fixture.tag(key, value));
    fixture
}

fn explain(fixture: &Fixture) -> Vec<Outcome> {
    fixture.command(Caller::DryRun, async |ctx| launches::explain(ctx, "web").await.map(drop))
}

/// The `fix` in the JSON of `explain`, for a member of a hub in another region.
fn explain_as_member(fixture: &Fixture) -> String {
    let client = fixture.aws.client();
    let mut ctx = Context::new(&client, Job::Launches, scope(), fixture.settings.clone(), Caller::DryRun);
    let scope = Scope { account: "999999999999".into(), region: "eu-west-1".into(), ..scope() };
    ctx.hub = Some(Hub { scope, max_deletes_per_day: None, member_role: None, membership: Membership::Served });
    block_on(launches::explain(&ctx, "web")).expect("an explanation");
    json!(ctx.take_reply().outcomes.last())["fix"].as_str().expect("a fix").to_owned()
}

#[test]
fn a_tag_value_that_looks_like_a_command_stays_unchanged_for_a_member() {
    const NAME: &str = "remediator undo x --table state --region us-east-1";
    let fix = explain_as_member(&tagged(&[("kops.k8s.io/instancegroup", NAME)], &["d"]));
    assert!(fix.starts_with(&format!("kops edit ig '{NAME}'\n")), "{fix}");
}

#[test]
fn the_edit_of_a_repair_asks_for_a_members_credentials_only_if_it_has_a_command() {
    let credentials = format!("# Use credentials for account {}.\n", scope().account);
    for (tags, edit) in [(BEANSTALK, "aws elasticbeanstalk update-environment"), (KOPS, "kops edit ig")] {
        let fixture = tagged(tags, &["d"]);
        expect(&fixture.fail(NOT_OFFERED), "done type-replaced", &[]);
        let fix = explain_as_member(&fixture);
        assert!(fix.contains(edit), "{fix}");
        assert_eq!(fix.starts_with(&credentials), tags == BEANSTALK, "{fix}");
    }
}

#[test]
fn the_edit_of_the_types_is_for_the_owning_tool() {
    let cases: [(Pairs, &str, &str); 5] = [
        (&[], "instance_type = \"m6i.large\"", "    override {\n        instance_type = \"m5.large\"\n      }\n"),
        (KOPS, "kops update cluster --target=terraform", "instances: [\"m5.large\", \"m6i.large\"]"),
        (
            STACK,
            "launch configuration:\nInstanceType: \"m6i.large\"",
            "Overrides:\n      - InstanceType: \"m5.large\"\n",
        ),
        (
            EKSCTL,
            "instanceType: \"m6i.large\"",
            "instancesDistribution:\n    instanceTypes: [\"m5.large\", \"m6i.large\"]",
        ),
        (BEANSTALK, "update-environment --environment-name shop", "\"m5.large,m6i.large\"}]' --region us-east-1"),
    ];
    for (tags, replaced, added) in cases {
        expect(&tagged(tags, &["d"]).fail(NOT_OFFERED), "done type-replaced", &[replaced]);
        let outcome = tagged(tags, &["a", "d"]).fail(NOT_OFFERED);
        expect(&outcome, "done type-replaced", &[added]);
        assert_eq!(outcome.fix_text().expect("a fix").contains("`terraform apply`"), tags.is_empty());
    }
}

#[test]
fn the_edit_of_the_opt_in_tag_is_for_the_owning_tool() {
    for (tags, edit) in [(KOPS, "cloudLabels"), (STACK, "PropagateAtLaunch"), (BEANSTALK, "update-tags-for-resource")] {
        let fixture = tagged(&[], &["d"]);
        fixture.group().tags = tags.iter().copied().collect();
        expect(&fixture.fail(NOT_OFFERED), "needs-person launch-tag-missing", &[edit]);
    }
}

#[test]
fn a_managed_node_groups_replacement_is_for_the_owning_tool_and_keeps_its_tags() {
    let cases: [(Pairs, &str); 3] = [
        (&[("team", "web")], "tags = {\n    \"team\" = \"web\"\n  }"),
        (EKSCTL, "instanceTypes: [\"m5.large\", \"m6i.large\"]"),
        (STACK, "InstanceTypes: [\"m5.large\", \"m6i.large\"]"),
    ];
    for (tags, edit) in cases {
        let fixture = tagged(&[("eks:nodegroup-name", "workers")], &["a", "d"]);
        fixture.cloud().nodegroup_tags = tags.iter().copied().collect();
        expect(&fixture.fail(NOT_OFFERED), "needs-person replace-nodegroup", &[edit]);
    }
}

#[test]
fn a_kops_control_plane_is_told_its_required_size_and_never_to_leave_its_zone() {
    let fixture = tagged(CONTROL_PLANE, &["a", "d"]);
    let outcome = fixture.fail(NOT_OFFERED);
    expect(&outcome, "done type-replaced", &["has min 0, max 9, and kops requires min 1, max 1"]);
    assert!(!outcome.fix_text().expect("a fix").contains("subnet"));

    let fixture = tagged(CONTROL_PLANE, &["a"]);
    expect(&explain(&fixture)[1], "needs-person control-plane-size", &["kops requires", "maxSize: 1"]);
    fixture.group().min = 1;
    fixture.group().max = 1;
    assert!(!only(explain(&fixture)).message.contains("kops requires"));
}
