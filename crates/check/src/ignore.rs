//! Findings that the user has accepted, with `--ignore` or with a comment in the source.

use std::str::FromStr;

use remediator_core::check::reason;
use remediator_core::outcome::Outcome;
use remediator_core::reason::Status;

/// The reason codes to ignore. An empty list means every reason.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reasons(Vec<&'static str>);

impl Reasons {
    /// Parses the text after `remediator:ignore`: reason codes, then any explanation.
    pub(crate) fn in_comment(text: &str) -> Result<Self, String> {
        let words = || text.split([' ', '\t', ',', ':']).filter(|word| !word.is_empty());
        let codes: Vec<_> = words().map_while(code).collect();
        if codes.is_empty() && words().next().is_some() { Err(unknown_reason()) } else { Ok(Self(codes)) }
    }

    /// A failed call to AWS is never ignored, because the check did not run.
    pub fn contain(&self, outcome: &Outcome) -> bool {
        outcome.status != Status::Failed && (self.0.is_empty() || self.0.contains(&outcome.reason.code))
    }
}

fn code(word: &str) -> Option<&'static str> {
    reason::reported().map(|reason| reason.code).find(|code| code.eq_ignore_ascii_case(word))
}

fn unknown_reason() -> String {
    let codes: Vec<_> = reason::reported().map(|reason| reason.code).collect();
    format!("the reason to ignore must be one of: {}", codes.join(", "))
}

/// `ADDRESS` or `ADDRESS:REASON`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ignore {
    pub address: String,
    reasons: Reasons,
}

impl Ignore {
    /// The address of a block covers all its instances, and the address of a module covers all its resources.
    pub fn matches(&self, outcome: &Outcome) -> bool {
        let is_module = self.address.starts_with("module.");
        let covers = |rest: &str| rest.is_empty() || rest.starts_with('[') || (is_module && rest.starts_with('.'));
        outcome.resource.strip_prefix(&self.address).is_some_and(covers) && self.reasons.contain(outcome)
    }
}

impl FromStr for Ignore {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A key in brackets may contain a colon.
        let (address, reasons) = match text.rsplit_once(':').filter(|(_, reason)| !reason.contains(']')) {
            Some((address, reason)) => (address, Reasons(vec![code(reason.trim()).ok_or_else(unknown_reason)?])),
            None => (text, Reasons::default()),
        };
        match address.trim() {
            "" => Err("the address is empty".to_owned()),
            address => Ok(Self { address: address.to_owned(), reasons }),
        }
    }
}
