//! Each check without the source, on edited copies of the recorded plans.

use remediator_check::Options;
use serde_json::{Value, json};

use crate::{EXPRESSIONS, FIRST_APPLY, INCIDENTS, Plan, all_outcomes, assert_has, lines};

const WORKERS: &str = "aws_eks_node_group.workers";
const SERVER: &str = "module.platform.module.server.aws_instance.this";
const LOGGER: &str = "module.platform.aws_instance.logger";
const ATTACHMENT: &str = "aws_volume_attachment.logs";

fn resized(live: [u32; 3], planned: [u32; 3], configured: Value) -> String {
    let mut plan = Plan::new(INCIDENTS);
    for (side, [min, desired, max]) in [("before", live), ("after", planned)] {
        plan.change(WORKERS)[side]["scaling_config"] =
            json!([{"min_size": min, "desired_size": desired, "max_size": max}]);
    }
    plan.expressions(WORKERS)["scaling_config"][0]["desired_size"] = configured;
    plan.findings(WORKERS)
}

fn constant(value: u32) -> Value {
    json!({"constant_value": value})
}

#[test]
fn sizes_in_order_or_not_sent_are_no_finding() {
    assert_eq!(resized([1, 2, 3], [2, 2, 5], constant(2)), "");
    assert_eq!(resized([0, 0, 0], [0, 0, 0], constant(2)), "");
}

#[test]
fn a_configured_size_outside_the_new_bounds_is_replaced_by_the_nearest() {
    let said = resized([1, 1, 1], [2, 1, 2], constant(1));
    assert_has(&said, "--min 2 --desired 2 --max 2");
    assert_has(&said, "Unless ignore_changes covers desired_size, set it to 2");
}

#[test]
fn a_repair_terminates_the_fewest_nodes_and_says_so() {
    for configured in [json!({"references": ["local.n"]}), constant(2)] {
        let said = resized([1, 6, 8], [1, 6, 4], configured);
        assert_has(&said, "Set min 1, desired 4, max 4 first");
        assert_has(&said, "This terminates nodes");
    }
}

#[test]
fn a_desired_size_names_its_variable() {
    let said = resized([0, 0, 0], [1, 0, 30], json!({"references": ["var.data_gib"]}));
    assert_has(&said, "min 1, desired 20, max 30");
    assert_has(&said, "read from var.data_gib");
}

#[test]
fn sizes_that_no_earlier_update_can_repair_need_an_edit() {
    for planned in [[3, 1, 2], [0, 1, 0], [3, 2, 5]] {
        assert_has(&resized([1, 1, 3], planned, constant(2)), "| Edit scaling_config");
    }
}

#[test]
fn an_unknown_size_is_cannot_tell() {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(WORKERS)["after"]["scaling_config"][0]["min_size"] = Value::Null;
    assert_has(&plan.findings(WORKERS), "cannot-tell");
}

fn server_with(tag: &str) -> Plan {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(SERVER)["after"]["tags_all"] = json!({"remediator:size:sdf": tag});
    plan
}

#[test]
fn a_size_tag_counts_only_if_it_is_large_enough_and_can_be_read() {
    assert_has(&server_with("20 GB").findings(SERVER), "size-tagged");
    assert_has(
        &server_with("16").findings(SERVER),
        r#"Raise the instance's tag, and the volumes function grows the volume: "remediator:size:sdf" = "20""#,
    );
    assert_has(&server_with("large").findings(SERVER), "bad-tag");
}

#[test]
fn a_tag_explains_a_volume_that_is_larger_than_its_variable() {
    let mut plan = Plan::new(EXPRESSIONS);
    plan.change("aws_instance.doubled")["after"]["tags"] = json!({"remediator:size:sdf": "16"});
    assert_eq!(plan.findings("aws_instance.doubled"), "");
}

#[test]
fn an_instance_that_is_replaced_gets_its_size() {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(SERVER)["actions"] = json!(["delete", "create"]);
    assert_eq!(plan.findings(SERVER), "");
}

#[test]
fn a_modules_default_is_read_where_its_caller_gives_nothing() {
    let mut plan = Plan::new(INCIDENTS);
    let call = &mut plan.0["configuration"]["root_module"]["module_calls"]["platform"];
    call["expressions"].as_object_mut().expect("arguments").remove("disk");
    call["module"]["variables"]["disk"]["default"] = json!(50);
    assert_has(
        &plan.findings(SERVER),
        "asks for 50 GiB. That size is a guess: it is read from var.disk of module.platform,",
    );
}

#[test]
fn two_references_or_a_data_source_are_cannot_tell() {
    for (references, why) in [
        (json!(["var.data_gib", "var.ami"]), "computed from var.data_gib and var.ami"),
        (json!(["data.x.y.size", "data.x.y"]), "comes from data.x.y"),
        (json!(["var.server_tags"]), "var.server_tags, which is not a whole number"),
    ] {
        let mut plan = Plan::new(INCIDENTS);
        plan.0["configuration"]["root_module"]["module_calls"]["platform"]["expressions"]["disk"] =
            json!({"references": references});
        assert_has(&plan.findings(SERVER), "cannot-tell");
        assert_has(&plan.findings(SERVER), why);
    }
}

