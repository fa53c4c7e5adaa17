//! Compares the evaluator with `terraform console`, which must be on the `PATH`. Unknown is allowed, and another
//! value is not. `CHECK_SEED` and `CHECK_EXPRESSIONS` choose other and more expressions.

use std::io::Write;
use std::process::{Command, Stdio};
use std::rc::Rc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value as Json, json};

use super::generator::{DECLARATIONS, expression};
use crate::eval::value::Data;
use crate::eval::{Config, Value};
use crate::source::{ModuleSource, Source, SourceFile};
use crate::tfplan::TerraformPlan;

const FAILS: &str = "fails";

fn terraform(test: &str, arguments: &[&str], source: &str, input: &str) -> String {
    let directory = std::env::temp_dir().join(format!("remediator-check-{test}-{}", std::process::id()));
    std::fs::create_dir_all(&directory).expect("a directory");
    std::fs::write(directory.join("main.tf"), source).expect("a file");
    let mut command = Command::new("terraform");
    command.args(arguments).current_dir(&directory).env("CHECKPOINT_DISABLE", "1");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("terraform is on the PATH: run this test through scripts/with-tools");
    child.stdin.take().expect("a pipe").write_all(input.as_bytes()).expect("terraform reads its input");
    let output = child.wait_with_output().expect("terraform ends");
    std::fs::remove_dir_all(&directory).expect("the directory is ours");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("UTF-8")
}

/// The JSON of each value in a tuple, or [`FAILS`]. `None` where Terraform itself gives an unknown value.
fn in_terraform(test: &str, expressions: &[String]) -> Vec<Option<String>> {
    let item = |it: &String| format!("base64encode(try(jsonencode([{it}]), \"{FAILS}\")),\n");
    let source =
        format!("{DECLARATIONS}locals {{\nall = [\n{}]\n}}\n", String::from_iter(expressions.iter().map(item)));
    let printed = terraform(test, &["console", "-no-color"], &source, "local.all\n");
    let decode = |line: &str| String::from_utf8(BASE64_STANDARD.decode(line.split('"').nth(1)?).ok()?).ok();
    let values: Vec<_> = printed.lines().filter(|line| line.ends_with(',')).map(decode).collect();
    assert_eq!(values.len(), expressions.len(), "{printed}");
    values
}

/// In the same form. Each expression is evaluated alone, as if planning had succeeded, and then inside `try`.
fn in_check(test: &str, expressions: &[String]) -> Vec<[Option<String>; 2]> {
    let version: Json = serde_json::from_str(&terraform(test, &["version", "-json"], "", "")).expect("JSON");
    // In a called module, a variable takes the default in the source.
    let change = json!({"address": "a", "mode": "managed", "type": "aws_instance", "name": "a", "module_address": "module.m", "change": {"actions": [], "after": {}}});
    let plan = json!({
        "format_version": "1.2",
        "terraform_version": version["terraform_version"],
        "applyable": true,
        "resource_changes": [change],
        "configuration": {"root_module": {"module_calls": {"m": {}}}},
    })
    .to_string();
    let arguments = |(n, it)| format!("alone{n} = [{it}]\ntried{n} = try([{it}], \"{FAILS}\")\n");
    let arguments = String::from_iter(expressions.iter().enumerate().map(arguments));
    let mut source = Source::default();
    for (key, text) in [
        ("", "module \"m\" {}".to_owned()),
        ("m", format!("{DECLARATIONS}resource \"aws_instance\" \"a\" {{\n{arguments}}}\n")),
    ] {
        let module =
            ModuleSource::parse(&[SourceFile { path: "main.tf".to_owned(), text }]).expect("within the limits");
        source.insert(key, Rc::new(module), false);
    }
    let plan = TerraformPlan::parse(&plan).expect("a plan");
    let config = Config::new(&plan, &source);
    let read = |name: String| {
        let value = config.argument(&plan.all()[0], &[&name]);
        assert_eq!(config.error(), None);
        if value.is_error() || value.as_text() == Some(FAILS) { Some(FAILS.to_owned()) } else { encode(&value) }
    };
    (0..expressions.len()).map(|n| [read(format!("alone{n}")), read(format!("tried{n}"))]).collect()
}

/// Unlike `jsonencode`, it also gives a number or a boolean whose type is open, between NUL characters.
fn encode(value: &Value) -> Option<String> {
    let each = || value.children().map(encode).collect::<Option<Vec<_>>>();
    Some(match &value.data {
        Data::Bool(_) | Data::Number(_) if value.has_open_type() => format!("\0{}\0", value.to_text()?),
        Data::List(_) => format!("[{}]", each()?.join(",")),
        Data::Map(entries) => {
            let member = |(key, value): (&String, String)| Some(format!("{}:{value}", encode(&Value::text(key))?));
            format!("{{{}}}", entries.keys().zip(each()?).map(member).collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => crate::eval::functions::call("jsonencode", std::slice::from_ref(value)).ok()?.to_text()?,
    })
}

/// A number or a boolean whose type is open may have quotes or not.
fn agrees(ours: &str, mut theirs: &str) -> bool {
    ours.split('\0').zip([false, true].into_iter().cycle()).all(|(part, is_open)| {
        let quoted = theirs.strip_prefix(&format!("\"{part}\"")).filter(|_| is_open);
        quoted.or_else(|| theirs.strip_prefix(part)).map(|rest| theirs = rest).is_some()
    }) && theirs.is_empty()
}

/// Returns how many expressions have a value in Terraform, and those of them that are unknown to `check`.
fn compare<'e>(test: &str, expressions: &'e [String]) -> (usize, Vec<&'e String>) {
    let (mut wrong, mut valid, mut unknown) = (Vec::new(), 0, Vec::new());
    let results = in_terraform(test, expressions).into_iter().zip(in_check(test, expressions));
    for (expression, (theirs, [alone, tried])) in expressions.iter().zip(results) {
        let Some(theirs) = theirs else { continue };
        let alone = (theirs != FAILS).then_some(alone);
        valid += usize::from(alone.is_some());
        unknown.extend((alone == Some(None)).then_some(expression));
        if let Some(ours) = [alone.flatten(), tried].into_iter().flatten().find(|ours| !agrees(ours, &theirs)) {
            wrong.push(format!("{expression}\n  Terraform: {theirs}\n  check:     {}", ours.replace('\0', "?")));
        }
    }
    wrong.sort_by_key(String::len);
    assert!(wrong.is_empty(), "{} wrong values:\n{}", wrong.len(), wrong[..wrong.len().min(25)].join("\n"));
    (valid, unknown)
}

#[test]
fn a_random_expression_has_terraforms_value_or_is_unknown() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().expect("a whole number"));
    let mut rng = fastrand::Rng::with_seed(setting("CHECK_SEED", 1));
    let expressions: Vec<_> = (0..setting("CHECK_EXPRESSIONS", 5000)).map(|_| expression(&mut rng)).collect();
    let (valid, unknown) = compare("random", &expressions);
    println!("{valid} of {} expressions have a value, and {} of those are unknown", expressions.len(), unknown.len());
    assert!(valid > expressions.len() / 2 && unknown.len() < valid / 4, "the test compares too few values");
}

#[test]
fn each_listed_expression_has_terraforms_value() {
    let expressions: Vec<_> = include_str!("expressions.txt").lines().map(|it| it.replace('↵', "\n")).collect();
    assert_eq!(compare("listed", &expressions), (expressions.len(), vec![]));
}
