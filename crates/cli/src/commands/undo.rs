//! `remediator undo`

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail, ensure};
use remediator_aws::Aws;
use remediator_core::change::{Change, ChangeState, PauseChange};
use remediator_core::ids::{ChangeId, VolumeId};
use remediator_core::outcome::Reply;
use remediator_core::reason::Status;
use remediator_core::scope::{Job, Scope, short_name};
use remediator_core::volumes::delete_on_termination::SET_ACTION;
use remediator_core::volumes::event::ec2_id;
use remediator_core::volumes::retention::state::DELETE_VOLUME;
use remediator_core::{settings, text};
use remediator_engine::jobs::{Command, dispatch};
use remediator_engine::{Caller, Context, Error, History, volumes};
use tokio::time::{Instant, sleep};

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
  remediator undo snap-0123456789abcdef0 --yes    # needs no table")]
pub struct Args {
    /// A change id from a notice or `remediator history`, or a deleted volume's id. If the table is lost, the id of remediator's snapshot
    change_id: String,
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
    let id = args.change_id.trim();
    let (session, mut change) = match (ec2_id(id, "snap-"), ec2_id(id, "vol-")) {
        (Some(snapshot), _) => from_snapshot(&args, snapshot).await?,
        (_, Some(volume)) => from_volume(&args, volume).await?,
        (None, None) => from_history(&args, id.into()).await?,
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
    let ctx = session.run(change.job, Caller::Operator).await?;
    loop {
        let reply = step(&ctx, &change).await;
        let waiting = reply.outcomes.iter().find(|outcome| outcome.status == Status::Waiting);
        let Some(waiting) = waiting.filter(|_| began.elapsed() < WAIT_TIMEOUT) else {
            drop(progress);
            return output::finish(&reply, args.format);
        };
        progress.step(&waiting.message);
        sleep(POLL).await;
    }
}

async fn connect(args: &Args) -> anyhow::Result<Session> {
    let table = args.table.as_deref().unwrap_or(DEFAULT_TABLE);
    ensure!(!table.is_empty(), "the table's name is empty: pass --table or set {}", settings::TABLE);
    args.aws.connect(Some(table.to_owned())).await
}

async fn from_history(args: &Args, id: ChangeId) -> anyhow::Result<(Session, Change)> {
    let job =
        id.job().with_context(|| format!("{:?} is not a change id; `remediator history` lists them", id.as_str()))?;
    let session = connect(args).await?;
    let read = async |member: &Session| Ok(History(&member.store(job)).get(&id).await?.map(|it| it.value));
    if let Some(found) = find(args, &session, read).await? {
        return Ok(found);
    }
    let is_pause = session.store(job).get::<PauseChange>(id.as_str()).await?.is_some();
    ensure!(!is_pause, "{id} is a pause or a resume; run `remediator resume` or `remediator pause` to reverse it");
    bail!("no change {id} is recorded in {}; `remediator history` lists them", session.scope.region)
}

/// The latest deletion of the volume that was not cancelled. EC2 deletes a `with-instance` volume, so no entry
/// records that, and Recycle Bin is asked.
async fn from_volume(args: &Args, volume: &str) -> anyhow::Result<(Session, Change)> {
    let (session, volume) = (connect(args).await?, VolumeId::from(volume));
    let may_delete =
        |change: &Change| [DELETE_VOLUME, SET_ACTION].contains(&&*change.action) && change.state != ChangeState::Failed;
    let read = async |member: &Session| {
        let history = History(&member.store(Job::Volumes)).of_resource(&volume.arn(&member.scope)).await?;
        Ok(history.into_iter().find(may_delete))
    };
    let member = match find(args, &session, read).await? {
        Some((member, change)) if change.action == DELETE_VOLUME => return Ok((member, change)),
        Some((member, _)) => member,
        None => named_account(args, &session).await?,
    };
    let change = volumes::change_from_recycle_bin(&member.run(Job::Volumes, Caller::DryRun).await?, &volume).await?;
    let region = &member.scope.region;
    let change = change.with_context(|| {
        format!("no deletion of {volume} is recorded in {region}, and Recycle Bin does not show it")
    })?;
    Ok((member, change))
}

/// The account that `--account` names, or the caller's own, in the caller's region.
async fn named_account(args: &Args, session: &Session) -> anyhow::Result<Session> {
    let account = args.member.filter.account.as_ref().unwrap_or(&session.scope.account).clone();
    args.member.connect(session, Scope { account, ..session.scope.clone() }).await
}

/// Searches every account and region that the table has, and connects to the one with the change.
async fn find(
    args: &Args,
    session: &Session,
    read: impl AsyncFn(&Session) -> Result<Option<Change>, Error>,
) -> anyhow::Result<Option<(Session, Change)>> {
    let scopes = args.member.filter.scopes(session).await?;
    let mut found = Vec::new();
    for (change, scope) in session.read_each(&scopes, read).await.into_iter().zip(scopes) {
        found.extend(change?.map(|change| (scope, change)));
    }
    // A team can write an entry with the id of another account's.
    let accounts: BTreeSet<_> = found.iter().map(|(scope, _)| &scope.account).collect();
    ensure!(accounts.len() <= 1, "accounts {} each have such an entry: pass --account", text::join_and(&accounts));
    let Some((scope, change)) = found.into_iter().next() else { return Ok(None) };
    Ok(Some((args.member.connect(session, scope).await?, change)))
}

/// No table is used, so with `--account` the region is the snapshot's.
async fn from_snapshot(args: &Args, snapshot: &str) -> anyhow::Result<(Session, Change)> {
    let member = named_account(args, &args.aws.connect(None).await?).await?;
    let change =
        volumes::change_from_snapshot(&member.run(Job::Volumes, Caller::DryRun).await?, &snapshot.into()).await?;
    Ok((member, change.map_err(|why| anyhow!("{snapshot} is not a remediator snapshot that can be restored: {why}"))?))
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
