//! For `#[serde(with = "dollars")]`: a cost is computed in cents, and is dollars in JSON.

use serde::{Serialize, Serializer};

use crate::prices::to_dollars;

pub fn serialize<S: Serializer>(cents: &Option<u64>, serializer: S) -> Result<S::Ok, S::Error> {
    cents.map(to_dollars).serialize(serializer)
}
