//! The Auto Scaling groups, node groups and instances of a plan. An error says why one cannot be checked.

use super::model::{Group, Kind, region_of, zones_unknown};
use super::subnets;
use super::template::{TYPES_UNKNOWN, TemplateRef, apply_template};
use crate::eval::Config;
use crate::group_sizes::{ASG, NODE_GROUP, has_sensitive_sizes, sizes};
use crate::tfplan::Resource;
use remediator_core::iac::is_kops_control_plane;
use remediator_core::outcome::Outcome;

const EKS_DEFAULT_TYPE: &str = "t3.medium";

/// The groups to ask AWS about, and an outcome for each that cannot be checked.
pub fn collect(config: &Config) -> (Vec<Group>, Vec<Outcome>) {
    let (mut groups, mut outcomes) = (Vec::new(), Vec::new());
    for resource in config.plan.all() {
        let group = match resource.kind.as_str() {
            ASG => asg(config, resource),
            NODE_GROUP => node_group(config, resource),
            "aws_instance" if needs_check(config, resource) => instance(config, resource),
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
        found.ok_or("its launch configuration is not in the plan").and_then(|it| apply_template(&mut group, it))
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
        subnets::add(config, resource, &mut group, "vpc_zone_identifier")?;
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

/// Whether the code gives the argument a value. An argument that is left out may also be unknown in the plan.
fn is_set(config: &Config, resource: &Resource, argument: &str) -> bool {
    !config.argument(resource, &[argument]).is_null()
}

fn node_group(config: &Config, resource: &Resource) -> Result<Group, String> {
    let after = resource.after();
    let mut group = Group::new(&resource.address, Kind::NodeGroup);
    group.marks.sensitive = resource.has_sensitive(&["instance_types", "launch_template"]);
    group.types = after.get("instance_types").texts();
    group.default_type = Some(EKS_DEFAULT_TYPE);
    if after.get("instance_types").is_unknown() && is_set(config, resource, "instance_types") {
        return Err(TYPES_UNKNOWN.to_owned());
    }
    if after.block("launch_template").value.is_object() {
        let source = TemplateRef::at_top(resource).resolve(config, &mut group);
        if group.types.is_empty() {
            source?;
        }
    }
    subnets::add(config, resource, &mut group, "subnet_ids")?;
    Ok(group)
}

/// A running instance shows that its zone offers its type. If the code names no zone, EC2 chooses one that does.
fn needs_check(config: &Config, instance: &Resource) -> bool {
    let (before, after) = (instance.before(), instance.after());
    let is_placed = |argument| after.get(argument).text().is_some() || is_set(config, instance, argument);
    (instance.is_new() || before.get("instance_type").value != after.get("instance_type").value)
        && (is_placed("availability_zone") || is_placed("subnet_id"))
}

fn instance(config: &Config, resource: &Resource) -> Result<Group, String> {
    let after = resource.after();
    let mut group = Group::new(&resource.address, Kind::Instance);
    group.marks.sensitive = resource.has_sensitive(&["instance_type", "availability_zone"]);
    group.types.extend(after.get("instance_type").text().map(str::to_owned));
    // An image id from an SSM parameter is always sensitive. The id is left out so that the finding can be shown.
    group.template_data.image =
        after.get("ami").text().filter(|_| !resource.has_sensitive(&["ami"])).map(str::to_owned);
    if group.types.is_empty() {
        if is_set(config, resource, "instance_type") {
            return Err(TYPES_UNKNOWN.to_owned());
        }
        TemplateRef::at_top(resource).resolve(config, &mut group)?;
    }
    match after.get("availability_zone").text() {
        Some(zone) => group.zones.push(zone.to_owned()),
        None => subnets::add(config, resource, &mut group, "subnet_id")?,
    }
    Ok(group)
}
