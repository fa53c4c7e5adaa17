//! `remediator scan --org`: the same scan in many accounts.

use std::collections::BTreeSet;

use anyhow::{Context as _, ensure};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use remediator_aws::RoleSession;
use remediator_core::organization::account::{Account, Selection, parse_account_id, parse_role_name, parse_unit_id};
use remediator_core::organization::messages;
use remediator_core::outcome::Outcome;
use remediator_core::scope::{Job, Scope};
use remediator_engine::Error;

use super::region::{self, Options, RegionScan};
use super::report::{Finding, Place, Report};
use super::scheduled::Scheduled;
use super::waste::RegionWaste;
use crate::account::Session;
use crate::members::ExternalIdArg;
use crate::output::Progress;

/// Each account scans all its regions at once.
const CONCURRENT_ACCOUNTS: usize = 8;
/// Every outcome has a job. Those about a whole account use this one.
const JOB: Job = Job::Volumes;

#[derive(clap::Args)]
#[command(next_help_heading = "Organization")]
#[group(skip)]
pub struct OrganizationArgs {
    /// Every active account of your AWS Organization
    #[arg(long, requires = "role")]
    org: bool,
    /// The role to assume in each account but your own
    #[arg(long, value_name = "NAME", value_parser = parse_role_name, conflicts_with = "persistent_volumes")]
    role: Option<String>,
    /// Only this account; give it once for each. It needs no access to Organizations
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = parse_account_id, requires = "role")]
    account: Vec<String>,
    /// Only the accounts under this organizational unit; give it once for each
    #[arg(long, value_name = "ID", value_delimiter = ',', value_parser = parse_unit_id, requires = "role")]
    ou: Vec<String>,
    #[command(flatten)]
    external_id: ExternalIdArg,
}

/// The accounts to scan, and the role to assume in them.
pub struct Targets<'a> {
    selection: Selection,
    role: String,
    external_id: ExternalIdArg,
    options: &'a Options<'a>,
    excluded_regions: &'a [String],
}

impl OrganizationArgs {
    /// `None` for a scan of the caller's account alone.
    pub fn targets<'a>(
        &self,
        options: &'a Options<'a>,
        excluded_regions: &'a [String],
    ) -> anyhow::Result<Option<Targets<'a>>> {
        let Some(role) = self.role.clone() else { return Ok(None) };
        let (accounts, units) = (self.account.iter().cloned().collect(), self.ou.iter().cloned().collect());
        let selection = Selection { accounts, units, ..Selection::default() };
        ensure!(self.org || !selection.is_whole_organization(), "--role needs --org, --account or --ou");
        Ok(Some(Targets { selection, role, external_id: self.external_id.clone(), options, excluded_regions }))
    }
}

/// Scans `regions` in each account, or with `None` the regions that each has enabled.
pub async fn survey(
    session: &Session,
    targets: &Targets<'_>,
    regions: Option<&BTreeSet<String>>,
    report: &mut Report,
) -> anyhow::Result<()> {
    let accounts = session.aws.accounts(&targets.selection).await.context(
        "the accounts cannot be listed; use the management account or a delegated administrator, or pass --account",
    )?;
    ensure!(!accounts.is_empty(), "no active account is under the given --ou");

    let progress = Progress::bar("Scanning accounts", accounts.len());
    let scan = async |mut account: Account| {
        if account.name.is_none() {
            // The name is only a label, and `--account` must work without access to Organizations.
            account.name = session.aws.account_name(&account.id).await.unwrap_or_default();
        }
        (scan_account(session, &account.id, targets, regions).await, account)
    };
    let mut scans = stream::iter(accounts).map(scan).buffer_unordered(CONCURRENT_ACCOUNTS);
    let mut scanned_regions = BTreeSet::new();
    while let Some((found, account)) = scans.next().await {
        for scan in found {
            add(report, session, &account.id, &scan.region, scan.outcomes.into_iter().chain(scan.no_table));
            report.volumes.extend(scan.volumes.into_iter().map(|volume| volume.in_account(&account.id)));
            let in_account = |row| Scheduled { account: Some(account.id.clone()), ..row };
            report.scheduled.extend(scan.scheduled.into_iter().map(in_account));
            report.waste.0.push(RegionWaste { account: Some(account.id.clone()), ..scan.waste });
            scanned_regions.insert(scan.region);
        }
        report.accounts.push(account);
        progress.advance();
    }
    report.regions.extend(scanned_regions);
    Ok(())
}

fn add(report: &mut Report, session: &Session, account: &str, region: &str, outcomes: impl Iterator<Item = Outcome>) {
    let member = scope_of(session, account, region);
    for outcome in outcomes {
        let outcome = outcome.for_member(&member, &session.scope);
        report
            .findings
            .push(Finding::new(outcome, Place { account: Some(account.to_owned()), region: region.to_owned() }));
    }
}

async fn scan_account(
    session: &Session,
    id: &str,
    targets: &Targets<'_>,
    regions: Option<&BTreeSet<String>>,
) -> Vec<RegionScan> {
    let role = &targets.role;
    let member = scope_of(session, id, &session.scope.region);
    let failed = |outcome| {
        let region = regions.and_then(BTreeSet::first).unwrap_or(&member.region);
        vec![RegionScan::of_outcome(region, outcome)]
    };
    let mut assumed = None;
    if id != session.scope.account {
        match session.assume_role(&member, role, &targets.external_id).await {
            Ok(credentials) => assumed = Some(credentials),
            Err(error) => return failed(messages::unreachable(JOB, &member, role, &error.cause())),
        }
    }
    let listed = match regions {
        Some(regions) => regions.iter().cloned().collect(),
        None => match session.aws.in_member(&member, assumed.as_ref()).regions().await {
            Ok(enabled) => enabled,
            Err(error) => return failed(Error::from(error).outcome(JOB, &member.account_arn())),
        },
    };
    let scan = |region: &String| {
        scan_region(session, targets, scope_of(session, id, region), assumed.as_ref(), regions.is_none())
    };
    join_all(listed.iter().filter(|region| !targets.excluded_regions.contains(region)).map(scan)).await
}

async fn scan_region(
    session: &Session,
    targets: &Targets<'_>,
    scope: Scope,
    assumed: Option<&RoleSession>,
    is_enabled: bool,
) -> RegionScan {
    let aws = session.aws.in_member(&scope, assumed);
    // If this check fails, the scan's own reads report the cause.
    if !is_enabled && aws.is_region_enabled().await == Ok(false) {
        return RegionScan::of_outcome(&scope.region, messages::region_not_enabled(JOB, &scope));
    }
    region::scan(session.in_scope(aws, scope), targets.options, Vec::new()).await
}

fn scope_of(session: &Session, account: &str, region: &str) -> Scope {
    Scope { partition: session.scope.partition.clone(), account: account.to_owned(), region: region.to_owned() }
}
