//! Resizes, `DeleteOnTermination`, snapshot retention and restores.

mod behaviour;
pub mod builders;
mod fake;
mod filesystem;
mod matrix;
mod performance;
mod restore;
mod rules;
mod simulation;
