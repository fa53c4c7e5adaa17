//! A scan as text. Fixes are not in the tables, so that their commands can be copied.

use comfy_table::{Cell, Color, Table};
use remediator_core::kubernetes::classify::State;
use remediator_core::prices::dollars;
use remediator_core::reason::Status;
use remediator_core::scope::short_name;
use remediator_core::text;

use super::by_account;
use super::report::{Cleanup, ClusterRow, Finding, MAX_ROWS, MAX_UNGROUPED, OPT_IN_ADVICE, Place, Report, Volume};
use super::scheduled;
use super::waste::Section;
use crate::output::{self, BOLD, DIM, ERROR};
use crate::tables::{number, table};

/// The limits of the text without `--all`.
const MAX_LINES: usize = 95;
const MAX_CELL_BYTES: usize = 36;
const MAX_NAME_BYTES: usize = 60;

pub fn page(report: &Report, shows_all: bool) -> String {
    let mut tables = Vec::new();
    let mut add = |title: &str, header: &[&str], rows: Vec<Vec<Cell>>| {
        let shown = if shows_all { rows.len() } else { rows.len().min(MAX_ROWS) };
        let (mut table, hidden): (Table, _) = (table(header), rows.len() - shown);
        table.add_rows(rows.into_iter().take(shown));
        let more =
            if hidden > 0 { format!("{DIM} and {hidden} more; --all lists them{DIM:#}\n") } else { String::new() };
        if shown > 0 {
            tables.push(format!("{BOLD}{title}{BOLD:#}\n{}\n{more}", table.trim_fmt()));
        }
    };
    let mut header = vec!["Volume", "Name", "Zone", "Owner", "Type", "GiB", "Age", "Last use", "Per month", "Cleanup"];
    let account_column = (!report.accounts.is_empty()).then_some("Account");
    header.splice(2..2, account_column);
    // These make the table too wide for a terminal.
    header.extend(["Last instance", "Creator"].into_iter().filter(|_| shows_all).chain(["Tags"]));
    add("Unattached volumes", &header, report.volumes.iter().map(|it| volume_row(report, it, shows_all)).collect());
    let header: Vec<_> =
        account_column.into_iter().chain(["Region", "Cluster", "State", "Volumes", "Per month"]).collect();
    add("Unattached Kubernetes volumes by cluster", &header, report.clusters().iter().map(cluster_row).collect());
    let rows = report.scheduled.iter().map(|group| group.cells().map(Cell::new).into());
    add(scheduled::TITLE, &scheduled::HEADER, rows.collect());
    add("Totals by account", &by_account::HEADER, by_account::rows(report).into_iter().map(account_row).collect());
    if report.accounts.is_empty() && report.regions.len() > 1 {
        add("Totals by region", &["Region", "Findings"], region_rows(report));
    }

    let summary = summary(report);
    let used: usize = tables.iter().chain([&summary]).map(|part| height(part)).sum();
    let findings = match shows_all {
        true => report.groups().iter().flatten().map(|finding| render(report, finding)).collect(),
        false => grouped(report, MAX_LINES.saturating_sub(used)),
    };
    let waste = report.waste.sections().filter(|_| shows_all).map(waste_list);
    Vec::from_iter([summary].into_iter().chain(findings).chain(tables).chain(waste)).join("\n")
}

/// Plain lines, because a table of 100,000 snapshots would need many times their memory.
fn waste_list(Section { title, header, rows, .. }: Section<'_>) -> String {
    let line = |[id, place, detail, gib, cost, name]: [String; 6]| {
        format!(" {id:<22}  {place:<27}  {detail:<30}  {gib:>5}  {cost:>17}  {name}").trim_end().to_owned()
    };
    let mut list = format!("{BOLD}{title}{BOLD:#}\n{DIM}{}{DIM:#}\n", line(header.map(str::to_owned)));
    list.extend(rows.map(|row| line(row) + "\n"));
    list
}

/// The lines that a part takes, with the empty line after it.
fn height(part: &str) -> usize {
    part.lines().count() + 1
}

fn summary(report: &Report) -> String {
    let accounts = match report.accounts.len() {
        0 => format!("account {}", text::escape_line(&report.account)),
        count => text::pluralize(count, "account"),
    };
    let scanned = format!("{} of {accounts}", text::pluralize(report.regions.len(), "region"));
    let tally = Status::tally(report.findings.iter().map(|finding| finding.outcome.status));
    let mut summary = match report.findings.is_empty() {
        true => format!("No findings in {scanned}. Nothing was changed.\n"),
        false => format!("{BOLD}Findings in {scanned}:{BOLD:#} {tally}. Nothing was changed.\n"),
    };
    if report.is_partial() {
        summary += &format!("{ERROR}This scan is incomplete:{ERROR:#} the reads that failed are named below.\n");
    }
    if !report.volumes.is_empty() {
        let count = text::pluralize(report.volumes.len(), "unattached volume");
        let (size, cost) = (text::format_gib(report.gib()), dollars(report.cents(|_| true)));
        let sums = report.sums().map(|(cost, label)| format!("{cost} {label}")).join(", ");
        summary += &format!("{count}, {size}, about {BOLD}{cost}{BOLD:#} a month: {sums}.\n");
    }
    let mut has_costs = !report.volumes.is_empty();
    for Section { total: (cost, what), advice, count, rows, .. } in report.waste.sections() {
        let ids = Vec::from_iter(rows.take(MAX_UNGROUPED).map(|[id, ..]| id)).join(", ");
        let more = if count > MAX_UNGROUPED { ", … (see --all)" } else { "" };
        summary += &format!("{BOLD}{cost}{BOLD:#} {what}: {ids}{more}\n  {DIM}{advice}{DIM:#}\n");
        has_costs = true;
    }
    if has_costs {
        summary += &format!("{DIM}{}{DIM:#}\n", report.price_basis);
    }
    if report.volumes.iter().filter(|volume| volume.cleanup == Cleanup::NeedsTag).count() > MAX_UNGROUPED {
        summary += &format!("{OPT_IN_ADVICE}\n");
    }
    summary
}

