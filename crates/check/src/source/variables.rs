//! Two versions of a `.tfvars` or `.tfvars.json` file.

use std::collections::{HashMap, HashSet};

use super::syntax;

/// The variables whose values differ, or `None` if a version cannot be parsed.
pub struct VariableFile(Option<HashSet<String>>);

impl VariableFile {
    /// A version that does not exist is empty.
    pub fn compare(old: &str, new: &str) -> Self {
        let json = |text: &str| match text {
            "" => Some(HashMap::new()),
            _ => serde_json::from_str::<HashMap<String, serde_json::Value>>(text).ok(),
        };
        let hcl = |text: &str| {
            let body = syntax::parse(text).ok().filter(|parsed| parsed.faults.is_empty())?.body?;
            Some(body.into_attributes().map(|it| (it.key.as_str().to_owned(), it.value)).collect())
        };
        Self(differing(json(old), json(new)).or_else(|| differing(hcl(old), hcl(new))))
    }

    pub(crate) fn changes(&self, variable: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(variable))
    }
}

fn differing<T: PartialEq>(
    old: Option<HashMap<String, T>>,
    new: Option<HashMap<String, T>>,
) -> Option<HashSet<String>> {
    let (old, new) = (old?, new?);
    Some(old.keys().chain(new.keys()).filter(|name| old.get(*name) != new.get(*name)).cloned().collect())
}
