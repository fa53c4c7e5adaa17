//! Auto Scaling groups and their launch activities.

use aws_sdk_autoscaling::types::{Activity, AutoScalingGroup, Instance, ScalingActivityStatusCode as Code};
use jiff::Timestamp;
use remediator_core::ids::AsgName;
use remediator_core::launches::{ActivityStatus, AsgInstance, LaunchGroup, ScalingActivity, Suspension};
use remediator_engine::AwsError;
use serde_json::Value;

use super::numbers::count;
use super::source;
use crate::Aws;
use crate::convert::{required, timestamp};

const GROUPS: &str = "autoscaling:DescribeAutoScalingGroups";
const ACTIVITIES: &str = "autoscaling:DescribeScalingActivities";
/// No more pages are read after this many activities.
const MAX_ACTIVITIES: usize = 1000;

pub(super) async fn read(aws: &Aws, name: Option<&AsgName>) -> Result<Vec<LaunchGroup>, AwsError> {
    let request = aws.autoscaling().describe_auto_scaling_groups().max_records(100);
    let request = request.set_auto_scaling_group_names(name.map(|name| vec![name.to_string()]));
    let mut groups = Vec::new();
    let send = |token| request.clone().set_next_token(token).send();
    aws.paginate(GROUPS, name.map_or("all groups", AsgName::as_str), send, |page| {
        let is_deleted = |group: &&AutoScalingGroup| group.status().is_some_and(|status| status.starts_with("Delet"));
        for found in page.auto_scaling_groups().iter().filter(|group| !is_deleted(group)) {
            groups.push(group(found)?);
        }
        Ok(page.next_token)
    })
    .await?;
    Ok(groups)
}

fn group(group: &AutoScalingGroup) -> Result<LaunchGroup, AwsError> {
    let suspensions = group.suspended_processes().iter().map(|each| Suspension {
        process: each.process_name().unwrap_or_default().to_owned(),
        reason: each.suspension_reason().unwrap_or_default().to_owned(),
    });
    let mut zones: Vec<_> = group.availability_zones().iter().map(|zone| zone.as_str().into()).collect();
    zones.sort();
    Ok(LaunchGroup {
        name: required(group.auto_scaling_group_name(), GROUPS, "AutoScalingGroupName")?.into(),
        arn: required(group.auto_scaling_group_arn.clone(), GROUPS, "AutoScalingGroupARN")?,
        tags: group.tags().iter().filter_map(|tag| Some((tag.key()?, tag.value().unwrap_or_default()))).collect(),
        zones,
        min: count(group.min_size),
        desired: count(group.desired_capacity),
        max: count(group.max_size),
        instances: group.instances().iter().filter_map(asg_instance).collect(),
        source: source::read(group),
        suspensions: suspensions.collect(),
        warm_pool: group.warm_pool_configuration.is_some(),
        operator: group.operator().and_then(|operator| operator.principal.clone()),
    })
}

fn asg_instance(instance: &Instance) -> Option<AsgInstance> {
    let state = instance.lifecycle_state()?.as_str();
    (state == "InService" || state.starts_with("Pending")).then(|| AsgInstance {
        id: instance.instance_id().unwrap_or_default().into(),
        instance_type: instance.instance_type().map(Into::into),
        weight: instance.weighted_capacity().and_then(|weight| weight.parse().ok()).unwrap_or(1),
    })
}

pub(super) async fn activities(aws: &Aws, name: &AsgName, since: Timestamp) -> Result<Vec<ScalingActivity>, AwsError> {
    let request =
        aws.autoscaling().describe_scaling_activities().auto_scaling_group_name(name.as_str()).max_records(100);
    let (mut activities, mut read) = (Vec::new(), 0);
    let send = |token| request.clone().set_next_token(token).send();
    aws.paginate(ACTIVITIES, name.as_str(), send, |page| {
        activities.extend(page.activities().iter().filter_map(launch_activity));
        read += page.activities().len();
        let oldest = page.activities().last().and_then(|activity| timestamp(activity.start_time?));
        Ok(page.next_token.filter(|_| read < MAX_ACTIVITIES && oldest.is_none_or(|oldest| oldest > since)))
    })
    .await?;
    // Activities that are in progress are listed first, whatever their age.
    activities.sort_by_key(|activity| std::cmp::Reverse(activity.at));
    Ok(activities)
}

fn launch_activity(activity: &Activity) -> Option<ScalingActivity> {
    let description = activity.description().filter(|text| text.starts_with("Launching"))?;
    let details: Value = activity.details().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    Some(ScalingActivity {
        id: activity.activity_id.clone()?,
        at: timestamp(activity.start_time?)?,
        status: match activity.status_code()? {
            Code::Successful => ActivityStatus::Launched,
            // `Cancelled` means that the instance ended while it started, for example because a KMS key was denied.
            Code::Failed | Code::Cancelled => ActivityStatus::Failed,
            _ => ActivityStatus::InProgress,
        },
        description: description.to_owned(),
        message: activity.status_message().unwrap_or_default().to_owned(),
        zone: details["Availability Zone"].as_str().filter(|zone| !zone.is_empty()).map(Into::into),
        cause: activity.cause().unwrap_or_default().to_owned(),
    })
}
