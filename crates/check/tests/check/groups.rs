//! What `check` asks AWS about a group. The edits are those that the provider plans for an existing group.

use remediator_check::{Group, Options, Placement};
use remediator_core::launches::LaunchTemplateData;
use serde_json::{Value, json};

use crate::{
    EKSCTL, FIRST_APPLY, INCIDENTS, KOPS, MODULES, PLACEMENT, Plan, all_outcomes, assert_has, check_yaml, lines,
};

const MASTERS: &str = "aws_autoscaling_group.masters";
const TEMPLATE: &str = "aws_launch_template.masters";
const WORKERS: &str = "aws_eks_node_group.workers";

fn groups(plan: &Plan) -> Vec<Group> {
    plan.check(Options::default()).expect("findings").groups
}

fn group(plan: &Plan, address: &str) -> Group {
    groups(plan).into_iter().find(|group| group.address == address).expect("a group to check")
}

/// The masters' template id comes from a local, and is known only after the apply.
fn with_unknown_template_id() -> Plan {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(MASTERS)["after"]["launch_template"][0]["id"] = Value::Null;
    plan.change(MASTERS)["after_unknown"] = json!({"launch_template": [{"id": true}]});
    plan.expressions(MASTERS)["launch_template"][0]["id"] = json!({"references": ["local.template"]});
    plan
}

#[test]
fn a_group_that_moves_to_new_subnets_is_not_checked_in_its_old_zones() {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(MASTERS)["after"]["vpc_zone_identifier"] = Value::Null;
    plan.change(MASTERS)["after_unknown"] = json!({"vpc_zone_identifier": true});
    assert_has(&plan.findings(MASTERS), "its subnets are known only after the apply");
}

#[test]
fn a_group_that_moves_to_other_zones_is_not_checked_in_its_old_subnets() {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(MASTERS)["after"]["availability_zones"] = json!(["us-east-1f"]);
    let masters = group(&plan, MASTERS);
    assert_eq!((masters.zones, masters.subnets), (vec!["us-east-1f".to_owned()], vec![]));
}

#[test]
fn a_group_that_names_another_template_is_checked_by_that_name() {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(MASTERS)["after"]["launch_template"] = json!([{"id": "unknown", "name": "other"}]);
    plan.expressions(MASTERS)["launch_template"] = json!([{"name": {"constant_value": "other"}}]);
    let template = group(&plan, MASTERS).template.expect("one to read from AWS");
    assert_eq!((template.id, template.name.as_deref()), (None, Some("other")));
}

#[test]
fn a_group_that_takes_another_template_id_is_not_checked_by_its_old_name() {
    assert_has(&with_unknown_template_id().findings(MASTERS), "its launch template cannot be found in the plan");

    let mut plan = Plan::new(INCIDENTS);
    plan.change(MASTERS)["after"]["launch_template"][0]["id"] = json!("lt-other");
    assert_eq!(group(&plan, MASTERS).template.and_then(|template| template.id).as_deref(), Some("lt-other"));
}

#[test]
fn a_template_that_is_replaced_under_its_name_is_still_found() {
    for mut plan in [with_unknown_template_id(), Plan::new(INCIDENTS)] {
        let template = plan.change(TEMPLATE);
        (template["actions"], template["after"]["id"]) = (json!(["delete", "create"]), Value::Null);
        assert_eq!(group(&plan, MASTERS).types, ["m3.medium"]);
    }
}

#[test]
fn a_node_group_launches_the_default_type_unless_its_template_names_one() {
    let mut plan = Plan::new(FIRST_APPLY);
    plan.change(WORKERS)["after"]["instance_types"] = Value::Null;
    plan.change(WORKERS)["after"]["launch_template"] = json!([{"id": "lt-other", "version": "1"}]);
    let workers = group(&plan, WORKERS);
    assert_eq!(workers.launched(&LaunchTemplateData::default()), ["t3.medium".into()]);
    let typed = LaunchTemplateData { instance_type: Some("m5.large".into()), ..LaunchTemplateData::default() };
    assert_eq!(workers.launched(&typed), ["m5.large".into()]);
}

/// The types, then the zones and subnets, of each group in a file.
fn placements(groups: Vec<Group>) -> Vec<String> {
    let describe = |group: Group| {
        let types = Vec::from_iter(group.launched(&group.template_data).iter().map(ToString::to_string));
        format!(
            "{}: {} in {}",
            group.address,
            types.join(" "),
            [group.zones, group.zone_ids, group.subnets].concat().join(" ")
        )
    };
    groups.into_iter().map(describe).collect()
}

