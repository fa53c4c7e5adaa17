//! One module for each subcommand, with its arguments and a `run`.

mod doctor;
mod explain;
mod history;
mod pause;
mod replay;
mod scale;
mod schedule;
mod undo;

use crate::output::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    Scale(scale::Args),
    Schedule(schedule::Args),
    Explain(explain::Args),
    History(history::Args),
    Replay(replay::Args),
    Undo(undo::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Doctor(doctor::Args),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<Exit> {
        match self {
            Self::Scale(args) => scale::run(args).await,
            Self::Schedule(args) => schedule::run(&args),
            Self::Explain(args) => explain::run(args).await,
            Self::History(args) => history::run(args).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Undo(args) => undo::run(args).await,
            Self::Pause(args) => pause::pause(args).await,
            Self::Resume(args) => pause::resume(args).await,
            Self::Doctor(args) => doctor::run(args).await,
        }
    }
}
