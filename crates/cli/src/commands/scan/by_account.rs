//! The totals of each account, for the text and the HTML of `scan --org`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use remediator_core::organization::account::Account;
use remediator_core::organization::reason::ACCOUNT_UNREACHABLE;
use remediator_core::prices::dollars;
use remediator_core::reason::Status;
use remediator_core::text;

use super::report::{MAX_ROWS, Report};

pub const HEADER: [&str; 6] = ["Account", "Name", "Unattached", "GiB", "Per month", "Findings"];

#[derive(Default)]
struct Totals {
    statuses: Vec<Status>,
    is_unreachable: bool,
    volumes: usize,
    gib: u64,
    cents: u64,
}

/// One row under [`HEADER`] for each account. If the text cannot show them all, the most expensive are first.
pub fn rows(report: &Report) -> Vec<[String; 6]> {
    let mut totals: BTreeMap<Option<&str>, Totals> = BTreeMap::new();
    for finding in &report.findings {
        for id in BTreeSet::from_iter(finding.all_places().iter().map(|place| place.account.as_deref())) {
            let account = totals.entry(id).or_default();
            account.statuses.push(finding.outcome.status);
            account.is_unreachable |= finding.outcome.reason == ACCOUNT_UNREACHABLE;
        }
    }
    for volume in &report.volumes {
        let account = totals.entry(volume.account.as_deref()).or_default();
        account.volumes += 1;
        account.gib += u64::from(volume.gib);
        account.cents += volume.cents.unwrap_or(0);
    }
    let mut rows: Vec<_> =
        report.accounts.iter().map(|it| (it, totals.remove(&Some(it.id.as_str())).unwrap_or_default())).collect();
    if rows.len() > MAX_ROWS {
        rows.sort_by_key(|(_, totals)| Reverse(totals.cents));
    }
    rows.into_iter().map(|(account, totals)| row(account, totals)).collect()
}

fn row(account: &Account, totals: Totals) -> [String; 6] {
    // After a failed read the figures are only a lower limit, so zero must not look like a clean result.
    let is_unknown = totals.volumes == 0 && totals.statuses.contains(&Status::Failed);
    let figure = |figure: String| if is_unknown { "?".to_owned() } else { figure };
    let findings = match &totals.statuses[..] {
        _ if totals.is_unreachable => "cannot be reached".to_owned(),
        [] => "none".to_owned(),
        statuses => Status::tally(statuses.iter().copied()),
    };
    [
        account.id.clone(),
        text::escape_line(account.name.as_deref().unwrap_or_default()).into_owned(),
        figure(totals.volumes.to_string()),
        figure(totals.gib.to_string()),
        figure(dollars(totals.cents)),
        findings,
    ]
}
