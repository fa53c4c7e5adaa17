//! Recognises the kind of a file and checks it. No error quotes the file, which may hold secrets.

use std::collections::HashSet;
use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context as _, bail, ensure};
use remediator_check::{self as check, Baseline, Findings, PlanError, Source, TerraformPlan};

use super::args::Args;
use super::binary_plan::{self, BinaryPlan};
use super::git::Revision;
use super::manifest::{self, FROM_PLAN};
use super::source::{self, Gaps};
use crate::input::{self, is_stdin};

const MAX_MIB: u64 = 256;

/// A file that was checked without AWS.
pub struct Checked {
    pub findings: Findings,
    /// The addresses that `--changed-only` leaves out.
    pub unchanged: HashSet<String>,
    /// Whether it is a plan that came with no source.
    pub lacks_source: bool,
}

pub fn check(path: &Path, args: &Args, gaps: &mut Gaps) -> anyhow::Result<Checked> {
    read(path)
        .and_then(|bytes| examine(path, &bytes, args, gaps))
        .with_context(|| format!("cannot check {}", input::name(path)))
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    if is_stdin(path) {
        ensure!(!std::io::stdin().is_terminal(), "it is a terminal. Pass a plan:\n  {FROM_PLAN}");
    } else {
        ensure!(!path.is_dir(), "it is a directory. In a Terraform directory, run:\n  {FROM_PLAN}");
    }
    input::read(path, MAX_MIB)
}

fn examine(path: &Path, bytes: &[u8], args: &Args, gaps: &mut Gaps) -> anyhow::Result<Checked> {
    if bytes.starts_with(binary_plan::MAGIC) {
        ensure!(!is_stdin(path), "it is a binary plan, which must be passed by its path:\n  remediator check tfplan");
        let mut binary = BinaryPlan::open(bytes, MAX_MIB)?;
        let directory = args.source.clone().unwrap_or_else(|| binary_plan::working_directory(path));
        let json = binary_plan::show(path, &directory)?;
        let json = input::decode(&json);
        let plan = TerraformPlan::parse(&json)?;
        return check_plan(&plan, Some((&directory, source::in_plan(&plan, &directory, &mut binary, gaps)?)), args);
    }
    let content = input::decode(bytes);
    ensure!(!content.trim().is_empty(), "it is empty: did the command that wrote it fail?");
    match TerraformPlan::parse(&content) {
        Ok(plan) => match &args.source {
            Some(root) => check_plan(&plan, Some((root, source::in_directory(&plan, root, gaps)?)), args),
            None => check_plan(&plan, None, args),
        },
        Err(PlanError::Other) => check_manifest(path, &content, args),
        // A YAML file can start with `{{`.
        Err(PlanError::Syntax { .. }) if content.trim_start().starts_with("{{") => check_manifest(path, &content, args),
        Err(
            error @ (PlanError::State
            | PlanError::Log
            | PlanError::Encrypted
            | PlanError::NoChanges
            | PlanError::Redacted),
        ) => {
            bail!("{error}. To make a plan that can be checked, run this, with `tofu` for OpenTofu:\n  {FROM_PLAN}")
        }
        Err(error) => Err(error.into()),
    }
}

/// `source` has the root module's directory.
fn check_plan(plan: &TerraformPlan, source: Option<(&Path, Source)>, args: &Args) -> anyhow::Result<Checked> {
    let unchanged = match (&args.changed_only, &source) {
        (None, _) => HashSet::new(),
        (Some(_), None) => bail!("--changed-only needs the source. Check the binary plan, or pass --source"),
        (Some(name), Some((root, source))) => {
            let mut revision = Revision::open(root, name)?;
            let variable_files = revision.variable_files(root)?;
            let baseline = Baseline { source: source::at_revision(plan, root, &mut revision), variable_files };
            check::unchanged_resources(plan, source, &baseline)
        }
    };
    let lacks_source = source.is_none();
    let findings = check::terraform(plan, &source.map(|(_, source)| source).unwrap_or_default(), args.options())?;
    Ok(Checked { findings, unchanged, lacks_source })
}

fn check_manifest(path: &Path, content: &str, args: &Args) -> anyhow::Result<Checked> {
    let (findings, mut unchanged) = (manifest::findings(content)?, HashSet::new());
    if let Some(name) = &args.changed_only {
        ensure!(!is_stdin(path), "--changed-only needs the file's path, to find its older version");
        let old = Revision::open(path.parent().unwrap_or(path), name)?.read(path);
        unchanged = manifest::unchanged(&input::decode(&old), content);
    }
    Ok(Checked { findings, unchanged, lacks_source: false })
}
