//! The values of variables, locals, resources and module outputs, each evaluated once for each module instance.

use std::cell::RefCell;
use std::collections::HashMap;

use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;

use super::collections::{element, pairs};
use super::constraint::Constraint;
use super::expression::Evaluator;
use super::guess::{Guesser, not_shown, qualified};
use super::limits::{EvalError, Limits};
use super::scope::{Names, Scope};
use super::types::Type;
use super::value::{AFTER_APPLY, Data, Value};
use crate::source::Source;
use crate::tfplan::path::Call;
use crate::tfplan::{Attribute, Block, Resource, TerraformPlan};

pub const UNREADABLE: &str = "a block is missing from the source, is in JSON, is overridden or cannot be parsed";

/// By module instance and name. `None` marks a name that is being evaluated.
type Cache = HashMap<(Vec<Call>, String), Option<Value>>;

pub struct Resolver<'p> {
    pub plan: &'p TerraformPlan<'p>,
    pub source: &'p Source,
    limits: Limits,
    cache: RefCell<Cache>,
}

impl<'p> Resolver<'p> {
    pub fn new(plan: &'p TerraformPlan<'p>, source: &'p Source) -> Self {
        Self { plan, source, limits: Limits::default(), cache: RefCell::default() }
    }

    /// The body of a top-level block, if its source is available.
    pub fn body(&self, module: &[Call], address: &str) -> Option<&'p Body> {
        Some(&self.source.module(module)?.block(address)?.body)
    }

    /// The plan's record of a `resource` or `module` block.
    pub fn planned(&self, module: &[Call], address: &str) -> Option<&'p Block<'p>> {
        let module = self.plan.module(module)?;
        address.strip_prefix("module.").map_or_else(|| module.resource(address), |name| module.module_calls.get(name))
    }

    pub fn evaluate(&self, scope: &Scope, expression: &Expression) -> Value {
        Evaluator { names: self, scope, doubt: None }.evaluate(expression)
    }

    /// Only in a module without source. Where the source was given, a part that cannot be read is unknown.
    pub fn may_guess(&self, module: &[Call]) -> bool {
        self.source.module(module).is_none()
    }

    /// Reads an expression from the plan, for a block whose source is not available.
    pub fn guess(&self, scope: &Scope, expression: &serde_json::Value) -> Value {
        let guesser = Guesser { names: self, scope };
        match self.may_guess(scope.module) {
            true => guesser.evaluate(expression),
            false => guesser.certain(expression).unwrap_or_else(|| Value::unknown(UNREADABLE)),
        }
    }

    fn cached(&self, module: &[Call], name: String, evaluate: impl FnOnce() -> Option<Value>) -> Value {
        let key = (module.to_vec(), name);
        if let Some(entry) = self.cache.borrow().get(&key) {
            return entry.clone().unwrap_or_else(|| self.limits.fail(EvalError::Cycle(qualified(module, &key.1))));
        }
        self.cache.borrow_mut().insert(key.clone(), None);
        let missing = || Value::unknown(not_shown(&qualified(module, &key.1)));
        // Planning succeeded, so an error here means that the source has changed since.
        let value = self.limits.step(|| evaluate().filter(|value| !value.is_error()).unwrap_or_else(missing));
        self.cache.borrow_mut().insert(key, Some(value.clone()));
        value
    }

    /// The value that the plan or the module call gives a variable.
    fn input(&self, module: &[Call], name: &str) -> Option<Value> {
        let Some((call, caller)) = module.split_last() else {
            let given = self.plan.variable(name).map(Value::from_json);
            return Some(given.unwrap_or_else(|| Value::unknown(not_shown(&format!("var.{name}")))));
        };
        let address = format!("module.{}", call.name);
        let scope = Scope::block(caller, &address, call.key.as_deref());
        match self.body(caller, &address) {
            Some(body) => Some(self.evaluate(&scope, &body.get_attribute(name)?.value)),
            None => Some(self.guess(&scope, self.planned(caller, &address)?.expressions.get().get(name)?)),
        }
    }

    fn variable(&self, module: &[Call], name: &str) -> Option<Value> {
        let planned = self.plan.module(module).map_or(&serde_json::Value::Null, |it| &it.variables.get()[name]);
        let (input, sensitive) = (self.input(module, name), planned["sensitive"] == true);
        let Some(body) = self.body(module, &format!("variable.{name}")) else {
            // Only the source has the type, which may convert the value and add to it.
            if !self.may_guess(module) {
                return Some(Value::unknown(UNREADABLE));
            }
            // The plan leaves out a default that is null.
            let default = || planned.is_object().then(|| Value::from_json(&planned["default"]));
            return Some(input.or_else(default)?.sensitive_if(sensitive));
        };
        let constant = |expression: &Expression| self.evaluate(&Scope::module(module), expression);
        let setting = |name| body.get_attribute(name).map(|attribute| constant(&attribute.value));
        let is = |name, wanted| setting(name).and_then(|value| value.to_bool()) == Some(wanted);
        let value = match input {
            Some(null) if null.is_null() && is("nullable", false) => setting("default")?.marked(&null.marks),
            Some(value) => value,
            None => setting("default")?,
        };
        let value = value.sensitive_if(sensitive || is("sensitive", true));
        self.limits.count(&value);
        Some(match body.get_attribute("type") {
            Some(constraint) => Constraint { names: self, constant: &constant }.apply(&value, &constraint.value),
            None => value,
        })
    }

    fn output(&self, module: &[Call], name: &str) -> Option<Value> {
        let planned = self.plan.module(module).and_then(|module| module.outputs.get().get(name));
        let value = match self.body(module, &format!("output.{name}")) {
            Some(body) => self.evaluate(&Scope::module(module), &body.get_attribute("value")?.value),
            None => self.guess(&Scope::module(module), &planned?["expression"]),
        };
        Some(value.sensitive_if(planned.is_some_and(|output| output["sensitive"] == true)))
    }

    fn for_each(&self, module: &[Call], address: &str) -> Value {
        let scope = Scope::module(module);
        self.cached(module, format!("the for_each of {address}"), || match self.body(module, address) {
            Some(body) => Some(self.evaluate(&scope, &body.get_attribute("for_each")?.value)),
            None if !self.may_guess(module) => Some(Value::unknown(UNREADABLE)),
            None => {
                let expression = self.planned(module, address)?.for_each_expression.get();
                Some(Guesser { names: self, scope: &scope }.for_each(expression))
            }
        })
    }

    fn each_value(&self, module: &[Call], address: &str, key: &str) -> Value {
        let collection = self.for_each(module, address);
        match collection.data {
            Data::Map(_) => collection.entry(key).unwrap_or_else(|| Value::unknown(not_shown("each.value"))),
            Data::List(_) | Data::Unordered(_) if collection.marks.guess.is_none() => Value::text(key),
            _ => Value::unknown(collection.why_not("a map")),
        }
    }

    /// One instance, a list for `count`, or a map for `for_each`.
    fn resources(&self, module: &[Call], address: &str) -> Option<Value> {
        let (indexes, all) = (self.plan.instances(module, address), self.plan.all());
        let instances = indexes.iter().map(|index| (all[*index].key.clone(), Value::from(Data::Resource(*index))));
        match indexes.first().map(|index| &all[*index]) {
            Some(first) => Some(collect_instances(instances.collect(), first.uses_count)),
            None => self.no_instances(module, address),
        }
    }

    fn data_source(&self, module: &[Call], name: &str) -> Option<Value> {
        let instances = self.plan.data_source(module, name);
        let values = instances.iter().map(|it| (it.key.clone(), data_value(it)));
        match instances.first() {
            Some(first) => Some(collect_instances(values.collect(), first.uses_count)),
            None => self.no_instances(module, &format!("data.{name}")),
        }
    }

    /// An empty list or map. The plan is searched only for AWS resources, so any other block must show that it has none.
    fn no_instances(&self, module: &[Call], address: &str) -> Option<Value> {
        let block = self.planned(module, address)?;
        let uses_count = block.count_expression.is_present();
        let is_empty = match address.starts_with("aws_") {
            true => uses_count || block.for_each_expression.is_present(),
            false => self.evaluated_keys(module, address)?.is_empty(),
        };
        is_empty.then(|| collect_instances(vec![], uses_count))
    }

    fn modules(&self, caller: &[Call], name: &str) -> Option<Value> {
        let address = format!("module.{name}");
        let block = self.planned(caller, &address)?;
        let uses_count = block.count_expression.is_present();
        let keys: Vec<_> = if uses_count || block.for_each_expression.is_present() {
            let in_plan = || self.plan.module_keys(caller, name).cloned().collect();
            self.evaluated_keys(caller, &address).unwrap_or_else(in_plan).into_iter().map(Some).collect()
        } else {
            vec![None]
        };
        let instance = |key: Option<String>| {
            let path = [caller, &[Call { name: name.to_owned(), key: key.clone() }]].concat();
            (key, Data::Module(path.into()).into())
        };
        Some(collect_instances(keys.into_iter().map(instance).collect(), uses_count))
    }

    /// The instance keys of a block, if its source gives them.
    fn evaluated_keys(&self, caller: &[Call], address: &str) -> Option<Vec<String>> {
        const MAX_COUNT: u32 = 100_000;
        // Only the key of a set whose type is not known is unknown.
        let key = |(key, value): &(Value, Value)| if key.is_unknown() { value.to_text() } else { key.to_text() };
        match self.body(caller, address)?.get_attribute("count") {
            Some(count) => {
                let count = self.evaluate(&Scope::module(caller), &count.value).to_whole_number()?;
                (count <= MAX_COUNT).then(|| (0..count).map(|index| index.to_string()).collect())
            }
            None => pairs(&self.for_each(caller, address)).ok()?.iter().map(key).collect(),
        }
    }
}

