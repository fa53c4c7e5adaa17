//! Converts between a volume and its row in a notice.

use crate::kubernetes::tags::display_name;
use crate::notice::volume_row::{BilledSpec, VolumeEvent, VolumeRow};
use crate::tags::Tags;
use crate::text;
use crate::volumes::owner::{ManagedBy, tagged_owner};
use crate::volumes::spec::{Gib, VolumeSpec};

/// With this limit, one message holds 2,000 rows.
const MAX_TAG_BYTES: usize = 48;
/// For a cluster, a namespace and a claim. Claims often differ only at their end.
const MAX_CLAIM_BYTES: usize = 120;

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
        let limit = |name: &str| if tags.exact("Name") == Some(name) { MAX_TAG_BYTES } else { MAX_CLAIM_BYTES };
        let name = display_name(tags).map(|name| short(name.clone(), limit(&name)));
        let owner = owner.map(|owner| short(owner, MAX_TAG_BYTES));
        Self { event, name, owner, spec: Some(spec), note: None, monthly_cents: None }
    }
}

impl From<BilledSpec> for VolumeSpec {
    fn from(BilledSpec { volume_type, size, iops, throughput }: BilledSpec) -> Self {
        Self { volume_type, size: Gib(size), iops, throughput, ..Self::default() }
    }
}
