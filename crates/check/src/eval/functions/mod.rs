//! Terraform's common functions. The result of any other function is unknown.
//!
//! Each module's `call` gives `Ok(None)` for a function or an input that it does not support.

mod collection;
mod dispatch;
mod encoding;
mod format;
mod number;
mod pattern;
mod select;
mod set;
mod string;

pub use dispatch::{call, refuses_sets, unifies_types, unsupported};
