//! One module for each subcommand, with its arguments and a `run`.

mod doctor;
mod history;
mod pause;

use crate::output::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    History(history::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Doctor(doctor::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::History(args) => history::run(args).await,
            Self::Pause(args) => pause::pause(args).await,
            Self::Resume(args) => pause::resume(args).await,
            Self::Doctor(args) => doctor::run(args).await,
        }
    }
}
