//! The test Auto Scaling group, and the calls on the node group that the user named.

use aws_sdk_autoscaling::types::{Filter, LaunchTemplateSpecification, Tag};
use aws_sdk_eks::types::NodegroupScalingConfig;
use remediator_core::tags::{CAPACITY, LAUNCH, TYPES};
use remediator_core::verify::names::OWNER_TAG;
use remediator_core::verify::setup::{Gap, TestGroup};
use remediator_engine::AwsError;

use super::resources::{TestResources, ignore_code};

impl TestResources<'_> {
    /// A group of one that is opted in, and cannot launch.
    pub async fn create_group(&self, name: &str, image: &str, gap: &Gap) -> Result<(), AwsError> {
        self.create_template(name, image, &gap.missing.instance_type).await?;
        let opt_in = [(LAUNCH.key, LAUNCH.example.to_owned()), (TYPES.key, gap.substitute.clone())];
        let tags = self.names.tags().into_iter().chain(opt_in);
        let tags = tags.map(|(key, value)| Tag::builder().key(key).value(value).propagate_at_launch(false).build());
        let request = (self.aws.autoscaling().create_auto_scaling_group())
            .auto_scaling_group_name(name)
            .launch_template(LaunchTemplateSpecification::builder().launch_template_name(name).version("1").build())
            .vpc_zone_identifier(&gap.missing.subnet)
            .min_size(1)
            .max_size(1)
            .set_tags(Some(tags.collect()));
        let created = self.aws.call("autoscaling:CreateAutoScalingGroup", name, || request.clone().send()).await;
        ignore_code(created, "AlreadyExists")
    }

    /// With their instances and templates.
    pub async fn delete_groups(&self) -> Result<(), AwsError> {
        let owned = Filter::builder().name(format!("tag:{OWNER_TAG}")).values(&self.names.deployment).build();
        let request = self.aws.autoscaling().describe_auto_scaling_groups().filters(owned);
        let found = self.aws.call("autoscaling:DescribeAutoScalingGroups", "the test group", || request.clone().send());
        // Only a group that is being deleted has a status.
        let live = found.await?.auto_scaling_groups.into_iter().flatten().filter(|group| group.status.is_none());
        for name in live.filter_map(|group| group.auto_scaling_group_name) {
            let request =
                self.aws.autoscaling().delete_auto_scaling_group().auto_scaling_group_name(&name).force_delete(true);
            self.aws.call("autoscaling:DeleteAutoScalingGroup", &name, || request.clone().send()).await?;
        }
        self.delete_templates().await
    }

    /// Asks for this min, a desired size of 0 and the group's own max.
    pub async fn update_nodegroup(&self, group: &TestGroup, min: i32) -> Result<(), AwsError> {
        let max = i32::try_from(group.sizes.max()).unwrap_or(i32::MAX);
        let sizes = NodegroupScalingConfig::builder().min_size(min).desired_size(0).max_size(max).build();
        let request = self.aws.eks().update_nodegroup_config().cluster_name(&group.cluster).nodegroup_name(&group.name);
        let send = || request.clone().scaling_config(sizes.clone()).send();
        self.aws.call("eks:UpdateNodegroupConfig", &group.path(), send).await.map(drop)
    }

    pub async fn opt_in_nodegroup(&self, group: &TestGroup) -> Result<(), AwsError> {
        let send =
            || self.aws.eks().tag_resource().resource_arn(&group.arn).tags(CAPACITY.key, CAPACITY.example).send();
        self.aws.call("eks:TagResource", &group.path(), send).await.map(drop)
    }

    pub async fn opt_out_nodegroup(&self, group: &TestGroup) -> Result<(), AwsError> {
        let send = || self.aws.eks().untag_resource().resource_arn(&group.arn).tag_keys(CAPACITY.key).send();
        self.aws.call("eks:UntagResource", &group.path(), send).await.map(drop)
    }
}
