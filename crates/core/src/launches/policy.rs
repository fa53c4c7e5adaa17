//! What a group's tags allow.

use super::model::asg::LaunchGroup;
use super::model::catalog::TypeName;
use crate::tags::{self, TagError, Tags};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptIn {
    /// With the types of `remediator:types`, if the group has that tag.
    Repair(Option<Vec<TypeName>>),
    Absent,
    Refused,
    Kept,
    Invalid(TagError),
}

impl LaunchGroup {
    pub fn opt_in(&self) -> OptIn {
        if self.tags.keep() {
            return OptIn::Kept;
        }
        match (allows_repair(&self.tags), allowed_types(&self.tags)) {
            (Ok(None), _) => OptIn::Absent,
            (Ok(Some(false)), _) => OptIn::Refused,
            (Ok(Some(true)), Ok(types)) => OptIn::Repair(types),
            (Err(error), _) | (_, Err(error)) => OptIn::Invalid(error),
        }
    }

    /// Whether the group has both `remediator:keep` and an opt-in, so that the function must remember the first.
    pub fn has_kept_opt_in(&self) -> bool {
        self.tags.keep() && self.may_have_opt_in()
    }

    pub(super) fn may_have_opt_in(&self) -> bool {
        !matches!(allows_repair(&self.tags), Ok(None | Some(false)))
    }

    /// Whether the function reports why the group cannot launch. That needs no tag, but a refusal stops it.
    pub fn is_diagnosed(&self) -> bool {
        !matches!(self.opt_in(), OptIn::Refused | OptIn::Kept)
    }

    /// Whether the group has no opt-in, and could be repaired if it had one.
    pub fn is_untagged(&self) -> bool {
        self.opt_in() == OptIn::Absent && self.nodegroup().is_none()
    }

    /// Whether a function's sweep reads more about the group than its listing. An untagged group has a record for a
    /// day after a failed launch, so that a sweep sees it recover.
    pub fn needs_sweep(&self, has_record: bool) -> bool {
        match self.is_untagged() {
            true => has_record || self.is_below_desired() || self.has_wrong_control_plane_size(),
            false => self.is_diagnosed() || self.has_kept_opt_in(),
        }
    }

    /// Whether `remediator:permanent-types` says that the group's own settings have these types.
    pub(super) fn confirms_types(&self, types: &[TypeName]) -> bool {
        let confirmed = self.tags.read(tags::PERMANENT_TYPES, parse_types).ok().flatten();
        confirmed.is_some_and(|confirmed| types.iter().all(|name| confirmed.contains(name)))
    }
}

/// The errors in `remediator:launch` and `remediator:types`.
pub fn tag_errors(tags: &Tags) -> Vec<TagError> {
    allows_repair(tags).err().into_iter().chain(allowed_types(tags).err()).collect()
}

fn allows_repair(tags: &Tags) -> Result<Option<bool>, TagError> {
    tags.read(tags::LAUNCH, |value| match tags::parse_bool(value) {
        Some(false) => Ok(false),
        _ if tags::normal(value) == "repair" => Ok(true),
        _ => Err("it is neither repair nor false".to_owned()),
    })
}

/// The types of `remediator:types`, best first.
pub fn allowed_types(tags: &Tags) -> Result<Option<Vec<TypeName>>, TagError> {
    tags.read(tags::TYPES, parse_types)
}

fn parse_types(value: &str) -> Result<Vec<TypeName>, String> {
    let mut types = Vec::new();
    for word in tags::normal(value).split([' ', ',']).filter(|word| !word.is_empty()) {
        let is_part = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if !word.split_once('.').is_some_and(|(family, size)| is_part(family) && is_part(size)) {
            return Err(format!("{word:?} is not the name of an instance type"));
        }
        if !types.contains(&word.into()) {
            types.push(TypeName::from(word));
        }
    }
    if types.is_empty() { Err("it names no instance type".to_owned()) } else { Ok(types) }
}
