//! The test instance, and the template of the test group. Neither has a public address or a key pair.

use aws_sdk_ec2::types::{
    HttpTokensState, IamInstanceProfileSpecification, InstanceMetadataOptionsRequest,
    InstanceNetworkInterfaceSpecification, InstanceStateName, LaunchTemplateHttpTokensState,
    LaunchTemplateInstanceMetadataOptionsRequest, LaunchTemplateInstanceNetworkInterfaceSpecificationRequest,
    LaunchTemplateTagSpecificationRequest, RequestLaunchTemplateData, ResourceType,
};
use remediator_core::launches::Zone;
use remediator_core::verify::setup::Placement;
use remediator_engine::AwsError;

use super::resources::{TestResources, filter, ignore_code};
use crate::convert::required;

impl TestResources<'_> {
    /// The latest Amazon Linux. The minimal one has no Systems Manager agent.
    pub async fn image(&self, is_minimal: bool) -> Result<Option<String>, AwsError> {
        let name = format!("al2023-ami-{}2023.*-x86_64", if is_minimal { "minimal-" } else { "" });
        let request = self.aws.ec2().describe_images().owners("amazon").filters(filter("name", &name));
        let images = self.aws.call("ec2:DescribeImages", &name, || request.clone().send()).await?.images;
        Ok(images
            .into_iter()
            .flatten()
            .max_by_key(|image| image.creation_date.clone())
            .and_then(|image| image.image_id))
    }

    pub async fn default_subnets(&self) -> Result<Vec<(String, Zone)>, AwsError> {
        let request = self.aws.ec2().describe_subnets().filters(filter("default-for-az", "true"));
        let subnets = self.aws.call("ec2:DescribeSubnets", "the default VPC", || request.clone().send()).await?.subnets;
        Ok(subnets.into_iter().flatten().filter_map(|it| Some((it.subnet_id?, it.availability_zone?.into()))).collect())
    }

    pub async fn launch(
        &self,
        image: &str,
        at: &Placement,
        profile: Option<&str>,
        token: &str,
    ) -> Result<String, AwsError> {
        const OPERATION: &str = "ec2:RunInstances";
        let interface = InstanceNetworkInterfaceSpecification::builder().device_index(0).subnet_id(&at.subnet);
        let request = (self.aws.ec2().run_instances())
            .image_id(image)
            .instance_type(at.instance_type.as_str().into())
            .set_iam_instance_profile(profile.map(|name| IamInstanceProfileSpecification::builder().name(name).build()))
            .min_count(1)
            .max_count(1)
            .network_interfaces(interface.associate_public_ip_address(false).ipv6_address_count(0).build())
            .metadata_options(InstanceMetadataOptionsRequest::builder().http_tokens(HttpTokensState::Required).build())
            .tag_specifications(self.tagged(ResourceType::Instance))
            .tag_specifications(self.tagged(ResourceType::Volume))
            .client_token(token);
        let launched = self.aws.call(OPERATION, "the test instance", || request.clone().send()).await?;
        required(launched.instances.into_iter().flatten().find_map(|it| it.instance_id), OPERATION, "instanceId")
    }

    /// Those that are not terminated, each with whether it is running.
    pub async fn instances(&self) -> Result<Vec<(String, bool)>, AwsError> {
        let request = self.aws.ec2().describe_instances().filters(self.owned());
        let reply = self.aws.call("ec2:DescribeInstances", "the test instances", || request.clone().send()).await?;
        let instances = reply.reservations.into_iter().flatten().flat_map(|it| it.instances).flatten();
        let states = instances.filter_map(|it| Some((it.instance_id?, it.state?.name?)));
        let live = states.filter(|(_, state)| *state != InstanceStateName::Terminated);
        Ok(live.map(|(id, state)| (id, state == InstanceStateName::Running)).collect())
    }

    pub async fn terminate(&self, id: &str) -> Result<(), AwsError> {
        let send = || self.aws.ec2().terminate_instances().instance_ids(id).send();
        self.aws.call("ec2:TerminateInstances", id, send).await.map(drop)
    }

    pub(super) async fn create_template(&self, name: &str, image: &str, instance_type: &str) -> Result<(), AwsError> {
        let tagged = |resource| {
            LaunchTemplateTagSpecificationRequest::builder().resource_type(resource).set_tags(Some(self.tags())).build()
        };
        let interface = LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder().device_index(0);
        let metadata = LaunchTemplateInstanceMetadataOptionsRequest::builder();
        let data = RequestLaunchTemplateData::builder()
            .image_id(image)
            .instance_type(instance_type.into())
            .network_interfaces(interface.associate_public_ip_address(false).ipv6_address_count(0).build())
            .metadata_options(metadata.http_tokens(LaunchTemplateHttpTokensState::Required).build())
            .tag_specifications(tagged(ResourceType::Instance))
            .tag_specifications(tagged(ResourceType::Volume));
        let request =
            self.aws.ec2().create_launch_template().launch_template_name(name).launch_template_data(data.build());
        let request = request.tag_specifications(self.tagged(ResourceType::LaunchTemplate));
        ignore_code(self.aws.call("ec2:CreateLaunchTemplate", name, || request.clone().send()).await, "AlreadyExists")
    }

    pub(super) async fn delete_templates(&self) -> Result<(), AwsError> {
        let request = self.aws.ec2().describe_launch_templates().filters(self.owned());
        let found =
            self.aws.call("ec2:DescribeLaunchTemplates", "the test template", || request.clone().send()).await?;
        for id in found.launch_templates().iter().filter_map(|template| template.launch_template_id()) {
            let send = || self.aws.ec2().delete_launch_template().launch_template_id(id).send();
            AwsError::ignore_not_found(self.aws.call("ec2:DeleteLaunchTemplate", id, send).await)?;
        }
        Ok(())
    }
}
