//! A schedule, its closed dates and its `awake-until`, as transitions at real times.

use std::ops::Range;

use jiff::civil::{Date, Time};
use jiff::{SignedDuration, Span, Timestamp};

use super::dates::{ClosedDates, parse_moment};
use super::lex::SyntaxError;
use super::week::{Schedule, Window};
use super::zone;
use crate::tags::{AWAKE_UNTIL, CLOSED, SCHEDULE, TagError, Tags, parse_bool};
use crate::text;
use crate::time::days;

/// Every window repeats within a week, so the last transition is no older than this, or there is none.
const LOOKBACK: SignedDuration = days(8);
/// The next transitions are searched 14 days at a time, for about two years.
const STRIDE: SignedDuration = days(14);
const STRIDES: i32 = 53;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Calendar {
    pub schedule: Schedule,
    pub closed: ClosedDates,
    pub awake_until: Option<Timestamp>,
}

/// Whether a group should be awake at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DesiredState {
    pub awake: bool,
    /// The last opening if awake, or else the last closing. A closed date's windows still close.
    pub since: Option<Timestamp>,
    /// The closing that `remediator:awake-until` has postponed.
    pub postponed_stop: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transition {
    pub at: Timestamp,
    pub wakes: bool,
}

fn shift(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(time)
}

impl Calendar {
    /// `None` if there is no schedule, or its tag is `false`.
    pub(crate) fn from_tags(tags: &Tags) -> Result<Option<Self>, TagError> {
        fn marked<T>(value: &str, result: Result<T, SyntaxError>) -> Result<T, String> {
            result.map_err(|error| error.marked(value))
        }
        let schedule = tags.read(SCHEDULE, |value| match parse_bool(value) {
            Some(false) => Ok(None),
            _ => marked(value, value.parse::<Schedule>()).map(Some),
        })?;
        let Some(schedule) = schedule.flatten() else { return Ok(None) };
        // `false` overrides the cluster's tag, and an unset Terraform variable is often empty.
        let is_unset = |value: &str| value.is_empty() || parse_bool(value) == Some(false);
        let closed = tags.read(CLOSED, |value| (!is_unset(value)).then(|| marked(value, value.parse())).transpose())?;
        let until = |value: &str| {
            (!is_unset(value)).then(|| parse_moment(value, &schedule.zone).map_err(|error| error.problem)).transpose()
        };
        let awake_until = tags.read(AWAKE_UNTIL, until)?.flatten();
        Ok(Some(Self { schedule, closed: closed.flatten().unwrap_or_default(), awake_until }))
    }

    /// Changes when the hours, the zone or the closed dates change, but not when only their spelling does.
    pub(crate) fn id(&self) -> String {
        let Schedule { windows, stops, .. } = &self.schedule;
        let times = windows.iter().chain(stops).map(|Window { day, from, to }| format!("{day} {from} {to}"));
        let parts: Vec<_> = times.chain(self.closed.ranges()).collect();
        text::digest(&[self.schedule.zone_name(), &parts.join(",")])
    }

    pub fn desired_state(&self, now: Timestamp) -> DesiredState {
        let recent = shift(now, -LOOKBACK)..now;
        let is_recent = |transition: &Timestamp| recent.start < *transition && *transition <= now;
        let open = self.intervals(&recent, &self.closed);
        if let Some(interval) = open.iter().find(|interval| interval.contains(&now)) {
            return DesiredState { awake: true, since: Some(interval.start).filter(is_recent), postponed_stop: None };
        }
        let usual = if self.closed == ClosedDates::default() {
            Vec::new()
        } else {
            self.intervals(&recent, &ClosedDates::default())
        };
        let closings = open.iter().chain(&usual).map(|interval| interval.end).chain(self.stops(&recent));
        let closing = closings.filter(is_recent).max();
        if self.awake_until.is_some_and(|until| now < until) {
            return DesiredState { awake: true, since: None, postponed_stop: closing };
        }
        DesiredState { awake: false, since: closing.max(self.awake_until.filter(is_recent)), postponed_stop: None }
    }

