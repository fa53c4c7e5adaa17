//! Adds up items, month by month.

use jiff::Timestamp;
use serde::Serialize;

use super::item::{HourlyPrices, Item, Kind};
use super::month::Month;
use crate::prices::to_dollars;

const WEEKS_PER_MONTH: f64 = 365.0 / 12.0 / 7.0;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Amounts {
    pub saved_usd: f64,
    pub cost_usd: f64,
    /// Negative if the cost is higher.
    pub net_usd: f64,
}

impl Amounts {
    fn new(saved: f64, cost: f64) -> Self {
        Self { saved_usd: cents(saved), cost_usd: cents(cost), net_usd: cents(saved - cost) }
    }
}

/// Deleted volumes that were not restored.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Volumes {
    pub deleted: usize,
    pub gib: u64,
    pub monthly_usd: f64,
    /// How many have no price, and so are not in `monthly_usd`.
    pub unpriced: usize,
}

impl Volumes {
    fn add(&mut self, gib: u64, monthly_cents: Option<u64>) {
        self.deleted += 1;
        self.gib += gib;
        self.monthly_usd += to_dollars(monthly_cents.unwrap_or(0));
        self.unpriced += usize::from(monthly_cents.is_none());
    }
}

/// The volumes that were deleted in this month or earlier.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct AllVolumes {
    #[serde(flatten)]
    pub volumes: Volumes,
    /// Their price for the part of the month in which each did not exist.
    pub saved_usd: f64,
}

/// The snapshots that existed during a month.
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
pub struct NodeHours {
    pub hours_asleep: f64,
    pub on_demand_usd: f64,
    /// The part of `hours_asleep` that has no price.
    pub unpriced_hours: f64,
    /// Sleeps that are not counted, because their end is not recorded.
    pub sleeps_without_end: usize,
}

impl NodeHours {
    fn add(&mut self, hours: f64, price: Option<f64>) {
        self.hours_asleep += hours;
        match price {
            Some(price) => self.on_demand_usd += hours * price,
            None => self.unpriced_hours += hours,
        }
    }

    fn round(&mut self) {
        self.on_demand_usd = cents(self.on_demand_usd);
        for hours in [&mut self.hours_asleep, &mut self.unpriced_hours] {
            *hours = (*hours * 10.0).round() / 10.0;
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Totals {
    pub month: Month,
    pub total: Amounts,
    /// Of this month and all earlier ones.
    pub running_total: Amounts,
    /// Those deleted in this month.
    pub volumes: Volumes,
    pub all_volumes: AllVolumes,
    pub snapshots: Snapshots,
    pub recycle_bin: RecycleBin,
    pub nodes: NodeHours,
}

impl Totals {
    /// The months before `last` from the first that has an item, and `last`.
    pub fn until(last: Month, items: &[&Item], prices: &HourlyPrices) -> (Vec<Self>, Self) {
        let first = items.iter().filter_map(|item| item.start()).min().map_or(last, Month::of).min(last);
        let (mut earlier, mut totals) = (Vec::new(), Self::new(first, Amounts::default(), items, prices));
        while totals.month < last {
            let next = Self::new(totals.month.plus(1), totals.running_total, items, prices);
            earlier.push(std::mem::replace(&mut totals, next));
        }
        (earlier, totals)
    }

    fn new(month: Month, before: Amounts, items: &[&Item], prices: &HourlyPrices) -> Self {
        let (mut volumes, mut all_volumes) = (Volumes::default(), AllVolumes::default());
        let (mut snapshots, mut recycle_bin) = (Snapshots::default(), RecycleBin::default());
        let mut hours = NodeHours::default();
        let month_hours = month.hours_of(Timestamp::MIN, Timestamp::MAX);
        let share = |from, until| month.hours_of(from, until) / month_hours;
        for item in items.iter().filter(|item| item.start().is_some_and(|start| Month::of(start) <= month)) {
            let is_new = item.start().map(Month::of) == Some(month);
            match item.kind {
                Kind::Deletion { at, saves_until, recycled_until, gib, monthly_cents } => {
                    let monthly_usd = to_dollars(monthly_cents.unwrap_or(0));
                    recycle_bin.count += usize::from(share(at, recycled_until) > 0.0);
                    recycle_bin.usd += monthly_usd * share(at, recycled_until);
                    let Some(until) = saves_until else { continue };
                    all_volumes.volumes.add(gib, monthly_cents);
                    all_volumes.saved_usd += monthly_usd * share(at, until);
                    if is_new {
                        volumes.add(gib, monthly_cents);
                    }
                }
                Kind::Snapshot { from, until, gib, monthly_usd } if is_new || share(from, until) > 0.0 => {
                    snapshots.count += 1;
                    snapshots.gib += gib;
                    snapshots.max_monthly_usd += monthly_usd.unwrap_or(0.0);
                    snapshots.max_usd += monthly_usd.unwrap_or(0.0) * share(from, until);
                    snapshots.unpriced += usize::from(monthly_usd.is_none());
                }
                Kind::Sleep { ref nodes, from, until: Some(until) } => {
                    for nodes in nodes {
                        hours.add(month.hours_of(from, until) * f64::from(nodes.count), nodes.hourly_price(prices));
                    }
                }
                Kind::Sleep { until: None, .. } => hours.sleeps_without_end += usize::from(is_new),
                _ => {}
            }
        }
        hours.round();
        for dollars in [
            &mut volumes.monthly_usd,
            &mut all_volumes.volumes.monthly_usd,
            &mut all_volumes.saved_usd,
            &mut snapshots.max_monthly_usd,
            &mut snapshots.max_usd,
            &mut recycle_bin.usd,
        ] {
            *dollars = cents(*dollars);
        }
        let total = Amounts::new(all_volumes.saved_usd + hours.on_demand_usd, snapshots.max_usd + recycle_bin.usd);
        let running_total = Amounts::new(before.saved_usd + total.saved_usd, before.cost_usd + total.cost_usd);
        Self { month, total, running_total, volumes, all_volumes, snapshots, recycle_bin, nodes: hours }
    }
}

/// What enforce mode would save in each month, once Recycle Bin and the snapshots no longer cost anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Forecast {
    pub monthly_usd: f64,
    pub volumes: usize,
    pub volumes_usd: f64,
    pub node_hours: f64,
    pub nodes_usd: f64,
    /// How many volumes and groups have no price.
    pub unpriced: usize,
}

impl Forecast {
    pub fn new(items: &[&Item], prices: &HourlyPrices) -> Self {
        let (mut volumes, mut hours, mut unpriced_groups) = (Volumes::default(), NodeHours::default(), 0);
        for item in items {
            match &item.kind {
                Kind::PlannedDeletion { monthly_cents } => volumes.add(0, *monthly_cents),
                Kind::PlannedSleeps { nodes, hours_per_week } => {
                    hours.add(hours_per_week * WEEKS_PER_MONTH * f64::from(nodes.count), nodes.hourly_price(prices));
                    unpriced_groups += usize::from(nodes.hourly_price(prices).is_none());
                }
                _ => {}
            }
        }
        hours.round();
        Self {
            monthly_usd: cents(cents(volumes.monthly_usd) + hours.on_demand_usd),
            volumes: volumes.deleted,
            volumes_usd: cents(volumes.monthly_usd),
            node_hours: hours.hours_asleep,
            nodes_usd: hours.on_demand_usd,
            unpriced: volumes.unpriced + unpriced_groups,
        }
    }
}

/// Rounds to whole cents. Adding zero turns -0.0 into 0.0.
fn cents(dollars: f64) -> f64 {
    (dollars * 100.0).round() / 100.0 + 0.0
}
