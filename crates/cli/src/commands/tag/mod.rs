//! `remediator opt-in` and `remediator keep`

mod list;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use remediator_aws::Aws;
use remediator_core::ids::VolumeId;
use remediator_core::kubernetes::tags::display_name;
use remediator_core::organization::account::parse_role_name;
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::prices::{self, dollars};
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::scope::{Job, Scope, short_name};
use remediator_core::settings::{self, Settings};
use remediator_core::text;
use remediator_core::volumes::reason::{NO_VOLUME_TO_KEEP, NOT_TAGGED, VOLUME_TAGGED};
use remediator_core::volumes::tagging::Request;
use remediator_engine::volumes::TagPlan;
use remediator_engine::{Caller, Context, Platform, Store};

use self::list::{Entry, Mark};
use super::scan::SkipArgs;
use super::undo::confirm;
use crate::account::{AwsArgs, Session};
use crate::input;
use crate::members::ExternalIdArg;
use crate::output::{self, Exit, Format};

const MAX_FILE_MIB: u64 = 64;
/// How many of the largest volumes the prompt names.
const LARGEST: usize = 5;
const NOTHING_TAGGED: &str = "nothing was tagged";
const DRIFT: &str =
    "If Terraform manages one of these volumes, it shows the tag as drift, and the next apply removes it.";

/// Tag unattached volumes, so that remediator deletes them after a notice, the grace period and a snapshot
#[derive(clap::Args)]
#[command(after_help = "\
It tags with your rights, and needs no deployment. Nothing is deleted until one runs in enforce mode.

Examples:
  remediator scan --older-than 90d --format csv > volumes.csv    # then write yes in the `delete` column
  remediator opt-in --from volumes.csv")]
pub struct OptInArgs {
    /// The CSV of `remediator scan`, or a list of volume ids; `-` for standard input
    #[arg(long, value_name = "FILE")]
    from: PathBuf,
    /// Do it without asking
    #[arg(long, short)]
    yes: bool,
    /// Also tag the rows whose `delete` cell is empty, including rows that a spreadsheet's filter hides
    #[arg(long)]
    all_rows: bool,
    /// A deployment's DynamoDB table, to use its skip_clusters and what it knows about clusters
    #[arg(long, value_name = "NAME", env = settings::TABLE)]
    table: Option<String>,
    #[command(flatten)]
    skip: SkipArgs,
    #[command(flatten)]
    common: CommonArgs,
}

/// Tag volumes with remediator:keep, so that remediator never changes or deletes them, and undo with-instance
#[derive(clap::Args)]
pub struct KeepArgs {
    /// The ids or ARNs of the volumes
    #[arg(value_name = "ID", required_unless_present = "from", value_parser = list::entry)]
    ids: Vec<Entry>,
    /// A file, as for `opt-in`. Every row is kept, whatever its `delete` cell says
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    common: CommonArgs,
}

#[derive(clap::Args)]
struct CommonArgs {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// The role to assume for the volumes of other accounts
    #[arg(long, value_name = "NAME", env = "REMEDIATOR_ROLE", value_parser = parse_role_name)]
    role: Option<String>,
    #[command(flatten)]
    external_id: ExternalIdArg,
    #[command(flatten)]
    aws: AwsArgs,
}

/// The volumes of one account and region.
struct Part {
    aws: Aws,
    scope: Scope,
    plan: TagPlan,
}

impl Part {
    fn context(&self) -> Context<'_, Aws> {
        context(&self.aws, &self.scope)
    }
}

fn context<'a>(aws: &'a Aws, scope: &Scope) -> Context<'a, Aws> {
    Context::new(aws, Job::Volumes, scope.clone(), Settings::default(), Caller::Operator)
}

/// The volumes of each account and region, with the reviewer's marks.
type Places = BTreeMap<(String, String), BTreeMap<VolumeId, Mark>>;

