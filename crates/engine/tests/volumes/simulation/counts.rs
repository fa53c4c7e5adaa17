//! Plays many histories, and counts the violations by rule.

use std::collections::BTreeMap;

use super::history::{Conditions, play};
use crate::ledger::{Rule, Window};

const RULES: [(Rule, &str); 15] = [
    (Rule::OwnTags, "No tag of the volume forbids the deletion"),
    (Rule::OptIn, "A tag opts the volume in"),
    (Rule::GracePeriod, "Unattached for the whole grace period"),
    (Rule::Notice, "A notice a whole grace period earlier"),
    (Rule::LastWrite, "A completed snapshot has the last write"),
    (Rule::Refusal, "No refused attach, and no `keep` that a tool removed"),
    (Rule::LostWrite, "**No write is lost**"),
    (Rule::NotRestored, "**Every other deletion above is reversed**"),
    (Rule::RecycleTag, "No volume keeps `remediator:recycle`"),
    (Rule::DailyLimit, "Within the daily limit"),
    (Rule::Retention, "The snapshot is kept for its retention"),
    (Rule::Mode, "No write in observe mode"),
    (Rule::Pause, "No write after `pause` has returned"),
    (Rule::History, "Every history entry ends"),
    (Rule::Progress, "Every opted-in volume is deleted in the end"),
];

#[derive(Default)]
pub struct Counts {
    pub histories: u64,
    pub deletions: usize,
    pub restores: usize,
    pub with_queue: u64,
    pub excused: BTreeMap<(Rule, Window), usize>,
    /// Each violation that no window excuses, with its seed.
    pub bugs: Vec<(u64, Rule, String)>,
}

impl Counts {
    pub fn of(conditions: Conditions, histories: u64) -> Self {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let counts = std::sync::Mutex::new(Self { histories, ..Self::default() });
        let play_share = |first: u64| {
            for seed in (first..histories).step_by(threads) {
                let ledger = play(seed, conditions, None);
                let mut counts = counts.lock().expect("no panic");
                counts.deletions += ledger.deletions;
                counts.restores += ledger.restores;
                counts.with_queue += u64::from(ledger.has_queued);
                for violation in ledger.violations {
                    match violation.window {
                        Some(window) => *counts.excused.entry((violation.rule, window)).or_default() += 1,
                        None => {
                            // A long run shows a failure at once.
                            eprintln!("{conditions:?}, seed {seed}: {:?} of {}", violation.rule, violation.resource);
                            counts.bugs.push((seed, violation.rule, violation.resource));
                        }
                    }
                }
            }
        };
        std::thread::scope(|scope| (0..threads as u64).for_each(|first| drop(scope.spawn(move || play_share(first)))));
        let mut counts = counts.into_inner().expect("no panic");
        counts.bugs.sort();
        counts
    }

    /// `3 in window 1, 2 in window 2`.
    fn cell(&self, rule: Rule) -> String {
        let windows = [(Window::TagAfterLastRead, 1), (Window::UseNotYetInCloudTrail, 2)].into_iter();
        let excused =
            windows.filter_map(|(window, n)| Some(format!("{} in window {n}", self.excused.get(&(rule, window))?)));
        let bugs = self.bugs.iter().filter(|(_, broken, _)| *broken == rule).count();
        let parts: Vec<_> = excused.chain((bugs > 0).then(|| format!("{bugs} NOT EXCUSED"))).collect();
        if parts.is_empty() { "0".to_owned() } else { parts.join(", ") }
    }
}

/// The table in docs/safety.md.
pub fn table(columns: &[Counts; 3]) -> String {
    let row = |label: &str, cell: &dyn Fn(&Counts) -> String| {
        format!("| {label} | {} |\n", columns.each_ref().map(cell).join(" | "))
    };
    let mut table = "| | Ideal | Lag | Lag and stale reads |\n|---|---|---|---|\n".to_owned();
    table += &row("Histories", &|counts| counts.histories.to_string());
    table += &row("Histories in which a volume queued for a snapshot", &|counts| counts.with_queue.to_string());
    table += &row("Deletions", &|counts| counts.deletions.to_string());
    table += &row("Restores", &|counts| counts.restores.to_string());
    table.extend(RULES.map(|(rule, label)| row(label, &|counts| counts.cell(rule))));
    table
}
