//! The launch template or launch configuration that a group in a plan launches from.

use remediator_core::launches::{Feature, LaunchTemplateData, LaunchTemplateRef};

use super::model::Group;
use crate::eval::{Config, Marks};
use crate::tfplan::{Attribute, Resource};

pub const TYPES_UNKNOWN: &str = "its instance types are known only after the apply";

/// The attributes of a template or a launch configuration that an outcome may show.
const PRINTED: [&str; 4] = ["instance_type", "image_id", "cpu_options", "name"];

/// What the provider plans as the id when the name changes.
const NO_ID: &str = "unknown";

/// A launch template or a launch configuration in the plan, and the marks of the reference to it.
pub type Found<'p> = (&'p Resource, Marks);

/// The block in which a group names its launch template.
pub struct TemplateRef<'p> {
    from: &'p Resource,
    /// The names of the block and of the blocks around it.
    path: &'static [&'static str],
    block: Attribute<'p>,
    id_key: &'static str,
    name_key: &'static str,
}

impl<'p> TemplateRef<'p> {
    pub fn at_top(from: &'p Resource) -> Self {
        Self::new(from, &["launch_template"], "id", "name")
    }

    pub fn in_mixed_policy(from: &'p Resource) -> Self {
        let path = &["mixed_instances_policy", "launch_template", "launch_template_specification"];
        Self::new(from, path, "launch_template_id", "launch_template_name")
    }

    fn new(from: &'p Resource, path: &'static [&'static str], id_key: &'static str, name_key: &'static str) -> Self {
        Self { from, path, block: path.iter().copied().fold(from.after(), Attribute::block), id_key, name_key }
    }

    /// The id and the name that count, and the template in the plan that they name.
    fn find(&self, config: &Config<'p>) -> (Option<&'p str>, Option<&'p str>, Option<Found<'p>>) {
        let id = self.block.get(self.id_key).text().filter(|id| *id != NO_ID);
        let name = self.block.get(self.name_key).text();
        let target = |key, value| config.target(self.from, "aws_launch_template", value, &[self.path, &[key]].concat());
        // When the id changes, the plan keeps the old name. That name still counts if a new template takes it.
        let uses_id = id.is_some() || (self.block.get(self.id_key).is_unknown() && !self.from.is_new());
        let named = || target(self.name_key, name).filter(|(template, _)| !uses_id || template.is_new());
        let planned = match (id, name) {
            (Some(_), None) => target(self.id_key, id),
            (None, Some(_)) if !uses_id => named(),
            _ => target(self.id_key, id).or_else(named),
        };
        (id, name.filter(|_| !uses_id), planned)
    }

    /// Gives the group the settings of the template, which it returns, or else the template version to read from AWS.
    pub fn resolve(&self, config: &Config<'p>, group: &mut Group) -> Result<Option<Found<'p>>, &'static str> {
        let (id, name, planned) = self.find(config);
        if let Some(found) = planned.clone().filter(|(template, _)| self.takes_newest(template)) {
            return apply_template(group, &found).map(|()| Some(found));
        }
        if id.is_none() && name.is_none() {
            return Err("its launch template cannot be found in the plan");
        }
        let template = LaunchTemplateRef {
            id: id.map(str::to_owned),
            name: name.map(str::to_owned),
            version: self.version().to_owned(),
        };
        if group.types.is_empty() {
            group.type_source = Some(format!("a new version of the launch template {}", template.label()));
        }
        group.marks.sensitive |= planned.is_some_and(|(template, _)| template.has_sensitive(&PRINTED));
        group.template = Some(template);
        Ok(None)
    }

    fn version(&self) -> &str {
        self.block.get("version").text().unwrap_or("$Default")
    }

    /// The plan has only the newest version of a template.
    fn takes_newest(&self, template: &Resource) -> bool {
        let [latest, default] = ["latest_version", "default_version"].map(|key| template.after().get(key).number());
        match self.version() {
            _ if template.is_new() || self.block.get("version").is_unknown() => true,
            "$Latest" => true,
            "$Default" => default == latest,
            number => number.parse().ok() == latest,
        }
    }
}

/// What a group launches from, if the plan has that version.
pub fn planned_template<'p>(config: &Config<'p>, group: &'p Resource) -> Option<Found<'p>> {
    let in_block = [TemplateRef::in_mixed_policy(group), TemplateRef::at_top(group)];
    let configuration = group.after().get("launch_configuration");
    match in_block.into_iter().find(|it| it.block.value.is_object()) {
        Some(it) => it.find(config).2.filter(|(template, _)| it.takes_newest(template)),
        None => config.target(group, "aws_launch_configuration", configuration.text(), &["launch_configuration"]),
    }
}

/// Gives the group the settings of a launch template or a launch configuration in the plan.
pub fn apply_template(group: &mut Group, (source, marks): &Found) -> Result<(), &'static str> {
    let after = source.after();
    // A template writes a boolean as a string.
    let is_on = |flag: Attribute| *flag.value == true || *flag.value == "true";
    let features = [
        (Feature::EbsOptimised, after.get("ebs_optimized")),
        (Feature::Hibernation, after.block("hibernation_options").get("configured")),
        (Feature::Enclaves, after.block("enclave_options").get("enabled")),
    ];
    let mappings = after.get("block_device_mappings").items().chain(after.get("ephemeral_block_device").items());
    group.template_data = LaunchTemplateData {
        image: after.get("image_id").text().map(str::to_owned),
        mapped_disks: mappings.filter(|mapping| mapping.get("virtual_name").text().is_some()).count() as u32,
        features: features.into_iter().filter(|(_, flag)| is_on(*flag)).map(|(feature, _)| feature).collect(),
        cores: after.block("cpu_options").get("core_count").number().filter(|cores| *cores > 0),
        ..LaunchTemplateData::default()
    };
    if after.block("credit_specification").get("cpu_credits").text().is_some() {
        group.template_data.features.extend([Feature::CpuCredits]);
    }
    group.marks.sensitive |= source.has_sensitive(&PRINTED);
    // The group's own types take precedence over its template's.
    if group.types.is_empty() {
        group.marks.add(marks);
        let instance_type = after.get("instance_type");
        if instance_type.is_unknown() {
            return Err(TYPES_UNKNOWN);
        }
        if let Some(name) = instance_type.text() {
            (group.types, group.type_source) = (vec![name.to_owned()], Some(source.address.clone()));
        }
    }
    Ok(())
}
