//! Terraform's common collection and number functions. The result of any other function is unknown.

use super::collections::{element, is_unordered, pairs, sequence, set};
use super::operators::equal;
use super::types::primitive;
use super::value::{Data, Value};

/// Terraform refuses a longer `range`.
const MAX_RANGE: u32 = 1024;

pub fn call(name: &str, arguments: &[Value]) -> Value {
    if let Some(error) = arguments.iter().find(|argument| argument.data == Data::Error) {
        return error.clone();
    }
    let result = select(name, arguments)
        .or_else(|| Some(arguments.iter().fold(rearrange(name, arguments)?, |result, it| result.marked(&it.marks))))
        .or_else(|| {
            Some(arguments.iter().fold(compute(name, arguments)?, |result, it| result.marked(&it.all_marks())))
        });
    result.unwrap_or_else(|| match arguments.iter().find_map(Value::unknown_part) {
        Some(unknown @ Value { data: Data::Unknown(_), .. }) => unknown.clone(),
        _ => Value::unknown(format!("the expression calls {name}(), which `check` cannot evaluate here")),
    })
}

/// The functions that return one argument, or one element of an argument.
fn select(name: &str, arguments: &[Value]) -> Option<Value> {
    let first_unless = |is_skipped: fn(&Value) -> bool| {
        let skipped = arguments.iter().take_while(|argument| is_skipped(argument)).count();
        let first = arguments.get(skipped).cloned().unwrap_or_else(|| Data::Error.into());
        arguments[..skipped].iter().fold(first, |first, skipped| first.marked(&skipped.marks))
    };
    Some(match (name, arguments) {
        ("coalesce", _) => first_unless(|it| it.is_null() || it.as_text() == Some("")),
        ("coalescelist", _) => first_unless(|it| it.is_null() || it.items().is_some_and(|items| items.is_empty())),
        ("sensitive", [value]) => value.clone().sensitive_if(true),
        // The value stays hidden, because the plan may mark it elsewhere.
        ("nonsensitive" | "tomap", [value]) => value.clone(),
        ("tolist" | "toset" | "tonumber" | "tostring" | "tobool", [value]) if value.is_null() => value.clone(),
        ("lookup", [map @ Value { data: Data::Map(_), .. }, key, default @ ..]) => {
            let missing = || default.first().cloned().unwrap_or_else(|| Data::Error.into()).marked(&map.marks);
            map.entry(&key.to_text()?).unwrap_or_else(missing).marked(&key.marks)
        }
        ("element", [list @ Value { data: Data::List(items), .. }, index]) => {
            let wrapped = (index.to_whole_number()? as usize).checked_rem(items.len()).unwrap_or(0);
            element(list, &wrapped.to_string()).marked(&index.marks)
        }
        ("one", [list]) => match &list.items()?[..] {
            [] => Value::from(Data::Null).marked(&list.marks),
            [only] => only.clone(),
            _ => return None,
        },
        _ => return None,
    })
}

/// The functions that build a collection and keep its elements, with their marks.
fn rearrange(name: &str, arguments: &[Value]) -> Option<Value> {
    let list = |items| sequence(items, arguments.iter().any(is_unordered));
    let ordered = |value: &Value| value.items().filter(|_| !is_unordered(value));
    Some(match (name, arguments) {
        ("flatten", [id @ Value { data: Data::Computed(_), .. }]) => Value::list([id.clone()]),
        ("tolist", [items]) => list(items.items()?),
        ("toset", [items]) => set(items.items()?),
        ("concat", _) => list(arguments.iter().map(Value::items).collect::<Option<Vec<_>>>()?.concat()),
        ("flatten", [items]) => flatten(items)?,
        ("reverse", [items]) => Value::list(ordered(items)?.into_iter().rev()),
        ("slice", [items, start, end]) => {
            let range = start.to_whole_number()? as usize..end.to_whole_number()? as usize;
            ordered(items)?.get(range).map_or_else(|| Data::Error.into(), |part| Value::list(part.to_vec()))
        }
        ("keys", [map @ Value { data: Data::Map(_), .. }]) => Value::list(pairs(map).ok()?.into_iter().map(|it| it.0)),
        ("values", [map @ Value { data: Data::Map(_), .. }]) => Value::list(map.children().cloned()),
        ("merge", _) => {
            let maps = arguments.iter().filter(|map| !map.is_null()).map(|map| match &map.data {
                Data::Map(entries) => Some(entries.iter().map(|(key, value)| (key.clone(), value.clone()))),
                _ => None,
            });
            Value::map(maps.collect::<Option<Vec<_>>>()?.into_iter().flatten())
        }
        ("zipmap", [keys, values]) => {
            let names = ordered(keys)?.iter().map(Value::to_text).collect::<Option<Vec<_>>>()?;
            Value::map(names.into_iter().zip(ordered(values)?)).marked(&keys.all_marks())
        }
        ("length", [collection]) if !is_unordered(collection) => {
            Data::Number(pairs(collection).ok()?.len() as f64).into()
        }
        _ => return None,
    })
}

