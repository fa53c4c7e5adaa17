//! A calendar month in UTC.

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};
use serde::{Serialize, Serializer};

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
    pub(super) fn hours_of(self, from: Timestamp, until: Timestamp) -> f64 {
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
