//! For `scan` and `explain`: the tags that reach nothing.

use futures_util::try_join;
use remediator_aws::Aws;
use remediator_core::ids::VolumeId;
use remediator_core::outcome::Outcome;
use remediator_core::scan::placement::{Sources, TaggedResources};
use remediator_core::volumes::model::Volume;
use remediator_engine::AwsError;
use remediator_engine::volumes::VolumesApi;

/// Makes no call if every tag is where it is read.
pub async fn outcomes(aws: &Aws, tagged: &TaggedResources) -> Result<Vec<Outcome>, AwsError> {
    if !tagged.needs_sources() {
        return Ok(Vec::new());
    }
    let ids = Vec::from_iter(tagged.volume_ids().map(VolumeId::from));
    let (groups, templates, volumes) = try_join!(aws.group_tags(), aws.launch_templates(), aws.volumes(&ids))?;
    let instances = aws.instances(&Vec::from_iter(volumes.iter().flat_map(Volume::instances).cloned())).await?;
    let of_instances = |volume: &Volume| {
        let tags = volume.instances().filter_map(|id| Some(instances.get(id)?.tags.clone()));
        (volume.id.to_string(), tags.collect())
    };
    Ok(tagged.outcomes(&Sources {
        groups,
        templates,
        instances_of_volumes: volumes.iter().map(of_instances).collect(),
    }))
}
