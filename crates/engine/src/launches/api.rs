//! The AWS calls of the `launches` job.

use jiff::Timestamp;
use remediator_core::ids::AsgName;
use remediator_core::launches::{
    Catalog, Image, LaunchGroup, LaunchSource, LaunchTemplateData, LaunchTemplateRef, NodegroupSettings, Offerings,
    ResumeProcesses, ScalingActivity, Zone,
};

use crate::{AwsError, Permit, Platform};

/// One version of a template, with each name that a group could give it.
pub type TemplateVersion = (Vec<LaunchTemplateRef>, LaunchTemplateData);

pub trait LaunchesApi: Platform {
    /// One group, or all of them. A group that is being deleted is left out.
    async fn launch_groups(&self, name: Option<&AsgName>) -> Result<Vec<LaunchGroup>, AwsError>;

    async fn launch_group(&self, name: &AsgName) -> Result<Option<LaunchGroup>, AwsError> {
        Ok(self.launch_groups(Some(name)).await?.into_iter().find(|group| group.name == *name))
    }

    /// The group's latest launches, newest first, back to `since` or to a limit on their number.
    async fn launch_activities(&self, name: &AsgName, since: Timestamp) -> Result<Vec<ScalingActivity>, AwsError>;

    /// With `resolve`, an image that is named by an SSM parameter is returned as its id.
    async fn launch_template(
        &self,
        template: &LaunchTemplateRef,
        resolve: bool,
    ) -> Result<Option<LaunchTemplateData>, AwsError>;

    /// The latest and the default version of every template.
    async fn launch_templates(&self) -> Result<Vec<TemplateVersion>, AwsError>;

    /// One launch configuration, or all of them, by name.
    async fn launch_configurations(&self, name: Option<&str>) -> Result<Vec<(String, LaunchTemplateData)>, AwsError>;

    async fn type_offerings(&self) -> Result<Offerings, AwsError>;

    async fn type_catalog(&self) -> Result<Catalog, AwsError>;

    /// By id, by name, or by `owner/name` as kops writes it.
    async fn boot_image(&self, reference: &str) -> Result<Option<Image>, AwsError>;

    /// Those of the subnets that exist, each with its zone.
    async fn subnet_zones(&self, subnets: &[String]) -> Result<Vec<(String, Zone)>, AwsError>;

    async fn nodegroup_settings(&self, cluster: &str, name: &str) -> Result<NodegroupSettings, AwsError>;

    /// The ARN of an instance profile's role.
    async fn profile_role(&self, profile: &str) -> Result<Option<String>, AwsError>;

    /// Changes what the group launches from, and nothing else.
    async fn set_launch_source(&self, permit: Permit, name: &AsgName, source: &LaunchSource) -> Result<(), AwsError>;

    async fn resume_processes(&self, permit: Permit, name: &AsgName, resume: &ResumeProcesses) -> Result<(), AwsError>;
}
