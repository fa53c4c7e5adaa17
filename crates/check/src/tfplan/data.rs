//! The data sources that Terraform read while it planned, which are in the plan's prior state.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::format::{Change, LazyJson};
use super::path::Call;
use super::resource::Resource;

/// The instances of each `data` block, by module instance and by `TYPE.NAME`.
pub type DataSources = HashMap<(Vec<Call>, String), Vec<Resource>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct State<'a> {
    #[serde(borrow)]
    values: Values<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Values<'a> {
    #[serde(borrow)]
    root_module: Module<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module<'a> {
    address: String,
    #[serde(borrow)]
    resources: Vec<Stored<'a>>,
    #[serde(borrow)]
    child_modules: Vec<Module<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored<'a> {
    address: String,
    mode: String,
    #[serde(rename = "type")]
    kind: String,
    name: String,
    index: Value,
    #[serde(borrow)]
    values: LazyJson<'a>,
    #[serde(borrow)]
    sensitive_values: LazyJson<'a>,
}

/// `deferred` are the data sources that are read during the apply. What the state has for them is out of date.
pub fn read(prior_state: &LazyJson, deferred: &[Resource]) -> DataSources {
    let state: State = prior_state.parse().unwrap_or_default();
    let (mut modules, mut all) = (vec![state.values.root_module], deferred.to_vec());
    while let Some(module) = modules.pop() {
        for stored in module.resources.into_iter().filter(|it| it.mode == "data") {
            // Old versions of Terraform do not say which values are sensitive.
            let marks =
                if stored.sensitive_values.is_present() { stored.sensitive_values.get().clone() } else { true.into() };
            let change = Change { after: stored.values.get().clone(), after_sensitive: marks, ..Change::default() };
            all.push(Resource::new(stored.address, &module.address, stored.kind, &stored.name, &stored.index, change));
        }
        modules.extend(module.child_modules);
    }
    let mut by_key = HashMap::new();
    for resource in all {
        by_key.entry((resource.module.clone(), resource.block.clone(), resource.key.clone())).or_insert(resource);
    }
    let mut sources = DataSources::new();
    by_key.into_iter().for_each(|((module, block, _), it)| sources.entry((module, block)).or_default().push(it));
    sources
}
