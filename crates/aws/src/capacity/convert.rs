//! Converts the SDK's types to the planners' types. Each function returns `None` if a field that it needs is missing.

use aws_sdk_autoscaling::types as scaling;
use aws_sdk_eks::types::{self as eks, NodegroupStatus, UpdateParamType};
use remediator_core::capacity::scheduled_actions::ScheduledAction;
use remediator_core::capacity::{
    Asg, GroupStatus, Instance, Node, Nodegroup, PartialSizes, Sizes, Update, UpdateStatus, WarmPool,
};
use remediator_core::tags::Tags;

use crate::convert::{ec2_tags, timestamp};

/// AWS refuses a size that is too large, whatever the number.
pub(super) fn signed(sizes: Sizes) -> [i32; 3] {
    [sizes.min(), sizes.desired(), sizes.max()].map(|size| size.try_into().unwrap_or(i32::MAX))
}

fn unsigned(number: Option<i32>) -> Option<u32> {
    number?.try_into().ok()
}

fn request(sizes: [Option<i32>; 3]) -> PartialSizes {
    let [min, desired, max] = sizes.map(unsigned);
    PartialSizes { min, desired, max }
}

pub(super) fn nodegroup(group: eks::Nodegroup) -> Option<Nodegroup> {
    let sizes = group.scaling_config?;
    let issues = group.health.and_then(|health| health.issues).unwrap_or_default();
    let asgs = group.resources.and_then(|resources| resources.auto_scaling_groups).unwrap_or_default();
    Some(Nodegroup {
        arn: group.nodegroup_arn?,
        tags: group.tags.into_iter().flatten().collect(),
        sizes: request([sizes.min_size, sizes.desired_size, sizes.max_size]).try_into().ok()?,
        status: match group.status? {
            NodegroupStatus::Active | NodegroupStatus::Degraded => GroupStatus::Ready,
            NodegroupStatus::Deleting => GroupStatus::Deleting,
            other => GroupStatus::Busy(other.to_string()),
        },
        health_issues: issues
            .iter()
            .map(|issue| coded(issue.code().map(eks::NodegroupIssueCode::as_str), issue.message()))
            .collect(),
        asg: asgs.into_iter().find_map(|asg| asg.name).map(Into::into),
        modified_at: group.modified_at.and_then(timestamp),
        max_unavailable: group.update_config.and_then(|config| unsigned(config.max_unavailable)),
    })
}

pub(super) fn update(update: eks::Update) -> Option<Update> {
    let is_bound =
        |param: &eks::UpdateParam| matches!(param.r#type(), Some(UpdateParamType::MinSize | UpdateParamType::MaxSize));
    let status = match update.status()? {
        eks::UpdateStatus::Successful => UpdateStatus::Successful,
        ended @ (eks::UpdateStatus::Failed | eks::UpdateStatus::Cancelled) => {
            let errors = update
                .errors()
                .iter()
                .map(|error| coded(error.error_code().map(eks::ErrorCode::as_str), error.error_message()));
            UpdateStatus::Failed([ended.to_string()].into_iter().chain(errors).collect::<Vec<_>>().join("; "))
        }
        _ => UpdateStatus::InProgress,
    };
    Some(Update {
        sets_bounds: update.params().iter().any(is_bound),
        sets_desired: update.params().iter().any(|param| param.r#type() == Some(&UpdateParamType::DesiredSize)),
        status,
        created_at: timestamp(update.created_at?)?,
        id: update.id?,
    })
}

fn coded(code: Option<&str>, message: Option<&str>) -> String {
    format!("{}: {}", code.unwrap_or("Unknown"), message.unwrap_or("no message").trim_end_matches('.'))
}

pub(super) fn asg(group: scaling::AutoScalingGroup) -> Option<Asg> {
    let instance = |instance: scaling::Instance| {
        Some(Instance {
            id: instance.instance_id?.into(),
            protected: instance.protected_from_scale_in == Some(true),
            in_service: instance.lifecycle_state == Some(scaling::LifecycleState::InService),
            weight: instance.weighted_capacity.and_then(|weight| weight.parse().ok()).unwrap_or(1),
            instance_type: instance.instance_type.unwrap_or_default(),
        })
    };
    let tags = group.tags.into_iter().flatten().filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default())));
    Some(Asg {
        arn: group.auto_scaling_group_arn?,
        name: group.auto_scaling_group_name?.into(),
        tags: tags.collect(),
        sizes: request([group.min_size, group.desired_capacity, group.max_size]).try_into().ok()?,
        // Auto Scaling gives a status only while it deletes the group.
        deleting: group.status.is_some(),
        instances: group.instances.into_iter().flatten().map(instance).collect::<Option<_>>()?,
        suspended_processes: group.suspended_processes.into_iter().flatten().filter_map(|it| it.process_name).collect(),
        zones: group.availability_zones.into_iter().flatten().collect(),
        // A max prepared capacity of -1 means that none is set.
        warm_pool: group.warm_pool_configuration.filter(|pool| pool.status.is_none()).map(|pool| WarmPool {
            min: unsigned(pool.min_size).unwrap_or(0),
            max_prepared: unsigned(pool.max_group_prepared_capacity),
        }),
    })
}

pub(super) fn action(action: scaling::ScheduledUpdateGroupAction) -> Option<ScheduledAction> {
    Some(ScheduledAction {
        asg: action.auto_scaling_group_name?.into(),
        name: action.scheduled_action_name?,
        sizes: request([action.min_size, action.desired_capacity, action.max_size]),
        recurrence: action.recurrence.filter(|cron| !cron.is_empty()),
        zone: action.time_zone.filter(|zone| !zone.is_empty()),
        start: action.start_time.and_then(timestamp),
        end: action.end_time.and_then(timestamp),
    })
}

pub(super) fn node(instance: &aws_sdk_ec2::types::Instance) -> Option<Node> {
    let disks = instance.block_device_mappings().iter().filter_map(|mapping| mapping.ebs());
    let deleted = disks.filter(|disk| disk.delete_on_termination != Some(false));
    Some(Node {
        id: instance.instance_id()?.into(),
        tags: ec2_tags(instance.tags()),
        instance_type: instance.instance_type().map(ToString::to_string).unwrap_or_default(),
        launched_at: timestamp(instance.launch_time?)?,
        is_managed: instance.operator().and_then(|operator| operator.managed) == Some(true),
        volumes: deleted.filter_map(|disk| Some((disk.volume_id()?.into(), Tags::default()))).collect(),
    })
}
