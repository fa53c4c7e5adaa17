//! The recorded plan of tests/plans/edits.

use serde_json::{Value, json};

use crate::{EDITS, Plan, assert_has};

const GROWN: &str = "aws_eks_node_group.grown";
const LEAVES: &str = "aws_autoscaling_group.leaves";

fn plan() -> Plan {
    Plan::with_source(EDITS, "edits")
}

fn instance(name: &str) -> String {
    format!("aws_instance.edited[\"{name}\"]")
}

/// The findings of an instance whose live volume has another value.
fn with_live(name: &str, key: &str, value: Value) -> String {
    let mut plan = plan();
    plan.change(&instance(name))["after"]["ebs_block_device"][0][key] = value;
    plan.findings(&instance(name))
}

#[test]
fn every_ignored_edit_is_found_and_nothing_else() {
    let mut found = Vec::from_iter(plan().outcomes().iter().map(|it| format!("{} {}", it.resource, it.reason.code)));
    found.sort();
    assert_eq!(
        found,
        [
            "aws_autoscaling_group.leaves outlives-instance",
            "aws_eks_node_group.grown replacement-smaller",
            "aws_instance.added size-ignored",
            r#"aws_instance.edited["encrypted"] setting-ignored"#,
            r#"aws_instance.edited["flag"] outlives-instance"#,
            r#"aws_instance.edited["flag"] setting-ignored"#,
            r#"aws_instance.edited["memory"] size-ignored"#,
            r#"aws_instance.edited["removed"] setting-ignored"#,
            r#"aws_instance.edited["tagged"] setting-ignored"#,
        ]
    );
    assert_has(&plan().findings(&instance("memory")), "asks for 24 GiB");
    assert_has(&plan().findings(GROWN), "The desired size is 6 now, and will be 2");
}

#[test]
fn a_volume_that_something_else_explains_is_not_a_removed_block() {
    assert_eq!(with_live("removed", "snapshot_id", json!("snap-1")), "");
    let root = plan().change(&instance("removed"))["after"]["root_block_device"][0]["device_name"].clone();
    assert_eq!(with_live("removed", "device_name", root), "");
    assert_eq!(with_live("removed", "tags", json!({"remediator:cleanup": "with-instance"})), "");
    assert_eq!(with_live("removed", "tags", json!({"CSIVolumeName": "pvc-1"})), "");
    assert!(with_live("removed", "delete_on_termination", json!(false)).starts_with("outlives-instance"));
    assert!(Plan::new(EDITS).findings(&instance("removed")).starts_with("cannot-tell"));
}

#[test]
fn what_aws_or_another_tool_adds_to_a_volume_is_no_finding() {
    assert_eq!(with_live("same", "tags", json!({"team": "data", "backup": "daily"})), "");
    let mut plan = plan().edited("", "value.encrypted, null", "value.encrypted, false");
    plan.change(&instance("same"))["after"]["ebs_block_device"][0]["encrypted"] = json!(true);
    assert_eq!(plan.findings(&instance("same")), "");
}

#[test]
fn a_key_is_compared_only_by_its_arn() {
    let findings = |key: &str| {
        let mut plan = plan().edited("", "content {", &format!("content {{\nkms_key_id = \"arn:aws:kms:r:1:{key}\""));
        plan.change(&instance("same"))["after"]["ebs_block_device"][0]["kms_key_id"] = json!("arn:aws:kms:r:1:key/a");
        plan.findings(&instance("same"))
    };
    assert_eq!([findings("key/a"), findings("alias/b")], ["", ""]);
    assert_has(&findings("key/b"), "EC2 cannot change a volume's encryption");
}

#[test]
fn the_tag_that_deletes_a_volume_is_not_advised_against_a_decision() {
    assert_has(&plan().findings(&instance("flag")), "value       = \"with-instance\"");
    assert!(!with_live("flag", "tags", json!({"remediator:cleanup": "false"})).contains("with-instance"));
    let mut plan = plan();
    plan.change(&instance("flag"))["after"]["tags"] = json!({"remediator:keep": "true"});
    assert!(!plan.findings(&instance("flag")).contains("with-instance"));
}

#[test]
fn a_sensitive_or_unknown_tag_or_name_is_not_printed() {
    let hidden =
        plan().edited("", "\"web\"", "sensitive(\"web\")").edited("", "\"/dev/sdh\"", "sensitive(\"/dev/sdh\")");
    let findings = hidden.findings(&instance("tagged")) + &hidden.findings("aws_instance.added");
    assert!(findings.matches("(sensitive)").count() == 2 && !findings.contains("web") && !findings.contains("sdh"));
    let unknown = plan().edited("", "[\"/dev/sdh\"]", "[file(\"name\")]");
    assert_has(&unknown.findings("aws_instance.added"), "cannot-tell");
}

#[test]
fn a_cleanup_tag_that_reaches_the_volume_or_the_instance_settles_a_templates_volumes() {
    let with_group_tag = |propagates: bool| {
        let mut plan = plan();
        plan.change(LEAVES)["after"]["tag"] =
            json!([{"key": "remediator:cleanup", "value": "true", "propagate_at_launch": propagates}]);
        plan.findings(LEAVES)
    };
    assert_eq!(with_group_tag(true), "");
    assert_has(&with_group_tag(false), "aws_launch_template.keeps sets delete_on_termination = false for /dev/sdf");
    for (kind, is_settled) in [("volume", true), ("instance", true), ("network-interface", false)] {
        let mut plan = plan();
        plan.change("aws_launch_template.keeps")["after"]["tag_specifications"] =
            json!([{"resource_type": kind, "tags": {"remediator:cleanup": "false"}}]);
        assert_eq!(plan.findings(LEAVES).is_empty(), is_settled, "{kind}");
    }
}

#[test]
fn a_node_group_that_moves_to_another_address_is_compared_with_its_successor() {
    let findings = |old_action: &str, desired: u32| {
        let mut plan = plan();
        let changes = plan.0["resource_changes"].as_array_mut().expect("changes");
        let mut old = changes.iter().find(|it| it["address"] == GROWN).expect("the group").clone();
        (old["address"], old["change"]["after"]) = (json!("aws_eks_node_group.old"), Value::Null);
        old["change"]["actions"] = json!([old_action]);
        changes.push(old);
        let new = plan.change(GROWN);
        (new["actions"], new["before"]) = (json!(["create"]), Value::Null);
        new["after"]["scaling_config"][0]["desired_size"] = json!(desired);
        plan.findings(GROWN)
    };
    assert_has(&findings("delete", 5), "destroys aws_eks_node_group.old and creates aws_eks_node_group.grown");
    assert_eq!([findings("delete", 6), findings("forget", 5)], ["", ""]);
}
