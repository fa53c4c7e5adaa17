//! One module for each subcommand, with its arguments and a `run`.

mod history;

use crate::output::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    History(history::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::History(args) => history::run(args).await,
        }
    }
}
