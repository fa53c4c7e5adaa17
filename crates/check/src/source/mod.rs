//! The configuration's source files, parsed. The caller reads the files.

mod comments;
mod module;
mod tree;

pub use module::{Location, ModuleSource, SourceError, SourceFile};
pub use tree::Source;
