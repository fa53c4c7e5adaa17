//! A single instance, which can get its zone in several ways.

use super::model::{Group, Kind, Placement};
use super::subnets;
use super::template::{TYPES_UNKNOWN, TemplateRef};
use crate::eval::Config;
use crate::tfplan::{Attribute, Resource};

const ZONE_UNKNOWN: &str = "its zone is known only after the apply";

/// A running instance shows that its zone offers its type.
pub fn needs_check(instance: &Resource) -> bool {
    instance.is_new() || instance.before().get("instance_type").value != instance.after().get("instance_type").value
}

pub fn read(config: &Config, resource: &Resource) -> Result<Group, String> {
    let after = resource.after();
    let mut group = Group::new(&resource.address, Kind::Instance);
    group.marks.sensitive = resource.has_sensitive(&["instance_type", "availability_zone", "launch_template"]);
    group.types.extend(after.get("instance_type").text().map(str::to_owned));
    if group.types.is_empty() && config.is_set(resource, &["instance_type"]) {
        return Err(TYPES_UNKNOWN.to_owned());
    }
    let mut is_placed = false;
    group.place(|group| place_directly(config, resource, group).map(|placed| is_placed = placed));
    let needs_zone = !is_placed && group.placement == Placement::Listed;
    if group.types.is_empty() || (needs_zone && after.block("launch_template").value.is_object()) {
        match TemplateRef::at_top(resource).resolve(config, &mut group) {
            Err(why) if group.types.is_empty() => return Err(why.to_owned()),
            _ if !needs_zone => {}
            Err(why) => group.placement = Placement::Unknown(why.to_owned()),
            Ok(None) => group.placement = Placement::ByTemplate,
            Ok(Some((template, marks))) => {
                group.marks.add(&marks);
                group.place(|group| place_by_template(config, template, group));
            }
        }
    } else if needs_zone {
        group.placement = Placement::ChosenByEc2;
    }
    // An image id from an SSM parameter is always sensitive. The id is left out so that the finding can be shown.
    if let Some(image) = after.get("ami").text() {
        group.template_data.image = (!resource.has_sensitive(&["ami"])).then(|| image.to_owned());
    }
    Ok(group)
}

/// False if the instance's own arguments do not place it.
fn place_directly(config: &Config, instance: &Resource, group: &mut Group) -> Result<bool, String> {
    let after = instance.after();
    // All the interfaces of an instance are in one zone.
    let interface =
        ["primary_network_interface", "network_interface"].into_iter().find(|it| after.block(it).value.is_object());
    if let Some(zone) = after.get("availability_zone").text() {
        group.zones.push(zone.to_owned());
    } else if after.get("subnet_id").text().is_some()
        || (interface.is_none() && config.is_set(instance, &["subnet_id"]))
    {
        subnets::add(config, instance, group, &["subnet_id"])?;
    } else if let Some(block) = interface {
        add_interface(config, instance, group, block)?;
    } else if config.is_set(instance, &["availability_zone"]) {
        return Err(ZONE_UNKNOWN.to_owned());
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn place_by_template(config: &Config, template: &Resource, group: &mut Group) -> Result<(), String> {
    let (after, is_set) = (template.after(), |it: Attribute| it.text().is_some() || it.is_unknown());
    let (interface, zone) = (after.block("network_interfaces"), after.block("placement").get("availability_zone"));
    if is_set(interface.get("subnet_id")) {
        subnets::add(config, template, group, &["network_interfaces", "subnet_id"])?;
    } else if is_set(interface.get("network_interface_id")) {
        add_interface(config, template, group, "network_interfaces")?;
    } else if is_set(zone) {
        group.zones.push(zone.text().ok_or(ZONE_UNKNOWN)?.to_owned());
        group.marks.sensitive |= zone.is_sensitive();
    } else {
        group.placement = Placement::ChosenByEc2;
    }
    Ok(())
}

/// Adds the subnet of the interface that a block names, or its id if the interface is not in the plan.
fn add_interface(config: &Config, from: &Resource, group: &mut Group, block: &str) -> Result<(), String> {
    let id = from.after().block(block).get("network_interface_id");
    group.marks.sensitive |= id.is_sensitive();
    match config.target(from, "aws_network_interface", id.text(), &[block, "network_interface_id"]) {
        Some((interface, marks)) => {
            group.marks.add(&marks);
            subnets::add(config, interface, group, &["subnet_id"])
        }
        None => {
            group.interfaces.push(id.text().ok_or("its network interface cannot be found in the plan")?.to_owned());
            Ok(())
        }
    }
}
