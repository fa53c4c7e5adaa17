//! Applies a variable's type constraint, which fills in optional attributes and converts the value.

use std::rc::Rc;

use hcl_edit::expr::{Expression, Object, ObjectKey};

use super::convert::convert;
use super::scope::Names;
use super::types::Type;
use super::value::{Data, Value};

pub struct Constraint<'c> {
    pub names: &'c dyn Names,
    /// Evaluates the default of an optional attribute.
    pub constant: &'c dyn Fn(&Expression) -> Value,
}

impl Constraint<'_> {
    pub fn apply(&self, value: &Value, constraint: &Expression) -> Value {
        let Some(target) = parse(constraint) else { return Value::unknown("a variable's type cannot be read") };
        convert(&self.with_defaults(value, constraint), &target).unwrap_or_else(|unknown| unknown)
    }

    fn with_defaults(&self, value: &Value, constraint: &Expression) -> Value {
        let Some((name, inner, default)) = call(constraint) else { return value.clone() };
        let each = || value.children().map(|item| self.with_defaults(item, inner));
        let filled = match (name, &value.data, inner) {
            ("optional", Data::Null, _) if default.is_some() => {
                default.map_or_else(Value::error, |default| self.apply(&(self.constant)(default), inner))
            }
            ("optional", ..) => self.with_defaults(value, inner),
            // These have no attributes, and must keep their own type for the sake of `any`.
            ("list" | "set" | "map", ..) if call(inner).is_none() => return value.clone(),
            ("list" | "set", Data::List(_) | Data::Unordered(_), _) => {
                Value::sequence(each().collect(), value.is_unordered())
            }
            ("map", Data::Map(entries), _) => Value::map(entries.keys().cloned().zip(each())),
            ("tuple", Data::List(items), Expression::Array(types)) => {
                Value::list(items.iter().zip(types.iter()).map(|(item, it)| self.with_defaults(item, it)))
            }
            ("object", Data::Map(_) | Data::Resource(_) | Data::Module(_), Expression::Object(types)) => {
                Value::map(attributes(types).into_iter().flatten().map(|(name, constraint)| {
                    let given = Some(self.names.member(value, &name)).filter(|given| !given.is_error());
                    (name, self.with_defaults(&given.unwrap_or_else(|| Data::Null.into()), constraint))
                }))
            }
            _ => return value.clone(),
        };
        filled.marked(&value.marks)
    }
}

/// The name and the arguments of a constraint such as `optional(number, 8)`.
fn call(constraint: &Expression) -> Option<(&str, &Expression, Option<&Expression>)> {
    match constraint {
        Expression::FuncCall(it) => Some((it.name.name.as_str(), it.args.get(0)?, it.args.get(1))),
        Expression::Parenthesis(inner) => call(inner.inner()),
        _ => None,
    }
}

fn attributes(object: &Object) -> Option<Vec<(String, &Expression)>> {
    let name = |key: &ObjectKey| match key {
        ObjectKey::Ident(name) => Some(name.as_str().to_owned()),
        ObjectKey::Expression(name) => name.as_str().map(str::to_owned),
    };
    object.iter().map(|(key, constraint)| Some((name(key)?, constraint.expr()))).collect()
}

fn parse(constraint: &Expression) -> Option<Type> {
    Some(match constraint {
        Expression::Parenthesis(inner) => parse(inner.inner())?,
        Expression::Variable(name) => match name.as_str() {
            "any" => Type::Dynamic,
            "bool" => Type::Bool,
            "number" => Type::Number,
            "string" => Type::String,
            "list" => Type::list(Type::Dynamic),
            "map" => Type::map(Type::Dynamic),
            _ => return None,
        },
        _ => match call(constraint)? {
            ("optional", inner, _) => parse(inner)?,
            ("list", inner, _) => Type::list(parse(inner)?),
            ("set", inner, _) => Type::set(parse(inner)?),
            ("map", inner, _) => Type::map(parse(inner)?),
            ("tuple", Expression::Array(items), _) => Type::Tuple(items.iter().map(parse).collect::<Option<_>>()?),
            ("object", Expression::Object(object), _) => {
                let types = attributes(object)?.into_iter().map(|(name, it)| Some((name, parse(it)?)));
                Type::Object(Rc::new(types.collect::<Option<_>>()?))
            }
            _ => return None,
        },
    })
}
