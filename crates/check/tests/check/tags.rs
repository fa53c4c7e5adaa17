//! `remediator:` tags anywhere in a file.

use serde_json::{Value, json};

use crate::{KOPS, Plan, assert_has, check_yaml, lines};

/// A plan of resources with these types and values.
fn plan(changes: &[(&str, Value, Value)]) -> Plan {
    let change = |(n, (kind, before, after)): (usize, &(&str, Value, Value))| {
        let change = json!({"actions": ["update"], "before": before, "after": after});
        json!({"address": format!("{kind}.r{n}"), "mode": "managed", "type": kind, "name": format!("r{n}"), "change": change})
    };
    let changes = Vec::from_iter(changes.iter().enumerate().map(change));
    Plan::new(&json!({"format_version": "1.2", "resource_changes": changes}).to_string())
}

fn reasons(kind: &str, before: Value, after: Value) -> Vec<&'static str> {
    plan(&[(kind, before, after)]).outcomes().iter().map(|outcome| outcome.reason.code).collect()
}

#[test]
fn an_invalid_value_is_found_in_every_form_of_tags() {
    let tags = |key: &str, value: &str| json!({format!("remediator:{key}"): value});
    let pair = json!({"key": "remediator:launch", "value": "maybe"});
    for (kind, after) in [
        ("aws_eks_cluster", json!({"tags": tags("schedule", "Mon-Fri 25:00-19:00 UTC")})),
        ("aws_eks_cluster", json!({"tags": tags("capacity", "always")})),
        ("aws_eks_cluster", json!({"tags": tags("desired", "two")})),
        ("aws_instance", json!({"tags": tags("size:sdz", "large")})),
        ("aws_instance", json!({"tags": tags("cleanup", "with-instance")})),
        ("aws_instance", json!({"volume_tags": tags("cleanup", "never")})),
        (
            "aws_launch_template",
            json!({"tag_specifications": [{"resource_type": "volume", "tags": tags("cleanup", "x")}]}),
        ),
        ("aws_autoscaling_group_tag", json!({"tag": [pair]})),
        ("aws_ec2_tag", json!({"key": "remediator:types", "value": "large"})),
    ] {
        assert_eq!(reasons(kind, Value::Null, after.clone()), ["bad-tag"], "{after}");
    }
    assert!(reasons("aws_ebs_volume", Value::Null, json!({"tags": tags("cleanup", "with-instance")})).is_empty());
}

#[test]
fn a_fault_in_default_tags_is_reported_once() {
    let default = ("aws_vpc", Value::Null, json!({"tags_all": {"remediator:cleanpu": "true"}}));
    let outcomes = plan(&[default.clone(), default]).outcomes();
    assert_eq!(outcomes.len(), 1);
    assert_has(&outcomes[0].message, "default_tags");
}

#[test]
fn removing_keep_or_awake_until_is_a_warning_unless_the_resource_is_destroyed() {
    for key in ["remediator:keep", "remediator:awake-until"] {
        let tagged = json!({"tags": {key: "2027-01-01T00:00"}});
        assert_eq!(reasons("aws_eks_cluster", tagged.clone(), json!({"tags": {}})), ["tag-removed"]);
        assert_eq!(reasons("aws_ec2_tag", json!({"key": key, "value": ""}), Value::Null), ["tag-removed"]);
        assert!(reasons("aws_eks_cluster", tagged.clone(), tagged.clone()).is_empty());
        assert!(reasons("aws_eks_cluster", tagged.clone(), Value::Null).is_empty());

        let mut unknown = plan(&[("aws_eks_cluster", tagged, json!({}))]);
        unknown.change("aws_eks_cluster.r0")["after_unknown"] = json!({"tags": true});
        assert!(unknown.outcomes().is_empty());
    }
}

#[test]
fn the_cloud_labels_of_a_kops_group_are_checked() {
    let file = KOPS.replacen("spec:\n", "spec:\n  cloudLabels: {\"remediator:lanch\": repair}\n", 1);
    assert_has(&lines(&check_yaml(&file).outcomes), "misspelt-tag");
}
