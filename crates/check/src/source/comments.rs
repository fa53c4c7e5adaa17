//! `# remediator:ignore REASON` comments.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;
use hcl_edit::visit::{Visit, visit_expr};

use crate::ignore::Reasons;

const MARKER: &str = "remediator:ignore";

/// The ignore comments of one file, each with its byte offset.
pub struct Comments(Vec<(usize, Reasons)>);

impl Comments {
    /// The error is the offset of a comment that names no valid reason, and a message.
    pub fn find(text: &str, body: &Body) -> Result<Self, (usize, String)> {
        let mut strings = Strings(Vec::new());
        if text.contains(MARKER) {
            strings.visit_body(body);
        }
        let is_comment = |at: &usize| {
            let before = text[..*at].trim_end_matches([' ', '\t']);
            (before.ends_with('#') || before.ends_with("//")) && !strings.0.iter().any(|span| span.contains(at))
        };
        let parse = |at: usize| {
            let words = text[at + MARKER.len()..].lines().next().unwrap_or_default();
            Reasons::in_comment(words).map(|reasons| (at, reasons)).map_err(|message| (at, message))
        };
        text.match_indices(MARKER).map(|(at, _)| at).filter(is_comment).map(parse).collect::<Result<_, _>>().map(Self)
    }

    /// The comments inside a block, after it on its last line, and in the comment lines directly above it.
    pub fn of_block(&self, text: &str, block: Range<usize>) -> Vec<Reasons> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let is_comment = |line: &&str| ["#", "//"].iter().any(|start| line.trim_start().starts_with(start));
        let above = text[..block.start].trim_end_matches([' ', '\t']);
        let start = above.len() - above.split_inclusive('\n').rev().take_while(is_comment).map(str::len).sum::<usize>();
        let end = text[block.end..].find('\n').map_or(text.len(), |length| block.end + length);
        self.0.iter().filter(|(at, _)| (start..end).contains(at)).map(|(_, reasons)| reasons.clone()).collect()
    }
}

/// The spans of string literals, in which `#` does not start a comment.
struct Strings(Vec<Range<usize>>);

impl Visit for Strings {
    fn visit_expr(&mut self, expression: &Expression) {
        match expression {
            Expression::String(_) | Expression::StringTemplate(_) | Expression::HeredocTemplate(_) => {
                self.0.extend(expression.span());
            }
            _ => visit_expr(self, expression),
        }
    }
}
