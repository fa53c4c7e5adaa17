//! The tags and snapshots in launch templates, launch configurations and Auto Scaling groups.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use remediator_core::ids::SnapshotId;
use remediator_core::scan::launch_sources::{Group, Template};
use remediator_core::tags::{self, Tags};
use remediator_engine::{AwsError, CONCURRENCY};

use crate::Aws;

impl Aws {
    pub async fn launch_templates(&self) -> Result<Vec<Template>, AwsError> {
        let request = self.ec2().describe_launch_templates().max_results(200);
        let (send, mut ids) = (|token| request.clone().set_next_token(token).send(), Vec::new());
        self.paginate("ec2:DescribeLaunchTemplates", "the launch templates", send, |page| {
            ids.extend(page.launch_templates.into_iter().flatten().filter_map(|it| it.launch_template_id));
            Ok(page.next_token)
        })
        .await?;
        // Karpenter deletes its templates soon after it has used them.
        let read = async |id| AwsError::ignore_not_found(self.all_versions(id).await);
        let templates: Vec<_> = stream::iter(ids).map(read).buffered(CONCURRENCY).try_collect().await?;
        Ok(templates.into_iter().flatten().collect())
    }

    async fn all_versions(&self, id: String) -> Result<Template, AwsError> {
        let request = self.ec2().describe_launch_template_versions().launch_template_id(&id).max_results(200);
        let (send, mut template) = (|token| request.clone().set_next_token(token).send(), Template::default());
        self.paginate("ec2:DescribeLaunchTemplateVersions", &id, send, |page| {
            for data in page.launch_template_versions().iter().filter_map(|version| version.launch_template_data()) {
                let snapshots = data.block_device_mappings().iter().filter_map(|it| it.ebs()?.snapshot_id());
                template.snapshots.extend(snapshots.map(SnapshotId::from));
                let given = data.tag_specifications().iter().flat_map(|specification| specification.tags());
                template.tag_keys.extend(given.filter_map(|tag| tag.key()).map(tags::normal));
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(Template { id, ..template })
    }

    pub async fn snapshots_of_launch_configurations(&self) -> Result<BTreeSet<SnapshotId>, AwsError> {
        let request = self.autoscaling().describe_launch_configurations().max_records(100);
        let (send, mut ids) = (|token| request.clone().set_next_token(token).send(), BTreeSet::new());
        self.paginate("autoscaling:DescribeLaunchConfigurations", "the launch configurations", send, |page| {
            let mappings = page.launch_configurations().iter().flat_map(|it| it.block_device_mappings());
            ids.extend(mappings.filter_map(|mapping| mapping.ebs()?.snapshot_id()).map(SnapshotId::from));
            Ok(page.next_token)
        })
        .await?;
        Ok(ids)
    }

    pub async fn group_tags(&self) -> Result<Vec<Group>, AwsError> {
        let request = self.autoscaling().describe_auto_scaling_groups().max_records(100);
        let (send, mut groups) = (|token| request.clone().set_next_token(token).send(), Vec::new());
        self.paginate("autoscaling:DescribeAutoScalingGroups", self.region(), send, |page| {
            for group in page.auto_scaling_groups() {
                let tags = |only_propagated: bool| -> Tags {
                    let tags =
                        group.tags().iter().filter(|it| !only_propagated || it.propagate_at_launch == Some(true));
                    tags.filter_map(|tag| Some((tag.key()?, tag.value().unwrap_or_default()))).collect()
                };
                let name = group.auto_scaling_group_name().unwrap_or_default().to_owned();
                groups.push(Group { name, tags: tags(false), propagated: tags(true) });
            }
            Ok(page.next_token)
        })
        .await?;
        Ok(groups)
    }
}
