//! What the recorded changes saved, by calendar month in UTC.

use std::collections::{BTreeMap, BTreeSet};

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize, Serializer};

use crate::capacity::Sizes;
use crate::change::{Change, ChangeState};
use crate::prices::{PriceList, to_cents, to_dollars};
use crate::scope::Job;
use crate::time::days;
use crate::volumes::retention::state::{DELETE_SNAPSHOT, DELETE_VOLUME, DeletedVolume, RESTORE_VOLUME};

const SLEEP: &str = "sleep";
const SECONDS_PER_HOUR: f64 = 3_600.0;

/// Holds the month's first day.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Month(Date);

impl Month {
    pub fn of(time: Timestamp) -> Self {
        Self(Offset::UTC.to_datetime(time).date().first_of_month())
    }

    #[must_use]
    pub fn plus(self, months: i32) -> Self {
        Self(self.0.saturating_add(months.months()))
    }

    fn start(self) -> Timestamp {
        Offset::UTC.to_timestamp(self.0.at(0, 0, 0, 0)).unwrap_or(Timestamp::MAX)
    }

    /// How many hours of a period are in this month.
    fn hours_of(self, from: Timestamp, until: Timestamp) -> f64 {
        let (from, until) = (from.max(self.start()), until.min(self.plus(1).start()));
        until.duration_since(from).as_secs_f64().max(0.0) / SECONDS_PER_HOUR
    }
}

impl std::str::FromStr for Month {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (year, month) = text.trim().split_once('-').unwrap_or_default();
        let numbers = year.parse().ok().filter(|year| (2000..3000).contains(year)).zip(month.parse().ok());
        let date = numbers.and_then(|(year, month)| Date::new(year, month, 1).ok());
        date.map(Self).ok_or("expected a year and a month, such as 2027-01")
    }
}

impl std::fmt::Display for Month {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.0.strftime("%Y-%m"))
    }
}

impl Serialize for Month {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A deleted volume, and the snapshot that remains after it.
#[derive(Clone, Debug, PartialEq)]
pub struct Deletion {
    at: Timestamp,
    gib: u64,
    is_undone: bool,
    monthly_cents: Option<u64>,
    /// Dollars a month for a snapshot of the volume's full size.
    snapshot_dollars: Option<f64>,
    snapshot_until: Timestamp,
    /// Recycle Bin bills the volume's full price until this time.
    recycled_until: Timestamp,
}

/// The deletions in one region's history. An entry whose result is not confirmed does not count.
pub fn deletions(history: &[Change], prices: &PriceList, now: Timestamp) -> Result<Vec<Deletion>, String> {
    let made = |action| history.iter().filter(move |change| change.action == action && was_made(change));
    let expired: BTreeMap<_, _> =
        made(DELETE_SNAPSHOT).filter_map(|change| Some((change.before["snapshot"].as_str()?, change.at))).collect();
    let restores: Vec<_> = made(RESTORE_VOLUME).collect();
    let read = |change: &Change| {
        let volume = DeletedVolume::deserialize(&change.before)
            .map_err(|error| format!("the history entry {} cannot be read: {error}", change.id))?;
        let is_later = |restore: &&Change| restore.resource == change.resource && restore.at >= change.at;
        // A restore from the snapshot leaves the deleted volume in Recycle Bin.
        let restores =
            restores.iter().copied().filter(is_later).filter(|it| it.after["volume"] == volume.volume.as_str());
        let exit_at = change.at + days(volume.recycle_bin_days.unwrap_or(0).into());
        Ok(Deletion {
            recycled_until: restores.map(|restore| restore.at).fold(exit_at.min(now), Timestamp::min),
            at: change.at,
            gib: volume.shape.size.0.into(),
            is_undone: change.state == ChangeState::Undone,
            monthly_cents: prices.monthly_cents(&volume.shape),
            snapshot_dollars: prices.snapshot_gib.map(|price| price * f64::from(volume.shape.size.0)),
            snapshot_until: volume.snapshot.as_ref().and_then(|id| expired.get(id.as_str())).copied().unwrap_or(now),
        })
    };
    made(DELETE_VOLUME).map(read).collect()
}

/// A time in which a schedule kept a group's nodes stopped.
#[derive(Clone, Debug, PartialEq)]
pub struct Sleep {
    /// The group's ARN.
    pub group: String,
    nodes: u32,
    from: Timestamp,
    /// `None` if something else started or deleted the group, at a time that is not recorded.
    until: Option<Timestamp>,
    pub hourly_price: Option<f64>,
}

/// The sleeps in one region's history, with no prices. `asleep` has the ARNs of the groups that still sleep.
pub fn sleeps(history: &[Change], asleep: &BTreeSet<String>, now: Timestamp) -> Vec<Sleep> {
    let desired = |sizes| Sizes::deserialize(sizes).map_or(0, Sizes::desired);
    let mut changes: Vec<_> = history.iter().filter(|change| change.job == Job::Capacity && was_made(change)).collect();
    changes.sort_by_key(|change| change.at);
    let (mut open, mut ended) = (BTreeMap::<_, Sleep>::new(), Vec::new());
    for change in changes {
        let (group, before, after) = (&change.resource, desired(&change.before), desired(&change.after));
        if before > 0 || after > 0 {
            ended.extend(open.remove(group).map(|sleep| Sleep { until: (before == 0).then_some(change.at), ..sleep }));
        }
        if change.action == SLEEP && before > 0 {
            open.insert(
                group,
                Sleep { group: group.clone(), nodes: before, from: change.at, until: None, hourly_price: None },
            );
        }
    }
    ended
        .extend(open.into_values().map(|sleep| Sleep { until: asleep.contains(&sleep.group).then_some(now), ..sleep }));
    ended
}

fn was_made(change: &Change) -> bool {
    matches!(change.state, ChangeState::Done | ChangeState::Undone)
}

/// The deletions of a month that were not undone.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Volumes {
    pub deleted: usize,
    pub gib: u64,
    pub monthly_usd: f64,
    /// How many have no price, and so are not in `monthly_usd`.
    pub unpriced: usize,
}

