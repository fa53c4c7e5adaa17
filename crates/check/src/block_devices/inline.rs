//! A live volume of an `ebs_block_device` block.

use crate::tfplan::{Attribute, PlannedTags, Resource};
use crate::wording::shown;
use remediator_core::volumes::device::Device;
use remediator_core::{command, text};

pub struct InlineVolume<'p> {
    pub instance: &'p Resource,
    /// The instance's tags after the apply.
    pub tags: &'p PlannedTags<'p>,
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

    /// An `aws ec2 modify-volume` command with these quoted options.
    pub fn modify_command(&self, options: &str) -> Option<String> {
        let id = Some(self.live.get("volume_id")).filter(|id| !id.is_sensitive())?.text()?;
        Some(command::aws(self.region?, format!("ec2 modify-volume --volume-id {} {options}", text::shell_quote(id))))
    }
}
