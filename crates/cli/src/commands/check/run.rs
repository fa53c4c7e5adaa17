//! Checks each file, asks AWS what the file cannot show, and applies `--ignore` and `--fix`.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, ensure};
use remediator_check::{Findings, Level, reason};
use remediator_core::outcome::Outcome;
use remediator_core::text;

use super::args::Args;
use super::file::Checked;
use super::finding::Finding;
use super::report::Report;
use super::{file, repair, source, zones};
use crate::input;
use crate::output::{ERROR, Exit};

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(args.files.iter().filter(|path| input::is_stdin(path)).count() <= 1, "- can be given only once");
    let (mut files, mut unreadable, mut gaps) = (Vec::new(), 0, source::Gaps::default());
    for path in &args.files {
        match file::check(path, &args, &mut gaps) {
            Ok(checked) => files.push((path, checked)),
            // `--fix` changes nothing unless every file can be read.
            Err(error) if args.fix || args.files.len() == 1 => return Err(error),
            Err(error) => {
                anstream::eprintln!("{ERROR}error:{ERROR:#} {}", text::escape_block(&format!("{error:#}")));
                unreadable += 1;
            }
        }
    }
    // Before `--fix` changes anything.
    let open = |path: &Path| {
        File::options()
            .create(true)
            .append(true)
            .open(path)
            .with_context(|| format!("cannot write --summary {}", input::name(path)))
    };
    let summary = args.summary.as_deref().map(open).transpose()?;
    let mut report = Report { unreadable, ..Report::default() };
    for (path, checked) in files {
        complete(&args, path, checked, &mut report).await;
    }
    // With `--changed-only`, the finding may only have been left out.
    let unused = args
        .ignore
        .iter()
        .filter(|ignore| args.changed_only.is_none() && !report.ignored.iter().any(|it| ignore.matches(&it.outcome)));
    let unused: BTreeSet<_> = unused.map(|ignore| format!("--ignore {} matches no finding", ignore.address)).collect();
    for note in gaps.notes().into_iter().chain(unused) {
        anstream::eprintln!("note: {}", text::escape_line(&note));
    }
    report.print(&args, summary)
}

async fn complete(args: &Args, path: &Path, checked: Checked, report: &mut Report) {
    let Checked {
        findings: Findings { examined, mut outcomes, rejections, mut groups, places },
        unchanged,
        lacks_source,
    } = checked;
    // A rejected update is always of a group that the plan changes.
    let found = outcomes.len();
    outcomes.retain(|outcome| !unchanged.contains(&outcome.resource));
    groups.retain(|group| !unchanged.contains(&group.address));
    report.left_out += found - outcomes.len();
    let is_ignored = |outcome: &Outcome| {
        args.ignore.iter().any(|ignore| ignore.matches(outcome))
            || places.get(&outcome.resource).is_some_and(|place| place.ignores(outcome))
    };
    let input = (!input::is_stdin(path)).then(|| source::display_path(path));
    let finding = |outcome: Outcome| Finding {
        level: Level::of(&outcome, args.strict),
        location: places.get(&outcome.resource).and_then(|place| place.location.clone()),
        input: input.clone(),
        outcome,
    };
    // The reads come before the repairs.
    outcomes.extend(if args.offline {
        zones::skipped_offline(&groups)
    } else {
        zones::check(&args.aws, &groups).await
    });
    let (mut ignored, mut outcomes): (Vec<_>, Vec<_>) = outcomes.into_iter().partition(is_ignored);
    for rejection in rejections {
        if is_ignored(&rejection.outcome) {
            ignored.push(rejection.outcome);
        } else {
            outcomes.push(if args.fix { repair::make(args, &rejection).await } else { rejection.outcome });
        }
    }
    report.needs_source |= lacks_source && outcomes.iter().any(|outcome| outcome.reason == reason::CANNOT_TELL);
    report.examined += examined;
    report.findings.extend(outcomes.into_iter().map(finding));
    report.ignored.extend(ignored.into_iter().map(finding));
}
