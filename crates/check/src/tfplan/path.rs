//! Terraform's addresses and references, such as `module.a["x"].module.b` and `var.disks[0].size`.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum PathSegment {
    /// After a dot.
    Name(String),
    /// In brackets: a string, or a number's digits.
    Key(String),
}

impl PathSegment {
    pub fn text(&self) -> &str {
        let (Self::Name(text) | Self::Key(text)) = self;
        text
    }
}

pub fn segments(mut text: &str) -> Option<Vec<PathSegment>> {
    let mut segments = Vec::new();
    while !text.is_empty() {
        if let Some(inside) = text.strip_prefix('[') {
            let mut values = serde_json::Deserializer::from_str(inside).into_iter::<Value>();
            segments.push(PathSegment::Key(key(&values.next()?.ok()?)?));
            text = inside[values.byte_offset()..].strip_prefix(']')?;
        } else {
            let rest = text.strip_prefix('.').unwrap_or(text);
            let (name, rest) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
            segments.push(PathSegment::Name(name.to_owned()));
            text = rest;
        }
    }
    Some(segments)
}

/// The key that `count` or `for_each` gave.
pub fn key(index: &Value) -> Option<String> {
    match index {
        Value::String(key) => Some(key.clone()),
        Value::Number(index) => Some(index.to_string()),
        _ => None,
    }
}

/// One `module.NAME[KEY]` of an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub name: String,
    pub key: Option<String>,
}

pub fn calls(module_address: &str) -> Option<Vec<Call>> {
    let mut segments = segments(module_address)?.into_iter().peekable();
    let mut calls = Vec::new();
    while segments.next().is_some() {
        let name = segments.next()?.text().to_owned();
        let key = segments.next_if(|segment| matches!(segment, PathSegment::Key(_))).map(|key| key.text().to_owned());
        calls.push(Call { name, key });
    }
    Some(calls)
}

/// `a.b` for any instance of `module.a.module.b`. Terraform's module manifest uses this key.
pub fn module_key(calls: &[Call]) -> String {
    calls.iter().map(|call| call.name.as_str()).collect::<Vec<_>>().join(".")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_key_may_hold_dots_brackets_and_quotes() {
        let call = |name: &str, key: Option<&str>| Call { name: name.to_owned(), key: key.map(str::to_owned) };
        let expected = vec![call("a", Some(r#"x".module.y]"#)), call("b", None), call("c", Some("10"))];
        assert_eq!(calls(r#"module.a["x\".module.y]"].module.b.module.c[10]"#), Some(expected));
    }

    proptest! {
        #[test]
        fn parsing_ends_on_any_text(text in r#"[a.\[\]"\\0é]{0,12}"#) {
            prop_assert!(segments(&text).is_none_or(|segments| segments.len() <= text.len()));
        }
    }
}
