//! `remediator savings`

mod html;
mod read;
mod report;
mod terminal;

use remediator_core::savings::Month;
use remediator_engine::Platform;

use self::report::Report;
use crate::account::DeploymentArgs;
use crate::members::MemberArgs;
use crate::output::{self, Exit};
use crate::tables;

/// Estimate from the history what the deletions and the schedules saved
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator savings
  remediator savings --month 2027-01 --format json
  remediator savings --format html > savings.html")]
pub struct Args {
    /// The month in UTC [default: this month]
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<Month>,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    deployment: DeploymentArgs,
    #[command(flatten)]
    members: MemberArgs,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
enum Format {
    #[default]
    Text,
    Json,
    /// One row for each month
    Csv,
    /// One self-contained page, with a chart by month
    Html,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.deployment.connect().await?;
    let history = read::history(&session, &args.members).await?;
    let report = Report::new(args.month.unwrap_or_else(|| Month::of(session.aws.now())), history);
    match args.format {
        Format::Text => output::print(&terminal::page(&report))?,
        Format::Json => output::print_json(&report)?,
        Format::Html => output::print(&html::page(&report))?,
        Format::Csv => {
            output::print(&tables::csv(report::CSV_HEADER, report.months.iter().map(report::csv_row))?)?;
            report.notes.iter().chain([&report.price_basis]).for_each(|note| anstream::eprintln!("{note}"));
        }
    }
    Ok(Exit::of(&report.outcomes))
}
