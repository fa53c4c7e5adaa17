//! The table that a notice shows in place of many similar outcomes about volumes.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::volume_row::{VolumeEvent, VolumeRow};
use crate::fix::{Fix, Reader};
use crate::scope::short_name;
use crate::tags::{KEEP, assignment};
use crate::time::format_time;
use crate::{command, prices, text};

/// A resource's ARN and its row.
pub(super) type Row<'a> = (&'a str, &'a VolumeRow);

/// Volumes to which the same thing happens on the same day.
pub(super) struct Section<'a> {
    event: &'a VolumeEvent,
    /// The earliest time of a coming deletion, or the earliest end of `undo`.
    deadline: Option<Timestamp>,
    pub rows: Vec<Row<'a>>,
}

/// Coming deletions are first, because the reader can still stop them.
pub(super) fn sections<'a>(rows: &[Row<'a>], now: Timestamp) -> Vec<Section<'a>> {
    let mut sections = BTreeMap::new();
    for &(arn, row) in rows {
        let (order, deadline) = match row.event {
            VolumeEvent::GracePeriodStarts { length } => (0, Some(now + length)),
            VolumeEvent::Reminder { due } => (1, Some(due)),
            VolumeEvent::Deleted { undo_until, .. } => (2, undo_until),
            VolumeEvent::DailyLimitReached => (3, None),
            VolumeEvent::Cancelled => (4, None),
            VolumeEvent::DeletionPlanned => (5, None),
            VolumeEvent::Untagged | VolumeEvent::Other => (6, None),
        };
        let is_deleted = matches!(row.event, VolumeEvent::Deleted { .. });
        let day = deadline.filter(|_| !is_deleted).map(|due| due.strftime("%F").to_string());
        let empty = || Section { event: &row.event, deadline, rows: Vec::new() };
        let section = sections.entry((order, day)).or_insert_with(empty);
        section.deadline = section.deadline.into_iter().chain(deadline).min();
        section.rows.push((arn, row));
    }
    sections.into_values().collect()
}

