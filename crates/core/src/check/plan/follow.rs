//! Follows an expression through variables, module calls and outputs.
//!
//! A plan gives an expression as a constant, or as the references in it and nothing else. We follow it
//! where it has one reference, perhaps indexed by `count.index` or `each.key`. Locals are not in a plan.

use serde_json::Value;

use super::attribute::whole_number;
use super::format::{Block, Module};
use super::path::{self, Call, Step};
use super::{Plan, Resource};

/// Far more than real modules need. It ends a cycle in a damaged file.
const MAX_HOPS: usize = 64;

/// A value as the configuration gives it.
pub struct Configured<T> {
    pub value: T,
    /// The outermost variable that it was read from. Any arithmetic on that is hidden.
    pub variable: Option<String>,
    pub sensitive: bool,
}

/// Where an expression stands: in a block of a module, evaluated for one key.
#[derive(Clone)]
struct Site<'p> {
    module: Vec<Call>,
    key: Option<String>,
    for_each: &'p Value,
}

enum End<'p> {
    Value(&'p Value),
    /// By its index in the plan.
    Resource(usize),
}

/// One walk from an expression to its end.
struct Walk<'p, 'a> {
    plan: &'p Plan<'a>,
    hops: usize,
    variable: Option<String>,
    sensitive: bool,
}

impl<'a> Plan<'a> {
    /// The whole number that an expression of the resource gives, or why the plan does not show it.
    pub fn number(&self, resource: &Resource, expression: &Value) -> Result<Configured<u32>, String> {
        self.configured(resource, expression, "a whole number", whole_number)
    }

    pub fn text(&self, resource: &Resource, expression: &Value) -> Result<Configured<String>, String> {
        self.configured(resource, expression, "a string", |value| value.as_str().map(str::to_owned))
    }

    fn configured<T>(
        &self,
        resource: &Resource,
        expression: &Value,
        wanted: &str,
        read: impl Fn(&Value) -> Option<T>,
    ) -> Result<Configured<T>, String> {
        let mut walk = Walk::new(self);
        let value = match walk.follow(&self.site(resource), expression, Vec::new())? {
            End::Value(value) => read(value),
            End::Resource(other) => return Err(format!("it comes from {}", self.resources[other].address)),
        };
        match value {
            Some(value) => Ok(Configured { value, variable: walk.variable, sensitive: walk.sensitive }),
            None => Err(format!("it is worked out from {}, which is not {wanted}", walk.origin())),
        }
    }

    pub(super) fn referent(&self, from: &Resource, kind: &str, expression: &Value) -> Option<&Resource> {
        match Walk::new(self).follow(&self.site(from), expression, Vec::new()) {
            Ok(End::Resource(index)) => Some(&self.resources[index]).filter(|resource| resource.kind == kind),
            _ => None,
        }
    }

    /// The resources in a list such as `[aws_subnet.a.id, aws_subnet.b.id]` or `aws_subnet.all[*].id`, if
    /// it refers to nothing else.
    pub fn referents(&self, from: &Resource, kind: &str, expression: &Value) -> Option<Vec<&Resource>> {
        let mut found = Vec::new();
        for reference in references(expression)? {
            let [kind_step, name, rest @ ..] = &reference[..] else { return None };
            let block = (from.module.clone(), format!("{}.{}", kind_step.text(), name.text()));
            let instances = self.by_block.get(&block).filter(|_| kind_step.text() == kind)?;
            match rest.first() {
                Some(Step::Key(key)) => found.push(*instances.get(&Some(key.clone()))?),
                _ => found.extend(instances.values()),
            }
        }
        found.sort_unstable();
        Some(found.into_iter().map(|index| &self.resources[index]).collect())
    }

    /// The `region` of the resource's provider, and whether it is sensitive.
    pub(super) fn provider_region(&self, resource: &Resource) -> Option<(&Value, bool)> {
        let provider = &self.document.configuration.provider_config.get()[&self.block(resource)?.provider_config_key];
        let module = path::calls(provider["module_address"].as_str().unwrap_or_default())?;
        let mut walk = Walk::new(self);
        let site = Site { module, key: None, for_each: &Value::Null };
        match walk.follow(&site, &provider["expressions"]["region"], Vec::new()) {
            Ok(End::Value(region)) => Some((region, walk.sensitive)),
            _ => None,
        }
    }

    pub(super) fn block(&self, resource: &Resource) -> Option<&Block<'a>> {
        self.module(&resource.module)?.resource(&resource.block_address())
    }

    fn module(&self, calls: &[Call]) -> Option<&Module<'a>> {
        let root = &self.document.configuration.root_module;
        calls.iter().try_fold(root, |module, call| module.module_calls.get(&call.name).map(|block| &block.module))
    }

    fn site(&self, resource: &Resource) -> Site<'_> {
        let for_each = self.block(resource).map_or(&Value::Null, |block| block.for_each_expression.get());
        Site { module: resource.module.clone(), key: resource.key.clone(), for_each }
    }
}

impl<'p, 'a> Walk<'p, 'a> {
    fn new(plan: &'p Plan<'a>) -> Self {
        Self { plan, hops: 0, variable: None, sensitive: false }
    }

