//! A group's three sizes, and how to put any of them in an order that EKS accepts.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Min, desired and max, which cannot be out of order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "PartialSizes")]
pub struct Sizes {
    min: u32,
    desired: u32,
    max: u32,
}

impl Sizes {
    /// `None` if they are out of order.
    pub fn new(min: u32, desired: u32, max: u32) -> Option<Self> {
        (min <= desired && desired <= max).then_some(Self { min, desired, max })
    }

    /// This desired size, with each bound moved just enough to include it.
    pub fn around(min: u32, desired: u32, max: u32) -> Self {
        Self { min: min.min(desired), desired, max: max.max(desired) }
    }

    pub fn min(self) -> u32 {
        self.min
    }

    pub fn desired(self) -> u32 {
        self.desired
    }

    pub fn max(self) -> u32 {
        self.max
    }

    /// The same sizes, with the max raised to `smallest` if it is lower.
    #[must_use]
    pub fn with_max_at_least(self, smallest: u32) -> Self {
        Self { max: self.max.max(smallest), ..self }
    }

    /// `1/2/3`. Client tokens are computed from this, so it must not change.
    pub fn compact(self) -> String {
        PartialSizes::from(self).compact()
    }

    /// The two sizes that a sleep changes.
    pub(super) fn nodes(self) -> (u32, u32) {
        (self.min, self.desired)
    }

    pub fn bounds(self) -> (u32, u32) {
        (self.min, self.max)
    }
}

impl fmt::Display for Sizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        PartialSizes::from(*self).fmt(f)
    }
}

impl TryFrom<PartialSizes> for Sizes {
    type Error = &'static str;

    fn try_from(request: PartialSizes) -> Result<Self, Self::Error> {
        let whole = || Self::new(request.min?, request.desired?, request.max?);
        whole().ok_or("expected min, desired and max, in that order of size")
    }
}

/// Any of the three sizes, as a caller requested them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartialSizes {
    pub min: Option<u32>,
    pub desired: Option<u32>,
    pub max: Option<u32>,
}

impl PartialSizes {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// `1/-/3`, with a dash for a size that is left out. Stored ids are computed from this, so it must not change.
    pub fn compact(self) -> String {
        [self.min, self.desired, self.max].map(|size| size.map_or("-".into(), |n| n.to_string())).join("/")
    }

    /// Whether EKS accepts these sizes unchanged. Those left out come from the live group.
    pub(super) fn is_accepted(self, live: Sizes) -> bool {
        let max = self.max.unwrap_or(live.max);
        max > 0 && Sizes::new(self.min.unwrap_or(live.min), self.desired.unwrap_or(live.desired), max).is_some()
    }
}

impl From<Sizes> for PartialSizes {
    fn from(Sizes { min, desired, max }: Sizes) -> Self {
        Self { min: Some(min), desired: Some(desired), max: Some(max) }
    }
}

/// `min 1, desired 2, max 3`, without the sizes that are left out.
impl fmt::Display for PartialSizes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes = [("min", self.min), ("desired", self.desired), ("max", self.max)];
        let labelled = sizes.into_iter().filter_map(|(label, size)| Some(format!("{label} {}", size?)));
        f.write_str(&labelled.collect::<Vec<_>>().join(", "))
    }
}

/// Why no order satisfies a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OrderError {
    #[error("EKS does not accept a max of 0")]
    MaxZero,
    #[error("min {min} is above max {max}")]
    MinAboveMax { min: u32, max: u32 },
    #[error("desired {desired} is below min {min}")]
    DesiredBelowMin { desired: u32, min: u32 },
    #[error("desired {desired} is above max {max}")]
    DesiredAboveMax { desired: u32, max: u32 },
}

/// The sizes to send in one call: those requested exactly, and the live ones moved just enough to fit them.
///
/// Where a new min starts a group from zero, it starts with `start` nodes, as far as the bounds allow.
pub fn order(live: Sizes, request: PartialSizes, start: Option<u32>) -> Result<Sizes, OrderError> {
    let (low, high) = (request.min.unwrap_or(0), request.max.unwrap_or(u32::MAX));
    let desired = match request.desired {
        _ if high == 0 => return Err(OrderError::MaxZero),
        _ if low > high => return Err(OrderError::MinAboveMax { min: low, max: high }),
        Some(desired) if desired < low => return Err(OrderError::DesiredBelowMin { desired, min: low }),
        Some(desired) if desired > high => return Err(OrderError::DesiredAboveMax { desired, max: high }),
        Some(desired) => desired,
        None if live.desired == 0 && low > 0 => {
            let room = request.max.or((live.max > 0).then_some(live.max)).unwrap_or(u32::MAX);
            start.unwrap_or(0).min(room).max(low)
        }
        None => live.desired.clamp(low, high),
    };
    Ok(Sizes::around(request.min.unwrap_or(live.min), desired, request.max.unwrap_or(live.max).max(1)))
}
