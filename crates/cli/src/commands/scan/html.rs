//! A scan as an HTML page.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};
use remediator_core::prices::dollars;
use remediator_core::scope::short_name;
use remediator_core::text;
use remediator_core::time::format_time;
use remediator_core::volumes::reason::UNATTACHED_UNTAGGED;

use super::by_account;
use super::report::{Cleanup, ClusterRow, Finding, MAX_UNGROUPED, OPT_IN_ADVICE, Place, Report, Volume};
use super::scheduled;
use super::waste::Section;
use crate::page;

/// Owners beyond these share one bar.
const MAX_BARS: usize = 12;
/// The rows of a table of snapshots or gp2 volumes. A browser is slow with 100,000.
const MAX_WASTE_ROWS: usize = 1000;
/// The Okabe-Ito palette, which colour-blind readers can distinguish. The most expensive region gets the first.
const COLOURS: [&str; 8] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#999999"];

/// A label, and its cents in each region.
type Bar<'r> = (&'r str, BTreeMap<&'r str, u64>);

pub fn page(report: &Report) -> String {
    let title = match report.accounts.len() {
        0 => format!("remediator scan of {}", report.account),
        count => format!("remediator scan of {}", text::pluralize(count, "account")),
    };
    let body = html! {
        p.note { (format_time(report.scanned_at)) " · " (text::join_and_truncated(&report.regions)) " · Nothing was changed." }
        @if report.is_partial() {
            p.partial { "This scan is incomplete. Each read that failed is named under Findings." }
        }
        (totals(report))
        .charts {
            (chart(report, "Monthly cost by owner", Volume::owner, MAX_BARS))
            (chart(report, "Monthly cost by region", |volume| &volume.region, usize::MAX))
        }
        p.note { (report.price_basis) }
        (clusters(&report.clusters()))
        @if !report.accounts.is_empty() { (accounts(report)) }
        (scheduled::html(&report.scheduled))
        h2 { "Findings" }
        @if report.findings.is_empty() { p { "None." } }
        @for findings in report.groups() { (group(&findings)) }
        @if !report.volumes.is_empty() { (volumes(report)) }
        @for section in report.waste.sections() { (waste(section)) }
    };
    page::render(&title, &body)
}

fn totals(report: &Report) -> Markup {
    html! {
        .totals {
            div { b { (dollars(report.cents(|_| true))) } "a month, estimated, for " (text::pluralize(report.volumes.len(), "unattached volume")) " (" (text::format_gib(report.gib())) ")" }
            @for (cost, label) in report.sums() { div { b { (cost) } (label) } }
        }
        .totals {
            @for Section { total: (cost, what), .. } in report.waste.sections() { div { b { (cost) } (what) } }
        }
        .totals {
            @for (status, count) in report.counts() {
                div class=(status) { b { (count) } (status) }
            }
        }
    }
}

fn accounts(report: &Report) -> Markup {
    let [id, name, volumes, gib, cost, findings] = by_account::HEADER;
    html! {
        h2 { "Totals by account" }
        .scroll {
            table {
                tr { th { (id) } th { (name) } th.figure { (volumes) } th.figure { (gib) } th.figure { (cost) } th { (findings) } }
                @for [id, name, volumes, gib, cost, findings] in by_account::rows(report) {
                    tr { td { code { (id) } } td.owner { (name) } td.figure { (volumes) } td.figure { (gib) } td.figure { (cost) } td { (findings) } }
                }
            }
        }
    }
}

fn total(bar: &Bar) -> u64 {
    bar.1.values().sum()
}

fn bars(report: &Report, label: fn(&Volume) -> &str, max_bars: usize) -> Vec<Bar<'_>> {
    let mut bars: BTreeMap<_, BTreeMap<_, u64>> = BTreeMap::new();
    for volume in &report.volumes {
        *bars.entry(label(volume)).or_default().entry(volume.region.as_str()).or_default() += volume.cents.unwrap_or(0);
    }
    let mut bars: Vec<_> = bars.into_iter().collect();
    bars.sort_by_key(|bar| Reverse(total(bar)));
    if bars.len() > max_bars {
        let mut others = BTreeMap::new();
        for (region, cents) in bars.drain(max_bars - 1..).flat_map(|(_, parts)| parts) {
            *others.entry(region).or_default() += cents;
        }
        bars.push(("all other owners", others));
    }
    bars
}

/// A region has the same colour in both charts, so the second chart is the legend of the first. One bar
/// compares nothing, so such a chart is left out.
fn chart(report: &Report, title: &str, label: fn(&Volume) -> &str, max_bars: usize) -> Markup {
    let regions = bars(report, |volume| &volume.region, usize::MAX);
    let bars = bars(report, label, max_bars);
    if bars.len() < 2 {
        return html! {};
    }
    let longest = bars.iter().map(total).max().unwrap_or(0).max(1);
    let style = |region: &str, cents: u64| {
        let colour = COLOURS[regions.iter().position(|(name, _)| *name == region).unwrap_or(0) % COLOURS.len()];
        format!("width:{:.2}%;background:{colour}", cents as f64 * 100.0 / longest as f64)
    };
    html! {
        figure {
            figcaption { (title) }
            @for bar in &bars {
                span.label title=(text::escape_line(bar.0)) { (text::escape_line(bar.0)) }
                span.bar {
                    @for (region, cents) in &bar.1 {
                        i style=(style(region, *cents)) title={ (region) ": " (dollars(*cents)) } {}
                    }
                }
                span.figure { (dollars(total(bar))) }
            }
        }
    }
}

