//! One resource instance in a plan.

use serde_json::Value;

use super::attribute::{Attribute, PlannedTags};
use super::format::Change;
use super::path::{self, Call};

#[derive(Clone)]
pub struct Resource {
    pub address: String,
    pub kind: String,
    /// The address of its `resource` block in its module, such as `aws_instance.web`.
    pub block: String,
    pub module: Vec<Call>,
    /// The key that `count` or `for_each` gave.
    pub key: Option<String>,
    pub uses_count: bool,
    pub(super) change: Change,
}

impl Resource {
    pub(super) fn new(address: String, module: &str, kind: String, name: &str, index: &Value, change: Change) -> Self {
        // An address with a key that cannot be parsed still gets the checks that need no configuration.
        let module = path::calls(module).unwrap_or_else(|| vec![Call { name: module.to_owned(), key: None }]);
        let block = format!("{kind}.{name}");
        Self { address, kind, block, module, key: path::key(index), uses_count: index.is_number(), change }
    }

    /// Whether the plan does anything to it.
    pub fn is_changed(&self) -> bool {
        self.change.actions.iter().any(|action| action != "no-op")
    }

    /// Whether the apply creates or replaces it.
    pub fn is_new(&self) -> bool {
        self.change.actions.iter().any(|action| action == "create")
    }

    pub fn is_replaced(&self) -> bool {
        self.is_new() && self.is_deleted()
    }

    /// Whether the apply destroys or replaces it. A resource that Terraform only forgets keeps running.
    pub fn is_deleted(&self) -> bool {
        self.change.actions.iter().any(|action| action == "delete")
    }

    /// The top-level arguments whose change forces the replacement, as far as the plan lists them.
    pub fn replaced_because_of(&self) -> Vec<&str> {
        self.change.replace_paths.as_array().into_iter().flatten().filter_map(|path| path[0].as_str()).collect()
    }

    /// The live values that the plan's refresh found.
    pub fn before(&self) -> Attribute<'_> {
        Attribute { value: &self.change.before, sensitive: &self.change.before_sensitive, unknown: &Value::Null }
    }

    pub fn after(&self) -> Attribute<'_> {
        let Change { after, after_sensitive, after_unknown, .. } = &self.change;
        Attribute { value: after, sensitive: after_sensitive, unknown: after_unknown }
    }

    /// Whether any of these attributes is marked sensitive, before or after the change.
    pub fn has_sensitive(&self, names: &[&str]) -> bool {
        names.iter().any(|&name| self.before().get(name).is_sensitive() || self.after().get(name).is_sensitive())
    }

    /// The resource's own tags on one side of the change, in whichever form its type has them.
    pub fn tags<'p>(&self, side: Attribute<'p>) -> PlannedTags<'p> {
        let tags = side.get("tag").items().fold(side.tags(), PlannedTags::and_pair);
        if self.is_tag() { tags.and_pair(side) } else { tags }
    }

    /// Whether it is one EC2 instance.
    pub fn is_instance(&self) -> bool {
        matches!(self.kind.as_str(), "aws_instance" | "aws_spot_instance_request")
    }

    /// Whether it is one tag of another resource, as `aws_ec2_tag` is.
    pub fn is_tag(&self) -> bool {
        self.kind.ends_with("_tag")
    }
}