    /// Each change between awake and asleep after a time.
    pub fn transitions(&self, after: Timestamp) -> impl Iterator<Item = Transition> {
        (0..STRIDES).flat_map(move |n| {
            let period = shift(after, STRIDE * n)..shift(after, STRIDE * (n + 1));
            let mut intervals = self.intervals(&period, &self.closed);
            intervals.extend(self.awake_until.map(|until| Timestamp::MIN..until));
            let transitions = merged(intervals)
                .into_iter()
                .flat_map(|up| [Transition { at: up.start, wakes: true }, Transition { at: up.end, wakes: false }]);
            let stops = self.stops(&period).into_iter().filter(|at| Some(*at) > self.awake_until);
            let transitions = transitions.chain(stops.map(|at| Transition { at, wakes: false }));
            transitions.filter(move |transition| period.start < transition.at && transition.at <= period.end)
        })
    }

    /// When a group that is up is next put to sleep, which may be on a closed date.
    pub(crate) fn next_closing(&self, after: Timestamp) -> Option<Timestamp> {
        let usual = Self { closed: ClosedDates::default(), ..self.clone() };
        [self, &usual]
            .iter()
            .filter_map(|calendar| calendar.transitions(after).find(|transition| !transition.wakes))
            .map(|transition| transition.at)
            .min()
    }

    pub(crate) fn next_opening(&self, after: Timestamp) -> Option<Timestamp> {
        if self.schedule.is_stop_only() {
            return None;
        }
        self.transitions(after).find(|transition| transition.wakes).map(|transition| transition.at)
    }

    /// `Mon 2027-01-11 09:00 Asia/Tokyo`.
    pub fn show(&self, time: Timestamp) -> String {
        format!("{} {}", self.schedule.zone.to_datetime(time).strftime("%a %Y-%m-%d %H:%M"), self.schedule.zone_name())
    }

    /// As [`Self::when`], for a subject: `on Mon 11 Jan at 09:00`.
    pub(crate) fn when_briefly(&self, transition: Option<Timestamp>) -> String {
        let show = |time| self.schedule.zone.to_datetime(time).strftime("on %a %-d %b at %H:%M").to_string();
        transition.map_or("at no set time".to_owned(), show)
    }

    /// A next closing or opening, to end a sentence: `on Mon 2027-01-11 09:00 Asia/Tokyo`.
    pub(crate) fn when(&self, transition: Option<Timestamp>) -> String {
        transition.map_or("at no time in the next two years".to_owned(), |time| format!("on {}", self.show(time)))
    }

    /// The open intervals in a period and a little beyond it, so that no interval is cut within the period.
    fn intervals(&self, period: &Range<Timestamp>, closed: &ClosedDates) -> Vec<Range<Timestamp>> {
        merged(self.occurrences(&self.schedule.windows, period, closed))
    }

    /// The stop times of a stop-only schedule in about this period, in order. They also apply on closed dates.
    fn stops(&self, period: &Range<Timestamp>) -> Vec<Timestamp> {
        if self.schedule.stops.is_empty() {
            return Vec::new();
        }
        let stops = self.occurrences(&self.schedule.stops, period, &ClosedDates::default());
        let mut times: Vec<_> = stops.into_iter().map(|stop| stop.start).collect();
        times.dedup();
        times
    }

    fn occurrences(
        &self,
        windows: &[Window],
        period: &Range<Timestamp>,
        closed: &ClosedDates,
    ) -> Vec<Range<Timestamp>> {
        let zone = &self.schedule.zone;
        let [first, last] =
            [shift(period.start, days(-2)), shift(period.end, days(1))].map(|time| zone.to_datetime(time).date());
        let moment = |date: Date, minute: u32| {
            zone::first_reached(
                zone,
                date.to_datetime(Time::midnight()).checked_add(SignedDuration::from_mins(minute.into())).ok()?,
            )
        };
        let dates =
            first.series(Span::new().days(1)).take_while(|date| *date <= last).filter(|date| !closed.contains(*date));
        let intervals = dates.flat_map(|date| {
            let day = u32::from(date.weekday().to_monday_zero_offset().unsigned_abs());
            let windows = windows.iter().filter(move |window| window.day == day);
            windows.filter_map(move |window| Some(moment(date, window.from)?..moment(date, window.to)?))
        });
        intervals.collect()
    }
}

/// Intervals that touch become one, so that there is no transition between them.
fn merged(mut intervals: Vec<Range<Timestamp>>) -> Vec<Range<Timestamp>> {
    intervals.retain(|interval| !interval.is_empty());
    intervals.sort_by_key(|interval| interval.start);
    intervals.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    intervals
}
