//! The savings as CSV: one row for each month, or with `--by` one for each account or value of the tag.

use remediator_core::savings::{Forecast, Totals};

use super::report::Report;
use crate::tables;

const HEADER: [&str; 16] = [
    "month",
    "volumes_deleted",
    "gib",
    "estimated_monthly_usd",
    "snapshots_max_usd",
    "node_hours_asleep",
    "estimated_on_demand_usd",
    "unpriced_node_hours",
    "recycle_bin_usd",
    "saved_usd",
    "cost_usd",
    "net_usd",
    "running_net_usd",
    "forecast_monthly_usd",
    "key",
    "name",
];

pub fn by_month(report: &Report) -> anyhow::Result<String> {
    let forecast = |totals: &Totals| report.forecast.as_ref().filter(|_| totals.month == report.totals.month);
    tables::csv(HEADER, report.months.iter().map(|totals| row(totals, forecast(totals), [None, None])))
}

pub fn by_group(report: &Report) -> anyhow::Result<String> {
    let rows = report.groups.iter().map(|it| row(&it.totals, it.forecast.as_ref(), [it.key.clone(), it.name.clone()]));
    tables::csv(HEADER, rows)
}

fn row(totals: &Totals, forecast: Option<&Forecast>, [key, name]: [Option<String>; 2]) -> [String; 16] {
    let Totals { month, total, running_total, volumes, snapshots, recycle_bin, nodes, .. } = totals;
    let usd = |amount: f64| format!("{amount:.2}");
    [
        month.to_string(),
        volumes.deleted.to_string(),
        volumes.gib.to_string(),
        usd(volumes.monthly_usd),
        usd(snapshots.max_usd),
        nodes.hours_asleep.to_string(),
        usd(nodes.on_demand_usd),
        nodes.unpriced_hours.to_string(),
        usd(recycle_bin.usd),
        usd(total.saved_usd),
        usd(total.cost_usd),
        usd(total.net_usd),
        usd(running_total.net_usd),
        forecast.map(|it| usd(it.monthly_usd)).unwrap_or_default(),
        key.unwrap_or_default(),
        name.unwrap_or_default(),
    ]
}
