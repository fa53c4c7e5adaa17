//! `remediator undo`

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::ensure;
use remediator_aws::Aws;
use remediator_core::change::Change;
use remediator_core::outcome::Reply;
use remediator_core::reason::Status;
use remediator_core::scope::{Job, Scope, short_name};
use remediator_core::volumes::delete_on_termination::SET_ACTION;
use remediator_core::volumes::event::ec2_id;
use remediator_core::volumes::reason::VOLUME_RESTORED;
use remediator_core::{settings, text};
use remediator_engine::jobs::{Command, dispatch};
use remediator_engine::{Caller, Context, Error, ErrorKind, volumes};
use tokio::time::{Instant, sleep};

use super::undo_target;
use crate::account::{AwsArgs, DEFAULT_TABLE, Session};
use crate::members::MemberArgs;
use crate::output::{self, Exit, Format, Progress};

const POLL: Duration = Duration::from_secs(2);
/// After this the command stops waiting. The undo continues in AWS, and a second run waits for it again.
const WAIT_TIMEOUT: Duration = Duration::from_mins(20);

/// Undo a change: restore a deleted volume, or the earlier settings of a group
#[derive(clap::Args)]
#[command(after_help = "\
It acts with your rights, even while the functions are paused, and is safe to run twice.

Examples:
  remediator undo volumes-20270120-030000-1a2b3c4d5e
  remediator undo vol-0123456789abcdef0
  remediator undo prod/workers                    # its newest change
  remediator undo snap-0123456789abcdef0 --yes    # needs no table")]
pub struct Args {
    /// A change id from a notice or `remediator history`, or any name that `history` takes. If the table is lost, the id of remediator's snapshot
    #[arg(value_name = "CHANGE|RESOURCE")]
    name: String,
    /// Do it without asking
    #[arg(long, short)]
    yes: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    aws: AwsArgs,
    /// The deployment's DynamoDB table [default: remediator]
    #[arg(long, value_name = "NAME", env = settings::TABLE, help_heading = "AWS")]
    table: Option<String>,
    #[command(flatten)]
    member: MemberArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let name = args.name.trim();
    let (session, mut change) = match ec2_id(name, "snap-") {
        Some(snapshot) => undo_target::from_snapshot(&args.aws.connect(None).await?, &args.member, snapshot).await?,
        None => undo_target::find(&args.aws.connect(Some(args.table()?)).await?, &args.member, name).await?,
    };
    // If EC2 has deleted the volume with its instance, what is left to undo is that deletion.
    if change.action == SET_ACTION {
        let (ctx, volume) = (session.run(change.job, Caller::DryRun).await?, short_name(&change.resource).into());
        change = volumes::change_from_recycle_bin(&ctx, &volume).await?.unwrap_or(change);
    }

    if !args.yes {
        let mut plan = step(&session.run(change.job, Caller::DryRun).await?, &change).await;
        if plan.count(Status::Planned) == 0 {
            return output::finish(&plan, args.format);
        }
        if args.format == Format::Json || !std::io::stdin().is_terminal() {
            let planned = plan.outcomes.iter_mut().filter(|outcome| outcome.status == Status::Planned);
            planned.for_each(|outcome| outcome.fix = Some("Run it again with --yes.".into()));
            return output::finish(&plan, args.format);
        }
        let exit = output::finish(&plan, args.format)?;
        if !confirm()? {
            return Ok(exit);
        }
    }

    let (progress, began) = (Progress::start("Undoing"), Instant::now());
    // With no table, only this context knows which volume the command has created.
    let ctx = as_operator(&session, change.job).await?;
    loop {
        let reply = step(&ctx, &change).await;
        let waiting = reply.outcomes.iter().find(|outcome| outcome.status == Status::Waiting);
        let Some(waiting) = waiting.filter(|_| began.elapsed() < WAIT_TIMEOUT) else {
            drop(progress);
            if session.table.is_none() {
                record_restore(&args, &session, &change, &reply).await;
            }
            return output::finish(&reply, args.format);
        };
        progress.step(&waiting.message);
        sleep(POLL).await;
    }
}

impl Args {
    fn table(&self) -> anyhow::Result<String> {
        let table = self.table.as_deref().unwrap_or(DEFAULT_TABLE);
        ensure!(!table.is_empty(), "the table's name is empty: pass --table or set {}", settings::TABLE);
        Ok(table.to_owned())
    }
}

async fn as_operator(session: &Session, job: Job) -> anyhow::Result<Context<'_, Aws>> {
    let mut ctx = session.run(job, Caller::Operator).await?;
    ctx.operator = Some(session.caller.clone());
    Ok(ctx)
}

/// `undo SNAPSHOT` must work without the table. If there is one, its history and `savings` learn of the restore.
async fn record_restore(args: &Args, member: &Session, deletion: &Change, reply: &Reply) {
    let Some(restored) = reply.outcomes.iter().find(|outcome| outcome.reason == VOLUME_RESTORED) else { return };
    let record = async {
        let table = args.table()?;
        let region = Scope::from_arn(&table).map(|table| table.region);
        let with_table = args.aws.in_region(region.as_deref()).connect(Some(table)).await?;
        let with_table = with_table.member(member.scope.clone(), None);
        let ctx = as_operator(&with_table, Job::Volumes).await?;
        anyhow::Ok(volumes::record_restore(&ctx, deletion, &short_name(&restored.resource).into()).await?)
    };
    let is_missing =
        |error: &anyhow::Error| matches!(error.downcast_ref(), Some(Error::Aws(it)) if it.kind == ErrorKind::NotFound);
    // `--account` shows that there is a hub, whose table may be in another region.
    if let Some(error) = record.await.err().filter(|error| !is_missing(error) || args.member.filter.account.is_some()) {
        anstream::eprintln!(
            "warning: the history does not show this restore: {}",
            text::escape_line(&error.to_string())
        );
    }
}

pub(super) async fn step(ctx: &Context<'_, Aws>, change: &Change) -> Reply {
    if let Err(error) = dispatch(ctx, Command::Undo(change)).await {
        ctx.report_error(&change.resource, error).await;
    }
    ctx.send_notices().await;
    ctx.take_reply()
}

pub(super) fn confirm() -> anyhow::Result<bool> {
    anstream::eprint!("Continue? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
