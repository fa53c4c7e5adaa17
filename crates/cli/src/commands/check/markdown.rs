//! Findings as Markdown, for a comment on a pull request or a job summary.

use remediator_check::{Level, reason};
use remediator_core::text::{self, pluralize};

use super::finding::Finding;

/// GitHub refuses a comment of more than 65,536 characters.
const MAX_BYTES: usize = 60_000;

pub fn document(findings: &[Finding], summary: &str, passes: bool, names_input: bool) -> String {
    // The summary says once that `--offline` was given.
    let mut shown: Vec<_> = findings.iter().filter(|it| it.outcome.reason != reason::OFFLINE).collect();
    shown.sort_by_key(|finding| std::cmp::Reverse(finding.level));
    let mut document = format!(
        "## `remediator check` {}\n\n{}\n",
        if passes { "passed" } else { "failed" },
        prose(summary.trim_end())
    );
    for (at, finding) in shown.iter().enumerate() {
        let section = section(finding, names_input);
        if document.len() + section.len() > MAX_BYTES {
            return format!(
                "{document}\n{} did not fit. Run `remediator check` to see all.\n",
                pluralize(shown.len() - at, "more finding")
            );
        }
        document += &section;
    }
    document
}

fn section(finding: &Finding, names_input: bool) -> String {
    let Finding { outcome, level, location, input } = finding;
    let level = match level {
        Level::Error => "Error",
        Level::Warning => "Warning",
        Level::Note => "Note",
    };
    let input = input.iter().filter(|_| names_input).map(|input| format!(" in {}", code(input)));
    let location = location.iter().map(|at| format!(" at {}", code(&format!("{}:{}", at.file, at.line))));
    let fix = outcome.fix_text().map(|fix| {
        let fence = backticks(&fix, 3);
        format!("\n{fence}text\n{fix}\n{fence}\n")
    });
    format!(
        "\n### {level}: {}\n\n`{}`{}: {}\n{}",
        code(&outcome.resource),
        outcome.reason.code,
        String::from_iter(input.chain(location)),
        prose(&outcome.message),
        fix.unwrap_or_default(),
    )
}

/// Puts every word that is not plain in a code span. A backslash would not stop a mention or a link.
fn prose(line: &str) -> String {
    let word = |word: &str| {
        let start = word.trim_end_matches(['.', ',', ':', ';', ')']);
        let (open, inner) = start.split_at(start.len() - start.trim_start_matches('(').len());
        let is_plain = !inner.starts_with('-') && inner.chars().all(|c| c.is_alphanumeric() || "-'".contains(c));
        // Our own messages quote commands with backticks.
        let inner = Some(inner.trim_matches('`')).filter(|it| !it.is_empty()).unwrap_or(inner);
        if is_plain { word.to_owned() } else { format!("{open}{}{}", code(inner), &word[start.len()..]) }
    };
    Vec::from_iter(line.split(' ').map(word)).join(" ")
}

fn code(text: &str) -> String {
    let text = text::escape_line(text);
    let (ticks, space) = (backticks(&text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// More than the text has in a row.
fn backticks(text: &str, at_least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(at_least, usize::max))
}
