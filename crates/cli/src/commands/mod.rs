//! One module for each subcommand, with its arguments and a `run`.

mod check;
mod completions;
mod doctor;
mod doctor_account;
mod doctor_members;
mod doctor_table;
mod explain;
mod forget;
mod history;
mod pause;
mod replay;
mod savings;
mod scale;
mod scan;
mod schedule;
mod tag;
mod undo;
mod undo_target;
mod verify;
mod wake;

use crate::output::Exit;

#[derive(clap::Subcommand)]
pub enum Command {
    Scan(scan::Args),
    OptIn(tag::OptInArgs),
    Keep(tag::KeepArgs),
    Savings(savings::Args),
    Check(check::Args),
    Scale(scale::Args),
    Schedule(schedule::Args),
    Wake(wake::WakeArgs),
    Sleep(wake::SleepArgs),
    Explain(explain::Args),
    History(history::Args),
    Replay(replay::Args),
    Undo(undo::Args),
    Pause(pause::PauseArgs),
    Resume(pause::ResumeArgs),
    Doctor(doctor::Args),
    Forget(forget::Args),
    Verify(verify::Args),
    Completions(completions::Args),
}

impl Command {
    /// `cli` builds the whole command line's definition, which `completions` needs.
    pub async fn run(self, cli: fn() -> clap::Command) -> anyhow::Result<Exit> {
        match self {
            Self::Scan(args) => scan::run(args).await,
            Self::OptIn(args) => tag::opt_in(args).await,
            Self::Keep(args) => tag::keep(args).await,
            Self::Savings(args) => savings::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Scale(args) => scale::run(args).await,
            Self::Schedule(args) => schedule::run(&args),
            Self::Wake(args) => wake::wake(args).await,
            Self::Sleep(args) => wake::sleep(args).await,
            Self::Explain(args) => explain::run(args).await,
            Self::History(args) => history::run(args).await,
            Self::Replay(args) => replay::run(args).await,
            Self::Undo(args) => undo::run(args).await,
            Self::Pause(args) => pause::pause(args).await,
            Self::Resume(args) => pause::resume(args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Forget(args) => forget::run(args).await,
            Self::Verify(args) => verify::run(args).await,
            Self::Completions(args) => completions::run(&args, cli()),
        }
    }
}
