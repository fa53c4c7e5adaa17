//! The table that a notice shows in place of many similar outcomes about volumes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::volume_row::{VolumeEvent, VolumeRow};
use crate::fix::Fix;
use crate::scope::Scope;
use crate::{command, prices, text};

const TERRAFORM_WARNING: &str = "If Terraform manages a volume as an aws_ebs_volume, the next apply after the deletion \
    recreates it empty. To keep such a volume, add the tag remediator:keep in its code.";

/// A resource's ARN and its row.
pub(super) type Row<'a> = (&'a str, &'a VolumeRow);

/// Volumes to which the same thing happens on the same day.
pub(super) struct Section<'a> {
    event: VolumeEvent,
    /// The day of a coming deletion, such as `25 Jan`.
    day: String,
    rows: Vec<Row<'a>>,
}

/// Coming deletions are first, because the reader can still stop them.
pub(super) fn sections<'a>(rows: &[Row<'a>], now: Timestamp) -> Vec<Section<'a>> {
    let deleted: BTreeSet<_> =
        rows.iter().filter(|(_, row)| row.event == VolumeEvent::Deleted).map(|(arn, _)| *arn).collect();
    let mut sections = BTreeMap::new();
    for &(arn, row) in rows {
        let (order, due) = match row.event {
            VolumeEvent::SnapshotStarted | VolumeEvent::DailyLimitReached if deleted.contains(arn) => continue,
            VolumeEvent::GracePeriodStarts { length } => (0, Some(now + length)),
            VolumeEvent::Reminder { due } => (1, Some(due)),
            VolumeEvent::Deleted => (2, None),
            VolumeEvent::SnapshotStarted => (3, None),
            VolumeEvent::DailyLimitReached => (4, None),
            VolumeEvent::Cancelled => (5, None),
            VolumeEvent::DeletionPlanned => (6, None),
            VolumeEvent::SnapshotDeleted => (7, None),
        };
        let format = |format: &str| due.map(|due| due.strftime(format).to_string()).unwrap_or_default();
        let section = || Section { event: row.event, day: format("%-d %b"), rows: Vec::new() };
        sections.entry((order, format("%F"))).or_insert_with(section).rows.push((arn, row));
    }
    sections.into_values().collect()
}

impl Section<'_> {
    /// `200 volumes (20 TiB, $1,600 a month) will be deleted on 25 Jan`.
    pub(super) fn heading(&self) -> String {
        let (count, day, volumes) = (self.rows.len(), &self.day, totals(&self.rows));
        let were = if count == 1 { "was" } else { "were" };
        match self.event {
            VolumeEvent::GracePeriodStarts { .. } => format!("{volumes} will be deleted on {day}"),
            VolumeEvent::Reminder { .. } => format!("Reminder: {volumes} will be deleted on {day}"),
            VolumeEvent::DeletionPlanned => format!("{volumes} would be deleted in enforce mode"),
            VolumeEvent::DailyLimitReached => format!("{volumes} will be deleted when the daily limit allows"),
            VolumeEvent::Cancelled => format!("{volumes} will not be deleted"),
            VolumeEvent::SnapshotStarted => format!("{volumes} will be deleted after a snapshot"),
            VolumeEvent::Deleted => format!("{volumes} {were} deleted"),
            VolumeEvent::SnapshotDeleted => {
                format!("{} {were} deleted after the retention period", text::pluralize(count, "snapshot"))
            }
        }
    }

    /// One section for each account and region. A snapshot's ARN has no account.
    pub(super) fn by_scope(&self) -> Vec<(Scope, Self)> {
        let mut parts = BTreeMap::new();
        for (scope, row) in self.rows.iter().filter_map(|row| Some((Scope::from_arn(row.0)?, *row))) {
            let key = (scope.account.clone(), scope.region.clone());
            let empty = || (scope, Self { event: self.event, day: self.day.clone(), rows: Vec::new() });
            parts.entry(key).or_insert_with(empty).1.rows.push(row);
        }
        parts.into_values().collect()
    }

    /// The rows by owner, and the notes. Owners that differ only in letter case are one owner.
    pub(super) fn table(&self) -> String {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for &(arn, row) in &self.rows {
            let owner = row.owner.as_deref().map(str::to_lowercase);
            owners.entry((owner.is_none(), owner)).or_default().push((arn, row));
        }
        let mut table = String::new();
        for rows in owners.values() {
            if self.event != VolumeEvent::SnapshotDeleted {
                table += &format!("  {}: {}\n", rows[0].1.owner.as_deref().unwrap_or("No owner"), totals(rows));
            }
            table.extend(rows.iter().map(|(arn, row)| row.line(arn)));
        }
        let notes: BTreeSet<_> =
            self.rows.iter().filter_map(|(_, row)| row.note.as_deref()).flat_map(str::lines).collect();
        table.extend(notes.into_iter().map(|note| format!("{}\n", text::escape_line(note))));
        table
    }

    /// The commands that list these volumes, and that keep or restore one.
    pub(super) fn commands(&self, region: &str, table: Option<&str>) -> Fix {
        let run = |arguments| command::remediator(region, table, arguments);
        let (history, scan) = (run("history --job volumes --since 2d --limit 10000"), run("scan --only volumes --all"));
        match self.event {
            VolumeEvent::SnapshotDeleted => Fix::from("To list them: ") + history,
            VolumeEvent::Deleted => {
                Fix::from("To list them: ") + history + "\nTo restore one: " + run("undo VOLUME_ID")
            }
            VolumeEvent::Cancelled => Fix::from("To see why: ") + run("explain VOLUME_ID"),
            _ => {
                let keep = command::remediator(region, None, "keep VOLUME_ID");
                Fix::from("To list them: ") + scan + "\nTo keep one: " + keep + format!("\n{TERRAFORM_WARNING}")
            }
        }
    }
}

/// `200 volumes (20 TiB, $1,600 a month)`. The cost is left out unless every volume has a price.
fn totals(rows: &[Row<'_>]) -> String {
    let gib: u64 = rows.iter().filter_map(|(_, row)| row.spec.as_ref()).map(|spec| u64::from(spec.size)).sum();
    let cents: Option<u64> = rows.iter().map(|(_, row)| row.monthly_cents).sum();
    let cost = cents.map(|cents| format!(", {} a month", prices::rounded_dollars(cents))).unwrap_or_default();
    format!("{} ({}{cost})", text::pluralize(rows.len(), "volume"), text::format_gib(gib))
}