fn collect_instances(mut instances: Vec<(Option<String>, Value)>, uses_count: bool) -> Value {
    match &instances[..] {
        [(None, only)] => only.clone(),
        _ if uses_count => {
            let index = |key: &Option<String>| key.as_ref().and_then(|key| key.parse::<usize>().ok());
            instances.sort_by_key(|(key, _)| index(key));
            // A plan made with `-target` may lack some instances.
            if instances.iter().enumerate().any(|(position, (key, _))| index(key) != Some(position)) {
                return Value::map(instances.into_iter().map(|(key, value)| (key.unwrap_or_default(), value)));
            }
            Value::list(instances.into_iter().map(|(_, value)| value))
        }
        _ => Value::map(instances.into_iter().map(|(key, value)| (key.unwrap_or_default(), value))),
    }
}

/// The planned value of an attribute. `resource` is the index of a managed resource.
fn planned_value(after: Attribute, name: &str, resource: Option<usize>) -> Value {
    let attribute = after.get(name);
    let value = match (name, resource) {
        _ if !attribute.is_unknown() => match after.value.get(name) {
            Some(json) => Value::from_provider(json),
            None => Value::unknown("the plan does not show the attribute"),
        },
        ("id" | "arn" | "name", Some(index)) => Data::Computed(index).into(),
        // It has the name of a node group's one Auto Scaling group.
        ("resources", Some(index)) => Value::from(Data::Computed(index)).typed(Type::Unknown),
        _ => Value::unknown(AFTER_APPLY),
    };
    value.sensitive_if(attribute.is_sensitive())
}

