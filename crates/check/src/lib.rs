//! Finds the faults that a Terraform plan, a kops file or an eksctl file will cause, before it is applied.
//!
//! No outcome contains a value that the plan marks sensitive, or a value that is computed from one.

mod block_devices;
mod changes;
mod desired_size;
mod eval;
mod findings;
mod group;
mod group_sizes;
mod ignore;
mod level;
mod manifest;
mod node_group;
mod options;
mod orphan_risk;
mod replaced_group;
mod scheduled_actions;
mod source;
mod tag_lint;
mod template_volumes;
mod terraform;
mod tfplan;
mod wording;

pub use changes::{Baseline, unchanged_resources};
pub use findings::{Findings, Place};
pub use group::{Group, Kind, Placement, zones_unknown};
pub use ignore::Ignore;
pub use level::Level;
pub use manifest::{ManifestError, manifest, unchanged_groups};
pub use node_group::Rejection;
pub use options::Options;
pub use remediator_core::check::reason;
pub use source::{Location, ModuleSource, Source, SourceError, SourceFile, VariableFile};
pub use terraform::{CheckError, terraform};
pub use tfplan::{PlanError, TerraformPlan};
pub use wording::redacted;
