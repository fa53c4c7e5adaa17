//! `remediator history`

use std::collections::BTreeSet;
use std::fmt::Write;

use jiff::{SignedDuration, Timestamp};
use remediator_core::change::{Change, ChangeState};
use remediator_core::outcome::Outcome;
use remediator_core::reason::{self, Status};
use remediator_core::scope::{Job, Scope, short_name};
use remediator_core::text;
use remediator_core::time::{format_time, parse_duration};
use remediator_engine::Error;
use serde_json::json;

use crate::account::{DeploymentArgs, Session};
use crate::changes::Changes;
use crate::members::{AccountArg, may_hold};
use crate::names;
use crate::output::{self, BOLD, DIM, Exit, Format};

/// The longest value that a tag can have.
const MAX_TAG_CHARS: usize = 256;

/// List the changes that were made, newest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator history --since 30d
  remediator history prod
  remediator history vol-0123456789abcdef0 --format json")]
pub struct Args {
    /// Only this resource: an ARN, a volume's id or Name, a cluster, CLUSTER/GROUP or an Auto Scaling group
    resource: Option<String>,
    /// Only this function's changes: capacity, volumes or launches
    #[arg(long)]
    job: Option<Job>,
    /// Only the changes in this past time, such as 12h or 30d
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<SignedDuration>,
    /// How many changes to show
    #[arg(long, value_name = "N", default_value_t = 50)]
    limit: usize,
    /// JSON adds each change's state before and after
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    member: AccountArg,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.deployment.connect().await?;
    let jobs: Vec<_> = Job::ALL.into_iter().filter(|job| args.job.is_none_or(|wanted| wanted == *job)).collect();
    let scopes = args.member.scopes(&session).await?;
    let of_resources = match &args.resource {
        Some(wanted) => of_name(&session, &scopes, &jobs, wanted.trim()).await?,
        None => read_all(&session, &scopes, async |member| Changes::load(member, &jobs).await).await?,
    };
    let Changes { entries: mut changes, unreadable } =
        Changes::merge([of_resources, of_deployment(&session, &args, &scopes, &jobs).await?]);
    if let Some(since) = args.since {
        let oldest = Timestamp::now() - since;
        changes.retain(|change| change.at >= oldest);
    }
    let older = changes.split_off(args.limit.min(changes.len())).len();

    match args.format {
        Format::Json => {
            let outcomes: Vec<_> = changes.iter().map(outcome).chain(unreadable.iter().cloned()).collect();
            output::print_json(&json!({"outcomes": outcomes, "changes": changes, "older": older}))?;
        }
        Format::Text => {
            let mut page = changes
                .iter()
                .map(|change| render(change, scopes != std::slice::from_ref(&session.scope)))
                .chain(unreadable.iter().map(output::render))
                .collect::<Vec<_>>()
                .join("\n");
            if older > 0 {
                writeln!(page, "\nRaise --limit to see {}.", text::pluralize(older, "older change"))?;
            }
            output::print(match page.as_str() {
                "" if args.resource.is_some() || args.since.is_some() => "No recorded change matches.\n",
                "" => "No changes are recorded.\n",
                page => page,
            })?;
        }
    }
    Ok(Exit::of(&unreadable))
}

/// The pauses that concern these accounts. Their resource is the table.
async fn of_deployment(session: &Session, args: &Args, scopes: &[Scope], jobs: &[Job]) -> Result<Changes, Error> {
    if args.resource.as_ref().is_some_and(|wanted| short_name(wanted.trim()) != short_name(&session.table_arn())) {
        return Ok(Changes::default());
    }
    let accounts = scopes.iter().map(|scope| scope.account.as_str()).collect();
    let mut changes = Changes::of_deployment(session, jobs, &accounts).await?;
    if let Some(account) = &args.member.account {
        // Earlier releases stored the pauses of every account together with those of the whole hub.
        changes
            .entries
            .retain(|it| it.summary.split_once(" in account ").is_none_or(|(_, id)| id.starts_with(account)));
    }
    Ok(changes)
}

