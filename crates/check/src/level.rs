//! Whether a finding fails the gate.

use remediator_core::check::reason::{CANNOT_TELL, DESIRED_SIZE_IGNORED, OFFLINE};
use remediator_core::outcome::Outcome;
use remediator_core::reason::Status;
use serde::Serialize;

/// The names are those of SARIF.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Note,
    /// The plan's author may intend this, so it passes the gate.
    Warning,
    Error,
}

impl Level {
    pub fn of(outcome: &Outcome, strict: bool) -> Self {
        match (outcome.status, outcome.reason) {
            (Status::Failed | Status::NeedsPerson | Status::Planned, _) => Self::Error,
            (Status::Waiting | Status::Done, _) => Self::Note,
            // An autoscaler makes this normal.
            (Status::Skipped, DESIRED_SIZE_IGNORED) => Self::Warning,
            (Status::Skipped, OFFLINE) => Self::Note,
            (Status::Skipped, _) if strict => Self::Error,
            (Status::Skipped, CANNOT_TELL) => Self::Note,
            (Status::Skipped, _) => Self::Warning,
        }
    }
}
