//! A live volume of an `ebs_block_device` block.

use remediator_core::fix::Reader;
use remediator_core::volumes::device::Device;
use remediator_core::volumes::orphans::eligibility::Cleanup;
use remediator_core::{command, text};

use crate::tfplan::{Attribute, PlannedTags, Resource};
use crate::wording::shown;

pub struct InlineVolume<'p> {
    pub instance: &'p Resource,
    /// The instance's tags after the apply.
    pub tags: &'p PlannedTags<'p>,
    /// The volume's tags after the apply.
    pub own_tags: PlannedTags<'p>,
    pub live: Attribute<'p>,
    pub device: Device,
    /// `None` if it is unknown or sensitive.
    pub region: Option<&'p str>,
}

impl InlineVolume<'_> {
    pub fn has_sensitive_name(&self) -> bool {
        self.live.get("device_name").is_sensitive()
    }

    /// The device name as it may be printed.
    pub fn name(&self) -> String {
        shown(self.live.get("device_name").text().unwrap_or_default(), self.has_sensitive_name())
    }

    fn id(&self) -> Option<&str> {
        Some(self.live.get("volume_id")).filter(|id| !id.is_sensitive())?.text()
    }

    /// The tags of a Spot request do not reach its instance.
    pub fn has_instance_tags(&self) -> bool {
        self.instance.kind == "aws_instance"
    }

    pub fn is_tagged_with_instance(&self) -> bool {
        Cleanup::of_volume(&self.own_tags.known) == Ok(Some(Cleanup::WithInstance))
    }

    /// The code that tags the volume, unless the instance's `volume_tags` would remove the tag again.
    pub fn tag_resource(&self, key: &str, value: &str) -> Option<String> {
        let id = self.id().filter(|_| self.instance.after().get("volume_tags").names().next().is_none())?;
        let name = format!("{id}_{key}").replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let [id, key, value] = [id, key, value].map(text::hcl_quote);
        Some(format!(
            "resource \"aws_ec2_tag\" \"{name}\" {{\n  resource_id = {id}\n  key         = {key}\n  value       = {value}\n}}"
        ))
    }

    /// An `aws ec2 modify-volume` command with these quoted options.
    pub fn modify_command(&self, options: &str) -> Option<String> {
        let id = self.id()?;
        let arguments = format!("ec2 modify-volume --volume-id {} {options}", text::shell_quote(id));
        Some(command::aws(self.region?, arguments).render(Reader::Single))
    }
}
