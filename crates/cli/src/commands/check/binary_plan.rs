//! A plan that `terraform plan -out` saved. It is a zip archive that includes the source of every module.

use std::io::{Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, bail, ensure};
use remediator_core::text;
use zip::ZipArchive;

pub const MAGIC: &[u8] = b"PK\x03\x04";
const MAX_ENTRIES: usize = 50_000;
const TOOLS: [&str; 2] = ["terraform", "tofu"];

pub struct BinaryPlan<'b> {
    archive: ZipArchive<Cursor<&'b [u8]>>,
    names: Vec<String>,
}

impl<'b> BinaryPlan<'b> {
    /// Refuses an archive that expands to more than `max_mib`, before Terraform or this program expands it.
    pub fn open(bytes: &'b [u8], max_mib: u64) -> anyhow::Result<Self> {
        let mut archive = ZipArchive::new(Cursor::new(bytes)).context("it is a damaged zip archive")?;
        ensure!(archive.len() <= MAX_ENTRIES, "it is a zip archive of more than {MAX_ENTRIES} files");
        let (mut names, mut total) = (Vec::new(), 0_u64);
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index)?;
            total = total.saturating_add(entry.size());
            names.push(entry.name()?.into_owned());
        }
        ensure!(total <= max_mib << 20, "it is a zip archive that expands to more than the limit of {max_mib} MiB");
        ensure!(names.iter().any(|name| name == "tfplan"), "it is a zip archive, but not a Terraform plan");
        Ok(Self { archive, names })
    }

    /// The names of the files of the module with this key.
    pub fn file_names(&self, key: &str) -> Vec<String> {
        let prefix = format!("tfconfig/m-{key}/");
        self.names.iter().filter_map(|name| name.strip_prefix(&prefix)).map(str::to_owned).collect()
    }

    pub fn read(&mut self, key: &str, name: &str, max_mib: u64) -> anyhow::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        // The size in the archive's directory may be false.
        self.archive.by_name(&format!("tfconfig/m-{key}/{name}"))?.take((max_mib << 20) + 1).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= max_mib << 20, "it is over the limit of {max_mib} MiB");
        Ok(bytes)
    }
}

/// The plan's own directory if `terraform init` has run there, or else the current directory.
pub fn working_directory(plan: &Path) -> PathBuf {
    plan.parent().filter(|directory| directory.join(".terraform").is_dir()).unwrap_or(Path::new("")).to_owned()
}

/// The output of `show -json`. Only the tool that made a plan can show it, so each one is tried.
pub fn show(plan: &Path, directory: &Path) -> anyhow::Result<Vec<u8>> {
    let (plan, directory) = (std::path::absolute(plan)?, Path::new(".").join(directory));
    ensure!(directory.is_dir(), "--source is not a directory");
    let mut failures = Vec::new();
    for tool in TOOLS {
        let mut command = Command::new(tool);
        command.args(["show", "-json", "-no-color"]).arg(&plan).current_dir(&directory).stdin(Stdio::null());
        // This turns off the check for a newer version, which uses the network.
        match command.env("CHECKPOINT_DISABLE", "1").output() {
            Ok(output) if output.status.success() => return Ok(output.stdout),
            Ok(output) => {
                // The lines after the error's title can quote the configuration.
                let stderr = String::from_utf8_lossy(&output.stderr);
                let error = stderr.find("Error: ").map_or(&*stderr, |start| &stderr[start..]);
                let first = error.trim().lines().next().unwrap_or_default();
                failures.push(format!("`{tool} show -json` failed ({})", text::truncate(first, 200)));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => failures.push(format!("`{tool}` cannot be run ({error})")),
        }
    }
    if failures.is_empty() {
        bail!(
            "it is a binary plan, and neither `terraform` nor `tofu` is on the PATH. Install the one that made it, \
             or pass the plan's JSON with --source"
        );
    }
    bail!(
        "{}. Use the version that made the plan, and run `check` in the directory in which the plan was made, or \
         name that directory with --source",
        text::join_and(failures)
    )
}
