//! The findings of all files, their summary and the exit status.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::fs::File;
use std::io::Write;

use anyhow::Context as _;
use remediator_check::{Level, reason};
use remediator_core::reason::Status;
use remediator_core::text::{self, pluralize};
use serde::Serialize;

use super::args::{Args, Format};
use super::finding::Finding;
use super::{github, markdown, sarif};
use crate::output::{self, BOLD, DIM, Exit};

#[derive(Default, Serialize)]
pub struct Report {
    #[serde(rename = "outcomes")]
    pub findings: Vec<Finding>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<Finding>,
    /// The number of resources.
    #[serde(skip)]
    pub examined: usize,
    /// The number of files.
    #[serde(skip)]
    pub unreadable: usize,
    /// The number of findings that `--changed-only` left out, among those that need no call to AWS.
    #[serde(skip)]
    pub left_out: usize,
    /// Whether a plan without source has a value that is unknown.
    #[serde(skip)]
    pub needs_source: bool,
}

impl Report {
    pub fn print(mut self, args: &Args, summary: Option<File>) -> anyhow::Result<Exit> {
        fn order(it: &Finding) -> impl Ord {
            (Reverse(it.outcome.status), Reverse(it.level), &it.input, &it.outcome.resource)
        }
        self.findings.sort_by(|a, b| order(a).cmp(&order(b)));
        let names_input = args.files.len() > 1;
        let lines = |line: fn(&Finding, bool) -> String| {
            self.findings.iter().map(|it| line(it, names_input)).chain([self.summary(args)]).collect::<String>()
        };
        let exit = match Exit::of(self.findings.iter().map(|finding| &finding.outcome)) {
            _ if self.unreadable > 0 => Exit::Error,
            Exit::Clean if self.findings.iter().any(|finding| finding.level == Level::Error) => Exit::Attention,
            exit => exit,
        };
        let markdown = || markdown::document(&self.findings, &self.summary(args), exit == Exit::Clean, names_input);
        match args.format {
            Format::Text => output::print(&lines(render))?,
            Format::Github => output::print(&lines(github::annotation))?,
            Format::Markdown => output::print(&markdown())?,
            Format::Json => output::print_json(&self)?,
            Format::Sarif => output::print_json(&sarif::log(&self.findings, self.unreadable == 0, names_input))?,
        }
        if let Some(mut file) = summary {
            file.write_all(markdown().as_bytes()).context("cannot write --summary")?;
        }
        Ok(exit)
    }

    fn summary(&self, args: &Args) -> String {
        let same_label = |a: &Finding, b: &Finding| label(a) == label(b);
        let count = |run: &[Finding]| match label(&run[0]) {
            label if label == "warning" || label == "error" => pluralize(run.len(), &label),
            label => format!("{} {label}", run.len()),
        };
        let mut counts: Vec<_> = self.findings.chunk_by(same_label).map(count).collect();
        counts.extend(counts.is_empty().then(|| "no findings".to_owned()));
        counts.extend((!self.ignored.is_empty()).then(|| format!("{} ignored", self.ignored.len())));
        let mut summary = format!("Checked {}: {}.", pluralize(self.examined, "resource"), counts.join(", "));

        let is_unchecked =
            |it: &&Finding| it.outcome.reason == reason::CANNOT_TELL || it.outcome.status == Status::Failed;
        let unchecked: HashSet<_> =
            self.findings.iter().filter(is_unchecked).map(|it| (&it.input, &it.outcome.resource)).collect();
        if !unchecked.is_empty() {
            summary += &format!(" {} could not be checked completely.", pluralize(unchecked.len(), "resource"));
        }
        if self.needs_source {
            summary += " For exact results, check the binary plan or pass --source.";
        }
        if args.changed_only.is_some() {
            summary +=
                &format!(" Left out {} in unchanged resources (--changed-only).", pluralize(self.left_out, "finding"));
        }
        if self.unreadable > 0 {
            summary += &format!(" {} could not be read.", pluralize(self.unreadable, "file"));
        }
        summary + if args.offline { " Instance types were not checked (--offline).\n" } else { "\n" }
    }
}

/// The status, except that a `skipped` finding is shown as a warning, or as an error under `--strict`.
fn label(finding: &Finding) -> String {
    match (finding.outcome.status, finding.level) {
        (Status::Skipped, Level::Warning) => "warning".to_owned(),
        (Status::Skipped, Level::Error) => "error".to_owned(),
        (status, _) => status.to_string(),
    }
}

fn render(finding: &Finding, names_input: bool) -> String {
    let Finding { outcome, level, location, input } = finding;
    let style =
        output::style(if *level == Level::Note { outcome.status } else { outcome.status.max(Status::NeedsPerson) });
    let input = input.as_ref().filter(|_| names_input).map(|input| format!(" in {input}"));
    let location = location.as_ref().map(|location| format!(" at {}:{}", location.file, location.line));
    let place: String = input.into_iter().chain(location).collect();
    let (name, code) = (text::escape_line(&outcome.resource), outcome.reason.code);
    let rendered = output::render(outcome);
    let (_heading, body) = rendered.split_once('\n').unwrap_or_default();
    let (label, place) = (label(finding), text::escape_line(&place));
    format!("{style}{label}{style:#} {BOLD}{name}{BOLD:#} {DIM}({code}){DIM:#}{place}\n{body}\n")
}
