//! A daily limit, shared by all invocations through one record for each limit and UTC day.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::record::Record;
use crate::settings::Settings;
use crate::time;

/// The name of the limit on volume deletions. A hub can also apply it to all accounts together.
pub const DELETES: &str = "deletes";
/// As many reservations as fit in one DynamoDB item, with room to spare.
pub const MAX_RESERVATIONS: usize = 10_000;

/// How many deletions a limit really allows.
pub fn effective_limit(limit: u32) -> usize {
    MAX_RESERVATIONS.min(limit as usize)
}

/// A daily limit. The name is a part of the record's id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub name: &'static str,
    pub limit: u32,
}

impl Quota {
    pub fn deletes(settings: &Settings) -> Self {
        Self { name: DELETES, limit: settings.max_deletes_per_day }
    }
}

/// Which daily limit refused a reservation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReachedLimit {
    /// That of the account and region, which is in the settings.
    Own,
    Organization(u32),
}

/// What one write needs from a daily limit. Asking again with the same key reserves nothing more.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaRequest {
    pub quota: Quota,
    pub key: String,
    pub amount: u32,
    /// What a batch has already reserved. The executor then neither reserves nor refunds.
    pub reserved: Option<Rc<Reservations>>,
}

/// The keys that hold a reservation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservations {
    pub quota: Quota,
    pub record_id: String,
    pub keys: BTreeSet<String>,
    /// If not, the executor must still reserve for each write.
    pub is_final: bool,
    /// The limit that refused the other keys.
    pub reached: ReachedLimit,
}

impl Reservations {
    /// A reservation is valid only on the UTC day on which it was made.
    pub fn holds(&self, key: &str, now: Timestamp) -> bool {
        self.keys.contains(key) && self.record_id == DailyQuota::id(self.quota.name, now)
    }

    /// `None` if the key holds a reservation.
    pub fn refusal(&self, key: &str, now: Timestamp) -> Option<ReachedLimit> {
        (!self.holds(key, now)).then_some(self.reached)
    }
}

/// The reservations of one day, in the order in which they were made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DailyQuota {
    pub opened_at: Timestamp,
    #[serde(rename = "grants")]
    pub reservations: Vec<(String, u32)>,
}

impl Record for DailyQuota {
    const KIND: &'static str = "budget";

    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.opened_at + time::days(7))
    }
}

impl DailyQuota {
    pub fn id(name: &str, now: Timestamp) -> String {
        format!("{name}#{}", now.strftime("%Y-%m-%d"))
    }

    pub fn new(now: Timestamp) -> Self {
        Self { opened_at: now, reservations: Vec::new() }
    }

    /// Reserves each request that fits under the limit, in order, and returns the keys that hold a reservation.
    /// Asking again with the same key costs nothing more.
    pub fn reserve(&mut self, limit: u32, requests: &[(String, u32)]) -> BTreeSet<String> {
        let mut used = 0u64;
        let mut totals: BTreeMap<String, u64> = BTreeMap::new();
        for (key, amount) in &self.reservations {
            used += u64::from(*amount);
            totals.insert(key.clone(), used);
        }
        let mut reserved = BTreeSet::new();
        for (key, amount) in requests {
            // An earlier reservation is invalid if the limit has since been lowered below it.
            let total = totals.get(key).copied().unwrap_or(used + u64::from(*amount));
            let is_new = !totals.contains_key(key);
            if total > u64::from(limit) || (is_new && self.reservations.len() >= MAX_RESERVATIONS) {
                continue;
            }
            if is_new {
                used = total;
                totals.insert(key.clone(), total);
                self.reservations.push((key.clone(), *amount));
            }
            reserved.insert(key.clone());
        }
        reserved
    }

    /// The record without this key's reservation, if it has one.
    pub fn without(&self, key: &str) -> Option<Self> {
        let reservations: Vec<_> = self.reservations.iter().filter(|(held, _)| held != key).cloned().collect();
        (reservations.len() < self.reservations.len()).then_some(Self { opened_at: self.opened_at, reservations })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ask(quota: &mut DailyQuota, limit: u32, requests: &[(&str, u32)]) -> Vec<String> {
        let requests: Vec<_> = requests.iter().map(|(key, amount)| ((*key).to_owned(), *amount)).collect();
        quota.reserve(limit, &requests).into_iter().collect()
    }

    #[test]
    fn a_reservation_is_counted_once_and_is_invalid_under_a_lower_limit() {
        let mut quota = DailyQuota::new(Timestamp::UNIX_EPOCH);
        assert_eq!(ask(&mut quota, 10, &[("a", 6), ("b", 6), ("c", 4)]), ["a", "c"]);
        assert_eq!(ask(&mut quota, 10, &[("d", 1), ("c", 4), ("a", 6)]), ["a", "c"]);
        assert_eq!(ask(&mut quota, 6, &[("a", 6), ("c", 4)]), ["a"]);
        assert!(ask(&mut quota, 0, &[("a", 6)]).is_empty());
    }
}
