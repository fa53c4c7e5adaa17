//! The checks, on plans that Terraform wrote (`python -m plans` in tests/ writes them again).

mod changes;
mod edits;
mod findings;
mod groups;
mod modules;
mod source;
mod tags;

use std::path::Path;
use std::rc::Rc;

use remediator_check::{
    CheckError, Findings, Group, ModuleSource, Options, Source, SourceFile, TerraformPlan, manifest, terraform,
};
use remediator_core::outcome::Outcome;
use serde_json::Value;

const INCIDENTS: &str = include_str!("../fixtures/incidents.plan.json");
const FIRST_APPLY: &str = include_str!("../fixtures/first-apply.plan.json");
const EXPRESSIONS: &str = include_str!("../fixtures/expressions.plan.json");
const MODULES: &str = include_str!("../fixtures/modules.plan.json");
const EDITS: &str = include_str!("../fixtures/edits.plan.json");
const PLACEMENT: &str = include_str!("../fixtures/placement.plan.json");
const EKSCTL: &str = include_str!("../fixtures/eksctl.yaml");
const KOPS: &str = include_str!("../fixtures/instance-groups.yaml");

/// A recorded plan that a test can edit, and its source by module key.
struct Plan(Value, Vec<(String, String)>);

impl Plan {
    fn new(json: &str) -> Self {
        Self(serde_json::from_str(json).expect("a fixture is JSON"), Vec::new())
    }

    /// With the source in this directory of tests/plans, where each module's directory has the name of its call.
    fn with_source(json: &str, name: &str) -> Self {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/plans").join(name);
        let mut directories = vec![(String::new(), root)];
        for (key, address) in TerraformPlan::parse(json).expect("a plan").module_calls() {
            let caller = key.rsplit_once('.').unwrap_or_default().0;
            let directory = directories.iter().find(|it| it.0 == caller).expect("the caller").1.join(address);
            directories.push((key, directory));
        }
        let text = |directory: &Path| {
            let paths = directory.read_dir().expect("a directory").map(|entry| entry.expect("an entry").path());
            let files = paths.filter(|path| path.extension().is_some_and(|it| it == "tf"));
            files.map(|path| std::fs::read_to_string(path).expect("text")).collect()
        };
        Self(Self::new(json).0, directories.into_iter().map(|(key, directory)| (key, text(&directory))).collect())
    }

    fn change(&mut self, address: &str) -> &mut Value {
        let mut changes = self.0["resource_changes"].as_array_mut().expect("changes").iter_mut();
        &mut changes.find(|change| change["address"] == address).expect("the resource")["change"]
    }

    fn expressions(&mut self, address: &str) -> &mut Value {
        let mut blocks = self.0["configuration"]["root_module"]["resources"].as_array_mut().expect("blocks").iter_mut();
        &mut blocks.find(|block| block["address"] == address).expect("the block")["expressions"]
    }

    /// Replaces the first occurrence in the source of the module with this key.
    #[track_caller]
    fn edited(mut self, key: &str, old: &str, new: &str) -> Self {
        let (_, text) = self.1.iter_mut().find(|it| it.0 == key).expect("the module");
        assert_has(text, old);
        *text = text.replacen(old, new, 1);
        self
    }

    fn source(&self) -> Source {
        let mut source = Source::default();
        for (key, text) in &self.1 {
            let file = SourceFile { path: "main.tf".to_owned(), text: text.clone() };
            source.insert(key, Rc::new(ModuleSource::parse(&[file]).expect("within the limits")), false);
        }
        source
    }

    fn check(&self, options: Options) -> Result<Findings, CheckError> {
        terraform(&TerraformPlan::parse(&self.0.to_string()).expect("a plan"), &self.source(), options)
    }

    fn outcomes(&self) -> Vec<Outcome> {
        all_outcomes(self.check(Options::default()).expect("findings"))
    }

    /// A line for each of the resource's outcomes.
    fn findings(&self, address: &str) -> String {
        lines(self.outcomes().iter().filter(|outcome| outcome.resource == address))
    }
}

fn all_outcomes(findings: Findings) -> Vec<Outcome> {
    let (rejected, unplaced) =
        (findings.rejections.into_iter().map(|it| it.outcome), findings.groups.iter().filter_map(Group::unknown_zones));
    findings.outcomes.into_iter().chain(rejected).chain(unplaced).collect()
}

fn lines<'o>(outcomes: impl IntoIterator<Item = &'o Outcome>) -> String {
    let line = |it: &Outcome| format!("{} | {} | {}", it.reason.code, it.message, it.fix_text().unwrap_or_default());
    outcomes.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

fn check_yaml(text: &str) -> Findings {
    manifest(&serde_saphyr::from_multiple::<Value>(text).expect("YAML")).expect("groups")
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
