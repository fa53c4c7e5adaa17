//! What the checks ask about a resource's configuration.

use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;
use remediator_core::volumes::device::Device;
use serde_json::Value as Json;

use super::collections::pairs;
use super::guess::{Guesser, find_device, qualified};
use super::limits::EvalError;
use super::names::{Resolver, UNREADABLE};
use super::scope::{Names, Scope};
use super::value::{Data, Marks, Value};
use crate::source::Source;
use crate::tfplan::{Resource, TerraformPlan, path};

const NO_DYNAMIC_BLOCKS: &str = "the plan does not show dynamic blocks";

/// A plan, with as much of its source as is available.
pub struct Config<'p> {
    pub plan: &'p TerraformPlan<'p>,
    resolver: Resolver<'p>,
}

/// One nested block of the source. A dynamic block gives one for each element, with the marks of its `for_each`.
struct Nested<'n> {
    body: &'n Body,
    scope: Scope<'n>,
    marks: Marks,
}

impl<'p> Config<'p> {
    pub fn new(plan: &'p TerraformPlan<'p>, source: &'p Source) -> Self {
        Self { plan, resolver: Resolver::new(plan, source) }
    }

    /// The first limit that an evaluation exceeded. After that, no result can be trusted.
    pub fn error(&self) -> Option<&EvalError> {
        self.resolver.limits().error()
    }

    pub fn has_source(&self, resource: &Resource) -> bool {
        self.resolver.body(&resource.module, &resource.block).is_some()
    }

    /// Whether no source was given for the resource's module.
    pub fn may_guess(&self, resource: &Resource) -> bool {
        self.resolver.may_guess(&resource.module)
    }

    /// Whether the source shows that `ignore_changes` covers all of this argument or nested block.
    pub fn ignores_changes(&self, resource: &Resource, name: &str) -> bool {
        let is = |expression: &Expression, name| expression.as_variable().is_some_and(|it| it.as_str() == name);
        let lifecycles =
            self.resolver.body(&resource.module, &resource.block).into_iter().flat_map(|it| it.get_blocks("lifecycle"));
        lifecycles.filter_map(|it| it.body.get_attribute("ignore_changes")).any(|ignored| match &ignored.value {
            Expression::Array(names) => names.iter().any(|it| is(it, name)),
            other => is(other, "all"),
        })
    }

    /// An argument, which is null if it is not set. `path` has the names of the blocks around it, then its own name.
    pub fn argument(&self, resource: &Resource, path: &[&str]) -> Value {
        let Some((name, blocks)) = path.split_last() else { return Data::Null.into() };
        let arguments = self.blocks(resource, blocks, &[name]);
        match arguments.items() {
            Some(blocks) => blocks.first().and_then(|block| block.entry(name)).unwrap_or_else(|| Data::Null.into()),
            None => arguments,
        }
    }

    /// Whether the code gives the argument a value. An argument that is left out may also be unknown in the plan.
    pub fn is_set(&self, resource: &Resource, path: &[&str]) -> bool {
        !self.argument(resource, path).is_null()
    }

