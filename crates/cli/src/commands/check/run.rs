//! Checks each file, asks AWS what the file cannot show, and applies `--ignore` and `--fix`.

use std::path::Path;

use anyhow::ensure;
use remediator_check::{Findings, Level};
use remediator_core::outcome::Outcome;
use remediator_core::text;

use super::args::Args;
use super::finding::Finding;
use super::report::Report;
use super::{file, repair, source, zones};
use crate::input;
use crate::output::{ERROR, Exit};

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    ensure!(args.files.iter().filter(|path| input::is_stdin(path)).count() <= 1, "- can be given only once");
    let (mut files, mut unreadable) = (Vec::new(), 0);
    for path in &args.files {
        match file::findings(path, &args) {
            Ok(findings) => files.push((path, findings)),
            // `--fix` changes nothing unless every file can be read.
            Err(error) if args.fix || args.files.len() == 1 => return Err(error),
            Err(error) => {
                anstream::eprintln!("{ERROR}error:{ERROR:#} {}", text::escape_block(&format!("{error:#}")));
                unreadable += 1;
            }
        }
    }
    let mut report = Report { unreadable, ..Report::default() };
    for (path, findings) in files {
        complete(&args, path, findings, &mut report).await;
    }
    for ignore in args.ignore.iter().filter(|ignore| !report.ignored.iter().any(|it| ignore.matches(&it.outcome))) {
        anstream::eprintln!("note: --ignore {} matches no finding", text::escape_line(&ignore.address));
    }
    report.print(&args)
}

async fn complete(args: &Args, path: &Path, findings: Findings, report: &mut Report) {
    let Findings { examined, mut outcomes, rejections, groups, places } = findings;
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
    report.examined += examined;
    report.findings.extend(outcomes.into_iter().map(finding));
    report.ignored.extend(ignored.into_iter().map(finding));
}
