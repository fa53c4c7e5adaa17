//! Converts a value to a type, as Terraform does for a variable, an argument of a function or a conditional.

use std::collections::HashSet;

use super::collections::fingerprint;
use super::types::{Type, unify};
use super::value::{Data, Evaluated, Marks, Value};

/// The type to which Terraform converts all these values.
pub fn common_type<'v>(values: impl IntoIterator<Item = &'v Value>) -> Evaluated<Type> {
    let types: Vec<_> = values.into_iter().map(Value::type_of).collect();
    unify(&Vec::from_iter(&types)).ok_or_else(Value::error)
}

pub fn convert(value: &Value, target: &Type) -> Evaluated {
    let converted = match (target, &value.data) {
        (_, Data::Error) => return Err(value.clone()),
        (Type::Dynamic, _) | (_, Data::Unknown(_)) | (Type::String, Data::Computed(_)) => return Ok(value.clone()),
        (Type::Inexact | Type::Unknown, _) => return Ok(loosen(value, target)),
        _ if value.declared.as_ref().is_some_and(|own| own == target && own.is_exact()) => return Ok(value.clone()),
        _ if value.declared.as_ref().is_some_and(|own| own.never_converts_to(target)) => {
            Err(value.unusable("that type"))
        }
        (_, Data::Null) => Ok(null(value, target)),
        (Type::String, _) => value.string().map(Value::text),
        (Type::Number, _) => value.number().map(Value::from),
        (Type::Bool, _) => value.flag().map(Value::from),
        (Type::List(element), Data::List(_) | Data::Unordered(_)) => elements(value, element)
            .map(|(items, it)| Value::sequence(items, value.is_unordered()).typed(Type::list(it))),
        (Type::Set(element), Data::List(_) | Data::Unordered(_)) => {
            elements(value, element).map(|(items, element)| set(items, element))
        }
        (Type::Map(element), Data::Map(entries)) => elements(value, element)
            .map(|(items, it)| Value::map(entries.keys().cloned().zip(items)).typed(Type::map(it))),
        (Type::Tuple(types), Data::List(items)) if types.len() == items.len() => items
            .iter()
            .zip(types.iter())
            .map(|(item, it)| convert(item, it))
            .collect::<Evaluated<Vec<_>>>()
            .map(Value::list),
        (Type::Object(types), Data::Map(entries)) => {
            let attribute = |(name, it): (&String, _)| {
                Ok((name.clone(), convert(entries.get(name).ok_or_else(Value::error)?, it)?))
            };
            types.iter().map(attribute).collect::<Evaluated<Vec<_>>>().map(Value::map)
        }
        _ => Err(value.unusable("that type")),
    };
    converted.map(|it| it.marked(&value.marks)).map_err(|it| it.marked(&value.all_marks()))
}

/// A null keeps the parts of its own type that the target leaves free.
fn null(value: &Value, target: &Type) -> Value {
    let declared = match (&value.declared, target) {
        (Some(own), _) if *own != Type::Dynamic && target.has_dynamic() => Type::Unknown,
        _ => target.clone(),
    };
    Value::from(Data::Null).typed(declared)
}

/// The converted elements of a collection, and their type.
fn elements(collection: &Value, element: &Type) -> Evaluated<(Vec<Value>, Type)> {
    let each = |items: &mut dyn Iterator<Item = &Value>, target| items.map(|it| convert(it, target)).collect();
    let items: Evaluated<Vec<_>> = each(&mut collection.children(), element);
    let items = items?;
    if !element.has_dynamic() {
        return Ok((items, element.clone()));
    }
    let common = match &collection.declared {
        _ if !items.is_empty() => common_type(&items)?,
        None => element.clone(),
        Some(own) => own.element().filter(|_| *element == Type::Dynamic).cloned().unwrap_or(Type::Unknown),
    };
    Ok((each(&mut items.iter(), &common)?, common.clone()))
}

/// A set of converted elements. Terraform orders those that are not primitive by a hash.
pub fn set(mut items: Vec<Value>, element: Type) -> Value {
    // The position of each element, and whether it is kept, depends on the values of the others.
    let mut marks = Marks::default();
    items.iter().for_each(|item| marks.add(&item.all_marks()));
    let mut seen = HashSet::new();
    items.retain(|item| fingerprint(item).is_none_or(|it| seen.insert(it)));
    let is_sortable = |item: &Value| match item.data {
        Data::Text(_) | Data::Bool(_) | Data::Null => true,
        Data::Number(_) => element == Type::Number,
        _ => false,
    };
    let is_ordered = items.iter().all(is_sortable);
    if is_ordered {
        items.sort_by(|a, b| match (&a.data, &b.data) {
            (Data::Number(a), Data::Number(b)) => a.compare(b),
            _ => (a.is_null(), a.to_text()).cmp(&(b.is_null(), b.to_text())),
        });
    }
    Value::sequence(items, !is_ordered).typed(Type::set(element)).marked(&marks)
}

/// The value after a conversion to a type that is not known. `target` is `Inexact` or `Unknown`.
fn loosen(value: &Value, target: &Type) -> Value {
    let items = || value.children().map(|item| loosen(item, target));
    let loosened = match (&value.data, &value.declared) {
        (Data::Bool(_) | Data::Number(_), _) => value.clone().typed(Type::Inexact),
        (Data::Null, _) => value.clone().typed(target.clone()),
        (Data::Map(entries), _) => Value::map(entries.keys().cloned().zip(items())).typed(Type::Inexact),
        (Data::List(_) | Data::Unordered(_), Some(Type::List(_))) => {
            Value::sequence(items().collect(), value.is_unordered()).typed(Type::list(target.clone()))
        }
        (Data::List(_) | Data::Unordered(_), _)
            if *target == Type::Inexact && !value.is_set() && !value.may_be_set() =>
        {
            Value::sequence(items().collect(), value.is_unordered()).typed(Type::Inexact)
        }
        // It may become a set, which is sorted.
        (Data::List(all) | Data::Unordered(all), _) => {
            let is_sorted =
                all.windows(2).all(|pair| pair[0].as_text().is_some() && pair[0].as_text() < pair[1].as_text());
            let is_provided = value.may_be_set() && all.iter().all(|item| item.as_text().is_some());
            Value::sequence(items().collect(), value.is_unordered() || !(is_sorted || is_provided)).typed(Type::Unknown)
        }
        _ => return value.clone(),
    };
    loosened.marked(&value.marks)
}
