//! The result of a run.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::assumptions::{self, Impact};
use super::run::{Ending, Run};
use super::verdict::{Finding, Verdict};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    /// Whether every check has ended and the test resources are removed.
    pub finished: bool,
    /// Whether an assumption that safety depends on is refuted.
    pub do_not_enforce: bool,
    /// The release, the region, the modes and the settings that the checks depend on.
    pub deployment: BTreeMap<String, String>,
    pub assumptions: Vec<Row>,
    /// The command's own calls that AWS refused.
    pub errors: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Row {
    pub id: &'static str,
    #[serde(flatten)]
    pub finding: Finding,
    pub safety: bool,
    pub assumption: &'static str,
    pub if_wrong: &'static str,
    #[serde(skip)]
    pub impact: Impact,
}

impl Report {
    pub fn new(run: &Run, finished: bool, deployment: BTreeMap<String, String>) -> Self {
        let row = |it: &assumptions::Assumption| {
            let unchecked = match run.endings.get(&it.part?) {
                Some(Ending::Skipped(why) | Ending::Failed(why)) => why,
                Some(Ending::Completed) => "An earlier step did not succeed.",
                None => "The run has not reached this check.",
            };
            let finding = run.findings.get(it.id).cloned().unwrap_or_else(|| Finding::not_checked(unchecked));
            let (id, impact, safety) = (it.id, it.impact, it.impact == Impact::Safety);
            Some(Row { id, finding, safety, assumption: it.statement, if_wrong: it.consequence, impact })
        };
        let error = |ending: &Ending| if let Ending::Failed(why) = ending { Some(why.clone()) } else { None };
        let (assumptions, errors) = (assumptions::ALL.iter().filter_map(row), run.endings.values().filter_map(error));
        let report = Self {
            finished,
            do_not_enforce: false,
            deployment,
            assumptions: assumptions.collect(),
            errors: errors.collect(),
        };
        Self { do_not_enforce: report.worst() == Some(Impact::Safety), ..report }
    }

    pub fn with(&self, result: Verdict) -> impl Iterator<Item = &Row> {
        self.assumptions.iter().filter(move |row| row.finding.result == result)
    }

    /// The greatest impact of a refuted assumption.
    pub fn worst(&self) -> Option<Impact> {
        self.with(Verdict::Refuted).map(|row| row.impact).max()
    }

    /// Without ARNs, account ids, resource ids and these names. Only AWS's error messages can hold any.
    #[must_use]
    pub fn redacted(mut self, names: &[&str]) -> Self {
        self.assumptions.iter_mut().for_each(|row| row.finding.evidence = redact(&row.finding.evidence, names));
        Self { errors: self.errors.iter().map(|error| redact(error, names)).collect(), ..self }
    }
}

fn redact(text: &str, names: &[&str]) -> String {
    let is_private = |word: &str| {
        let pieces = || word.split(|c: char| !c.is_ascii_alphanumeric());
        let is_id = |piece: &str| piece.len() >= 8 && piece.chars().all(|c| c.is_ascii_hexdigit());
        let has_name = |name: &&str| {
            let is_edge = |c: Option<char>| !c.is_some_and(char::is_alphanumeric);
            let mut found = word.match_indices(*name).map(|(at, _)| (&word[..at], &word[at + name.len()..]));
            found.any(|(before, after)| is_edge(before.chars().last()) && is_edge(after.chars().next()))
        };
        // A very long word is an encoded authorization message.
        word.contains("arn:") || word.len() > 64 || pieces().any(is_id) || names.iter().any(has_name)
    };
    text.split(' ').map(|word| if is_private(word) { "[removed]" } else { word }).collect::<Vec<_>>().join(" ")
}
