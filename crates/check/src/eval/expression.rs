//! Evaluates an expression from the source.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use hcl_edit::Decorated;
use hcl_edit::expr::{
    BinaryOp, BinaryOperator, Conditional, Expression, ForExpr, FuncCall, Object, ObjectKey, Traversal,
    TraversalOperator,
};
use hcl_edit::template::Element;

use super::collections::{only_value, pairs, unknown_order};
use super::convert::{common_type, convert};
use super::scope::{Names, Scope};
use super::types::Type;
use super::value::{Data, Evaluated, Marks, Value, no_error};
use super::{functions, operators};
use crate::source::UNPARSED;

/// Stands for the element of an empty collection. Nothing that is computed from it can fail.
const NO_ELEMENT: &str = "the collection is empty";

#[derive(Clone, Copy)]
pub struct Evaluator<'e> {
    pub names: &'e dyn Names,
    pub scope: &'e Scope<'e>,
    /// Inside `try` or `can`: takes an unknown value if some part may have failed. Elsewhere an error is impossible,
    /// because planning succeeded.
    pub doubt: Option<&'e OnceCell<Value>>,
}

impl Evaluator<'_> {
    pub fn evaluate(&self, expression: &Expression) -> Value {
        let value = self.names.limits().step(|| self.dispatch(expression).unwrap_or_else(|unknown| unknown));
        if matches!(&value.data, Data::Unknown(why) if **why != *NO_ELEMENT) {
            self.may_fail(|| value.clone());
        }
        value
    }

    fn may_fail(&self, why: impl FnOnce() -> Value) {
        self.doubt.map(|doubt| doubt.get_or_init(why));
    }

    /// Evaluates an operand that the operation reads completely.
    pub fn operand(&self, expression: &Expression) -> Value {
        let value = self.evaluate(expression);
        self.names.limits().count(&value);
        value
    }

    fn dispatch(&self, expression: &Expression) -> Evaluated {
        match expression {
            Expression::Null(_) => Ok(Data::Null.into()),
            Expression::Bool(flag) => Ok((*flag.value()).into()),
            // The parser's own value is a 64-bit float.
            Expression::Number(number) => match number.as_repr() {
                Some(text) => Value::parse_number(&text.replace([' ', '\t'], "")).map(Value::from),
                None => Err(Value::out_of_range()),
            },
            Expression::String(text) => Ok(Value::text(text.value())),
            Expression::Array(items) => tuple(items.iter().map(|item| self.evaluate(item)).collect()),
            Expression::Object(object) => self.object(object),
            Expression::StringTemplate(quoted) => match quoted.as_single_element() {
                Some(Element::Interpolation(only)) => Ok(self.evaluate(&only.expr)),
                _ => self.template(quoted.iter()),
            },
            Expression::HeredocTemplate(heredoc) => self.template(heredoc.template.iter()),
            Expression::Parenthesis(inner) => Ok(self.evaluate(inner.inner())),
            Expression::Variable(name) => self.variable(name.as_str()),
            Expression::Conditional(conditional) => self.conditional(conditional),
            Expression::FuncCall(call) => self.call(call),
            Expression::Traversal(traversal) => Ok(self.traversal(traversal)),
            Expression::UnaryOp(op) => operators::unary(*op.operator.value(), &self.evaluate(&op.expr)),
            Expression::BinaryOp(op) => self.binary(op),
            Expression::ForExpr(expression) => self.for_expression(expression),
        }
    }

    fn variable(&self, name: &str) -> Evaluated {
        self.scope.binding(name).cloned().ok_or_else(|| match name {
            UNPARSED => Value::unknown("an expression in the source cannot be parsed"),
            _ => Value::unknown(format!("the expression uses all of `{name}`")),
        })
    }

    /// Evaluates an expression to a string, and adds its marks to `marks`.
    pub fn text(&self, expression: &Expression, marks: &mut Marks) -> Evaluated<String> {
        let value = self.operand(expression);
        marks.add(&value.marks);
        value.string()
    }

    /// The same for a boolean.
    pub fn flag(&self, expression: &Expression, marks: &mut Marks) -> Evaluated<bool> {
        let value = self.evaluate(expression);
        marks.add(&value.marks);
        value.flag()
    }

    fn object(&self, object: &Object) -> Evaluated {
        let (mut entries, mut marks) = (Vec::new(), Marks::default());
        for (key, value) in object.iter() {
            let key = match key {
                ObjectKey::Ident(name) => name.as_str().to_owned(),
                ObjectKey::Expression(Expression::Null(_)) => "null".to_owned(),
                ObjectKey::Expression(key) => self.text(key, &mut marks)?,
            };
            entries.push((key, self.evaluate(value.expr())));
        }
        no_error(entries.iter().map(|(_, value)| value))?;
        Ok(Value::map(entries).marked(&marks))
    }

    fn binary(&self, op: &BinaryOp) -> Evaluated {
        let (operator, left, right) = (*op.operator.value(), self.operand(&op.lhs_expr), self.operand(&op.rhs_expr));
        if !matches!(operator, BinaryOperator::And | BinaryOperator::Or) {
            return operators::binary(operator, &left, &right);
        }
        // One operand that equals `decisive` gives the result, even if the other is unknown.
        let decisive = operator == BinaryOperator::Or;
        let (deciding, other) = match (left.flag(), right.flag()) {
            (Ok(flag), other) if flag == decisive => (&left, other),
            (other, Ok(flag)) if flag == decisive => (&right, other),
            (a, b) => return a.and(b).map(|flag| Value::from(flag).marked(&left.marks).marked(&right.marks)),
        };
        match other {
            Err(error) if error.is_error() && self.names.fails_on_either_operand() => return Err(error),
            Err(_) => self.may_fail(|| Value::unknown("the result depends on the version of Terraform")),
            Ok(_) => {}
        }
        Ok(Value::from(decisive).marked(&deciding.marks))
    }

    /// The result is converted to a type that also fits the other branch.
    fn conditional(&self, conditional: &Conditional) -> Evaluated {
        let mut marks = Marks::default();
        let (chosen, other) = match self.flag(&conditional.cond_expr, &mut marks)? {
            true => (&conditional.true_expr, &conditional.false_expr),
            false => (&conditional.false_expr, &conditional.true_expr),
        };
        let chosen = self.operand(chosen).marked(&marks);
        no_error([&chosen])?;
        if matches!(chosen.data, Data::Unknown(_)) || (chosen.as_text().is_some() && self.doubt.is_none()) {
            return Ok(chosen);
        }
        // An error in the other branch is not raised.
        let doubt = OnceCell::new();
        let other = Evaluator { doubt: Some(&doubt), ..*self }.operand(other);
        let result = match (chosen.type_of(), other.type_of()) {
            (_, Type::Dynamic) => return Ok(chosen),
            (Type::Dynamic, target) => convert(&chosen, &target),
            _ => common_type([&chosen, &other]).and_then(|target| convert(&chosen, &target)),
        };
        // If the other branch fails in a way that `check` does not see, it may cause no conversion.
        let is_converted =
            || !result.as_ref().is_ok_and(|it| !it.type_of().is_exact() || it.type_of() == chosen.type_of());
        let result = match doubt.into_inner().filter(|_| is_converted()) {
            Some(unknown) => {
                self.may_fail(|| unknown);
                convert(&chosen, &Type::Unknown)?
            }
            None => result.map_err(|failure| failure.marked(&marks))?,
        };
        if !chosen.is_null() || chosen.declared.is_some() {
            self.check_conversion(&[chosen, other], &result);
        }
        Ok(result)
    }

    /// Values whose types are not known may have no common type.
    fn check_conversion(&self, inputs: &[Value], result: &Value) {
        if self.doubt.is_none() || inputs.iter().chain([result]).all(|value| value.type_of().is_exact()) {
            return;
        }
        let any = |test: fn(&Data) -> bool| inputs.iter().any(|input| test(&input.data));
        let is_mixed = any(|it| matches!(it, Data::Bool(_))) && any(|it| matches!(it, Data::Number(_)));
        let is_primitive = |value: &Value| match value.data {
            Data::Null => matches!(value.type_of(), Type::Dynamic | Type::Bool | Type::Number | Type::String),
            _ => value.to_text().is_some() || matches!(value.data, Data::Computed(_)),
        };
        if is_mixed || !inputs.iter().all(is_primitive) {
            self.may_fail(Value::depends_on_type);
        }
    }

    fn call(&self, call: &FuncCall) -> Evaluated {
        let name = call.name.name.as_str();
        if call.name.namespace.first().is_some_and(|first| first.as_str() != "core") {
            return Err(Value::unknown(format!("the expression calls the provider function {name}()")));
        }
        let result = match name {
            "try" | "can" if call.args.expand_final() => return Err(functions::unsupported(name)),
            "try" => self.first_without_error(call),
            "can" => self.first_without_error(call).map(|first| Value::from(!first.is_error()).marked(&first.marks)),
            _ => self.call_function(name, call),
        };
        let result = result.unwrap_or_else(|failure| failure);
        Ok(if result.is_error() { result.typed(Type::Dynamic) } else { result })
    }

    fn call_function(&self, name: &str, call: &FuncCall) -> Evaluated {
        let mut arguments: Vec<_> = call.args.iter().map(|argument| self.operand(argument)).collect();
        no_error(&arguments)?;
        if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
            let items = last.items().ok_or_else(|| last.unusable("a list"))?;
            // The order of the arguments does not matter to these.
            if last.is_unordered() && !matches!(name, "min" | "max" | "setunion") {
                return Err(unknown_order());
            }
            arguments.extend(items);
            let result = self.apply(name, &arguments);
            return result.map(|it| it.marked(&last.marks)).map_err(|it| it.marked(&last.marks));
        }
        self.apply(name, &arguments)
    }

    fn apply(&self, name: &str, arguments: &[Value]) -> Evaluated {
        let result = functions::call(name, arguments)?;
        if functions::unifies_types(name, arguments) {
            self.check_conversion(arguments, &result);
        } else if functions::refuses_sets(name) && arguments.iter().any(Value::may_be_set) {
            self.may_fail(Value::depends_on_type);
        }
        Ok(result)
    }

    /// An error if every argument fails.
    fn first_without_error(&self, call: &FuncCall) -> Evaluated {
        let mut marks = Marks::default();
        for argument in call.args.iter() {
            let doubt = OnceCell::new();
            let value = Evaluator { doubt: Some(&doubt), ..*self }.evaluate(argument);
            match doubt.into_inner() {
                Some(unknown) => return Err(unknown),
                None if value.is_error() => marks.add(&value.marks),
                None => return Ok(value.marked(&marks)),
            }
        }
        Ok(Value::error().marked(&marks))
    }

    fn traversal(&self, traversal: &Traversal) -> Value {
        let root = traversal.expr.as_variable().map(|root| root.as_str());
        let attribute = |at: usize| match traversal.operators.get(at)?.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            _ => None,
        };
        let (value, used) = match (root.filter(|root| self.scope.binding(root).is_none()), attribute(0), attribute(1)) {
            (Some("data"), Some(kind), Some(name)) => {
                (self.names.lookup(self.scope, "data", &format!("{kind}.{name}")), 2)
            }
            (Some(root), Some(name), _) => (self.names.lookup(self.scope, root, name), 1),
            _ => (self.evaluate(&traversal.expr), 0),
        };
        self.traverse(value, &traversal.operators[used..])
    }

    fn traverse(&self, mut value: Value, mut operators: &[Decorated<TraversalOperator>]) -> Value {
        while let Some((operator, mut rest)) = operators.split_first() {
            let result = match operator.value() {
                TraversalOperator::GetAttr(name) => Ok(self.names.member(&value, name.as_str())),
                TraversalOperator::LegacyIndex(index) => self.index(&value, &Value::text(index.value().to_string())),
                TraversalOperator::Index(key) => self.index(&value, &self.evaluate(key)),
                TraversalOperator::FullSplat(_) => self.splat(&value, std::mem::take(&mut rest)),
                // `.*` applies only the attributes that follow it to each element.
                TraversalOperator::AttrSplat(_) => {
                    let is_attribute = |next: &&Decorated<TraversalOperator>| {
                        matches!(next.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let inner;
                    (inner, rest) = rest.split_at(rest.iter().take_while(is_attribute).count());
                    self.splat(&value, inner)
                }
            };
            (value, operators) = (result.unwrap_or_else(|failure| failure), rest);
        }
        value
    }

    fn index(&self, collection: &Value, key: &Value) -> Evaluated {
        no_error([key])?;
        if collection.may_be_set() && collection.is_sequence() {
            self.may_fail(Value::depends_on_type);
        }
        let text = match collection.is_sequence() {
            true => key.whole().map(|index| index.to_string()),
            false => key.string(),
        };
        match text {
            Ok(text) => Ok(self.names.member(collection, &text).marked(&key.marks)),
            Err(_) if key.is_opaque() => only_value(collection).ok_or_else(|| key.unusable("a key")),
            Err(failure) => Err(failure),
        }
    }

    fn splat(&self, value: &Value, operators: &[Decorated<TraversalOperator>]) -> Evaluated {
        no_error([value])?;
        let items = match (&value.data, &value.declared) {
            (Data::Unknown(_), _) | (Data::Computed(_), Some(Type::Unknown)) => return Ok(value.clone()),
            (Data::Null, Some(Type::List(_) | Type::Set(_) | Type::Tuple(_))) => return Err(value.unusable("a list")),
            (Data::Null, _) => Vec::new(),
            _ => value.items().unwrap_or_else(|| vec![value.clone()]),
        };
        let each = |item| self.names.limits().step(|| self.traverse(item, operators));
        let items: Vec<_> = items.into_iter().map(each).collect();
        no_error(&items)?;
        // Terraform checks the attributes against the type even if there is no element.
        let is_unchecked = items.is_empty() && value.declared.is_some() && (value.is_null() || !operators.is_empty());
        if is_unchecked || items.iter().any(Value::is_unknown) {
            self.may_fail(Value::depends_on_type);
        }
        let declared = match value.declared.as_ref().filter(|_| value.is_sequence()) {
            Some(Type::List(_) | Type::Set(_)) => {
                let exact = items.iter().map(Value::type_of).find(Type::is_exact);
                Some(Type::list(exact.unwrap_or(Type::Unknown)))
            }
            open => open.map(|_| Type::Inexact),
        };
        Ok(Value::sequence(items, value.is_unordered()).typed(declared).marked(&value.marks))
    }

    fn for_expression(&self, expression: &ForExpr) -> Evaluated {
        let collection = self.operand(&expression.intro.collection_expr);
        let (mut items, mut groups, mut marks) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), collection.marks.clone());
        let bind =
            |key, item| self.scope.bound(expression.intro.key_var.as_ref(), &expression.intro.value_var, key, item);
        let pairs = pairs(&collection)?;
        // Terraform checks the condition once without an element.
        if let Some(condition) = expression.cond.as_ref().filter(|_| pairs.is_empty() && self.doubt.is_some()) {
            let scope = bind(Value::unknown(NO_ELEMENT), Value::unknown(NO_ELEMENT));
            let flag =
                Evaluator { names: self.names, scope: &scope, doubt: self.doubt }.flag(&condition.expr, &mut marks);
            no_error(flag.err().as_ref())?;
        }
        for (key, item) in pairs {
            let scope = bind(key, item);
            let inner = Evaluator { names: self.names, scope: &scope, doubt: self.doubt };
            if let Some(condition) = &expression.cond
                && !inner.flag(&condition.expr, &mut marks)?
            {
                continue;
            }
            let value = inner.evaluate(&expression.value_expr);
            no_error([&value]).map_err(|error| error.marked(&marks))?;
            match &expression.key_expr {
                Some(key) => {
                    let key = inner.text(key, &mut marks).map_err(|failure| failure.marked(&marks))?;
                    groups.entry(key).or_default().push(value);
                }
                None => items.push(value),
            }
        }
        let entry = |(key, values): (String, Vec<Value>)| match <[_; 1]>::try_from(values) {
            Ok([only]) if !expression.grouping => Ok((key, only)),
            Ok(only) => Ok((key, Value::list(only))),
            Err(values) if expression.grouping => Ok((key, Value::sequence(values, collection.is_unordered()))),
            Err(_) if collection.is_unordered() => Err(unknown_order()),
            Err(_) => Err(Value::error().marked(&marks)),
        };
        let result = match expression.key_expr {
            Some(_) => Value::map(groups.into_iter().map(entry).collect::<Evaluated<Vec<_>>>()?),
            None => Value::sequence(items, collection.is_unordered()),
        };
        Ok(result.marked(&marks))
    }
}

fn tuple(items: Vec<Value>) -> Evaluated {
    no_error(&items)?;
    Ok(Value::list(items))
}
