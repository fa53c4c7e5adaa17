//! One modification of a volume: its size, and its type, IOPS and throughput.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{ChangeId, InstanceId};
use crate::prices::PriceList;
use crate::volumes::device::Device;
use crate::volumes::model::Gib;
use crate::volumes::performance::{Performance, PerformanceTags};
use crate::volumes::protection::AttachedVolume;

/// The `action` of the history entry of a modification that adds GiB, of one that does not, and of an undo.
pub const GROW_VOLUME: &str = "grow-volume";
pub const MODIFY_VOLUME: &str = "modify-volume";
pub const UNDO_MODIFY_VOLUME: &str = "undo-modify-volume";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResizeSpec {
    pub instance: InstanceId,
    /// The name that EC2 reports.
    pub device: String,
    pub windows: bool,
    pub from: Gib,
    pub to: Gib,
    /// `None` if only the size changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub performance: Option<PerformanceChange>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerformanceChange {
    pub from: Performance,
    pub to: Performance,
    /// The tags that count as applied afterwards.
    pub tags: PerformanceTags,
    pub price: Option<PriceChange>,
    pub undoes: Option<Undoes>,
}

/// In cents a month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PriceChange {
    pub before: u64,
    pub after: u64,
    /// What the new settings add at the new size. The size has its own limit.
    pub added: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Undoes {
    pub change: ChangeId,
    /// False if that change also added GiB, which stay.
    pub is_whole: bool,
}

impl PerformanceChange {
    pub fn new(from: Performance, to: Performance, tags: PerformanceTags) -> Self {
        Self { from, to, tags, price: None, undoes: None }
    }
}

impl ResizeSpec {
    pub fn added_gib(&self) -> u32 {
        self.to.0.saturating_sub(self.from.0)
    }

    pub fn grows(&self) -> bool {
        self.to > self.from
    }

    pub fn tag_key(&self) -> String {
        Device::new(&self.device).size_key()
    }

    pub fn new_performance(&self) -> Option<&Performance> {
        self.performance.as_ref().map(|change| &change.to)
    }

    pub fn price(&self) -> Option<PriceChange> {
        self.performance.as_ref()?.price
    }

    pub fn undoes(&self) -> Option<&Undoes> {
        self.performance.as_ref()?.undoes.as_ref()
    }

    /// `16 GiB`, or `16 GiB gp2`. It also identifies a request, and its notices.
    pub fn target(&self) -> String {
        self.new_performance().map_or_else(|| self.to.to_string(), |to| format!("{} {to}", self.to))
    }

    /// The price stays `None` if the list lacks one of the types.
    #[must_use]
    pub fn priced(mut self, prices: &PriceList) -> Self {
        let (from, to) = (self.from, self.to);
        let cents = |settings: &Performance, size| prices.monthly_cents(&settings.at_size(size));
        let price = |change: &PerformanceChange| {
            let (before, after) = (cents(&change.from, from)?, cents(&change.to, to)?);
            Some(PriceChange { before, after, added: after.saturating_sub(cents(&change.from, to)?) })
        };
        if let Some(change) = &mut self.performance {
            change.price = price(change);
        }
        self
    }

    /// Why EBS would refuse it, as a clause.
    pub(super) fn why_not_allowed(&self, observed: &AttachedVolume) -> Option<String> {
        let volume = &observed.volume.as_ref()?.spec;
        let root = observed.instances.get(&self.instance).and_then(|instance| instance.details.root_device.as_ref());
        let settings = self.new_performance().cloned().unwrap_or_else(|| Performance::of(volume));
        settings.why_not_allowed(volume, self.to, root == Some(&self.device))
    }
}

/// `/dev/sdf of i-1 from 8 GiB to 16 GiB`, with the settings if they change.
impl fmt::Display for ResizeSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} from ", self.device, self.instance)?;
        match &self.performance {
            None => write!(f, "{} to {}", self.from, self.to),
            Some(change) if self.grows() => write!(f, "{} {} to {}", self.from, change.from, self.target()),
            Some(change) => write!(f, "{} to {}", change.from, change.to),
        }
    }
}
