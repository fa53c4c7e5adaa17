//! The recorded plan of tests/plans/modules, whose modules use the same patterns as the public ones.

use std::cmp::Reverse;

use serde_json::{Value, json};

use crate::{MODULES, Plan, assert_has, lines};

const SERVER: &str = "module.server.aws_instance.this[0]";
const STOP: &str = "aws_autoscaling_schedule.stop";
const REPLACED: &str = "aws_instance.replaced";

fn with_source() -> Plan {
    Plan::with_source(MODULES, "modules")
}

fn node_group(name: &str) -> String {
    format!("module.cluster.module.nodes[\"{name}\"].aws_eks_node_group.this")
}

#[test]
fn with_the_source_every_planted_fault_is_found_and_nothing_else() {
    let mut outcomes = with_source().outcomes();
    outcomes.sort_by_key(|it| (Reverse(it.status), it.resource.clone()));
    assert_eq!(
        Vec::from_iter(outcomes.iter().map(|it| format!("{} {} {}", it.status, it.reason.code, it.resource))),
        [
            "needs-person bad-tag aws_ebs_volume.misspelt",
            "needs-person misspelt-tag aws_ebs_volume.misspelt",
            "needs-person size-ignored aws_instance.local",
            "needs-person setting-ignored aws_instance.local",
            &format!("needs-person update-will-be-rejected {}", node_group("stopped")),
            &format!("needs-person size-ignored {SERVER}"),
            &format!("needs-person setting-ignored {SERVER}"),
            "skipped stop-without-start aws_autoscaling_schedule.stop",
            "skipped action-breaks-apply aws_autoscaling_schedule.stop",
            "skipped tag-removed aws_ebs_volume.kept",
            "skipped instance-replaced aws_instance.replaced",
            &format!("skipped desired-size-ignored {}", node_group("edited")),
        ]
    );
    assert!(!lines(&outcomes).contains("guess"));
}

