//! kops and eksctl files.

mod documents;
mod eksctl;
mod kops;
mod yaml;

pub use documents::{ManifestError, manifest, unchanged_groups};
