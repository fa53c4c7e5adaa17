//! One thing that saves or costs money.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::change::{Change, ChangeState};
use crate::prices::PriceList;
use crate::tags::{Tags, normal};
use crate::volumes::model::Volume;

/// Dollars an hour, by region and instance type.
pub type HourlyPrices = BTreeMap<(String, String), f64>;

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    pub(super) tags: Tags,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Deletion {
        at: Timestamp,
        /// `None` if the volume was restored.
        saves_until: Option<Timestamp>,
        /// Recycle Bin bills the volume's full price until this time.
        recycled_until: Timestamp,
        gib: u64,
        monthly_cents: Option<u64>,
    },
    Snapshot {
        from: Timestamp,
        until: Timestamp,
        gib: u64,
        /// For the volume's full size.
        monthly_usd: Option<f64>,
    },
    Sleep {
        nodes: Vec<Nodes>,
        from: Timestamp,
        /// `None` if something else started or deleted the group, at a time that is not recorded.
        until: Option<Timestamp>,
    },
    /// What enforce mode would do.
    PlannedDeletion {
        monthly_cents: Option<u64>,
    },
    PlannedSleeps {
        nodes: Nodes,
        hours_per_week: f64,
    },
}

/// Instances of one type.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Nodes {
    pub count: u32,
    /// The region and the instance type, if the type is known.
    pub product: Option<(String, String)>,
}

impl Nodes {
    pub fn hourly_price(&self, prices: &HourlyPrices) -> Option<f64> {
        prices.get(self.product.as_ref()?).copied()
    }
}

impl Item {
    pub fn planned_deletion(volume: &Volume, prices: &PriceList) -> Self {
        let kind = Kind::PlannedDeletion { monthly_cents: prices.monthly_cents(&volume.spec) };
        Self { tags: volume.tags.clone(), kind }
    }

    /// The value under this key, or else under the key in another letter case.
    pub fn tag(&self, key: &str) -> Option<&str> {
        let other_case = || self.tags.iter().find(|(other, _)| normal(other) == normal(key)).map(|(_, value)| value);
        self.tags.exact(key).or_else(other_case).filter(|value| !value.is_empty())
    }

    /// The keys of the [`HourlyPrices`] that the item needs.
    pub fn products(&self) -> impl Iterator<Item = &(String, String)> {
        let nodes = match &self.kind {
            Kind::Sleep { nodes, .. } => &nodes[..],
            Kind::PlannedSleeps { nodes, .. } => std::slice::from_ref(nodes),
            _ => &[],
        };
        nodes.iter().filter_map(|nodes| nodes.product.as_ref())
    }

    pub(super) fn start(&self) -> Option<Timestamp> {
        match self.kind {
            Kind::Deletion { at: from, .. } | Kind::Snapshot { from, .. } | Kind::Sleep { from, .. } => Some(from),
            Kind::PlannedDeletion { .. } | Kind::PlannedSleeps { .. } => None,
        }
    }
}

/// An entry whose result is not confirmed does not count.
pub(super) fn was_made(change: &Change) -> bool {
    matches!(change.state, ChangeState::Done | ChangeState::Undone)
}
