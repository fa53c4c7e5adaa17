//! Finds and reads the source of a plan's modules, in a directory or inside a binary plan.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context as _, ensure};
use remediator_check::{ModuleSource, Source, SourceFile, TerraformPlan};
use remediator_core::text;
use serde_json::Value;

use super::binary_plan::BinaryPlan;
use super::git::Revision;
use crate::input;

const MAX_FILE_MIB: u64 = 16;

/// What could not be read of the source of all the plans.
#[derive(Default)]
pub struct Gaps {
    missing: BTreeSet<String>,
    unparsed: BTreeSet<String>,
}

impl Gaps {
    pub fn notes(&self) -> Vec<String> {
        let list = |names: &BTreeSet<_>| (!names.is_empty()).then(|| text::join_and_truncated(&Vec::from_iter(names)));
        let missing = list(&self.missing).map(|modules| {
            format!(
                "no source for {modules}, so the plan alone is used there. Check the binary plan, or pass --source \
                 with a directory in which `terraform init` has run"
            )
        });
        let unparsed =
            list(&self.unparsed).map(|places| format!("{places} cannot be parsed, so what depends on that is unknown"));
        missing.into_iter().chain(unparsed).collect()
    }
}

/// Where the files of a module are. `key` is the module's key in Terraform's manifest.
trait Files {
    /// The directory of a module that Terraform downloaded.
    fn downloaded(&self, key: &str) -> Option<PathBuf>;
    fn names(&self, key: &str, directory: &Path) -> Vec<String>;
    fn read(&mut self, key: &str, directory: &Path, name: &str) -> anyhow::Result<Vec<u8>>;
}

/// The directories of `.terraform/modules/modules.json`, by key.
struct OnDisk(HashMap<String, PathBuf>);

impl Files for OnDisk {
    fn downloaded(&self, key: &str) -> Option<PathBuf> {
        self.0.get(key).cloned()
    }

    fn names(&self, _: &str, directory: &Path) -> Vec<String> {
        let entries = Path::new(".").join(directory).read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.path().is_file())
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect()
    }

    fn read(&mut self, _: &str, directory: &Path, name: &str) -> anyhow::Result<Vec<u8>> {
        input::read(&directory.join(name), MAX_FILE_MIB)
    }
}

impl Files for BinaryPlan<'_> {
    fn downloaded(&self, key: &str) -> Option<PathBuf> {
        Some(Path::new(".terraform/modules").join(key))
    }

    fn names(&self, key: &str, _: &Path) -> Vec<String> {
        self.file_names(key)
    }

    fn read(&mut self, key: &str, _: &Path, name: &str) -> anyhow::Result<Vec<u8>> {
        BinaryPlan::read(self, key, name, MAX_FILE_MIB)
    }
}

impl Files for Revision {
    fn downloaded(&self, _: &str) -> Option<PathBuf> {
        None
    }

    fn names(&self, _: &str, directory: &Path) -> Vec<String> {
        self.file_names(directory)
    }

    fn read(&mut self, _: &str, directory: &Path, name: &str) -> anyhow::Result<Vec<u8>> {
        Ok(Revision::read(self, &directory.join(name)))
    }
}

pub fn in_directory(plan: &TerraformPlan, root: &Path, gaps: &mut Gaps) -> anyhow::Result<Source> {
    ensure!(root.is_dir(), "--source {} is not a directory", input::name(root));
    let data = root.join(env::var_os("TF_DATA_DIR").filter(|it| !it.is_empty()).unwrap_or_else(|| ".terraform".into()));
    let manifest = input::read(&data.join("modules/modules.json"), MAX_FILE_MIB).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&input::decode(&manifest)).unwrap_or_default();
    let entry = |module: &Value| Some((module["Key"].as_str()?.to_owned(), root.join(module["Dir"].as_str()?)));
    let mut files = OnDisk(manifest["Modules"].as_array().into_iter().flatten().filter_map(entry).collect());
    let has_code = files.names("", root).iter().any(|name| is_configuration(name));
    ensure!(has_code, "--source {} has no .tf files", input::name(root));
    load(plan, root, &mut files, gaps)
}

