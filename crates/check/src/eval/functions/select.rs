//! The functions that return one argument, or one element of an argument, with only the marks that decided it.

use crate::eval::collections::{element, length, unknown_order};
use crate::eval::convert::{common_type, convert};
use crate::eval::types::Type;
use crate::eval::value::{Data, Evaluated, Marks, Value};

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("sensitive", [value]) => value.clone().sensitive_if(true),
        // The value stays hidden, because the plan may mark it elsewhere.
        ("nonsensitive", [value]) => value.clone(),
        ("tostring", [value]) => convert(value, &Type::String)?,
        ("tonumber", [value]) => convert(value, &Type::Number)?,
        ("tobool", [value]) => convert(value, &Type::Bool)?,
        ("tolist", [value]) => convert(value, &Type::list(Type::Dynamic))?,
        ("toset", [value]) => convert(value, &Type::set(Type::Dynamic))?,
        ("tomap", [value]) => convert(value, &Type::map(Type::Dynamic))?,
        ("coalesce", _) => {
            let target = common_type(arguments)?;
            let first = first_unless(arguments, |it| it.is_null() || it.as_text() == Some(""))?;
            // If collections do not fit together, Terraform may skip one, or take an empty string.
            let is_mixed =
                arguments.iter().filter(|it| !it.is_null()).count() > 1 && arguments.iter().any(Value::is_collection);
            let is_flat = |it: &Value| {
                it.is_null() || it.is_opaque() || (it.is_sequence() && !it.children().any(Value::is_collection))
            };
            if is_mixed && !target.is_exact() && !arguments.iter().all(is_flat) {
                return Err(Value::depends_on_type());
            }
            convert(&first, &target)?
        }
        ("coalescelist", _) => {
            let is_list = |it: &&Value| match (&it.data, &it.declared) {
                (Data::Null, declared) => {
                    matches!(declared, Some(Type::List(_) | Type::Tuple(_) | Type::Inexact | Type::Unknown))
                }
                _ => it.is_unknown() || (it.is_sequence() && !it.is_set()),
            };
            if let Some(other) = arguments.iter().find(|it| !is_list(it)) {
                return Err(other.unusable("a list"));
            }
            first_unless(arguments, |it| it.is_null() || (it.is_sequence() && it.children().next().is_none()))?
        }
        ("lookup", [map, key, default @ ..]) if default.len() <= 1 => {
            lookup(map, &key.string()?, default.first())?.marked(&key.marks)
        }
        ("element", [list, index]) => match &list.data {
            Data::Unordered(_) if !list.is_set() => return Err(unknown_order()),
            Data::List(items) if !items.is_empty() && !list.is_set() => {
                // Only newer versions accept a negative index.
                let Ok(position) = usize::try_from(index.whole()?) else { return Ok(None) };
                element(list, &(position % items.len()).to_string()).marked(&index.marks)
            }
            _ => return Err(list.unusable("a list")),
        },
        ("one", [list]) => match &list.items().ok_or_else(|| list.unusable("a list"))?[..] {
            [] => {
                let declared = list.declared.as_ref().map(|it| it.element().cloned().unwrap_or(Type::Unknown));
                Value::from(Data::Null).typed(declared).marked(&list.marks)
            }
            [only] => only.clone(),
            _ => return length(list).and(Err(Value::error())),
        },
        _ => return Ok(None),
    }))
}

fn first_unless(arguments: &[Value], is_skipped: fn(&Value) -> bool) -> Evaluated {
    let mut marks = Marks::default();
    let first = arguments.iter().inspect(|it| marks.add(&it.marks)).find(|it| !is_skipped(it));
    first.map(|first| first.clone().marked(&marks)).ok_or_else(Value::error)
}

/// The default is converted to the type of a map's elements, but not for an object.
fn lookup(map: &Value, key: &str, default: Option<&Value>) -> Evaluated {
    if !matches!(map.data, Data::Map(_)) {
        return Err(map.unusable("a map"));
    }
    let default = match (default, &map.declared) {
        (Some(default), Some(Type::Map(element))) if !element.is_open() => Some(convert(default, element)?),
        (Some(default), Some(_)) if map.entry(key).is_none() => Some(convert_to_any(default)?),
        (default, _) => default.cloned(),
    };
    map.entry(key).or_else(|| Some(default?.marked(&map.marks))).ok_or_else(Value::error)
}

/// Unlike a unification, this conversion can turn a string into a number.
fn convert_to_any(value: &Value) -> Evaluated {
    match value.as_text() {
        Some(_) if value.number().is_ok() || value.to_bool().is_some() => Err(Value::depends_on_type()),
        _ => convert(value, &Type::Unknown),
    }
}
