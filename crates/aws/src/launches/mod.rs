//! The `launches` job's calls.

mod catalog;
mod groups;
mod numbers;
mod placement;
mod source;
mod templates;

use jiff::Timestamp;
use remediator_core::ids::AsgName;
use remediator_core::launches::{
    Catalog, Image, LaunchGroup, LaunchSource, LaunchTemplateData, LaunchTemplateRef, NodegroupSettings, Offerings,
    ResumeProcesses, ScalingActivity, Taint, Zone,
};
use remediator_engine::launches::{LaunchesApi, TemplateVersion};
use remediator_engine::{AwsError, Permit};

use crate::Aws;
use crate::convert::required;

impl LaunchesApi for Aws {
    async fn launch_groups(&self, name: Option<&AsgName>) -> Result<Vec<LaunchGroup>, AwsError> {
        groups::read(self, name).await
    }

    async fn launch_activities(&self, name: &AsgName, since: Timestamp) -> Result<Vec<ScalingActivity>, AwsError> {
        groups::activities(self, name, since).await
    }

    async fn launch_template(
        &self,
        template: &LaunchTemplateRef,
        resolve: bool,
    ) -> Result<Option<LaunchTemplateData>, AwsError> {
        templates::one(self, template, resolve).await
    }

    async fn launch_templates(&self) -> Result<Vec<TemplateVersion>, AwsError> {
        templates::all(self).await
    }

    async fn launch_configurations(&self, name: Option<&str>) -> Result<Vec<(String, LaunchTemplateData)>, AwsError> {
        templates::configurations(self, name).await
    }

    async fn type_offerings(&self) -> Result<Offerings, AwsError> {
        catalog::offerings(self).await
    }

    async fn type_catalog(&self) -> Result<Catalog, AwsError> {
        catalog::types(self).await
    }

    async fn boot_image(&self, reference: &str) -> Result<Option<Image>, AwsError> {
        catalog::image(self, reference).await
    }

    async fn subnet_zones(&self, subnets: &[String]) -> Result<Vec<(String, Zone)>, AwsError> {
        catalog::subnet_zones(self, subnets).await
    }

    async fn nodegroup_settings(&self, cluster: &str, name: &str) -> Result<NodegroupSettings, AwsError> {
        const OPERATION: &str = "eks:DescribeNodegroup";
        let request = self.eks().describe_nodegroup().cluster_name(cluster).nodegroup_name(name);
        let reply = self.call(OPERATION, name, || request.clone().send()).await?;
        let group = required(reply.nodegroup, OPERATION, "nodegroup")?;
        let sizes = required(group.scaling_config(), OPERATION, "scalingConfig")?;
        let taints = group.taints().iter().map(|taint| Taint {
            key: taint.key().unwrap_or_default().to_owned(),
            value: taint.value().unwrap_or_default().to_owned(),
            effect: taint.effect().map(ToString::to_string).unwrap_or_default(),
        });
        Ok(NodegroupSettings {
            role: group.node_role().unwrap_or_default().to_owned(),
            subnets: group.subnets().to_vec(),
            typed_by_template: group.instance_types().is_empty(),
            ami_type: group.ami_type().map(ToString::to_string),
            capacity_type: group.capacity_type().map(ToString::to_string),
            disk_size: group.disk_size,
            sizes: [sizes.min_size, sizes.desired_size, sizes.max_size].map(Option::unwrap_or_default),
            taints: taints.collect(),
            template: group.launch_template.map(|spec| source::named(spec.id, spec.name, spec.version)),
            tags: group.tags.unwrap_or_default().into_iter().collect(),
            labels: group.labels.unwrap_or_default().into_iter().collect(),
        })
    }

    async fn profile_role(&self, profile: &str) -> Result<Option<String>, AwsError> {
        let name = profile.rsplit('/').next().unwrap_or(profile);
        let request = self.iam().get_instance_profile().instance_profile_name(name);
        let reply = self.call("iam:GetInstanceProfile", name, || request.clone().send()).await?;
        Ok(reply.instance_profile.and_then(|profile| profile.roles.into_iter().next()).map(|role| role.arn))
    }

    async fn set_launch_source(&self, permit: Permit, name: &AsgName, source: &LaunchSource) -> Result<(), AwsError> {
        let request = self.autoscaling().update_auto_scaling_group().auto_scaling_group_name(name.as_str());
        let request = match source {
            LaunchSource::Configuration(configuration) => request.launch_configuration_name(configuration),
            LaunchSource::Template(template) => request.launch_template(source::write_template(template)),
            LaunchSource::Mixed(policy) => request.mixed_instances_policy(source::write_policy(policy)),
        };
        self.write(permit, "autoscaling:UpdateAutoScalingGroup", name.as_str(), request.send()).await.map(drop)
    }

    async fn resume_processes(&self, permit: Permit, name: &AsgName, resume: &ResumeProcesses) -> Result<(), AwsError> {
        let request = self.autoscaling().resume_processes().auto_scaling_group_name(name.as_str());
        let request = request.set_scaling_processes(Some(resume.processes().to_vec()));
        self.write(permit, "autoscaling:ResumeProcesses", name.as_str(), request.send()).await.map(drop)
    }
}
