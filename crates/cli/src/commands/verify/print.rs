//! The progress and the report.

use std::collections::BTreeMap;

use remediator_core::reason::Status;
use remediator_core::text::{escape_line, join_and};
use remediator_core::time::format_time;
use remediator_core::verify::assumptions::Impact;
use remediator_core::verify::report::{Report, Row};
use remediator_core::verify::verdict::{Finding, Verdict};

use super::pass::{Pass, Waiting};
use crate::output::{self, BOLD, DIM, ERROR, Exit, Format, Progress};

pub const CONTINUE: &str = "Run the same command to continue, or add --cleanup to remove the test resources";
const VERDICTS: [Verdict; 3] = [Verdict::Confirmed, Verdict::NotChecked, Verdict::Refuted];

/// Prints the findings that are not in `shown`, and what the run waits for.
pub fn progress(progress: &Progress, pass: &Pass, shown: &mut BTreeMap<String, Finding>, waiting: &[Waiting]) {
    let findings = pass.run.borrow().findings.clone();
    for (id, finding) in findings.iter().filter(|(id, _)| !shown.contains_key(*id)) {
        progress.println(&format!("{}: {id}", finding.result));
    }
    *shown = findings;
    if !waiting.is_empty() {
        progress.step(&waits(waiting));
    }
}

fn waits(waiting: &[Waiting]) -> String {
    let describe = |it: &Waiting| it.until.map_or(it.what.clone(), |at| format!("{} ({})", it.what, format_time(at)));
    format!("Waiting for {}.", join_and(waiting.iter().map(describe)))
}

pub fn not_started(pass: &Pass, format: Format) -> anyhow::Result<Exit> {
    if format == Format::Json {
        output::print_json(&Report::new(&pass.run.borrow(), false, pass.deployment.summary()))?;
    }
    Ok(Exit::Attention)
}

pub fn report(
    pass: &Pass,
    report: Report,
    waiting: &[Waiting],
    format: Format,
    is_cleanup: bool,
) -> anyhow::Result<Exit> {
    let exit = match report.worst() {
        Some(Impact::Safety) => Exit::Attention,
        _ if !report.errors.is_empty() && !is_cleanup => Exit::Error,
        worst if worst > Some(Impact::Minor) || !report.finished => Exit::Attention,
        _ => Exit::Clean,
    };
    if format == Format::Json {
        let (setup, deployment) = (pass.setup(), &pass.deployment);
        let group = setup.nodegroup.iter().flat_map(|group| [&group.cluster, &group.name]);
        let names = group
            .chain(&setup.kms_key)
            .chain(setup.managed.iter().map(|it| &it.profile))
            .chain(&deployment.session.table)
            .chain([&deployment.names.deployment]);
        let names: Vec<_> = names.map(String::as_str).filter(|name| *name != "remediator").collect();
        output::print_json(&report.redacted(&names))?;
        return Ok(exit);
    }

    // What a run has not reached is only counted, unless the run has finished.
    let is_listed = |row: &&Row| (report.finished && !is_cleanup) || pass.run.borrow().findings.contains_key(row.id);
    let mut lines: Vec<_> = VERDICTS.into_iter().flat_map(|it| report.with(it)).filter(is_listed).map(render).collect();
    if !lines.is_empty() {
        let counts = VERDICTS.map(|verdict| format!("{} {verdict}", report.with(verdict).count()));
        lines.push(format!("\n{}.", counts.join(", ")));
    }
    lines.extend(report.errors.iter().map(|error| format!("{ERROR}error:{ERROR:#} {}", escape_line(error))));
    lines.push(match report.finished {
        true => "The test resources are removed.".to_owned(),
        false => format!("The run is not finished. {}\n{}.", waits(waiting), CONTINUE),
    });
    let unchecked = report.with(Verdict::NotChecked).filter(|row| row.safety).count();
    lines.extend(match report.worst() {
        Some(Impact::Safety) => Some(format!(
            "{ERROR}Do not enforce.{ERROR:#} An assumption that safety depends on is refuted. Set the modes to observe, or \
             run `remediator pause`."
        )),
        Some(Impact::Function) => Some("A part of the deployment does not work. Run `remediator doctor`.".to_owned()),
        _ if !report.finished || is_cleanup => None,
        _ if unchecked > 0 => Some(format!("No safety assumption is refuted, but {unchecked} could not be checked.")),
        _ => Some("Every safety assumption that this command can observe is confirmed.".to_owned()),
    });
    output::print(&(lines.join("\n") + "\n"))?;
    Ok(exit)
}

fn render(row: &Row) -> String {
    let Row { id, finding: Finding { result, evidence }, assumption, if_wrong, .. } = row;
    let colour = output::style(match result {
        Verdict::Confirmed => Status::Done,
        Verdict::NotChecked => Status::Skipped,
        Verdict::Refuted => Status::Failed,
    });
    let line = format!("{colour}{result:<11}{colour:#} {BOLD}{id:<20}{BOLD:#} {}", escape_line(evidence));
    let safety = if row.safety { " Safety depends on this." } else { "" };
    match result {
        Verdict::Refuted => {
            format!("{line}\n  {DIM}assumed:{DIM:#} {assumption}.{safety}\n  {DIM}follows:{DIM:#} {if_wrong}.")
        }
        _ => line,
    }
}
