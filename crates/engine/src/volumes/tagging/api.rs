//! The calls of `opt-in` and `keep`.

use std::collections::BTreeMap;

use remediator_core::ids::VolumeId;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::tagging::NewTag;

use crate::volumes::modify_api::ModifyApi;
use crate::{AwsError, Context, Error, Permit};

pub trait TagApi: ModifyApi {
    async fn tag_volumes(&self, permit: Permit, ids: &[VolumeId], tag: &NewTag) -> Result<(), AwsError>;
}

pub(super) async fn describe(
    ctx: &Context<'_, impl TagApi>,
    ids: &[VolumeId],
) -> Result<BTreeMap<VolumeId, Volume>, Error> {
    Ok(ctx.aws.volumes(ids).await?.into_iter().map(|volume| (volume.id.clone(), volume)).collect())
}
