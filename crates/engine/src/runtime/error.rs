//! Why work on a resource could not continue.

pub use remediator_core::call::{AwsError, ErrorKind};
use remediator_core::event::Malformed;
use remediator_core::outcome::Outcome;
use remediator_core::reason;
use remediator_core::scope::Job;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Aws(#[from] AwsError),
    #[error(transparent)]
    InvalidInput(#[from] Malformed),
    #[error("the {kind} record {id:?} cannot be read: {problem}")]
    BadRecord { kind: &'static str, id: String, problem: String },
    /// A conditional write found that the record had changed since it was read.
    #[error("another invocation is working on this resource")]
    Conflict,
    #[error("the invocation is near its deadline")]
    DeadlineExceeded,
    /// The lease, the day of the reservation or the last read expired before the call could be made.
    #[error("the checks before the call took too long, so the next sweep tries again")]
    GuardsExpired,
}

impl Error {
    /// Whether Lambda should try the event again, and keep it in the dead-letter queue if that fails too.
    pub fn is_retryable(&self) -> bool {
        matches!(self, Self::InvalidInput(_)) || matches!(self, Self::Aws(error) if error.is_retryable())
    }

    pub fn outcome(&self, job: Job, resource: &str) -> Outcome {
        let outcome = |reason| Outcome::new(job, resource, reason, sentence(&self.to_string()));
        match self {
            Self::Aws(error) => match error.kind {
                ErrorKind::AccessDenied if error.code == AwsError::NO_CREDENTIALS => outcome(reason::ACCESS_DENIED),
                ErrorKind::AccessDenied if error.operation.starts_with("kubernetes:") => outcome(reason::ACCESS_DENIED)
                    .with_fix("Check the access entry, and the ClusterRole of infra/kubernetes/capacity-rbac.yaml."),
                ErrorKind::AccessDenied => outcome(reason::ACCESS_DENIED)
                    .with_fix(format!("Allow {} for this role, or find the policy that denies it.", error.operation)),
                ErrorKind::Throttled | ErrorKind::Transient => outcome(reason::AWS_UNAVAILABLE),
                ErrorKind::NotFound | ErrorKind::InUse | ErrorKind::Rejected => outcome(reason::AWS_REFUSED),
            },
            Self::InvalidInput(_) => outcome(reason::MALFORMED_EVENT),
            Self::BadRecord { .. } => outcome(reason::UNREADABLE_RECORD)
                .with_fix("Deploy the release that wrote the record, or restore the record from the table's backup."),
            Self::Conflict => outcome(reason::CLAIMED),
            Self::DeadlineExceeded | Self::GuardsExpired => outcome(reason::OUT_OF_TIME),
        }
    }
}

/// For a write that is not needed if another invocation wrote first. `None` in that case.
pub(crate) fn ignore_conflict<T>(written: Result<T, Error>) -> Result<Option<T>, Error> {
    match written {
        Err(Error::Conflict) => Ok(None),
        other => other.map(Some),
    }
}

/// An error's text as a sentence. An IAM action keeps its case.
fn sentence(text: &str) -> String {
    let mut sentence = format!("{}.", text.trim_end_matches('.'));
    let starts_with_action = text.split(' ').next().is_some_and(|word| word.contains(':'));
    if let Some(first) = sentence.get_mut(..1).filter(|_| !starts_with_action) {
        first.make_ascii_uppercase();
    }
    sentence
}
