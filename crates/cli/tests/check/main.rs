//! `remediator check --offline`, on plans that Terraform wrote (`python -m plans` in tests/ writes them again).

mod arguments;
mod changed;
mod files;
mod gate;
mod output;
mod source;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

const INCIDENTS: &str = include_str!("../../../check/tests/fixtures/incidents.plan.json");
const FIRST_APPLY: &str = include_str!("../../../check/tests/fixtures/first-apply.plan.json");
const EXPRESSIONS: &str = include_str!("../../../check/tests/fixtures/expressions.plan.json");
const MODULES: &str = include_str!("../../../check/tests/fixtures/modules.plan.json");
const MODULES_SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/plans/modules");
const EKSCTL: &str = include_str!("../../../check/tests/fixtures/eksctl.yaml");
const KOPS: &str = include_str!("../../../check/tests/fixtures/instance-groups.yaml");

#[derive(Debug, PartialEq)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

/// With no credentials, region or instance metadata, so that no account can be reached.
fn remediator(args: &[&str], input: &[u8]) -> Ran {
    remediator_with_path("/nonexistent", args, input)
}

fn remediator_with_path(path: &str, args: &[&str], input: &[u8]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_remediator"));
    command.args(args).env_clear().env("AWS_EC2_METADATA_DISABLED", "true").env("PATH", path);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the binary starts");
    // A command that refuses its arguments exits without reading.
    child.stdin.take().expect("a pipe").write_all(input).ok();
    let output = child.wait_with_output().expect("the binary ends");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
    Ran { code: output.status.code().expect("no signal"), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn check(input: impl AsRef<[u8]>, format: &str) -> Ran {
    remediator(&["check", "-", "--offline", "--format", format], input.as_ref())
}

/// A recorded plan that a test can edit.
struct Plan(Value);

impl Plan {
    fn new(json: &str) -> Self {
        Self(serde_json::from_str(json).expect("a fixture is JSON"))
    }

    fn run(&self, options: &[&str]) -> Ran {
        remediator(&[&["check", "-", "--offline"], options].concat(), self.0.to_string().as_bytes())
    }

    fn outcomes(&self, options: &[&str]) -> Vec<Value> {
        let ran = self.run(&[&["--format", "json"], options].concat());
        let reply: Value = serde_json::from_str(&ran.stdout).expect(&ran.stderr);
        let outcomes = reply["outcomes"].as_array().expect("outcomes").iter();
        outcomes.filter(|outcome| outcome["reason"] != "offline").cloned().collect()
    }

    /// A line for each of the resource's outcomes, except `offline`.
    fn findings_with(&self, options: &[&str], address: &str) -> String {
        let outcomes = self.outcomes(options);
        let own = outcomes.iter().filter(|outcome| outcome["resource"] == address);
        let line = |outcome: &Value| {
            ["reason", "message", "fix"].map(|key| outcome[key].as_str().unwrap_or_default()).join(" | ")
        };
        own.map(line).collect::<Vec<_>>().join("\n")
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

/// An empty directory for one test.
fn scratch(name: &str) -> std::path::PathBuf {
    let directory = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("check").join(name);
    std::fs::remove_dir_all(&directory).ok();
    std::fs::create_dir_all(&directory).expect("a directory");
    directory
}
