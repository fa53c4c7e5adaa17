//! `remediator verify`
//!
//! The command makes passes until every part has ended. A pass runs each part from its first line: [`pass::Pass`]
//! skips what the run's record shows as done, and stops the part at the first thing that it must wait for.

mod capacity;
mod cleanup;
mod delivery;
mod deployment;
mod filesystem;
mod launches;
mod pass;
mod preview;
mod print;
mod probe;
mod trail;
mod volumes;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use jiff::SignedDuration;
use remediator_core::time::parse_duration;
use remediator_core::verify::report::Report;
use remediator_core::verify::run::{Ending, Part};
use remediator_engine::{Error, Platform};
use tokio::time::sleep;

use self::deployment::Deployment;
use self::pass::{Pass, Stop, Waiting};
use self::preview::Choices;
use self::print::CONTINUE;
use super::undo::confirm;
use crate::account::DeploymentArgs;
use crate::members::MemberArgs;
use crate::output::{Exit, Format, Progress};

const POLL: Duration = Duration::from_secs(15);

/// Test a deployment with temporary resources, and report what AWS did
///
/// It creates an instance, volumes and a group, lets the deployed functions work on them, undoes their changes and
/// removes everything. The mode and the grace period apply as usual. If it is interrupted, run it again to continue.
#[derive(clap::Args)]
#[command(after_help = "\
Exit status:
  0  finished, and nothing is refuted that safety or a job depends on
  1  such an assumption is refuted, or the run is not finished
  2  an error, or a call that failed

Examples:
  remediator verify
  remediator verify --yes --nodegroup test/idle --format json > report.json
  remediator verify --account 444455556666 --role remediator-member-verify
  remediator verify --cleanup")]
pub struct Args {
    /// Start without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    choices: Choices,
    /// Stop waiting after this long. The next run continues
    #[arg(long, value_name = "DURATION", default_value = "90m", value_parser = duration)]
    timeout: SignedDuration,
    /// End the run, and remove what it created
    #[arg(long, conflicts_with_all = ["instance_profile", "kms_key", "nodegroup", "subnet"])]
    cleanup: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    member: MemberArgs,
    /// The region to test, if a hub serves it and it is not the hub's own
    #[arg(long, value_name = "REGION", help_heading = "Organization")]
    member_region: Option<String>,
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    parse_duration(text).ok_or("expected a whole number and a unit, such as 30s or 90m")
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.deployment.connect().await?;
    session.refuse_team()?;
    // A role's session lasts an hour, and the settings can change, so each pass reads both again.
    let connect = || Deployment::read(&session, &args.member, args.member_region.as_deref());
    let mut pass = Pass::load(connect().await?).await?;
    if args.cleanup {
        Part::ALL.into_iter().for_each(|part| pass.end(part, Ending::Skipped("--cleanup ended the run.".to_owned())));
    } else if pass.is_stored() {
        ensure!(
            args.choices.fit(&pass.setup()),
            "a run with other options has not finished; continue it without \
            --instance-profile, --kms-key, --nodegroup and --subnet, or end it with --cleanup"
        );
    } else {
        pass.run.get_mut().setup = args.choices.setup(&pass).await?;
        anstream::eprintln!("{}", preview::describe(&pass).await);
        let can_ask = args.format == Format::Text && std::io::stdin().is_terminal();
        if !(args.yes || can_ask && confirm()?) {
            anstream::eprintln!("Nothing was created. To start, run it again with --yes.");
            return print::not_started(&pass, args.format);
        }
    }
    pass.save().await?;

    let (deadline, progress) = (session.aws.now() + args.timeout, Progress::start("Verifying"));
    let mut shown = pass.run.borrow().findings.clone();
    let waiting = loop {
        let waiting = Box::pin(advance(&pass)).await.with_context(|| format!("the run is not finished. {CONTINUE}"))?;
        print::progress(&progress, &pass, &mut shown, &waiting);
        let next = waiting.iter().map(|it| it.until.unwrap_or(pass.now()).max(pass.now())).min();
        if next.is_none_or(|next| next >= deadline) {
            break waiting;
        }
        sleep(POLL).await;
        pass.deployment = connect().await.with_context(|| format!("the run is not finished. {CONTINUE}"))?;
    };
    drop(progress);
    let report = Report::new(&pass.run.borrow(), waiting.is_empty(), pass.deployment.summary());
    print::report(&pass, report, &waiting, args.format, args.cleanup)
}

/// One pass. The run has finished if it returns nothing to wait for.
async fn advance(pass: &Pass) -> anyhow::Result<Vec<Waiting>> {
    let mut waiting = Vec::new();
    if !Part::ALL.into_iter().all(|part| pass.has_ended(part)) {
        delivery::receive(pass).await?;
    }
    for part in Part::ALL.into_iter().filter(|part| !pass.has_ended(*part)) {
        let result = match part {
            Part::Probe => Box::pin(probe::run(pass)).await,
            Part::Volumes => Box::pin(volumes::run(pass)).await,
            Part::Filesystem => Box::pin(filesystem::run(pass)).await,
            Part::Launches => Box::pin(launches::run(pass)).await,
            Part::Capacity => Box::pin(capacity::run(pass)).await,
            Part::Trail => Box::pin(trail::run(pass)).await,
            Part::Delivery => Box::pin(delivery::run(pass)).await,
        };
        match result {
            Ok(()) => pass.end(part, Ending::Completed),
            Err(Stop::Skipped(why)) => pass.end(part, Ending::Skipped(why)),
            Err(Stop::Failed(why)) => pass.end(part, Ending::Failed(why)),
            Err(Stop::Waiting(it)) => waiting.push(it),
            Err(Stop::Interrupted(error)) => return Err(explain(error)),
        }
    }
    pass.save().await.map_err(explain)?;
    match Box::pin(cleanup::run(pass)).await {
        Ok(()) if waiting.is_empty() => pass.delete().await.map_err(explain)?,
        Ok(()) => {}
        Err(Stop::Waiting(it)) => waiting.push(it),
        Err(Stop::Skipped(why) | Stop::Failed(why)) => anyhow::bail!(why),
        Err(Stop::Interrupted(error)) => return Err(explain(error)),
    }
    Ok(waiting)
}

fn explain(error: Error) -> anyhow::Error {
    match error {
        Error::Conflict => anyhow::anyhow!("another `remediator verify` is working on this account and region"),
        other => other.into(),
    }
}
