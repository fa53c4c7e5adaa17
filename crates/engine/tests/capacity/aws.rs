//! EKS and Auto Scaling in memory. They reject the calls that AWS rejects.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use remediator_core::capacity::scheduled_actions::ScheduledAction;
use remediator_core::capacity::{
    Asg, GroupId, GroupStatus, Instance, Node, NodeFilter, Nodegroup, Sizes, Update, UpdateStatus, WarmPool,
};
use remediator_core::ids::{AsgName, InstanceId, VolumeId};
use remediator_core::tags::Tags;
use remediator_engine::capacity::CapacityApi;
use remediator_engine::{AwsError, ErrorKind, Permit, Platform};

use crate::kube::FakeCluster;
use crate::support::{FakeClient, error, scope};

pub const CLUSTER: &str = "prod";

/// An Auto Scaling group, and the node group of the same name if it is `managed`.
#[derive(Clone)]
pub struct FakeGroup {
    pub managed: bool,
    /// The generated part of its ARN.
    pub serial: u32,
    pub tags: BTreeMap<String, String>,
    pub sizes: Sizes,
    /// What EKS shows, while that lags.
    pub shown: Option<Sizes>,
    pub busy: bool,
    pub health_issues: Vec<String>,
    /// Instances that a test has added. The fake adds more up to the desired size, if it `can_launch`.
    pub instances: Vec<Instance>,
    pub can_launch: bool,
    pub suspended: Vec<String>,
    pub warm_pool: Option<WarmPool>,
    pub zones: BTreeSet<String>,
    pub max_unavailable: u32,
    /// Every write to the group fails in this way.
    pub write_error: Option<ErrorKind>,
    pub updates: Vec<Update>,
    /// The sizes of the last update, while it is in progress.
    pub updating_to: Option<Sizes>,
    /// Each of our calls that took effect.
    pub writes: Vec<Sizes>,
}

impl FakeGroup {
    pub fn new(managed: bool, sizes: Sizes) -> Self {
        let (health_issues, instances, updates, writes) = Default::default();
        let (tags, shown, updating_to, suspended, warm_pool, write_error) = Default::default();
        let (can_launch, max_unavailable) = (true, 1);
        Self {
            managed,
            serial: 1,
            tags,
            sizes,
            shown,
            busy: false,
            health_issues,
            instances,
            updates,
            updating_to,
            writes,
            can_launch,
            suspended,
            warm_pool,
            zones: BTreeSet::new(),
            max_unavailable,
            write_error,
        }
    }

    fn all_instances(&self, name: &str) -> Vec<Instance> {
        let can_launch = self.can_launch && !self.suspended.iter().any(|client| client == "Launch");
        let launched = (self.instances.len()..self.sizes.desired() as usize).filter(|_| can_launch);
        self.instances.iter().cloned().chain(launched.map(|n| instance(&format!("i-{name}-{n}"), false))).collect()
    }

    pub fn begin_update(&mut self, id: &str, sizes: Sizes, created_at: Timestamp) {
        self.updates.push(Update {
            id: id.to_owned(),
            created_at,
            status: UpdateStatus::InProgress,
            sets_bounds: true,
            sets_desired: true,
        });
        self.updating_to = Some(sizes);
    }

    pub fn end_update(&mut self, status: UpdateStatus) {
        if let (Some(sizes), Some(update)) = (self.updating_to.take(), self.updates.last_mut()) {
            if status == UpdateStatus::Successful {
                (self.sizes, self.shown) = (sizes, None);
            }
            update.status = status;
        }
    }
}

#[derive(Clone, Default)]
pub struct Cloud {
    pub groups: BTreeMap<String, FakeGroup>,
    pub cluster_tags: BTreeMap<String, String>,
    pub actions: Vec<ScheduledAction>,
    pub kept_instances: BTreeSet<InstanceId>,
    /// The tags of each instance's volume, which has `DeleteOnTermination`.
    pub volume_tags: BTreeMap<InstanceId, Tags>,
    /// The zones of the cluster's persistent volumes.
    pub volume_zones: BTreeSet<String>,
    /// Running instances outside the groups.
    pub nodes: Vec<Node>,
    /// How many calls have terminated at least one of them.
    pub terminations: usize,
    /// Those that have termination protection, and whether EC2's error names one of them.
    pub protected: BTreeSet<InstanceId>,
    pub names_protected: bool,
    pub fargate_profiles: Vec<String>,
    pub kube: Option<FakeCluster>,
    /// Updates stay in progress until a test ends them.
    pub slow: bool,
    /// Operations that fail, and how.
    pub errors: BTreeMap<&'static str, ErrorKind>,
}

impl FakeClient<'_, Cloud> {
    pub async fn on<T>(
        &self,
        operation: &'static str,
        effect: impl FnOnce(&mut Cloud) -> Result<T, ErrorKind>,
    ) -> Result<T, AwsError> {
        let effect = || {
            let cloud = &mut *self.aws.cloud.borrow_mut();
            let refusal = cloud.errors.get(operation).copied();
            refusal.map_or_else(|| effect(cloud), Err).map_err(|kind| error(operation, kind, &format!("{kind:?}")))
        };
        self.call(operation, effect).await
    }
}

