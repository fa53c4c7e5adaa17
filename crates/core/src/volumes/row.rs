//! Converts between a volume and its row in a notice.

use crate::kubernetes::tags::display_name;
use crate::notice::volume_row::{BilledSpec, VolumeEvent, VolumeRow};
use crate::tags::Tags;
use crate::text;
use crate::volumes::owner::{ManagedBy, tagged_owner};
use crate::volumes::spec::{Gib, VolumeSpec};

/// A name can be a cluster, a namespace and a claim, and claims often differ only at their end.
const MAX_NAME_BYTES: usize = 120;
const MAX_OWNER_BYTES: usize = 48;

impl VolumeRow {
    pub fn new(event: VolumeEvent, spec: &VolumeSpec, tags: &Tags) -> Self {
        let short = |text: String, max| text::truncate(&text::escape_line(&text), max).into_owned();
        let owner = tagged_owner(tags).or_else(|| Some(ManagedBy::from_tags(tags)?.name));
        let spec = BilledSpec {
            volume_type: spec.volume_type.clone(),
            size: spec.size.0,
            iops: spec.iops,
            throughput: spec.throughput,
        };
        let name = display_name(tags).map(|name| short(name, MAX_NAME_BYTES));
        let owner = owner.map(|owner| short(owner, MAX_OWNER_BYTES));
        Self { event, name, owner, spec: Some(spec), note: None, monthly_cents: None }
    }
}

impl From<BilledSpec> for VolumeSpec {
    fn from(BilledSpec { volume_type, size, iops, throughput }: BilledSpec) -> Self {
        Self { volume_type, size: Gib(size), iops, throughput, ..Self::default() }
    }
}