/// The snapshots of deleted volumes that existed during a month.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Snapshots {
    pub count: usize,
    pub gib: u64,
    /// Their cost for a whole month, if every block of each volume had data.
    pub max_monthly_usd: f64,
    /// The same, for the part of the month in which each existed.
    pub max_usd: f64,
    pub unpriced: usize,
}

/// The deleted volumes that were in Recycle Bin during a month, and their cost for that time.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RecycleBin {
    pub count: usize,
    pub usd: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Nodes {
    pub hours_asleep: f64,
    pub on_demand_usd: f64,
    /// The part of `hours_asleep` that has no price.
    pub unpriced_hours: f64,
    /// Sleeps that are not counted, because their end is not recorded.
    pub sleeps_without_end: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Totals {
    pub month: Month,
    pub volumes: Volumes,
    pub snapshots: Snapshots,
    pub recycle_bin: RecycleBin,
    pub nodes: Nodes,
}

impl Totals {
    pub fn new(month: Month, deletions: &[Deletion], sleeps: &[Sleep]) -> Self {
        let (mut volumes, mut snapshots, mut nodes) = (Volumes::default(), Snapshots::default(), Nodes::default());
        let month_hours = month.hours_of(Timestamp::MIN, Timestamp::MAX);
        let mut recycle_bin = RecycleBin::default();
        for deletion in deletions {
            let hours = month.hours_of(deletion.at, deletion.recycled_until);
            recycle_bin.count += usize::from(hours > 0.0);
            recycle_bin.usd += to_dollars(deletion.monthly_cents.unwrap_or(0)) * hours / month_hours;
            if Month::of(deletion.at) == month && !deletion.is_undone {
                volumes.deleted += 1;
                volumes.gib += deletion.gib;
                volumes.monthly_usd += to_dollars(deletion.monthly_cents.unwrap_or(0));
                volumes.unpriced += usize::from(deletion.monthly_cents.is_none());
            }
            let hours = month.hours_of(deletion.at, deletion.snapshot_until);
            if hours > 0.0 || Month::of(deletion.at) == month {
                let dollars = deletion.snapshot_dollars.unwrap_or(0.0);
                snapshots.count += 1;
                snapshots.gib += deletion.gib;
                snapshots.max_monthly_usd += dollars;
                snapshots.max_usd += dollars * hours / month_hours;
                snapshots.unpriced += usize::from(deletion.snapshot_dollars.is_none());
            }
        }
        for sleep in sleeps {
            let hours = sleep.until.map_or(0.0, |until| month.hours_of(sleep.from, until) * f64::from(sleep.nodes));
            nodes.hours_asleep += hours;
            match sleep.hourly_price {
                Some(price) => nodes.on_demand_usd += hours * price,
                None => nodes.unpriced_hours += hours,
            }
            nodes.sleeps_without_end += usize::from(sleep.until.is_none() && Month::of(sleep.from) == month);
        }
        for dollars in [
            &mut volumes.monthly_usd,
            &mut snapshots.max_monthly_usd,
            &mut snapshots.max_usd,
            &mut recycle_bin.usd,
            &mut nodes.on_demand_usd,
        ] {
            *dollars = to_dollars(to_cents(*dollars));
        }
        for hours in [&mut nodes.hours_asleep, &mut nodes.unpriced_hours] {
            *hours = (*hours * 10.0).round() / 10.0;
        }
        Self { month, volumes, snapshots, recycle_bin, nodes }
    }
}
