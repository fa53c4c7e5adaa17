//! The edits to the user's own files that make a repair last.

use super::{Group, NodeGroup, Override, Owner, Source, TypeName};
use crate::{tags, text};

/// The longest name that EKS takes for a node group.
const NODEGROUP_NAME_CHARS: usize = 63;

/// The edit of a kops instance group. With more than one type, or `mixed`, it sets the mixed policy too.
pub fn kops(instance_group: &str, cluster: Option<&str>, types: &[TypeName], mixed: bool) -> String {
    let name = cluster.map(|cluster| format!(" --name {}", text::shell(cluster))).unwrap_or_default();
    let mut lines = vec![format!("kops edit ig {}{name}", text::shell(instance_group)), "  spec:".to_owned()];
    lines.extend(types.first().map(|first| format!("    machineType: {}", text::line(first.as_str()))));
    if mixed || types.len() > 1 {
        lines.push(format!("    mixedInstancesPolicy:\n      instances: {}", strings(types, text::quoted)));
    }
    lines.push(format!("kops update cluster{name} --yes"));
    lines.join("\n")
}

/// The attribute of an `aws_launch_template`, an `aws_launch_configuration` or an override.
pub fn instance_type(name: &TypeName) -> String {
    format!("instance_type = {}", text::hcl(name.as_str()))
}

/// The attribute of an `aws_eks_node_group`.
pub fn instance_types(types: &[TypeName]) -> String {
    format!("instance_types = {}", strings(types, text::hcl))
}

fn strings<T: ToString>(items: &[T], quote: fn(&str) -> String) -> String {
    format!("[{}]", items.iter().map(|item| quote(&item.to_string())).collect::<Vec<_>>().join(", "))
}

/// The edit that gives the group these overrides in place of what the user wrote, `original`.
pub(super) fn lasting(group: &Group, original: &Source, overrides: &[Override]) -> String {
    let types: Vec<_> = overrides.iter().filter_map(|entry| entry.instance_type.clone()).collect();
    let mixed = !original.overrides().is_empty();
    if let Owner::Kops { cluster, instance_group } = group.owner() {
        return kops(instance_group, cluster, &types, mixed);
    }
    match (original, &types[..]) {
        (Source::Configuration(name), [only]) => {
            format!("In the aws_launch_configuration {}:\n  {}", text::hcl(name), instance_type(only))
        }
        (Source::Template(template), [only]) => format!(
            "In the aws_launch_template {}, or in a copy if other groups share it:\n  {}",
            text::hcl(template.label()),
            instance_type(only),
        ),
        _ => {
            let first = match original {
                Source::Configuration(_) => "Move the group to a launch template. Then, in",
                _ => "In",
            };
            let group = text::hcl(group.name.as_str());
            let head =
                format!("{first} the aws_autoscaling_group {group}, under mixed_instances_policy.launch_template:");
            overrides.iter().fold(head, |text, entry| text + &override_block(entry))
        }
    }
}

fn override_block(entry: &Override) -> String {
    let mut lines = Vec::from_iter(entry.instance_type.as_ref().map(instance_type));
    lines.extend(entry.weight.as_ref().map(|weight| format!("weighted_capacity = {}", text::hcl(weight))));
    if let Some(template) = &entry.template {
        let (name, version) = (text::hcl(template.label()), text::hcl(&template.version));
        let key = if template.name.is_some() { "launch_template_name" } else { "launch_template_id" };
        lines.extend([
            "launch_template_specification {".into(),
            format!("  {key} = {name}"),
            format!("  version = {version}"),
            "}".into(),
        ]);
    }
    format!("\n  override {{\n    {}\n  }}", lines.join("\n    "))
}

/// What the owner's next run does to our change.
pub(super) fn warning(group: &Group) -> &'static str {
    match group.owner() {
        Owner::Kops { .. } => "Without this edit, the next `kops update cluster --yes` reverts the repair.",
        _ => {
            "Without this edit, the next `terraform apply` reverts the repair. Either starts the group's instance refresh, if it has one."
        }
    }
}

/// How to give the function consent. kops deletes tags that it did not write.
pub fn opt_in(group: &Group) -> String {
    let (key, value) = (text::quoted(tags::LAUNCH.key), tags::LAUNCH.example);
    match group.owner() {
        Owner::Kops { instance_group, .. } => {
            format!(
                "To have it repaired, run `kops edit ig {}` and add under spec.cloudLabels: {key}: {value}",
                text::shell(instance_group)
            )
        }
        _ => format!("To have it repaired, tag the group: {}", tags::assignment(tags::LAUNCH.key, value)),
    }
}

/// The node group that is to replace a managed one.
pub(super) fn nodegroup(cluster: &str, name: &str, old: Option<&NodeGroup>, types: &[TypeName]) -> String {
    let stem: String = name.chars().take(NODEGROUP_NAME_CHARS - "-2".len()).collect();
    let mut lines = vec![
        format!("cluster_name = {}", text::hcl(cluster)),
        format!("node_group_name = {}", text::hcl(&format!("{stem}-2"))),
        instance_types(types),
    ];
    match old {
        Some(old) => lines.extend(nodegroup_settings(old)),
        None => lines.push("# The old node group could not be read. Copy its other arguments here.".to_owned()),
    }
    let body = lines.join("\n").replace('\n', "\n  ");
    format!(
        "Create this node group, then drain and delete {}:\nresource \"aws_eks_node_group\" \"replacement\" {{\n  {body}\n}}",
        text::hcl(name),
    )
}

fn nodegroup_settings(old: &NodeGroup) -> Vec<String> {
    let set = |key: &str, value: &str| format!("{key} = {}", text::hcl(value));
    let block = |name: &str, lines: &[String]| format!("{name} {{\n  {}\n}}", lines.join("\n  "));
    let mut lines = vec![set("node_role_arn", &old.role), format!("subnet_ids = {}", strings(&old.subnets, text::hcl))];
    lines.extend(old.ami_type.as_deref().filter(|kind| *kind != "CUSTOM").map(|kind| set("ami_type", kind)));
    lines.extend(old.capacity_type.as_deref().map(|kind| set("capacity_type", kind)));
    lines.extend(old.disk_size.map(|size| format!("disk_size = {size}")));
    let [min, desired, max] = old.sizes;
    let sizes =
        [format!("min_size = {min}"), format!("desired_size = {desired}"), format!("max_size = {}", max.max(1))];
    lines.push(block("scaling_config", &sizes));
    if let Some(template) = &old.template {
        if old.typed_by_template {
            lines.push("# EKS takes the type from one place: name a version of the template that has none.".to_owned());
        }
        let key = if template.name.is_some() { "name" } else { "id" };
        lines.push(block("launch_template", &[set(key, template.label()), set("version", &template.version)]));
    }
    if !old.labels.is_empty() {
        let labels: Vec<_> = old.labels.iter().map(|(key, value)| tags::assignment(key, value)).collect();
        lines.push(block("labels =", &labels));
    }
    for taint in &old.taints {
        lines.push(block("taint", &[set("key", &taint.key), set("value", &taint.value), set("effect", &taint.effect)]));
    }
    lines
}
