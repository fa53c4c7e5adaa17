//! A deletion is reversible, is checked afterwards, and is reversed if it was wrong.

mod checks;
pub mod fake;
mod rule_and_tag;
