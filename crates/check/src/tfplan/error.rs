//! Why a text is not a usable plan.

use serde_json::error::Category;

/// None of these messages quotes the text, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    #[error("it is not valid JSON, at line {line}, column {column}")]
    Syntax { line: usize, column: usize },
    #[error("it ends in the middle of its JSON, at line {line}, column {column}: was it cut short?")]
    Truncated { line: usize, column: usize },
    #[error("the value that ends at line {line}, column {column} has the wrong type for a plan")]
    WrongType { line: usize, column: usize },
    #[error("it holds more than one plan: check one plan at a time, or pass each plan as its own file")]
    SeveralPlans,
    #[error("it is Terraform's state, not a plan")]
    State,
    #[error("it is the log of `terraform plan -json`, not the plan")]
    Log,
    #[error("it is a plan or a state that OpenTofu has encrypted")]
    Encrypted,
    #[error(
        "it is a redacted plan from HCP Terraform, which has no configuration. Download the plan's `json-output` \
         instead of `json-output-redacted`"
    )]
    Redacted,
    #[error("it lists resources in planned_values but has no resource_changes, so it was filtered or edited")]
    NoChanges,
    #[error("planning failed, so the plan is incomplete: fix the errors that Terraform printed")]
    Errored,
    #[error("its format_version is not 0.x or 1.x, the versions that this release reads")]
    Version,
    #[error("it is not a plan")]
    Other,
}

impl PlanError {
    /// `before` is the text of the file before the JSON that `error` is about.
    pub(super) fn from_json(error: &serde_json::Error, before: &str) -> Self {
        let indent = if error.line() == 1 { before.rsplit('\n').next().map_or(0, str::len) } else { 0 };
        let (line, column) = (error.line() + before.matches('\n').count(), error.column() + indent);
        match error.classify() {
            Category::Eof => Self::Truncated { line, column },
            Category::Data => Self::WrongType { line, column },
            Category::Syntax | Category::Io => Self::Syntax { line, column },
        }
    }
}
