//! The functions that compare the elements of collections.

use std::collections::HashSet;

use super::collection::{items, like, ordered};
use crate::eval::collections::{fingerprint, unknown_order};
use crate::eval::convert::{common_type, convert, set};
use crate::eval::limits::MAX_SIZE;
use crate::eval::operators::equal;
use crate::eval::types::Type;
use crate::eval::value::{Data, Evaluated, Value};

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    let list_of = |list, element| convert(list, &Type::list(element));
    Ok(Some(match (name, arguments) {
        // Only newer versions accept null.
        ("contains" | "index", [_, wanted]) if wanted.is_null() => return Ok(None),
        ("contains", [list, wanted]) => {
            let matches: Vec<_> = items(list)?.iter().map(|item| equal(item, wanted)).collect();
            let is_found = matches.contains(&Ok(true));
            (is_found || matches.into_iter().collect::<Evaluated<Vec<_>>>()?.contains(&true)).into()
        }
        ("index", [list, wanted]) => {
            let found = |(at, item)| equal(item, wanted).map(|is_equal| is_equal.then_some(at)).transpose();
            Value::count(ordered(list)?.iter().enumerate().find_map(found).ok_or_else(Value::error)??)
        }
        ("alltrue" | "anytrue", [list]) => {
            let flag = |item: &Value| if item.is_null() { Ok(false) } else { item.flag() };
            let flags = items(&list_of(list, Type::Bool)?)?.iter().map(flag).collect::<Evaluated<Vec<_>>>()?;
            if name == "alltrue" { !flags.contains(&false) } else { flags.contains(&true) }.into()
        }
        ("compact", [list]) => {
            let list = list_of(list, Type::String)?;
            like(&list, known(&list)?.into_iter().filter(|it| !it.is_null() && it.as_text() != Some("")).collect())
        }
        ("distinct", [list]) => {
            let (list, mut seen) = (list_of(list, Type::Dynamic)?, HashSet::new());
            let mut kept = known(&list)?;
            kept.retain(|item| fingerprint(item).is_none_or(|it| seen.insert(it)));
            let is_unordered = list.is_unordered() || seen.len() < kept.len();
            Value::sequence(kept, is_unordered).typed(list.declared)
        }
        ("sort", [list]) => {
            let list = list_of(list, Type::String)?;
            let mut all = known(&list)?;
            if all.iter().any(Value::is_null) {
                return Err(Value::error());
            }
            all.sort_by(|a, b| a.as_text().cmp(&b.as_text()));
            let may_repeat = list.is_unordered() && all.windows(2).any(|pair| pair[0].data == pair[1].data);
            let is_unordered = may_repeat || all.iter().any(Value::is_opaque);
            Value::sequence(all, is_unordered).typed(list.declared)
        }
        ("setunion", [_, ..]) | ("setintersection", [_, ..]) | ("setsubtract", [_, _]) => combine(name, arguments)?,
        ("setproduct", [_, _, ..]) => return product(arguments),
        _ => return Ok(None),
    }))
}

/// The elements, which may be the ids of new resources.
fn known(list: &Value) -> Evaluated<Vec<Value>> {
    items(list)?.into_iter().map(|item| if item.is_unknown() { Err(item) } else { Ok(item) }).collect()
}

fn combine(name: &str, arguments: &[Value]) -> Evaluated {
    let sets = arguments.iter().map(|it| items(it).and(convert(it, &Type::set(Type::Dynamic))));
    let sets = sets.collect::<Evaluated<Vec<_>>>()?;
    let is_untyped = |it: &&Value| it.children().next().is_none() && it.type_of() == Type::set(Type::Dynamic);
    let common = common_type(sets.iter().filter(|it| !is_untyped(it)))?;
    let element = if common.is_open() { common.clone() } else { common.element().cloned().unwrap_or(Type::Dynamic) };
    let sets = sets.iter().map(|it| items(&convert(it, &Type::set(element.clone()))?));
    let sets = sets.collect::<Evaluated<Vec<_>>>()?;
    if name == "setunion" {
        return Ok(set(sets.concat(), element));
    }
    let print = |item: &Value| {
        fingerprint(item)
            .ok_or_else(|| item.opaque_part().map_or_else(unknown_order, |it| it.unusable("a known value")))
    };
    let mut kept = sets[0].iter().map(|item| Ok((print(item)?, item.clone()))).collect::<Evaluated<Vec<_>>>()?;
    for other in &sets[1..] {
        let other = other.iter().map(print).collect::<Evaluated<HashSet<_>>>()?;
        kept.retain(|(item, _)| other.contains(item) == (name == "setintersection"));
    }
    Ok(set(kept.into_iter().map(|(_, item)| item).collect(), element))
}

/// A list if no argument is a set.
fn product(arguments: &[Value]) -> Evaluated<Option<Value>> {
    if arguments.iter().try_fold(1_usize, |size, it| size.checked_mul(it.size)).is_none_or(|size| size > MAX_SIZE) {
        return Ok(None);
    }
    let (mut rows, mut types) = (vec![Vec::new()], Vec::new());
    for argument in arguments {
        let list = items(argument).and(convert(argument, &Type::list(Type::Dynamic)))?;
        let extended =
            |row: &Vec<Value>| Vec::from_iter(list.children().map(|it| [&row[..], std::slice::from_ref(it)].concat()));
        rows = rows.iter().flat_map(extended).collect();
        types.extend(list.type_of().element().cloned());
    }
    let (rows, row_type) = (Vec::from_iter(rows.into_iter().map(Value::list)), Type::Tuple(types.into()));
    Ok(Some(match arguments.iter().any(Value::is_set) {
        true => set(rows, row_type),
        false if arguments.iter().any(Value::may_be_set) => Value::sequence(rows, true).typed(Type::Unknown),
        false => {
            let is_unordered = arguments.iter().any(|it| matches!(it.data, Data::Unordered(_)));
            Value::sequence(rows, is_unordered).typed(Type::list(row_type))
        }
    }))
}
