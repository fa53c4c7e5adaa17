//! Evaluates an expression from the source.

use std::collections::BTreeMap;

use hcl_edit::Decorated;
use hcl_edit::expr::{Conditional, Expression, ForExpr, FuncCall, Object, ObjectKey, Traversal, TraversalOperator};
use hcl_edit::template::{Element, StringTemplate, Strip};

use super::collections::{is_unordered, only_value, pairs, sequence};
use super::scope::{Names, Scope};
use super::value::{Data, Marks, Value};
use super::{functions, operators};

pub struct Evaluator<'e> {
    pub names: &'e dyn Names,
    pub scope: &'e Scope<'e>,
}

/// The error is a value that is unknown, or an error that `try` catches.
type Evaluated = Result<Value, Value>;

impl Evaluator<'_> {
    pub fn evaluate(&self, expression: &Expression) -> Value {
        self.names.limits().step(|| self.dispatch(expression).unwrap_or_else(|unknown| unknown))
    }

    fn within(&self, scope: &Scope, expression: &Expression) -> Value {
        Evaluator { names: self.names, scope }.evaluate(expression)
    }

    /// Evaluates an operand that the operation reads completely.
    fn operand(&self, expression: &Expression) -> Value {
        let value = self.evaluate(expression);
        self.names.limits().count(&value);
        value
    }

    fn dispatch(&self, expression: &Expression) -> Evaluated {
        Ok(match expression {
            Expression::Null(_) => Data::Null.into(),
            Expression::Bool(flag) => Data::Bool(*flag.value()).into(),
            Expression::Number(number) => number.value().as_f64().map_or(Data::Error, Data::Number).into(),
            Expression::String(text) => Value::text(text.value()),
            Expression::Array(items) => Value::list(items.iter().map(|item| self.evaluate(item))),
            Expression::Object(object) => self.object(object)?,
            Expression::StringTemplate(template) => self.template(template)?,
            Expression::HeredocTemplate(_) => Value::unknown("the expression has a heredoc"),
            Expression::Parenthesis(inner) => self.evaluate(inner.inner()),
            Expression::Variable(name) => match self.scope.binding(name.as_str()) {
                Some(value) => value.clone(),
                None => Value::unknown(format!("the expression uses all of `{}`", name.as_str())),
            },
            Expression::Conditional(conditional) => self.conditional(conditional),
            Expression::FuncCall(call) => self.call(call)?,
            Expression::Traversal(traversal) => self.traversal(traversal),
            Expression::UnaryOp(op) => operators::unary(*op.operator.value(), &self.evaluate(&op.expr)),
            Expression::BinaryOp(op) => {
                operators::binary(*op.operator.value(), &self.operand(&op.lhs_expr), &self.operand(&op.rhs_expr))
            }
            Expression::ForExpr(expression) => self.for_expression(expression)?,
        })
    }

    /// Evaluates an expression to a string, and adds its marks to `marks`.
    fn text(&self, expression: &Expression, marks: &mut Marks) -> Result<String, Value> {
        let value = self.operand(expression);
        marks.add(&value.marks);
        value.to_text().ok_or_else(|| value.unusable("a string"))
    }

    fn object(&self, object: &Object) -> Evaluated {
        let (mut entries, mut marks) = (Vec::new(), Marks::default());
        for (key, value) in object.iter() {
            let key = match key {
                ObjectKey::Ident(name) => name.as_str().to_owned(),
                ObjectKey::Expression(key) => self.text(key, &mut marks)?,
            };
            entries.push((key, self.evaluate(value.expr())));
        }
        Ok(Value::map(entries).marked(&marks))
    }

    fn template(&self, template: &StringTemplate) -> Evaluated {
        if let Some(Element::Interpolation(only)) = template.as_single_element() {
            return Ok(self.evaluate(&only.expr));
        }
        let (mut text, mut marks) = (String::new(), Marks::default());
        for element in template.iter() {
            match element {
                Element::Literal(literal) => text += literal.value(),
                Element::Interpolation(part) if part.strip == Strip::None => {
                    text += &self.text(&part.expr, &mut marks)?
                }
                _ => return Err(Value::unknown("the expression has a template directive")),
            }
        }
        Ok(Value::text(text).marked(&marks))
    }

    fn conditional(&self, conditional: &Conditional) -> Value {
        let condition = self.evaluate(&conditional.cond_expr);
        match condition.to_bool() {
            Some(true) => self.evaluate(&conditional.true_expr).marked(&condition.marks),
            Some(false) => self.evaluate(&conditional.false_expr).marked(&condition.marks),
            None => condition.unusable("a boolean"),
        }
    }

    fn call(&self, call: &FuncCall) -> Evaluated {
        let name = call.name.name.as_str();
        if call.name.is_namespaced() {
            return Err(Value::unknown(format!("the expression calls the provider function {name}()")));
        } else if matches!(name, "try" | "can") {
            let first = self.first_without_error(call)?;
            let succeeded = Value::from(Data::Bool(first.data != Data::Error)).marked(&first.marks);
            return Ok(if name == "try" { first } else { succeeded });
        }
        let mut arguments: Vec<_> = call.args.iter().map(|argument| self.operand(argument)).collect();
        if let Some(last) = arguments.pop_if(|_| call.args.expand_final()) {
            arguments.extend(last.items().ok_or_else(|| last.unusable("a list"))?);
        }
        Ok(functions::call(name, &arguments))
    }

    fn first_without_error(&self, call: &FuncCall) -> Evaluated {
        let (scope, mut marks) = (Scope { may_fail: true, ..self.scope.clone() }, Marks::default());
        for argument in call.args.iter() {
            let value = self.within(&scope, argument);
            // A reference cannot fail inside its value, but a part of any other expression can.
            let is_reference = matches!(argument, Expression::Traversal(_) | Expression::Variable(_));
            let has_error = |item: &Value| item.data == Data::Error;
            let checks_parts = !is_reference || value.children().any(has_error);
            match if checks_parts { value.unknown_part() } else { Some(&value).filter(|it| it.is_unknown()) } {
                Some(error) if has_error(error) => marks.add(&error.marks),
                Some(unknown) => return Err(unknown.clone()),
                None => return Ok(value.marked(&marks)),
            }
        }
        Ok(Value::from(Data::Error).marked(&marks))
    }

    fn traversal(&self, traversal: &Traversal) -> Value {
        let root = traversal.expr.as_variable().map(|root| root.as_str());
        let root = root.filter(|root| self.scope.binding(root).is_none());
        let name = traversal.operators.first().and_then(|first| match first.value() {
            TraversalOperator::GetAttr(name) => Some(name.as_str()),
            _ => None,
        });
        match root.zip(name) {
            Some((root, name)) => self.traverse(self.names.lookup(self.scope, root, name), &traversal.operators[1..]),
            None => self.traverse(self.evaluate(&traversal.expr), &traversal.operators),
        }
    }

    fn traverse(&self, mut value: Value, mut operators: &[Decorated<TraversalOperator>]) -> Value {
        while let Some((operator, rest)) = operators.split_first() {
            operators = rest;
            value = match operator.value() {
                TraversalOperator::GetAttr(name) => self.names.member(&value, name.as_str()),
                TraversalOperator::LegacyIndex(index) => self.names.member(&value, &index.value().to_string()),
                TraversalOperator::Index(key) => self.index(&value, &self.evaluate(key)),
                TraversalOperator::FullSplat(_) => return self.splat(&value, rest),
                // `.*` applies only the attributes that follow it to each element.
                TraversalOperator::AttrSplat(_) => {
                    let is_attribute = |next: &&Decorated<TraversalOperator>| {
                        matches!(next.value(), TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_))
                    };
                    let (inner, outer) = rest.split_at(rest.iter().take_while(is_attribute).count());
                    operators = outer;
                    self.splat(&value, inner)
                }
            };
        }
        value
    }

    fn index(&self, collection: &Value, key: &Value) -> Value {
        match key.to_text() {
            Some(text) => self.names.member(collection, &text).marked(&key.marks),
            None => only_value(collection).filter(|_| !self.scope.may_fail).unwrap_or_else(|| key.unusable("a key")),
        }
    }

    fn splat(&self, value: &Value, operators: &[Decorated<TraversalOperator>]) -> Value {
        let items = match value.data {
            Data::Unknown(_) | Data::Error | Data::Computed(_) => return value.clone(),
            Data::Null => Vec::new(),
            _ => value.items().unwrap_or_else(|| vec![value.clone()]),
        };
        let each = |item| self.names.limits().step(|| self.traverse(item, operators));
        sequence(items.into_iter().map(each).collect(), is_unordered(value)).marked(&value.marks)
    }

    fn for_expression(&self, expression: &ForExpr) -> Evaluated {
        let collection = self.operand(&expression.intro.collection_expr);
        let (mut items, mut groups, mut marks) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), collection.marks.clone());
        for (key, item) in pairs(&collection)? {
            let mut scope = self.scope.clone().with(expression.intro.value_var.as_str(), item);
            if let Some(name) = &expression.intro.key_var {
                scope = scope.with(name.as_str(), key);
            }
            let inner = Evaluator { names: self.names, scope: &scope };
            if let Some(condition) = &expression.cond {
                let condition = inner.evaluate(&condition.expr);
                marks.add(&condition.marks);
                if !condition.to_bool().ok_or_else(|| condition.unusable("a boolean"))? {
                    continue;
                }
            }
            let value = inner.evaluate(&expression.value_expr);
            match &expression.key_expr {
                Some(key) => groups.entry(inner.text(key, &mut marks)?).or_default().push(value),
                None => items.push(value),
            }
        }
        let entry = |(key, mut values): (String, Vec<Value>)| {
            (key, if expression.grouping { sequence(values, is_unordered(&collection)) } else { values.swap_remove(0) })
        };
        let result = match expression.key_expr {
            Some(_) => Value::map(groups.into_iter().map(entry)),
            None => sequence(items, is_unordered(&collection)),
        };
        Ok(result.marked(&marks))
    }
}
