//! The savings, in the form that every output format uses.

use remediator_core::outcome::Outcome;
use remediator_core::prices::{self, dollars, to_cents};
use remediator_core::savings::{Month, Totals};
use remediator_core::text;
use serde::Serialize;

use super::read::History;

const MONTHS_SHOWN: i32 = 12;

pub const HEADER: [&str; 7] = [
    "Volumes deleted",
    "GiB",
    "Their monthly cost",
    "Snapshots, at most",
    "Recycle Bin",
    "Node-hours asleep",
    "On-Demand price",
];
pub const CSV_HEADER: [&str; 9] = [
    "month",
    "volumes_deleted",
    "gib",
    "estimated_monthly_usd",
    "snapshots_max_usd",
    "node_hours_asleep",
    "estimated_on_demand_usd",
    "unpriced_node_hours",
    "recycle_bin_usd",
];

#[derive(Serialize)]
pub struct AccountTotals {
    pub account: String,
    #[serde(flatten)]
    pub totals: Totals,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub totals: Totals,
    /// The year that ends with this month, oldest first, from the first month that has a figure.
    pub months: Vec<Totals>,
    /// This month, for each account that has a history.
    pub accounts: Vec<AccountTotals>,
    pub price_basis: String,
    /// What the figures leave out.
    pub notes: Vec<String>,
    /// The history entries that cannot be read.
    pub outcomes: Vec<Outcome>,
}

impl Report {
    pub fn new(month: Month, History { by_account, prices, unreadable, unpriced_cause }: History) -> Self {
        let deletions: Vec<_> = by_account.values().flat_map(|(deletions, _)| deletions.clone()).collect();
        let sleeps: Vec<_> = by_account.values().flat_map(|(_, sleeps)| sleeps.clone()).collect();
        let totals = Totals::new(month, &deletions, &sleeps);
        let year = (1 - MONTHS_SHOWN..=0).map(|offset| Totals::new(month.plus(offset), &deletions, &sleeps));
        let months: Vec<_> =
            year.skip_while(|it| it.month != month && *it == Totals::new(it.month, &[], &[])).collect();
        let accounts = by_account.into_iter().map(|(account, (deletions, sleeps))| AccountTotals {
            account,
            totals: Totals::new(month, &deletions, &sleeps),
        });

        let (Totals { volumes, snapshots, nodes, .. }, cause) = (&totals, unpriced_cause.unwrap_or_default());
        let left_out = |count: usize, noun: &str, why: &str| {
            (count > 0).then(|| format!("Left out, because {why}: {}.", text::pluralize(count, noun)))
        };
        let notes = [
            left_out(volumes.unpriced, "volume", "the type has no price"),
            left_out(snapshots.unpriced, "snapshot", "the region has no price"),
            left_out(nodes.sleeps_without_end, "sleep", "something else started or deleted the group"),
            left_out(unreadable.len(), "history record", "of an error in the table (see --format json)"),
            (nodes.unpriced_hours > 0.0)
                .then(|| format!("{} node-hours have no price: {}", nodes.unpriced_hours, text::escape_line(&cause))),
        ];
        let (notes, price_basis) = (notes.into_iter().flatten().collect(), prices::basis(&prices));
        Self { totals, months, accounts: accounts.collect(), price_basis, notes, outcomes: unreadable }
    }

    /// The amounts, each with the rest of its sentence.
    pub fn headlines(&self) -> [(String, String); 4] {
        let Totals { volumes, snapshots, recycle_bin, nodes, .. } = &self.totals;
        let (deleted, size) = (text::pluralize(volumes.deleted, "deleted volume"), text::format_gib(volumes.gib));
        let (count, monthly) = (text::pluralize(snapshots.count, "snapshot"), usd(snapshots.max_monthly_usd));
        [
            (usd(volumes.monthly_usd), format!("a month is no longer paid for {deleted} ({size})")),
            (
                usd(snapshots.max_usd),
                format!("at most was paid in this month for {count} ({monthly} for a whole month)"),
            ),
            (
                usd(recycle_bin.usd),
                format!("was paid in this month for {} in Recycle Bin", text::pluralize(recycle_bin.count, "volume")),
            ),
            (node_price(&self.totals), format!("is the On-Demand price of {} node-hours asleep", nodes.hours_asleep)),
        ]
    }
}

pub fn usd(amount: f64) -> String {
    dollars(to_cents(amount))
}

/// Hours with no price must not look as if they were free.
fn node_price(Totals { nodes, .. }: &Totals) -> String {
    match (nodes.unpriced_hours > 0.0, nodes.on_demand_usd > 0.0) {
        (false, _) => usd(nodes.on_demand_usd),
        (true, true) => format!("over {}", usd(nodes.on_demand_usd)),
        (true, false) => "unknown".to_owned(),
    }
}

/// The cells under [`HEADER`].
pub fn row(totals: &Totals) -> [String; 7] {
    let Totals { volumes, snapshots, recycle_bin, nodes, .. } = totals;
    let (deleted, gib, hours) = (volumes.deleted.to_string(), volumes.gib.to_string(), nodes.hours_asleep.to_string());
    [deleted, gib, usd(volumes.monthly_usd), usd(snapshots.max_usd), usd(recycle_bin.usd), hours, node_price(totals)]
}

pub fn csv_row(Totals { month, volumes, snapshots, recycle_bin, nodes }: &Totals) -> [String; 9] {
    [
        month.to_string(),
        volumes.deleted.to_string(),
        volumes.gib.to_string(),
        format!("{:.2}", volumes.monthly_usd),
        format!("{:.2}", snapshots.max_usd),
        nodes.hours_asleep.to_string(),
        format!("{:.2}", nodes.on_demand_usd),
        nodes.unpriced_hours.to_string(),
        format!("{:.2}", recycle_bin.usd),
    ]
}
