//! The functions of numbers.

use super::collection::items;
use crate::eval::collections::length;
use crate::eval::number::Number;
use crate::eval::types::Type;
use crate::eval::value::{Evaluated, Value};

/// Terraform refuses a longer `range`.
const MAX_RANGE: usize = 1024;

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    let numbers = |values: &[Value]| values.iter().map(Value::number).collect::<Evaluated<Vec<_>>>();
    let number = match (name, arguments) {
        ("abs", [value]) => value.number()?.abs(),
        ("ceil", [value]) => value.number()?.ceil(),
        ("floor", [value]) => value.number()?.floor(),
        ("signum", [value]) => value.whole()?.signum().into(),
        ("min", _) => numbers(arguments)?.into_iter().min_by(Number::compare).ok_or_else(Value::error)?,
        ("max", _) => numbers(arguments)?.into_iter().min_by(|a, b| b.compare(a)).ok_or_else(Value::error)?,
        ("sum", [list]) => {
            let mut all = length(list).and(numbers(&items(list)?))?.into_iter();
            let first = all.next().ok_or_else(Value::error)?;
            all.try_fold(first, |sum, next| sum.plus(&next)).ok_or_else(Value::out_of_range)?
        }
        ("parseint", [text, base]) => {
            let parsed = text.as_text().zip(u32::try_from(base.whole()?).ok().filter(|base| (2..=36).contains(base)));
            let Some(Ok(whole)) = parsed.map(|(text, base)| i64::from_str_radix(text, base)) else { return Ok(None) };
            whole.into()
        }
        ("range", _) => return range(&numbers(arguments)?),
        _ => return Ok(None),
    };
    Ok(Some(number.into()))
}

fn range(arguments: &[Number]) -> Evaluated<Option<Value>> {
    let zero = Number::from(0);
    let towards = |start: &Number, end: &Number| Number::from(if end.compare(start).is_lt() { -1 } else { 1 });
    let (mut next, end, step) = match arguments {
        [end] => (zero.clone(), end, towards(&zero, end)),
        [start, end] => (start.clone(), end, towards(start, end)),
        [_, _, step] if *step == zero => return Ok(None),
        [start, end, step] => (start.clone(), end, step.clone()),
        _ => return Err(Value::error()),
    };
    let (direction, mut all) = (step.compare(&zero), Vec::new());
    if end.compare(&next) == direction.reverse() {
        return Err(Value::error());
    }
    while end.compare(&next) == direction && next != *end {
        if all.len() == MAX_RANGE {
            return Err(Value::error());
        }
        let following = next.plus(&step).ok_or_else(Value::out_of_range)?;
        all.push(Value::from(std::mem::replace(&mut next, following)));
    }
    Ok(Some(Value::list(all).typed(Type::list(Type::Number))))
}
