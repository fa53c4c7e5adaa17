//! Where an expression is evaluated, and how it reads the names that it refers to.

use hcl_edit::{Decorated, Ident};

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
}

impl<'s> Scope<'s> {
    pub fn module(module: &'s [Call]) -> Self {
        Self { module, instance: None, bindings: Vec::new() }
    }

    pub fn block(module: &'s [Call], address: &'s str, key: Option<&'s str>) -> Self {
        Self { instance: key.map(|key| (address, key)), ..Self::module(module) }
    }

    pub fn with(mut self, name: &str, value: Value) -> Self {
        self.bindings.push((name.to_owned(), value));
        self
    }

    /// With the variables of one turn of a `for`.
    pub fn bound(&self, key_name: Option<&Decorated<Ident>>, name: &Ident, key: Value, value: Value) -> Self {
        let keyed = key_name.into_iter().fold(self.clone(), |scope, name| scope.with(name.as_str(), key.clone()));
        keyed.with(name.as_str(), value)
    }

    pub fn binding(&self, name: &str) -> Option<&Value> {
        self.bindings.iter().rev().find(|(bound, _)| bound == name).map(|(_, value)| value)
    }
}

/// What an expression needs from the rest of the configuration.
pub trait Names {
    /// The value of `root.name`, such as `var.size` or `aws_subnet.private`. A data source's name has its type.
    fn lookup(&self, scope: &Scope, root: &str, name: &str) -> Value;
    /// An attribute or an element of any value, including a resource and a module.
    fn member(&self, value: &Value, key: &str) -> Value;
    /// Whether the call of this module instance sets the variable.
    fn is_input_set(&self, module: &[Call], name: &str) -> bool;
    /// Whether `false && x` and `true || x` are known to fail if `x` does.
    fn fails_on_either_operand(&self) -> bool;
    fn limits(&self) -> &Limits;
}
