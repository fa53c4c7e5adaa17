//! The edits that make a repair permanent, in the tool that owns the group.

use serde_json::json;

use super::model::asg::LaunchGroup;
use super::model::catalog::{TypeName, Zone};
use super::model::source::{LaunchSource, LaunchTemplateRef, Override, types_of};
use crate::fix::{Fix, Part};
use crate::iac::{self, Taggable, Tool};
use crate::text::{escape_line, hcl_quote, join_and, json_quote, shell_quote};
use crate::{command, tags};

/// A tag that is set in the same edit as the types.
pub(super) struct ExtraTag {
    key: &'static str,
    value: String,
    /// The start of a sentence.
    purpose: &'static str,
}

impl ExtraTag {
    pub fn opt_in() -> Self {
        Self { key: tags::LAUNCH.key, value: "repair".to_owned(), purpose: "To let remediator repair the group" }
    }

    pub fn permanent_types(types: &[TypeName]) -> Self {
        let value = types.iter().map(TypeName::as_str).collect::<Vec<_>>().join(" ");
        Self { key: tags::PERMANENT_TYPES.key, value, purpose: "To show remediator that this edit is made" }
    }

    /// The edit that sets only this tag.
    pub fn edit(&self, region: &str, group: &LaunchGroup) -> Fix {
        let edit = iac::set_tag(region, Taggable::Asg(group.name.as_str()), &group.tags, self.key, &self.value);
        Fix::from(format!("{}, tag it. ", self.purpose)) + edit
    }
}

/// The edit of a kops instance group. With more than one type, or with `mixed`, it also sets the mixed policy.
/// `control_plane` is the min and the max of a control plane group. The edit corrects them if they are wrong.
pub fn kops(
    instance_group: &str,
    cluster: Option<&str>,
    types: &[TypeName],
    mixed: bool,
    control_plane: Option<(u32, u32)>,
) -> String {
    iac::kops_edit(cluster, instance_group, &kops_spec(types, mixed, control_plane))
}

fn kops_spec(types: &[TypeName], mixed: bool, control_plane: Option<(u32, u32)>) -> Vec<String> {
    let mut spec = Vec::from_iter(types.first().map(|first| format!("machineType: {}", escape_line(first.as_str()))));
    if mixed || types.len() > 1 {
        spec.extend(["mixedInstancesPolicy:".to_owned(), format!("  instances: {}", quoted_list(types, json_quote))]);
    }
    if control_plane.is_some_and(|bounds| bounds != (1, 1)) {
        spec.extend(["minSize: 1", "maxSize: 1"].map(str::to_owned));
    }
    spec
}

/// The attribute of an `aws_launch_template`, an `aws_launch_configuration` or an override.
pub fn instance_type(name: &TypeName) -> String {
    format!("instance_type = {}", hcl_quote(name.as_str()))
}

/// The attribute of an `aws_eks_node_group`.
pub fn instance_types(types: &[TypeName]) -> String {
    format!("instance_types = {}", quoted_list(types, hcl_quote))
}

/// The `override` blocks of a `mixed_instances_policy`.
pub fn override_blocks(types: &[TypeName]) -> String {
    plain_overrides(types).iter().map(override_block).collect::<Vec<_>>().join("\n")
}

/// The block that replaces the `launch_template` block of an `aws_autoscaling_group`.
pub fn mixed_policy(template: &LaunchTemplateRef, types: &[TypeName]) -> String {
    let comment = "# Use the same expressions for the template and its version as in the old block.".to_owned();
    let launch = hcl_block("launch_template", &[comment, template_block(template), override_blocks(types)]);
    hcl_block("mixed_instances_policy", &[launch])
}

/// Advice for zones that offer none of the user's types, in a group whose other zones offer them.
pub fn remove_zones(zones: &[Zone]) -> String {
    format!(
        "To use only your own types, remove the subnets in {} from the group instead. Auto Scaling then replaces \
         any instance in those subnets.",
        escape_line(&join_and(zones))
    )
}

