//! The instance groups of `kops get ig -o yaml`, or of `kops get all -o yaml` with their cluster.

use std::collections::HashMap;

use remediator_core::launches::{Feature, LaunchTemplateData};
use remediator_core::text;
use serde_json::{Value, json};

use super::yaml::{Entry, items, scalar, tags};
use crate::group::{Group, Kind, region_of};

const CLUSTER_LABEL: &str = "kops.k8s.io/cluster";

/// The zone of each subnet, by the name of its cluster and its own name.
type Zones<'d> = HashMap<(&'d str, &'d str), &'d str>;

pub fn groups(objects: &[&Value]) -> Vec<Entry> {
    let of_kind = |kind| objects.iter().copied().filter(move |object| object["kind"] == kind);
    let mut zones = Zones::new();
    for cluster in of_kind("Cluster") {
        let (name, spec) = (cluster["metadata"]["name"].as_str().unwrap_or_default(), &cluster["spec"]);
        for subnet in items(&spec["subnets"]).chain(items(&spec["networking"]["subnets"])) {
            zones.extend(
                subnet["name"].as_str().zip(subnet["zone"].as_str()).map(|(subnet, zone)| ((name, subnet), zone)),
            );
        }
    }
    let entry = |object: &Value| {
        let name = scalar(&object["metadata"]["name"]).unwrap_or_default();
        let address = format!("InstanceGroup/{name}");
        let group = group(&address, name, object, &zones);
        let definition = vec![object.clone(), json!(group.as_ref().ok().map(|group| &group.zones))];
        Entry { group, definition, tags: tags(&object["spec"]["cloudLabels"]), address }
    };
    of_kind("InstanceGroup").map(entry).collect()
}

fn group(address: &str, name: String, object: &Value, known: &Zones) -> Result<Group, String> {
    let spec = &object["spec"];
    let cluster = object["metadata"]["labels"][CLUSTER_LABEL].as_str().unwrap_or_default();
    let mixed: Vec<_> = items(&spec["mixedInstancesPolicy"]["instances"]).filter_map(scalar).collect();
    let is_mixed = !mixed.is_empty();
    let listed = spec["machineType"].as_str().unwrap_or_default().split(',').map(str::trim);
    let types = if is_mixed { mixed } else { listed.filter(|name| !name.is_empty()).map(str::to_owned).collect() };
    if types.is_empty() {
        return Err("it has no machineType".to_owned());
    }
    let zone = |subnet: String| {
        known.get(&(cluster, &subnet)).map(|zone| (*zone).to_owned()).or_else(|| zone_in(&subnet)).ok_or_else(|| {
            let subnet = text::json_quote(&subnet);
            format!(
                "the subnet {subnet} is not named for a zone; check `kops get all -o yaml`, which includes the cluster"
            )
        })
    };
    let mut zones = items(&spec["subnets"]).filter_map(scalar).map(zone).collect::<Result<Vec<_>, _>>()?;
    if zones.is_empty() {
        zones.extend(items(&spec["zones"]).filter_map(scalar));
    }
    let region = region_of(zones.first().ok_or("it has no subnets")?).ok_or("its zones are not AWS zones")?;
    let is_control_plane = spec["role"] == "Master" || spec["role"] == "ControlPlane";
    let size = |key: &str| scalar(&spec[key]).and_then(|size| size.parse().ok()).unwrap_or(1);
    Ok(Group {
        region: Some(region),
        types,
        zones,
        control_plane: is_control_plane.then(|| (size("minSize"), size("maxSize"))),
        template_data: LaunchTemplateData {
            image: scalar(&spec["image"]),
            features: scalar(&spec["cpuCredits"]).map(|_| Feature::CpuCredits).into_iter().collect(),
            ..LaunchTemplateData::default()
        },
        tags: tags(&spec["cloudLabels"]),
        ..Group::new(
            address,
            Kind::Kops { name, cluster: (!cluster.is_empty()).then(|| cluster.to_owned()), mixed: is_mixed },
        )
    })
}

/// kops names a subnet for its zone, as in `us-east-1a` and `utility-us-east-1a`.
fn zone_in(subnet: &str) -> Option<String> {
    let words: Vec<_> = subnet.split('-').collect();
    let end = words.iter().position(|word| matches!(word.as_bytes(), [b'1'..=b'9', b'a'..=b'z']))?;
    let start = end.checked_sub(if end >= 3 && words[end - 2] == "gov" { 3 } else { 2 })?;
    let is_direction =
        ["north", "south", "east", "west", "central"].iter().any(|side| words[end - 1].starts_with(side));
    (words[start].len() == 2 && is_direction).then(|| words[start..=end].join("-"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_is_read_from_a_subnets_name_only_if_the_name_has_the_whole_zone() {
        for (subnet, zone) in [
            ("utility-ap-northeast-1c", Some("ap-northeast-1c")),
            ("us-gov-west-1a-private", Some("us-gov-west-1a")),
            ("my-private-1a", None),
            ("us-west-2-lax-1a", None),
            ("1a", None),
        ] {
            assert_eq!(zone_in(subnet).as_deref(), zone, "{subnet}");
        }
    }
}
