//! The tags that every test resource has, and the filter that finds them.

use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};
use remediator_core::verify::names::{Names, OWNER_TAG};
use remediator_engine::AwsError;

use crate::Aws;

/// One account and region, and the names that the test resources have there.
#[derive(Clone, Copy)]
pub struct TestResources<'a> {
    pub aws: &'a Aws,
    pub names: &'a Names,
}

impl TestResources<'_> {
    pub(super) fn tags(&self) -> Vec<Tag> {
        self.names.tags().map(|(key, value)| Tag::builder().key(key).value(value).build()).into()
    }

    pub(super) fn tagged(&self, resource: ResourceType) -> TagSpecification {
        TagSpecification::builder().resource_type(resource).set_tags(Some(self.tags())).build()
    }

    pub(super) fn owned(&self) -> Filter {
        filter(&format!("tag:{OWNER_TAG}"), &self.names.deployment)
    }
}

pub(super) fn filter(name: &str, value: &str) -> Filter {
    Filter::builder().name(name).values(value).build()
}

/// For a call that an interrupted run may have made already.
pub(super) fn ignore_code<T>(result: Result<T, AwsError>, code: &str) -> Result<(), AwsError> {
    match result {
        Err(error) if !error.code.contains(code) => Err(error),
        _ => Ok(()),
    }
}
