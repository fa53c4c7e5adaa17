//! A Terraform value, which may be partly unknown, with marks that say how it may be printed and trusted.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value as Json;
use unicode_normalization::UnicodeNormalization;

use super::number::{Number, ParseError};
use super::types::Type;
use crate::tfplan::path::Call;

pub const AFTER_APPLY: &str = "the value is known only after the apply";
/// A 64-bit float holds any decimal of this many digits.
const MAX_FLOAT_DIGITS: usize = 15;

#[derive(Clone, Debug, PartialEq)]
pub enum Data {
    Null,
    Bool(bool),
    Number(Rc<Number>),
    Text(Rc<str>),
    /// A tuple, a list or a set, in Terraform's order.
    List(Rc<[Value]>),
    /// The same, if the order is not known. Terraform may also have removed elements that are equal.
    Unordered(Rc<[Value]>),
    /// An object or a map.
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
    /// The type, unless it is the one that a literal with this data has.
    pub(super) declared: Option<Type>,
    /// The number of values and bytes in it, counting shared elements each time.
    pub(super) size: usize,
}

/// The error is a value that is unknown, or an error that `try` catches.
pub type Evaluated<T = Value> = Result<T, Value>;

impl From<Data> for Value {
    fn from(data: Data) -> Self {
        let inner = match &data {
            Data::Text(text) => text.len(),
            Data::List(items) | Data::Unordered(items) => items.iter().map(|item| item.size).sum(),
            Data::Map(entries) => entries.iter().map(|(key, entry)| key.len() + entry.size).sum(),
            _ => 0,
        };
        Self { data, marks: Marks::default(), declared: None, size: inner + 1 }
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Data::Bool(flag).into()
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Data::Number(number.into()).into()
    }
}

impl Value {
    pub(super) fn unknown(why: impl AsRef<str>) -> Self {
        Data::Unknown(why.as_ref().into()).into()
    }

    pub(super) fn out_of_range() -> Self {
        Self::unknown("a number is out of range")
    }

    pub(super) fn error() -> Self {
        Data::Error.into()
    }

    pub(super) fn count(count: usize) -> Self {
        Number::from(count as i64).into()
    }