/// What to say about a kops control plane group with these sizes. `None` if they are right.
pub fn control_plane_size(min: u32, max: u32) -> Option<String> {
    ((min, max) != (1, 1)).then(|| {
        format!(
            "This kops control plane group has min {min}, max {max}, and kops requires min 1, max 1. \
             For more control plane nodes, create one instance group for each node."
        )
    })
}

/// The edit that gives the group these overrides in place of `original`, which is what the user wrote.
pub(super) fn permanent(
    region: &str,
    group: &LaunchGroup,
    original: &LaunchSource,
    overrides: &[Override],
    tag: Option<ExtraTag>,
) -> Fix {
    let (types, is_mixed) = (types_of(overrides), !original.overrides().is_empty());
    let edit = match Tool::of(&group.tags) {
        Tool::Terraform => terraform(group, original, overrides).into(),
        Tool::Kops { cluster, instance_group } => {
            let mut spec = kops_spec(&types, is_mixed, group.control_plane_bounds());
            if let Some(ExtraTag { key, value, purpose }) = tag {
                let label = format!("  {}: {}  # {purpose}", json_quote(key), json_quote(&value));
                spec.extend(["cloudLabels:".to_owned(), label]);
            }
            return iac::kops_edit(cluster, instance_group, &spec).into();
        }
        Tool::CloudFormation { stack, logical_id } => cloudformation(stack, logical_id, original, overrides).into(),
        Tool::Beanstalk { environment } => beanstalk(region, environment, &types),
        Tool::Eksctl { nodegroup, .. } => {
            let setting = match &types[..] {
                [only] if !is_mixed => format!("instanceType: {}", json_quote(only.as_str())),
                _ => format!("instancesDistribution:\n    instanceTypes: {}", quoted_list(&types, json_quote)),
            };
            eksctl(nodegroup.unwrap_or(group.name.as_str()), &setting).into()
        }
    };
    Fix::lines([edit].into_iter().chain(tag.map(|tag| tag.edit(region, group))))
}

/// The edit from [`permanent`] that a repair's record holds as text. Only that of Elastic Beanstalk has a command.
pub(super) fn recorded(group: &LaunchGroup, edit: &str) -> Fix {
    match Tool::of(&group.tags) {
        Tool::Beanstalk { .. } => Part::Aws(edit.to_owned()).into(),
        _ => edit.into(),
    }
}

/// What the next run of the owning tool does to a repair.
pub(super) fn revert_warning(group: &LaunchGroup) -> &'static str {
    match Tool::of(&group.tags) {
        Tool::Terraform => {
            "Without this edit, the next `terraform apply` reverts the repair. \
             With or without it, the apply can start the group's instance refresh, if one is configured."
        }
        Tool::Kops { .. } => "Without this edit, the next `kops update cluster --yes` reverts the repair.",
        _ => {
            "Without this edit, the group differs from its CloudFormation stack, and a stack update can revert the repair."
        }
    }
}

fn terraform(group: &LaunchGroup, original: &LaunchSource, overrides: &[Override]) -> String {
    let (types, name) = (types_of(overrides), hcl_quote(group.name.as_str()));
    let blocks = || indent(&overrides.iter().map(override_block).collect::<Vec<_>>().join("\n"));
    match (original, &types[..]) {
        (LaunchSource::Configuration(configuration), [only]) => {
            format!("In the aws_launch_configuration {}:\n  {}", hcl_quote(configuration), instance_type(only))
        }
        (LaunchSource::Template(template), [only]) => format!(
            "In the aws_launch_template {}, or in a copy if other groups share it:\n  {}",
            hcl_quote(template.label()),
            instance_type(only),
        ),
        (LaunchSource::Template(template), _) => format!(
            "In the aws_autoscaling_group {name}, replace the launch_template block with:\n{}",
            indent(&mixed_policy(template, &types))
        ),
        (LaunchSource::Configuration(_), _) => format!(
            "Move the group to a launch template. Then, in the aws_autoscaling_group {name}, \
             under mixed_instances_policy.launch_template:\n{}",
            blocks()
        ),
        (LaunchSource::Mixed(_), _) => {
            format!("In the aws_autoscaling_group {name}, under mixed_instances_policy.launch_template:\n{}", blocks())
        }
    }
}

