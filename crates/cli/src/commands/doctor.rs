//! `remediator doctor`

use futures_util::future::{join_all, try_join_all};
use futures_util::{join, try_join};
use jiff::Timestamp;
use remediator_core::command;
use remediator_core::deployment::reason::{FUNCTION_OFF, NO_LOGGING_TRAIL, NOT_DEPLOYED, PART_MISSING};
use remediator_core::deployment::{self, Function, ResourceNames};
use remediator_core::kubernetes::reason::CLUSTER_NOT_LISTED;
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::PAUSED;
use remediator_core::record::{Heartbeat, Pause, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope};
use remediator_engine::{AwsError, Caller, Error, ErrorKind, kubernetes, volumes};

use super::{doctor_members, pause};
use crate::account::{DeploymentArgs, DeploymentKind, Session};
use crate::members::MemberArgs;
use crate::output::{self, Exit, Format};

/// Check the health of a deployment
///
/// Checks the rules, the schedules, the last sweeps, the trail, the dead-letter queue, the topic's
/// subscribers and the Recycle Bin rule. Lists pauses, the groups that are asleep, and which Kubernetes clusters can be asked for their
/// PersistentVolumes. For a hub, lists the accounts that cannot be reached or are not swept, and the clusters that
/// its function could not ask. With --account, it checks only that member, and asks its clusters with --role too. It
/// changes nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator doctor --table remediator
  remediator doctor --account 444455556666 --role remediator-member-read-only
  remediator doctor --table old-table --name staging --format json")]
pub struct Args {
    /// The deployment's name, if no function has swept yet and the table has a different name
    #[arg(long)]
    name: Option<String>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    member: MemberArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.deployment.connect().await?;
    let (table, only) = (&args.deployment.table, args.member.filter.account.as_deref());
    let member_scopes = if only.is_some() { Some(args.member.filter.scopes(&session).await?) } else { None };
    let kind = session.deployment_kind().await;
    let is_hub = matches!(kind, Ok(DeploymentKind::Hub { .. }));
    let mut reads = match kind {
        Ok(_) => join_all(Job::ALL.map(|job| session.last_sweep(job))).await,
        Err(error) => vec![Err(error); Job::ALL.len()],
    };
    let no_table = reads.iter().any(|read| matches!(read, Err(Error::Aws(error)) if error.kind == ErrorKind::NotFound));
    if no_table {
        // Report the missing table once, below, and not as a failure of each function.
        reads.fill(Ok(None));
    }
    let heartbeats: Vec<_> = Job::ALL.into_iter().zip(reads).collect();

    let found = || heartbeats.iter().filter_map(|(job, read)| Some((*job, read.as_ref().ok()?.as_ref()?)));
    let name = args.name.unwrap_or_else(|| ResourceNames::discover(found(), table).to_owned());
    let names = ResourceNames { name, table: table.clone(), scope: session.scope.clone(), is_hub };
    let latest = found().map(|(_, heartbeat)| heartbeat).max_by_key(|heartbeat| heartbeat.at);
    let topic_arn = latest.and_then(|heartbeat| heartbeat.settings().ok()?.topic_arn);

    let checks = heartbeats.iter().map(|(job, heartbeat)| check_function(&session, &names, *job, heartbeat.clone()));
    let mut outcomes = join_all(checks).await.concat();
    // Every outcome has a job. Shared resources are reported under the first function that is deployed.
    let first = outcomes.iter().find(|outcome| outcome.reason != FUNCTION_OFF).map(|outcome| outcome.job);
    match first {
        Some(job) => outcomes.extend(check_shared(&session, &names, job, topic_arn).await),
        None => outcomes = vec![not_deployed(&names)],
    }
    if no_table {
        let message = format!("The table does not exist in {}.", names.scope.region);
        let outcome = Outcome::new(first.unwrap_or(Job::Capacity), session.table_arn(), PART_MISSING, message);
        outcomes.push(outcome.with_fix("Check --table, --region and --profile."));
    } else {
        outcomes.extend(join_all(Job::ALL.map(|job| check_pause(&session, &names, job))).await.into_iter().flatten());
        outcomes.extend(pause::asleep(&session).await);
        let is_off = |job| first.is_none() || outcomes.iter().any(|it| it.job == job && it.reason == FUNCTION_OFF);
        let mut more = Vec::new();
        if is_hub {
            more = join_all(Job::ALL.map(|job| doctor_members::check(&session, job, only, is_off(job)))).await.concat();
        }
        if !is_off(Job::Volumes) {
            match member_scopes {
                Some(scopes) => more.extend(check_member_clusters(&session, &args.member, scopes).await),
                None if is_hub => {}
                None => more.extend(check_deletions(&session).await),
            }
        }
        outcomes.extend(more);
    }
    outcomes.sort_by_key(|outcome| outcome.status);
    output::finish(&Reply { outcomes, ..Reply::default() }, args.format)
}

