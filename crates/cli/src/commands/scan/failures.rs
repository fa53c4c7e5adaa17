//! Merges the failed reads that have one cause, such as a policy that denies whole regions.

use std::collections::{BTreeMap, BTreeSet};

use remediator_core::outcome::Outcome;
use remediator_core::reason::{ACCESS_DENIED, AWS_UNAVAILABLE};
use remediator_core::text::{join_and, join_and_truncated, pluralize};

use super::report::{Finding, Place, Report};

/// The accounts and regions in which the same calls failed in the same way get one finding.
pub fn merge(report: &mut Report) {
    let mut by_place = BTreeMap::<_, Vec<_>>::new();
    for finding in report.findings.extract_if(.., |finding| operation(&finding.outcome).is_some()) {
        by_place.entry((finding.outcome.reason.code, finding.place.clone())).or_default().push(finding);
    }
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for ((reason, _), findings) in by_place {
        let operations =
            BTreeSet::from_iter(findings.iter().filter_map(|it| operation(&it.outcome)).map(str::to_owned));
        by_cause.entry((reason, operations)).or_default().extend(findings);
    }
    for ((_, operations), findings) in by_cause {
        report.findings.extend(merged(findings, &operations, report.regions.len()));
    }
}

/// The IAM action with which the message of a denied or unanswered call starts.
fn operation(outcome: &Outcome) -> Option<&str> {
    let first = outcome.message.split(' ').next().filter(|word| word.contains(':'));
    first.filter(|_| [ACCESS_DENIED, AWS_UNAVAILABLE].contains(&outcome.reason))
}

fn merged(findings: Vec<Finding>, operations: &BTreeSet<String>, scanned_regions: usize) -> Option<Finding> {
    let places = BTreeSet::from_iter(findings.iter().map(|finding| finding.place.clone()));
    let first = findings.into_iter().next()?;
    if places.len() == 1 && operations.len() == 1 {
        return Some(first);
    }
    let regions = Vec::from_iter(BTreeSet::from_iter(places.iter().map(|place| place.region.as_str())));
    let accounts = Vec::from_iter(BTreeSet::from_iter(places.iter().filter_map(|it: &Place| it.account.as_deref())));
    let counted = |names: &[&str], noun| format!("{} ({})", pluralize(names.len(), noun), join_and_truncated(names));
    let of_accounts =
        if accounts.is_empty() { String::new() } else { format!(" of {}", counted(&accounts, "account")) };
    let Outcome { job, resource, reason, message, fix, .. } = first.outcome;
    let (calls, is_denied) = (join_and(operations), reason == ACCESS_DENIED);
    let verb = if is_denied { "denied" } else { "did not answer" };
    let message =
        format!("AWS {verb} {calls} in {}{of_accounts}. The first error: {message}", counted(&regions, "region"));

    let mut outcome = Outcome::new(job, resource, reason, message);
    // A missing permission would be missing in every region.
    if is_denied && operations.len() > 1 && regions.len() < scanned_regions {
        let flag = format!("--exclude-region {}", regions.join(","));
        outcome = outcome.with_fix(format!("If a policy denies these regions on purpose, scan with {flag}"));
    } else if fix.is_some() {
        outcome = outcome.with_fix(format!("Allow {calls} for this role, or find the policy that denies the calls."));
    }
    Some(Finding { places: places.into_iter().collect(), ..Finding::new(outcome, first.place) })
}
