//! `remediator doctor`

use std::collections::BTreeMap;

use futures_util::future::{join_all, try_join_all};
use futures_util::{join, try_join};
use jiff::Timestamp;
use remediator_core::deployment::reason::{ASLEEP, CHECK_PASSED, FUNCTION_OFF, NOT_DEPLOYED, PART_MISSING};
use remediator_core::deployment::{self, Function, ResourceNames};
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::Status;
use remediator_core::record::Heartbeat;
use remediator_core::scope::Job;
use remediator_engine::{Error, ErrorKind};
use serde_json::json;

use super::doctor_account::{self, check_deletions, check_trails};
use super::doctor_members::HubView;
use super::doctor_table::AccountTable;
use crate::account::{DeploymentArgs, DeploymentKind, Session};
use crate::member_records::MemberRecords;
use crate::members::MemberArgs;
use crate::output::{self, DIM, Exit, Format};
use crate::pauses::{self, Pauses};

/// Check the health of a deployment. Changes nothing
///
/// Checks the rules, the schedules, the last sweeps, the trail, the dead-letter queue, the topic's subscribers, the
/// Recycle Bin rule and the access to Kubernetes clusters. Lists pauses and the groups that are asleep. For a hub, it
/// adds a table of the accounts. With --account and --role, it checks that member's own roles, regions, rules, trail,
/// Recycle Bin rule and clusters.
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
    /// For a hub: list every skipped item and sleeping group, and the accounts that were forgotten
    #[arg(long)]
    all: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    member: MemberArgs,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.deployment.connect().await?;
    session.refuse_team()?;
    let (table, only) = (&args.deployment.table, args.member.filter.account.as_deref());
    if only.is_some() {
        // Refuses an account that the table does not know.
        args.member.filter.scopes(&session).await?;
    }
    let kind = session.deployment_kind().await;
    let is_hub = matches!(kind, Ok(DeploymentKind::Hub { .. }));
    let only = only.filter(|_| is_hub);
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
    let name = args.name.clone().unwrap_or_else(|| ResourceNames::discover(found(), table).to_owned());
    let names = ResourceNames { name, table: table.clone(), scope: session.scope.clone(), is_hub };
    let latest = found().map(|(_, heartbeat)| heartbeat).max_by_key(|heartbeat| heartbeat.at);
    let topic_arn = latest.and_then(|heartbeat| heartbeat.settings().ok()?.topic_arn);

    let checks = heartbeats.iter().map(|(job, heartbeat)| check_function(&session, &names, *job, heartbeat.clone()));
    let mut outcomes = join_all(checks).await.concat();
    let is_on = |job: &Job| outcomes.iter().any(|it| it.job == *job && it.reason != FUNCTION_OFF);
    let jobs: Vec<_> = Job::ALL.into_iter().filter(is_on).collect();
    // Every outcome has a job. Shared resources are reported under the first function that is deployed.
    let first = jobs.first().copied().unwrap_or(Job::Capacity);
    if jobs.is_empty() {
        outcomes = vec![not_deployed(&names)];
    } else {
        let trail = async { if only.is_none() { Some(check_trails(&session, &names, first).await) } else { None } };
        let (trail, shared) = join!(trail, check_shared(&session, &names, first, topic_arn));
        outcomes.extend(trail.into_iter().chain(shared));
    }
    if only.is_some() {
        // The hub's faults affect the member too. Its passed checks would be read as the member's.
        outcomes.retain(|outcome| outcome.reason != CHECK_PASSED);
        outcomes.iter_mut().for_each(|outcome| outcome.message.insert_str(0, "In the hub: "));
    }
    let mut accounts = None;
    if no_table {
        let message = format!("The table does not exist in {}.", names.scope.region);
        let outcome = Outcome::new(first, session.table_arn(), PART_MISSING, message);
        outcomes.push(outcome.with_fix("Check --table, --region and --profile."));
    } else {
        let pauses = Pauses::read(&session, only).await;
        outcomes.extend(pauses.active.iter().map(|pause| pause.outcome(&session, names.function_arn(pause.job))));
        outcomes.extend(pauses.unreadable.iter().cloned());
        if is_hub {
            match MemberRecords::read(&session, only).await {
                Ok(MemberRecords { readable: records, unreadable }) => {
                    let (heartbeats, shows_forgotten) = (found().collect(), args.all || only.is_some());
                    let hub = HubView { session: &session, only, shows_forgotten, jobs, heartbeats, records, pauses };
                    let (table, checked) = join!(AccountTable::read(&hub), hub.check());
                    outcomes.extend(unreadable.into_iter().chain(checked).chain(table.unreadable.iter().cloned()));
                    if only.is_some() {
                        outcomes.extend(doctor_account::check(&hub, &names, &args.member).await);
                    }
                    accounts = Some(table);
                }
                Err(error) => outcomes.push(error.outcome(first, &session.table_arn())),
            }
        } else {
            outcomes.extend(pauses::asleep(&session, pauses.stop(Job::Capacity, &session.scope.account)).await);
            if jobs.contains(&Job::Capacity) {
                outcomes.extend(pauses::pool_access(&session).await);
            }
            if jobs.contains(&Job::Volumes) {
                outcomes.extend(check_deletions(&session).await);
            }
        }
    }
    outcomes.sort_by_key(|outcome| outcome.status);
    let Some(accounts) = accounts else { return output::finish(&Reply { outcomes, ..Reply::default() }, args.format) };
    match args.format {
        Format::Json => output::print_json(&json!({"outcomes": outcomes, "accounts": accounts.rows}))?,
        Format::Text => output::print(&(accounts.render() + &render(&outcomes, args.all || only.is_some())))?,
    }
    Ok(Exit::of(&outcomes))
}

