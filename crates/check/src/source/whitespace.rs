//! Removes from templates the white space that Terraform removes: next to `~`, and the indentation of `<<-`.

use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::template::{Directive, Element, Strip};
use hcl_edit::visit_mut::{VisitMut, visit_expr_mut};
use hcl_edit::{Ident, Span};

use super::scan::UNPARSED;

/// Has the text of the file.
pub struct Trimmer<'t>(pub &'t str);

/// A template in the order of its text.
enum Part<'e> {
    Text(&'e mut String),
    /// An interpolation, or one marker of a directive.
    Marker(Strip),
}

impl VisitMut for Trimmer<'_> {
    fn visit_expr_mut(&mut self, expression: &mut Expression) {
        visit_expr_mut(self, expression);
        let span = expression.span().unwrap_or_default();
        let mut parts = Vec::new();
        match expression {
            Expression::HeredocTemplate(heredoc) => {
                heredoc.template.iter_mut().for_each(|element| flatten(element, &mut parts));
                let is_indented = self.0.get(..span.start + 2).is_some_and(|text| text.ends_with("<<-"));
                trim(parts, true, is_indented);
            }
            Expression::StringTemplate(quoted) => {
                // The parser does not read escapes inside a directive.
                let has_escape = |it: &Element| {
                    matches!(it, Element::Directive(_))
                        && self.0.get(it.span().unwrap_or(span.clone())).is_none_or(|text| text.contains('\\'))
                };
                if quoted.iter().any(has_escape) {
                    *expression = Ident::new(UNPARSED).into();
                } else {
                    quoted.iter_mut().for_each(|element| flatten(element, &mut parts));
                    trim(parts, false, false);
                }
            }
            // The visitor does not enter keys.
            Expression::Object(object)
                if object.iter().any(|(key, _)| key.as_expr().is_some_and(|it| !it.is_str())) =>
            {
                let trimmed = std::mem::take(object).into_iter().map(|(mut key, value)| {
                    if let ObjectKey::Expression(key) = &mut key {
                        self.visit_expr_mut(key);
                    }
                    (key, value)
                });
                *object = trimmed.collect();
            }
            _ => {}
        }
    }
}

fn flatten<'e>(element: &'e mut Element, parts: &mut Vec<Part<'e>>) {
    let (sections, end) = match element {
        Element::Literal(text) => return parts.push(Part::Text(text)),
        Element::Interpolation(it) => (Vec::new(), it.strip),
        Element::Directive(directive) => match &mut **directive {
            Directive::For(it) => (vec![(it.for_expr.strip, &mut it.for_expr.template)], it.endfor_expr.strip),
            Directive::If(it) => {
                let other = it.else_expr.as_mut().map(|other| (other.strip, &mut other.template));
                let first = (it.if_expr.strip, &mut it.if_expr.template);
                ([first].into_iter().chain(other).collect(), it.endif_expr.strip)
            }
        },
    };
    for (strip, template) in sections {
        parts.push(Part::Marker(strip));
        template.iter_mut().for_each(|element| flatten(element, parts));
    }
    parts.push(Part::Marker(end));
}

/// In a heredoc, `~` reaches only the line that it touches.
fn trim(mut parts: Vec<Part>, by_line: bool, is_indented: bool) {
    let strip = |at: Option<usize>| match parts.get(at?)? {
        Part::Marker(strip) => Some(*strip),
        Part::Text(_) => None,
    };
    // Each line, or `None` for a marker, with the index of its part.
    let mut tokens: Vec<(usize, Option<String>)> = Vec::new();
    for (at, part) in parts.iter().enumerate() {
        let Part::Text(text) = part else {
            tokens.push((at, None));
            continue;
        };
        let mut lines = Vec::from_iter(text.split_inclusive(|c| by_line && c == '\n'));
        if let Some(first) = lines.first_mut().filter(|_| strip(at.checked_sub(1)).is_some_and(Strip::strip_end)) {
            *first = first.trim_start();
        }
        if let Some(last) = lines.last_mut().filter(|_| strip(Some(at + 1)).is_some_and(Strip::strip_start)) {
            *last = last.trim_end();
        }
        tokens.extend(lines.into_iter().map(|line| (at, Some(line.to_owned()))));
    }
    if is_indented {
        unindent(&mut tokens);
    }
    for lines in tokens.chunk_by(|a, b| a.0 == b.0) {
        if let Part::Text(text) = &mut parts[lines[0].0] {
            **text = lines.iter().filter_map(|(_, line)| line.as_deref()).collect();
        }
    }
}

/// Blank lines do not count, and stay as they are.
fn unindent(tokens: &mut [(usize, Option<String>)]) {
    let (mut starts_line, mut indent, mut lines) = (true, usize::MAX, Vec::new());
    for (_, token) in tokens {
        let ends_line = token.as_ref().is_some_and(|text| text.ends_with('\n'));
        match token {
            _ if !starts_line => {}
            None => indent = 0,
            Some(text) if ends_line && text.trim().is_empty() => {}
            Some(text) => {
                indent = indent.min(text.chars().take_while(|c| c.is_whitespace()).count());
                lines.push(text);
            }
        }
        starts_line = ends_line;
    }
    lines.into_iter().for_each(|line| *line = line.chars().skip(indent).collect());
}
