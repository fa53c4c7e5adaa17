//! Resizes, `DeleteOnTermination`, snapshot retention and restores.

mod behaviour;
pub mod builders;
mod fake;
mod matrix;
mod restore;
mod rules;
mod simulation;
