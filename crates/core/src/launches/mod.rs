//! Why an Auto Scaling group cannot launch, and which instance type would let it launch.
//!
//! [`plan`] is the planner for events and sweeps, and [`plan_undo`] is the planner for `remediator undo`. A diagnosis
//! needs few reads, so every group gets one. Only a group that needs a substitute needs the region's type catalog.

mod diagnose;
mod edit;
mod event;
pub mod fix;
mod in_flight;
mod input;
mod model;
mod nodegroup;
mod plan;
mod policy;
mod preconditions;
mod progress;
pub mod reason;
mod rejection;
mod repair;
mod report;
mod restore;
mod select;
mod state;
mod write;

pub use event::{LaunchFailure, is_asg_name};
pub use input::{LaunchSpec, Lookup, Observation, SubstitutionInput};
pub use model::activity::{ActivityStatus, ScalingActivity};
pub use model::asg::{AsgInstance, LaunchGroup, Suspension};
pub use model::catalog::{Accelerator, Catalog, Feature, Image, InstanceType, Offerings, TypeName, Zone};
pub use model::source::{
    Distribution, LaunchSource, LaunchTemplateData, LaunchTemplateRef, MixedInstancesPolicy, Override,
};
pub use nodegroup::{NodegroupSettings, Taint};
pub use plan::plan;
pub use policy::{OptIn, allowed_types, tag_errors};
pub use rejection::Rejection;
pub use report::{skip_outcome, untagged_outcome};
pub use restore::{UndoRequest, plan_undo};
pub use select::compatibility::{Incompatibility, Requirements};
pub use select::rank::{MissingOffering, RejectedCandidate, Selection, select};
pub use state::LaunchState;
pub use write::{LaunchWrite, ResumeGroup, ResumeProcesses, SetInstanceTypes};
