//! Arithmetic and comparison.

use hcl_edit::expr::{BinaryOperator as Op, UnaryOperator};

use super::collections::length;
use super::value::{Data, Evaluated, Value, no_error};

pub fn unary(operator: UnaryOperator, operand: &Value) -> Evaluated {
    let result = match operator {
        UnaryOperator::Neg => Value::from(operand.number()?.negated()),
        UnaryOperator::Not => Value::from(!operand.flag()?),
    };
    Ok(result.marked(&operand.marks))
}

/// Any operator but `&&` and `||`.
pub fn binary(operator: Op, left: &Value, right: &Value) -> Evaluated {
    no_error([left, right])?;
    let result = match operator {
        Op::Eq | Op::NotEq => (equal(left, right)? == (operator == Op::Eq)).into(),
        _ => numeric(operator, left, right)?,
    };
    Ok(result.marked(&left.all_marks()).marked(&right.all_marks()))
}

fn numeric(operator: Op, left: &Value, right: &Value) -> Evaluated {
    let (a, b) = (left.number()?, right.number()?);
    let number = match operator {
        Op::Plus => a.plus(&b),
        Op::Minus => a.plus(&b.negated()),
        Op::Mul => a.times(&b),
        Op::Div => a.divided_by(&b),
        Op::Mod => a.remainder(&b),
        Op::Less => return Ok(a.compare(&b).is_lt().into()),
        Op::Greater => return Ok(a.compare(&b).is_gt().into()),
        Op::LessEq => return Ok((a.compare(&b).is_lt() || a == b).into()),
        _ => return Ok((a.compare(&b).is_gt() || a == b).into()),
    };
    number.map(Value::from).ok_or_else(Value::out_of_range)
}

/// Values of different types are not equal, and are not converted.
pub fn equal(left: &Value, right: &Value) -> Evaluated<bool> {
    if let Some((opaque, other)) = [(left, right), (right, left)].into_iter().find(|(it, _)| it.is_opaque()) {
        // A resource or a module is not null, and the id of a new resource is not empty.
        let is_empty = other.is_null() || other.as_text() == Some("");
        return if is_empty && !opaque.is_unknown() { Ok(false) } else { Err(opaque.unusable("a known value")) };
    }
    let is_exact = left.type_of().is_exact() && right.type_of().is_exact();
    match (&left.data, &right.data) {
        (Data::Null, _) | (_, Data::Null) => Ok(left.is_null() && right.is_null()),
        _ if left.is_collection() != right.is_collection() || left.is_sequence() != right.is_sequence() => Ok(false),
        (a, b) if !left.is_collection() => match is_exact {
            true => Ok(a == b),
            false if a != b && left.to_text() != right.to_text() => Ok(false),
            false => Err(Value::depends_on_type()),
        },
        _ if left.children().next().is_some() != right.children().next().is_some() => Ok(false),
        _ if length(left)? != length(right)? => Ok(false),
        _ if !is_exact || left.is_unordered() || right.is_unordered() => Err(Value::depends_on_type()),
        _ if left.type_of() != right.type_of() => Ok(false),
        (Data::Map(a), Data::Map(b)) if !a.keys().eq(b.keys()) => Ok(false),
        _ => left.children().zip(right.children()).try_fold(true, |same, (a, b)| Ok(same && equal(a, b)?)),
    }
}
