//! The `remediator` command.

mod account;
mod changes;
mod commands;
mod input;
mod member_records;
mod members;
mod misplaced_tags;
mod names;
mod output;
mod page;
mod pauses;
mod tables;
mod team;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use remediator_core::text;

use crate::commands::Command;
use crate::output::{ERROR, Exit};

/// Finds and repairs what Terraform and kops leave broken in AWS.
#[derive(Parser)]
#[command(
    name = "remediator",
    version,
    max_term_width = 100,
    after_help = "\
Exit status:
  0  nothing needs doing
  1  a change is planned, or a person is needed
  2  an error, or a call that failed"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let exit = Box::pin(Cli::parse().command.run(Cli::command)).await.unwrap_or_else(|error| {
        anstream::eprintln!("{ERROR}error:{ERROR:#} {}", text::escape_block(&format!("{error:#}")));
        Exit::Error
    });
    ExitCode::from(exit as u8)
}