#[test]
fn an_eksctl_group_uses_its_own_zones_or_else_the_clusters_subnets() {
    let findings = check_yaml(EKSCTL);
    assert!(findings.groups.iter().all(|group| group.region.as_deref() == Some("us-east-1")));
    assert_eq!(
        placements(findings.groups),
        [
            "nodeGroups/old: m3.medium in us-east-1a us-east-1d",
            "nodeGroups/spot: m4.large m5.large in us-east-1b",
            "managedNodeGroups/default: m5.large in us-east-1a us-east-1b",
            "managedNodeGroups/pinned: m5.large c5.large in us-east-1b",
        ]
    );
    assert_has(
        &lines(&all_outcomes(check_yaml("kind: ClusterConfig\nnodeGroups: [{name: a}]"))),
        "names no zones or subnets",
    );
}

#[test]
fn an_eksctl_group_in_a_local_zone_is_not_checked_in_the_clusters_zones() {
    let file =
        "kind: ClusterConfig\navailabilityZones: [us-west-2a]\nnodeGroups: [{name: a, localZones: [us-west-2-lax-1a]}]";
    assert_eq!(placements(check_yaml(file).groups), ["nodeGroups/a: m5.large in us-west-2-lax-1a"]);
}

#[test]
fn an_instance_gets_its_zone_from_an_interface_a_template_or_a_zone_id() {
    let plan = Plan::with_source(PLACEMENT, "placement");
    let subnet = |name: &str| plan.0["variables"][name]["value"].as_str().expect("an id").to_owned();
    for (address, place) in [
        (r#"aws_instance.primary["known"]"#, subnet("subnet_d")),
        (r#"aws_instance.primary["new"]"#, "use1-az4".to_owned()),
        ("aws_instance.template_subnet", subnet("subnet_d")),
        ("aws_instance.template_zone", "us-east-1d".to_owned()),
        ("aws_instance.own_subnet", subnet("subnet_b")),
        ("aws_spot_instance_request.this", "use1-az4".to_owned()),
    ] {
        assert_eq!(placements(vec![group(&plan, address)]), [format!("{address}: m3.medium in {place}")]);
    }
    assert!(group(&plan, r#"aws_instance.anywhere["m5.lrage"]"#).placement == Placement::ChosenByEc2);
}

#[test]
fn only_a_new_or_retyped_instance_is_checked() {
    let is_checked = |plan: &Plan, address: &str| groups(plan).iter().any(|group| group.address == address);
    let (mut plan, logger) = (Plan::new(INCIDENTS), "module.platform.aws_instance.logger");
    assert!(!is_checked(&plan, logger));
    plan.change(logger)["after"]["instance_type"] = json!("m3.medium");
    assert_eq!(placements(vec![group(&plan, logger)]), [format!("{logger}: m3.medium in us-east-1a")]);
    assert!(is_checked(&Plan::new(FIRST_APPLY), logger));
    assert!(is_checked(&Plan::new(MODULES), "aws_instance.replaced"));
}

#[test]
fn without_the_source_new_subnets_and_templates_are_followed_through_modules() {
    let plan = Plan::new(MODULES);
    for (address, zones) in [
        ("module.pool.aws_autoscaling_group.this", "us-east-1a us-east-1b us-east-1d"),
        ("module.per_zone[1].aws_autoscaling_group.this", "us-east-1b"),
        ("module.new_server.aws_instance.this[0]", "us-east-1d"),
        (r#"module.new_cluster.module.nodes["old"].aws_eks_node_group.this"#, "us-east-1a us-east-1b us-east-1d"),
    ] {
        let group = group(&plan, address);
        assert!(group.guess().is_some(), "{address}");
        assert_eq!(placements(vec![group]), [format!("{address}: m3.medium in {zones}")]);
    }
}

#[test]
fn a_group_that_kops_generated_gets_the_edit_for_kops() {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(MASTERS)["after"]["tag"] = json!([{"key": "kops.k8s.io/instancegroup", "value": "nodes"}]);
    assert_has(&group(&plan, MASTERS).edit(&["c4.large".into()]), "kops edit ig nodes");
}

#[test]
fn several_types_are_never_printed_as_the_type_of_one_template() {
    let edit = group(&Plan::new(INCIDENTS), MASTERS).edit(&["m3.medium".into(), "c4.large".into()]);
    assert_has(&edit, "mixed_instances_policy");
    assert_eq!(edit.matches("override {").count(), 2);
}

#[test]
fn a_kops_control_plane_is_told_its_required_size_and_never_to_leave_its_zone() {
    let advice = |file: &str| {
        let groups = check_yaml(file).groups;
        Vec::from_iter(groups.iter().map(|group| group.other_advice(&["us-east-1d".into()]).unwrap_or_default()))
    };
    assert_eq!(advice(KOPS)[0], "");
    assert_has(&advice(KOPS)[1], "remove the subnets in us-east-1d");
    assert_has(&advice(&KOPS.replace("maxSize: 1", "maxSize: 3"))[0], "kops requires min 1, max 1");
}
