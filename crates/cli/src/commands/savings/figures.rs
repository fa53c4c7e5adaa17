//! The amounts and the tables that the text and the HTML page share.

use remediator_core::prices::{dollars, to_cents};
use remediator_core::savings::{Forecast, Totals};
use remediator_core::text::{format_gib, pluralize};

use super::report::Report;

/// An amount of money. A cost is negative, and each format also gives it another colour.
#[derive(Clone, Default)]
pub struct Figure {
    pub text: String,
    pub is_cost: bool,
}

impl Figure {
    pub fn of(usd: f64) -> Self {
        let is_cost = usd < 0.0;
        Self { text: format!("{}{}", if is_cost { "-" } else { "" }, dollars(to_cents(usd.abs()))), is_cost }
    }

    fn plain(text: String) -> Self {
        Self { text, is_cost: false }
    }
}

/// A table with a label for each row.
pub struct Breakdown {
    pub title: String,
    pub header: Vec<&'static str>,
    pub rows: Vec<(String, Vec<Figure>)>,
}

const HEADER: [&str; 7] = ["Net", "Running total", "Volumes", "Nodes", "Snapshots", "Recycle Bin", "New deletions"];

impl Report {
    /// What the report leads with: each amount, and the rest of its sentence.
    pub fn headlines(&self) -> Vec<(Figure, String)> {
        let Totals { month, total, running_total, .. } = &self.totals;
        let forecast = self.forecast.as_ref().map(|Forecast { monthly_usd, volumes, node_hours, .. }| {
            let parts = format!("{} and {node_hours} node-hours", pluralize(*volumes, "volume"));
            (Figure::of(*monthly_usd), format!("a month is the forecast for enforce mode: {parts}"))
        });
        let net = (Figure::of(total.net_usd), format!("is the net saving in {month}"));
        let running = (Figure::of(running_total.net_usd), format!("is the running total since {}", self.since));
        [net, running].into_iter().chain(forecast).collect()
    }

    /// The two savings and the two costs of the month.
    pub fn parts(&self) -> [(Figure, String); 4] {
        let Totals { all_volumes, snapshots, recycle_bin, nodes, .. } = &self.totals;
        let (all, monthly) = (&all_volumes.volumes, Figure::of(all_volumes.volumes.monthly_usd).text);
        let deleted =
            format!("{} ({}, {monthly} a month)", pluralize(all.deleted, "deleted volume"), format_gib(all.gib));
        [
            (Figure::of(all_volumes.saved_usd), format!("saved by {deleted}")),
            (node_price(&self.totals), format!("saved by {} node-hours asleep", nodes.hours_asleep)),
            (Figure::of(-snapshots.max_usd), format!("paid for {}, at most", pluralize(snapshots.count, "snapshot"))),
            (
                Figure::of(-recycle_bin.usd),
                format!("paid for {} in Recycle Bin", pluralize(recycle_bin.count, "volume")),
            ),
        ]
    }

    /// `None` for a single month, whose row would repeat the figures above it.
    pub fn by_month(&self) -> Option<Breakdown> {
        let rows = self.months.iter().map(|totals| (totals.month.to_string(), row(totals))).collect();
        (self.months.len() > 1).then(|| Breakdown { title: "Month".to_owned(), header: HEADER.to_vec(), rows })
    }

    pub fn by_group(&self) -> Option<Breakdown> {
        let header = HEADER.into_iter().chain(self.forecast.as_ref().map(|_| "Forecast")).collect();
        let rows = self.groups.iter().map(|part| {
            let forecast = part.forecast.as_ref().map(|it| Figure::of(it.monthly_usd));
            (part.label(), row(&part.totals).into_iter().chain(forecast).collect())
        });
        Some(Breakdown { title: self.group_title()?, header, rows: rows.collect() })
    }
}

/// Hours with no price must not look as if they were free.
fn node_price(Totals { nodes, .. }: &Totals) -> Figure {
    match (nodes.unpriced_hours > 0.0, nodes.on_demand_usd > 0.0) {
        (false, _) => Figure::of(nodes.on_demand_usd),
        (true, true) => Figure::plain(format!("over {}", Figure::of(nodes.on_demand_usd).text)),
        (true, false) => Figure::plain("unknown".to_owned()),
    }
}

/// The cells under [`HEADER`].
fn row(totals: &Totals) -> Vec<Figure> {
    let Totals { total, running_total, volumes, all_volumes, snapshots, recycle_bin, .. } = totals;
    vec![
        Figure::of(total.net_usd),
        Figure::of(running_total.net_usd),
        Figure::of(all_volumes.saved_usd),
        node_price(totals),
        Figure::of(-snapshots.max_usd),
        Figure::of(-recycle_bin.usd),
        Figure::plain(match volumes.deleted {
            0 => "0".to_owned(),
            count => format!("{count} ({} a month)", Figure::of(volumes.monthly_usd).text),
        }),
    ]
}