#[test]
fn with_the_source_the_fixes_have_the_exact_values() {
    let findings = |address: &str| with_source().findings(address);
    assert_has(&findings("aws_instance.local"), " --size 20 --region us-east-1");
    assert_has(&findings("aws_instance.local"), r#""Ebs":{"DeleteOnTermination":false}"#);
    assert_has(&findings(SERVER), " --volume-type gp3 --iops 4000 --region us-east-1");
    assert_has(&findings(&node_group("stopped")), "scale study/stopped --min 1 --desired 2 --max 5");
    assert_has(&findings(&node_group("edited")), "scale study/edited --min 1 --desired 4 --max 5");
    assert_has(&findings(REPLACED), "adds /dev/sdg");
}

#[test]
fn without_the_source_a_dynamic_block_is_matched_by_its_device_name() {
    let mut plan = Plan::new(MODULES);
    assert_has(&plan.findings(SERVER), "asks for 20 GiB. That size is a guess: it is read from var.disks,");
    plan.0["variables"]["disks"]["value"] = json!({"xvdf": {"size": 8}, "sdg": {"size": 99}});
    assert_eq!(plan.findings(SERVER), "");
    plan.0["variables"]["disks"]["value"] =
        json!([{"device_name": "sdf", "size": 8}, {"device_name": "sdf", "size": 9}]);
    assert_has(&plan.findings(SERVER), "cannot-tell");
}

#[test]
fn without_the_source_a_desired_size_is_read_from_a_module_calls_constant() {
    let mut plan = Plan::new(MODULES);
    let call = &mut plan.0["configuration"]["root_module"]["module_calls"]["cluster"];
    call["expressions"]["groups"] =
        json!({"constant_value": {"stopped": {"desired_size": 3}, "edited": {"desired_size": 1}}});
    assert_has(&plan.findings(&node_group("stopped")), "--desired 3");
    assert_has(&plan.findings(&node_group("edited")), "terminates instances");
    assert_eq!(plan.findings(&node_group("default")), "");
}

#[test]
fn without_the_source_a_new_instances_own_cleanup_tag_covers_its_attachment() {
    let (mut plan, attachment) = (Plan::new(MODULES), r#"module.new_server.aws_volume_attachment.this["/dev/sdg"]"#);
    assert_eq!(plan.findings(attachment), "");
    let instance = &mut plan.change("module.new_server.aws_instance.this[0]")["after"];
    (instance["tags"], instance["tags_all"]) = (json!({}), json!({}));
    assert_has(&plan.findings(attachment), "outlives-instance");
}

#[test]
fn a_tag_with_the_live_size_does_not_settle_a_size_that_the_source_gives() {
    let mut plan = with_source();
    for tags in [json!({"remediator:size:sdf": "8"}), json!({"remediator:keep": "true"})] {
        plan.change(SERVER)["after"]["tags"] = tags;
        assert_has(&plan.findings(SERVER), "size-ignored");
    }
}

#[test]
fn iops_are_not_compared_for_a_type_that_does_not_use_them() {
    let mut plan = with_source();
    plan.0["variables"]["disks"]["value"] = json!([{"device_name": "/dev/sdf", "volume_type": "gp2", "iops": 1}]);
    let findings = plan.findings(SERVER);
    assert_has(&findings, "volume_type is gp2 in the code and gp3 in AWS.");
    assert!(!findings.contains("iops"));
}

#[test]
fn a_type_and_its_iops_are_offered_as_tags_unless_they_are_tagged_or_ebs_refuses_them() {
    let with = |iops: u32, tags: serde_json::Value| {
        let mut plan = with_source();
        let disk = json!({"device_name": "/dev/sdf", "volume_type": "io2", "iops": iops});
        plan.0["variables"]["disks"]["value"] = json!([disk]);
        plan.change(SERVER)["after"]["tags"] = tags;
        plan.findings(SERVER)
    };
    let (type_tag, iops_tag) = ("remediator:volume-type:sdf", "remediator:iops:sdf");
    assert_has(&with(500, json!({})), &format!("\"{type_tag}\" = \"io2\"\n\"{iops_tag}\" = \"500\""));
    assert_has(&with(500, json!({type_tag: "io2", iops_tag: "400"})), "in place of the device's type");
    assert_has(&with(500, json!({type_tag: "io2", iops_tag: "500"})), "sets it, because of the instance's tags.");
    assert_has(&with(500, json!({type_tag: "io3"})), "it must be one of gp3, gp2");
    assert!(!with(500, json!({"remediator:keep": ""})).contains(type_tag));
    let refused = with(90_000, json!({}));
    assert_has(&refused, "EBS refuses the values in the code: 8 GiB of io2 can have 100 to 8000 IOPS.");
    assert!(!refused.contains("modify-volume"));
}

#[test]
fn an_instance_that_is_replaced_for_another_reason_has_no_finding() {
    let mut plan = Plan::new(MODULES);
    let change = plan.change(REPLACED);
    (change["before"], change["after"]) = (change["after"].clone(), change["before"].clone());
    assert_has(&plan.findings(REPLACED), "removes /dev/sdg");
    plan.change(REPLACED)["replace_paths"] = json!([["ami"]]);
    assert!(!plan.findings(REPLACED).contains("instance-replaced"));
}

/// The plan with the stop action on an existing node group, and with a second action.
fn with_actions(stop: [i32; 3], other: Value) -> Plan {
    let mut plan = Plan::new(MODULES);
    let asg = plan.change(&node_group("default"))["after"]["resources"][0]["autoscaling_groups"][0]["name"].clone();
    let after = &mut plan.change(STOP)["after"];
    after["autoscaling_group_name"] = asg;
    [after["min_size"], after["desired_capacity"], after["max_size"]] = stop.map(Value::from);
    let mut second = json!({"actions": ["create"], "after": after});
    for (key, value) in other.as_object().expect("attributes") {
        second["after"][key] = value.clone();
    }
    let second = json!({"address": "aws_autoscaling_schedule.b", "mode": "managed", "type": "aws_autoscaling_schedule", "name": "b", "change": second});
    plan.0["resource_changes"].as_array_mut().expect("changes").push(second);
    plan
}

#[test]
fn only_a_recurring_start_of_the_same_group_answers_a_stop() {
    let has_warning = |other| with_actions([0, 0, 0], other).findings(STOP).contains("stop-without-start");
    assert!(!has_warning(json!({"desired_capacity": 2})));
    assert!(has_warning(json!({"desired_capacity": 2, "autoscaling_group_name": "other"})));
    assert!(has_warning(json!({"desired_capacity": 2, "recurrence": null})));
}

#[test]
fn an_action_breaks_an_apply_only_if_it_moves_the_desired_size_outside_the_bounds() {
    let findings = |sizes| with_actions(sizes, json!({"desired_capacity": 2})).findings(STOP);
    assert_has(&findings([-1, -1, 0]), "whose min_size is 1");
    assert_has(&findings([1, 9, 9]), "whose max_size is 5");
    assert_eq!(findings([0, 1, 9]), "");
    assert_eq!(findings([0, -1, -1]), "");
}