/// Without `shows_all`, only the first is shown of the outcomes that need no action and that every account can repeat.
fn render(outcomes: &[Outcome], shows_all: bool) -> String {
    let can_repeat = |it: &Outcome| (it.status == Status::Skipped && it.reason != FUNCTION_OFF) || it.reason == ASLEEP;
    let mut counts = BTreeMap::<_, usize>::new();
    for outcome in outcomes.iter().filter(|outcome| !shows_all && can_repeat(outcome)) {
        *counts.entry(outcome.reason.code).or_default() += 1;
    }
    let part = |outcome: &Outcome| match counts.get_mut(outcome.reason.code).map(std::mem::take) {
        Some(0) => None,
        Some(1) | None => Some(output::render(outcome)),
        Some(count) => {
            Some(format!("{}  {DIM}and {} more; --all lists them{DIM:#}\n", output::render(outcome), count - 1))
        }
    };
    outcomes.iter().filter_map(part).collect::<Vec<_>>().join("\n")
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
) -> [Outcome; 2] {
    let (queue, topic_arn) = (names.queue(), recorded_topic.clone().unwrap_or_else(|| names.topic_arn()));
    let (letters, subscribers) = join!(session.aws.queue_length(&queue), session.aws.subscribers(&topic_arn));
    [
        letters.map(|letters| deployment::dead_letters(job, names, letters)),
        subscribers.map(|subscribers| match (subscribers, recorded_topic) {
            (None, None) => deployment::topic_unknown(job, names),
            _ => deployment::subscribers(job, names, &topic_arn, subscribers),
        }),
    ]
    .map(|read| read.unwrap_or_else(|error| Error::from(error).outcome(job, &names.scope.account_arn())))
}

fn not_deployed(names: &ResourceNames) -> Outcome {
    let message = format!("No function of a deployment named {:?} is running in {}.", names.name, names.scope.region);
    Outcome::new(Job::Capacity, names.scope.account_arn(), NOT_DEPLOYED, message)
        .with_fix("Deploy it, or check --name, --region and --profile.")
}
