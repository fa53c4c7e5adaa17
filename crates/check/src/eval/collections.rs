//! Reading and iterating over collections.

use super::types::Type;
use super::value::{Data, Evaluated, Value};

pub fn unknown_order() -> Value {
    Value::unknown("the order of a list is not known")
}

/// An element of a list or a map.
pub fn element(collection: &Value, key: &str) -> Value {
    let found = match &collection.data {
        _ if collection.is_set() => None,
        Data::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
        Data::Map(entries) => entries.get(key),
        Data::Unordered(_) => return unknown_order(),
        Data::Computed(_) | Data::Unknown(_) | Data::Error => return collection.clone(),
        _ => None,
    };
    found.cloned().unwrap_or_else(|| Value::error().typed(Type::Dynamic)).marked(&collection.marks)
}

/// The element for any valid key, if all the elements are equal.
pub fn only_value(collection: &Value) -> Option<Value> {
    let first = collection.children().next()?;
    let is_same = collection.children().all(|other| other.data == first.data && other.declared == first.declared);
    is_same.then(|| first.clone().marked(&collection.all_marks()))
}

/// The keys and values that `for` and `for_each` iterate over.
pub fn pairs(collection: &Value) -> Evaluated<Vec<(Value, Value)>> {
    if let Some(entries) = collection.entries() {
        return Ok(entries.into_iter().map(|(key, it)| (Value::text(key).marked(&collection.marks), it)).collect());
    }
    let key = |index, item: &Value| match () {
        () if collection.is_set() => item.clone(),
        () if collection.may_be_set() => Value::depends_on_type(),
        () if collection.is_unordered() => unknown_order(),
        () => Value::count(index).marked(&collection.marks),
    };
    let items = collection.items().ok_or_else(|| collection.unusable("a collection"))?;
    Ok(items.into_iter().enumerate().map(|(index, item)| (key(index, &item), item)).collect())
}

/// The number of elements.
pub fn length(collection: &Value) -> Evaluated<usize> {
    let is_distinct = || collection.is_set() && fingerprint_of_each(collection).is_some();
    match collection.data {
        Data::Unordered(_) if !is_distinct() => Err(Value::unknown("the length of a list is not known")),
        _ if collection.is_collection() => Ok(collection.children().count()),
        _ => Err(collection.unusable("a collection")),
    }
}

/// A text that is the same for two values of one type if and only if they are equal.
pub fn fingerprint(value: &Value) -> Option<String> {
    Some(match &value.data {
        Data::Null => "null".to_owned(),
        // Terraform takes 0 and -0 as equal in a list, and as different in a set.
        Data::Number(number) if number.to_string() == "-0" => return None,
        Data::List(_) => format!("[{}]", fingerprint_of_each(value)?.join(",")),
        Data::Map(entries) => {
            format!("{:?}({})", Vec::from_iter(entries.keys()), fingerprint_of_each(value)?.join(","))
        }
        _ => format!("{:?}", value.to_text()?),
    })
}

fn fingerprint_of_each(collection: &Value) -> Option<Vec<String>> {
    collection.children().map(fingerprint).collect()
}
