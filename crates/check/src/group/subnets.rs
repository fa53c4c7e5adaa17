//! The subnets of a group or an instance, including those that the plan creates.

use super::model::Group;
use crate::eval::Config;
use crate::tfplan::{Attribute, Resource};

/// Adds the subnets at `path` to the group, or the zone of each subnet that does not exist yet.
pub fn add(config: &Config, resource: &Resource, group: &mut Group, path: &[&str]) -> Result<(), String> {
    let blocks = path.iter().rev().skip(1).rev().copied().fold(resource.after(), Attribute::block);
    let planned = blocks.get(path.last().copied().unwrap_or_default());
    group.marks.sensitive |= planned.is_sensitive();
    if !planned.is_unknown() {
        group.subnets = planned.text().map_or_else(|| planned.texts(), |only| vec![only.to_owned()]);
        return Ok(());
    }
    let configured = config.argument(resource, path);
    group.marks.add(&configured.all_marks());
    let unknown = || "its subnets are known only after the apply".to_owned();
    let subnets = configured
        .items()
        .or_else(|| Some(configured.entries()?.into_iter().map(|(_, it)| it).collect()))
        .unwrap_or_else(|| vec![configured.clone()]);
    let mut has_new_subnet = false;
    for subnet in &subnets {
        match (
            subnet.as_text(),
            config.resource_of(subnet).filter(|it| matches!(&*it.kind, "aws_subnet" | "aws_default_subnet")),
        ) {
            (Some(id), _) => group.subnets.push(id.to_owned()),
            (_, Some(new)) => {
                const ZONE: [&str; 2] = ["availability_zone", "availability_zone_id"];
                match ZONE.map(|name| new.after().get(name).text()) {
                    [Some(zone), _] => group.zones.push(zone.to_owned()),
                    [_, Some(id)] => group.zone_ids.push(id.to_owned()),
                    _ => return Err("the zone of a new subnet is known only after the apply".to_owned()),
                }
                group.marks.sensitive |= new.has_sensitive(&ZONE);
                has_new_subnet = true;
            }
            _ if subnet.is_unknown() => return Err(format!("{}, and {}", unknown(), subnet.why_not("a subnet"))),
            _ => return Err(unknown()),
        }
    }
    // The plan says that a subnet is unknown, so a list of known ids is incomplete.
    if has_new_subnet { Ok(()) } else { Err(unknown()) }
}
