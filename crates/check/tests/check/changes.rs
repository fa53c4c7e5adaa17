//! Which resources an edit of the source affects.

use remediator_check::{Baseline, TerraformPlan, VariableFile, unchanged_resources};

use crate::{EDITS, MODULES, Plan};

const INSTANCES: [&str; 3] = ["aws_instance.local", "aws_instance.conditional", "module.server.aws_instance.this[0]"];

fn original() -> Plan {
    Plan::with_source(MODULES, "modules")
}

fn changed<const N: usize>(
    old: &Plan,
    new: &Plan,
    variable_files: Vec<VariableFile>,
    addresses: [&str; N],
) -> [bool; N] {
    let (json, baseline) = (new.0.to_string(), Baseline { source: old.source(), variable_files });
    let unchanged = unchanged_resources(&TerraformPlan::parse(&json).expect("a plan"), &new.source(), &baseline);
    addresses.map(|address| !unchanged.contains(address))
}

#[test]
fn an_edit_reaches_the_resources_that_depend_on_it_and_no_others() {
    let block = "resource \"aws_instance\" \"local\" {";
    for (old, new, expected) in [
        (block, format!("# A comment.\n\n{block} # Another.\n"), [false, false, false]),
        (block, format!("{block}\nmonitoring = false"), [true, false, false]),
        (block, format!("# remediator:ignore\n{block}"), [true, false, false]),
        ("var.gib * 2", "var.gib * 3".to_owned(), [true, false, false]),
        ("= var.disks", "= reverse(var.disks)".to_owned(), [false, false, true]),
        ("\"./server\"", "\"./server/\"".to_owned(), [false, false, true]),
    ] {
        let edited = original().edited("", old, &new);
        assert_eq!(changed(&original(), &edited, vec![], INSTANCES), expected, "{new}");
        assert_eq!(changed(&edited, &original(), vec![], INSTANCES), expected, "{new}");
    }
}

#[test]
fn a_variable_file_affects_only_the_variables_that_it_changes() {
    for (old, new, expected) in [
        ("gib = 4\ndisks = []", "disks = []\n\ngib   = 10", [true, false, false]),
        ("", r#"{"disks": []}"#, [false, false, true]),
        ("gib = 4", "gib = (", [true, true, true]),
    ] {
        assert_eq!(
            changed(&original(), &original(), vec![VariableFile::compare(old, new)], INSTANCES),
            expected,
            "{new}"
        );
    }
}

#[test]
fn what_cannot_be_compared_counts_as_changed() {
    let unparsed = || original().edited("", "var.gib * 2", "var.gib ** 2");
    assert_eq!(changed(&unparsed(), &unparsed(), vec![], INSTANCES), [true, false, false]);
    assert_eq!(changed(&Plan::new(MODULES), &original(), vec![], INSTANCES), [true; 3]);
}

#[test]
fn a_group_is_changed_if_the_plan_changes_its_launch_template() {
    let (mut plan, group) = (Plan::with_source(EDITS, "edits"), ["aws_autoscaling_group.leaves"]);
    assert_eq!(changed(&plan, &plan, vec![], group), [false]);
    plan.change("aws_launch_template.keeps")["actions"] = serde_json::json!(["update"]);
    assert_eq!(changed(&plan, &plan, vec![], group), [true]);
}
