//! Auto Scaling and EC2, as far as the job reads and writes them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use remediator_core::ids::AsgName;
use remediator_core::launches::{
    Catalog, Image, LaunchGroup, LaunchSource, LaunchTemplateData, LaunchTemplateRef, NodegroupSettings, Offerings,
    ResumeProcesses, ScalingActivity, Zone,
};
use remediator_core::tags::Tags;
use remediator_engine::launches::{LaunchesApi, TemplateVersion};
use remediator_engine::{AwsError, ErrorKind, Permit};

use crate::support::{FakeClient, error};
use crate::types::catalog;

pub const UPDATE: &str = "autoscaling:UpdateAutoScalingGroup";
pub const RESUME: &str = "autoscaling:ResumeProcesses";
pub const ROLE: &str = "arn:aws:iam::123456789012:role/masters";

#[derive(Default)]
pub struct Cloud {
    pub groups: Vec<LaunchGroup>,
    /// What every template and launch configuration holds.
    pub template: LaunchTemplateData,
    pub image: Option<Image>,
    /// The types that zone `d` lacks.
    pub lacking: BTreeSet<&'static str>,
    /// Newest first.
    pub activities: BTreeMap<AsgName, Vec<ScalingActivity>>,
    /// The answer to an update.
    pub refusal: Option<AwsError>,
    /// An update that names one of these types is rejected.
    pub invalid_types: BTreeSet<&'static str>,
    /// Every write to these groups is denied.
    pub denied_groups: BTreeSet<AsgName>,
    /// The types that cannot launch, each with its `StatusMessage`.
    pub failing: BTreeMap<&'static str, &'static str>,
    pub nodegroup_tags: Tags,
    /// The writes that took effect, oldest first.
    pub writes: Vec<AppliedWrite>,
    /// The groups that were read under a lease, and have not been written since.
    pub verified: BTreeSet<AsgName>,
}

pub struct AppliedWrite {
    pub operation: &'static str,
    pub before: LaunchGroup,
    pub after: LaunchGroup,
    pub was_paused: bool,
}

pub fn template() -> LaunchTemplateRef {
    LaunchTemplateRef { id: Some("lt-1".into()), name: Some("masters".into()), version: "$Latest".into() }
}

impl FakeClient<'_, Cloud> {
    async fn read<T>(&self, operation: &'static str, read: impl FnOnce(&Cloud) -> T) -> Result<T, AwsError> {
        self.call(operation, || Ok(read(&self.aws.cloud.borrow()))).await
    }

    async fn edit(
        &self,
        operation: &'static str,
        name: &AsgName,
        edit: impl FnOnce(&mut LaunchGroup),
    ) -> Result<(), AwsError> {
        self.call(operation, || {
            let mut cloud = self.aws.cloud.borrow_mut();
            cloud.verified.remove(name);
            cloud.refusal.clone().map_or(Ok(()), Err)?;
            if cloud.denied_groups.contains(name) {
                return Err(error(operation, ErrorKind::AccessDenied, "AccessDenied"));
            }
            let index = cloud.groups.iter().position(|group| group.name == *name).expect("the group exists");
            let (before, mut after) = (cloud.groups[index].clone(), cloud.groups[index].clone());
            edit(&mut after);
            let mut types = after.source.iter().flat_map(LaunchSource::override_types);
            if let Some(invalid) = types.find(|name| cloud.invalid_types.contains(name.as_str())) {
                let message = format!("The specified instance type {invalid} is not valid");
                return Err(AwsError { message, ..error(operation, ErrorKind::Rejected, "ValidationError") });
            }
            let was_paused = self.aws.table.borrow().keys().any(|key| key.pk.ends_with("#pause"));
            cloud.groups[index] = after.clone();
            cloud.writes.push(AppliedWrite { operation, before, after, was_paused });
            Ok(())
        })
        .await
    }
}

