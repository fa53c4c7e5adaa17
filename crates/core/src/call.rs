//! How a call to AWS ends.

use std::fmt;

use crate::gate::Gate;
use crate::quota::ReachedLimit;
use crate::text;

/// The classes of AWS errors that the engine tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The subject of the call does not exist.
    NotFound,
    /// AWS refused the call because of its rate, and did not carry it out.
    Throttled,
    /// The call timed out or failed on AWS's side. A write may still have taken effect.
    Transient,
    /// The caller lacks the permission, or valid credentials.
    AccessDenied,
    /// The subject is in use or in the middle of another change.
    InUse,
    /// AWS understood the call and refused it.
    Rejected,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct AwsError {
    /// As IAM names it, such as `ec2:DeleteVolume`.
    pub operation: &'static str,
    pub subject: String,
    pub kind: ErrorKind,
    pub code: String,
    pub message: String,
}

impl fmt::Display for AwsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, subject, code, message, .. } = self;
        match code.as_str() {
            Self::NO_TABLE => f.write_str(message),
            _ => write!(f, "{operation} on {subject} failed: {code}: {message}"),
        }
    }
}

impl AwsError {
    /// The code of an error whose message says which table does not exist, and in which region.
    pub const NO_TABLE: &'static str = "NoSuchTable";
    /// The code of an error for which no request could be signed, or the signature was not accepted.
    pub const NO_CREDENTIALS: &'static str = "NoValidCredentials";

    /// Whether the same call may succeed soon.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Transient)
    }

    /// AWS's code and message, as a clause.
    pub fn cause(&self) -> String {
        format!("{}: {}", self.code, text::truncate(self.message.trim_end_matches('.'), 500))
    }

    /// Turns "does not exist" into `None`, for a read by name.
    pub fn ignore_not_found<T>(result: Result<T, AwsError>) -> Result<Option<T>, AwsError> {
        match result {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(None),
            other => other.map(Some),
        }
    }
}

/// Why the last read cancels a write, as a clause: "the volume's tags changed".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stale(pub &'static str);

/// How an attempt at a write ended. `T` is the call's output.
#[derive(Debug)]
pub enum CallResult<T> {
    Ok(T),
    /// The call may or may not have taken effect. The executor returns the error.
    Unknown(AwsError),
    /// AWS denied, rejected or throttled the call, so nothing changed.
    Rejected(AwsError),
    /// Not called: the last read showed that the plan no longer applies.
    Stale(Stale),
    /// Not called: a pause began. The executor reports this.
    Paused(Gate),
    /// Not called: the daily limit is reached.
    OverQuota(ReachedLimit),
    /// Not called: an earlier step failed or took too long. The executor returns the error.
    Aborted {
        cause: String,
        /// Whether AWS refused that step, so that a retry is likely to fail too.
        is_refusal: bool,
    },
}

impl<T> CallResult<T> {
    /// Why nothing changed, if it is certain that nothing did.
    pub fn why_not_made(&self) -> Option<String> {
        match self {
            Self::Ok(_) | Self::Unknown(_) => None,
            Self::Rejected(error) => Some(error.cause()),
            Self::Stale(Stale(what)) => Some((*what).to_owned()),
            Self::Paused(_) => Some("the function was paused".to_owned()),
            Self::OverQuota(ReachedLimit::Own) => Some("the daily limit was reached".to_owned()),
            Self::OverQuota(_) => Some("the organization's daily limit was reached".to_owned()),
            Self::Aborted { cause, .. } => Some(cause.clone()),
        }
    }

    /// A rejection that a retry is likely to get too.
    pub fn refusal(&self) -> Option<&AwsError> {
        if let Self::Rejected(error) = self { Some(error).filter(|error| !error.is_retryable()) } else { None }
    }

    pub fn is_rejected_as(&self, kind: ErrorKind) -> bool {
        matches!(self, Self::Rejected(error) if error.kind == kind)
    }
}
