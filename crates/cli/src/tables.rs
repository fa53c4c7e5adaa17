//! Tables for a terminal and for a spreadsheet.

use comfy_table::{Attribute, Cell, CellAlignment, Table, presets};
use remediator_core::text;

pub fn table(header: impl IntoIterator<Item = impl ToString>) -> Table {
    let mut table = Table::new();
    // `output::print` removes the colour if the output is not a terminal.
    table.load_style(presets::NOTHING).enforce_styling();
    table.set_header(header.into_iter().map(|name| Cell::new(name).add_attribute(Attribute::Dim)));
    table
}

pub fn number(number: impl ToString) -> Cell {
    Cell::new(number).set_alignment(CellAlignment::Right)
}

/// Each row is one line. An apostrophe is put before text that a spreadsheet would run as a formula. A column
/// of dollars holds no such text, and a negative amount stays a number.
pub fn csv<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> anyhow::Result<String> {
    let as_text = |(cell, column): (String, &str)| {
        if column.ends_with("_usd") {
            return cell;
        }
        let prefix =
            if cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) { "'" } else { "" };
        // A spreadsheet that splits at semicolons would start a new cell there, even inside quotes.
        let cell = ['=', '+', '-', '@']
            .iter()
            .fold(cell, |cell, sign| cell.replace(&format!(";{sign}"), &format!(";'{sign}")));
        format!("{prefix}{}", text::escape_line(&cell))
    };
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header)?;
    for row in rows {
        writer.write_record(row.into_iter().zip(header).map(as_text))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
