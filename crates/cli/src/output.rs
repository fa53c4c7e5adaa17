//! How outcomes reach a terminal or a script.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use remediator_core::outcome::{Outcome, Reply};
use remediator_core::reason::Status;
use remediator_core::scope::short_name;
use remediator_core::text;

pub const ERROR: Style = AnsiColor::Red.on_default().bold();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

#[derive(clap::ValueEnum, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean = 0,
    Attention = 1,
    Error = 2,
}

impl Exit {
    pub fn of<'o>(outcomes: impl IntoIterator<Item = &'o Outcome>) -> Self {
        match outcomes.into_iter().map(|outcome| outcome.status).max() {
            Some(Status::Failed) => Self::Error,
            Some(Status::Planned | Status::NeedsPerson) => Self::Attention,
            _ => Self::Clean,
        }
    }
}

pub fn style(status: Status) -> Style {
    match status {
        Status::Done => AnsiColor::Green.on_default().bold(),
        Status::Planned => AnsiColor::Cyan.on_default().bold(),
        Status::Waiting => AnsiColor::Blue.on_default().bold(),
        Status::Skipped => DIM,
        Status::NeedsPerson => AnsiColor::Yellow.on_default().bold(),
        Status::Failed => ERROR,
    }
}

/// One outcome, as a heading with its message and its fix below. It holds colour codes.
pub fn render(outcome: &Outcome) -> String {
    let (status, name, reason) =
        (outcome.status, text::escape_line(short_name(&outcome.resource)), outcome.reason.code);
    let colour = style(status);
    let mut lines = vec![format!("{colour}{status}{colour:#} {BOLD}{name}{BOLD:#} {DIM}({reason}){DIM:#}")];
    lines.push(format!("  {}", outcome.message));
    for (n, line) in outcome.fix_text().iter().flat_map(|fix| fix.lines()).enumerate() {
        lines.push(if n == 0 { format!("  {DIM}fix:{DIM:#} {line}") } else { format!("       {line}") });
    }
    lines.extend(outcome.change_id.iter().map(|id| format!("  {DIM}change:{DIM:#} {id}")));
    lines.join("\n") + "\n"
}

/// Prints a reply, and returns its exit status.
pub fn finish(reply: &Reply, format: Format) -> anyhow::Result<Exit> {
    match format {
        Format::Json => print_json(reply)?,
        Format::Text => print(&reply.outcomes.iter().map(render).collect::<Vec<_>>().join("\n"))?,
    }
    Ok(Exit::of(&reply.outcomes))
}

/// Streams the text, which can be far larger than the value.
pub fn print_json(value: &impl serde::Serialize) -> anyhow::Result<()> {
    let mut out = EscapedJson(BufWriter::new(io::stdout().lock()));
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from);
    ignore_closed_pipe(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()))
}

/// Applies [`text::escape_json`]. serde_json writes whole characters.
struct EscapedJson<W>(W);

impl<W: Write> Write for EscapedJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let json = str::from_utf8(bytes).map_err(io::Error::other)?;
        self.0.write_all(text::escape_json(json).as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Writes to standard output, with colour only on a terminal.
pub fn print(text: &str) -> anyhow::Result<()> {
    ignore_closed_pipe(anstream::stdout().lock().write_all(text.as_bytes()))
}

fn ignore_closed_pipe(written: io::Result<()>) -> anyhow::Result<()> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Shows on standard error that we are waiting: a spinner on a terminal, and elsewhere a line for each step.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(step: &str) -> Self {
        let progress = Self(ProgressBar::new_spinner());
        progress.0.enable_steady_tick(Duration::from_millis(100));
        progress.step(step);
        progress
    }

    /// For `total` units of work. Call [`Progress::advance`] after each.
    pub fn bar(title: &'static str, total: usize) -> Self {
        let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}").expect("the template is valid");
        let progress = Self(ProgressBar::new(total as u64).with_style(style));
        progress.step(title);
        progress
    }

    pub fn advance(&self) {
        self.0.inc(1);
        if self.0.is_hidden() {
            anstream::eprintln!("{} of {} done", self.0.position(), self.0.length().unwrap_or_default());
        }
    }

    /// A line that stays, above the spinner.
    pub fn println(&self, line: &str) {
        self.0.suspend(|| anstream::eprintln!("{line}"));
    }

    pub fn step(&self, step: &str) {
        let step = text::escape_line(step).into_owned();
        if self.0.is_hidden() && self.0.message() != step {
            anstream::eprintln!("{step}");
        }
        self.0.set_message(step);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
