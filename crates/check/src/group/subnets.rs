//! The subnets of a group or an instance, including those that the plan creates.

use super::model::Group;
use crate::eval::Config;
use crate::tfplan::Resource;

/// Adds the subnets in `argument` to the group, or the zone of each subnet that does not exist yet.
pub fn add(config: &Config, resource: &Resource, group: &mut Group, argument: &str) -> Result<(), String> {
    let planned = resource.after().get(argument);
    group.marks.sensitive |= planned.is_sensitive();
    if !planned.is_unknown() {
        group.subnets = planned.text().map_or_else(|| planned.texts(), |only| vec![only.to_owned()]);
        return Ok(());
    }
    let configured = config.argument(resource, &[argument]);
    group.marks.add(&configured.all_marks());
    let unknown = || "its subnets are known only after the apply".to_owned();
    let subnets = configured.items().or_else(|| configured.map_values()).unwrap_or_else(|| vec![configured.clone()]);
    let mut has_new_subnet = false;
    for subnet in &subnets {
        match (subnet.as_text(), config.resource_of(subnet).filter(|it| it.kind == "aws_subnet")) {
            (Some(id), _) => group.subnets.push(id.to_owned()),
            (_, Some(new)) => {
                let zone = new.after().get("availability_zone").text();
                group.zones.push(zone.ok_or("the zone of a new subnet is known only after the apply")?.to_owned());
                group.marks.sensitive |= new.has_sensitive(&["availability_zone"]);
                has_new_subnet = true;
            }
            _ if subnet.is_unknown() => return Err(format!("{}, and {}", unknown(), subnet.why_not("a subnet"))),
            _ => return Err(unknown()),
        }
    }
    // The plan says that a subnet is unknown, so a list of known ids is incomplete.
    if has_new_subnet { Ok(()) } else { Err(unknown()) }
}
