//! The `launches` job on an in-memory Auto Scaling.

mod cloud;
mod commands;
mod diagnosis;
mod edits;
mod faults;
mod fixes;
mod fixture;
mod launcher;
mod matrix;
mod oracle;
mod repair;
mod rollback;
mod selection;
mod simulation;
#[path = "../support/mod.rs"]
mod support;
mod types;
