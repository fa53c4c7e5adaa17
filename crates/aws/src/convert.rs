//! Small conversions between the SDK's types and ours.

use aws_sdk_ec2::types::{Filter, Tag};
use aws_smithy_types::DateTime;
use jiff::Timestamp;
use remediator_core::tags::Tags;
use remediator_engine::{AwsError, ErrorKind};

/// As many values as the filters of one EC2 call take.
const FILTER_VALUES: usize = 200;

/// A filter for each call that it takes to ask for these values. Reads of EC2 go by filter, because one unknown id
/// fails a whole call by ids.
pub(crate) fn filters(name: &str, values: &[impl ToString]) -> Vec<Filter> {
    let filter = |values: &[_]| {
        Filter::builder().name(name).set_values(Some(values.iter().map(ToString::to_string).collect())).build()
    };
    values.chunks(FILTER_VALUES).map(filter).collect()
}

/// A field that the SDK calls optional, and without which the answer would be partial.
pub(crate) fn required<T>(field: Option<T>, operation: &'static str, name: &str) -> Result<T, AwsError> {
    field.ok_or_else(|| AwsError {
        operation,
        subject: "its reply".to_owned(),
        kind: ErrorKind::Rejected,
        code: "IncompleteReply".to_owned(),
        message: format!("it has no {name}"),
    })
}

pub(crate) fn ec2_tags(tags: &[Tag]) -> Tags {
    tags.iter().filter_map(|tag| Some((tag.key()?, tag.value().unwrap_or_default()))).collect()
}

pub(crate) fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::new(time.secs(), time.subsec_nanos().try_into().ok()?).ok()
}

pub(crate) fn date_time(time: Timestamp) -> DateTime {
    DateTime::from_secs(time.as_second())
}
