//! The parts of `terraform show -json` that the checks read. The rest is skipped.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

/// JSON that is parsed only when it is first read.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct LazyJson<'a> {
    #[serde(borrow)]
    raw: Option<&'a RawValue>,
    #[serde(skip)]
    parsed: OnceCell<Value>,
}

impl LazyJson<'_> {
    pub fn is_present(&self) -> bool {
        self.raw.is_some()
    }

    /// Null where it is absent or nested too deeply, which a check reports as "cannot tell".
    pub fn get(&self) -> &Value {
        self.parsed.get_or_init(|| self.raw.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Document<'a> {
    pub format_version: Option<String>,
    pub errored: bool,
    #[serde(borrow)]
    pub variables: HashMap<String, Input<'a>>,
    #[serde(borrow)]
    pub resource_changes: Option<Vec<ResourceChange<'a>>>,
    #[serde(borrow)]
    pub resource_drift: Option<Vec<Drift<'a>>>,
    #[serde(borrow)]
    pub configuration: Configuration<'a>,
    // These only distinguish a plan from the other files that Terraform and OpenTofu write.
    #[serde(borrow)]
    pub planned_values: LazyJson<'a>,
    pub plan_format_version: Option<IgnoredAny>,
    pub lineage: Option<IgnoredAny>,
    pub encrypted_data: Option<IgnoredAny>,
    #[serde(rename = "@level")]
    pub log_level: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Input<'a> {
    #[serde(borrow)]
    pub value: LazyJson<'a>,
}

#[derive(Deserialize)]
pub struct ResourceChange<'a> {
    pub address: String,
    #[serde(default)]
    pub module_address: String,
    #[serde(borrow)]
    pub mode: Cow<'a, str>,
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    #[serde(default)]
    pub index: Value,
    #[serde(borrow)]
    pub change: &'a RawValue,
}

/// A change that was made outside Terraform since the last apply.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Drift<'a> {
    #[serde(borrow)]
    pub address: Cow<'a, str>,
    #[serde(borrow)]
    pub change: LazyJson<'a>,
}

#[derive(Deserialize)]
pub struct Change {
    pub actions: Vec<String>,
    #[serde(default)]
    pub before: Value,
    #[serde(default)]
    pub after: Value,
    #[serde(default)]
    pub after_unknown: Value,
    #[serde(default)]
    pub before_sensitive: Value,
    #[serde(default)]
    pub after_sensitive: Value,
    #[serde(default)]
    pub replace_paths: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Configuration<'a> {
    #[serde(borrow)]
    pub provider_config: LazyJson<'a>,
    #[serde(borrow)]
    pub root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Module<'a> {
    #[serde(borrow)]
    pub resources: Vec<Block<'a>>,
    #[serde(borrow)]
    pub module_calls: HashMap<String, Block<'a>>,
    #[serde(borrow)]
    pub variables: LazyJson<'a>,
    #[serde(borrow)]
    pub outputs: LazyJson<'a>,
}

/// A `resource` block, or a `module` block with the module that it calls.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block<'a> {
    pub address: String,
    pub provider_config_key: String,
    #[serde(borrow)]
    pub expressions: LazyJson<'a>,
    #[serde(borrow)]
    pub for_each_expression: LazyJson<'a>,
    #[serde(borrow)]
    pub count_expression: LazyJson<'a>,
    /// Of a module call: a path, or the address of a module to download.
    pub source: String,
    #[serde(borrow)]
    pub module: Module<'a>,
}

impl<'a> Module<'a> {
    /// Lets [`Module::resource`] use a binary search.
    pub fn sort(&mut self) {
        self.resources.sort_by(|a, b| a.address.cmp(&b.address));
        self.module_calls.values_mut().for_each(|call| call.module.sort());
    }

    pub fn resource(&self, address: &str) -> Option<&Block<'a>> {
        self.resources.get(self.resources.binary_search_by(|block| block.address.as_str().cmp(address)).ok()?)
    }
}