fn flatten(nested: &Value) -> Option<Value> {
    let (mut flat, mut unordered) = (Vec::new(), is_unordered(nested));
    for item in nested.items()? {
        match item.data {
            Data::Unknown(_) | Data::Error => return None,
            Data::List(_) | Data::Set(_) => {
                let inner = flatten(&item)?;
                unordered |= is_unordered(&inner);
                flat.extend(inner.items()?);
            }
            _ => flat.push(item),
        }
    }
    Some(sequence(flat, unordered))
}

/// The functions whose result depends on the values of the elements.
fn compute(name: &str, arguments: &[Value]) -> Option<Value> {
    let number = |number: f64| Value::from(Data::Number(number));
    let numbers = |values: &[Value]| values.iter().map(Value::to_number).collect::<Option<Vec<_>>>();
    let flags = |list: &Value| list.items()?.iter().map(Value::to_bool).collect::<Option<Vec<_>>>();
    let known_items = |list: &Value| list.items().filter(|_| list.unknown_part().is_none());
    Some(match (name, arguments) {
        ("min", _) => number(numbers(arguments)?.into_iter().reduce(f64::min)?),
        ("max", _) => number(numbers(arguments)?.into_iter().reduce(f64::max)?),
        ("sum", [list]) => number(numbers(&list.items()?)?.into_iter().reduce(|a, b| a + b)?),
        ("abs", [value]) => number(value.to_number()?.abs()),
        ("ceil", [value]) => number(safe_to_round(value)?.ceil()),
        ("floor", [value]) => number(safe_to_round(value)?.floor()),
        ("range", [start @ .., end]) if start.len() <= 1 => {
            let range = start.first().map_or(Some(0), Value::to_whole_number)?..end.to_whole_number()?;
            range.end.checked_sub(range.start).filter(|length| *length <= MAX_RANGE)?;
            Value::list(range.map(|n| number(n.into())))
        }
        ("tonumber" | "tostring" | "tobool", [value]) => primitive(value, &name[2..])?,
        ("alltrue", [list]) => Data::Bool(!flags(list)?.contains(&false)).into(),
        ("anytrue", [list]) => Data::Bool(flags(list)?.contains(&true)).into(),
        ("contains", [list, wanted]) => {
            let matches = list.items()?.iter().map(|item| equal(item, wanted).ok()).collect::<Option<Vec<_>>>()?;
            Data::Bool(matches.contains(&true)).into()
        }
        ("compact", [list]) => {
            let kept = known_items(list)?.into_iter().filter(|item| !item.is_null() && item.as_text() != Some(""));
            sequence(kept.collect(), is_unordered(list))
        }
        ("distinct", [list]) => {
            let mut seen = std::collections::HashSet::new();
            let kept = known_items(list)?.into_iter().filter(|item| seen.insert(format!("{:?}", item.data)));
            sequence(kept.collect(), is_unordered(list))
        }
        ("sort", [list]) => match list.items()?.iter().map(Value::to_text).collect::<Option<Vec<_>>>() {
            Some(mut texts) => {
                texts.sort();
                Value::list(texts.into_iter().map(Value::text))
            }
            None => sequence(list.items()?, true),
        },
        ("lower", [text]) => Value::text(text.to_text()?.to_lowercase()),
        ("upper", [text]) => Value::text(text.to_text()?.to_uppercase()),
        _ => return None,
    })
}

/// Terraform computes with more precision, so a result that is almost whole may round the other way there.
fn safe_to_round(value: &Value) -> Option<f64> {
    value.to_number().filter(|number| number.fract() == 0.0 || (number - number.round()).abs() > 1e-9)
}
