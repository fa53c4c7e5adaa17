//! The groups in a file, each with the types that it launches and where.

use serde_json::Value;

use super::plan::{Attribute, Plan, Resource};
use super::{Findings, cannot_tell};
use crate::launches::{Blueprint, Feature, Template, TypeName, edit};
use crate::outcome::Outcome;
use crate::scope::Job;
use crate::tags::Tags;
use crate::text;

/// Where a group's types are written.
pub enum Kind {
    Kops {
        name: String,
        cluster: Option<String>,
        mixed: bool,
    },
    NodeGroup,
    Overrides,
    /// The `instance_type` of this launch template or launch configuration.
    Blueprint(String),
}

pub struct Group {
    pub address: String,
    pub kind: Kind,
    /// `None` where the provider takes it from the environment.
    pub region: Option<String>,
    /// Empty where only the `template` has the type.
    pub types: Vec<String>,
    pub zones: Vec<String>,
    pub subnets: Vec<String>,
    pub blueprint: Blueprint,
    /// A template version that the file does not hold. Read from AWS, it replaces `blueprint`.
    pub template: Option<Template>,
    pub tags: Tags,
    /// Whether any of the above is marked sensitive.
    pub sensitive: bool,
}

impl Group {
    pub(super) fn new(address: &str, kind: Kind) -> Self {
        Self {
            address: address.to_owned(),
            kind,
            region: None,
            types: Vec::new(),
            zones: Vec::new(),
            subnets: Vec::new(),
            blueprint: Blueprint::default(),
            template: None,
            tags: Tags::default(),
            sensitive: false,
        }
    }

    /// The edit that gives the group these types.
    pub fn edit(&self, types: &[TypeName]) -> String {
        let each = || types.iter().map(|name| format!("\n  {}", edit::instance_type(name))).collect::<String>();
        match &self.kind {
            Kind::Kops { name, cluster, mixed } => edit::kops(name, cluster.as_deref(), types, *mixed),
            Kind::NodeGroup => {
                format!("Set this, which replaces a node group that exists:\n  {}", edit::instance_types(types))
            }
            Kind::Overrides => format!("In the override blocks of its mixed_instances_policy:{}", each()),
            Kind::Blueprint(place) => format!("In {}:{}", text::line(place), each()),
        }
    }
}

/// Says why a group's types could not be checked against its zones.
pub fn undecided(address: &str, why: &str) -> Outcome {
    cannot_tell(Job::Launches, address, "whether its zones offer its instance types", why)
}

/// `us-west-2` of `us-west-2a` and of `us-west-2-lax-1a`.
pub(super) fn region_of(zone: &str) -> Option<String> {
    let number = zone.match_indices('-').map(|(at, _)| at + 1).find(|at| zone[*at..].starts_with(char::is_numeric))?;
    let end = zone[number..].find(|c: char| !c.is_ascii_digit()).map_or(zone.len(), |length| number + length);
    Some(zone[..end].to_owned())
}

pub(super) fn collect(plan: &Plan, findings: &mut Findings) {
    let asgs = plan.resources("aws_autoscaling_group").map(|each| (each, asg(plan, each)));
    let node_groups = plan.resources("aws_eks_node_group").map(|each| (each, node_group(plan, each)));
    for (resource, group) in asgs.chain(node_groups) {
        match group {
            Ok(group) if group.types.is_empty() && group.template.is_none() => {}
            Ok(mut group) => {
                group.sensitive |= plan.hides_region(resource);
                let of_zone = || region_of(group.zones.first()?);
                group.region = plan.region(resource).map(str::to_owned).or_else(of_zone);
                findings.groups.push(group);
            }
            Err(why) => findings.outcomes.push(undecided(&resource.address, why)),
        }
    }
}

const TYPES_UNKNOWN: &str = "they are known only after the apply";

fn asg(plan: &Plan, resource: &Resource) -> Result<Group, &'static str> {
    let (after, expressions) = (resource.after(), plan.expressions(resource));
    let mut group = Group::new(&resource.address, Kind::Overrides);
    group.sensitive = resource.hides(&["mixed_instances_policy", "launch_template", "launch_configuration", "tag"]);
    group.tags =
        after.get("tag").items().filter_map(|tag| tag.get("key").text().zip(tag.get("value").text())).collect();

    let mixed = after.block("mixed_instances_policy").block("launch_template");
    for entry in mixed.get("override").items() {
        match entry.get("instance_type") {
            name if name.is_unknown() => return Err(TYPES_UNKNOWN),
            name => group.types.extend(name.text().map(str::to_owned)),
        }
    }
    let by_requirements = group.types.is_empty() && mixed.get("override").items().next().is_some();
    let configuration = after.get("launch_configuration");
    let source = if by_requirements {
        return Ok(group);
    } else if mixed.value.is_object() {
        let written =
            &expressions["mixed_instances_policy"][0]["launch_template"][0]["launch_template_specification"][0];
        template(plan, resource, &mut group, mixed.block("launch_template_specification"), written, "launch_template_")
    } else if configuration.text().is_some() || configuration.is_unknown() {
        let found =
            plan.target(resource, "aws_launch_configuration", configuration, &expressions["launch_configuration"]);
        found.ok_or("its launch configuration is not in the plan").and_then(|found| adopt(&mut group, found))
    } else {
        template(plan, resource, &mut group, after.block("launch_template"), &expressions["launch_template"][0], "")
    };
    // Overrides can be checked without their template.
    source.or_else(|why| if group.types.is_empty() { Err(why) } else { Ok(()) })?;

    let subnets = after.get("vpc_zone_identifier");
    if subnets.texts().is_empty() && !after.get("availability_zones").texts().is_empty() {
        group.zones = after.get("availability_zones").texts();
        group.sensitive |= resource.hides(&["availability_zones"]);
    } else {
        place(plan, resource, &mut group, "vpc_zone_identifier")?;
    }
    Ok(group)
}

