//! Parses a file, and loses only the attributes whose expressions the parser rejects.

use hcl_edit::parser::{Error, parse_body, parse_expr};
use hcl_edit::structure::Body;
use hcl_edit::visit_mut::VisitMut;

use super::scan::{Scanned, UNPARSED, scan};
use super::whitespace::Trimmer;

#[derive(Default)]
pub struct Parsed {
    /// `None` if the fault is outside any expression.
    pub body: Option<Body>,
    /// Where the parser stopped.
    pub faults: Vec<usize>,
}

/// The offset at which a file is beyond a limit of the parser, and the parser's message.
pub type OverLimit = (usize, String);

pub fn parse(source: &str) -> Result<Parsed, OverLimit> {
    let (Scanned { mut text, expressions }, mut parsed) = (scan(source), Parsed::default());
    let mut body = parse_body(&text);
    if body.is_err() {
        for range in expressions.into_iter().filter(|range| !range.is_empty()) {
            let expression = text[range.clone()].trim_start();
            if let Err(error) = parse_expr(expression.trim_end()) {
                parsed.faults.push(fault(&error, range.end - expression.len())?);
                text.replace_range(range.clone(), &(UNPARSED.to_owned() + &" ".repeat(range.len() - UNPARSED.len())));
            }
        }
        body = parse_body(&text);
    }
    match body {
        Ok(mut body) => {
            Trimmer(source).visit_body_mut(&mut body);
            parsed.body = Some(body);
        }
        Err(error) => parsed.faults.push(fault(&error, 0)?),
    }
    Ok(parsed)
}

fn fault(error: &Error, start: usize) -> Result<usize, OverLimit> {
    let offset = start + error.location().offset();
    // The limits on nesting are reported as "expected at most ...".
    if error.message().contains("at most") { Err((offset, error.message().to_owned())) } else { Ok(offset) }
}