    /// Terraform normalises every string.
    pub(super) fn text(text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        Data::Text(if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }).into()
    }

    /// A tuple.
    pub(super) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Data::List(items.into_iter().collect()).into()
    }

    /// A tuple whose order may not be known.
    pub(super) fn sequence(items: Vec<Self>, is_unordered: bool) -> Self {
        match is_unordered && items.len() > 1 {
            true => Self::from(Data::Unordered(items.into())).typed(Type::Inexact),
            false => Self::list(items),
        }
    }

    /// An object.
    pub(super) fn map(entries: impl IntoIterator<Item = (String, Self)>) -> Self {
        let normal = |key: String| if key.is_ascii() { key } else { key.nfc().collect() };
        Data::Map(Rc::new(entries.into_iter().map(|(key, value)| (normal(key), value)).collect())).into()
    }

    pub(super) fn parse_number(text: &str) -> Evaluated<Number> {
        Number::parse(text).map_err(|it| if it == ParseError::Invalid { Self::error() } else { Self::out_of_range() })
    }

    /// With the types that the same literal has in the code.
    pub(super) fn from_json(json: &Json) -> Self {
        match json {
            Json::Null => Data::Null.into(),
            Json::Bool(flag) => (*flag).into(),
            Json::Number(number) => {
                let text = number.to_string();
                match number.is_f64() && text.bytes().filter(u8::is_ascii_digit).count() > MAX_FLOAT_DIGITS {
                    true => Self::out_of_range(),
                    false => Self::parse_number(&text).map_or_else(|unknown| unknown, Self::from),
                }
            }
            Json::String(text) => Self::text(text),
            Json::Array(items) => Self::list(items.iter().map(Self::from_json)),
            Json::Object(members) => {
                Self::map(members.iter().map(|(key, value)| (key.clone(), Self::from_json(value))))
            }
        }
    }

    /// An attribute of a resource or a data source. A plan lacks the schema, which tells a list from a set.
    pub(super) fn from_provider(json: &Json) -> Self {
        match json {
            Json::Bool(_) | Json::String(_) => Self::from_json(json),
            Json::Number(number) => number.as_i64().map_or_else(Self::out_of_range, |it| Number::from(it).into()),
            Json::Null => Self::from(Data::Null).typed(Type::Unknown),
            Json::Array(items) => Self::list(items.iter().map(Self::from_provider)).typed(Type::Unknown),
            Json::Object(members) => {
                let entries = members.iter().map(|(key, value)| (key.clone(), Self::from_provider(value)));
                Self::map(entries).typed(Type::Unknown)
            }
        }
    }

    pub(super) fn typed(self, declared: impl Into<Option<Type>>) -> Self {
        Self { declared: declared.into(), ..self }
    }

    pub(super) fn type_of(&self) -> Type {
        match (&self.declared, &self.data) {
            (Some(declared), _) => declared.clone(),
            (_, Data::Null) => Type::Dynamic,
            (_, Data::Bool(_)) => Type::Bool,
            (_, Data::Number(_)) => Type::Number,
            (_, Data::Text(_) | Data::Computed(_)) => Type::String,
            (_, Data::List(items)) => Type::Tuple(items.iter().map(Self::type_of).collect()),
            (_, Data::Map(entries)) => {
                Type::Object(Rc::new(entries.iter().map(|(key, value)| (key.clone(), value.type_of())).collect()))
            }
            _ => Type::Unknown,
        }
    }

    /// Whether the outermost type is not known.
    pub(super) fn has_open_type(&self) -> bool {
        self.declared.as_ref().is_some_and(Type::is_open)
    }

    pub(super) fn is_set(&self) -> bool {
        matches!(self.declared, Some(Type::Set(_)))
    }

    pub(super) fn may_be_set(&self) -> bool {
        self.declared == Some(Type::Unknown) && !matches!(self.data, Data::Map(_))
    }

    pub(super) fn is_unordered(&self) -> bool {
        matches!(self.data, Data::Unordered(_))
    }

    pub(super) fn is_sequence(&self) -> bool {
        matches!(self.data, Data::List(_) | Data::Unordered(_))
    }

    pub(super) fn is_collection(&self) -> bool {
        self.is_sequence() || matches!(self.data, Data::Map(_))
    }

    /// Whether `check` does not have the value itself, although Terraform will.
    pub(super) fn is_opaque(&self) -> bool {
        matches!(self.data, Data::Unknown(_) | Data::Computed(_) | Data::Resource(_) | Data::Module(_))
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
            Data::List(items) | Data::Unordered(items) => (Some(items.iter()), None),
            Data::Map(entries) => (None, Some(entries.values())),
            _ => (None, None),
        };
        items.into_iter().flatten().chain(entries.into_iter().flatten())
    }

    /// The elements of a list or a set, each with the marks of the collection.
    pub fn items(&self) -> Option<Vec<Self>> {
        self.is_sequence().then(|| self.children().map(|item| item.clone().marked(&self.marks)).collect())
    }

    /// The entries of a map, each with the marks of the map.
    pub fn entries(&self) -> Option<Vec<(String, Self)>> {
        let Data::Map(entries) = &self.data else { return None };
        Some(entries.iter().map(|(key, value)| (key.clone(), value.clone().marked(&self.marks))).collect())
    }

    /// An entry of a map, with the marks of the map.
    pub fn entry(&self, key: &str) -> Option<Self> {
        let Data::Map(entries) = &self.data else { return None };
        Some(entries.get(key)?.clone().marked(&self.marks))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub(super) fn is_error(&self) -> bool {
        matches!(self.data, Data::Error)
    }

    /// Whether the value itself could not be evaluated.
    pub fn is_unknown(&self) -> bool {
        matches!(self.data, Data::Unknown(_) | Data::Error)
    }

    pub(super) fn opaque_part(&self) -> Option<&Self> {
        if self.is_opaque() { Some(self) } else { self.children().find_map(Self::opaque_part) }
    }

    pub fn as_text(&self) -> Option<&str> {
        if let Data::Text(text) = &self.data { Some(text) } else { None }
    }

    // The next ones convert between strings, numbers and booleans as Terraform does.

    pub fn to_text(&self) -> Option<String> {
        match &self.data {
            Data::Text(text) => Some(text.to_string()),
            Data::Number(number) => Some(number.to_string()),
            Data::Bool(flag) => Some(flag.to_string()),
            _ => None,
        }
    }

    pub fn to_bool(&self) -> Option<bool> {
        match (&self.data, self.as_text()) {
            (Data::Bool(flag), _) => Some(*flag),
            (_, Some("true" | "1")) => Some(true),
            (_, Some("false" | "0")) => Some(false),
            _ => None,
        }
    }

    pub fn to_whole_number(&self) -> Option<u32> {
        self.number().ok()?.to_i64()?.try_into().ok()
    }

    pub(super) fn string(&self) -> Evaluated<String> {
        self.to_text().ok_or_else(|| self.unusable("a string"))
    }

    pub(super) fn flag(&self) -> Evaluated<bool> {
        match self.data {
            // As a string, 1 would be true.
            Data::Number(_) if self.has_open_type() => Err(Self::depends_on_type()),
            _ => self.to_bool().ok_or_else(|| self.unusable("a boolean")),
        }
    }

    pub(super) fn number(&self) -> Evaluated<Number> {
        match &self.data {
            // Converted to a string and back, a fraction may have another value.
            Data::Number(number)
                if self.has_open_type()
                    && Number::parse(&number.to_string()).is_ok_and(|it| it.compare(number).is_ne()) =>
            {
                Err(Self::depends_on_type())
            }
            Data::Number(number) => Ok(Number::clone(number)),
            Data::Text(text) => {
                Self::parse_number(text).map_err(|it| if it.is_error() { self.unusable("a number") } else { it })
            }
            _ => Err(self.unusable("a number")),
        }
    }

    pub(super) fn whole(&self) -> Evaluated<i64> {
        self.number()?.to_i64().ok_or_else(|| self.unusable("a whole number"))
    }

    pub(super) fn depends_on_type() -> Self {
        Self::unknown("the result depends on a type that the plan does not show")
    }

    /// Why the value is not `wanted`, such as "a whole number". It completes the sentence "Cannot tell ...: ".
    pub fn why_not(&self, wanted: &str) -> String {
        match (&self.data, &self.marks.guess) {
            (Data::Unknown(why), _) => why.to_string(),
            (Data::Computed(_), _) => AFTER_APPLY.to_owned(),
            (_, Some(origin)) => format!("the value is computed from {origin}, which is not {wanted}"),
            _ => format!("the expression does not give {wanted}"),
        }
    }

    /// The result of an operation that needed this value to be `wanted`.
    pub(super) fn unusable(&self, wanted: &str) -> Self {
        let is_in_doubt = self.is_opaque() || (self.marks.guess.is_some() && !self.is_error());
        if is_in_doubt { Self::unknown(self.why_not(wanted)) } else { Self::error().marked(&self.marks) }
    }
}

/// Fails if any of the values is an error, as every operation but `try`, `can` and a conditional does.
pub fn no_error<'v>(values: impl IntoIterator<Item = &'v Value>) -> Evaluated<()> {
    values.into_iter().find(|value| value.is_error()).map_or(Ok(()), |error| Err(Value::error().marked(&error.marks)))
}
