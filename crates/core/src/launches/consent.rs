//! What a group's tags allow.

use super::{Group, Owner, TypeName};
use crate::tags::{self, TagError, Tags};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Consent {
    /// With the types of `remediator:types`, if it is there.
    Given(Option<Vec<TypeName>>),
    Absent,
    Refused,
    Kept,
    Unreadable(TagError),
}

impl Group {
    pub fn consent(&self) -> Consent {
        if self.tags.keep() {
            return Consent::Kept;
        }
        let launch = self.tags.read(tags::LAUNCH, |value| match tags::parse_bool(value) {
            Some(false) => Ok(false),
            _ if tags::normal(value) == "repair" => Ok(true),
            _ => Err("it is neither repair nor false".to_owned()),
        });
        match (launch, allowed_types(&self.tags)) {
            (Ok(None), _) => Consent::Absent,
            (Ok(Some(false)), _) => Consent::Refused,
            (Ok(Some(true)), Ok(types)) => Consent::Given(types),
            (Err(error), _) | (_, Err(error)) => Consent::Unreadable(error),
        }
    }

    /// Whether the function looks at the group. A managed node group needs no tag, as it is never changed.
    pub fn is_watched(&self) -> bool {
        match self.consent() {
            Consent::Given(_) | Consent::Unreadable(_) => true,
            Consent::Absent => matches!(self.owner(), Owner::Eks { .. }),
            Consent::Refused | Consent::Kept => false,
        }
    }
}

/// The types of `remediator:types`, best first.
pub fn allowed_types(tags: &Tags) -> Result<Option<Vec<TypeName>>, TagError> {
    tags.read(tags::TYPES, |value| {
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
    })
}
