//! Applies a variable's type constraint, which converts values and fills in optional attributes.

use hcl_edit::expr::{Expression, FuncCall, ObjectKey};

use super::collections::{is_unordered, sequence, set};
use super::value::{Data, Value};

/// `constant` evaluates the default of an optional attribute.
pub fn convert(value: Value, constraint: &Expression, constant: &impl Fn(&Expression) -> Value) -> Value {
    let converted = match constraint {
        Expression::Variable(name) => primitive(&value, name.as_str()),
        Expression::FuncCall(call) => collection(&value, call, constant),
        Expression::Parenthesis(inner) => return convert(value, inner.inner(), constant),
        _ => None,
    };
    match converted {
        Some(converted) => converted.marked(&value.marks),
        None => value,
    }
}

/// Converts to `string`, `number` or `bool`.
pub fn primitive(value: &Value, name: &str) -> Option<Value> {
    match name {
        "string" => value.to_text().map(Value::text),
        "number" => value.to_number().map(|number| Data::Number(number).into()),
        "bool" => value.to_bool().map(|flag| Data::Bool(flag).into()),
        _ => None,
    }
}

fn collection(value: &Value, call: &FuncCall, constant: &impl Fn(&Expression) -> Value) -> Option<Value> {
    let inner = call.args.get(0)?;
    let each = |item: &Value| convert(item.clone(), inner, constant);
    match (call.name.name.as_str(), &value.data) {
        ("optional", Data::Null) => Some(each(&constant(call.args.get(1)?))),
        ("optional", _) => Some(each(value)),
        ("list", Data::List(items) | Data::Set(items)) => {
            Some(sequence(items.iter().map(each).collect(), is_unordered(value)))
        }
        ("set", Data::List(items) | Data::Set(items)) => Some(set(items.iter().map(each).collect())),
        ("tuple", Data::List(items)) => {
            let types = items.iter().zip(inner.as_array()?.iter());
            Some(Value::list(types.map(|(item, constraint)| convert(item.clone(), constraint, constant))))
        }
        ("map", Data::Map(entries)) => Some(Value::map(entries.iter().map(|(key, item)| (key.clone(), each(item))))),
        ("object", Data::Map(entries)) => {
            let attributes = inner.as_object()?.iter().map(|(key, constraint)| {
                let name = match key {
                    ObjectKey::Ident(name) => name.as_str(),
                    ObjectKey::Expression(name) => name.as_str()?,
                };
                let given = entries.get(name).cloned().unwrap_or_else(|| Data::Null.into());
                Some((name.to_owned(), convert(given, constraint.expr(), constant)))
            });
            attributes.collect::<Option<Vec<_>>>().map(Value::map)
        }
        _ => None,
    }
}