/// Many findings of one kind are a count and an example. The others are in a closed list, or in the table of volumes.
fn group(findings: &[&Finding]) -> Markup {
    let outcome = &findings[0].outcome;
    html! {
        @if findings.len() <= MAX_UNGROUPED {
            @for finding in findings { (card(finding)) }
        } @else {
            article class=(outcome.status) {
                header { b { (outcome.status) } strong { (findings.len()) " findings" } span.note { (findings[0].kind()) } }
                p.note { "For example:" }
                (card(findings[0]))
                @if outcome.reason == UNATTACHED_UNTAGGED {
                    p { "The table of unattached volumes lists them all." }
                } @else {
                    details {
                        summary { "The other " (findings.len() - 1) }
                        @for finding in &findings[1..] { (card(finding)) }
                    }
                }
            }
        }
    }
}

fn card(finding: &Finding) -> Markup {
    let Finding { outcome, place: Place { account, region }, places, .. } = finding;
    html! {
        article class=(outcome.status) {
            header {
                b { (outcome.status) }
                code title=(text::escape_line(&outcome.resource)) { (text::escape_line(short_name(&outcome.resource))) }
                span.note {
                    @if places.is_empty() { @if let Some(account) = account { (account) " · " } (region) " · " }
                    (finding.kind())
                }
            }
            p { (outcome.message) }
            @if let Some(fix) = outcome.fix_text() { pre { (fix) } }
        }
    }
}

fn clusters(rows: &[ClusterRow]) -> Markup {
    html! {
        @if !rows.is_empty() {
            h2 { "Unattached Kubernetes volumes by cluster" }
            .scroll {
                table {
                    tr {
                        @if rows.iter().any(|row| row.account.is_some()) { th { "Account" } }
                        th { "Region" } th { "Cluster" } th { "State" } th.figure { "Volumes" } th.figure { "Per month" }
                    }
                    @for row in rows {
                        tr {
                            @if let Some(account) = row.account { td { (account) } }
                            td { (row.region) }
                            td.owner { (text::escape_line(row.cluster)) }
                            td { (row.state) }
                            td.figure { (row.count) }
                            td.figure { (dollars(row.cents)) }
                        }
                    }
                }
            }
        }
    }
}

fn volumes(report: &Report) -> Markup {
    html! {
        h2 { "Unattached volumes" }
        @if report.volumes.iter().any(|volume| volume.cleanup == Cleanup::NeedsTag) {
            p { @for (index, part) in OPT_IN_ADVICE.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
        }
        .long {
            table {
                tr {
                    th { "Volume" } th { "Name" } th { "Zone" } th { "Owner" } th { "Type" } th.figure { "GiB" }
                    th.figure { "Age" } th { "Last use" } th.figure { "Per month" } th { "Cleanup" } th { "Tags" }
                }
                @for volume in &report.volumes {
                    tr {
                        td { code { (volume.id) } }
                        td.text { (text::escape_line(&volume.label())) }
                        td { @if let Some(account) = &volume.account { (account) br; } (volume.zone) }
                        td.text {
                            (text::escape_line(volume.owner()))
                            @if let Some(arn) = &volume.usage.creator { br; span.note title=(text::escape_line(arn)) { "created by " (text::escape_line(volume.creator())) } }
                        }
                        td { (volume.volume_type) }
                        td.figure { (volume.gib) }
                        td.figure { (volume.age(report.scanned_at)) }
                        td { (volume.last_use()) @if let Some(id) = &volume.usage.last_instance { br; code.note { (id) } } }
                        td.figure { (volume.cost()) }
                        td { (volume.cleanup.label()) }
                        td.text.note { (text::escape_line(&volume.other_tags())) }
                    }
                }
            }
        }
    }
}

fn waste(Section { title, advice, header, count, rows, .. }: Section<'_>) -> Markup {
    let [id, place, detail, gib, cost, name] = header;
    html! {
        h2 { (title) }
        p { (advice) }
        .long {
            table {
                tr { th { (id) } th { (name) } th { (place) } th { (detail) } th.figure { (gib) } th.figure { (cost) } }
                @for [id, place, detail, gib, cost, name] in rows.take(MAX_WASTE_ROWS) {
                    tr { td { code { (id) } } td.text { (name) } td { (place) } td { (detail) } td.figure { (gib) } td.figure { (cost) } }
                }
            }
        }
        @if count > MAX_WASTE_ROWS { p.note { "And " (count - MAX_WASTE_ROWS) " more. " code { "--format json" } " lists them all." } }
    }
}
