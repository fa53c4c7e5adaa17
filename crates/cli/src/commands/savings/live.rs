//! Reads what the history cannot show: restored volumes, started groups, and what enforce mode would do.

use std::collections::BTreeSet;

use anyhow::bail;
use futures_util::{StreamExt, stream, try_join};
use remediator_aws::Aws;
use remediator_core::capacity::GroupId;
use remediator_core::ids::{SnapshotId, VolumeId};
use remediator_core::prices::PriceList;
use remediator_core::reason::Status;
use remediator_core::savings::{Item, LiveGroup, LiveGroups, LiveVolumes};
use remediator_core::scope::Job;
use remediator_core::tags::Tags;
use remediator_engine::capacity::CapacityApi;
use remediator_engine::jobs::{Command, ScannedResources, dispatch};
use remediator_engine::launches::{Ec2Cache, LaunchesApi};
use remediator_engine::volumes::VolumesApi;
use remediator_engine::{AwsError, CONCURRENCY, Caller, Platform};

use crate::account::Session;

pub async fn volumes(aws: &Aws, ids: &[VolumeId], snapshots: &[SnapshotId]) -> anyhow::Result<LiveVolumes> {
    let (volumes, restored) = try_join!(aws.volumes(ids), aws.snapshots_with_volumes(snapshots))?;
    let existing = volumes.into_iter().filter(|volume| volume.exists());
    Ok(LiveVolumes { volumes: existing.map(|volume| (volume.id.clone(), volume)).collect(), restored })
}

/// Adds each group that can be read, and returns the first error.
pub async fn add_groups(aws: &Aws, arns: &BTreeSet<String>, live: &mut LiveGroups) -> anyhow::Result<()> {
    let cache = Ec2Cache::new(aws);
    let read = async |arn: &String| (arn.clone(), AwsError::ignore_not_found(group(aws, &cache, arn).await));
    let mut errors = Vec::new();
    for (arn, found) in stream::iter(arns).map(read).buffered(CONCURRENCY).collect::<Vec<_>>().await {
        let Ok(found) = found.map(Option::flatten).map_err(|error| errors.push(error)) else { continue };
        if live.asleep_until.remove(&arn).is_some() && found.as_ref().is_some_and(|group| group.desired == 0) {
            live.asleep_until.insert(arn.clone(), aws.now());
        }
        live.groups.extend(found.map(|group| (arn, group)));
    }
    errors.into_iter().next().map_or(Ok(()), |error| Err(error.into()))
}

async fn group(aws: &Aws, cache: &Ec2Cache<'_, Aws>, arn: &str) -> Result<Option<LiveGroup>, AwsError> {
    let (name, own_tags, cluster_tags) = match GroupId::parse(arn) {
        Some(GroupId::Nodegroup { cluster, name }) => {
            let (nodegroup, cluster_tags) = try_join!(aws.nodegroup(&cluster, &name), aws.cluster_tags(&cluster))?;
            (nodegroup.asg, Some(nodegroup.tags), cluster_tags)
        }
        Some(GroupId::Asg(name)) => (Some(name), None, Tags::default()),
        None => return Ok(None),
    };
    let Some(name) = name else { return Ok(None) };
    let Some(asg) = aws.launch_group(&name).await? else { return Ok(None) };
    let weight = asg.source.as_ref().and_then(|source| source.overrides().first()?.weight.as_ref()?.parse().ok());
    Ok(Some(LiveGroup {
        desired: asg.desired,
        instance_type: cache.types(&asg).await?.first().map(ToString::to_string),
        weight: weight.unwrap_or(1),
        tags: own_tags.unwrap_or(asg.tags),
        cluster_tags,
    }))
}

/// The unattached volumes whose tags allow their deletion.
pub async fn planned_deletions(member: &Session, prices: &PriceList) -> anyhow::Result<Vec<Item>> {
    let allowed = scan(member, Job::Volumes).await?.volumes.unattached.into_iter().filter(|it| it.consented);
    Ok(allowed.map(|it| Item::planned_deletion(&it.volume, prices)).collect())
}

/// The groups that their schedule would next put to sleep. A stop-only schedule has no known length.
pub async fn planned_sleeps(member: &Session) -> anyhow::Result<Vec<Item>> {
    let mut scheduled = scan(member, Job::Capacity).await?.scheduled;
    scheduled.retain(|group| group.next_change.as_ref().is_some_and(|next| next.action == "sleep"));
    let mut live = LiveGroups::default();
    add_groups(&member.aws, &scheduled.iter().map(|group| group.arn.clone()).collect(), &mut live).await?;
    let items = scheduled.iter().filter_map(|group| {
        Some(live.groups.get(&group.arn)?.planned_sleeps(&member.scope.region, group.hours_asleep_per_week?))
    });
    Ok(items.collect())
}

async fn scan(member: &Session, job: Job) -> anyhow::Result<ScannedResources> {
    let (ctx, mut found) = (member.run(job, Caller::DryRun).await?, ScannedResources::default());
    dispatch(&ctx, Command::Scan(&mut found)).await?;
    match ctx.take_reply().outcomes.into_iter().find(|outcome| outcome.status == Status::Failed) {
        Some(failure) => bail!(failure.message),
        None => Ok(found),
    }
}
