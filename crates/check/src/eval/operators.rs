//! Arithmetic, comparison and logic.

use hcl_edit::expr::{BinaryOperator as Op, UnaryOperator};

use super::value::{Data, Value};

pub fn unary(operator: UnaryOperator, operand: &Value) -> Value {
    let (result, wanted) = match operator {
        UnaryOperator::Neg => (operand.to_number().map(|number| Data::Number(0.0 - number)), "a number"),
        UnaryOperator::Not => (operand.to_bool().map(|flag| Data::Bool(!flag)), "a boolean"),
    };
    result.map_or_else(|| operand.unusable(wanted), Value::from).marked(&operand.marks)
}

pub fn binary(operator: Op, left: &Value, right: &Value) -> Value {
    let result = match operator {
        Op::And | Op::Or => return logic(operator == Op::Or, left, right),
        Op::Eq | Op::NotEq => equal(left, right).map(|same| Data::Bool(same == (operator == Op::Eq))),
        _ => numeric(operator, left, right),
    };
    result.map_or_else(|unknown| unknown, Value::from).marked(&left.all_marks()).marked(&right.all_marks())
}

/// One operand that equals `decisive` gives the result, even if the other is unknown.
fn logic(decisive: bool, left: &Value, right: &Value) -> Value {
    let result = |flag| Value::from(Data::Bool(flag));
    match (left.to_bool(), right.to_bool()) {
        (Some(flag), _) if flag == decisive => result(flag).marked(&left.marks),
        (_, Some(flag)) if flag == decisive && left.data != Data::Error => result(flag).marked(&right.marks),
        (Some(_), Some(_)) => result(!decisive).marked(&left.marks).marked(&right.marks),
        (None, _) => left.unusable("a boolean"),
        (_, None) => right.unusable("a boolean"),
    }
}

fn numeric(operator: Op, left: &Value, right: &Value) -> Result<Data, Value> {
    let number = |operand: &Value| operand.to_number().ok_or_else(|| operand.unusable("a number"));
    let (a, b) = (number(left)?, number(right)?);
    let finite = |result: f64| {
        result.is_finite().then_some(Data::Number(result)).ok_or_else(|| Value::unknown("a number is out of range"))
    };
    match operator {
        Op::Plus => finite(a + b),
        Op::Minus => finite(a - b),
        Op::Mul => finite(a * b),
        Op::Div => finite(a / b),
        Op::Mod => finite(a % b),
        Op::Less => Ok(Data::Bool(a < b)),
        Op::LessEq => Ok(Data::Bool(a <= b)),
        Op::Greater => Ok(Data::Bool(a > b)),
        _ => Ok(Data::Bool(a >= b)),
    }
}

/// The error is the unknown result.
pub fn equal(left: &Value, right: &Value) -> Result<bool, Value> {
    let is_collection = |value: &Value| matches!(value.data, Data::List(_) | Data::Set(_) | Data::Map(_));
    let is_empty = |value: &Value| value.is_null() || value.as_text() == Some("");
    match (&left.data, &right.data) {
        _ if left.is_unknown() => Err(left.clone()),
        _ if right.is_unknown() => Err(right.clone()),
        // The id of a new resource is neither null nor empty.
        (Data::Computed(_), _) | (_, Data::Computed(_)) if is_empty(left) || is_empty(right) => Ok(false),
        (Data::Computed(_), _) | (_, Data::Computed(_)) => {
            Err(Value::unknown("the value is known only after the apply"))
        }
        // The result depends on the exact types, such as list and tuple, which are not tracked.
        _ if is_collection(left) && is_collection(right) && left.children().count() == right.children().count() => {
            Err(Value::unknown("the expression compares two collections"))
        }
        (a, b) => Ok(a == b),
    }
}
