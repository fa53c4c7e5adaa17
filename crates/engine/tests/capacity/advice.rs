//! Misspelt tags, and fixes that are safe to follow word for word.

use remediator_engine::{Caller, capacity};
use serde_json::json;

use crate::aws::CLUSTER;
use crate::fixture::{Fixture, GROUP, OFFICE, REPAIR, WOKEN, scale_action, statuses};

const KOPS: [(&str, &str); 2] = [("kops.k8s.io/instancegroup", "control-plane-a"), ("KubernetesCluster", "k.example")];

fn explain(fixture: &mut Fixture, name: &str) -> String {
    assert!(fixture.command(Caller::DryRun, async |ctx| capacity::explain(ctx, name).await));
    statuses(&fixture.outcomes)
}

#[test]
fn a_misspelling_of_keep_blocks_every_change_except_a_wake() {
    for key in ["remediator:kep", "remediator-keep"] {
        let mut fixture = Fixture::asleep();
        fixture.cloud().cluster_tags.insert(key.into(), "true".into());
        assert_eq!(fixture.rejected("1/0/4"), "skipped kept, needs-person misspelt-tag");
        assert_eq!(fixture.sweep_at("Tue 09:00"), format!("{WOKEN}, needs-person misspelt-tag"));
        assert_eq!(fixture.sweep_at("Tue 19:00"), "needs-person misspelt-tag");
        assert_eq!((fixture.live().as_str(), fixture.notices_with(key)), ("2/3/4", 1));
    }
}

#[test]
fn explain_names_a_misspelt_key_on_the_cluster() {
    let mut fixture = Fixture::nodegroup("1/1/1", &[]);
    fixture.cloud().cluster_tags.insert("remediator:shedule".into(), OFFICE.1.into());
    assert_eq!(explain(&mut fixture, "prod/workers"), "needs-person misspelt-tag, skipped not-opted-in");
    assert!(fixture.outcomes[0].resource.ends_with("cluster/prod"));
}

#[test]
fn a_fix_names_one_place_for_a_tag_and_never_reaches_another_group_with_a_schedule() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[]);
    let scan = |fixture: &mut Fixture| {
        fixture.command(Caller::DryRun, async |ctx| capacity::scan(ctx, &mut Vec::new()).await);
        fixture.assert_output("\"remediator:schedule\" = ");
        ["aws_eks_cluster \"prod\"", "aws_eks_node_group \"workers\""].map(|place| fixture.output().contains(place))
    };
    assert_eq!(scan(&mut fixture), [true, false]);
    let other = Fixture::nodegroup("3/12/30", &[]).group().clone();
    fixture.cloud().groups.insert("db".to_owned(), other);
    assert_eq!(scan(&mut fixture), [false, true]);

    let mut fixture = Fixture::nodegroup("0/0/4", &[OFFICE]);
    fixture.sweep();
    fixture.assert_output("tags of the aws_eks_node_group \"workers\":\n\"remediator:desired\" = \"1\"");
}

#[test]
fn a_fix_edits_the_tool_that_owns_the_group() {
    for (tag, edit) in [
        (("kops.k8s.io/instancegroup", "nodes"), "kops edit ig nodes"),
        (("aws:cloudformation:stack-name", "web"), "CloudFormation stack \"web\""),
        (("team", "web"), "aws_autoscaling_group \"workers\""),
    ] {
        let mut fixture = Fixture::asg("1/1/1", &[tag]);
        explain(&mut fixture, GROUP);
        fixture.assert_output(edit);
        fixture.assert_output("DAYS HH:MM-HH:MM ZONE");
    }
}

#[test]
fn a_kops_control_plane_gets_no_schedule_advice_and_no_edit_that_could_revert_a_launch_repair() {
    let mut fixture = Fixture::asg("1/1/1", &KOPS);
    assert_eq!(explain(&mut fixture, GROUP), "skipped not-opted-in");
    assert!(!fixture.output().contains("schedule"));
    fixture.resize("0/0/0");
    assert_eq!(fixture.sweep(), "");
}

#[test]
fn the_example_for_a_bad_schedule_keeps_the_users_hours() {
    let mut fixture = Fixture::asg("1/1/1", &[(OFFICE.0, "Mon-Sat 07:00-23:00 CET")]);
    assert_eq!(fixture.sweep(), "needs-person bad-tag");
    fixture.assert_output("\"Mon-Sat 07:00-23:00 Europe/Berlin\"");
}

#[test]
fn a_name_that_is_too_long_is_refused_before_any_call() {
    for field in ["cluster", "nodegroup"] {
        let (mut fixture, mut action) = (Fixture::nodegroup("1/1/1", &[REPAIR]), scale_action("2/-/-"));
        action[field] = json!(CLUSTER.repeat(50_000));
        assert_eq!((fixture.invoke(&action).as_str(), fixture.aws.calls.take().len()), ("failed malformed-event", 0));
        fixture.assert_output(&format!("$.{field}"));
    }
}