impl LaunchesApi for FakeClient<'_, Cloud> {
    async fn launch_groups(&self, name: Option<&AsgName>) -> Result<Vec<LaunchGroup>, AwsError> {
        let named = |group: &&LaunchGroup| name.is_none_or(|name| group.name == *name);
        self.call("autoscaling:DescribeAutoScalingGroups", || {
            let (mut cloud, table) = (self.aws.cloud.borrow_mut(), self.aws.table.borrow());
            let has_lease = |data: &str| data.contains(r#""claim":""#) || data.contains(r#""lease":""#);
            let is_leased =
                |name: &&AsgName| table.values().any(|item| item.key.sk == name.as_str() && has_lease(&item.data));
            cloud.verified.extend(name.filter(is_leased).cloned());
            Ok(cloud.groups.iter().filter(named).cloned().collect())
        })
        .await
    }

    async fn launch_activities(&self, name: &AsgName, _since: Timestamp) -> Result<Vec<ScalingActivity>, AwsError> {
        self.read("autoscaling:DescribeScalingActivities", |cloud| {
            cloud.activities.get(name).cloned().unwrap_or_default()
        })
        .await
    }

    async fn launch_template(
        &self,
        _template: &LaunchTemplateRef,
        _resolve: bool,
    ) -> Result<Option<LaunchTemplateData>, AwsError> {
        self.read("ec2:DescribeLaunchTemplateVersions", |cloud| Some(cloud.template.clone())).await
    }

    async fn launch_templates(&self) -> Result<Vec<TemplateVersion>, AwsError> {
        self.read("ec2:DescribeLaunchTemplateVersions", |cloud| vec![(vec![template()], cloud.template.clone())]).await
    }

    async fn launch_configurations(&self, _name: Option<&str>) -> Result<Vec<(String, LaunchTemplateData)>, AwsError> {
        self.read("autoscaling:DescribeLaunchConfigurations", |cloud| vec![("old".into(), cloud.template.clone())])
            .await
    }

    async fn type_offerings(&self) -> Result<Offerings, AwsError> {
        self.read("ec2:DescribeInstanceTypeOfferings", |cloud| {
            let mut offerings = Offerings::default();
            for name in catalog().into_keys() {
                if !cloud.lacking.contains(name.as_str()) {
                    offerings.add("d".into(), name.clone());
                }
                offerings.add("a".into(), name);
            }
            offerings
        })
        .await
    }

    async fn type_catalog(&self) -> Result<Catalog, AwsError> {
        self.read("ec2:DescribeInstanceTypes", |_| catalog()).await
    }

    async fn boot_image(&self, _reference: &str) -> Result<Option<Image>, AwsError> {
        self.read("ec2:DescribeImages", |cloud| cloud.image.clone()).await
    }

    async fn subnet_zones(&self, subnets: &[String]) -> Result<Vec<(String, Zone)>, AwsError> {
        let known = subnets.iter().filter(|id| *id == "subnet-d").map(|id| (id.clone(), "d".into()));
        self.read("ec2:DescribeSubnets", |_| known.collect()).await
    }

    async fn nodegroup_settings(&self, _cluster: &str, _name: &str) -> Result<NodegroupSettings, AwsError> {
        self.read("eks:DescribeNodegroup", |cloud| NodegroupSettings {
            tags: cloud.nodegroup_tags.clone(),
            role: ROLE.into(),
            sizes: [1, 1, 3],
            ..NodegroupSettings::default()
        })
        .await
    }

    async fn profile_role(&self, _profile: &str) -> Result<Option<String>, AwsError> {
        self.read("iam:GetInstanceProfile", |_| Some(ROLE.into())).await
    }

    async fn set_launch_source(&self, _: Permit, name: &AsgName, source: &LaunchSource) -> Result<(), AwsError> {
        self.edit(UPDATE, name, |group| group.source = Some(source.clone())).await
    }

    async fn resume_processes(&self, _: Permit, name: &AsgName, write: &ResumeProcesses) -> Result<(), AwsError> {
        let processes = write.processes();
        let resume = |group: &mut LaunchGroup| group.suspensions.retain(|each| !processes.contains(&each.process));
        self.edit(RESUME, name, resume).await
    }
}