async fn check_function(
    session: &Session,
    names: &ResourceNames,
    job: Job,
    heartbeat: Result<Option<Heartbeat>, Error>,
) -> Vec<Outcome> {
    let observe = async {
        let rule = async |name: String| session.aws.rule(&name, names.bus()).await.map(|rule| (name, rule));
        let (schedule, rules) = (names.schedule(job), try_join_all(names.rules(job).into_iter().map(rule)));
        let (schedule, rules) = try_join!(session.aws.sweep_schedule(&schedule), rules)?;
        Ok::<_, Error>(Function { job, heartbeat: heartbeat?, schedule, rules })
    };
    match observe.await {
        Ok(function) => function.diagnose(names, Timestamp::now()),
        Err(error) => vec![error.outcome(job, &names.function_arn(job))],
    }
}

/// `recorded_topic` is the topic in the latest heartbeat.
async fn check_shared(
    session: &Session,
    names: &ResourceNames,
    job: Job,
    recorded_topic: Option<String>,
) -> [Outcome; 3] {
    let (queue, topic_arn) = (names.queue(), recorded_topic.clone().unwrap_or_else(|| names.topic_arn()));
    let (trail, letters, subscribers) =
        join!(check_trails(session, names, job), session.aws.queue_length(&queue), session.aws.subscribers(&topic_arn));
    [
        trail,
        letters.map(|letters| deployment::dead_letters(job, names, letters)),
        subscribers.map(|subscribers| match (subscribers, recorded_topic) {
            (None, None) => deployment::topic_unknown(job, names),
            _ => deployment::subscribers(job, names, &topic_arn, subscribers),
        }),
    ]
    .map(|read| read.unwrap_or_else(|error| Error::from(error).outcome(job, &names.scope.account_arn())))
}

/// A trail that cannot be read may be the one that logs, so the error is reported only if no other trail logs.
async fn check_trails(session: &Session, names: &ResourceNames, job: Job) -> Result<Outcome, AwsError> {
    let trails = session.aws.trails().await?;
    let outcome = deployment::trails(job, names, &trails.iter().flatten().cloned().collect::<Vec<_>>());
    match trails.into_iter().find_map(Result::err) {
        Some(error) if outcome.reason == NO_LOGGING_TRAIL => Err(error),
        _ => Ok(outcome),
    }
}

/// The other checks need no role, so a failure to assume it is only one more outcome.
async fn check_member_clusters(session: &Session, args: &MemberArgs, scopes: Vec<Scope>) -> Vec<Outcome> {
    let arn = scopes.first().unwrap_or(&session.scope).account_arn();
    match args.connect_enabled(session, scopes).await {
        Ok(members) => join_all(members.iter().map(check_deletions)).await.concat(),
        Err(error) => {
            let message = format!("The account's clusters were not asked: {error:#}.");
            vec![Outcome::new(Job::Volumes, arn, CLUSTER_NOT_LISTED, message)]
        }
    }
}

/// The clusters and the Recycle Bin rule.
async fn check_deletions(session: &Session) -> Vec<Outcome> {
    // If the function's settings cannot be read, `check_function` reports that.
    let Ok(ctx) = session.run(Job::Volumes, Caller::DryRun).await else { return Vec::new() };
    kubernetes::diagnose(&ctx).await;
    if let Err(error) = volumes::diagnose(&ctx).await {
        ctx.report_error(&ctx.scope.account_arn(), error).await;
    }
    ctx.take_reply().outcomes
}

async fn check_pause(session: &Session, names: &ResourceNames, job: Job) -> Option<Outcome> {
    let function = names.function_arn(job);
    match session.store(job).get::<Pause>(SINGLETON_KEY).await {
        Ok(stored) => stored.map(|stored| {
            Outcome::new(job, function, PAUSED, pause::describe(job, &stored.value)).with_fix(command::remediator(
                &names.scope.region,
                Some(&names.table),
                format!("resume --job {job}"),
            ))
        }),
        Err(error) => Some(error.outcome(job, &function)),
    }
}

fn not_deployed(names: &ResourceNames) -> Outcome {
    let message = format!("No function of a deployment named {:?} is running in {}.", names.name, names.scope.region);
    Outcome::new(Job::Capacity, names.scope.account_arn(), NOT_DEPLOYED, message)
        .with_fix("Deploy it, or check --name, --region and --profile.")
}
