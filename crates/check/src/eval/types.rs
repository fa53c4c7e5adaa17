//! Terraform's types, and the type to which it converts values that must have the same one.

use std::collections::BTreeMap;
use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// The type of a bare `null`, and `any` in a constraint.
    Dynamic,
    Bool,
    Number,
    String,
    List(Rc<Type>),
    Set(Rc<Type>),
    Map(Rc<Type>),
    Tuple(Rc<[Type]>),
    Object(Rc<BTreeMap<String, Type>>),
    /// Terraform knows the type and `check` does not, except that it is not a set. A number or a boolean of this type
    /// may be a string, a tuple may be a list, and an object may be a map.
    Inexact,
    /// As `Inexact`, but it may also be a set.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Primitive,
    Sequence,
    Mapping,
}

impl Type {
    pub fn list(element: Self) -> Self {
        Self::List(element.into())
    }

    pub fn set(element: Self) -> Self {
        Self::Set(element.into())
    }

    pub fn map(element: Self) -> Self {
        Self::Map(element.into())
    }

    /// Of a list, a set or a map.
    pub fn element(&self) -> Option<&Self> {
        if let Self::List(element) | Self::Set(element) | Self::Map(element) = self { Some(element) } else { None }
    }

    fn parts(&self) -> Vec<&Self> {
        match self {
            Self::Tuple(items) => items.iter().collect(),
            Self::Object(attributes) => attributes.values().collect(),
            _ => Vec::from_iter(self.element()),
        }
    }

    fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.parts().into_iter().any(|part| part.contains(test))
    }

    /// Whether the outermost type is not known.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Inexact | Self::Unknown)
    }

    /// Whether every part of the type is known.
    pub fn is_exact(&self) -> bool {
        !self.contains(&Self::is_open)
    }

    pub fn has_dynamic(&self) -> bool {
        self.contains(&|it| *it == Self::Dynamic)
    }

    fn kind(&self) -> Option<Kind> {
        match self {
            Self::Bool | Self::Number | Self::String => Some(Kind::Primitive),
            Self::List(_) | Self::Set(_) | Self::Tuple(_) => Some(Kind::Sequence),
            Self::Map(_) | Self::Object(_) => Some(Kind::Mapping),
            Self::Dynamic | Self::Inexact | Self::Unknown => None,
        }
    }

    /// Whether Terraform refuses the conversion even for a null or an empty collection.
    pub fn never_converts_to(&self, target: &Self) -> bool {
        match (self, target, target.element()) {
            (Self::Bool, Self::Number, _) | (Self::Number, Self::Bool, _) => true,
            _ if self.kind().zip(target.kind()).is_some_and(|(from, to)| from != to) => true,
            (.., Some(element)) => self.parts().into_iter().any(|part| part.never_converts_to(element)),
            _ => false,
        }
    }
}

/// `None` if Terraform raises an error. Where its result depends on the order of the types, it is left open.
pub fn unify(types: &[&Type]) -> Option<Type> {
    let Some((&first, rest)) = types.split_first() else { return Some(Type::Dynamic) };
    if rest.iter().all(|other| *other == first) {
        return Some(first.clone());
    }
    let any = |test: fn(&Type) -> bool| types.iter().any(|it| test(it));
    let open = || {
        let has_set = any(|it| it.contains(&|part| matches!(part, Type::Set(_) | Type::Unknown)));
        Some(if has_set { Type::Unknown } else { Type::Inexact })
    };
    let kinds: Vec<_> = types.iter().filter_map(|it| it.kind()).collect();
    let (is_one_kind, has_null) = (kinds.windows(2).all(|pair| pair[0] == pair[1]), any(|it| *it == Type::Dynamic));
    if is_one_kind && any(|it| *it == Type::String) && !(has_null && any(Type::is_open)) {
        return Some(Type::String);
    } else if any(Type::is_open) {
        return open();
    } else if !is_one_kind {
        return if has_null { open() } else { None };
    } else if kinds.first() == Some(&Kind::Primitive) {
        return match (any(|it| *it == Type::Number), any(|it| *it == Type::Bool)) {
            (true, true) => open().filter(|_| has_null),
            (is_number, _) => Some(if is_number { Type::Number } else { Type::Bool }),
        };
    } else if has_null {
        return open();
    }

    let parts: Vec<_> = types.iter().map(|it| it.parts()).collect();
    let by_position = || {
        let column = |at: usize| unify(&Vec::from_iter(parts.iter().map(|row| row[at])));
        (0..parts[0].len()).map(column).collect::<Option<Vec<_>>>()
    };
    let has_same_shape = |other: &&Type| match (first, other) {
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        (Type::Object(a), Type::Object(b)) => a.keys().eq(b.keys()),
        _ => false,
    };
    if rest.iter().all(has_same_shape) {
        return Some(match first {
            Type::Object(attributes) => Type::Object(Rc::new(attributes.keys().cloned().zip(by_position()?).collect())),
            _ => Type::Tuple(by_position()?.into()),
        });
    }
    let elements = parts.concat();
    let is_set = |it: &&Type| matches!(it, Type::Set(_));
    let element = match unify(&elements) {
        // Terraform then tries to convert the others to each type in turn.
        None if any(|it| it.element().is_some()) => return open(),
        element => element?,
    };
    // Terraform converts a tuple to a list, or an object to a map, in two steps, and the second can fail.
    let is_mixed = any(|it| it.element().is_some()) && any(|it| it.element().is_none() && !it.parts().is_empty());
    if is_mixed && element.kind() != Some(Kind::Primitive) && elements.iter().any(|it| **it != element) {
        return open();
    }
    match (first.kind(), types.iter().any(is_set)) {
        (Some(Kind::Mapping), _) => Some(Type::map(element)),
        (_, false) => Some(Type::list(element)),
        _ if types.iter().all(is_set) => Some(Type::set(element)),
        _ if elements.iter().any(|it| **it != element) || !element.is_exact() => open(),
        _ if any(|it| matches!(it, Type::List(_))) => Some(Type::list(element)),
        _ => Some(Type::set(element)),
    }
}
