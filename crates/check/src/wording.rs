//! Sentences that several checks use.

use remediator_core::check::reason::CANNOT_TELL;
use remediator_core::outcome::Outcome;
use remediator_core::reason::ACCESS_DENIED;
use remediator_core::scope::Job;

use crate::eval::Marks;

pub const CONFIRM_GUESS: &str =
    "Confirm this first: check the binary plan, or pass --source with a directory in which `terraform init` has run.";

pub fn unknown_outcome(job: Job, address: &str, question: &str, why: &str) -> Outcome {
    Outcome::new(job, address, CANNOT_TELL, format!("Cannot tell {question}: {why}."))
}

/// The value, or a placeholder if it must not be printed.
pub fn shown(value: impl ToString, sensitive: bool) -> String {
    if sensitive { "(sensitive)".to_owned() } else { value.to_string() }
}

/// A sentence, with a space before it, if the marked value is a guess. `what` is its subject, such as "That size".
pub fn guess_note(what: &str, marks: &Marks) -> String {
    let note =
        |origin| format!(" {what} is a guess: it is read from {origin}, and the plan does not show the expression.");
    marks.guess.as_ref().map(note).unwrap_or_default()
}

/// For a resource with sensitive values: replaces the message, which may quote them, with the meaning of the reason.
pub fn redacted(outcome: &Outcome) -> Outcome {
    let message = format!("{} The details are hidden, because the plan marks them sensitive.", outcome.reason.meaning);
    // This fix names only an IAM action or an option.
    let fix = outcome.fix.clone().filter(|_| outcome.reason == ACCESS_DENIED);
    Outcome { message, fix, ..outcome.clone() }
}
