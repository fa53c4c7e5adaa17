//! The blocks of one module directory, by address.

use std::collections::HashMap;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Block, Body};
use remediator_core::text;
use serde::Serialize;

use super::comments::Comments;
use super::syntax::{self, Parsed};
use crate::ignore::Reasons;

pub struct SourceFile {
    /// The path to print, with `/` between its parts.
    pub path: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

/// The message never quotes the file, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {message}", text::escape_line(&.location.file), .location.line)]
pub struct SourceError {
    pub location: Location,
    pub message: String,
}

/// A top-level block.
pub struct Declared {
    pub body: Body,
    pub location: Location,
    pub ignores: Vec<Reasons>,
}

#[derive(Default)]
pub struct ModuleSource {
    /// By `TYPE.NAME`, `data.TYPE.NAME`, `module.NAME`, `variable.NAME` or `output.NAME`.
    blocks: HashMap<String, Declared>,
    locals: HashMap<String, Expression>,
    /// Whether blocks may have been left out.
    pub(super) is_partial: bool,
    /// Where the parser stopped in each expression or file that was left out.
    pub unparsed: Vec<Location>,
}

impl ModuleSource {
    /// Leaves out anything that an override file changes or may change, and what the parser does not accept.
    pub fn parse(files: &[SourceFile]) -> Result<Self, SourceError> {
        let (mut module, mut overrides) = (Self::default(), Self::default());
        for file in files {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            let stem = name.trim_end_matches(".json").rsplit_once('.').unwrap_or_default().0;
            let target = if stem == "override" || stem.ends_with("_override") { &mut overrides } else { &mut module };
            if name.ends_with(".json") { target.is_partial = true } else { target.add(file)? }
        }
        module.is_partial |= overrides.is_partial || !overrides.blocks.is_empty();
        module.blocks.retain(|address, _| !overrides.is_partial && !overrides.blocks.contains_key(address));
        module.locals.retain(|name, _| !overrides.is_partial && !overrides.locals.contains_key(name));
        module.unparsed.extend(overrides.unparsed);
        Ok(module)
    }

    fn add(&mut self, SourceFile { path, text }: &SourceFile) -> Result<(), SourceError> {
        let line_starts: Vec<_> = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        let location =
            |offset: usize| Location { file: path.clone(), line: line_starts.partition_point(|at| *at <= offset) + 1 };
        let over_limit = |(at, message): (usize, String)| SourceError {
            location: location(at),
            message: text::escape_line(&message).into_owned(),
        };
        let Parsed { body, faults } = syntax::parse(text).map_err(over_limit)?;
        self.unparsed.extend(faults.into_iter().map(location));
        let Some(body) = body else {
            self.is_partial = true;
            return Ok(());
        };
        let comments =
            Comments::find(text, &body).map_err(|(at, message)| SourceError { location: location(at), message })?;
        for block in body.into_blocks() {
            if block.has_ident("locals") {
                self.locals
                    .extend(block.body.into_attributes().map(|local| (local.key.as_str().to_owned(), local.value)));
            } else if let Some(address) = address(&block) {
                let span = block.span().unwrap_or_default();
                let (location, ignores) = (location(span.start), comments.of_block(text, span));
                self.blocks.insert(address, Declared { body: block.body, location, ignores });
            }
        }
        Ok(())
    }

    pub(crate) fn block(&self, address: &str) -> Option<&Declared> {
        self.blocks.get(address)
    }

    pub(crate) fn local(&self, name: &str) -> Option<&Expression> {
        self.locals.get(name)
    }
}

fn address(block: &Block) -> Option<String> {
    match (block.ident.as_str(), &block.labels[..]) {
        ("resource", [kind, name]) => Some(format!("{}.{}", kind.as_str(), name.as_str())),
        ("data", [kind, name]) => Some(format!("data.{}.{}", kind.as_str(), name.as_str())),
        (keyword @ ("module" | "variable" | "output"), [name]) => Some(format!("{keyword}.{}", name.as_str())),
        _ => None,
    }
}
