//! `format` and `formatlist`, with the verbs `%s`, `%d`, `%f`, `%t`, `%q` and `%v`.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use unicode_segmentation::UnicodeSegmentation;

use super::encoding::json_string;
use crate::eval::collections::unknown_order;
use crate::eval::limits::MAX_SIZE;
use crate::eval::types::Type;
use crate::eval::value::{Data, Evaluated, Value};

static VERB: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"%(?:%|(?<flag>[-0]?)(?<width>[1-9]\d?)?(?:\.(?<places>\d\d?))?(?:\[(?<index>[1-9]\d?)\])?(?<verb>[sdftqv]))?",
    )
    .expect("the pattern is valid")
});

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    match (name, arguments) {
        ("format", [pattern, values @ ..]) => Ok(format(&pattern.string()?, values)?.map(Value::text)),
        ("formatlist", [pattern, values @ ..]) => format_list(&pattern.string()?, values),
        _ => Ok(None),
    }
}

fn format_list(pattern: &str, values: &[Value]) -> Evaluated<Option<Value>> {
    if let Some(other) = values.iter().find(|it| it.is_unordered() || it.is_opaque() || it.is_null()) {
        return Err(if other.is_opaque() { other.unusable("a list") } else { unknown_order() });
    }
    let lists: Vec<_> = values.iter().map(Value::items).collect();
    let length = lists.iter().flatten().next().map_or(1, Vec::len);
    if lists.iter().flatten().any(|list| list.len() != length) {
        return Err(Value::error());
    }
    let (mut texts, mut size) = (Vec::new(), 0);
    for at in 0..length {
        let row = values.iter().zip(&lists).map(|(value, list)| list.as_ref().map_or(value, |list| &list[at]).clone());
        let Some(text) = format(pattern, &Vec::from_iter(row))?.filter(|_| size <= MAX_SIZE) else { return Ok(None) };
        size += text.len();
        texts.push(Value::text(text));
    }
    Ok(Some(Value::list(texts).typed(Type::list(Type::String))))
}

fn format(pattern: &str, values: &[Value]) -> Evaluated<Option<String>> {
    if values.iter().any(Value::is_null) {
        return Ok(None);
    }
    let (mut text, mut end, mut next, mut used) = (String::new(), 0, 0, 0);
    for verb in VERB.captures_iter(pattern) {
        let whole = verb.get(0).map_or(0..0, |it| it.range());
        text += &pattern[end..whole.start];
        end = whole.end;
        if &verb[0] == "%%" {
            text.push('%');
            continue;
        } else if verb.name("verb").is_none() || text.len() > MAX_SIZE {
            return Ok(None);
        }
        let at = field(&verb, "index").map_or(next, |index| index - 1);
        let Some(formatted) = format_one(&verb, values.get(at).ok_or_else(Value::error)?)? else { return Ok(None) };
        text += &formatted;
        (next, used) = (at + 1, used.max(at + 1));
    }
    if used < values.len() { Err(Value::error()) } else { Ok(Some(text + &pattern[end..])) }
}

fn field(verb: &Captures, name: &str) -> Option<usize> {
    verb.name(name)?.as_str().parse().ok()
}

fn format_one(verb: &Captures, value: &Value) -> Evaluated<Option<String>> {
    let text = match (&verb["verb"], field(verb, "places"), &value.data) {
        ("s", None, _) | ("v", None, Data::Text(_) | Data::Bool(_)) => value.string()?,
        ("q", None, _) => json_string(&value.string()?),
        ("t", None, _) if verb.name("width").is_none() => value.flag()?.to_string(),
        // `%v` gives any other number an exponent.
        ("v", None, Data::Number(number)) if number.to_i64().is_some_and(|it| it.unsigned_abs() < 1_000_000) => {
            value.string()?
        }
        ("d", None, _) => match value.number()? {
            number if number.is_whole() => number.floor().fixed(0),
            _ => return Err(Value::error()),
        },
        ("f", places, _) => value.number()?.fixed(places.unwrap_or(6) as u32),
        _ => return Ok(None),
    };
    let missing = field(verb, "width").unwrap_or(0).saturating_sub(text.graphemes(true).count());
    Ok(Some(match (&verb["flag"], text.strip_prefix('-').filter(|_| matches!(&verb["verb"], "d" | "f"))) {
        ("-", _) => text + &" ".repeat(missing),
        ("0", Some(digits)) => format!("-{}{digits}", "0".repeat(missing)),
        ("0", None) => "0".repeat(missing) + &text,
        _ => " ".repeat(missing) + &text,
    }))
}
