//! An outcome, with where it was found and whether it fails the gate.

use remediator_check::{Level, Location};
use remediator_core::outcome::Outcome;
use serde::Serialize;

#[derive(Serialize)]
pub struct Finding {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub level: Level,
    /// In the configuration's source.
    #[serde(flatten)]
    pub location: Option<Location>,
    /// The file that was checked, unless that was standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
}

impl Finding {
    /// The address, the message and the fix as plain text. `names_input` is for a run with several files.
    pub fn text(&self, names_input: bool) -> String {
        let Outcome { resource, message, .. } = &self.outcome;
        let input = self.input.as_ref().filter(|_| names_input).map(|input| format!(" in {input}")).unwrap_or_default();
        let fix = self.outcome.fix_text().map(|fix| format!("\nFix: {fix}")).unwrap_or_default();
        format!("{}: {message}{fix}", remediator_core::text::escape_line(&format!("{resource}{input}")))
    }
}
