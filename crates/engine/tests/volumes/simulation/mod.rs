//! Seeded histories of orphaned volumes, judged by the oracle. docs/safety.md describes the method.

mod counts;
mod history;
mod users;

use self::counts::Counts;
use self::history::{Conditions, play, play_backlog};
use crate::ledger::{Guard, Ledger, Rule};
use crate::support::simulation_histories;

/// For each of the three conditions.
const HISTORIES: u64 = 1_500;
const BACKLOG_HISTORIES: u64 = 200;
const MANUAL: &str = include_str!("../../../../../docs/safety.md");

#[test]
fn simulation_breaks_no_rule_outside_the_two_windows() {
    let total = std::env::var("SIMULATION_HISTORIES").ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let histories = total.map_or(HISTORIES, |total| total.div_ceil(3));
    let columns = [Conditions::Ideal, Conditions::Lag, Conditions::StaleReads].map(|each| Counts::of(each, histories));
    let table = counts::table(&columns);
    println!("{table}");
    let bugs = columns.each_ref().map(|counts| &counts.bugs[..counts.bugs.len().min(20)]);
    assert!(bugs.iter().all(|bugs| bugs.is_empty()), "in each column, these seeds break a rule: {bugs:?}");
    for counts in &columns {
        assert!(counts.deletions as u64 > histories / 2, "the histories must lead to deletions");
        assert!(counts.with_queue > histories / 20, "the histories must reach the queue of pending snapshots");
    }
    assert!(columns[0].excused.is_empty(), "under ideal conditions nothing is excused");
    // The seeds are fixed, so any change of these counts comes from a change of the engine and needs a review.
    assert!(total.is_some() || MANUAL.contains(&table), "docs/safety.md must have the table above");
}

#[test]
fn simulation_of_a_backlog_breaks_no_rule_outside_the_two_windows() {
    for conditions in [Conditions::Ideal, Conditions::Lag, Conditions::StaleReads] {
        let (histories, mut deletions) = (simulation_histories(BACKLOG_HISTORIES), 0);
        for seed in 0..histories {
            let Ledger { deleted, mut violations, .. } = play_backlog(seed, conditions);
            violations.retain(|violation| violation.window.is_none() || conditions == Conditions::Ideal);
            assert_eq!(violations, [], "{conditions:?}, seed {seed}");
            deletions += deleted.len() as u64;
        }
        assert!(deletions > 4 * histories, "most of each backlog must be deleted");
    }
}

#[test]
fn the_oracle_notices_a_hidden_fact_or_a_weakened_setting() {
    for (guard, rule) in [
        (Guard::Keep, Rule::OwnTags),
        (Guard::ManagedBy, Rule::OwnTags),
        (Guard::SnapshotState, Rule::LastWrite),
        (Guard::AttachmentRecords, Rule::LastWrite),
        (Guard::TagRecords, Rule::OptIn),
        (Guard::CloudTrailRetention, Rule::LastWrite),
        (Guard::LastRead, Rule::OwnTags),
        (Guard::Grace, Rule::GracePeriod),
        (Guard::Notice, Rule::Notice),
        (Guard::DailyLimit, Rule::DailyLimit),
        (Guard::Retention, Rule::Retention),
        (Guard::Refusals, Rule::Refusal),
        (Guard::RecycleBin, Rule::LostWrite),
    ] {
        let is_caught = |seed| {
            let violations = play(seed, Conditions::Lag, Some(guard)).violations;
            violations.iter().any(|violation| violation.rule == rule && violation.window.is_none())
        };
        assert!((0..10_000).any(is_caught), "{rule:?} was never broken without {guard:?}");
    }
}
