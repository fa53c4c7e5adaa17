//! `remediator scan`

mod by_account;
mod failures;
mod filter;
mod html;
mod leftovers;
mod organization;
mod persistent_volumes;
mod region;
mod report;
mod scheduled;
mod skip;
mod spreadsheet;
mod terminal;
#[cfg(test)]
mod tests;
mod usage;
mod waste;

use std::collections::BTreeSet;

use anyhow::ensure;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use remediator_aws::ConnectError;
use remediator_core::organization::account::parse_region;
use remediator_core::reason::Status;
use remediator_core::scope::{Job, Scope};
use remediator_core::settings;
use remediator_engine::{Error, Platform};

use self::filter::FilterArgs;
use self::organization::OrganizationArgs;
use self::persistent_volumes::{ClusterFile, ClusterFiles};
use self::region::Options;
use self::report::{Finding, Place, Report};
pub use self::skip::SkipArgs;
use self::waste::Waste;
use crate::account::{AwsArgs, Session};
use crate::output::{self, Exit, Progress};

/// The region in which `--all-regions` lists the regions if none is configured.
const DEFAULT_REGION: &str = "us-east-1";

/// List what is wrong in an account, and what the next sweep would do. Changes nothing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator scan
  remediator scan --profile prod --region us-east-1 --region eu-west-1
  remediator scan --all-regions --format html > scan.html
  remediator scan --unused-for 30d --owner data --format csv > volumes.csv
  remediator scan --persistent-volumes k8s.example.com=pv.json
  remediator scan --org --role OrganizationAccountAccessRole --all-regions
  remediator scan --table remediator --format json | jq '.outcomes[] | select(.status == \"planned\")'

