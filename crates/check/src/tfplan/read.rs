//! Finds the plan's JSON in a text, which may have log lines around it, and refuses other kinds of JSON.

use serde_json::Value;

use super::error::PlanError;
use super::format::Document;

/// Terraform and OpenTofu write this key first.
const FIRST_KEY: &str = "\"format_version\"";

pub fn document(text: &str) -> Result<Document<'_>, PlanError> {
    let at_start = if text.trim_start().starts_with('{') { parse_at(text, 0) } else { Err(PlanError::Other) };
    let (document, end) = match at_start {
        // Log lines come first, as text or as JSON.
        Err(error @ (PlanError::Other | PlanError::Log)) => parse_at(text, find_plan(text).ok_or(error)?)?,
        result => result?,
    };
    let rest = &text[end..];
    if find_plan(rest).is_some() || (rest.trim_start().starts_with('{') && parse_at(rest, 0).is_ok()) {
        return Err(PlanError::SeveralPlans);
    }
    Ok(document)
}

/// The offset of the first plan. The wrapper of setup-terraform repeats its output in lines that start with `::`.
fn find_plan(text: &str) -> Option<usize> {
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let key = line.find(FIRST_KEY).filter(|_| !line.starts_with("::"));
        if let Some(before) = key.and_then(|at| text[..offset + at].trim_end().strip_suffix('{')) {
            return Some(before.len());
        }
        offset += line.len();
    }
    None
}

/// The plan that starts at `start`, and the offset of its end.
fn parse_at(text: &str, start: usize) -> Result<(Document<'_>, usize), PlanError> {
    let mut documents = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Document>();
    let document = documents.next().ok_or(PlanError::Other)?;
    let document = document.map_err(|error| PlanError::from_json(&error, &text[..start]))?;
    identify(&document)?;
    Ok((document, start + documents.byte_offset()))
}

fn identify(document: &Document) -> Result<(), PlanError> {
    let is_plan = document.planned_values.is_present() || document.resource_changes.is_some();
    let has_changes = document.resource_changes.as_ref().is_some_and(|changes| !changes.is_empty());
    let major = document.format_version.as_deref().and_then(|version| version.split('.').next());
    match major {
        _ if document.encrypted_data.is_some() => Err(PlanError::Encrypted),
        _ if document.log_level.is_some() => Err(PlanError::Log),
        _ if document.lineage.is_some() => Err(PlanError::State),
        _ if document.plan_format_version.is_some() => Err(PlanError::Redacted),
        _ if document.errored => Err(PlanError::Errored),
        Some("0" | "1") if !is_plan => Err(PlanError::State),
        Some("0" | "1") if !has_changes && lists_resources(&document.planned_values.get()["root_module"]) => {
            Err(PlanError::NoChanges)
        }
        Some("0" | "1") => Ok(()),
        Some(_) => Err(PlanError::Version),
        None => Err(PlanError::Other),
    }
}

fn lists_resources(module: &Value) -> bool {
    let items = |key: &str| module[key].as_array().into_iter().flatten();
    items("resources").any(|resource| resource["mode"] != "data") || items("child_modules").any(lists_resources)
}