impl Section<'_> {
    /// `200 volumes (20 TiB, $1,600 a month) will be deleted on 25 Jan`.
    pub(super) fn heading(&self) -> String {
        let (volumes, day) = (totals(&self.rows), self.deadline.map(|time| time.strftime("%-d %b").to_string()));
        let (were, are) = if self.rows.len() == 1 { ("was", "is") } else { ("were", "are") };
        match (self.event, day) {
            (VolumeEvent::GracePeriodStarts { .. }, Some(day)) => format!("{volumes} will be deleted on {day}"),
            (VolumeEvent::Reminder { .. }, Some(day)) => format!("Reminder: {volumes} will be deleted on {day}"),
            (VolumeEvent::Deleted { .. }, Some(day)) => format!("{volumes} {were} deleted; undo until {day}"),
            (VolumeEvent::Deleted { .. }, None) => format!("{volumes} {were} deleted"),
            (VolumeEvent::DeletionPlanned, _) => format!("{volumes} would be deleted in enforce mode"),
            (VolumeEvent::DailyLimitReached, _) => format!("{volumes} will be deleted when the daily limit allows"),
            (VolumeEvent::Cancelled, _) => format!("{volumes} will not be deleted"),
            _ => format!("{volumes} {are} unattached and untagged"),
        }
    }

    /// The heading, which also names a single volume.
    pub(super) fn headline(&self) -> String {
        match self.rows[..] {
            [(arn, _)] => format!("{}: {}", self.heading(), short_name(arn)),
            _ => self.heading(),
        }
    }

    /// The rows by owner, and the notes. Owners that differ only in letter case are one owner. A note that is about
    /// some of the volumes has a number, which their rows repeat.
    pub(super) fn table(&self) -> (String, String) {
        let (mut owners, mut counts) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, usize>::new());
        for &(arn, row) in &self.rows {
            let owner = row.owner.as_deref().map(str::to_lowercase);
            owners.entry((owner.is_none(), owner)).or_default().push((arn, row));
            row.notes().for_each(|note| *counts.entry(note).or_default() += 1);
        }
        let (mut notes, mut marks) = (String::new(), BTreeMap::new());
        for (note, count) in counts {
            if count < self.rows.len() {
                let mark = format!("[{}]", marks.len() + 1);
                notes += &format!("{mark} ");
                marks.insert(note, mark);
            }
            notes += &format!("{}\n", text::escape_line(note));
        }
        let mut table = String::new();
        for rows in owners.values() {
            table += &format!("  {}: {}\n", rows[0].1.owner.as_deref().unwrap_or("No owner"), totals(rows));
            for (arn, row) in rows {
                table += &row.line(arn);
                table.extend(row.notes().filter_map(|note| marks.get(note)).flat_map(|mark| [" ", mark.as_str()]));
                table.push('\n');
            }
        }
        (table, notes)
    }

    /// By when the reader must act, and the commands for that.
    pub(super) fn advice(&self, region: &str, table: Option<&str>, reader: Reader<'_>) -> Fix {
        let run = |table, arguments| command::remediator(region, table, arguments);
        // Without the records, `scan` would describe a running grace period as not started.
        let list = |arguments| reader.can_read_records().then(|| Fix::from("To list them: ") + run(table, arguments));
        let deadline = |words| self.deadline.map(|time| Fix::from(format!("{words} {}.", format_time(time))));
        let lines = match self.event {
            VolumeEvent::Cancelled => vec![Some("Nothing needs to be done.".into())],
            VolumeEvent::Deleted { .. } => vec![
                deadline("Each can be restored at least until"),
                list("history --job volumes --since 2d --limit 10000"),
                Some(match reader.can_read_records() {
                    true => Fix::from("To restore one: ") + run(table, "undo VOLUME_ID"),
                    false => Fix::from("To restore one: ") + run(None, "undo SNAPSHOT_ID"),
                }),
            ],
            VolumeEvent::Untagged | VolumeEvent::Other => vec![
                Some(
                    Fix::from("They are billed, and are not deleted. To review them: ")
                        + run(None, "scan --only volumes"),
                ),
                Some(Fix::from("To have one deleted after a notice and a snapshot: ") + run(None, "opt-in VOLUME_ID")),
                Some(
                    "If Terraform manages a volume as an aws_ebs_volume, first run `terraform state rm` for it, and \
                     then remove it from the code."
                        .into(),
                ),
            ],
            _ => vec![
                deadline("Each gets a snapshot first, and none is deleted before"),
                list("scan --only volumes --all"),
                Some(Fix::from("To keep one: ") + run(None, "keep VOLUME_ID")),
                Some(terraform_warning("a volume").into()),
            ],
        };
        Fix::lines(lines.into_iter().flatten())
    }
}

/// The warning that goes with every coming deletion. `volume` is how the sentence refers to the volume.
pub(crate) fn terraform_warning(volume: &str) -> String {
    format!(
        "If Terraform manages {volume} as an aws_ebs_volume, the next apply after the deletion recreates it empty. \
         Terraform also removes tags that are not in its code, so add this to the tags there: {}",
        assignment(KEEP.key, "true")
    )
}

/// `200 volumes (20 TiB, $1,600 a month)`. The cost is left out unless every volume has a price.
fn totals(rows: &[Row<'_>]) -> String {
    let gib: u64 = rows.iter().filter_map(|(_, row)| row.spec.as_ref()).map(|spec| u64::from(spec.size)).sum();
    let cents: Option<u64> = rows.iter().map(|(_, row)| row.monthly_cents).sum();
    let cost = cents.map(|cents| format!(", {} a month", prices::rounded_dollars(cents))).unwrap_or_default();
    format!("{} ({}{cost})", text::pluralize(rows.len(), "volume"), text::format_gib(gib))
}
