//! A Terraform or OpenTofu plan in JSON, as far as the checks need it.

mod attribute;
mod data;
mod error;
mod format;
pub mod path;
mod plan;
mod read;
mod resource;

pub use attribute::{Attribute, PlannedTags};
pub use error::PlanError;
pub use format::Block;
pub use plan::TerraformPlan;
pub use resource::Resource;
