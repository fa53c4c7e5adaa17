//! One module for each subcommand, with its arguments and a `run`.

mod doctor;
mod history;
mod pause;
mod replay;
mod scale;
mod schedule;

use crate::output::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    Scale(scale::Args),
    Schedule(schedule::Args),
    History(history::Args),
    Replay(replay::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Doctor(doctor::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Scale(args) => scale::run(args).await,
            Self::Schedule(args) => schedule::run(&args),
            Self::History(args) => history::run(args).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Pause(args) => pause::pause(args).await,
            Self::Resume(args) => pause::resume(args).await,
            Self::Doctor(args) => doctor::run(args).await,
        }
    }
}
