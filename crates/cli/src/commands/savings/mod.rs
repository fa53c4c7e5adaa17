//! `remediator savings`

mod figures;
mod html;
mod live;
mod read;
mod report;
mod spreadsheet;
mod terminal;

use std::collections::BTreeMap;

use remediator_core::savings::Month;
use remediator_engine::Platform;

use self::report::{By, Report};
use crate::account::DeploymentArgs;
use crate::members::MemberArgs;
use crate::output::{self, Exit};

/// Estimate from the history what the deletions and the schedules saved
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  remediator savings
  remediator savings --month 2027-01 --format json
  remediator savings --by tag:Team --format csv
  remediator savings --format html > savings.html")]
pub struct Args {
    /// The month in UTC [default: this month]
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<Month>,
    /// Divide the month by account, or by the values of a tag
    #[arg(long, value_name = "account|tag:KEY", value_parser = By::parse)]
    by: Option<By>,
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
    /// One row for each month, or with --by for each account or value
    Csv,
    /// One self-contained page
    Html,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let session = args.deployment.connect().await?;
    let history = read::history(&session, &args.members).await?;
    let needs_names = args.by == Some(By::Account) || history.by_account.len() > 1;
    let names = if needs_names { read::account_names(&session, &history).await } else { BTreeMap::new() };
    let (month, is_divided) = (args.month.unwrap_or_else(|| Month::of(session.aws.now())), args.by.is_some());
    let report = Report::new(month, args.by, history, &names);
    match args.format {
        Format::Text => output::print(&terminal::page(&report))?,
        Format::Json => output::print_json(&report)?,
        Format::Html => output::print(&html::page(&report))?,
        Format::Csv => {
            output::print(&if is_divided { spreadsheet::by_group(&report) } else { spreadsheet::by_month(&report) }?)?;
            report.notes.iter().chain([&report.price_basis]).for_each(|note| anstream::eprintln!("{note}"));
        }
    }
    Ok(Exit::of(&report.outcomes))
}