pub async fn opt_in(args: OptInArgs) -> anyhow::Result<Exit> {
    let (session, format) = (args.common.aws.connect(args.table.clone()).await?, args.common.format);
    let (mut parts, mut left_out, mut blank) = (Vec::new(), Vec::new(), 0);
    for (place, marks) in places(read_file(&args.from, &session)?, &session) {
        let (scope, mut ids) = (scope_of(&session, place), Vec::new());
        for (id, mark) in marks {
            match mark {
                Mark::Blank if !args.all_rows => blank += 1,
                Mark::Blank | Mark::Delete => ids.push(id),
                Mark::Other(text) => {
                    let message = format!("Its row says {text}. Only yes, x or true marks a volume for deletion.");
                    left_out.push(Outcome::new(Job::Volumes, id.arn(&scope), NOT_TAGGED, message));
                }
            }
        }
        if !ids.is_empty() {
            let part = read(&session, &args.common, &scope, &ids, Some(&args.skip)).await;
            parts.push(part.with_context(|| format!("{NOTHING_TAGGED}: account {}, {}", scope.account, scope.region))?);
        }
    }
    let mut intro = lines(&left_out) + &skipped(&parts);
    if blank > 0 {
        intro += &format!("Left out {} with an empty `delete` cell.\n", text::pluralize(blank, "row"));
    }
    if parts.is_empty() {
        let advice = "Nothing was tagged: no row is marked. Write yes in the `delete` column, or pass --all-rows.";
        say(format, &format!("{intro}{advice}\n"))?;
        return finish(&parts, left_out, format).map(|_| Exit::Attention);
    }
    if parts.iter().any(|part| !part.plan.to_tag.is_empty()) {
        intro += &format!(
            "To opt in: {}\n{}A deployment in enforce mode then deletes them, after a notice, the grace period and a \
             snapshot.\n{DRIFT} After a deletion, an apply creates the volume again, empty. First run `terraform state \
             rm` for such a volume, and remove it from the code.\n",
            totals(&session, &parts).await,
            largest(&parts)
        );
        say(format, &intro)?;
        let can_ask = format == Format::Text && std::io::stdin().is_terminal() && !input::is_stdin(&args.from);
        if !(args.yes || can_ask && confirm()?) {
            say(format, "Nothing was tagged. To tag without being asked, run it again with --yes.\n")?;
            left_out.extend(parts.iter().flat_map(|part| part.plan.preview(&part.context())));
            return finish(&parts, left_out, format);
        }
    } else {
        say(format, &intro)?;
    }
    apply(&parts, left_out, format).await
}

pub async fn keep(args: KeepArgs) -> anyhow::Result<Exit> {
    let (session, mut entries) = (args.common.aws.connect(None).await?, args.ids);
    if let Some(path) = &args.from {
        entries.extend(read_file(path, &session)?);
    }
    let (mut parts, mut failures) = (Vec::new(), Vec::new());
    // An account that cannot be read must not leave the volumes of the others unprotected.
    for (place, marks) in places(entries, &session) {
        let (scope, ids) = (scope_of(&session, place), Vec::from_iter(marks.into_keys()));
        match read(&session, &args.common, &scope, &ids, None).await {
            Ok(part) => parts.push(part),
            Err(error) => {
                let message = format!("Not kept: account {}, {}: {error:#}", scope.account, scope.region);
                failures.extend(
                    ids.iter().map(|id| Outcome::new(Job::Volumes, id.arn(&scope), NO_VOLUME_TO_KEEP, &message)),
                );
            }
        }
    }
    let advice = "Add \"remediator:keep\" = \"true\" to its tags in the code.";
    say(args.common.format, &format!("{}{}{DRIFT} {advice}\n", lines(&failures), skipped(&parts)))?;
    let has_failed = !failures.is_empty();
    apply(&parts, failures, args.common.format).await.map(|exit| if has_failed { Exit::Error } else { exit })
}

fn read_file(path: &Path, session: &Session) -> anyhow::Result<Vec<Entry>> {
    let read = || list::parse(&input::decode(&input::read(path, MAX_FILE_MIB)?), &session.scope.account);
    read().with_context(|| format!("{NOTHING_TAGGED}: {}", input::name(path)))
}

fn places(entries: Vec<Entry>, session: &Session) -> Places {
    let mut places = Places::new();
    for Entry { id, account, region, mark } in entries {
        let place = (
            account.unwrap_or_else(|| session.scope.account.clone()),
            region.unwrap_or_else(|| session.scope.region.clone()),
        );
        let known = places.entry(place).or_default().entry(id).or_insert(Mark::Blank);
        *known = mark.max(known.clone());
    }
    places
}

fn scope_of(session: &Session, (account, region): (String, String)) -> Scope {
    Scope { account, region, ..session.scope.clone() }
}

/// Plans `opt-in` if `opt_in` has its options, and otherwise `keep`.
async fn read(
    session: &Session,
    args: &CommonArgs,
    scope: &Scope,
    ids: &[VolumeId],
    opt_in: Option<&SkipArgs>,
) -> anyhow::Result<Part> {
    let mut assumed = None;
    if scope.account != session.scope.account {
        let role = args.role.as_deref().context("it is not your account; pass --role, or another --profile")?;
        assumed = Some(session.assume_role(scope, role, &args.external_id).await?);
    }
    let aws = session.aws.in_member(scope, assumed.as_ref());
    let plan = match opt_in {
        None => TagPlan::read(&context(&aws, scope), Request::Keep, ids).await?,
        Some(skip) => {
            // A hub's table is in the caller's region. Any other deployment has one in each region.
            let regional = assumed.is_none().then(|| session.aws.in_region(&scope.region));
            let (mut reader, mut settings) = (&aws, Settings::default());
            for client in regional.iter().chain([&aws]) {
                if let Some(deployed) = deployed_settings(client, scope, session.table.as_deref()).await {
                    (reader, settings) = (client, deployed);
                    break;
                }
            }
            if let (Some(table), None) = (&session.table, &settings.table) {
                let Scope { account, region, .. } = scope;
                anstream::eprintln!(
                    "No deployment for account {account}, {region} could be read from the table {table}."
                );
            }
            let ctx = Context::new(reader, Job::Volumes, scope.clone(), skip.add_to(settings), Caller::DryRun);
            TagPlan::read(&ctx, Request::OptIn, ids).await?
        }
    };
    Ok(Part { aws, scope: scope.clone(), plan })
}