fn node_group(plan: &Plan, resource: &Resource) -> Result<Group, &'static str> {
    let (after, expressions) = (resource.after(), plan.expressions(resource));
    let mut group = Group::new(&resource.address, Kind::NodeGroup);
    group.sensitive = resource.hides(&["instance_types", "launch_template"]);
    group.types = after.get("instance_types").texts();
    // Left out of a new group's code, the types are unknown too.
    if after.get("instance_types").is_unknown() && !expressions["instance_types"].is_null() {
        return Err(TYPES_UNKNOWN);
    }
    if after.block("launch_template").value.is_object() {
        let source = template(
            plan,
            resource,
            &mut group,
            after.block("launch_template"),
            &expressions["launch_template"][0],
            "",
        );
        source.or_else(|why| if group.types.is_empty() { Err(why) } else { Ok(()) })?;
    }
    if group.types.is_empty() && group.template.is_none() {
        // What EKS launches when nothing names a type.
        group.types.push("t3.medium".to_owned());
    }
    place(plan, resource, &mut group, "subnet_ids")?;
    Ok(group)
}

/// `prefix` comes before `id` and `name` in the block that names the template.
fn template(
    plan: &Plan,
    from: &Resource,
    group: &mut Group,
    block: Attribute,
    written: &Value,
    prefix: &str,
) -> Result<(), &'static str> {
    let [id, name] = ["id", "name"].map(|key| format!("{prefix}{key}"));
    let planned = [&id, &name]
        .into_iter()
        .find_map(|key| plan.target(from, "aws_launch_template", block.get(key), &written[key]));
    let version = block.get("version").text().unwrap_or("$Default");
    // The plan holds a template's newest version alone.
    let is_newest = |template: &&Resource| {
        let [latest, default] = ["latest_version", "default_version"].map(|key| template.after().get(key).number());
        match version {
            _ if template.is_new() || block.get("version").is_unknown() => true,
            "$Latest" => true,
            "$Default" => default == latest,
            number => number.parse().ok() == latest,
        }
    };
    if let Some(template) = planned.filter(is_newest) {
        return adopt(group, template);
    }
    let [id, name] = [id, name].map(|key| block.get(&key).text().map(str::to_owned));
    if id.is_none() && name.is_none() {
        return Err("the plan does not lead to its launch template");
    }
    let template = Template { name: name.filter(|_| id.is_none()), id, version: version.to_owned() };
    if group.types.is_empty() {
        group.kind =
            Kind::Blueprint(format!("a new version of the launch template {}, for the group to use", template.label()));
    }
    group.sensitive |= planned.is_some_and(|template| template.hides(&BLUEPRINT));
    group.template = Some(template);
    Ok(())
}

/// The attributes of a template or a launch configuration that an outcome may show.
const BLUEPRINT: [&str; 4] = ["instance_type", "image_id", "cpu_options", "name"];

/// Takes what a launch template or a launch configuration in the plan asks for.
fn adopt(group: &mut Group, source: &Resource) -> Result<(), &'static str> {
    let after = source.after();
    // A template writes a boolean as a string.
    let is_on = |flag: Attribute| *flag.value == true || *flag.value == "true";
    let features = [
        (Feature::EbsOptimised, after.get("ebs_optimized")),
        (Feature::Hibernation, after.block("hibernation_options").get("configured")),
        (Feature::Enclaves, after.block("enclave_options").get("enabled")),
    ];
    let mappings = after.get("block_device_mappings").items().chain(after.get("ephemeral_block_device").items());
    group.blueprint = Blueprint {
        image: after.get("image_id").text().map(str::to_owned),
        mapped_disks: mappings.filter(|mapping| mapping.get("virtual_name").text().is_some()).count() as u32,
        features: features.into_iter().filter(|(_, flag)| is_on(*flag)).map(|(feature, _)| feature).collect(),
        cores: after.block("cpu_options").get("core_count").number().filter(|cores| *cores > 0),
        ..Blueprint::default()
    };
    group.sensitive |= source.hides(&BLUEPRINT);
    match after.get("instance_type") {
        _ if !group.types.is_empty() => {}
        name if name.is_unknown() => return Err(TYPES_UNKNOWN),
        name => {
            if let Some(name) = name.text() {
                (group.types, group.kind) = (vec![name.to_owned()], Kind::Blueprint(source.address.clone()));
            }
        }
    }
    Ok(())
}

/// Takes the group's subnets, or the zones of those that the plan has yet to create.
fn place(plan: &Plan, resource: &Resource, group: &mut Group, argument: &str) -> Result<(), &'static str> {
    let subnets = resource.after().get(argument);
    group.sensitive |= subnets.is_sensitive();
    if !subnets.is_unknown() {
        group.subnets = subnets.texts();
        return Ok(());
    }
    let unknown = "its subnets are known only after the apply";
    for subnet in plan.referents(resource, "aws_subnet", &plan.expressions(resource)[argument]).ok_or(unknown)? {
        group.zones.push(subnet.after().get("availability_zone").text().ok_or(unknown)?.to_owned());
        group.sensitive |= subnet.hides(&["availability_zone"]);
    }
    Ok(())
}
