//! `remediator check`

mod args;
mod binary_plan;
mod file;
mod finding;
mod git;
mod github;
mod manifest;
mod markdown;
mod region;
mod repair;
mod report;
mod run;
mod sarif;
mod source;
mod zones;

pub use args::Args;
pub use run::run;
