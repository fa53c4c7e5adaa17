//! The functions of strings.

use unicode_segmentation::UnicodeSegmentation;

use super::collection::ordered;
use crate::eval::convert::convert;
use crate::eval::limits::MAX_SIZE;
use crate::eval::types::Type;
use crate::eval::value::{Evaluated, Value};

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    let text = match (name, arguments) {
        ("startswith", [text, part]) => return Ok(Some(text.string()?.starts_with(&part.string()?).into())),
        ("endswith", [text, part]) => return Ok(Some(text.string()?.ends_with(&part.string()?).into())),
        ("strcontains", [text, part]) => return Ok(Some(text.string()?.contains(&part.string()?).into())),
        ("split", [separator, text]) => {
            let (separator, text) = (separator.string()?, text.string()?);
            let parts = text.split(&separator).filter(|part| !separator.is_empty() || !part.is_empty());
            return Ok(Some(Value::list(parts.map(Value::text)).typed(Type::list(Type::String))));
        }
        ("lower", [text]) => map_case(&text.string()?, char::to_lowercase),
        ("upper", [text]) => map_case(&text.string()?, char::to_uppercase),
        ("title", [text]) => Some(text.string()?).filter(|text| text.is_ascii()).map(|text| title(&text)),
        ("trimspace", [text]) => Some(text.string()?.trim().to_owned()),
        ("chomp", [text]) => Some(text.string()?.trim_end_matches(['\r', '\n']).to_owned()),
        ("trim" | "trimprefix" | "trimsuffix", [text, part]) => {
            let (text, part) = (text.string()?, part.string()?);
            let trimmed = match name {
                "trim" => Some(text.trim_matches(|c| part.contains(c))),
                "trimprefix" => text.strip_prefix(&part),
                _ => text.strip_suffix(&part),
            };
            Some(trimmed.unwrap_or(&text).to_owned())
        }
        ("strrev", [text]) => Some(text.string()?.graphemes(true).rev().collect()),
        ("substr", [text, offset, length]) => substring(&text.string()?, offset.whole()?, length.whole()?),
        ("join", [separator, lists @ ..]) if !lists.is_empty() => {
            let (separator, mut parts) = (separator.string()?, Vec::new());
            for list in lists {
                for item in ordered(&convert(list, &Type::list(Type::String))?)? {
                    parts.push(item.string()?);
                }
            }
            (parts.len() * separator.len() <= MAX_SIZE).then(|| parts.join(&separator))
        }
        _ => None,
    };
    Ok(text.map(Value::text))
}

/// Terraform maps each character to one character, so `ß` has no upper case.
fn map_case<I: ExactSizeIterator<Item = char>>(text: &str, case: fn(char) -> I) -> Option<String> {
    let map = |c: char| match case(c) {
        mut mapped if mapped.len() == 1 => mapped.next(),
        _ => Some(c).filter(|c| *c == 'ß'),
    };
    text.chars().map(map).collect()
}

fn title(text: &str) -> String {
    let is_in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let before = [' '].into_iter().chain(text.chars());
    text.chars().zip(before).map(|(c, before)| if is_in_word(before) { c } else { c.to_ascii_uppercase() }).collect()
}

fn substring(text: &str, offset: i64, length: i64) -> Option<String> {
    let start = if offset < 0 { offset + text.graphemes(true).count() as i64 } else { offset };
    let rest = text.graphemes(true).skip(start.try_into().unwrap_or(0));
    (offset >= 0 || length != 0).then(|| rest.take(length.try_into().unwrap_or(usize::MAX)).collect())
}
