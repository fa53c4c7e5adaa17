//! The configuration's source files, parsed. The caller reads the files.

mod comments;
mod module;
mod scan;
mod syntax;
mod tree;
mod variables;
mod whitespace;

pub use module::{Location, ModuleSource, SourceError, SourceFile};
pub use scan::UNPARSED;
pub use tree::Source;
pub use variables::VariableFile;
