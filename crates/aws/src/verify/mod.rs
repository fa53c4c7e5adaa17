//! The calls with which `verify` creates and removes its test resources. Each is safe to repeat.

mod delivery;
mod groups;
mod instances;
mod resources;
mod volumes;

pub use resources::TestResources;
pub use volumes::NewVolume;
