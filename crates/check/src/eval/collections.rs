//! Reading, iterating over and building lists, sets and maps.

use super::value::{Data, Marks, Value};

/// An element of a list or a map.
pub fn element(collection: &Value, key: &str) -> Value {
    let found = match &collection.data {
        Data::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
        Data::Map(entries) => entries.get(key),
        Data::Set(_) => return Value::unknown("the order of a list is known only after the apply"),
        Data::Computed(_) | Data::Unknown(_) => return collection.clone(),
        _ => None,
    };
    found.cloned().unwrap_or_else(|| Data::Error.into()).marked(&collection.marks)
}

/// The element for any valid key, if all the elements are equal.
pub fn only_value(collection: &Value) -> Option<Value> {
    let first = collection.children().next()?;
    let is_same = collection.children().all(|other| other.data == first.data);
    is_same.then(|| first.clone().marked(&collection.all_marks()))
}

/// The keys and values that `for` and `for_each` iterate over. The error is the unknown result.
pub fn pairs(collection: &Value) -> Result<Vec<(Value, Value)>, Value> {
    let pair = |key: Value, value: &Value| (key.marked(&collection.marks), value.clone().marked(&collection.marks));
    match &collection.data {
        Data::List(items) => {
            Ok(items.iter().zip(0..).map(|(item, n)| pair(Data::Number(n.into()).into(), item)).collect())
        }
        Data::Set(items) => Ok(items.iter().map(|item| pair(item.clone(), item)).collect()),
        Data::Map(entries) => Ok(entries.iter().map(|(key, value)| pair(Value::text(key), value)).collect()),
        _ => Err(collection.unusable("a collection")),
    }
}

/// Whether the order of the collection's elements is not known before the apply.
pub fn is_unordered(collection: &Value) -> bool {
    matches!(collection.data, Data::Set(_)) && collection.children().any(|item| item.to_text().is_none())
}

/// A list, or a set in its place if the order of the elements is not known.
pub fn sequence(items: Vec<Value>, is_unordered: bool) -> Value {
    if is_unordered { Data::Set(items.into()).into() } else { Value::list(items) }
}

/// A set in Terraform's order, without duplicates.
pub fn set(mut items: Vec<Value>) -> Value {
    let mut marks = Marks::default();
    if items.iter().all(|item| item.to_text().is_some()) {
        // The position of each element depends on the values of the others.
        items.iter().for_each(|item| marks.add(&item.marks));
        items.sort_by(|a, b| match (&a.data, &b.data) {
            (Data::Number(a), Data::Number(b)) => a.total_cmp(b),
            _ => (a.as_text().is_some(), a.to_text()).cmp(&(b.as_text().is_some(), b.to_text())),
        });
    }
    items.dedup_by(|a, b| a.data == b.data && !a.is_unknown());
    Value::from(Data::Set(items.into())).marked(&marks)
}