/// Each kind of finding in the longest form that leaves a line for every later kind.
fn grouped(report: &Report, mut lines_left: usize) -> Vec<String> {
    const SHORT_FORM_LINES: usize = 2;
    let (groups, mut parts) = (report.groups(), Vec::new());
    for (index, group) in groups.iter().enumerate() {
        let later = groups.len() - index - 1;
        if later > 0 && lines_left < 2 * SHORT_FORM_LINES {
            parts.push(format!("There are {} more kinds of finding; --all lists them.\n", later + 1));
            break;
        }
        let short = group_line(group);
        let example = format!("{short}{DIM}For example:{DIM:#}\n{}", render(report, group[0]));
        let full = (group.len() <= MAX_UNGROUPED)
            .then(|| group.iter().map(|finding| render(report, finding)).collect::<Vec<_>>().join("\n"));
        // The cause of a failure matters more than the later kinds.
        let reserved = if group[0].outcome.status == Status::Failed { later.min(1) } else { later };
        let fits = |part: &String| height(part) + reserved * SHORT_FORM_LINES <= lines_left;
        let part = full.into_iter().chain([example]).find(fits).unwrap_or(short);
        lines_left = lines_left.saturating_sub(height(&part));
        parts.push(part);
    }
    parts
}

fn group_line(group: &[&Finding]) -> String {
    let (status, reason) = (group[0].outcome.status, group[0].kind());
    let names =
        group.iter().take(MAX_UNGROUPED).map(|finding| text::escape_line(short_name(&finding.outcome.resource)));
    let more = if group.len() > MAX_UNGROUPED { ", …" } else { "" };
    let (colour, count, names) =
        (output::style(status), text::pluralize(group.len(), "finding"), names.collect::<Vec<_>>().join(", "));
    format!(
        "{colour}{status}{colour:#} {BOLD}{count}{BOLD:#} {DIM}({reason}){DIM:#}: {names}{more} {DIM}(see --all){DIM:#}\n"
    )
}

/// An outcome with its place, if the scan has more than one.
fn render(report: &Report, finding: &Finding) -> String {
    let rendered = output::render(&finding.outcome);
    let Place { account, region } = &finding.place;
    let place = match report.accounts.iter().find(|it| Some(&it.id) == account.as_ref()) {
        // The message names the places.
        _ if !finding.places.is_empty() => return rendered,
        Some(account) => format!("account {account}, {region}"),
        None if report.regions.len() > 1 => region.clone(),
        None => return rendered,
    };
    rendered.replacen('\n', &format!(" {DIM}in {}{DIM:#}\n", text::escape_line(&place)), 1)
}

fn volume_row(report: &Report, volume: &Volume, shows_all: bool) -> Vec<Cell> {
    let cut = |value: &str, limit| {
        Cell::new(text::truncate(&text::escape_line(value), if shows_all { usize::MAX } else { limit }))
    };
    let cell = |value: &str| cut(value, MAX_CELL_BYTES);
    let colour = match volume.cleanup {
        Cleanup::Allowed => Color::DarkGreen,
        Cleanup::NeedsTag => Color::DarkYellow,
        Cleanup::Never => Color::Reset,
    };
    let mut row = vec![cell(&volume.id), cut(&volume.label(), MAX_NAME_BYTES)];
    row.extend(volume.account.as_deref().map(cell));
    row.extend([cell(&volume.zone), cell(volume.owner()), cell(&volume.volume_type), number(volume.gib)]);
    row.extend([number(volume.age(report.scanned_at)), cell(&volume.last_use()), number(volume.cost())]);
    row.push(Cell::new(volume.cleanup.label()).fg(colour));
    if shows_all {
        row.extend([cell(volume.usage.last_instance.as_deref().unwrap_or_default()), cell(volume.creator())]);
    }
    row.push(cell(&volume.other_tags()));
    row
}

fn cluster_row(row: &ClusterRow<'_>) -> Vec<Cell> {
    let is_unused = matches!(row.state, State::ClusterGone | State::Unreferenced);
    let cells = [
        Cell::new(row.region),
        Cell::new(text::escape_line(row.cluster)),
        Cell::new(row.state).fg(if is_unused { Color::DarkYellow } else { Color::Reset }),
        number(row.count),
        number(dollars(row.cents)),
    ];
    row.account.map(Cell::new).into_iter().chain(cells).collect()
}

fn account_row([id, name, volumes, gib, cost, findings]: [String; 6]) -> Vec<Cell> {
    vec![Cell::new(id), Cell::new(name), number(volumes), number(gib), number(cost), Cell::new(findings)]
}

fn region_rows(report: &Report) -> Vec<Vec<Cell>> {
    let row = |region: &String| {
        let here = report.findings.iter().filter(|it| it.all_places().iter().any(|place| place.region == *region));
        let statuses: Vec<_> = here.map(|it| it.outcome.status).collect();
        (!statuses.is_empty()).then(|| vec![Cell::new(text::escape_line(region)), Cell::new(Status::tally(statuses))])
    };
    let mut regions = Vec::from_iter(&report.regions);
    // A table that is cut short must show the regions that could be read.
    regions.sort_by_cached_key(|region| {
        report.findings.iter().all(|it| it.place.region != **region || it.outcome.status == Status::Failed)
    });
    regions.into_iter().filter_map(row).collect()
}