/// `root` is used only for the printed paths.
pub fn in_plan(plan: &TerraformPlan, root: &Path, binary: &mut BinaryPlan, gaps: &mut Gaps) -> anyhow::Result<Source> {
    load(plan, root, binary, gaps)
}

/// Empty if it cannot be read, so that everything counts as changed.
pub fn at_revision(plan: &TerraformPlan, root: &Path, revision: &mut Revision) -> Source {
    load(plan, root, revision, &mut Gaps::default()).unwrap_or_default()
}

fn load(plan: &TerraformPlan, root: &Path, files: &mut impl Files, gaps: &mut Gaps) -> anyhow::Result<Source> {
    let mut source = Source::default();
    source.workspace = env::var("TF_WORKSPACE").ok().filter(|name| !name.is_empty());
    let (mut directories, mut parsed) = (HashMap::new(), HashMap::new());
    for (key, address) in [(String::new(), "")].into_iter().chain(plan.module_calls()) {
        let caller: Option<&(PathBuf, bool)> = directories.get(key.rsplit_once('.').unwrap_or_default().0);
        let place = match caller {
            _ if key.is_empty() => Some((root.to_owned(), false)),
            Some((directory, is_downloaded))
                if ["./", "../", ".\\", "..\\"].iter().any(|it| address.starts_with(it)) =>
            {
                Some((directory.join(address.replace('\\', "/")), *is_downloaded))
            }
            _ => files.downloaded(&key).map(|directory| (directory, true)),
        };
        let module = match &place {
            Some((directory, _)) if parsed.contains_key(directory) => parsed.get(directory).cloned(),
            Some((directory, _)) => parse(files, &key, directory)?.map(Rc::new),
            None => None,
        };
        match place.clone().zip(module) {
            Some(((directory, is_downloaded), module)) => {
                gaps.unparsed.extend(module.unparsed.iter().map(|at| format!("{}:{}", at.file, at.line)));
                source.insert(&key, Rc::clone(&module), is_downloaded);
                parsed.insert(directory, module);
            }
            None if key.is_empty() => gaps.missing.extend(["the root module".to_owned()]),
            None => gaps.missing.extend([format!("module.{}", key.replace('.', ".module."))]),
        }
        directories.extend(place.map(|place| (key, place)));
    }
    Ok(source)
}

/// `None` if the module has no files. Those in JSON are not read, but their names say what they may hide.
fn parse(files: &mut impl Files, key: &str, directory: &Path) -> anyhow::Result<Option<ModuleSource>> {
    let mut names = files.names(key, directory);
    names.sort();
    // OpenTofu reads `a.tofu` instead of `a.tf`.
    let is_replaced = |name: &str| name.strip_suffix(".tf").is_some_and(|stem| names.contains(&format!("{stem}.tofu")));
    let mut texts = Vec::new();
    for name in names.iter().filter(|name| is_configuration(name) && !is_replaced(name) && !name.starts_with('.')) {
        let path = display_path(&directory.join(name));
        let bytes = if name.ends_with(".json") { Ok(Vec::new()) } else { files.read(key, directory, name) };
        let bytes = bytes.with_context(|| format!("cannot read {path}"))?;
        texts.push(SourceFile { path, text: input::decode(&bytes).into_owned() });
    }
    Ok((!texts.is_empty()).then(|| ModuleSource::parse(&texts)).transpose()?)
}

fn is_configuration(name: &str) -> bool {
    [".tf", ".tofu", ".tf.json", ".tofu.json"].iter().any(|it| name.ends_with(it))
}

/// The path relative to the repository in GitHub Actions, and elsewhere to the current directory, if it is inside.
pub fn display_path(path: &Path) -> String {
    let base =
        env::var_os("GITHUB_WORKSPACE").map(PathBuf::from).or_else(|| env::current_dir().ok()).unwrap_or_default();
    let absolute = normalize(&std::path::absolute(path).unwrap_or_default());
    let shown = absolute.strip_prefix(base).map_or_else(|_| normalize(path), Path::to_owned);
    shown.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Removes `.`, and `..` together with the name before it.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components().filter(|component| *component != Component::CurDir) {
        if component == Component::ParentDir && normal.file_name().is_some() {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}
