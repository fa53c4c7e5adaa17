//! The `aws_ec2_tag` resources, which can tag the volume of an `ebs_block_device` although the block cannot.

use std::collections::HashMap;

use crate::tfplan::{Attribute, PlannedTags, TerraformPlan};

/// By the id of what they tag.
pub struct TagResources<'p>(HashMap<&'p str, Vec<Attribute<'p>>>);

impl<'p> TagResources<'p> {
    pub fn find(plan: &'p TerraformPlan) -> Self {
        let mut by_id = HashMap::<_, Vec<_>>::new();
        for tag in plan.resources("aws_ec2_tag").map(|tag| tag.after()) {
            tag.get("resource_id").text().into_iter().for_each(|id| by_id.entry(id).or_default().push(tag));
        }
        Self(by_id)
    }

    /// The tags that a device's volume has after the apply.
    pub fn tags_of(&self, instance: Attribute<'p>, device: Attribute<'p>) -> PlannedTags<'p> {
        let added = device.get("volume_id").text().and_then(|id| self.0.get(id)).into_iter().flatten();
        // With `volume_tags` on the instance, the provider shows no tags on its devices.
        added.copied().fold(device.tags().and(instance.get("volume_tags")), PlannedTags::and_pair)
    }
}
