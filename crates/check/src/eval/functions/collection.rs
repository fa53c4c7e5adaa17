//! The functions that build a collection from the elements of others. The elements keep their own marks.

use unicode_segmentation::UnicodeSegmentation;

use crate::eval::collections::{length, unknown_order};
use crate::eval::convert::{common_type, convert};
use crate::eval::types::Type;
use crate::eval::value::{Data, Evaluated, Value};

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    Ok(Some(match (name, arguments) {
        ("length", [value]) => match value.as_text() {
            Some(text) => Value::count(text.graphemes(true).count()),
            None if value.to_text().is_some() && value.has_open_type() => return Err(Value::depends_on_type()),
            None => Value::count(length(value)?),
        },
        ("keys", [map]) => {
            let keys = Value::list(entries(map)?.into_iter().map(|(key, _)| Value::text(key)));
            keys.typed(
                map.declared.as_ref().map(|it| if it.is_open() { Type::Inexact } else { Type::list(Type::String) }),
            )
        }
        ("values", [map]) => like(map, entries(map)?.into_iter().map(|(_, value)| value).collect()),
        ("reverse", [list]) => like(list, items(list)?.into_iter().rev().collect()),
        ("slice", [list, start, end]) => {
            let (all, start, end) = (ordered(list)?, start.whole()?, end.whole()?);
            let range = usize::try_from(start).ok().zip(usize::try_from(end).ok());
            like(list, range.and_then(|(start, end)| all.get(start..end)).ok_or_else(Value::error)?.to_vec())
        }
        ("chunklist", [list, size]) => {
            let list = convert(list, &Type::list(Type::Dynamic))?;
            let (all, size) = (ordered(&list)?, usize::try_from(size.whole()?).map_err(|_| Value::error())?);
            let chunks = all.chunks(if size == 0 { usize::MAX } else { size }).map(|it| like(&list, it.to_vec()));
            Value::list(chunks).typed(Type::list(list.type_of()))
        }
        ("concat", [_, ..]) => concat(arguments)?,
        ("flatten", [names @ Value { data: Data::Computed(_), .. }]) if names.has_open_type() => {
            Value::list([names.clone()])
        }
        ("flatten", [nested]) => flatten(nested)?,
        ("merge", _) => merge(arguments)?,
        ("zipmap", [keys, values]) => {
            let names = ordered(&convert(keys, &Type::list(Type::String))?)?;
            let (names, all) = (names.iter().map(Value::string).collect::<Evaluated<Vec<_>>>()?, ordered(values)?);
            if names.len() != all.len() {
                return Err(Value::error());
            }
            let declared = values.declared.as_ref().map(|it| it.element().cloned().map_or(Type::Inexact, Type::map));
            Value::map(names.into_iter().zip(all)).typed(declared).marked(&keys.all_marks())
        }
        _ => return Ok(None),
    }))
}

pub fn items(sequence: &Value) -> Evaluated<Vec<Value>> {
    sequence.items().ok_or_else(|| sequence.unusable("a list"))
}

/// The elements of a list or a tuple, and not of a set.
pub fn ordered(list: &Value) -> Evaluated<Vec<Value>> {
    match list.data {
        _ if list.is_set() => Err(list.unusable("a list")),
        Data::Unordered(_) => Err(unknown_order()),
        _ => items(list),
    }
}

fn entries(map: &Value) -> Evaluated<Vec<(String, Value)>> {
    map.entries().ok_or_else(|| map.unusable("a map"))
}

/// A list if `source` is a list, a set or a map, and otherwise a tuple.
pub fn like(source: &Value, items: Vec<Value>) -> Value {
    let declared = source.declared.as_ref().map(|it| it.element().cloned().map_or(Type::Inexact, Type::list));
    Value::sequence(items, source.is_unordered()).typed(declared)
}

/// Lists are converted to one type. With a tuple among them, or with no common type, the result is a tuple.
fn concat(lists: &[Value]) -> Evaluated {
    if let Some(other) = lists.iter().find(|it| it.is_set() || !it.is_sequence()) {
        return Err(other.unusable("a list"));
    }
    let target = match lists.iter().all(|it| it.declared.is_some()) {
        true if lists.iter().any(Value::has_open_type) => Some(Type::Inexact),
        true => common_type(lists).ok(),
        false => None,
    };
    let mut all = Vec::new();
    for list in lists {
        all.extend(items(&convert(list, target.as_ref().unwrap_or(&Type::Dynamic))?)?);
    }
    let joined = Value::sequence(all, lists.iter().any(Value::is_unordered));
    Ok(if let Some(target) = target { joined.typed(target) } else { joined })
}

fn flatten(nested: &Value) -> Evaluated {
    let (mut flat, mut is_unordered, mut marks) = (Vec::new(), nested.is_unordered(), nested.marks.clone());
    for item in items(nested)? {
        if item.is_unknown() {
            return Err(item);
        } else if item.is_sequence() {
            let inner = flatten(&item)?;
            is_unordered |= inner.is_unordered();
            marks.add(&inner.marks);
            flat.extend(items(&inner)?);
        } else {
            flat.push(item);
        }
    }
    Ok(Value::sequence(flat, is_unordered).marked(&marks))
}

/// The result is a map only if all the arguments are maps of one type.
fn merge(maps: &[Value]) -> Evaluated {
    let mut all = Vec::new();
    for map in maps {
        match (&map.data, map.declared.as_ref().unwrap_or(&Type::Dynamic)) {
            (Data::Null, Type::Map(_) | Type::Dynamic | Type::Inexact | Type::Unknown) => {}
            (Data::Null, Type::Object(_)) if maps.iter().any(|it| !it.is_null()) => {}
            (Data::Map(_), _) => all.extend(entries(map)?),
            // Terraform stops checking the types at a null.
            _ if maps.iter().any(Value::is_null) && !map.is_opaque() => return Err(Value::depends_on_type()),
            _ => return Err(map.unusable("a map")),
        }
    }
    let types: Option<Vec<_>> = maps.iter().map(|map| map.declared.as_ref()).collect();
    let declared = match types.as_deref() {
        Some(types) if !types.iter().all(|it| it.is_exact()) => Some(Type::Inexact),
        Some([first @ Type::Map(_), rest @ ..]) if rest.iter().all(|it| it == first) => Some((*first).clone()),
        _ => None,
    };
    Ok(Value::map(all).typed(declared))
}
