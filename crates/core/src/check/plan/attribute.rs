//! A value in a resource, with the marks that the plan keeps beside it.

use serde_json::Value;

use crate::tags::{self, Tags};

#[derive(Clone, Copy)]
pub struct Attribute<'p> {
    pub value: &'p Value,
    /// Of the same shape as the value, until a `true` covers all that is below it.
    pub(super) sensitive: &'p Value,
    pub(super) unknown: &'p Value,
}

impl<'p> Attribute<'p> {
    pub fn get(self, member: impl serde_json::value::Index + Copy) -> Self {
        let mark = |marks: &'p Value| if *marks == true { marks } else { &marks[member] };
        Self { value: &self.value[member], sensitive: mark(self.sensitive), unknown: mark(self.unknown) }
    }

    /// The first, and usually only, block of this name.
    pub fn block(self, name: &str) -> Self {
        self.get(name).get(0)
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        (0..self.value.as_array().map_or(0, Vec::len)).map(move |index| self.get(index))
    }

    /// The provider writes an unset string as an empty one.
    pub fn text(self) -> Option<&'p str> {
        self.value.as_str().filter(|text| !text.is_empty())
    }

    pub fn texts(self) -> Vec<String> {
        self.items().filter_map(Self::text).map(str::to_owned).collect()
    }

    pub fn number(self) -> Option<u32> {
        whole_number(self.value)
    }

    /// Whether any part must not be printed.
    pub fn is_sensitive(self) -> bool {
        any_mark(self.sensitive)
    }

    /// Whether any part is known only after the apply.
    pub fn is_unknown(self) -> bool {
        any_mark(self.unknown)
    }

    /// A resource's or a device's tags, with the provider's defaults where they are known. An unknown
    /// value is left out.
    pub fn tags(self) -> Tags {
        let pairs = ["tags_all", "tags"].into_iter().filter_map(|name| self.value[name].as_object()).flatten();
        pairs.filter_map(|(key, value)| Some((key, value.as_str()?))).collect()
    }

    /// Whether this tag may turn out to be there. `tags_all` is unknown for many a new resource, so only
    /// `tags` counts.
    pub fn has_unknown_tag(self, key: &str) -> bool {
        let marks = self.get("tags").unknown;
        *marks == true
            || marks.as_object().is_some_and(|marks| marks.keys().any(|written| tags::normal(written) == key))
    }

    /// The provider copies `tags` into `tags_all` without its marks, so a mark on either covers both.
    pub fn has_sensitive_tags(self) -> bool {
        self.get("tags").is_sensitive() || self.get("tags_all").is_sensitive()
    }
}

/// A value given with `-var` arrives as a string.
pub fn whole_number(value: &Value) -> Option<u32> {
    match value {
        Value::String(text) => text.trim().parse().ok(),
        _ => value.as_f64().filter(|number| number.fract() == 0.0).and_then(|number| (number as i64).try_into().ok()),
    }
}

fn any_mark(marks: &Value) -> bool {
    match marks {
        Value::Array(items) => items.iter().any(any_mark),
        Value::Object(members) => members.values().any(any_mark),
        _ => *marks == true,
    }
}
