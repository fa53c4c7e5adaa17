//! A Terraform value, which may be partly unknown, with marks that say how it may be printed and trusted.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::tfplan::path::Call;

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    Number(f64),
    Text(Rc<str>),
    List(Rc<[Value]>),
    /// Sorted if all its elements are known. It cannot be indexed.
    Set(Rc<[Value]>),
    Map(Rc<BTreeMap<String, Value>>),
    /// A resource instance, by its index in the plan.
    Resource(usize),
    /// The id or name of that resource instance, which is known only after the apply.
    Computed(usize),
    /// A module instance. Its outputs are evaluated when they are read.
    Module(Rc<[Call]>),
    /// The reason names variables and functions, and never a value.
    Unknown(Rc<str>),
    /// Terraform would raise an error, which `try` and `can` catch.
    Error,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    pub sensitive: bool,
    /// What the value was read from, if the expression around that reference is not available.
    pub guess: Option<Rc<str>>,
}

impl Marks {
    pub fn add(&mut self, other: &Self) {
        self.sensitive |= other.sensitive;
        self.guess = self.guess.take().or_else(|| other.guess.clone());
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Value {
    pub data: Data,
    /// These apply to every element too.
    pub marks: Marks,
    /// The number of values and bytes in it, counting shared elements each time.
    pub(super) size: usize,
}

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        let mut value = Self { data, marks: Marks::default(), size: 1 };
        let inner = value.as_text().map_or(0, str::len);
        value.size += value.children().fold(inner, |size, child| size.saturating_add(child.size));
        value
    }
}

impl Value {
    pub(super) fn unknown(why: impl AsRef<str>) -> Self {
        Data::Unknown(why.as_ref().into()).into()
    }

    pub(super) fn text(text: impl AsRef<str>) -> Self {
        Data::Text(text.as_ref().into()).into()
    }

    pub(super) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Data::List(items.into_iter().collect()).into()
    }

    pub(super) fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        Data::Map(Rc::new(entries.into_iter().collect())).into()
    }

    pub(super) fn from_json(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Data::Null.into(),
            Json::Bool(flag) => Data::Bool(*flag).into(),
            Json::Number(number) => number.as_f64().map_or(Data::Error, Data::Number).into(),
            Json::String(text) => Self::text(text),
            Json::Array(items) => Self::list(items.iter().map(Self::from_json)),
            Json::Object(members) => {
                Self::map(members.iter().map(|(key, value)| (key.clone(), Self::from_json(value))))
            }
        }
    }

    pub(super) fn marked(mut self, marks: &Marks) -> Self {
        self.marks.add(marks);
        self
    }

    pub(super) fn sensitive_if(mut self, sensitive: bool) -> Self {
        self.marks.sensitive |= sensitive;
        self
    }

    /// An earlier origin is kept, because it is closer to the place where the user wrote the value.
    pub(super) fn guessed_from(self, origin: &str) -> Self {
        self.marked(&Marks { sensitive: false, guess: Some(origin.into()) })
    }

    /// The marks of the value and of everything in it.
    pub fn all_marks(&self) -> Marks {
        let mut marks = self.marks.clone();
        self.children().for_each(|child| marks.add(&child.all_marks()));
        marks
    }

    pub(super) fn children(&self) -> impl Iterator<Item = &Self> {
        let (items, entries) = match &self.data {
            Data::List(items) | Data::Set(items) => (Some(items.iter()), None),
            Data::Map(entries) => (None, Some(entries.values())),
            _ => (None, None),
        };
        items.into_iter().flatten().chain(entries.into_iter().flatten())
    }

    /// The elements of a list or a set, each with the marks of the collection.
    pub fn items(&self) -> Option<Vec<Self>> {
        let is_sequence = matches!(self.data, Data::List(_) | Data::Set(_));
        is_sequence.then(|| self.children().map(|item| item.clone().marked(&self.marks)).collect())
    }

    /// The values of a map, each with the marks of the map.
    pub fn map_values(&self) -> Option<Vec<Self>> {
        matches!(self.data, Data::Map(_)).then(|| self.children().map(|it| it.clone().marked(&self.marks)).collect())
    }

    /// An entry of a map, with the marks of the map.
    pub fn entry(&self, key: &str) -> Option<Self> {
        let Data::Map(entries) = &self.data else { return None };
        Some(entries.get(key)?.clone().marked(&self.marks))
    }

    pub fn is_null(&self) -> bool {
        self.data == Data::Null
    }

    /// Whether the value itself could not be evaluated.
    pub fn is_unknown(&self) -> bool {
        matches!(self.data, Data::Unknown(_) | Data::Error)
    }

    /// The first part that could not be evaluated.
    pub(super) fn unknown_part(&self) -> Option<&Self> {
        if self.is_unknown() { Some(self) } else { self.children().find_map(Self::unknown_part) }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    // The next three convert between strings, numbers and booleans as Terraform does.

    pub fn to_text(&self) -> Option<String> {
        match &self.data {
            Data::Text(text) => Some(text.to_string()),
            Data::Number(number) => Some(number.to_string()),
            Data::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    pub(super) fn to_number(&self) -> Option<f64> {
        match &self.data {
            Data::Number(number) => Some(*number),
            _ => self.as_text()?.trim().parse().ok().filter(|number: &f64| number.is_finite()),
        }
    }

    pub fn to_bool(&self) -> Option<bool> {
        if let Data::Bool(flag) = self.data { Some(flag) } else { self.as_text()?.parse().ok() }
    }

    pub fn to_whole_number(&self) -> Option<u32> {
        self.to_number().filter(|number| number.fract() == 0.0).and_then(|number| (number as i64).try_into().ok())
    }

    /// Why the value is not `wanted`, such as "a whole number". It completes the sentence "Cannot tell ...: ".
    pub fn why_not(&self, wanted: &str) -> String {
        match (&self.data, &self.marks.guess) {
            (Data::Unknown(why), _) => why.to_string(),
            (Data::Computed(_), _) => "the value is known only after the apply".to_owned(),
            (_, Some(origin)) => format!("the value is computed from {origin}, which is not {wanted}"),
            _ => format!("the expression does not give {wanted}"),
        }
    }

    /// The result of an operation that needed this value to be `wanted`.
    pub(super) fn unusable(&self, wanted: &str) -> Self {
        if self.is_unknown() { self.clone() } else { Self::unknown(self.why_not(wanted)) }
    }
}
