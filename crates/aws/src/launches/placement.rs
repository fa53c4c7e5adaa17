//! What places an instance in a zone, apart from a subnet. Only `remediator check` reads these.

use remediator_core::launches::LaunchTemplateRef;
use remediator_engine::AwsError;

use crate::Aws;
use crate::convert::filters;

/// What a launch template says about where its instance runs.
#[derive(Default)]
pub struct TemplatePlacement {
    pub zone: Option<String>,
    pub zone_id: Option<String>,
    pub subnet: Option<String>,
    pub interface: Option<String>,
}

impl Aws {
    /// The id and the name of each zone that the account can use.
    pub async fn zone_names(&self) -> Result<Vec<(String, String)>, AwsError> {
        let send = || self.ec2().describe_availability_zones().send();
        let zones = self.call("ec2:DescribeAvailabilityZones", self.region(), send).await?.availability_zones;
        Ok(zones.into_iter().flatten().filter_map(|zone| zone.zone_id.zip(zone.zone_name)).collect())
    }

    /// The id and the zone of each of these network interfaces that exists.
    pub async fn interface_zones(&self, ids: &[String]) -> Result<Vec<(String, String)>, AwsError> {
        let mut found = Vec::new();
        for filter in filters("network-interface-id", ids) {
            let request = self.ec2().describe_network_interfaces().filters(filter);
            let send = |token| request.clone().set_next_token(token).send();
            self.paginate("ec2:DescribeNetworkInterfaces", "the instance's network interfaces", send, |page| {
                let interfaces = page.network_interfaces.into_iter().flatten();
                found.extend(interfaces.filter_map(|it| it.network_interface_id.zip(it.availability_zone)));
                Ok(page.next_token)
            })
            .await?;
        }
        Ok(found)
    }

    /// `None` if the template version does not exist.
    pub async fn template_placement(
        &self,
        template: &LaunchTemplateRef,
    ) -> Result<Option<TemplatePlacement>, AwsError> {
        let request = self
            .ec2()
            .describe_launch_template_versions()
            .set_launch_template_id(template.id.clone())
            .set_launch_template_name(template.name.clone().filter(|_| template.id.is_none()))
            .versions(&template.version);
        let reply = self.call("ec2:DescribeLaunchTemplateVersions", template.label(), || request.clone().send()).await;
        let reply = AwsError::ignore_not_found(reply)?;
        let data = reply.as_ref().and_then(|reply| reply.launch_template_versions().first()?.launch_template_data());
        let given = |text: Option<&str>| text.filter(|text| !text.is_empty()).map(str::to_owned);
        Ok(data.map(|data| TemplatePlacement {
            zone: given(data.placement().and_then(|it| it.availability_zone())),
            zone_id: given(data.placement().and_then(|it| it.availability_zone_id())),
            subnet: data.network_interfaces().iter().find_map(|it| given(it.subnet_id())),
            interface: data.network_interfaces().iter().find_map(|it| given(it.network_interface_id())),
        }))
    }
}