    fn origin(&self) -> &str {
        self.variable.as_deref().unwrap_or("a constant")
    }

    /// `within` is the part of the expression's value that is wanted.
    fn follow<'e>(&mut self, site: &Site<'p>, expression: &'e Value, within: Vec<Step>) -> Result<End<'e>, String>
    where
        'p: 'e,
    {
        self.hops += 1;
        if let Some(constant) = expression.get("constant_value") {
            return self.member(constant, &within);
        }
        let all = references(expression).filter(|_| self.hops <= MAX_HOPS).unwrap_or_default();
        let (keys, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|reference| is_own_key(reference));
        let mut reference = match <[_; 1]>::try_from(others) {
            Ok([only]) => only,
            Err(others) if others.is_empty() => return Err("the plan does not show its expression".to_owned()),
            Err(others) => {
                let names: Vec<_> = others.iter().map(|reference| head(reference)).collect();
                return Err(format!("it is worked out from {}", names.join(" and ")));
            }
        };
        reference.extend(site.key.clone().filter(|_| !keys.is_empty()).map(Step::Key));
        reference.extend(within);

        let hidden = || format!("it comes from {}, which the plan does not show", head(&reference));
        let [root, name, rest @ ..] = &reference[..] else { return Err(hidden()) };
        let end = match (root.text(), name.text()) {
            ("var", name) => self.variable(&site.module, name, rest),
            ("each", "value") => site.key.clone().map(|key| {
                let within = std::iter::once(Step::Key(key)).chain(rest.iter().cloned()).collect();
                self.follow(&Site { key: None, ..site.clone() }, site.for_each, within)
            }),
            ("module", name) => self.output(&site.module, name, rest),
            (kind, name) => {
                let instances = self.plan.by_block.get(&(site.module.clone(), format!("{kind}.{name}")));
                let index = instances.and_then(|all| all.get(&split_key(rest).0));
                index.map(|index| Ok(End::Resource(*index)))
            }
        };
        end.unwrap_or_else(|| Err(hidden()))
    }

    fn variable(&mut self, module: &[Call], name: &str, within: &[Step]) -> Option<Result<End<'p>, String>> {
        let declared = &self.plan.module(module)?.variables.get()[name];
        self.sensitive |= declared["sensitive"] == true;
        let Some((call, outer)) = module.split_last() else {
            self.variable = Some(format!("var.{name}"));
            let given = self.plan.document.variables.get(name).map(|input| input.value.get());
            return Some(self.member(given.or(declared.get("default"))?, within));
        };
        let path: Vec<_> = module.iter().map(|call| format!("module.{}", call.name)).collect();
        self.variable = Some(format!("var.{name} of {}", path.join(".")));
        let block = self.plan.module(outer)?.module_calls.get(&call.name)?;
        let site = Site { module: outer.to_vec(), key: call.key.clone(), for_each: block.for_each_expression.get() };
        Some(match block.expressions.get().get(name) {
            Some(argument) => self.follow(&site, argument, within.to_vec()),
            None => self.member(declared.get("default")?, within),
        })
    }

    fn output(&mut self, outer: &[Call], name: &str, rest: &[Step]) -> Option<Result<End<'p>, String>> {
        let (key, rest) = split_key(rest);
        let module = [outer, &[Call { name: name.to_owned(), key }]].concat();
        let (output, within) = rest.split_first()?;
        let output = self.plan.module(&module)?.outputs.get().get(output.text())?;
        self.sensitive |= output["sensitive"] == true;
        Some(self.follow(&Site { module, key: None, for_each: &Value::Null }, &output["expression"], within.to_vec()))
    }

    fn member<'e>(&self, value: &'e Value, within: &[Step]) -> Result<End<'e>, String> {
        let member = within.iter().try_fold(value, |value, step| step.of(value));
        member.map(End::Value).ok_or_else(|| format!("it is worked out from {}", self.origin()))
    }
}

/// The references in an expression. The plan follows each with its own prefixes, which are dropped.
fn references(expression: &Value) -> Option<Vec<Vec<Step>>> {
    let mut distinct: Vec<Vec<Step>> = Vec::new();
    let mut previous = Vec::new();
    for reference in expression["references"].as_array()? {
        let steps = path::steps(reference.as_str()?)?;
        if !previous.starts_with(&steps) && !distinct.contains(&steps) {
            distinct.push(steps.clone());
        }
        previous = steps;
    }
    Some(distinct)
}

fn is_own_key(reference: &[Step]) -> bool {
    matches!(head(reference).as_str(), "count.index" | "each.key")
}

fn head(reference: &[Step]) -> String {
    let length = if reference.first().is_some_and(|root| root.text() == "data") { 3 } else { 2 };
    reference.iter().take(length).map(Step::text).collect::<Vec<_>>().join(".")
}

fn split_key(steps: &[Step]) -> (Option<String>, &[Step]) {
    match steps {
        [Step::Key(key), rest @ ..] => (Some(key.clone()), rest),
        _ => (None, steps),
    }
}
