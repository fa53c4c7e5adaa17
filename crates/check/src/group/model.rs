//! What is needed to ask AWS whether a group's zones offer its instance types.

use remediator_core::iac::Tool;
use remediator_core::launches::{LaunchTemplateData, LaunchTemplateRef, TypeName, Zone, fix};
use remediator_core::outcome::Outcome;
use remediator_core::scope::Job;
use remediator_core::tags::Tags;
use remediator_core::text;

use crate::eval::Marks;
use crate::wording::{CONFIRM_GUESS, guess_note, unknown_outcome};

/// What defines a group.
pub enum Kind {
    Kops {
        name: String,
        cluster: Option<String>,
        mixed: bool,
    },
    Eksctl {
        name: String,
        managed: bool,
    },
    NodeGroup,
    Asg {
        has_mixed_policy: bool,
    },
    /// A single instance or Spot request.
    Instance,
}

/// How far the file shows the zones of a group.
#[derive(PartialEq, Eq)]
pub enum Placement {
    /// By its zones, zone ids, subnets and network interfaces.
    Listed,
    /// An instance whose launch template is not in the file, and may name a zone.
    ByTemplate,
    /// EC2 chooses a zone that offers the type.
    ChosenByEc2,
    /// Some of the region's ordinary zones, which eksctl chooses or takes from the cluster.
    Regional,
    /// With the reason.
    Unknown(String),
}

pub struct Group {
    pub address: String,
    pub kind: Kind,
    /// `None` if the provider takes it from the environment.
    pub region: Option<String>,
    /// The types that the file shows. [`Group::launched`] also covers the defaults.
    pub types: Vec<String>,
    /// What AWS launches if nothing names a type.
    pub(crate) default_type: Option<&'static str>,
    /// The launch template or launch configuration that gives the type, if the group has no types of its own.
    pub(crate) type_source: Option<String>,
    /// The min and max sizes, if it is a kops control plane group.
    pub(crate) control_plane: Option<(u32, u32)>,
    pub placement: Placement,
    pub zones: Vec<String>,
    pub zone_ids: Vec<String>,
    pub subnets: Vec<String>,
    pub interfaces: Vec<String>,
    pub template_data: LaunchTemplateData,
    /// A template version that is not in the file. It is read from AWS and replaces `template_data`.
    pub template: Option<LaunchTemplateRef>,
    pub tags: Tags,
    /// Of all the fields above.
    pub(crate) marks: Marks,
}

impl Group {
    pub(crate) fn new(address: &str, kind: Kind) -> Self {
        Self {
            address: address.to_owned(),
            kind,
            region: None,
            types: Vec::new(),
            default_type: None,
            type_source: None,
            control_plane: None,
            placement: Placement::Listed,
            zones: Vec::new(),
            zone_ids: Vec::new(),
            subnets: Vec::new(),
            interfaces: Vec::new(),
            template_data: LaunchTemplateData::default(),
            template: None,
            tags: Tags::default(),
            marks: Marks::default(),
        }
    }

    /// Runs a step that adds zones. If it fails, the types can still be checked against the whole region.
    pub(crate) fn place(&mut self, add: impl FnOnce(&mut Self) -> Result<(), String>) {
        let guess = self.marks.guess.clone();
        if let Err(why) = add(self) {
            [&mut self.zones, &mut self.zone_ids, &mut self.subnets].into_iter().for_each(Vec::clear);
            (self.placement, self.marks.guess) = (Placement::Unknown(why), guess);
        }
    }

    /// Says why the zones are unknown, if that matters.
    pub fn unknown_zones(&self) -> Option<Outcome> {
        match &self.placement {
            Placement::Regional => Some(zones_unknown(&self.address, "the file names no zones or subnets for it")),
            Placement::Unknown(why) => Some(zones_unknown(&self.address, why)),
            _ => None,
        }
    }

    pub fn is_sensitive(&self) -> bool {
        self.marks.sensitive
    }

