//! Reads an expression from the plan, for a block whose source is not available.
//!
//! A plan gives an expression as a constant, or as the list of references in it. Locals, functions and arithmetic
//! are missing, so every value that is read through a reference is marked as a guess.

use serde_json::Value as Json;

use super::collections::only_value;
use super::scope::{Names, Scope};
use super::value::{Data, Marks, Value};
use crate::tfplan::path::{self, Call, PathSegment};

type Reference = Vec<PathSegment>;

pub struct Guesser<'g> {
    pub names: &'g dyn Names,
    pub scope: &'g Scope<'g>,
}

impl Guesser<'_> {
    pub fn evaluate(&self, expression: &Json) -> Value {
        self.names.limits().step(|| match expression.get("constant_value") {
            Some(constant) => Value::from_json(constant),
            None => self.combine(references(expression)),
        })
    }

    /// What needs no guess: a constant, or the id of the only resource that the expression refers to.
    pub fn certain(&self, expression: &Json) -> Option<Value> {
        let value = self.evaluate(expression);
        let is_id = matches!(value.data, Data::Computed(_)) && references(expression).len() == 1;
        let is_direct = is_id && references(expression)[0][0].text().starts_with("aws_");
        let marks = Marks { guess: None, ..value.marks };
        (is_direct || expression.get("constant_value").is_some()).then_some(Value { marks, ..value })
    }

    /// The collection that a `for_each` iterates over. Its other references are usually conditions.
    pub fn for_each(&self, expression: &Json) -> Value {
        let values = references(expression).into_iter().map(|reference| self.read(&reference));
        let maps: Vec<_> = values.filter(|value| matches!(value.data, Data::Map(_))).collect();
        <[_; 1]>::try_from(maps).map_or_else(|_| self.evaluate(expression), |[map]| map)
    }

    fn combine(&self, all: Vec<Reference>) -> Value {
        // The plan lists `var.sizes[each.key]` as two references, `var.sizes` and `each.key`.
        let is_key = |it: &Reference| matches!(head(it).as_str(), "count.index" | "each.key" | "terraform.workspace");
        let (keys, others): (Vec<_>, Vec<_>) = all.into_iter().partition(is_key);
        let read = |reference| match &keys[..] {
            [] => self.read(reference),
            [key] => self.index(&self.read(reference), key),
            _ => Value::unknown(computed_from(&keys)),
        };
        let values: Vec<_> = others.iter().map(|reference| (reference, read(reference))).collect();
        // Modules choose between inputs with `coalesce` or `try`, and the inputs that are not set do not count.
        let set: Vec<_> = values.iter().filter(|(_, value)| !matches!(value.data, Data::Null | Data::Error)).collect();
        match (&values[..], &set[..]) {
            ([], _) => Value::unknown("the plan does not show the expression"),
            (_, [(_, only)]) | ([(_, only @ Value { data: Data::Null, .. })], _) => only.clone(),
            // A setting of one item takes precedence over the module's variable of the same name.
            (_, [(own, value), (shared, _)]) if head(own) == "each.value" && own.last() == shared.last() => {
                value.clone()
            }
            // A list such as `[aws_subnet.a.id, aws_subnet.b.id]`.
            (_, [_, _, ..]) if set.iter().all(|(_, value)| is_resources(value)) => {
                Value::list(set.iter().flat_map(|(_, value)| value.items().unwrap_or_else(|| vec![value.clone()])))
            }
            _ => Value::unknown(computed_from(&others)),
        }
    }

    fn index(&self, collection: &Value, key: &Reference) -> Value {
        let value = self.read(key);
        match (&collection.data, value.to_text()) {
            (Data::List(_) | Data::Map(_), Some(key)) => self.names.member(collection, &key),
            (Data::List(_) | Data::Map(_), None) => only_value(collection).unwrap_or(value),
            (Data::Unknown(_) | Data::Null | Data::Error, _) => collection.clone(),
            _ => Value::unknown(format!("the value is computed from {}", head(key))),
        }
    }

    fn read(&self, reference: &Reference) -> Value {
        let module = self.scope.module;
        let [root, name, rest @ ..] = &reference[..] else { return Value::unknown(not_shown(&head(reference))) };
        let last = rest.last().unwrap_or(name).text();
        let (root, name, rest) = match root.text() {
            // A module often copies an input into a local, or into an attribute of a local, of the same name.
            "local" if self.names.is_input_set(module, last) => ("var", last, &[][..]),
            "data" => return Value::unknown(not_shown(&head(reference))),
            root => (root, name.text(), rest),
        };
        let value = self.names.lookup(self.scope, root, name);
        let value = rest.iter().fold(value, |value, segment| self.names.member(&value, segment.text()));
        value.guessed_from(&qualified(module, &format!("{root}.{name}")))
    }
}

/// Searches a module's inputs for the object that a dynamic block probably reads for one device.
pub fn find_device(value: &Value, is_device: &impl Fn(&str) -> bool, found: &mut Vec<Value>) {
    let names_device =
        |object: &Value| object.entry("device_name").is_some_and(|it| it.as_text().is_some_and(is_device));
    match &value.data {
        Data::Map(_) if names_device(value) => found.push(value.clone()),
        Data::Map(entries) => {
            for (key, entry) in entries.iter().map(|(key, entry)| (key, entry.clone().marked(&value.marks))) {
                let has_name = entry.entry("device_name").is_some_and(|name| !name.is_null());
                if is_device(key) && matches!(entry.data, Data::Map(_)) && !has_name {
                    found.push(entry);
                } else {
                    find_device(&entry, is_device, found);
                }
            }
        }
        _ => value.items().iter().flatten().for_each(|item| find_device(item, is_device, found)),
    }
}

/// `var.size of module.a.module.b`, or only the name in the root module.
pub fn qualified(module: &[Call], name: &str) -> String {
    let calls: Vec<_> = module.iter().map(|call| format!("module.{}", call.name)).collect();
    if calls.is_empty() { name.to_owned() } else { format!("{name} of {}", calls.join(".")) }
}

pub fn not_shown(name: &str) -> String {
    format!("the value comes from {name}, which the plan does not show")
}

fn computed_from(references: &[Reference]) -> String {
    format!("the value is computed from {}", remediator_core::text::join_and(references.iter().map(|it| head(it))))
}

fn is_resources(value: &Value) -> bool {
    let is_one = |value: &Value| matches!(value.data, Data::Resource(_) | Data::Computed(_));
    is_one(value) || value.items().is_some_and(|items| items.iter().all(is_one) && !items.is_empty())
}

/// The references in an expression. The plan lists each one's prefixes after it, and those are dropped.
fn references(expression: &Json) -> Vec<Reference> {
    let (mut distinct, mut previous) = (Vec::new(), Vec::new());
    for reference in expression["references"].as_array().into_iter().flatten() {
        let segments = reference.as_str().and_then(path::segments).unwrap_or_default();
        if (segments.is_empty() || !previous.starts_with(&segments)) && !distinct.contains(&segments) {
            distinct.push(segments.clone());
        }
        previous = segments;
    }
    distinct
}

/// What a reference names, without the path into it: `var.disks` or `data.aws_ami.node`.
fn head(reference: &[PathSegment]) -> String {
    let length = if reference.first().is_some_and(|root| root.text() == "data") { 3 } else { 2 };
    reference.iter().take(length).map(PathSegment::text).collect::<Vec<_>>().join(".")
}
