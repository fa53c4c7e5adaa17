//! The one home of AWS's error codes.

use std::error::Error;

use aws_credential_types::provider::error::{CredentialsError, TokenError};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use remediator_engine::{AwsError, ErrorKind};

/// AWS turned the call away before doing anything, so even a call with no client token can be repeated.
const THROTTLED: &[&str] = &[
    "EC2ThrottledException",
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "RequestThrottledException",
    "Throttled",
    "ThrottledException",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
];
const TRANSIENT: &[&str] = &[
    "InternalError",
    "InternalFailure",
    "RequestTimeout",
    "RequestTimeoutException",
    "ResourceContention",
    "ServiceUnavailable",
    "Unavailable",
];
const BAD_CREDENTIALS: &[&str] = &[
    "AuthFailure",
    "ExpiredToken",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "RequestExpired",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
];
const DENIED: &[&str] =
    &["AccessDenied", "AccessDeniedException", "AuthorizationError", "OptInRequired", "UnauthorizedOperation"];
const BUSY: &[&str] = &[
    "ConcurrentSnapshotLimitExceeded",
    "IncorrectInstanceState",
    "IncorrectModificationState",
    "IncorrectState",
    "InstanceRefreshInProgress",
    "InvalidSnapshot.InUse",
    "PendingSnapshotLimitExceeded",
    "ResourceInUse",
    "ResourceInUseException",
    "ScalingActivityInProgress",
    "SnapshotCreationPerVolumeRateExceeded",
    "SnapshotLimitExceeded",
    "VolumeInUse",
    "VolumeModificationRateExceeded",
];
const GONE: &[&str] = &["AWS.SimpleQueueService.NonExistentQueue", "NoSuchEntity", "QueueDoesNotExist"];

/// The code of a conditional write whose condition did not hold.
pub(crate) const CONDITION_FAILED: &str = "ConditionalCheckFailedException";

fn kind(code: &str, status: u16) -> ErrorKind {
    let among = |codes: &[&str]| codes.contains(&code);
    if among(BUSY) {
        ErrorKind::InUse
    } else if among(THROTTLED) || status == 429 {
        ErrorKind::Throttled
    } else if among(TRANSIENT) || status >= 500 {
        ErrorKind::Transient
    } else if among(DENIED) || among(BAD_CREDENTIALS) || status == 401 || status == 403 {
        ErrorKind::AccessDenied
    } else if among(GONE) || code.ends_with("NotFound") || code.ends_with("NotFoundException") {
        // Only a code says so: a bare 404 may come from a proxy.
        ErrorKind::NotFound
    } else {
        ErrorKind::Rejected
    }
}

pub(crate) fn classify<E>(operation: &'static str, subject: &str, error: &SdkError<E, HttpResponse>) -> AwsError
where
    E: Error + ProvideErrorMetadata + 'static,
{
    let status = error.raw_response().map(|response| response.status().as_u16());
    let (kind, code, message) = describe(error, error.code(), error.message(), status);
    AwsError { operation, subject: subject.to_owned(), kind, code, message }
}

fn describe(
    error: &(dyn Error + 'static),
    code: Option<&str>,
    message: Option<&str>,
    status: Option<u16>,
) -> (ErrorKind, String, String) {
    let chain = || std::iter::successors(Some(error), |error| (*error).source());
    let root_cause = || chain().last().unwrap_or(error).to_string();
    let message = || message.map_or_else(root_cause, str::to_owned);
    match (code, status) {
        (Some(code), _) if BAD_CREDENTIALS.contains(&code) => {
            (ErrorKind::AccessDenied, AwsError::NO_CREDENTIALS.to_owned(), format!("{} ({code})", message()))
        }
        (Some(code), status) => (kind(code, status.unwrap_or(400)), code.to_owned(), message()),
        (None, Some(status)) if status >= 300 => (kind("", status), format!("HTTP {status}"), message()),
        _ if chain().any(lacks_credentials) => {
            (ErrorKind::AccessDenied, AwsError::NO_CREDENTIALS.to_owned(), root_cause())
        }
        // No reply came, or it broke off.
        _ => (ErrorKind::Transient, "NoReply".to_owned(), root_cause()),
    }
}

fn lacks_credentials(error: &(dyn Error + 'static)) -> bool {
    error.is::<CredentialsError>() || error.is::<TokenError>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_code_has_one_meaning() {
        for (code, status, expected) in [
            ("RequestLimitExceeded", 503, ErrorKind::Throttled),
            ("ThrottlingException", 400, ErrorKind::Throttled),
            ("Unheard", 500, ErrorKind::Transient),
            ("UnauthorizedOperation", 403, ErrorKind::AccessDenied),
            ("AccessDeniedException", 400, ErrorKind::AccessDenied),
            ("ResourceInUseException", 409, ErrorKind::InUse),
            ("InvalidVolume.NotFound", 400, ErrorKind::NotFound),
            ("ResourceNotFoundException", 404, ErrorKind::NotFound),
            ("", 404, ErrorKind::Rejected),
            ("InvalidParameterException", 400, ErrorKind::Rejected),
        ] {
            assert_eq!(kind(code, status), expected, "{code}");
        }
    }
}