Exit status: 0 if no action is needed, 1 if a finding needs action, 2 if a read failed.")]
pub struct Args {
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// List every finding and volume in the text, with no grouping
    #[arg(long)]
    all: bool,
    /// The output of `kubectl get pv -o json` or `-o yaml`, for a cluster that cannot be asked; give it once for each
    #[arg(long, value_name = "[REGION/]CLUSTER=FILE")]
    persistent_volumes: Vec<ClusterFile>,
    #[command(flatten)]
    skip: SkipArgs,
    /// The profile in your AWS config files
    #[arg(long, value_name = "NAME", help_heading = "AWS")]
    profile: Option<String>,
    /// A region, if not that of the environment or the profile; give it once for each
    #[arg(long, value_name = "REGION", value_delimiter = ',', value_parser = parse_region, help_heading = "AWS")]
    region: Vec<String>,
    /// Every region that the account has enabled
    #[arg(long, conflicts_with = "region", help_heading = "AWS")]
    all_regions: bool,
    /// A region to leave out, such as one that a policy denies; give it once for each
    #[arg(long, value_name = "REGION", value_delimiter = ',', value_parser = parse_region, help_heading = "AWS")]
    exclude_region: Vec<String>,
    /// A deployment's DynamoDB table, to plan with its settings and records
    #[arg(long, value_name = "NAME", env = settings::TABLE, help_heading = "AWS")]
    table: Option<String>,
    #[command(flatten)]
    filters: FilterArgs,
    #[command(flatten)]
    organization: OrganizationArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Format {
    /// A summary, findings and tables, in colour on a terminal
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
    /// One self-contained page
    Html,
    /// One row for each unattached volume, for a spreadsheet and `remediator opt-in`
    Csv,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let only_volumes = matches!(args.format, Format::Csv) || args.filters.selects_volumes();
    let options =
        Options { jobs: args.filters.jobs(only_volumes)?, skip: &args.skip, filters: &args.filters, only_volumes };
    let targets = args.organization.targets(&options, &args.exclude_region)?;
    let session = if targets.is_some() { connect_to_organization(&args).await? } else { connect(&args).await? };
    let mut report = Report {
        findings: Vec::new(),
        volumes: Vec::new(),
        scheduled: Vec::new(),
        waste: Waste::default(),
        account: session.scope.account.clone(),
        accounts: Vec::new(),
        regions: Vec::new(),
        scanned_at: session.aws.now(),
        price_basis: String::new(),
    };
    let mut regions = BTreeSet::from_iter(args.region.iter().cloned());
    if args.all_regions && targets.is_none() {
        match session.aws.regions().await {
            Ok(enabled) => regions.extend(enabled),
            Err(error) => {
                let outcome = Error::from(error).outcome(Job::Volumes, &session.scope.account_arn());
                report.findings.push(Finding::new(outcome, Place::of_region(&session.scope.region)));
            }
        }
    }
    if regions.is_empty() {
        regions.insert(session.scope.region.clone());
    }
    regions.retain(|region| !args.exclude_region.contains(region));
    let lists_regions_later = args.all_regions && targets.is_some();
    ensure!(lists_regions_later || !regions.is_empty(), "--exclude-region leaves no region to scan");
    if let Some(targets) = targets {
        organization::survey(&session, &targets, (!args.all_regions).then_some(&regions), &mut report).await?;
    } else {
        report.regions.extend(regions);
        let files = persistent_volumes::read_all(&args.persistent_volumes, &report.regions)?;
        scan_regions(&session, &options, &files, &mut report).await;
    }
    failures::merge(&mut report);
    report.add_kubernetes_states();
    report.merge_owners();
    args.filters.apply(&mut report);
    let with_waste = report.waste.0.iter().filter(|waste| waste.needs_prices()).map(|waste| &waste.region);
    let regions: BTreeSet<_> = report.volumes.iter().map(|volume| &volume.region).chain(with_waste).cloned().collect();
    let prices = regions.into_iter().map(async |region| {
        let list = session.aws.in_region(&region).storage_prices().await;
        (region, list)
    });
    report.set_prices(&join_all(prices).await.into_iter().collect());
    report.sort();
    if args.all {
        report.findings.iter_mut().for_each(|finding| finding.outcome.show_details());
    }

    match args.format {
        Format::Text => output::print(&terminal::page(&report, args.all))?,
        Format::Json => output::print_json(&report)?,
        Format::Html => output::print(&html::page(&report))?,
        Format::Csv => {
            output::print(&spreadsheet::page(&report)?)?;
            let failures = report.findings.iter().filter(|finding| finding.outcome.status == Status::Failed);
            failures.for_each(|finding| anstream::eprint!("{}", output::render(&finding.outcome)));
            anstream::eprintln!("{}", report.price_basis);
        }
    }
    Ok(Exit::of(report.findings.iter().map(|finding| &finding.outcome)))
}

/// All accounts share a hub's table, so it is in the region of the environment or the profile, if they have one.
async fn connect_to_organization(args: &Args) -> anyhow::Result<Session> {
    match (AwsArgs { profile: args.profile.clone(), region: None }).connect_in_any_region(args.table.clone()).await {
        Err(error) if matches!(error.downcast_ref(), Some(ConnectError::NoRegion)) => connect(args).await,
        other => other,
    }
}

/// Checks the credentials in each given region until one accepts them. A region that is not enabled rejects them.
async fn connect(args: &Args) -> anyhow::Result<Session> {
    let connect = async |region: Option<&str>| {
        AwsArgs { profile: args.profile.clone(), region: region.map(str::to_owned) }
            .connect_in_any_region(args.table.clone())
            .await
    };
    let first_error = match connect(args.region.first().map(String::as_str)).await {
        Err(error) if args.all_regions && matches!(error.downcast_ref(), Some(ConnectError::NoRegion)) => {
            return connect(Some(DEFAULT_REGION)).await;
        }
        Err(error) => error,
        connected => return connected,
    };
    for region in args.region.iter().skip(1) {
        if let Ok(session) = connect(Some(region)).await {
            return Ok(session);
        }
    }
    Err(first_error)
}

/// Scans the report's regions concurrently.
async fn scan_regions(session: &Session, options: &Options<'_>, files: &ClusterFiles, report: &mut Report) {
    let mut left: BTreeSet<_> = report.regions.iter().cloned().collect();
    let total = left.len();
    let step = |left: &BTreeSet<String>| {
        let names: Vec<_> = left.iter().map(String::as_str).take(4).collect();
        let more = if left.len() > names.len() { ", …" } else { "" };
        format!("Scanning {}{more} ({} of {total} done)", names.join(", "), total - left.len())
    };
    let progress = Progress::start(&step(&left));
    let scan = |name: &String| {
        let scope = Scope { region: name.clone(), ..session.scope.clone() };
        region::scan(
            session.in_scope(session.aws.in_region(name), scope),
            options,
            files.get(name).cloned().unwrap_or_default(),
        )
    };
    let mut scans: FuturesUnordered<_> = left.iter().map(scan).collect();
    let mut missing_tables = Vec::new();
    while let Some(found) = scans.next().await {
        let finding = |outcome| Finding::new(outcome, Place::of_region(&found.region));
        report.findings.extend(found.outcomes.into_iter().map(finding));
        report.volumes.extend(found.volumes);
        report.scheduled.extend(found.scheduled);
        report.waste.0.push(found.waste);
        missing_tables.extend(found.no_table.map(finding));
        left.remove(&found.region);
        if !left.is_empty() {
            progress.step(&step(&left));
        }
    }
    // A deployment is regional, so some regions may have no table. If no region has it, the table's name is wrong.
    if missing_tables.len() < total {
        report.findings.extend(missing_tables.into_iter().map(region::not_deployed_here));
    } else {
        report.findings.extend(missing_tables);
    }
}
