//! `--source`: finding modules, locations, ignore comments and limits.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{INCIDENTS, MODULES, MODULES_SOURCE, Plan, Ran, assert_has, remediator, scratch};

const LOCAL: &str = "aws_instance.local";
const SERVER: &str = "module.server.aws_instance.this[0]";

/// A directory with these files of the `modules` configuration.
struct Directory(PathBuf);

impl Directory {
    fn new(test: &str, files: &[&str]) -> Self {
        let directory = Self(scratch(test));
        files.iter().for_each(|name| directory.write(name, &original(name)));
        directory
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.join(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a directory");
        std::fs::write(path, text).expect("a file");
    }

    fn edit_main(&self, old: &str, new: &str) {
        assert_has(&original("main.tf"), old);
        self.write("main.tf", &original("main.tf").replace(old, new));
    }

    fn options(&self) -> [&str; 2] {
        ["--source", self.0.to_str().expect("UTF-8")]
    }

    fn findings(&self, address: &str) -> String {
        Plan::new(MODULES).findings_with(&self.options(), address)
    }

    fn run(&self) -> Ran {
        Plan::new(MODULES).run(&self.options())
    }
}

fn original(name: &str) -> String {
    std::fs::read_to_string(Path::new(MODULES_SOURCE).join(name)).expect("a source file")
}

fn line_of(name: &str, text: &str) -> usize {
    original(name).lines().position(|line| line.contains(text)).expect("the text") + 1
}

#[test]
fn a_finding_has_the_file_and_line_of_its_block_in_every_format() {
    let (file, line) = ("tests/plans/modules/server/main.tf", line_of("server/main.tf", "resource \"aws_instance\""));
    let output = |format| Plan::new(MODULES).run(&["--source", MODULES_SOURCE, "--format", format]).stdout;
    assert_has(&output("text"), &format!("{file}:{line}\n"));
    assert_has(&output("github"), &format!("{file},line={line},title={SERVER} (size-ignored)::"));

    let sarif: Value = serde_json::from_str(&output("sarif")).expect("JSON");
    let (run, results) = (&sarif["runs"][0], sarif["runs"][0]["results"].as_array().expect("results"));
    let is_server = |result: &&Value| result["locations"][0]["logicalLocations"][0]["fullyQualifiedName"] == SERVER;
    let result = results.iter().find(is_server).expect("a result");
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (&sarif["version"], &result["level"], &place["region"]["startLine"]),
        (&json!("2.1.0"), &json!("error"), &json!(line))
    );
    assert!(place["artifactLocation"]["uri"].as_str().is_some_and(|uri| uri.ends_with(file)));
    let rules = run["tool"]["driver"]["rules"].as_array().expect("rules");
    assert!(results.iter().all(|result| rules.iter().any(|rule| rule["id"] == result["ruleId"])));
}

#[test]
fn a_module_without_source_falls_back_to_the_plan_and_is_located_at_its_call() {
    let directory = Directory::new("missing", &["main.tf", "new.tf"]);
    assert_eq!(directory.findings("aws_instance.conditional"), "");
    assert_has(&directory.findings(SERVER), "That size is a guess");
    let ran = directory.run();
    assert_has(&ran.stderr, "no source for module.cluster,");
    assert_has(&ran.stdout, &format!("main.tf:{}\n", line_of("main.tf", "module \"server\"")));
}

#[test]
fn a_downloaded_module_is_found_in_terraforms_manifest() {
    let directory = Directory::new("downloaded", &["main.tf"]);
    directory.write(".terraform/modules/x/main.tf", &original("server/main.tf"));
    let manifest = json!({"Modules": [{"Key": "server", "Dir": ".terraform/modules/x"}]});
    directory.write(".terraform/modules/modules.json", &manifest.to_string());
    let mut plan = Plan::new(MODULES);
    plan.0["configuration"]["root_module"]["module_calls"]["server"]["source"] = json!("example/server/aws");
    let outcomes = plan.outcomes(&directory.options());
    let outcome = outcomes.iter().find(|outcome| outcome["resource"] == SERVER).expect("a finding");
    assert!(!outcome.to_string().contains("guess"));
    assert_eq!(outcome["line"], line_of("main.tf", "module \"server\""));
}

