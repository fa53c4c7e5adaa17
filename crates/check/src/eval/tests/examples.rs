use std::rc::Rc;

use serde_json::json;

use crate::eval::value::Data;
use crate::eval::{Config, EvalError, Value};
use crate::source::{ModuleSource, Source, SourceFile};
use crate::tfplan::TerraformPlan;

const DECLARATIONS: &str = r#"
variable "replicas" { type = number }
variable "secret" { sensitive = true }
variable "zones" { type = set(string) }
variable "groups" {
  type = map(object({ size = optional(number, 5), disks = optional(list(object({ gib = optional(number, 6) })), [{}]) }))
}
variable "unset" {
  default  = 7
  nullable = false
}
locals {
  sizes = { small = 8, large = 20 }
  ids   = aws_subnet.new[*].id
}
"#;

/// Evaluates an argument of `aws_instance.a[1]`, in a plan that creates three subnets.
fn evaluate(expression: &str, locals: &str) -> Result<Value, EvalError> {
    let change = |kind: &str, name: &str, index: u32| {
        let change = json!({"actions": ["create"], "after": {"size": index}, "after_unknown": {"id": true, "resources": true, "cidrs": true}});
        json!({"address": "a", "mode": "managed", "type": kind, "name": name, "index": index, "change": change})
    };
    let data = |kind: &str, name: &str, values, marks| json!({"mode": "data", "type": kind, "name": name, "values": values, "sensitive_values": marks});
    let mut deferred = change("aws_ami", "later", 0);
    (deferred["mode"], deferred["index"]) = (json!("data"), json!(null));
    let subnets = [0, 1, 2].map(|index| change("aws_subnet", "new", index));
    let plan = json!({
        "format_version": "1.2",
        "resource_changes": [subnets[0], subnets[1], subnets[2], change("aws_instance", "a", 1), deferred],
        "configuration": {"root_module": {"resources": [{"address": "aws_subnet.none", "count_expression": {}}]}},
        "prior_state": {"values": {"root_module": {"resources": [
            data("aws_ami", "node", json!({"size": 8, "sizes": [1, 2], "key": 3}), json!({"key": true})),
            data("aws_ami", "later", json!({"id": "old"}), json!({})),
            data("aws_ssm_parameter", "token", json!({"value": "4"}), json!({})),
        ]}}},
        "variables": {
            "replicas": {"value": "50"},
            "secret": {"value": 3},
            "zones": {"value": ["b", "a", "b"]},
            "groups": {"value": {"a": {}, "b": {"size": "9"}}},
            "unset": {"value": null},
        },
    })
    .to_string();
    let text =
        format!("{DECLARATIONS}locals {{\n{locals}\n}}\nresource \"aws_instance\" \"a\" {{\n  x = {expression}\n}}\n");
    let module = ModuleSource::parse(&[SourceFile { path: "main.tf".to_owned(), text }]).expect("within the limits");
    assert_eq!(module.unparsed, [], "{expression}");
    let (plan, mut source) = (TerraformPlan::parse(&plan).expect("a plan"), Source::default());
    source.insert("", Rc::new(module), false);
    let config = Config::new(&plan, &source);
    let value = config.argument(&plan.all()[3], &["x"]);
    config.error().cloned().map_or(Ok(value), Err)
}

fn value(expression: &str) -> Value {
    evaluate(expression, "").expect("within the limits")
}

#[test]
fn variables_follow_their_type_constraints_and_defaults() {
    for (expression, expected) in [
        ("var.replicas == 50 ? 8 : 4", 8),
        ("var.groups.a.size + var.groups.b.size", 14),
        ("var.groups.a.disks[0].gib", 6),
        ("length(var.zones)", 2),
        ("tolist(var.zones)[0] == \"a\" ? 1 : 0", 1),
        ("var.unset", 7),
        ("data.aws_ami.node.size * data.aws_ami.node.sizes[1]", 16),
        ("(true ? 3 : file(\"x\")) + 1", 4),
        ("values(local.sizes)[count.index]", 8),
        ("try(aws_subnet.none[0].size, aws_subnet.new[2].size)", 2),
        ("{ a = 3, b = 3 }[terraform.workspace]", 3),
        ("{ a = 4, b = file(\"x\") }.a", 4),
        ("false && file(\"x\") ? 1 : 2", 2),
    ] {
        assert_eq!(value(expression).to_whole_number(), Some(expected), "{expression}");
    }
}

#[test]
fn the_ids_of_new_resources_keep_their_identity_through_functions() {
    for (expression, expected) in [
        ("slice(local.ids, 0, 2)", &[0, 1][..]),
        ("[element(local.ids, count.index + 3)]", &[1]),
        ("coalesce(null, sort(compact(local.ids)))", &[0, 1, 2]),
        ("[for subnet in aws_subnet.new : subnet.id if subnet.size != 1]", &[0, 2]),
        ("try(flatten(aws_subnet.new[1].resources[*].groups[*].name), [])", &[1]),
        ("flatten([[], aws_subnet.new.*.id[2]])", &[2]),
    ] {
        let items = value(expression).items().expect(expression);
        assert!(
            items.into_iter().map(|item| item.data).eq(expected.iter().map(|it| Data::Computed(*it))),
            "{expression}"
        );
    }
}

