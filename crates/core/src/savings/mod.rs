//! What the recorded changes saved and cost, by calendar month in UTC.
//!
//! [`volumes`] and [`sleeps`] turn one region's history into [`Item`]s. [`Totals`] adds up any choice of items.

mod item;
mod month;
mod sleeps;
mod totals;
mod volumes;

pub use item::{HourlyPrices, Item};
pub use month::Month;
pub use sleeps::{LiveGroup, LiveGroups, groups_to_read, sleeps};
pub use totals::{Amounts, Forecast, Totals};
pub use volumes::{LiveVolumes, VolumeHistory};