    /// For a group whose subnets or template are a guess: a sentence for the message, and the first line of the fix.
    pub fn guess(&self) -> Option<(String, &'static str)> {
        self.marks
            .guess
            .as_ref()
            .map(|_| (guess_note("The list of subnets or the launch template", &self.marks), CONFIRM_GUESS))
    }

    /// The types that the group launches with this template.
    pub fn launched(&self, template: &LaunchTemplateData) -> Vec<TypeName> {
        match &self.types[..] {
            [] => Vec::from_iter(template.instance_type.clone().or(self.default_type.map(TypeName::from))),
            named => named.iter().map(|name| name.as_str().into()).collect(),
        }
    }

    /// The edit that gives the group these types.
    pub fn edit(&self, types: &[TypeName]) -> String {
        let source = self.type_source.as_deref().map(text::escape_line);
        match (&self.kind, Tool::of(&self.tags), source, types) {
            (Kind::Kops { name, cluster, mixed }, ..) => {
                fix::kops(name, cluster.as_deref(), types, *mixed, self.control_plane)
            }
            // kops generated this Terraform code, and would overwrite an edit.
            (_, Tool::Kops { cluster, instance_group }, source, _) => {
                fix::kops(instance_group, cluster, types, source.is_none(), self.control_plane)
            }
            (Kind::Eksctl { name, managed }, ..) => eksctl_edit(name, *managed, types),
            (_, _, Some(source), [only]) => {
                format!("In {source}, or in a copy if other groups use it:\n  {}", fix::instance_type(only))
            }
            (Kind::NodeGroup, _, source, _) => format!(
                "{}Set this. If the node group exists, Terraform replaces it:\n  {}",
                source.map(|source| format!("Remove instance_type from {source}. ")).unwrap_or_default(),
                fix::instance_types(types)
            ),
            (Kind::Asg { has_mixed_policy: true }, ..) => {
                format!("Use these override blocks in its mixed_instances_policy:\n{}", fix::override_blocks(types))
            }
            (Kind::Asg { .. }, ..) => format!(
                "Give the group a mixed_instances_policy with these override blocks. The policy replaces the \
                 launch_template block, and needs a launch template:\n{}",
                fix::override_blocks(types)
            ),
            (Kind::Instance, ..) => {
                let setting: String = types.iter().take(1).map(fix::instance_type).collect();
                format!("Set this, or choose another zone if the instance does not exist yet:\n  {setting}")
            }
        }
    }

    /// Advice besides the edit. `removable` are the zones that offer none of the types, if other zones offer one.
    pub fn other_advice(&self, removable: &[Zone]) -> Option<String> {
        match self.control_plane {
            // A control plane node cannot change its zone, because its etcd volumes are there.
            Some((min, max)) => fix::control_plane_size(min, max),
            None => (!removable.is_empty()).then(|| fix::remove_zones(removable)),
        }
    }
}

fn eksctl_edit(name: &str, managed: bool, types: &[TypeName]) -> String {
    let list = types.iter().map(|name| text::json_quote(name.as_str())).collect::<Vec<_>>().join(", ");
    let setting = match types {
        [_] => format!("instanceType: {list}"),
        _ if managed => format!("instanceTypes: [{list}]"),
        _ => format!("instancesDistribution:\n    instanceTypes: [{list}]"),
    };
    format!(
        "Replace the types of the node group {}. If it exists, also rename it, because eksctl cannot change the \
         types of a node group:\n  {setting}",
        text::json_quote(name)
    )
}

/// Says why a group's types could not be checked against its zones.
pub fn zones_unknown(address: &str, why: &str) -> Outcome {
    unknown_outcome(Job::Launches, address, "whether its zones offer its instance types", why)
}

/// `us-west-2` for `us-west-2a` and for `us-west-2-lax-1a`.
pub fn region_of(zone: &str) -> Option<String> {
    let number = zone.match_indices('-').map(|(at, _)| at + 1).find(|at| zone[*at..].starts_with(char::is_numeric))?;
    let end = zone[number..].find(|c: char| !c.is_ascii_digit()).map_or(zone.len(), |length| number + length);
    Some(zone[..end].to_owned())
}