#[test]
fn anything_unsupported_is_unknown_and_never_a_default() {
    for expression in [
        "tonumber(file(\"size\"))",
        "data.aws_ssm_parameter.size.value",
        "try(data.aws_ssm_parameter.size.value, 8)",
        "try([file(\"x\"), 1], [2, 3])[1]",
        "coalesce(file(\"x\"), 8)",
        "lookup(local.sizes, terraform.workspace, 8)",
        "local.sizes[terraform.workspace]",
        "try({ prod = 20 }[terraform.workspace], 8)",
        "merge({ a = 1 }, jsondecode(file(\"x\"))).a",
        "file(\"x\") == \"\" ? 1 : 2",
        "(true ? 1 : file(\"x\")) == 1",
        "try([file(\"x\"), 1][1], 2)",
        "data.aws_ami.later.id",
        "try(data.aws_ami.node.sizes[0], 1)",
        "sort(local.ids)[0]",
        "length(toset(local.ids))",
        "flatten([aws_subnet.new[0].cidrs, 1])[1]",
        "local.missing",
        "1e300",
        "replace(\"a\", \"/a/\", \"$${<a>}\")",
        "yamldecode(\"a: no\").a",
        "1 / 0",
        "provider::x::max(1, 2)",
    ] {
        assert!(matches!(value(expression).data, Data::Unknown(_)), "{expression}: {:?}", value(expression));
    }
}

#[test]
fn a_value_is_sensitive_if_and_only_if_it_depends_on_a_sensitive_one() {
    for expression in [
        "var.secret * 2",
        "var.secret > 2 ? 8 : 4",
        "[1, 2, 3, 4][var.secret]",
        "max([var.secret, 1]...)",
        "length([for n in [1, 5] : n if n > var.secret])",
        "length(range(var.secret))",
        "try([1][var.secret], 8)",
        "tolist(toset([2, var.secret]))[0]",
        "length(compact([var.secret]))",
        "\"1${var.secret}\"",
        "nonsensitive(sensitive(1))",
        "data.aws_ami.node.key",
        "data.aws_ssm_parameter.token.value",
        "format(\"%d\", var.secret)",
        "formatlist(\"%s\", [var.secret])[0]",
        "join(\"\", [1, var.secret])",
        "jsondecode(jsonencode({ a = var.secret })).a",
        "yamldecode(\"a: ${var.secret}\").a",
        "csvdecode(\"a\\n${var.secret}\")[0].a",
        "base64decode(base64encode(var.secret))",
        "regex(\"[0-9]\", var.secret)",
        "replace(\"1\", \"1\", var.secret)",
        "split(\",\", var.secret)[0]",
        "length(setsubtract([3], [var.secret]))",
        "setproduct([1], [var.secret])[0][1]",
        "index([1, var.secret], 3)",
        "lookup({ 3 = 1 }, var.secret, 2)",
        "length(flatten([range(var.secret - 3)]))",
        "try(regex(\"x\", var.secret), 1)",
        "try(1 / (var.secret > 2 ? \"x\" : 1), 1)",
        "try([for n in [1] : n.a if var.secret > 2], 1)",
        "try({ (var.secret) = 1 }.a, 1)",
        "try({ for n in [1] : n.a => n if var.secret > 2 }, 1)",
        "\"%{ if var.secret > 2 }1%{ endif }\"",
        "trimspace(<<-E\n  ${var.secret}\n  E\n)",
    ] {
        assert!(value(expression).marks.sensitive && value(expression).to_whole_number().is_some(), "{expression}");
    }
    assert!(!value("merge({ a = var.secret }, { b = 1 }).b").marks.sensitive);
}

#[test]
fn a_cycle_a_long_chain_and_exponential_growth_are_refused() {
    let chain = |length: usize, next: &str| {
        let local = |n: usize| format!("l{n} = {}\n", next.replace('@', &format!("local.l{}", n + 1)));
        evaluate("local.l0", &format!("{}l{length} = [1]", String::from_iter((0..length).map(local))))
    };
    assert_eq!(evaluate("local.a", "a = local.b\nb = [local.a]"), Err(EvalError::Cycle("local.a".to_owned())));
    assert_eq!(chain(5_000, "@"), Err(EvalError::TooDeep));
    assert_eq!(chain(40, "[@, @]"), Err(EvalError::TooLarge));
    let loops = "[for a in range(200) : length([for b in range(200) : length([for c in range(200) : c])])]";
    assert_eq!(evaluate(loops, ""), Err(EvalError::TooManySteps));
}
