//! `--changed-only`, in a git repository.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{EKSCTL, MODULES, MODULES_SOURCE, Ran, assert_has, remediator_with_path, scratch};

const LOCAL: &str = "aws_instance.local";
const SERVER: &str = "module.server.aws_instance.this[0]";

/// Has the `modules` configuration in `infra`, with its plan.
struct Repository(PathBuf);

impl Repository {
    fn new(test: &str) -> Self {
        let repository = Self(scratch(test));
        for name in ["main.tf", "server/main.tf"] {
            let text = std::fs::read_to_string(Path::new(MODULES_SOURCE).join(name)).expect("a source file");
            repository.write(&format!("infra/{name}"), &text);
        }
        for (name, text) in [
            ("plan.json", MODULES),
            ("eksctl.yaml", EKSCTL),
            ("envs/prod.tfvars", "gib = 4\n"),
            ("other/main.tf", ""),
            ("other/terraform.tfvars", "gib = 4\n"),
        ] {
            repository.write(name, text);
        }
        let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm base";
        let mut command = Command::new("sh");
        command.args(["-c", commit]).current_dir(&repository.0).env_clear().env("PATH", path());
        assert!(command.status().expect("git runs").success());
        repository
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.join(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a directory");
        std::fs::write(path, text).expect("a file");
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        let text = std::fs::read_to_string(self.0.join(name)).expect("a file");
        assert_has(&text, old);
        self.write(name, &text.replacen(old, new, 1));
    }

    fn check(&self, file: &str, revision: &str) -> Ran {
        let [file, source] = [file, "infra"].map(|name| self.0.join(name).to_string_lossy().into_owned());
        remediator_with_path(
            &path(),
            &["check", "--offline", &file, "--source", &source, "--changed-only", revision],
            b"",
        )
    }

    /// Which of the two instances with an old finding are reported.
    fn reported(&self) -> [bool; 2] {
        let ran = self.check("plan.json", "HEAD");
        assert_has(&ran.stdout, "update-will-be-rejected");
        [LOCAL, SERVER].map(|address| ran.stdout.contains(&format!("{address} (size-ignored)")))
    }
}

fn path() -> String {
    std::env::var("PATH").expect("a PATH")
}

#[test]
fn an_old_finding_is_left_out_until_its_source_or_a_variable_file_changes() {
    let repository = Repository::new("changed");
    assert_eq!(repository.reported(), [false, false]);
    assert_has(&repository.check("plan.json", "HEAD").stdout, " findings in unchanged resources (--changed-only).");
    repository.edit("other/terraform.tfvars", "4", "10");
    assert_eq!(repository.reported(), [false, false]);
    repository.edit("envs/prod.tfvars", "4", "10");
    assert_eq!(repository.reported(), [true, false]);
    repository.edit(
        "infra/server/main.tf",
        "resource \"aws_instance\" \"this\" {",
        "resource \"aws_instance\" \"this\" {\nmonitoring = false",
    );
    assert_eq!(repository.reported(), [true, true]);
}

#[test]
fn only_the_edited_groups_of_an_eksctl_file_are_checked() {
    let repository = Repository::new("changed-eksctl");
    repository.edit("eksctl.yaml", "m3.medium", "m3.large");
    let printed = repository.check("eksctl.yaml", "HEAD").stdout;
    assert_eq!((printed.contains("nodeGroups/old"), printed.matches("(offline)").count()), (true, 1));
    repository.write("new.yaml", EKSCTL);
    assert_eq!(repository.check("new.yaml", "HEAD").stdout.matches("(offline)").count(), 4);
}

#[test]
fn a_comparison_that_cannot_be_made_is_refused() {
    let repository = Repository::new("changed-refused");
    let from_stdin = |text: &str| {
        remediator_with_path(&path(), &["check", "-", "--offline", "--changed-only", "HEAD"], text.as_bytes())
    };
    for (ran, cause) in [
        (repository.check("plan.json", "origin/main"), "git has no commit \"origin/main\""),
        (from_stdin(MODULES), "Check the binary plan, or pass --source"),
        (from_stdin(EKSCTL), "needs the file's path"),
    ] {
        assert_eq!((ran.code, &*ran.stdout), (2, ""));
        assert_has(&ran.stderr, cause);
    }
}
