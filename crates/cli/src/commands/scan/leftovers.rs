//! Reads the snapshots and the instances that were left behind. Nothing is reported from an incomplete reading.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join_all;
use futures_util::try_join;
use remediator_aws::Aws;
use remediator_core::kubernetes::reason::CLUSTER_NOT_LISTED;
use remediator_core::outcome::Outcome;
use remediator_core::prices::to_cents;
use remediator_core::scan::instances::{Cluster, clusters_outside_eks};
use remediator_core::scan::snapshots::Snapshot;
use remediator_engine::kubernetes::KubernetesApi;
use remediator_engine::volumes::RecycleBinApi;
use remediator_engine::{AwsError, ErrorKind, Platform};

const HOURS_A_MONTH: f64 = 730.0;

/// The snapshots are listed first, so that one which is taken during the scan does not appear to have no volume.
pub async fn snapshots(aws: &Aws) -> Result<Vec<Snapshot>, AwsError> {
    let mut snapshots = aws.unclaimed_snapshots().await?;
    if !snapshots.is_empty() {
        let mut volumes = aws.volume_ids().await?;
        match aws.recycled_volumes(None).await {
            Ok(recycled) => volumes.extend(recycled.into_iter().map(|volume| volume.id)),
            // The region has no Recycle Bin for volumes.
            Err(error) if error.kind == ErrorKind::Rejected => {}
            Err(error) => return Err(error),
        }
        snapshots.retain(|snapshot| !volumes.contains(&snapshot.volume_id));
    }
    if !snapshots.is_empty() {
        let (mut used, configured, templates) =
            try_join!(aws.snapshots_of_images(), aws.snapshots_of_launch_configurations(), aws.launch_templates())?;
        used.extend(configured.into_iter().chain(templates.into_iter().flat_map(|template| template.snapshots)));
        snapshots.retain(|snapshot| !used.contains(&snapshot.id));
    }
    Ok(snapshots)
}

/// The clusters that only tags name. `outcomes` are those of the `volumes` job, and show whether a group names one.
pub async fn clusters(aws: &Aws, outcomes: &[Outcome]) -> Result<Vec<Cluster>, AwsError> {
    let instances = aws.cluster_instances().await?;
    if instances.is_empty() && outcomes.iter().all(|outcome| outcome.reason != CLUSTER_NOT_LISTED) {
        return Ok(Vec::new());
    }
    let groups = aws.group_tags().await?;
    let mut clusters = clusters_outside_eks(&instances, &groups, &aws.eks_cluster_names().await?);

    let left = clusters.iter_mut().filter(|cluster| cluster.is_deleted).flat_map(|cluster| &mut cluster.instances);
    let running = Vec::from_iter(left.filter(|instance| instance.state == "running"));
    let types = BTreeSet::from_iter(running.iter().map(|instance| instance.instance_type.clone()));
    let hourly = join_all(types.iter().map(async |name| (name, aws.hourly_price(name).await))).await;
    let hourly = BTreeMap::from_iter(hourly);
    for instance in running {
        instance.cents = hourly[&instance.instance_type].map(|price| to_cents(price * HOURS_A_MONTH));
    }
    Ok(clusters)
}
