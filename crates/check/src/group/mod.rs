//! The groups and instances in a file, with the instance types that each launches and its zones.

mod instance;
mod model;
mod planned;
mod subnets;
mod template;

pub use model::{Group, Kind, Placement, region_of, zones_unknown};
pub use planned::collect;
pub use template::planned_template;
