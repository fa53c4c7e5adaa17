//! The savings as text.

use anstyle::{AnsiColor, Style};
use comfy_table::{Cell, Color};

use super::figures::{Breakdown, Figure};
use super::report::Report;
use crate::output::{BOLD, DIM};
use crate::tables::{number, table};

pub fn page(report: &Report) -> String {
    let (headlines, parts) = (report.headlines(), report.parts());
    let width = headlines.iter().chain(&parts).map(|(figure, _)| figure.text.len()).max().unwrap_or(0);
    let line = |style: Style, (Figure { text, is_cost }, rest): &(Figure, String)| {
        let style = if *is_cost { style.fg_color(Some(AnsiColor::Red.into())) } else { style };
        format!("  {style}{text:>width$}{style:#} {rest}.\n")
    };
    let mut page = format!("{BOLD}Estimated savings in {}{BOLD:#}\n", report.totals.month);
    page.extend(headlines.iter().map(|each| line(BOLD, each)));
    page += "\n";
    page.extend(parts.iter().map(|each| line(Style::new(), each)));
    page.extend([report.by_group(), report.by_month()].into_iter().flatten().map(breakdown));
    page += "\n";
    page.extend(report.notes.iter().map(|note| format!("{note}\n")));
    page + &format!("{DIM}{}{DIM:#}\n", report.price_basis)
}

fn breakdown(Breakdown { title, header, rows }: Breakdown) -> String {
    let cell = |Figure { text, is_cost }| if is_cost { number(text).fg(Color::DarkRed) } else { number(text) };
    let mut table = table([title.as_str()].into_iter().chain(header));
    for (label, figures) in rows {
        table.add_row([Cell::new(label)].into_iter().chain(figures.into_iter().map(cell)));
    }
    format!("\n{}\n", table.trim_fmt())
}
