//! Where an expression is evaluated, and how it reads the names that it refers to.

use super::limits::Limits;
use super::value::Value;
use crate::tfplan::path::Call;

#[derive(Clone)]
pub struct Scope<'s> {
    pub module: &'s [Call],
    /// The address of the enclosing `resource` or `module` block and its instance key, if it has one.
    pub instance: Option<(&'s str, &'s str)>,
    /// The variables of enclosing `for` expressions and dynamic blocks, with the innermost last.
    pub bindings: Vec<(String, Value)>,
    /// Inside `try` or `can`. Elsewhere an error is impossible, because planning succeeded.
    pub may_fail: bool,
}

impl<'s> Scope<'s> {
    pub fn module(module: &'s [Call]) -> Self {
        Self { module, instance: None, bindings: Vec::new(), may_fail: false }
    }

    pub fn block(module: &'s [Call], address: &'s str, key: Option<&'s str>) -> Self {
        Self { instance: key.map(|key| (address, key)), ..Self::module(module) }
    }

    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.bindings.push((name.to_owned(), value));
        self
    }

    pub fn binding(&self, name: &str) -> Option<&Value> {
        self.bindings.iter().rev().find(|(bound, _)| bound == name).map(|(_, value)| value)
    }
}

/// What an expression needs from the rest of the configuration.
pub trait Names {
    /// The value of `root.name`, such as `var.size` or `aws_subnet.private`.
    fn lookup(&self, scope: &Scope, root: &str, name: &str) -> Value;
    /// An attribute or an element of any value, including a resource and a module.
    fn member(&self, value: &Value, key: &str) -> Value;
    /// Whether the call of this module instance sets the variable.
    fn is_input_set(&self, module: &[Call], name: &str) -> bool;
    fn limits(&self) -> &Limits;
}
