//! The volumes of `aws_volume_attachment` resources, which the provider also lists under `ebs_block_device`.

use std::collections::HashSet;

use crate::tfplan::{Attribute, TerraformPlan};

pub struct Attached<'p>(HashSet<&'p str>);

impl<'p> Attached<'p> {
    pub fn find(plan: &'p TerraformPlan) -> Self {
        let attachments = plan.all().iter().chain(plan.destroyed()).filter(|it| it.kind == "aws_volume_attachment");
        let sides = attachments.flat_map(|each| [each.before(), each.after()]);
        Self(sides.filter_map(|side| side.get("volume_id").text()).collect())
    }

    pub fn contains(&self, device: Attribute) -> bool {
        device.get("volume_id").text().is_some_and(|id| self.0.contains(id))
    }
}
