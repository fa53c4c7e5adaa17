//! The node groups of an eksctl `ClusterConfig`.

use remediator_core::launches::LaunchTemplateRef;
use remediator_core::text;
use serde_json::{Value, json};

use super::yaml::{Entry, items, scalar, tags};
use crate::group::{Group, Kind, Placement, region_of};

const DEFAULT_TYPE: &str = "m5.large";

pub fn groups(cluster: &Value) -> Vec<Entry> {
    let shared = json!(["metadata", "vpc", "availabilityZones"].map(|key| &cluster[key]));
    let entry = |list: &str, spec: &Value| {
        let name = scalar(&spec["name"]).unwrap_or_default();
        let address = format!("{list}/{name}");
        let mut group = Group::new(&address, Kind::Eksctl { name, managed: list == "managedNodeGroups" });
        group.tags = tags(&spec["tags"]).inheriting(&tags(&cluster["metadata"]["tags"]));
        Entry {
            address,
            definition: vec![spec.clone(), shared.clone()],
            tags: group.tags.clone(),
            group: complete(group, cluster, spec),
        }
    };
    let lists = ["nodeGroups", "managedNodeGroups"].into_iter();
    lists
        .flat_map(|list| items(&cluster[list]).map(move |spec| (list, spec)))
        .map(|(list, spec)| entry(list, spec))
        .collect()
}

fn complete(mut group: Group, cluster: &Value, spec: &Value) -> Result<Group, String> {
    let listed = items(&spec["instanceTypes"]).chain(items(&spec["instancesDistribution"]["instanceTypes"]));
    group.types = listed.filter_map(scalar).collect();
    if group.types.is_empty() {
        group.types.extend(scalar(&spec["instanceType"]).filter(|name| name != "mixed"));
    }
    if group.types.is_empty() && spec["instanceSelector"].is_object() {
        return Err("eksctl chooses its types from instanceSelector".to_owned());
    }
    match scalar(&spec["launchTemplate"]["id"]) {
        Some(id) => {
            let version = scalar(&spec["launchTemplate"]["version"]).unwrap_or_else(|| "$Default".to_owned());
            group.template = Some(LaunchTemplateRef { id: Some(id), name: None, version });
        }
        None => group.default_type = Some(DEFAULT_TYPE),
    }
    group.template_data.image = scalar(&spec["ami"]).filter(|image| image.starts_with("ami-"));
    group.place(|group| place(group, cluster, spec));
    group.region = scalar(&cluster["metadata"]["region"]).or_else(|| region_of(group.zones.first()?));
    Ok(group)
}

/// Uses the node group's own zones, Local Zones or subnets, then the cluster's subnets, then the cluster's zones.
fn place(group: &mut Group, cluster: &Value, spec: &Value) -> Result<(), String> {
    group.zones = items(&spec["localZones"]).chain(items(&spec["availabilityZones"])).filter_map(scalar).collect();
    if !group.zones.is_empty() {
        return Ok(());
    }
    let declared = &cluster["vpc"]["subnets"][if spec["privateNetworking"] == true { "private" } else { "public" }];
    let mut names: Vec<_> = items(&spec["subnets"]).filter_map(scalar).collect();
    if names.is_empty() {
        names.extend(declared.as_object().into_iter().flat_map(|subnets| subnets.keys().cloned()));
    }
    for name in &names {
        let subnet = &declared[name];
        let id = scalar(&subnet["id"]).or_else(|| name.starts_with("subnet-").then(|| name.clone()));
        // The key of a subnet is its zone, unless the subnet has `az`.
        let zone = scalar(&subnet["az"]).or_else(|| region_of(name).map(|_| name.clone()));
        match (id, zone) {
            (Some(id), _) => group.subnets.push(id),
            (_, Some(zone)) => group.zones.push(zone),
            _ => return Err(format!("the subnet {} has no id and no zone", text::json_quote(name))),
        }
    }
    if names.is_empty() {
        group.zones = items(&cluster["availabilityZones"]).filter_map(scalar).collect();
    }
    if group.zones.is_empty() && group.subnets.is_empty() {
        group.placement = Placement::Regional;
    }
    Ok(())
}
