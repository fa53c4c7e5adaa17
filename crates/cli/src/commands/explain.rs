//! `remediator explain`

use anyhow::ensure;
use remediator_aws::Aws;
use remediator_core::capacity::GroupId;
use remediator_core::change::{Change, ChangeState};
use remediator_core::command;
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::{self, Status};
use remediator_core::scope::{Job, short_name};
use remediator_core::time::format_time;
use remediator_core::volumes::retention::state::RESTORE_VOLUME;
use remediator_engine::capacity::{self, CapacityApi};
use remediator_engine::jobs::{Command, dispatch};
use remediator_engine::{AwsError, Caller, Context, Error};

use crate::account::{DeploymentArgs, Session};
use crate::members::{self, MemberArgs};
use crate::output::{self, Exit, Format};
use crate::pauses::describe;
use crate::{misplaced_tags, names};

/// Say what will happen to a resource, when and why. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator explain vol-0123456789abcdef0
  remediator explain i-0123456789abcdef0
  remediator explain prod
  remediator explain prod/workers")]
pub struct Args {
    /// An ARN; the id of a volume, instance or snapshot; a cluster; CLUSTER/GROUP; or an Auto Scaling group's name
    resource: String,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    member: MemberArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.deployment.connect().await?;
    let (name, mut outcomes) = (args.resource.trim(), Vec::new());
    let members = args.member.connect_for(&session, name).await?;
    for member in &members {
        outcomes.extend(explain(member, &names::complete(member, name).await?).await?);
    }
    outcomes.iter_mut().for_each(Outcome::show_details);
    // A volume's id is unknown in every region but one.
    if members.len() > 1 && outcomes.iter().any(|outcome| outcome.reason != reason::GONE) {
        outcomes.retain(|outcome| outcome.reason != reason::GONE);
    }
    ensure!(
        !outcomes.is_empty(),
        "{name:?} is no volume, instance, snapshot, cluster, node group or Auto Scaling group in {}",
        members::regions(&members)
    );
    output::finish(&Reply { outcomes, ..Reply::default() }, args.format)
}

async fn explain(session: &Session, name: &str) -> anyhow::Result<Vec<Outcome>> {
    let volumes = session.run(Job::Volumes, Caller::DryRun).await?;
    let known = dispatch(&volumes, Command::Explain(name)).await;
    let is_ec2_resource = known != Ok(false);
    let mut outcomes = take_outcomes(&volumes, name, known).await?;
    if is_ec2_resource {
        outcomes.extend(restored_volume(&volumes, &outcomes).await?);
        return Ok(outcomes);
    }
    let capacity = session.run(Job::Capacity, Caller::DryRun).await?;
    for ctx in [&capacity, &session.run(Job::Launches, Caller::DryRun).await?] {
        outcomes.extend(take_outcomes(ctx, name, dispatch(ctx, Command::Explain(name)).await).await?);
    }
    let cluster = short_name(name);
    if outcomes.is_empty()
        && GroupId::is_eks_name(cluster)
        && let Some(groups) = AwsError::ignore_not_found(session.aws.nodegroups(cluster).await)?
    {
        outcomes = take_outcomes(&capacity, name, capacity::explain_cluster(&capacity, cluster, groups).await).await?;
    }
    Ok(outcomes)
}

/// A preview plans as if there were no pause, so this adds that a pause stops what it shows.
async fn take_outcomes<T>(ctx: &Context<'_, Aws>, name: &str, result: Result<T, Error>) -> Result<Vec<Outcome>, Error> {
    if let Err(error) = result {
        ctx.report_error(name, error).await;
    }
    match misplaced_tags::outcomes(ctx.aws, &ctx.take_tagged()).await {
        Ok(misplaced) => misplaced.into_iter().for_each(|outcome| ctx.report(outcome)),
        Err(error) => ctx.report_error(name, error.into()).await,
    }
    let mut outcomes = ctx.take_reply().outcomes;
    let is_coming = |outcome: &&Outcome| matches!(outcome.status, Status::Planned | Status::Waiting);
    if let Some(Outcome { job, resource, .. }) = outcomes.iter().find(is_coming)
        && let Some(pause) = ctx.read_pause().await?
    {
        let message = format!("{} It makes no change until it is resumed.", describe(*job, &pause));
        let resume =
            command::remediator(&ctx.scope.region, ctx.settings.table.as_deref(), format_args!("resume --job {job}"));
        ctx.report(Outcome::new(*job, resource, reason::PAUSED, message).with_fix(resume));
    }
    outcomes.extend(ctx.take_reply().outcomes);
    Ok(outcomes)
}

/// For a volume that no longer exists: the volume that an undo created in its place.
async fn restored_volume(ctx: &Context<'_, Aws>, outcomes: &[Outcome]) -> Result<Option<Outcome>, Error> {
    let is_gone = |outcome: &&Outcome| outcome.reason == reason::GONE;
    let Some(Outcome { job, resource, .. }) = outcomes.iter().find(is_gone) else { return Ok(None) };
    let restored = |change: Change| {
        let is_restore = change.action == RESTORE_VOLUME && change.state == ChangeState::Done;
        let new = change.after["volume"].as_str().filter(|_| is_restore && change.resource == *resource)?;
        let message = format!("The deletion was undone at {}. The new volume is {new}.", format_time(change.at));
        Some(Outcome::new(*job, resource, reason::CHANGE_UNDONE, message).with_change(change.id))
    };
    Ok(ctx.history().of_resource(resource).await?.into_iter().find_map(restored))
}
