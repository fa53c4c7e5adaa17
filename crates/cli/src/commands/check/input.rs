//! Reads the file to check. No error quotes it, since it may hold secrets.

use std::fs::File;
use std::io::{IsTerminal, Read};
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use remediator_core::check::{self, Findings, PlanError};
use remediator_core::text;
use serde_json::Value;

const MAX_MIB: u64 = 256;
const MAX_BYTES: u64 = MAX_MIB << 20;
/// A saved plan is a zip archive.
const ZIP: &[u8] = b"PK\x03\x04";
const FROM_PLAN: &str = "terraform plan -out=tfplan && terraform show -json tfplan | remediator check -";
const FROM_KOPS: &str = "kops get ig -o yaml | remediator check -";

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn findings(path: &Path) -> anyhow::Result<Findings> {
    let name = if is_stdin(path) { "standard input".into() } else { path.to_string_lossy() };
    read(path).and_then(|bytes| examine(path, &bytes)).with_context(|| format!("cannot check {}", text::line(&name)))
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    let too_large = || format!("it is over the limit of {MAX_MIB} MiB");
    let mut bytes = Vec::new();
    if is_stdin(path) {
        ensure!(!std::io::stdin().is_terminal(), "it is a terminal. Pipe a plan in:\n  {FROM_PLAN}");
        std::io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        ensure!(!metadata.is_dir(), "it is a directory. In a Terraform directory, run:\n  {FROM_PLAN}");
        ensure!(metadata.len() <= MAX_BYTES, too_large());
        file.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    ensure!(bytes.len() as u64 <= MAX_BYTES, too_large());
    Ok(bytes)
}

fn examine(path: &Path, bytes: &[u8]) -> anyhow::Result<Findings> {
    if bytes.starts_with(ZIP) {
        let plan = if is_stdin(path) { "tfplan".to_owned() } else { text::shell(&path.to_string_lossy()) };
        bail!(
            "it is a binary plan. Run this, with `tofu` for OpenTofu:\n  terraform show -json {plan} | remediator check -"
        );
    }
    // A byte-order mark chooses UTF-16.
    let (content, ..) = encoding_rs::UTF_8.decode(bytes);
    match content.trim_start().chars().next() {
        None => bail!("it is empty: did the command that wrote it fail?"),
        Some('{') => match check::terraform(&content) {
            // kops can write JSON too, which is YAML.
            Err(PlanError::Other) => kops(&content),
            Err(error @ (PlanError::State | PlanError::Log | PlanError::Encrypted)) => {
                bail!("{error}. Run this, with `tofu` for OpenTofu:\n  {FROM_PLAN}")
            }
            findings => Ok(findings?),
        },
        Some(_) => kops(&content),
    }
}

fn kops(content: &str) -> anyhow::Result<Findings> {
    let neither = |why: String| {
        anyhow!(
            "it is neither a plan's JSON nor kops instance groups ({why}). Run one of these:\n  {FROM_PLAN}\n  {FROM_KOPS}"
        )
    };
    let documents: Vec<Value> = serde_saphyr::from_multiple(content).map_err(|error| {
        let place = error.location().map(|at| format!(" at line {}, column {}", at.line(), at.column()));
        neither(format!("YAML cannot be read{}", place.unwrap_or_default()))
    })?;
    check::kops(&documents).ok_or_else(|| neither("no document has `kind: InstanceGroup`".to_owned()))
}