#[test]
fn an_overridden_or_unparsed_block_is_never_guessed() {
    let directory = Directory::new("override", &["main.tf"]);
    directory.write("a_override.tf", "locals {\n  disk = { gib = 16 }\n}\n");
    assert_has(&directory.findings(LOCAL), "cannot-tell");

    let directory = Directory::new("unparsed", &[]);
    directory.write("main.tf", "\nlocals { hunter2 hunter2 }");
    let ran = directory.run();
    assert_has(&ran.stderr, "main.tf:2 cannot be parsed");
    assert!(!ran.stderr.contains("hunter2"));
    assert_has(&directory.findings("aws_instance.conditional"), "cannot-tell");

    let directory = Directory::new("json-override", &["main.tf"]);
    directory.write("override.tf.json", "{}");
    assert_has(&directory.findings("aws_instance.conditional"), "cannot-tell");
}

#[test]
fn a_note_is_printed_once_for_several_plans() {
    let directory = Directory::new("notes", &["main.tf"]);
    directory.write("other.tf", "locals {\n  a = 1 +\n}\n");
    directory.write("plan.json", MODULES);
    let plan = directory.0.join("plan.json").to_string_lossy().into_owned();
    let ignores = ["--ignore", "a.b", "--ignore", "a.b"];
    let ran = remediator(&[&["check", "--offline", &plan, &plan], &ignores[..], &directory.options()].concat(), b"");
    for note in ["no source for", "other.tf:2 cannot be parsed", "matches no finding"] {
        assert_eq!(ran.stderr.matches(note).count(), 1, "{}", ran.stderr);
    }
}

#[test]
fn source_files_may_have_a_byte_order_mark_and_crlf() {
    let directory = Directory::new("crlf", &["main.tf"]);
    let expected = directory.run();
    directory.write("main.tf", &format!("\u{feff}{}", original("main.tf").replace('\n', "\r\n")));
    assert_eq!(directory.run(), expected);
}

#[test]
fn a_comment_above_or_inside_a_block_ignores_the_named_reasons() {
    let directory = Directory::new("comments", &["main.tf", "server/main.tf"]);
    let (block, size) = ("resource \"aws_instance\" \"local\" {", "local.disk.gib");
    for (old, new, remaining) in [
        (block, format!("# remediator:ignore size-ignored grown by hand\n# More.\n{block}"), "setting-ignored"),
        (size, format!("{size} // remediator:ignore setting-ignored"), "size-ignored"),
        (block, format!("{block} # remediator:ignore size-ignored, setting-ignored"), ""),
        (block, format!("#remediator:ignore\n{block}"), ""),
        (block, format!("# remediator:ignore\n\n{block}"), "size-ignored setting-ignored"),
        (block, format!("{block}\nuser_data = <<E\n# remediator:ignore\nE"), "size-ignored setting-ignored"),
    ] {
        directory.edit_main(old, &new);
        let outcomes = Plan::new(MODULES).outcomes(&directory.options());
        let reasons = outcomes.iter().filter(|it| it["resource"] == LOCAL).filter_map(|it| it["reason"].as_str());
        assert_eq!(Vec::from_iter(reasons).join(" "), remaining, "{new}");
    }
    directory.edit_main("module \"server\"", "# remediator:ignore\nmodule \"server\"");
    assert_eq!(directory.findings(SERVER), "");
}

#[test]
fn a_source_that_cannot_be_used_is_refused_with_the_cause() {
    let directory = Directory::new("refused", &[]);
    let refusal = |ran: Ran| {
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        ran.stderr
    };
    assert_has(&refusal(directory.run()), "has no .tf files");
    assert_has(&refusal(Plan::new(MODULES).run(&["--source", "absent"])), "absent is not a directory");
    assert_has(&refusal(Plan::new(INCIDENTS).run(&["--source", MODULES_SOURCE])), "declares none of the plan's");
    for (expression, cause) in [
        ("local.disk.gib".to_owned(), "local.disk depends on itself"),
        (format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000)), "nested levels"),
        ("1 } # remediator:ignore size-ignord\n a = {".to_owned(), "the reason to ignore must be one of"),
    ] {
        directory.edit_main("var.gib * 2", &expression);
        assert_has(&refusal(directory.run()), cause);
    }
}
