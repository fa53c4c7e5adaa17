//! Evaluates the few arguments that the checks need and that a plan does not give.
//!
//! A block whose source is available is evaluated as Terraform would, and anything unsupported is unknown. For a
//! module without source the plan has only constants and lists of references, so a value read through a reference is marked
//! as a guess.

mod collections;
mod config;
mod constraint;
mod convert;
mod expression;
mod functions;
mod guess;
mod limits;
mod names;
mod number;
mod operators;
mod scope;
mod template;
mod types;
mod value;

pub use config::Config;
pub use limits::EvalError;
pub use names::UNREADABLE;
pub use value::{Marks, Value};

#[cfg(test)]
mod tests;