impl Cloud {
    fn managed(&mut self, name: &str) -> Result<&mut FakeGroup, ErrorKind> {
        self.groups.get_mut(name).filter(|group| group.managed).ok_or(ErrorKind::NotFound)
    }
}

impl CapacityApi for FakeClient<'_, Cloud> {
    async fn clusters(&self) -> Result<Vec<String>, AwsError> {
        self.on("eks:ListClusters", |_| Ok(vec![CLUSTER.to_owned()])).await
    }

    async fn cluster_tags(&self, _cluster: &str) -> Result<Tags, AwsError> {
        self.on("eks:DescribeCluster", |cloud| Ok(cloud.cluster_tags.iter().collect())).await
    }

    async fn nodegroups(&self, _cluster: &str) -> Result<Vec<String>, AwsError> {
        let names = |cloud: &mut Cloud| {
            Ok(cloud.groups.iter().filter(|(_, group)| group.managed).map(|(name, _)| name.clone()).collect())
        };
        self.on("eks:ListNodegroups", names).await
    }

    async fn nodegroup(&self, cluster: &str, name: &str) -> Result<Nodegroup, AwsError> {
        self.on("eks:DescribeNodegroup", |cloud| {
            let group = cloud.managed(name)?;
            Ok(Nodegroup {
                arn: scope().arn("eks", format!("nodegroup/{cluster}/{name}/{}", group.serial)),
                tags: group.tags.iter().collect(),
                sizes: group.shown.unwrap_or(group.sizes),
                status: if group.busy || group.updating_to.is_some() {
                    GroupStatus::Busy("UPDATING".into())
                } else {
                    GroupStatus::Ready
                },
                health_issues: group.health_issues.clone(),
                max_unavailable: Some(group.max_unavailable),
                asg: Some(name.into()),
                modified_at: group.updates.last().map(|update| update.created_at),
            })
        })
        .await
    }

    async fn update_ids(&self, _cluster: &str, name: &str) -> Result<Vec<String>, AwsError> {
        self.on("eks:ListUpdates", |cloud| {
            Ok(cloud.managed(name)?.updates.iter().map(|update| update.id.clone()).collect())
        })
        .await
    }

    async fn update(&self, _cluster: &str, name: &str, id: &str) -> Result<Update, AwsError> {
        self.on("eks:DescribeUpdate", |cloud| {
            cloud.managed(name)?.updates.iter().rfind(|update| update.id == id).cloned().ok_or(ErrorKind::NotFound)
        })
        .await
    }

    async fn resize_nodegroup(
        &self,
        _permit: Permit,
        _cluster: &str,
        name: &str,
        sizes: Sizes,
        token: &str,
    ) -> Result<String, AwsError> {
        assert!(sizes.max() > 0, "EKS refuses a max of 0");
        assert!((33..=126).contains(&token.len()), "EKS refuses a client token of {} characters", token.len());
        self.on("eks:UpdateNodegroupConfig", |cloud| {
            let slow = cloud.slow;
            let group = cloud.managed(name)?;
            if group.updates.iter().all(|update| update.id != token) {
                if group.busy || group.updating_to.is_some() {
                    return Err(ErrorKind::InUse);
                }
                if let Some(kind) =
                    group.write_error.or((sizes.max() < group.max_unavailable).then_some(ErrorKind::Rejected))
                {
                    return Err(kind);
                }
                group.writes.push(sizes);
                group.begin_update(token, sizes, self.now());
                if !slow {
                    group.end_update(UpdateStatus::Successful);
                }
            }
            Ok(token.to_owned())
        })
        .await
    }

    async fn asgs(&self, wanted: Option<&AsgName>) -> Result<Vec<Asg>, AwsError> {
        let asg = |(name, group): (&String, &FakeGroup)| {
            let owner = [("eks:cluster-name", CLUSTER), ("eks:nodegroup-name", name)];
            Asg {
                arn: scope()
                    .arn("autoscaling", format!("autoScalingGroup:{}:autoScalingGroupName/{name}", group.serial)),
                name: name.as_str().into(),
                tags: if group.managed { owner.into_iter().collect() } else { group.tags.iter().collect() },
                sizes: group.sizes,
                deleting: false,
                instances: group.all_instances(name),
                suspended_processes: group.suspended.clone(),
                warm_pool: group.warm_pool,
                zones: group.zones.clone(),
            }
        };
        let is_wanted = |(name, _): &(&String, &FakeGroup)| wanted.is_none_or(|wanted| wanted.as_str() == *name);
        self.on("autoscaling:DescribeAutoScalingGroups", |cloud| {
            Ok(cloud.groups.iter().filter(is_wanted).map(asg).collect())
        })
        .await
    }

    async fn scheduled_actions(&self, asg: Option<&AsgName>) -> Result<Vec<ScheduledAction>, AwsError> {
        let is_wanted = |action: &&ScheduledAction| asg.is_none_or(|asg| *asg == action.asg);
        self.on("autoscaling:DescribeScheduledActions", |cloud| {
            Ok(cloud.actions.iter().filter(is_wanted).cloned().collect())
        })
        .await
    }

    async fn resize_asg(&self, _permit: Permit, name: &AsgName, sizes: Sizes) -> Result<(), AwsError> {
        self.on("autoscaling:UpdateAutoScalingGroup", |cloud| {
            let group = cloud.groups.get_mut(name.as_str()).ok_or(ErrorKind::Rejected)?;
            assert!(!group.managed, "editing a managed group's Auto Scaling group degrades it");
            group.write_error.map_or(Ok(()), Err)?;
            group.sizes = sizes;
            group.writes.push(sizes);
            Ok(())
        })
        .await
    }

    async fn nodes(&self, filter: &NodeFilter, add: impl FnMut(Node)) -> Result<(), AwsError> {
        let is_wanted = |node: &&Node| match filter {
            NodeFilter::AnyKey(keys) => keys.iter().any(|key| node.tags.exact(key).is_some()),
            NodeFilter::Tag(key, value) => node.tags.exact(key) == Some(value),
        };
        self.on("ec2:DescribeInstances", |cloud| {
            cloud.nodes.iter().filter(is_wanted).cloned().for_each(add);
            Ok(())
        })
        .await
    }

    async fn volume_zones(&self, _cluster: &str, _instances: &[InstanceId]) -> Result<BTreeSet<String>, AwsError> {
        self.on("ec2:DescribeVolumes", |cloud| Ok(cloud.volume_zones.clone())).await
    }

    async fn fargate_profiles(&self, _cluster: &str) -> Result<Vec<String>, AwsError> {
        self.on("eks:ListFargateProfiles", |cloud| Ok(cloud.fargate_profiles.clone())).await
    }

    async fn terminate_instances(&self, _permit: Permit, ids: &[InstanceId]) -> Result<(), AwsError> {
        let mut refusal = None;
        self.on("ec2:TerminateInstances", |cloud| {
            // A protected instance stops the call in its own zone only.
            let protected = cloud.nodes.iter().filter(|it| ids.contains(&it.id) && cloud.protected.contains(&it.id));
            let protected: Vec<_> = protected.cloned().collect();
            refusal =
                protected.first().map(|node| if cloud.names_protected { node.id.to_string() } else { String::new() });
            let is_far = |node: &Node| node.id.as_str().contains("other-zone");
            let ends = |node: &Node| ids.contains(&node.id) && protected.iter().all(|it| is_far(it) != is_far(node));
            cloud.terminations += usize::from(cloud.nodes.iter().any(ends));
            cloud.nodes.retain(|node| !ends(node));
            Ok(())
        })
        .await?;
        refusal.map_or(Ok(()), |id| {
            let message = format!("The instance '{id}' may not be terminated.");
            Err(AwsError { message, ..error("ec2:TerminateInstances", ErrorKind::Rejected, "OperationNotPermitted") })
        })
    }

    async fn nodes_by_id(&self, ids: &[InstanceId]) -> Result<Vec<Node>, AwsError> {
        self.on("ec2:DescribeInstances", |cloud| {
            let keep = |id| cloud.kept_instances.contains(id).then_some(("remediator:keep", ""));
            let of_group = |id| node(id, keep(id).into_iter().collect(), self.now());
            Ok(ids
                .iter()
                .map(|id| cloud.nodes.iter().find(|it| it.id == *id).cloned().unwrap_or_else(|| of_group(id)))
                .collect())
        })
        .await
    }

    async fn volume_tags(&self, ids: &[VolumeId]) -> Result<BTreeMap<VolumeId, Tags>, AwsError> {
        self.on("ec2:DescribeVolumes", |cloud| {
            let volumes = cloud.volume_tags.iter().map(|(instance, tags)| (volume_of(instance), tags.clone()));
            Ok(volumes.filter(|(id, _)| ids.contains(id)).collect())
        })
        .await
    }
}

fn volume_of(instance: &InstanceId) -> VolumeId {
    instance.as_str().replacen("i-", "vol-", 1).into()
}

/// An instance with one volume that is deleted with it.
pub fn node(id: &InstanceId, tags: Tags, launched_at: Timestamp) -> Node {
    let volumes = [(volume_of(id), Tags::default())].into();
    let instance_type = "m5.large".to_owned();
    Node { id: id.clone(), tags, instance_type, launched_at, is_managed: id.as_str().contains("auto"), volumes }
}

pub fn nodegroup_id(name: &str) -> GroupId {
    GroupId::nodegroup(CLUSTER, name).expect("a valid name")
}

pub fn instance(id: &str, protected: bool) -> Instance {
    Instance { id: id.into(), protected, in_service: true, weight: 1, instance_type: "m5.large".into() }
}
