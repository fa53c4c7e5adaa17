//! The calls that make a deletion reversible.

use remediator_core::ids::VolumeId;
use remediator_core::volumes::recycle_bin::{RecycledVolume, RetentionRule};

use crate::{AwsError, Permit};

pub trait RecycleBinApi {
    /// The region's rules for EBS volumes that are available. A pending rule keeps nothing.
    async fn retention_rules(&self) -> Result<Vec<RetentionRule>, AwsError>;
    /// One volume, or with no id all of them.
    async fn recycled_volumes(&self, id: Option<&VolumeId>) -> Result<Vec<RecycledVolume>, AwsError>;

    async fn add_recycle_tag(&self, permit: Permit, id: &VolumeId) -> Result<(), AwsError>;
    async fn delete_tags(&self, permit: Permit, id: &VolumeId, keys: &[String]) -> Result<(), AwsError>;
    async fn restore_from_recycle_bin(&self, permit: Permit, id: &VolumeId) -> Result<(), AwsError>;
}

/// Separates an error that a retry may fix from AWS's refusal, as in a region that has no Recycle Bin for volumes.
pub(super) fn or_refusal<T>(read: Result<T, AwsError>) -> Result<Result<T, String>, AwsError> {
    match read {
        Err(error) if error.is_retryable() => Err(error),
        other => Ok(other.map_err(|error| format!("{}: {}", error.operation, error.cause()))),
    }
}