async fn read_all(
    session: &Session,
    scopes: &[Scope],
    read: impl AsyncFn(&Session) -> Result<Changes, Error>,
) -> Result<Changes, Error> {
    Ok(Changes::merge(session.read_each(scopes, read).await.into_iter().collect::<Result<Vec<_>, _>>()?))
}

/// The entries of a resource. If it has none, those of the one node group whose name starts with `wanted`.
pub(super) async fn of_name(
    session: &Session,
    scopes: &[Scope],
    jobs: &[Job],
    wanted: &str,
) -> anyhow::Result<Changes> {
    let found = of_resource(session, scopes, jobs, wanted).await?;
    let Some(cluster) = names::cluster(wanted).filter(|_| found.entries.is_empty()) else { return Ok(found) };
    let mut history = read_all(session, scopes, async |member| Changes::search(member, jobs, cluster).await).await?;
    let groups = history.entries.iter().filter(|entry| entry.resource.contains(":nodegroup/"));
    let Some(full) = names::unique(wanted, groups.map(|entry| short_name(&entry.resource).to_owned()))? else {
        return Ok(found);
    };
    history.retain_resource(&full, BTreeSet::new());
    Ok(history)
}

async fn of_resource(session: &Session, scopes: &[Scope], jobs: &[Job], wanted: &str) -> Result<Changes, Error> {
    let scopes: Vec<_> = scopes.iter().filter(|scope| may_hold(scope, wanted)).cloned().collect();
    let mut history = read_all(session, &scopes, async |member| Changes::search(member, jobs, wanted).await).await?;
    let is_known = history.entries.iter().any(|entry| short_name(&entry.resource) == short_name(wanted));
    let may_be_name = !is_known && !wanted.starts_with("arn:") && wanted.chars().count() <= MAX_TAG_CHARS;
    let mut named = BTreeSet::new();
    if may_be_name && jobs.contains(&Job::Volumes) && scopes.contains(&session.scope) {
        match session.aws.volumes_named(wanted).await {
            Ok(ids) => named = ids,
            // Reading the history needs only the table, so EC2's refusal must not hide the entries that match.
            Err(error) => {
                let error = text::escape_line(&error.to_string()).into_owned();
                anstream::eprintln!("warning: existing volumes were not searched by Name: {error}");
            }
        }
        history = Changes::merge([history, Changes::of_volumes(session, &named).await?]);
    }
    history.retain_resource(wanted, named);
    Ok(history)
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    parse_duration(text).ok_or("expected a whole number and a unit, such as 90m, 12h or 30d")
}

/// A past change needs no action, so even a failed one leaves the exit status at 0.
fn outcome(change: &Change) -> Outcome {
    let reason = match change.state {
        ChangeState::Started => reason::CHANGE_STARTED,
        ChangeState::Done => reason::CHANGE_MADE,
        ChangeState::Failed => reason::CHANGE_NOT_MADE,
        ChangeState::Undone => reason::CHANGE_UNDONE,
    };
    Outcome::new(change.job, &change.resource, reason, &change.summary).with_change(change.id.clone())
}

fn render(change: &Change, with_account: bool) -> String {
    let Change { id, state, action, .. } = change;
    let colour = output::style(if *state == ChangeState::Failed { Status::Failed } else { outcome(change).status });
    let (at, name) = (format_time(change.at), text::escape_line(short_name(&change.resource)));
    let (summary, cause) = (text::escape_line(&change.summary), text::escape_line(&change.cause));
    let label = change.volume_label().map(|name| format!(" ({})", text::escape_line(&name))).unwrap_or_default();
    let scope = Scope::from_arn(&change.resource).filter(|_| with_account && !change.resource.contains(":table/"));
    let place = scope.map(|scope| format!("  {DIM}{} {}{DIM:#}", scope.account, scope.region)).unwrap_or_default();
    format!(
        "{at}  {BOLD}{name}{BOLD:#}{label}{place}  {action}  {colour}{state}{colour:#}\n  {summary}\n  \
         {DIM}cause:{DIM:#} {cause}\n  {DIM}change:{DIM:#} {id}\n"
    )
}
