//! The commands and edits that outcomes print.

use super::input::PlanInput;
use super::model::GroupId;
use super::sizes::Sizes;
use crate::command;
use crate::fix::Fix;
use crate::iac::{self, Taggable, Tool};
use crate::plan::Env;
use crate::text::{join_and, shell_quote};

pub const PLAN_AGAIN: &str = "When the node group is ACTIVE, plan again and apply the new plan. A saved plan has the old sizes and will fail again.";

pub(super) const AVOID_NIGHT_FAILURE: &str = "To avoid this failure at night, set `min_size = 0`, \
    or run `remediator wake` before the apply.";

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

pub(super) fn wake_now(env: Env<'_>, group: &GroupId) -> Fix {
    let command = remediator(env, format_args!("wake {}", shell_quote(&group.to_string())));
    Fix::from("To wake the group with your own permissions:\n") + command
}

impl PlanInput<'_> {
    pub(super) fn scale_command(&self, sizes: Sizes) -> Fix {
        scale(&self.env.scope.region, self.env.settings.table.as_deref(), &self.group.id, sizes)
    }

    pub(super) fn inspect_command(&self) -> Fix {
        inspect(&self.env.scope.region, &self.group.id)
    }

    /// The edit that tags this group alone. For a node group it also says what a tag on the cluster would reach.
    pub(super) fn tag_edit(&self, key: &str, value: &str) -> Fix {
        let (region, tags) = (&self.env.scope.region, &self.group.own_tags);
        let (cluster, name) = match &self.group.id {
            GroupId::Asg(name) => return iac::set_tag(region, Taggable::Asg(name.as_str()), tags, key, value),
            GroupId::Nodegroup { cluster, name } => (cluster, name),
        };
        let nodegroup = Taggable::Nodegroup { cluster, name };
        let mut lines = vec![iac::set_tag(region, nodegroup, tags, key, value)];
        if Tool::of(tags) == Tool::Terraform {
            lines.push(
                "In terraform-aws-modules/eks, a node group's `tags` also change its launch template, which replaces \
                 its nodes. `cluster_tags` does not."
                    .into(),
            );
        }
        let others = self.observed.cluster_groups.as_ref().map(|all| {
            all.iter().filter(|other| *other != name).map(|other| format!("{cluster}/{other}")).collect::<Vec<_>>()
        });
        let reach = match others {
            None => "every other node group in the cluster".to_owned(),
            Some(others) if others.is_empty() => "every node group that is added later".to_owned(),
            Some(others) => join_and(others),
        };
        lines.push(
            format!("A tag on the cluster would also apply to {reach}, unless that group has its own {key}.").into(),
        );
        Fix::lines(lines)
    }
}
