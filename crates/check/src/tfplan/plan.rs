//! A plan's resources, indexed by block and by id, and its record of the configuration.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::attribute::Attribute;
use super::data::{self, DataSources};
use super::error::PlanError;
use super::format::{Block, Document, LazyJson, Module};
use super::path::Call;
use super::read;
use super::resource::Resource;

pub struct TerraformPlan<'a> {
    document: Document<'a>,
    /// The managed resources that exist after the apply.
    resources: Vec<Resource>,
    destroyed: Vec<Resource>,
    /// The data sources that are read during the apply.
    deferred: Vec<Resource>,
    data_sources: OnceCell<DataSources>,
    drift: HashMap<String, LazyJson<'a>>,
    /// Indexes into `resources`, by module instance.
    by_module: HashMap<Vec<Call>, HashMap<String, Vec<usize>>>,
    /// Indexes into `resources`, by type and by id or name.
    by_id: HashMap<(String, String), Vec<usize>>,
    /// The keys of each module call, by the calling module and the call's name.
    module_keys: HashMap<(Vec<Call>, String), BTreeSet<String>>,
}

impl<'a> TerraformPlan<'a> {
    pub fn parse(text: &'a str) -> Result<Self, PlanError> {
        let mut document = read::document(text)?;
        document.configuration.root_module.sort();
        let changes = document.resource_changes.take().unwrap_or_default();
        let drift = document.resource_drift.take().unwrap_or_default();
        let mut plan = Self {
            document,
            resources: Vec::new(),
            destroyed: Vec::new(),
            deferred: Vec::new(),
            data_sources: OnceCell::new(),
            drift: drift.into_iter().map(|each| (each.address.into_owned(), each.change)).collect(),
            by_module: HashMap::new(),
            by_id: HashMap::new(),
            module_keys: HashMap::new(),
        };
        for each in changes {
            let Some(change) = each.change else { continue };
            let resource =
                Resource::new(each.address, &each.module_address, each.kind, &each.name, &each.index, change);
            if each.mode == "data" { plan.deferred.push(resource) } else { plan.add(resource) }
        }
        Ok(plan)
    }

    fn add(&mut self, resource: Resource) {
        if !resource.change.after.is_object() {
            return self.destroyed.push(resource);
        }
        let index = self.resources.len();
        if !self.by_module.contains_key(&resource.module) {
            for (depth, Call { name, key }) in resource.module.iter().enumerate() {
                let call = (resource.module[..depth].to_vec(), name.clone());
                self.module_keys.entry(call).or_default().extend(key.clone());
            }
        }
        self.by_module
            .entry(resource.module.clone())
            .or_default()
            .entry(resource.block.clone())
            .or_default()
            .push(index);
        let [id, name] = ["id", "name"].map(|name| resource.after().get(name).text());
        for id in id.into_iter().chain(name.filter(|_| name != id)) {
            self.by_id.entry((resource.kind.clone(), id.to_owned())).or_default().push(index);
        }
        self.resources.push(resource);
    }

    /// The AWS resources that exist after the apply.
    pub(crate) fn all(&self) -> &[Resource] {
        &self.resources
    }

    pub(crate) fn destroyed(&self) -> &[Resource] {
        &self.destroyed
    }

    pub(crate) fn resources(&self, kind: &str) -> impl Iterator<Item = &Resource> {
        self.resources.iter().filter(move |resource| resource.kind == kind)
    }

    /// The instances of one `resource` block, as indexes into [`Self::all`].
    pub(crate) fn instances(&self, module: &[Call], block: &str) -> &[usize] {
        self.by_module.get(module).and_then(|blocks| blocks.get(block)).map_or(&[], Vec::as_slice)
    }

    /// The instances of one `data` block, which is named as `TYPE.NAME`.
    pub(crate) fn data_source(&self, module: &[Call], block: &str) -> &[Resource] {
        let sources = self.data_sources.get_or_init(|| data::read(&self.document.prior_state, &self.deferred));
        sources.get(&(module.to_vec(), block.to_owned())).map_or(&[], Vec::as_slice)
    }

    /// Whether the plan is from before `&&` and `||` came to skip an error in the operand that does not matter, in
    /// Terraform 1.12 and OpenTofu 1.10.
    pub(crate) fn predates_short_circuits(&self) -> bool {
        let minor = || self.document.terraform_version.as_ref()?.strip_prefix("1.")?.split('.').next()?.parse().ok();
        minor().is_some_and(|minor: u32| minor < if self.document.applyable.is_some() { 12 } else { 10 })
    }

    /// The instances of each block of this type in one module instance.
    pub(crate) fn blocks_of_kind(&self, module: &[Call], kind: &str) -> Vec<&[usize]> {
        let blocks = self.by_module.get(module).into_iter().flat_map(HashMap::values);
        blocks.filter(|indexes| self.resources[indexes[0]].kind == kind).map(Vec::as_slice).collect()
    }

    /// The keys of a module call's instances. An instance that has no AWS resource is missing.
    pub(crate) fn module_keys(&self, caller: &[Call], name: &str) -> impl Iterator<Item = &String> {
        self.module_keys.get(&(caller.to_vec(), name.to_owned())).into_iter().flatten()
    }

    /// The resources of this type that have this id or name. A name can repeat in another region.
    pub(crate) fn with_id(&self, kind: &str, id: &str) -> impl Iterator<Item = &Resource> {
        self.by_id.get(&(kind.to_owned(), id.to_owned())).into_iter().flatten().map(|index| &self.resources[*index])
    }

    /// The resource's values in the state, if they have changed outside Terraform since.
    pub(crate) fn before_drift(&self, resource: &Resource) -> Option<Attribute<'_>> {
        let change = self.drift.get(&resource.address)?.get();
        Some(Attribute { value: &change["before"], sensitive: &change["before_sensitive"], unknown: &Value::Null })
    }

    /// The value that the plan was given for a variable of the root module.
    pub(crate) fn variable(&self, name: &str) -> Option<&Value> {
        self.document.variables.get(name).map(|input| input.value.get())
    }

    pub(crate) fn provider(&self, resource: &Resource) -> Option<&Value> {
        let block = self.module(&resource.module)?.resource(&resource.block)?;
        self.document.configuration.provider_config.get().get(&block.provider_config_key)
    }

    pub(crate) fn module(&self, calls: &[Call]) -> Option<&Module<'a>> {
        let root = &self.document.configuration.root_module;
        calls.iter().try_fold(root, |module, call| module.module_calls.get(&call.name).map(|block| &block.module))
    }

    /// The key and the `source` argument of each module call, with callers before the modules that they call.
    pub fn module_calls(&self) -> Vec<(String, &str)> {
        fn collect<'m>(prefix: &str, module: &'m Module, calls: &mut Vec<(String, &'m str)>) {
            for (name, Block { source, module, .. }) in &module.module_calls {
                calls.push((format!("{prefix}{name}"), source));
                collect(&format!("{prefix}{name}."), module, calls);
            }
        }
        let mut calls = Vec::new();
        collect("", &self.document.configuration.root_module, &mut calls);
        calls.sort();
        calls
    }
}
