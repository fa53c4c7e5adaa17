//! Small conversions between the SDK's types and ours.

use aws_smithy_types::DateTime;
use jiff::Timestamp;
use remediator_engine::{AwsError, ErrorKind};

/// A field that the SDK calls optional, and without which the answer would be partial.
pub(crate) fn required<T>(field: Option<T>, operation: &'static str, name: &str) -> Result<T, AwsError> {
    field.ok_or_else(|| AwsError {
        operation,
        subject: "its reply".to_owned(),
        kind: ErrorKind::Refused,
        code: "IncompleteReply".to_owned(),
        message: format!("it has no {name}"),
    })
}

pub(crate) fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::new(time.secs(), time.subsec_nanos().try_into().ok()?).ok()
}

pub(crate) fn date_time(time: Timestamp) -> DateTime {
    DateTime::from_secs(time.as_second())
}
