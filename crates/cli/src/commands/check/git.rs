//! The files of a git revision, for `--changed-only`.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context as _;
use remediator_check::VariableFile;
use remediator_core::text;

use crate::input;

const MAX_VARIABLE_FILE_MIB: u64 = 16;

pub struct Revision {
    /// The top of the work tree.
    top: PathBuf,
    commit: String,
}

/// The output, or `None` if git fails.
fn git(directory: &Path, arguments: &[&str]) -> anyhow::Result<Option<Vec<u8>>> {
    let mut command = Command::new("git");
    command.args(arguments).current_dir(Path::new(".").join(directory)).stdin(Stdio::null());
    let output = command.output().context("--changed-only needs `git`, which cannot be run")?;
    Ok(output.status.success().then_some(output.stdout))
}

fn names(output: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(output).split_terminator('\0').map(str::to_owned).collect()
}

impl Revision {
    /// In the repository that holds `directory`.
    pub fn open(directory: &Path, name: &str) -> anyhow::Result<Self> {
        let line = |output: Vec<u8>| String::from_utf8_lossy(&output).trim_end_matches(['\r', '\n']).to_owned();
        let top = git(directory, &["rev-parse", "--show-toplevel"])?.map(line);
        let top =
            top.context("--changed-only needs a git work tree, and `git rev-parse --show-toplevel` fails there")?;
        let commit = git(directory, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])?;
        let commit = commit.map(line).with_context(|| {
            format!("--changed-only: git has no commit {}. In a shallow clone, fetch it first", text::json_quote(name))
        })?;
        Ok(Self { top: Path::new(&top).canonicalize()?, commit })
    }

    /// Git's name for what is at this path in the work tree.
    fn object(&self, path: &Path) -> Option<String> {
        let path = Path::new(".").join(path).canonicalize().ok()?;
        let inside = path.strip_prefix(&self.top).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
        Some(format!("{}:{inside}", self.commit))
    }

    /// Empty if the revision lacks the directory.
    pub fn file_names(&self, directory: &Path) -> Vec<String> {
        let listed = || git(&self.top, &["ls-tree", "-z", "--name-only", &self.object(directory)?]).ok()?;
        listed().map(|output| names(&output)).unwrap_or_default()
    }

    /// The content that a file of the work tree had, or nothing if it did not exist.
    pub fn read(&self, path: &Path) -> Vec<u8> {
        self.object(path).map(|object| self.blob(&object)).unwrap_or_default()
    }

    fn blob(&self, object: &str) -> Vec<u8> {
        git(&self.top, &["cat-file", "blob", object]).ok().flatten().unwrap_or_default()
    }

    /// The variable files that differ. A plan does not say which it used, so only those beside another module's code
    /// are left out.
    pub fn variable_files(&self, root: &Path) -> anyhow::Result<Vec<VariableFile>> {
        let arguments = ["diff", "-z", "--name-only", "--no-renames", &self.commit, "--", "*.tfvars", "*.tfvars.json"];
        let changed = git(&self.top, &arguments)?.context("--changed-only: `git diff` fails")?;
        let mut files = Vec::new();
        for name in names(&changed) {
            let path = self.top.join(&name);
            let directory = path.parent().unwrap_or(&self.top);
            let has_code =
                self.file_names(directory).iter().any(|name| name.ends_with(".tf") || name.ends_with(".tofu"));
            if has_code && self.object(directory) != self.object(root) {
                continue;
            }
            let new = if path.exists() { input::read(&path, MAX_VARIABLE_FILE_MIB) } else { Ok(Vec::new()) };
            let new = new.with_context(|| format!("cannot read {}", input::name(&path)))?;
            let old = self.blob(&format!("{}:{name}", self.commit));
            files.push(VariableFile::compare(&input::decode(&old), &input::decode(&new)));
        }
        Ok(files)
    }
}
