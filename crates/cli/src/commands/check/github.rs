//! Findings as GitHub Actions workflow commands.

use remediator_check::Level;
use remediator_core::text;

use super::finding::Finding;

/// One line.
pub fn annotation(finding: &Finding, names_input: bool) -> String {
    let command = match finding.level {
        Level::Error => "error",
        Level::Warning => "warning",
        Level::Note => "notice",
    };
    let title = property(&format!("{} ({})", finding.outcome.resource, finding.outcome.reason.code));
    let place = finding.location.as_ref().map(|at| format!("file={},line={},", property(&at.file), at.line));
    // The job's log shows the message without the title, so the message names the resource too.
    format!("::{command} {}title={title}::{}\n", place.unwrap_or_default(), escape(&finding.text(names_input)))
}

fn property(value: &str) -> String {
    escape(&text::escape_line(value)).replace(':', "%3A").replace(',', "%2C")
}

fn escape(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}
