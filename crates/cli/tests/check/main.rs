//! `remediator check --offline`, on plans that Terraform wrote (`python -m plans` in tests/ writes them again).

mod arguments;
mod files;
mod findings;
mod groups;
mod output;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

const INCIDENTS: &str = include_str!("../fixtures/incidents.plan.json");
const FIRST_APPLY: &str = include_str!("../fixtures/first-apply.plan.json");
const EXPRESSIONS: &str = include_str!("../fixtures/expressions.plan.json");
const KOPS: &str = include_str!("../fixtures/instance-groups.yaml");

#[derive(Debug, PartialEq)]
struct Ran {
    code: i32,
    stdout: String,
    stderr: String,
}

/// With no credentials, region or instance metadata, so that no account is within reach.
fn remediator(args: &[&str], input: &[u8]) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_remediator"));
    command.args(args).env_clear().env("AWS_EC2_METADATA_DISABLED", "true");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().expect("the binary starts");
    child.stdin.take().expect("a pipe").write_all(input).expect("the input is read");
    let output = child.wait_with_output().expect("the binary ends");
    let text = |bytes| String::from_utf8(bytes).expect("UTF-8");
    Ran { code: output.status.code().expect("no signal"), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn check(input: impl AsRef<[u8]>, format: &str) -> Ran {
    remediator(&["check", "-", "--offline", "--format", format], input.as_ref())
}

/// A recorded plan, to be edited into one of its neighbours.
struct Plan(Value);

impl Plan {
    fn new(json: &str) -> Self {
        Self(serde_json::from_str(json).expect("a fixture is JSON"))
    }

    fn change(&mut self, address: &str) -> &mut Value {
        let mut changes = self.0["resource_changes"].as_array_mut().expect("changes").iter_mut();
        &mut changes.find(|change| change["address"] == address).expect("the resource")["change"]
    }

    fn expressions(&mut self, address: &str) -> &mut Value {
        let mut blocks = self.0["configuration"]["root_module"]["resources"].as_array_mut().expect("blocks").iter_mut();
        &mut blocks.find(|block| block["address"] == address).expect("the block")["expressions"]
    }

    /// The resource's outcomes, a line each, less the one that says `--offline`.
    fn says(&self, address: &str) -> String {
        let reply: Value = serde_json::from_str(&check(self.0.to_string(), "json").stdout).expect("a reply");
        let outcomes = reply["outcomes"].as_array().expect("outcomes").iter();
        let own = outcomes.filter(|outcome| outcome["resource"] == address && outcome["reason"] != "offline");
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