fn data_value(source: &Resource) -> Value {
    let after = source.after();
    // A state does not always mark the attributes that the provider's schema calls sensitive.
    let is_secret = |name: &str| {
        ["secret", "vault_", "sops_"].iter().any(|word| source.kind.contains(word))
            || (source.kind.starts_with("aws_ssm_parameter") && name.starts_with("value"))
    };
    Value::map(after.names().map(|name| (name.clone(), planned_value(after, name, None).sensitive_if(is_secret(name)))))
}

impl Names for Resolver<'_> {
    fn lookup(&self, scope: &Scope, root: &str, name: &str) -> Value {
        let (module, address) = (scope.module, format!("{root}.{name}"));
        match (root, name, scope.instance) {
            ("count", "index", Some((_, key))) => key.parse().map_or_else(|_| Value::error(), Value::count),
            ("each", "key", Some((_, key))) => Value::text(key),
            ("each", "value", Some((block, key))) => self.each_value(module, block, key),
            ("terraform" | "tofu", "workspace", _) => self.source.workspace.as_ref().map_or_else(
                || Value::unknown("the value depends on the workspace, and TF_WORKSPACE is not set"),
                Value::text,
            ),
            ("data", ..) => self.cached(module, address, || self.data_source(module, name)),
            ("var", ..) => self.cached(module, address, || self.variable(module, name)),
            ("module", ..) => self.cached(module, address, || self.modules(module, name)),
            ("local", ..) => self.cached(module, address, || {
                Some(self.evaluate(&Scope::module(module), self.source.module(module)?.local(name)?))
            }),
            _ => self.cached(module, address.clone(), || self.resources(module, &address)),
        }
    }

    fn member(&self, value: &Value, key: &str) -> Value {
        match &value.data {
            Data::Resource(index) => planned_value(self.plan.all()[*index].after(), key, Some(*index)),
            Data::Module(module) => self.cached(module, format!("output.{key}"), || self.output(module, key)),
            _ => element(value, key),
        }
        .marked(&value.marks)
    }

    fn is_input_set(&self, module: &[Call], name: &str) -> bool {
        let call =
            module.split_last().and_then(|(call, caller)| self.plan.module(caller)?.module_calls.get(&call.name));
        call.is_some_and(|call| call.expressions.get().get(name).is_some())
    }

    fn fails_on_either_operand(&self) -> bool {
        self.plan.predates_short_circuits()
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }
}
