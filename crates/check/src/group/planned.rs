//! The Auto Scaling groups, node groups and instances of a plan. An error says why one cannot be checked.

use remediator_core::iac::is_kops_control_plane;
use remediator_core::outcome::Outcome;

use super::model::{Group, Kind, region_of, zones_unknown};
use super::template::{TYPES_UNKNOWN, TemplateRef, apply_template};
use super::{instance, subnets};
use crate::eval::Config;
use crate::group_sizes::{ASG, NODE_GROUP, has_sensitive_sizes, sizes};
use crate::tfplan::Resource;

const EKS_DEFAULT_TYPE: &str = "t3.medium";

/// The groups to ask AWS about, and an outcome for each that cannot be checked.
pub fn collect(config: &Config) -> (Vec<Group>, Vec<Outcome>) {
    let (mut groups, mut outcomes) = (Vec::new(), Vec::new());
    for resource in config.plan.all() {
        let group = match resource.kind.as_str() {
            ASG => asg(config, resource),
            NODE_GROUP => node_group(config, resource),
            _ if resource.is_instance() && instance::needs_check(resource) => instance::read(config, resource),
            _ => continue,
        };
        match group {
            Ok(group) if group.template.is_none() && group.launched(&group.template_data).is_empty() => {}
            Ok(mut group) => {
                let (region, is_sensitive) = config.region(resource);
                group.region = region.or_else(|| region_of(group.zones.first()?));
                group.marks.sensitive |= is_sensitive;
                groups.push(group);
            }
            Err(why) => outcomes.push(zones_unknown(&resource.address, &why)),
        }
    }
    (groups, outcomes)
}

fn asg(config: &Config, resource: &Resource) -> Result<Group, String> {
    let after = resource.after();
    let mixed = after.block("mixed_instances_policy").block("launch_template");
    let mut group = Group::new(&resource.address, Kind::Asg { has_mixed_policy: mixed.value.is_object() });
    group.marks.sensitive =
        resource.has_sensitive(&["mixed_instances_policy", "launch_template", "launch_configuration", "tag"]);
    group.tags = resource.tags(after).known;
    let bounds = sizes(after);
    group.control_plane = bounds.min.zip(bounds.max).filter(|_| is_kops_control_plane(&group.tags));
    group.marks.sensitive |= group.control_plane.is_some() && has_sensitive_sizes(resource);

    for entry in mixed.get("override").items() {
        match entry.get("instance_type") {
            name if name.is_unknown() => return Err(TYPES_UNKNOWN.to_owned()),
            name => group.types.extend(name.text().map(str::to_owned)),
        }
    }
    // Overrides with no type choose by instance requirements, which are not checked.
    if group.types.is_empty() && mixed.get("override").items().next().is_some() {
        return Ok(group);
    }
    let configuration = after.get("launch_configuration");
    let source = if mixed.value.is_object() {
        TemplateRef::in_mixed_policy(resource).resolve(config, &mut group)
    } else if configuration.text().is_some() || configuration.is_unknown() {
        let found =
            config.target(resource, "aws_launch_configuration", configuration.text(), &["launch_configuration"]);
        found
            .ok_or("its launch configuration is not in the plan")
            .and_then(|it| apply_template(&mut group, &it).map(|()| None))
    } else {
        TemplateRef::at_top(resource).resolve(config, &mut group)
    };
    // A group's own types can be checked without its template.
    if group.types.is_empty() {
        source?;
    }

    if is_placed_by_zone(resource) {
        group.zones = after.get("availability_zones").texts();
        group.marks.sensitive |= resource.has_sensitive(&["availability_zones"]);
    } else {
        group.place(|group| subnets::add(config, resource, group, &["vpc_zone_identifier"]));
    }
    Ok(group)
}

/// The code gives either zones or subnets. The provider computes the other, and keeps its old value in the plan.
fn is_placed_by_zone(asg: &Resource) -> bool {
    let (zones, subnets) = (asg.after().get("availability_zones").texts(), asg.after().get("vpc_zone_identifier"));
    let zones_change = zones != asg.before().get("availability_zones").texts();
    let has_subnets = subnets.is_unknown() || !subnets.texts().is_empty();
    !zones.is_empty() && (asg.is_new() || zones_change || !has_subnets)
}

fn node_group(config: &Config, resource: &Resource) -> Result<Group, String> {
    let after = resource.after();
    let mut group = Group::new(&resource.address, Kind::NodeGroup);
    group.marks.sensitive = resource.has_sensitive(&["instance_types", "launch_template"]);
    group.types = after.get("instance_types").texts();
    group.default_type = Some(EKS_DEFAULT_TYPE);
    if after.get("instance_types").is_unknown() && config.is_set(resource, &["instance_types"]) {
        return Err(TYPES_UNKNOWN.to_owned());
    }
    if after.block("launch_template").value.is_object() {
        let source = TemplateRef::at_top(resource).resolve(config, &mut group);
        if group.types.is_empty() {
            source?;
        }
    }
    group.place(|group| subnets::add(config, resource, group, &["subnet_ids"]));
    Ok(group)
}
