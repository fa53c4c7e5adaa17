//! The savings as an HTML page.

use maud::{Markup, html};
use remediator_core::savings::Amounts;

use super::figures::{Breakdown, Figure};
use super::report::Report;
use crate::page;

/// The table below a chart has the rest.
const MAX_CHART_ROWS: usize = 12;

pub fn page(report: &Report) -> String {
    let groups = report.groups.iter().map(|part| (part.label(), part.totals.total));
    let months = report.months.iter().map(|totals| (totals.month.to_string(), totals.total));
    let body = html! {
        .totals {
            @for (Figure { text, is_cost }, rest) in report.headlines() { div { b.cost[is_cost] { (text) } (rest) } }
        }
        table.parts {
            @for (Figure { text, is_cost }, rest) in report.parts() {
                tr { td.figure.cost[is_cost] { (text) } td { (rest) } }
            }
        }
        @for note in &report.notes { p { (note) } }
        @if let Some(table) = report.by_group() { (section(table, groups.take(MAX_CHART_ROWS).collect())) }
        @if let Some(table) = report.by_month() { (section(table, months.collect())) }
        p.note { (report.price_basis) }
    };
    page::render(&format!("Estimated savings in {}", report.totals.month), &body)
}

fn section(Breakdown { title, header, rows }: Breakdown, amounts: Vec<(String, Amounts)>) -> Markup {
    html! {
        h2 { "By " (if ["Month", "Account"].contains(&title.as_str()) { title.to_lowercase() } else { title.clone() }) }
        (chart(&amounts))
        .scroll {
            table {
                tr { th { (title) } @for name in header { th.figure { (name) } } }
                @for (label, figures) in rows {
                    tr { td.owner { (label) } @for it in figures { td.figure.cost[it.is_cost] { (it.text) } } }
                }
            }
        }
    }
}

/// A bar for the saving and one for the cost of each row. One row has nothing to be compared with, so it gets no chart.
fn chart(rows: &[(String, Amounts)]) -> Markup {
    let sizes = || rows.iter().map(|(_, it)| it.saved_usd.max(it.cost_usd));
    let longest = sizes().fold(0.0, f64::max);
    html! {
        @if sizes().filter(|size| *size > 0.0).count() > 1 {
            figure.savings {
                figcaption { span.key.saved {} "Saved" span.key.paid {} "Paid" }
                @for (label, amounts) in rows {
                    @let net = Figure::of(amounts.net_usd);
                    span.label title=(label) { (label) }
                    span {
                        @for (class, usd) in [("saved", amounts.saved_usd), ("paid", amounts.cost_usd)] {
                            span.bar {
                                @if usd > 0.0 { i class=(class) style=(format!("width:{:.2}%", usd * 100.0 / longest)) {} }
                            }
                        }
                    }
                    span.figure.cost[net.is_cost] { (net.text) " net" }
                }
            }
        }
    }
}
