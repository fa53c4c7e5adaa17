//! The parts of `terraform show -json` that the checks read. The rest is skipped.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::HashMap;
use std::fmt;

use serde::de::{self, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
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

impl<'a> LazyJson<'a> {
    pub fn is_present(&self) -> bool {
        self.raw.is_some()
    }

    pub fn parse<T: Deserialize<'a>>(&self) -> Option<T> {
        serde_json::from_str(self.raw?.get()).ok()
    }

    /// Null where it is absent or nested too deeply, which a check reports as "cannot tell".
    pub fn get(&self) -> &Value {
        self.parsed.get_or_init(|| self.parse().unwrap_or_default())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Document<'a> {
    pub format_version: Option<String>,
    pub terraform_version: Option<String>,
    pub errored: bool,
    /// Only Terraform writes this, from 1.8 on.
    pub applyable: Option<IgnoredAny>,
    #[serde(borrow)]
    pub prior_state: LazyJson<'a>,
    #[serde(borrow)]
    pub variables: HashMap<String, Input<'a>>,
    pub resource_changes: Option<Vec<ResourceChange>>,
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

#[derive(Default)]
pub struct ResourceChange {
    pub address: String,
    pub module_address: String,
    pub mode: String,
    pub kind: String,
    pub name: String,
    pub index: Value,
    /// Only of a data source or an AWS resource.
    pub change: Option<Change>,
}

impl ResourceChange {
    fn is_needed(&self) -> bool {
        self.mode == "data" || self.kind.starts_with("aws_")
    }
}

/// The changes are a large part of a plan. This reads each one once, if its type comes first as Terraform writes it.
impl<'de> Deserialize<'de> for ResourceChange {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for ResourceChange {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a resource change")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<Self, M::Error> {
        let mut unparsed: Option<&RawValue> = None;
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "address" => self.address = map.next_value()?,
                "module_address" => self.module_address = map.next_value()?,
                "mode" => self.mode = map.next_value()?,
                "type" => self.kind = map.next_value()?,
                "name" => self.name = map.next_value()?,
                "index" => self.index = map.next_value()?,
                "change" if self.is_needed() => self.change = Some(map.next_value()?),
                "change" => unparsed = Some(map.next_value()?),
                _ => map.next_value::<IgnoredAny>().map(|_| ())?,
            }
        }
        if let Some(text) = unparsed.filter(|_| self.is_needed()) {
            self.change = serde_json::from_str(text.get()).ok();
        }
        let is_whole = [&self.address, &self.mode, &self.kind, &self.name].iter().all(|text| !text.is_empty());
        match is_whole && self.change.is_some() == self.is_needed() {
            true => Ok(self),
            false => Err(de::Error::custom("not a resource change")),
        }
    }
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

#[derive(Clone, Default, Deserialize)]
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
