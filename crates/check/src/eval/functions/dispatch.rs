//! Finds a function, and gives its result the marks of the arguments.

use super::{collection, encoding, format, number, pattern, select, set, string};
use crate::eval::value::{Evaluated, Marks, Value};

type Functions = fn(&str, &[Value]) -> Evaluated<Option<Value>>;

/// The result of any of these may depend on every part of every argument.
const COMPUTING: [Functions; 6] = [number::call, string::call, format::call, pattern::call, encoding::call, set::call];

pub fn call(name: &str, arguments: &[Value]) -> Evaluated {
    let marks = |of: fn(&Value) -> Marks| {
        let mut marks = Marks::default();
        arguments.iter().for_each(|argument| marks.add(&of(argument)));
        marks
    };
    let evaluate = || {
        if let Some(selected) = select::call(name, arguments)? {
            return Ok(selected);
        } else if let Some(rearranged) = collection::call(name, arguments)? {
            return Ok(rearranged.marked(&marks(|it| it.marks.clone())));
        }
        let computed = COMPUTING.iter().find_map(|call| call(name, arguments).transpose());
        Ok(computed.unwrap_or_else(|| Err(unsupported(name)))?.marked(&marks(Value::all_marks)))
    };
    evaluate().map_err(|failure: Value| failure.marked(&marks(Value::all_marks)))
}

pub fn unsupported(name: &str) -> Value {
    Value::unknown(format!("the expression calls {name}(), which `check` cannot evaluate here"))
}

/// Whether the call fails if its arguments or their elements have no common type.
pub fn unifies_types(name: &str, arguments: &[Value]) -> bool {
    match (name, arguments) {
        ("lookup", [map, _, default]) => map.declared.is_some() && !(default.is_null() && default.declared.is_none()),
        ("merge" | "coalescelist", _) => arguments.iter().any(|it| it.is_null() && it.has_open_type()),
        ("tolist" | "toset" | "tomap" | "coalesce" | "distinct" | "chunklist", _) => true,
        ("tostring" | "tonumber" | "tobool", [value]) => value.is_null(),
        _ => name.starts_with("set"),
    }
}

pub fn refuses_sets(name: &str) -> bool {
    matches!(name, "element" | "slice" | "concat" | "coalescelist" | "index" | "zipmap")
}
