//! `replace`, `regex` and `regexall`.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex, RegexBuilder};

use crate::eval::limits::MAX_SIZE;
use crate::eval::types::Type;
use crate::eval::value::{Data, Evaluated, Value};

/// Of a compiled pattern, in bytes. With the limit on the text, it limits the time of a search.
const MAX_PATTERN_SIZE: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 1 << 16;

/// The syntax that Go's regular expressions refuse or read in another way.
static DIFFERENT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"\\[<>uU]|\\b\{|\(\?[a-zA-Z-]*[xuR]|[*+}][*+{]|\?[*+{]|[*+?}]\?\?|\{\d{4}|\{[\d,]*\s|\{,|\(\?P?<[^>]*[.\[]",
    )
    .expect("the pattern is valid")
});

/// The references to groups that Go reads in another way.
static DIFFERENT_REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{\w*[^\w}]|\$\{\}|\$\{?0\w|\$\w*[^\x00-\x7f]").expect("the pattern is valid"));

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    Ok(match (name, arguments) {
        ("replace", [text, old, new]) => replace(&text.string()?, &old.string()?, &new.string()?).map(Value::text),
        ("regex" | "regexall", [pattern, text]) => {
            let (pattern, text) = (pattern.string()?, text.string()?);
            let Some(regex) = compile(&pattern, &text) else { return Ok(None) };
            let names: Vec<_> = regex.capture_names().skip(1).collect();
            if names.iter().any(Option::is_some) && names.iter().any(Option::is_none) {
                return Err(Value::error());
            }
            let mut matches = regex.captures_iter(&text).map(|found| groups(&names, Some(&found)));
            Some(match name {
                "regex" => matches.next().ok_or_else(Value::error)?,
                _ => Value::list(matches).typed(Type::list(groups(&names, None).type_of())),
            })
        }
        _ => None,
    })
}

fn compile(pattern: &str, text: &str) -> Option<Regex> {
    // Go ignores the case of any letter, and does not count a vertical tab as white space.
    let is_different = (pattern.contains("(?") && !(text.is_ascii() && pattern.is_ascii())) || text.contains('\u{b}');
    (text.len() <= MAX_TEXT_BYTES && !is_different && !DIFFERENT.is_match(pattern))
        .then(|| RegexBuilder::new(pattern).size_limit(MAX_PATTERN_SIZE).build().ok())?
}

/// A string for a pattern without groups, a tuple for numbered groups, and an object for named ones.
fn groups(names: &[Option<&str>], found: Option<&Captures>) -> Value {
    let group = |at: usize| {
        let text = found.and_then(|found| found.get(at));
        text.map_or_else(|| Value::from(Data::Null).typed(Type::String), |it| Value::text(it.as_str()))
    };
    match names {
        [] => group(0),
        [None, ..] => Value::list((1..=names.len()).map(group)),
        _ => Value::map(names.iter().flatten().map(|name| (*name).to_owned()).zip((1..).map(group))),
    }
}

/// A pattern is written between slashes.
fn replace(text: &str, old: &str, new: &str) -> Option<String> {
    match old.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) {
        _ if (text.len() + 1) * new.len() > MAX_SIZE => None,
        Some(_) if DIFFERENT_REFERENCE.is_match(new) => None,
        Some(pattern) => Some(compile(pattern, text)?.replace_all(text, new).into_owned()),
        None => Some(text.replace(old, new)),
    }
}