/// The function makes its own checks before a deletion, so `opt-in` also works where it cannot read the table.
async fn deployed_settings(aws: &Aws, scope: &Scope, table: Option<&str>) -> Option<Settings> {
    let heartbeat = Store::new(aws, table, Job::Volumes, scope).get::<Heartbeat>(SINGLETON_KEY).await.ok()??;
    Some(Settings { table: table.map(str::to_owned), ..heartbeat.value.settings().ok()? })
}

/// A row that was marked by mistake is easier to see by its name than in a total.
fn largest(parts: &[Part]) -> String {
    let mut volumes = Vec::from_iter(parts.iter().flat_map(|part| &part.plan.to_tag).map(|(volume, _)| volume));
    volumes.sort_by_key(|volume| Reverse(volume.spec.size));
    let rows = volumes.iter().take(LARGEST).map(|volume| {
        let name = text::escape_line(&display_name(&volume.tags).unwrap_or_default()).into_owned();
        format!("  {}  {:>6} GiB  {name}", volume.id, volume.spec.size.0).trim_end().to_owned() + "\n"
    });
    format!("The largest:\n{}", String::from_iter(rows))
}

/// `200 volumes, 20 TiB, about $1,600.00 a month.`, and the source of the prices.
async fn totals(session: &Session, parts: &[Part]) -> String {
    let (mut lists, mut costs, mut gib) = (BTreeMap::new(), Vec::<Option<u64>>::new(), 0);
    for Part { scope, plan, .. } in parts.iter().filter(|part| !part.plan.to_tag.is_empty()) {
        let list = session.aws.in_region(&scope.region).storage_prices().await;
        costs.extend(plan.to_tag.iter().map(|(volume, _)| list.monthly_cents(&volume.spec)));
        gib += plan.to_tag.iter().map(|(volume, _)| u64::from(volume.spec.size.0)).sum::<u64>();
        lists.insert(scope.region.clone(), list);
    }
    let (count, size) = (text::pluralize(costs.len(), "volume"), text::format_gib(gib));
    let bound = if costs.contains(&None) { "at least" } else { "about" };
    format!("{count}, {size}, {bound} {} a month. {}", dollars(costs.iter().flatten().sum()), prices::basis(&lists))
}

/// `printed` are outcomes that the caller has already shown.
async fn apply(parts: &[Part], printed: Vec<Outcome>, format: Format) -> anyhow::Result<Exit> {
    let mut outcomes = Vec::new();
    for part in parts {
        let ctx = part.context();
        part.plan.apply(&ctx).await;
        outcomes.extend(ctx.take_reply().outcomes);
    }
    let (done, others): (Vec<&Outcome>, Vec<&Outcome>) =
        outcomes.iter().partition(|outcome| outcome.reason == VOLUME_TAGGED);
    say(format, &format!("{}Tagged {}.\n", lines(others), text::pluralize(done.len(), "volume")))?;
    finish(parts, [outcomes, printed].concat(), format)
}

fn skipped(parts: &[Part]) -> String {
    lines(parts.iter().flat_map(|part| &part.plan.skipped))
}

/// One line for each outcome.
fn lines<'o>(outcomes: impl IntoIterator<Item = &'o Outcome>) -> String {
    let line = |outcome: &Outcome| {
        let (status, colour, id) = (outcome.status, output::style(outcome.status), short_name(&outcome.resource));
        let fix = outcome.fix_text().map(|fix| format!(" {}", fix.replace('\n', " "))).unwrap_or_default();
        format!("{colour}{status}{colour:#} {id} ({}): {}{fix}\n", outcome.reason.code, outcome.message)
    };
    outcomes.into_iter().map(line).collect()
}

/// With JSON on standard output, the text for people goes to standard error.
fn say(format: Format, text: &str) -> anyhow::Result<()> {
    match format {
        Format::Text => output::print(text)?,
        Format::Json => anstream::eprint!("{text}"),
    }
    Ok(())
}

fn finish(parts: &[Part], mut outcomes: Vec<Outcome>, format: Format) -> anyhow::Result<Exit> {
    outcomes.extend(parts.iter().flat_map(|part| part.plan.skipped.iter().cloned()));
    let reply = Reply { outcomes, ..Reply::default() };
    if format == Format::Json {
        output::print_json(&reply)?;
    }
    Ok(Exit::of(&reply.outcomes))
}
