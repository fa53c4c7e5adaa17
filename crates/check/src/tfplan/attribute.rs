//! A value in a resource, with the plan's marks for sensitive and unknown values.

use remediator_core::tags::{self, Tag, Tags};
use serde_json::Value;

#[derive(Clone, Copy)]
pub struct Attribute<'p> {
    pub value: &'p Value,
    /// Has the same structure as the value. A `true` applies to everything below it.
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

    /// The names of an object's members, including those that are known only after the apply.
    pub fn names(self) -> impl Iterator<Item = &'p String> {
        [self.value, self.unknown].into_iter().filter_map(Value::as_object).flat_map(|members| members.keys())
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

    /// Whether the whole value, and not only a part of it, is known only after the apply.
    pub fn is_wholly_unknown(self) -> bool {
        *self.unknown == true
    }

    /// A resource's or a device's tags, with the provider's defaults where they are known.
    pub fn tags(self) -> PlannedTags<'p> {
        // `tags_all` is often unknown as a whole for a new resource, which gives no information about one tag.
        let with_defaults = Self { unknown: &Value::Null, ..self.get("tags_all") };
        PlannedTags::default().and(with_defaults).and(self.get("tags"))
    }
}

/// Tags, as far as a plan shows them.
#[derive(Default)]
pub struct PlannedTags<'p> {
    /// A tag whose value is unknown is left out.
    pub known: Tags,
    /// The provider copies `tags` into `tags_all` without its marks, so one mark covers every tag.
    pub sensitive: bool,
    unknown: Vec<&'p Value>,
    has_unknown_pair: bool,
}

impl<'p> PlannedTags<'p> {
    /// These tags, and those of another map, which take precedence.
    pub fn and(mut self, map: Attribute<'p>) -> Self {
        let pairs = map.value.as_object().into_iter().flatten();
        let added = pairs.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
        self.known = self.known.iter().chain(added).collect();
        self.sensitive |= map.is_sensitive();
        self.unknown.push(map.unknown);
        self
    }

    /// Adds a tag that is written as `key` and `value` attributes, as in the `tag` block of an Auto Scaling group.
    pub fn and_pair(mut self, pair: Attribute<'p>) -> Self {
        let (key, value) = (pair.get("key"), pair.get("value"));
        self.known = self.known.iter().chain(key.text().zip(value.value.as_str())).collect();
        self.sensitive |= key.is_sensitive() || value.is_sensitive();
        self.has_unknown_pair |= key.is_unknown() || value.is_unknown();
        self
    }

    /// Whether this tag may be present after the apply although the plan does not show it.
    pub fn may_have(&self, tag: Tag) -> bool {
        self.has_unknown_pair
            || self.unknown.iter().any(|marks| match marks {
                Value::Object(marks) => marks.keys().any(|key| tags::normal(key) == tag.key),
                _ => **marks == true,
            })
    }
}

/// The provider writes some numbers as strings.
fn whole_number(value: &Value) -> Option<u32> {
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
