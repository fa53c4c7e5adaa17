//! The sizes and the name of a node group or an Auto Scaling group in a plan.

use remediator_core::capacity::{GroupId, PartialSizes, Sizes, fix};
use remediator_core::fix::Reader;

use crate::eval::{Config, Value};
use crate::options::Options;
use crate::tfplan::{Attribute, Resource};

pub const NODE_GROUP: &str = "aws_eks_node_group";
pub const ASG: &str = "aws_autoscaling_group";
const SIZES: [&str; 4] = ["scaling_config", "min_size", "desired_capacity", "max_size"];
const NAMES: [&str; 6] = ["cluster_name", "node_group_name", "node_group_name_prefix", "name", "name_prefix", "arn"];

/// The sizes on one side of the change, for a node group, an Auto Scaling group or a scheduled action.
pub fn sizes(side: Attribute) -> PartialSizes {
    let scaling = side.block("scaling_config");
    let (block, desired) =
        if scaling.value.is_object() { (scaling, "desired_size") } else { (side, "desired_capacity") };
    let [min, desired, max] = ["min_size", desired, "max_size"].map(|name| block.get(name).number());
    PartialSizes { min, desired, max }
}

/// The desired size in the code.
pub fn configured_desired(config: &Config, group: &Resource) -> Value {
    config.argument(
        group,
        if group.kind == NODE_GROUP { &["scaling_config", "desired_size"] } else { &["desired_capacity"] },
    )
}

pub fn has_sensitive_sizes(group: &Resource) -> bool {
    group.has_sensitive(&SIZES)
}

pub fn has_sensitive_name(config: &Config, group: &Resource) -> bool {
    group.has_sensitive(&NAMES) || config.region(group).1
}

/// Of a group that exists.
pub fn id(group: &Resource) -> GroupId {
    let text = |name| group.before().get(name).text().unwrap_or_default();
    match group.kind.as_str() {
        NODE_GROUP => GroupId::Nodegroup { cluster: text("cluster_name").into(), name: text("node_group_name").into() },
        _ => GroupId::Asg(text("name").into()),
    }
}

/// The command that sets these sizes, unless the group's name is sensitive or its region is unknown.
pub fn scale_command(config: &Config, group: &Resource, sizes: Sizes, options: Options) -> Option<String> {
    let region = config.region(group).0.or(options.region.map(str::to_owned))?;
    (!has_sensitive_name(config, group))
        .then(|| fix::scale(&region, options.table, &id(group), sizes).render(Reader::Single))
}
