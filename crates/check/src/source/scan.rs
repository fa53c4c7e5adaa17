//! Rewrites the valid HCL that the parser rejects or misreads, and finds where each attribute's expression is.
//!
//! Every edit keeps the length of the text, so that offsets in the result are offsets in the file.

use std::ops::Range;

/// The variable that stands for an expression that was lost.
pub const UNPARSED: &str = "_";

pub struct Scanned {
    pub text: String,
    pub expressions: Vec<Range<usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Frame<'t> {
    Block,
    /// The expression of an attribute, with its offset.
    Attribute(usize),
    Object,
    /// Brackets in which a line break has no meaning: parentheses, a tuple, a `for` or an interpolation.
    Group,
    Quoted,
    /// With its delimiter.
    Heredoc(&'t str),
}

struct Scanner<'t> {
    source: &'t str,
    at: usize,
    stack: Vec<Frame<'t>>,
    rewritten: Vec<u8>,
    expressions: Vec<Range<usize>>,
}

/// Joins the lines inside brackets, and turns `<<-` into `<<`: [`super::whitespace`] removes the indentation.
pub fn scan(source: &str) -> Scanned {
    let mut scanner = Scanner { source, at: 0, stack: Vec::new(), rewritten: source.into(), expressions: Vec::new() };
    while scanner.at < source.len() {
        scanner.at += match scanner.stack.last().copied().unwrap_or(Frame::Block) {
            frame @ (Frame::Quoted | Frame::Heredoc(_)) => scanner.in_template(frame),
            frame => scanner.in_code(frame),
        };
    }
    scanner.end_attribute();
    // Only whole characters were replaced.
    Scanned { text: String::from_utf8_lossy(&scanner.rewritten).into_owned(), expressions: scanner.expressions }
}

impl<'t> Scanner<'t> {
    fn rest(&self) -> &'t [u8] {
        &self.source.as_bytes()[self.at..]
    }

    fn blank(&mut self, length: usize) {
        self.rewritten[self.at..self.at + length].fill(b' ');
    }

    fn end_attribute(&mut self) {
        if let Some(Frame::Attribute(start)) = self.stack.pop_if(|top| matches!(top, Frame::Attribute(_))) {
            self.expressions.push(start..self.at.min(self.source.len()));
        }
    }

    /// Returns how many bytes it has read, as `in_template` does.
    fn in_code(&mut self, frame: Frame) -> usize {
        match self.rest() {
            [b'#' | b'\r' | b'\n', ..] | [b'/', b'/' | b'*', ..] => {
                let length = trivia(self.rest()).max(1);
                if frame == Frame::Group || self.rest().starts_with(b"/*") {
                    self.blank(length);
                } else {
                    self.end_attribute();
                }
                return length;
            }
            [b'<', b'<', ..] => return self.heredoc().unwrap_or(2),
            [b'=', ..] if frame == Frame::Block => self.stack.push(Frame::Attribute(self.at + 1)),
            [b'"', ..] => self.stack.push(Frame::Quoted),
            [b'(' | b'[', ..] => self.stack.push(Frame::Group),
            [b'{', ..] if frame == Frame::Block => self.stack.push(Frame::Block),
            [b'{', inside @ ..] => self.stack.push(if starts_with_for(inside) { Frame::Group } else { Frame::Object }),
            [b')' | b']' | b'}', ..] => {
                self.end_attribute();
                self.stack.pop();
            }
            _ => {}
        }
        1
    }

    fn heredoc(&mut self) -> Option<usize> {
        let after = &self.source[self.at + 2..];
        let name = after.strip_prefix('-').unwrap_or(after);
        let (delimiter, rest) = name.split_at(name.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c))?);
        let body = rest.strip_prefix('\r').unwrap_or(rest).strip_prefix('\n')?;
        let opening = self.source.len() - body.len() - self.at;
        if let Some(length) = closing(body, delimiter) {
            self.blank(opening + length);
            self.rewritten[self.at..self.at + 2].fill(b'"');
            return Some(opening + length);
        } else if after.starts_with('-') {
            self.rewritten[self.at..self.at + 3].copy_from_slice(b" <<");
        }
        self.stack.push(Frame::Heredoc(delimiter));
        Some(opening)
    }

    fn in_template(&mut self, frame: Frame) -> usize {
        match (self.rest(), frame) {
            ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => 3,
            ([b'$' | b'%', b'{', ..], _) => {
                self.stack.push(Frame::Group);
                2
            }
            ([b'\\', _, ..], Frame::Quoted) => 2,
            ([b'"', ..], Frame::Quoted) => {
                self.stack.pop();
                1
            }
            ([b'\n', ..], Frame::Heredoc(delimiter)) => {
                let length = closing(&self.source[self.at + 1..], delimiter);
                self.stack.pop_if(|_| length.is_some());
                1 + length.unwrap_or(0)
            }
            _ => 1,
        }
    }
}

/// The length of the first line, if that line ends the heredoc.
fn closing(text: &str, delimiter: &str) -> Option<usize> {
    text.lines().next().filter(|line| line.trim() == delimiter).map(|line| line.trim_end().len())
}

/// The length of the comment or the white space character at the start, without the end of a comment's line.
fn trivia(text: &[u8]) -> usize {
    match text {
        [b'#', ..] | [b'/', b'/', ..] => text.iter().position(|byte| *byte == b'\n').unwrap_or(text.len()),
        [b'/', b'*', rest @ ..] => rest.windows(2).position(|pair| pair == b"*/").map_or(text.len(), |at| at + 4),
        [first, ..] if first.is_ascii_whitespace() => 1,
        _ => 0,
    }
}

fn starts_with_for(mut text: &[u8]) -> bool {
    while let length @ 1.. = trivia(text) {
        text = &text[length..];
    }
    text.strip_prefix(b"for").is_some_and(|rest| trivia(rest) > 0)
}