fn cloudformation(stack: &str, logical_id: Option<&str>, original: &LaunchSource, overrides: &[Override]) -> String {
    let entry = |entry: &Override| {
        let mut lines =
            Vec::from_iter(entry.instance_type.iter().map(|it| format!("InstanceType: {}", json_quote(it.as_str()))));
        lines.extend(entry.weight.iter().map(|weight| format!("WeightedCapacity: {}", json_quote(weight))));
        lines.extend(entry.template.iter().map(|it| {
            format!("LaunchTemplateSpecification: # as in the override that uses {}", json_quote(it.label()))
        }));
        format!("\n      - {}", lines.join("\n        "))
    };
    let (place, entries) = (iac::in_stack(stack, logical_id), overrides.iter().map(entry).collect::<String>());
    match (original, &types_of(overrides)[..]) {
        (LaunchSource::Mixed(_), _) => {
            format!("{place}, set the overrides:\nMixedInstancesPolicy:\n  LaunchTemplate:\n    Overrides:{entries}")
        }
        (_, [only]) => format!(
            "In the CloudFormation stack {}, in the group's launch template or launch configuration:\nInstanceType: {}",
            json_quote(stack),
            json_quote(only.as_str())
        ),
        _ => format!(
            "{place}, replace LaunchTemplate or LaunchConfigurationName with:\nMixedInstancesPolicy:\n  \
             LaunchTemplate:\n    LaunchTemplateSpecification: # the id and the version of the group's launch \
             template\n    Overrides:{entries}"
        ),
    }
}

fn beanstalk(region: &str, environment: &str, types: &[TypeName]) -> Fix {
    let value = types.iter().map(TypeName::as_str).collect::<Vec<_>>().join(",");
    let option = json!([{"Namespace": "aws:ec2:instances", "OptionName": "InstanceTypes", "Value": value}]);
    let (environment, option) = (shell_quote(environment), shell_quote(&option.to_string()));
    let update =
        format!("elasticbeanstalk update-environment --environment-name {environment} --option-settings {option}");
    Fix::from("Set the types of the Elastic Beanstalk environment. This replaces its instances:\n")
        + command::aws(region, update)
}

pub(super) fn eksctl(nodegroup: &str, setting: &str) -> String {
    format!(
        "eksctl cannot change the types of a node group. In its config file, copy the node group {} under a new name, \
         and replace its instance types with:\n  {setting}\n\
         Create the copy with `eksctl create nodegroup`. Delete the old node group only after the new nodes are ready.",
        json_quote(nodegroup)
    )
}

fn plain_overrides(types: &[TypeName]) -> Vec<Override> {
    types.iter().map(|name| Override { instance_type: Some(name.clone()), ..Override::default() }).collect()
}

fn override_block(entry: &Override) -> String {
    let mut lines = Vec::from_iter(entry.instance_type.as_ref().map(instance_type));
    lines.extend(entry.weight.as_ref().map(|weight| format!("weighted_capacity = {}", hcl_quote(weight))));
    lines.extend(entry.template.as_ref().map(template_block));
    hcl_block("override", &lines)
}

fn template_block(template: &LaunchTemplateRef) -> String {
    let key = if template.name.is_some() { "launch_template_name" } else { "launch_template_id" };
    let lines =
        [format!("{key} = {}", hcl_quote(template.label())), format!("version = {}", hcl_quote(&template.version))];
    hcl_block("launch_template_specification", &lines)
}

pub(super) fn hcl_block(name: &str, lines: &[String]) -> String {
    format!("{name} {{\n{}\n}}", indent(&lines.join("\n")))
}

fn indent(text: &str) -> String {
    format!("  {}", text.replace('\n', "\n  "))
}

/// `["a", "b"]`.
pub(super) fn quoted_list<T: ToString>(items: &[T], quote: fn(&str) -> String) -> String {
    format!("[{}]", items.iter().map(|item| quote(&item.to_string())).collect::<Vec<_>>().join(", "))
}
