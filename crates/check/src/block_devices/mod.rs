//! Edits to `ebs_block_device` blocks, which Terraform either ignores or applies by replacing the instance.
//!
//! Only the configuration shows an ignored edit, because the planned value is the live one.

mod attached;
mod configured;
mod inline;
mod performance;
mod replacement;
mod settings;
mod size;
mod tag_resources;
mod tags;
mod unmatched;

pub use attached::Attached;
pub use configured::check;
pub use tag_resources::TagResources;
