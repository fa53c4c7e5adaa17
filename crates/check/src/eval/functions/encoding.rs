//! The functions that encode and decode JSON, YAML, CSV and Base64.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex_lite::Regex;
use serde_json::Value as Json;

use crate::eval::collections::unknown_order;
use crate::eval::types::Type;
use crate::eval::value::{Data, Evaluated, Value};

/// Numbers that a 64-bit float may not hold, and escapes that only Go accepts alone.
static INEXACT_JSON: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d*\.[\d]{15}|[\d.]{19}|\d[eE][-+]?\d{3}|\\u[dD][89a-fA-F]").expect("the pattern is valid")
});

/// A word whose meaning differs between YAML libraries, such as `no`, `010`, a date, a tag or an alias.
static AMBIGUOUS_WORD: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"(?i:y|n|yes|no|on|off|true|false|null|[-+]?\.?(?:inf|infinity|nan))";
    Regex::new(&format!(r"^(?:{words}|[-+]?[\d.][\da-fA-FxXoO_.+-]*|\d{{4}}-.*|[!&*%?].*|<<|---)$"))
        .expect("the pattern is valid")
});
static PLAIN_WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:true|false|null|0|-?[1-9]\d{0,8}(?:\.\d{0,5}[1-9])?)$").expect("the pattern is valid")
});

pub fn call(name: &str, arguments: &[Value]) -> Evaluated<Option<Value>> {
    let [value] = arguments else { return Ok(None) };
    Ok(match name {
        "jsonencode" => Some(Value::text(json(value)?)),
        "jsondecode" => from_json(&value.string()?)?,
        "yamldecode" => from_yaml(&value.string()?),
        "csvdecode" => from_csv(&value.string()?),
        "base64encode" => Some(Value::text(BASE64_STANDARD.encode(value.string()?))),
        "base64decode" => match BASE64_STANDARD.decode(value.string()?.replace(['\r', '\n'], "")) {
            Ok(bytes) => Some(Value::text(String::from_utf8(bytes).map_err(|_| Value::error())?)),
            // Go does not check the unused bits.
            Err(base64::DecodeError::InvalidLastSymbol { .. }) => None,
            Err(_) => return Err(Value::error()),
        },
        _ => None,
    })
}

fn json(value: &Value) -> Evaluated<String> {
    let each = || value.children().map(json).collect::<Evaluated<Vec<_>>>();
    Ok(match &value.data {
        Data::Null => "null".to_owned(),
        Data::Text(text) => json_string(text),
        Data::Bool(_) | Data::Number(_) if value.has_open_type() => return Err(Value::depends_on_type()),
        Data::List(_) => format!("[{}]", each()?.join(",")),
        Data::Unordered(_) => return Err(unknown_order()),
        Data::Map(entries) => {
            let members = entries.keys().zip(each()?).map(|(key, value)| format!("{}:{value}", json_string(key)));
            format!("{{{}}}", Vec::from_iter(members).join(","))
        }
        _ => value.string()?,
    })
}

/// Go also escapes the characters that are special in HTML and JavaScript.
pub fn json_string(text: &str) -> String {
    let escape = |quoted: String, c: char| quoted.replace(c, &format!("\\u{:04x}", u32::from(c)));
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(Json::from(text).to_string(), escape)
}

fn from_json(text: &str) -> Evaluated<Option<Value>> {
    match serde_json::from_str(text) {
        _ if INEXACT_JSON.is_match(text) => Ok(None),
        Ok(json) => Ok(Some(Value::from_json(&json))),
        // This reads to any depth, so the text is only too deep for `check`.
        Err(_) if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() => Ok(None),
        Err(_) => Err(Value::error()),
    }
}

fn from_yaml(text: &str) -> Option<Value> {
    let text = text.strip_prefix("---\n").unwrap_or(text);
    let mut words = text.split(|c: char| c.is_whitespace() || ",:[]{}".contains(c));
    if words.any(|word| AMBIGUOUS_WORD.is_match(word) && !PLAIN_WORD.is_match(word)) {
        return None;
    }
    Some(Value::from_json(&serde_saphyr::from_str(text).ok().filter(|it: &Json| it.is_object() || it.is_array())?))
}

fn from_csv(text: &str) -> Option<Value> {
    // Go is stricter about quotes and line ends, and keeps a byte-order mark.
    if text.replace("\r\n", "").contains(['"', '\r', '\u{feff}']) {
        return None;
    }
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let names = reader.headers().ok()?.clone();
    let row =
        |fields: &csv::StringRecord| Value::map(names.iter().map(str::to_owned).zip(fields.iter().map(Value::text)));
    let rows = reader.records().map(|fields| Some(row(&fields.ok()?))).collect::<Option<Vec<_>>>()?;
    let header = Some(row(&names)).filter(|header| !names.is_empty() && header.children().count() == names.len())?;
    Some(Value::list(rows).typed(Type::list(header.type_of())))
}
