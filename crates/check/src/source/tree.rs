//! The modules whose source is available, by their place in the module tree.

use std::collections::HashMap;
use std::rc::Rc;

use super::module::{Declared, Location, ModuleSource};
use crate::tfplan::path::{Call, module_key};
use crate::tfplan::{Resource, TerraformPlan};

#[derive(Default)]
pub struct Source {
    modules: HashMap<String, Entry>,
    /// The value of `terraform.workspace`, which a plan does not record.
    pub workspace: Option<String>,
}

struct Entry {
    module: Rc<ModuleSource>,
    is_downloaded: bool,
}

impl Source {
    /// `key` is empty for the root module, and `a.b` for `module.a.module.b`.
    pub fn insert(&mut self, key: &str, module: Rc<ModuleSource>, is_downloaded: bool) {
        self.modules.insert(key.to_owned(), Entry { module, is_downloaded });
    }

    /// False if the root module declares none of the plan's root resources and module calls.
    pub fn matches(&self, plan: &TerraformPlan) -> bool {
        let (Some(source), Some(planned)) = (self.module(&[]), plan.module(&[])) else { return true };
        let resources = planned.resources.iter().map(|block| block.address.clone());
        let calls = planned.module_calls.keys().map(|name| format!("module.{name}"));
        let addresses: Vec<_> = resources.filter(|address| !address.starts_with("data.")).chain(calls).collect();
        addresses.is_empty() || source.is_partial || addresses.iter().any(|address| source.block(address).is_some())
    }

    pub(crate) fn module(&self, calls: &[Call]) -> Option<&ModuleSource> {
        self.entry(calls).map(|entry| &*entry.module)
    }

    pub(crate) fn is_downloaded(&self, calls: &[Call]) -> bool {
        self.entry(calls).is_some_and(|entry| entry.is_downloaded)
    }

    fn entry(&self, calls: &[Call]) -> Option<&Entry> {
        if self.modules.is_empty() { None } else { self.modules.get(&module_key(calls)) }
    }

    /// The resource's own block, then each module call that leads to it, with whether the file was downloaded.
    pub(crate) fn enclosing(&self, resource: &Resource) -> impl Iterator<Item = (&Declared, bool)> {
        (0..=resource.module.len()).rev().filter_map(|depth| {
            let entry = self.entry(&resource.module[..depth])?;
            let call = resource.module.get(depth).map(|call| format!("module.{}", call.name));
            Some((entry.module.block(call.as_ref().unwrap_or(&resource.block))?, entry.is_downloaded))
        })
    }

    /// The innermost block that is in the user's own files.
    pub(crate) fn location(&self, resource: &Resource) -> Option<Location> {
        self.enclosing(resource).find(|(_, is_downloaded)| !is_downloaded).map(|(block, _)| block.location.clone())
    }
}
