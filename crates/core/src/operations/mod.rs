//! Running a deployment: what its parts are called, and what can be wrong with them.

mod diagnosis;
mod names;
pub mod reason;
#[cfg(test)]
mod tests;

pub use diagnosis::{Function, Rule, Schedule, Subscribers, Trail, dead_letters, subscribers, trails};
pub use names::{Names, job_for};
