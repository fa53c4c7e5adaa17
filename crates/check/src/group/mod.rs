//! The groups and instances in a file, with the instance types that each launches and its zones.

mod model;
mod planned;
mod subnets;
mod template;

pub use model::{Group, Kind, region_of, zones_unknown};
pub use planned::collect;
