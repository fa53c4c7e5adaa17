//! Recognises the kind of a file and checks it. No error quotes the file, which may hold secrets.

use std::io::IsTerminal;
use std::path::Path;

use anyhow::{Context as _, bail, ensure};
use remediator_check::{self as check, Findings, PlanError, TerraformPlan};

use super::args::Args;
use super::binary_plan::{self, BinaryPlan};
use super::manifest::{self, FROM_PLAN};
use super::source;
use crate::input::{self, is_stdin};

const MAX_MIB: u64 = 256;

pub fn findings(path: &Path, args: &Args) -> anyhow::Result<Findings> {
    read(path)
        .and_then(|bytes| examine(path, &bytes, args))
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

fn examine(path: &Path, bytes: &[u8], args: &Args) -> anyhow::Result<Findings> {
    if bytes.starts_with(binary_plan::MAGIC) {
        ensure!(
            !is_stdin(path),
            "it is a binary plan, which must be passed by its path. Run one of these:\n  \
             remediator check tfplan\n  terraform show -json tfplan | remediator check -"
        );
        let mut binary = BinaryPlan::open(bytes, MAX_MIB)?;
        let directory = args.source.clone().unwrap_or_else(|| binary_plan::working_directory(path));
        let json = binary_plan::show(path, &directory)?;
        let json = input::decode(&json);
        let plan = TerraformPlan::parse(&json)?;
        return Ok(check::terraform(&plan, &source::in_plan(&plan, &directory, &mut binary)?, args.options())?);
    }
    let content = input::decode(bytes);
    ensure!(!content.trim().is_empty(), "it is empty: did the command that wrote it fail?");
    match TerraformPlan::parse(&content) {
        Ok(plan) => {
            let source = args.source.as_ref().map(|directory| source::in_directory(&plan, directory));
            Ok(check::terraform(&plan, &source.transpose()?.unwrap_or_default(), args.options())?)
        }
        Err(PlanError::Other) => manifest::findings(&content),
        // A YAML file can start with `{{`.
        Err(PlanError::Syntax { .. }) if content.trim_start().starts_with("{{") => manifest::findings(&content),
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