    /// A list with a map of these arguments for each nested block at `path`, or an unknown value.
    pub fn blocks(&self, resource: &Resource, path: &[&str], arguments: &[&str]) -> Value {
        let scope = Scope::block(&resource.module, &resource.block, resource.key.as_deref());
        let map = |read: &dyn Fn(&str) -> Option<Value>| {
            Value::map(arguments.iter().map(|&name| (name.to_owned(), read(name).unwrap_or_else(|| Data::Null.into()))))
        };
        if let Some(body) = self.resolver.body(&resource.module, &resource.block) {
            let from_source = |Nested { body, scope, marks }| {
                map(&|name| Some(self.resolver.evaluate(&scope, &body.get_attribute(name)?.value))).marked(&marks)
            };
            let nested = self.expand(Nested { body, scope, marks: Marks::default() }, path);
            return nested.map_or_else(|unknown| unknown, |nested| Value::list(nested.into_iter().map(from_source)));
        }
        let Some(block) = self.resolver.planned(&resource.module, &resource.block) else {
            return Value::unknown("the plan does not show the resource's configuration");
        };
        let children = |parents: Vec<&'p Json>, name: &&str| {
            parents.into_iter().flat_map(|parent| parent[*name].as_array().into_iter().flatten()).collect()
        };
        match path.iter().fold(vec![block.expressions.get()], children) {
            blocks if blocks.is_empty() => {
                Value::unknown(if self.may_guess(resource) { NO_DYNAMIC_BLOCKS } else { UNREADABLE })
            }
            blocks => {
                Value::list(blocks.iter().map(|it| map(&|name| Some(self.resolver.guess(&scope, it.get(name)?)))))
            }
        }
    }

    /// The error is the unknown `for_each` of a dynamic block.
    fn expand<'n>(&self, outer: Nested<'n>, path: &[&str]) -> Result<Vec<Nested<'n>>, Value> {
        let Some((&name, rest)) = path.split_first() else { return Ok(vec![outer]) };
        let mut found = Vec::new();
        for block in outer.body.blocks() {
            let nested = |body, scope, marks: &Marks| self.expand(Nested { body, scope, marks: marks.clone() }, rest);
            if block.has_ident(name) {
                found.extend(nested(&block.body, outer.scope.clone(), &outer.marks)?);
            } else if block.has_ident("dynamic") && block.has_exact_labels(&[name]) {
                let setting = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
                let (Some(for_each), Some(content)) = (setting("for_each"), block.body.get_blocks("content").next())
                else {
                    return Err(Value::unknown("a dynamic block has no for_each or no content"));
                };
                let iterator = setting("iterator").and_then(|it| it.as_variable()).map_or(name, |it| it.as_str());
                let collection = self.resolver.evaluate(&outer.scope, for_each).marked(&outer.marks);
                for (key, value) in
                    pairs(&collection).map_err(|_| Value::unknown(collection.why_not("a collection")))?
                {
                    let item = Value::map([("key".to_owned(), key), ("value".to_owned(), value)]);
                    found.extend(nested(&content.body, outer.scope.clone().with(iterator, item), &collection.marks)?);
                }
            }
        }
        Ok(found)
    }

    /// Without the source: the one object among the module's inputs that describes this device of the instance.
    pub fn guess_device(&self, instance: &Resource, device: &Device) -> Option<Value> {
        let module = &instance.module;
        // With several instance blocks, the object could be for any of them.
        if self.plan.blocks_of_kind(module, &instance.kind).len() != 1 {
            return None;
        }
        let mut found = Vec::new();
        for name in self.plan.module(module)?.variables.get().as_object()?.keys() {
            let input = self.resolver.lookup(&Scope::module(module), "var", name);
            let input = input.guessed_from(&qualified(module, &format!("var.{name}")));
            let own = instance.key.as_ref().and_then(|key| input.entry(key));
            find_device(&own.unwrap_or(input), &|name| Device::new(name) == *device, &mut found);
        }
        <[_; 1]>::try_from(found).ok().map(|[only]| only)
    }

    /// The resource that a value is, or that the value is a computed attribute of.
    pub fn resource_of(&self, value: &Value) -> Option<&'p Resource> {
        match value.data {
            Data::Resource(index) | Data::Computed(index) => self.plan.all().get(index),
            _ => None,
        }
    }

    /// The resource of type `kind` that an argument of `from` names, and the origin of a guess. `id` is the planned
    /// value of the argument.
    pub fn target(
        &self,
        from: &Resource,
        kind: &str,
        id: Option<&str>,
        path: &[&str],
    ) -> Option<(&'p Resource, Marks)> {
        if let Some(id) = id {
            let region = self.region(from).0;
            return self.plan.with_id(kind, id).find(|it| self.region(it).0 == region).map(|it| (it, Marks::default()));
        }
        let value = self.argument(from, path);
        if value.is_unknown() && self.may_guess(from) {
            // A module usually passes its own new resource through a local or a dynamic block.
            let [&[only]] = self.plan.blocks_of_kind(&from.module, kind)[..] else { return None };
            let only = Some(&self.plan.all()[only]).filter(|only| only.is_new())?;
            return Some((only, Value::from(Data::Null).guessed_from(&only.address).marks));
        }
        // An expression whose only reference is a resource can only give that resource's id.
        Some((self.resource_of(&value).filter(|it| it.kind == kind)?, Marks { guess: None, ..value.marks }))
    }

    /// The region from the resource, or else from its provider block, and whether the region is sensitive.
    pub fn region(&self, resource: &Resource) -> (Option<String>, bool) {
        let of_provider = self.plan.provider(resource).and_then(|provider| {
            let module = path::calls(provider["module_address"].as_str().unwrap_or_default())?;
            Some(
                Guesser { names: &self.resolver, scope: &Scope::module(&module) }
                    .evaluate(provider["expressions"].get("region")?),
            )
        });
        let sensitive =
            resource.has_sensitive(&["region"]) || of_provider.as_ref().is_some_and(|it| it.marks.sensitive);
        let after = if resource.after().value.is_object() { resource.after() } else { resource.before() };
        let of_arn = || after.get("arn").text()?.split(':').nth(3).filter(|region| !region.is_empty());
        let region = after.get("region").text().or_else(of_arn).or_else(|| of_provider.as_ref()?.as_text());
        (region.map(str::to_owned), sensitive)
    }
}
