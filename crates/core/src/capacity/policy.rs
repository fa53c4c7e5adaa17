//! What a group's tags allow.

use super::cluster::KarpenterMode;
use super::model::Group;
use super::schedule::{Calendar, suggest};
use crate::outcome::Outcome;
use crate::scope::Job;
use crate::tags::{self, CAPACITY, DESIRED, SCHEDULE, TagError, Tags, assignment, parse_bool};

/// The value of `remediator:capacity`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OptIn {
    Absent,
    Refused,
    Repair,
    RepairAndShrink,
}

/// Each tag is read separately, so that an invalid one stops only what depends on it.
#[derive(Clone, Debug)]
pub struct TagPolicy {
    pub opt_in: Result<OptIn, TagError>,
    pub desired: Result<Option<u32>, TagError>,
    pub calendar: Result<Option<Calendar>, TagError>,
    /// A tag says `false`, so the owner wants no advice for this group.
    pub opted_out: bool,
}

impl TagPolicy {
    pub fn of(group: &Group) -> Self {
        let calendar = Calendar::from_tags(&group.tags);
        let is_schedule_off = group.tags.has(SCHEDULE) && matches!(calendar, Ok(None));
        let implied = if matches!(calendar, Ok(Some(_))) { OptIn::Repair } else { OptIn::Absent };
        let opt_in = if group.id.is_nodegroup() {
            group.tags.read(CAPACITY, parse_opt_in).map(|written| written.unwrap_or(implied))
        } else {
            Ok(OptIn::Absent)
        };
        let desired = group.tags.read(DESIRED, parse_node_count);
        Self { opted_out: is_schedule_off || opt_in == Ok(OptIn::Refused), opt_in, desired, calendar }
    }

    pub fn errors(&self) -> impl Iterator<Item = &TagError> {
        [self.opt_in.as_ref().err(), self.calendar.as_ref().err(), self.desired.as_ref().err()].into_iter().flatten()
    }

    pub fn calendar(&self) -> Option<&Calendar> {
        self.calendar.as_ref().ok()?.as_ref()
    }

    pub fn allows_repair(&self) -> bool {
        matches!(self.opt_in, Ok(OptIn::Repair | OptIn::RepairAndShrink))
    }
}

/// The invalid values among the tags that the `capacity` job reads.
pub fn tag_errors(tags: &Tags) -> Vec<TagError> {
    let (opt_in, desired) = (tags.read(CAPACITY, parse_opt_in), tags.read(DESIRED, parse_node_count));
    [opt_in.err(), Calendar::from_tags(tags).err(), desired.err(), KarpenterMode::of(tags).err()]
        .into_iter()
        .flatten()
        .collect()
}

/// The `bad-tag` outcome. For hours and dates, the example is the user's own value, corrected.
pub fn tag_error_outcome(error: &TagError, resource: &str) -> Outcome {
    let outcome = error.outcome(Job::Capacity, resource);
    match suggest::for_tag(&error.key, &error.value) {
        Some(value) => outcome.with_fix(format!(
            "Write the tag once, like this: {}\nCheck that this is what you meant, and replace any placeholder.",
            assignment(&error.key, &value)
        )),
        None => outcome,
    }
}

fn parse_opt_in(value: &str) -> Result<OptIn, String> {
    match (tags::normal(value).as_str(), parse_bool(value)) {
        ("repair", _) | (_, Some(true)) => Ok(OptIn::Repair),
        ("repair-and-shrink", _) => Ok(OptIn::RepairAndShrink),
        (_, Some(false)) => Ok(OptIn::Refused),
        _ => Err("it must be repair, repair-and-shrink or false".to_owned()),
    }
}

fn parse_node_count(value: &str) -> Result<u32, String> {
    let count = value.parse::<i32>().ok().and_then(|count| count.try_into().ok());
    count.ok_or_else(|| "it must be a whole number of nodes".to_owned())
}
