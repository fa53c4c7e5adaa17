//! What a group's tags allow.

use super::Group;
use crate::schedule::Calendar;
use crate::tags::{self, CAPACITY, DESIRED, SCHEDULE, TagError, parse_bool};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consent {
    Absent,
    Refused,
    Repair,
    RepairAndShrink,
}

/// Each tag is read by itself, so that a bad one stops only what depends on it.
#[derive(Clone, Debug)]
pub struct Policy {
    pub consent: Result<Consent, TagError>,
    pub desired: Result<Option<u32>, TagError>,
    pub calendar: Result<Option<Calendar>, TagError>,
    /// A tag says `false`: the owner knows of us, and wants no advice on this group.
    pub declined: bool,
}

impl Policy {
    pub fn of(group: &Group) -> Self {
        let calendar = Calendar::from_tags(&group.tags);
        let unscheduled = group.tags.has(SCHEDULE) && matches!(calendar, Ok(None));
        let implied = if matches!(calendar, Ok(Some(_))) { Consent::Repair } else { Consent::Absent };
        let consent = if group.id.is_nodegroup() {
            group.tags.read(CAPACITY, consent).map(|written| written.unwrap_or(implied))
        } else {
            Ok(Consent::Absent)
        };
        let desired = group.tags.read(DESIRED, node_count);
        Self { declined: unscheduled || consent == Ok(Consent::Refused), consent, desired, calendar }
    }

    pub fn errors(&self) -> impl Iterator<Item = &TagError> {
        [self.consent.as_ref().err(), self.calendar.as_ref().err(), self.desired.as_ref().err()].into_iter().flatten()
    }

    pub fn calendar(&self) -> Option<&Calendar> {
        self.calendar.as_ref().ok()?.as_ref()
    }

    pub fn allows_repair(&self) -> bool {
        matches!(self.consent, Ok(Consent::Repair | Consent::RepairAndShrink))
    }
}

fn consent(value: &str) -> Result<Consent, String> {
    match (tags::normal(value).as_str(), parse_bool(value)) {
        ("repair", _) | (_, Some(true)) => Ok(Consent::Repair),
        ("repair-and-shrink", _) => Ok(Consent::RepairAndShrink),
        (_, Some(false)) => Ok(Consent::Refused),
        _ => Err("it must be repair, repair-and-shrink or false".to_owned()),
    }
}

fn node_count(value: &str) -> Result<u32, String> {
    let count = value.parse::<i32>().ok().and_then(|count| count.try_into().ok());
    count.ok_or_else(|| "it must be a whole number of nodes".to_owned())
}
