//! The commands and edits that outcomes print.

use super::input::PlanInput;
use super::model::GroupId;
use super::sizes::Sizes;
use crate::command;
use crate::fix::Fix;
use crate::iac::{self, Taggable, Tool};
use crate::plan::Env;
use crate::tags::{AWAKE_UNTIL, CAPACITY, DESIRED, KARPENTER, Tag};
use crate::text::shell_quote;

pub const PLAN_AGAIN: &str = "When the node group is ACTIVE, plan again and apply the new plan. A saved plan has the old sizes and will fail again.";

/// The command that sets these sizes with the user's own permissions.
pub fn scale(region: &str, table: Option<&str>, group: &GroupId, sizes: Sizes) -> Fix {
    let (min, desired, max, name) = (sizes.min(), sizes.desired(), sizes.max(), shell_quote(&group.to_string()));
    if group.is_nodegroup() {
        return command::remediator(region, table, format!("scale {name} --min {min} --desired {desired} --max {max}"));
    }
    let sizes = format!("--min-size {min} --desired-capacity {desired} --max-size {max}");
    command::aws(region, format!("autoscaling update-auto-scaling-group --auto-scaling-group-name={name} {sizes}"))
}

/// The command that shows what a group is doing.
pub fn inspect(region: &str, group: &GroupId) -> Fix {
    let arguments = match group {
        GroupId::Nodegroup { cluster, name } => {
            let (cluster, name) = (shell_quote(cluster), shell_quote(name));
            format!("eks describe-nodegroup --cluster-name {cluster} --nodegroup-name {name}")
        }
        GroupId::Asg(name) => {
            format!("autoscaling describe-scaling-activities --auto-scaling-group-name={}", shell_quote(name.as_str()))
        }
    };
    command::aws(region, arguments)
}

/// A `remediator` command for the deployment's region and table.
pub(super) fn remediator(env: Env<'_>, arguments: impl std::fmt::Display) -> Fix {
    command::remediator(&env.scope.region, env.settings.table.as_deref(), arguments)
}

pub(super) fn wake_now(env: Env<'_>, group: &GroupId, min: u32, desired: u32) -> Fix {
    let command = remediator(env, format_args!("wake {}", shell_quote(&group.to_string())));
    let start = match group {
        GroupId::Nodegroup { cluster, name } => format!(
            "eks update-nodegroup-config --cluster-name {} --nodegroup-name {} --scaling-config minSize={min},desiredSize={desired}",
            shell_quote(cluster),
            shell_quote(name)
        ),
        GroupId::Asg(name) => format!(
            "autoscaling update-auto-scaling-group --auto-scaling-group-name={} --min-size {min} --desired-capacity {desired}",
            shell_quote(name.as_str())
        ),
    };
    let start = Fix::from("\nTo start it without the hub's operator:\n") + command::aws(&env.scope.region, start);
    Fix::from("To wake the group with your own permissions:\n") + command + start.only_without_records()
}

impl PlanInput<'_> {
    pub(super) fn scale_command(&self, sizes: Sizes) -> Fix {
        scale(&self.env.scope.region, self.env.settings.table.as_deref(), &self.group.id, sizes)
    }

    pub(super) fn inspect_command(&self) -> Fix {
        inspect(&self.env.scope.region, &self.group.id)
    }

    /// The one edit that gives this group a tag.
    ///
    /// The tag goes on the cluster, where terraform-aws-modules/eks replaces no node for it. It goes on the node group
    /// if it could otherwise resize another group that nobody asked to change, or if it must override a tag.
    pub(super) fn tag_edit(&self, tag: Tag, value: &str) -> Fix {
        let (region, group) = (&self.env.scope.region, self.group);
        let set = |resource, tags| iac::set_tag(region, resource, tags, tag.key, value);
        let (cluster, name) = match &group.id {
            GroupId::Asg(name) => return set(Taggable::Asg(name.as_str()), &group.own_tags),
            GroupId::Nodegroup { cluster, name } => (cluster, name),
        };
        let is_only_group = self.observed.cluster_groups.as_ref().is_some_and(|all| all.len() == 1);
        let only_repairs = tag.key == CAPACITY.key && value == "repair";
        // NodePools read only the cluster's tags.
        let holds_pools = tag.key == AWAKE_UNTIL.key && group.cluster_tags.has(KARPENTER) && !group.own_tags.has(tag);
        if holds_pools || ((is_only_group || only_repairs) && tag.key != DESIRED.key && !group.tags.has(tag)) {
            return set(Taggable::Cluster(cluster), &group.cluster_tags)
                + "\nThe tag applies to every node group of the cluster, also to those that are added later.";
        }
        let edit = set(Taggable::Nodegroup { cluster, name }, &group.own_tags);
        match Tool::of(&group.own_tags) {
            Tool::Terraform => edit + "\nWith terraform-aws-modules/eks, that apply replaces the group's nodes once.",
            _ => edit,
        }
    }
}
