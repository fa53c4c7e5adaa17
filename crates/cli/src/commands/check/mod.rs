//! `remediator check`

mod args;
mod binary_plan;
mod file;
mod finding;
mod github;
mod manifest;
mod repair;
mod report;
mod run;
mod sarif;
mod source;
mod zones;

pub use args::Args;
pub use run::run;
