//! Renders a quoted template or a heredoc. The parser has already removed the white space that Terraform removes.

use hcl_edit::template::{Directive, Element};

use super::collections::{pairs, unknown_order};
use super::expression::Evaluator;
use super::limits::MAX_SIZE;
use super::value::{Evaluated, Marks, Value};

impl Evaluator<'_> {
    pub fn template<'t>(&self, mut elements: impl Iterator<Item = &'t Element>) -> Evaluated {
        let mut output = Output::default();
        let rendered = elements.try_for_each(|element| output.add(self, element));
        rendered.map(|()| Value::text(&output.text).marked(&output.marks)).map_err(|it| it.marked(&output.marks))
    }
}

#[derive(Default)]
struct Output {
    text: String,
    marks: Marks,
}

impl Output {
    fn add(&mut self, evaluator: &Evaluator, element: &Element) -> Evaluated<()> {
        match element {
            // The evaluator then refuses the result for its size.
            _ if self.text.len() > MAX_SIZE => {}
            Element::Literal(literal) => self.text += literal.value(),
            Element::Interpolation(part) => self.text += &evaluator.text(&part.expr, &mut self.marks)?,
            Element::Directive(directive) => self.add_directive(evaluator, directive)?,
        }
        Ok(())
    }

    fn add_directive(&mut self, evaluator: &Evaluator, directive: &Directive) -> Evaluated<()> {
        match directive {
            Directive::If(it) => {
                let chosen = match evaluator.flag(&it.if_expr.cond_expr, &mut self.marks)? {
                    true => Some(&it.if_expr.template),
                    false => it.else_expr.as_ref().map(|other| &other.template),
                };
                chosen.into_iter().flat_map(|it| it.iter()).try_for_each(|element| self.add(evaluator, element))
            }
            Directive::For(it) => {
                let (it, collection) = (&it.for_expr, evaluator.operand(&it.for_expr.collection_expr));
                self.marks.add(&collection.marks);
                if collection.is_unordered() {
                    return Err(unknown_order());
                }
                pairs(&collection)?.into_iter().try_for_each(|(key, item)| {
                    let scope = evaluator.scope.bound(it.key_var.as_ref(), &it.value_var, key, item);
                    let inner = Evaluator { names: evaluator.names, scope: &scope, doubt: evaluator.doubt };
                    // A body without expressions counts towards the limit too.
                    let step = evaluator.names.limits().step(|| true.into());
                    step.flag().and_then(|_| it.template.iter().try_for_each(|element| self.add(&inner, element)))
                })
            }
        }
    }
}