#[test]
fn a_variable_that_is_sensitive_in_any_module_on_the_way_hides_the_size() {
    let mut plan = Plan::new(INCIDENTS);
    plan.0["configuration"]["root_module"]["module_calls"]["platform"]["module"]["variables"]["disk"]["sensitive"] =
        json!(true);
    assert_has(&plan.findings(SERVER), "size-ignored");
    assert!(!plan.findings(SERVER).contains("20"));
}

#[test]
fn a_cleanup_keep_or_owner_tag_removes_the_orphan_warning() {
    for fixture in [INCIDENTS, FIRST_APPLY] {
        for (address, key, value) in [
            ("aws_ebs_volume.logs", "remediator:cleanup", "with-instance"),
            ("aws_ebs_volume.logs", "Remediator:Cleanup", "false"),
            ("aws_ebs_volume.logs", "kubernetes.io/cluster/a", "owned"),
            (LOGGER, "remediator:cleanup", "yes"),
            (LOGGER, "remediator:keep", ""),
        ] {
            let mut plan = Plan::new(fixture);
            plan.change(address)["after"]["tags"] = json!({key: value});
            assert_eq!(plan.findings(ATTACHMENT), "", "{key} on {address}");
        }
    }
}

#[test]
fn an_instances_volume_tags_count_as_those_of_its_volumes() {
    let (mut plan, instance) = (Plan::new(EXPRESSIONS), "aws_instance.outliving");
    plan.change(instance)["after_unknown"]["volume_tags"] = json!(true);
    assert_has(&plan.findings(instance), "cannot-tell");
    plan.change(instance)["after_unknown"] = json!({});
    plan.change(instance)["after"]["volume_tags"] = json!({"remediator:cleanup": "true"});
    assert_eq!(plan.findings(instance), "");
}

#[test]
fn a_volume_outside_the_plan_or_with_unknown_tags_is_cannot_tell() {
    let mut plan = Plan::new(INCIDENTS);
    plan.change(ATTACHMENT)["after"]["volume_id"] = json!("vol-elsewhere");
    assert_has(&plan.findings(ATTACHMENT), "cannot-tell");
    let mut plan = Plan::new(FIRST_APPLY);
    plan.change("aws_ebs_volume.logs")["after_unknown"]["tags"] = json!(true);
    assert_has(&plan.findings(ATTACHMENT), "cannot-tell");
}

#[test]
fn a_destroyed_resource_has_no_finding() {
    let mut plan = Plan::new(INCIDENTS);
    for address in [WORKERS, SERVER, ATTACHMENT] {
        let change = plan.change(address);
        (change["actions"], change["after"]) = (json!(["delete"]), Value::Null);
        assert_eq!(plan.findings(address), "");
    }
}

/// Sets the desired size in the state, and makes the one in the code unknown.
fn with_recorded_desired(desired: u32) -> Plan {
    let mut plan = Plan::new(INCIDENTS);
    plan.expressions(WORKERS)["scaling_config"][0]["desired_size"] = json!({"references": ["local.n"]});
    let change = json!({"before": {"scaling_config": [{"desired_size": desired}]}});
    plan.0["resource_drift"] = json!([{"address": WORKERS, "change": change}]);
    plan
}

#[test]
fn an_unknown_desired_size_comes_from_the_state_if_that_fits() {
    assert_has(&with_recorded_desired(3).findings(WORKERS), "--min 1 --desired 3 --max 3 --region us-east-1");
    let nearest = with_recorded_desired(9).findings(WORKERS);
    assert_has(&nearest, "--min 1 --desired 1 --max 3");
    assert_has(&nearest, "add --desired N");
}

#[test]
fn the_desired_option_sets_the_size_of_the_repair_within_the_bounds() {
    let plan = with_recorded_desired(9);
    let check = |desired| plan.check(Options { desired: Some(desired), table: Some("ops"), region: None });
    let printed = lines(&all_outcomes(check(3).expect("findings")));
    assert_has(&printed, "remediator scale study/workers --min 1 --desired 3 --max 3 --table ops --region us-east-1");
    let refusal = check(4).err().expect("a refusal").to_string();
    assert_eq!(refusal, "--desired is outside the planned min_size and max_size of aws_eks_node_group.workers");
}

#[test]
fn a_guessed_size_says_so_and_its_fix_starts_with_steps_that_change_no_volume() {
    let finding = Plan::new(INCIDENTS).findings(SERVER);
    assert_has(&finding, "That size is a guess");
    let position = |text| finding.find(text).expect(text);
    assert!(position("--source") < position(r#"= "8""#) && position(r#"= "8""#) < position(r#"= "20""#));
    assert!(position("Only if") < position("aws ec2 modify-volume --volume-id vol-"));
}

#[test]
fn a_tag_with_the_live_size_or_keep_settles_a_guess() {
    assert_eq!(server_with("8").findings(SERVER), "");
    let mut plan = Plan::new(INCIDENTS);
    plan.change(SERVER)["after"]["tags"] = json!({"remediator:keep": "true"});
    assert_eq!(plan.findings(SERVER), "");
}
