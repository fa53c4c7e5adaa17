//! Removes the test resources. They are found by their tags, so a step that a crash left unrecorded is covered.

use std::collections::BTreeSet;

use remediator_core::change::ChangeState;
use remediator_core::scope::Job;
use remediator_core::tags::RECYCLE;
use remediator_core::verify::run::Part;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::retention::state::DELETE_VOLUME;
use remediator_engine::ErrorKind;

use super::pass::{Flow, Pass, Stop};
use super::{capacity, delivery, filesystem, volumes};

/// The groups are removed as soon as their parts end, so that no instance runs during a long grace period.
pub async fn run(pass: &Pass) -> Flow {
    let remove_group = async {
        match pass.resources().delete_groups().await {
            Err(error) if error.kind == ErrorKind::InUse => Err(Stop::waiting("the test group's last activity")),
            other => Ok(other?),
        }
    };
    let mut results = Vec::new();
    if pass.has_ended(Part::Launches) {
        results.push(pass.act("remove-group", remove_group).await.map(drop));
    }
    if let Some(instance) = pass.step(filesystem::INSTANCE).filter(|_| pass.has_ended(Part::Filesystem)) {
        results.push(pass.act("remove-managed-instance", pass.resources().terminate(&instance.value)).await.map(drop));
    }
    if let Some(group) = pass.setup().nodegroup.filter(|_| pass.has_ended(Part::Capacity)) {
        results.push(pass.act("restore-nodegroup", capacity::restore(pass, &group)).await.map(drop));
    }
    if Part::ALL.into_iter().all(|part| pass.has_ended(part)) {
        results.push(pass.act("remove-queues", remove_queues(pass)).await.map(drop));
        results.push(remove_from_ec2(pass).await);
    }
    // One that fails or waits does not stop the others.
    results.into_iter().filter_map(Result::err).min_by_key(|stop| matches!(stop, Stop::Waiting(_))).map_or(Ok(()), Err)
}

async fn remove_queues(pass: &Pass) -> Flow {
    let (resources, deployment) = (delivery::beside_topic(pass), &pass.deployment);
    for is_filtered in [false, true] {
        resources.delete_queue(&deployment.topic, &deployment.queue_arn(is_filtered), is_filtered).await?;
    }
    Ok(resources.delete_alarm().await?)
}

async fn remove_from_ec2(pass: &Pass) -> Flow {
    let resources = pass.resources();
    let instances = resources.instances().await?;
    for (id, _) in &instances {
        resources.terminate(id).await?;
    }
    let restored = match pass.step(volumes::VOLUME) {
        Some(step) => take_from_bin(pass, &step.value).await?,
        None => None,
    };
    let (mut is_busy, mut seen) = (!instances.is_empty(), BTreeSet::new());
    for volume in resources.volumes().await?.into_iter().chain(restored).filter(|it| seen.insert(it.id.clone())) {
        is_busy |= !volume.is_unused();
        if volume.is_unused() {
            // With this tag, Recycle Bin would keep the volume and bill for it.
            if volume.tags.has(RECYCLE) {
                resources.untag(volume.id.as_str(), RECYCLE.key).await?;
            }
            resources.delete_volume(volume.id.as_str()).await?;
        }
    }
    if is_busy {
        return Err(Stop::waiting("the removal of the test resources"));
    }
    for snapshot in resources.snapshots().await? {
        resources.delete_snapshot(snapshot.id.as_str()).await?;
    }
    Ok(())
}

/// Recycle Bin cannot be emptied, so a volume there is restored and deleted. `undo` also ends the function's check of
/// the deletion. Returns the restored volume, which may have lost its tags.
async fn take_from_bin(pass: &Pass, id: &str) -> Flow<Option<Volume>> {
    let deletion = pass.change(Job::Volumes, id, DELETE_VOLUME).await?;
    let is_deleted = deletion.is_some_and(|it| it.state != ChangeState::Undone);
    if is_deleted && pass.deployment.settings(Job::Volumes).recycle_bin_days > 0 && volumes::is_in_bin(pass, id).await?
    {
        // If the undo fails, the volume stays in the bin until its time ends. The report has that failure.
        match pass.undo(Job::Volumes, id, DELETE_VOLUME).await {
            Ok(_) | Err(Stop::Failed(_)) => {}
            Err(stop) => return Err(stop),
        }
    }
    volumes::restored(pass, id).await
}
