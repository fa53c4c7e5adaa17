//! Why an Auto Scaling group cannot launch, and which instance type would let it.
//!
//! [`diagnose`] needs little, so it runs for every group. Only a group that needs another type goes on
//! to [`prescribe`], which needs the region's whole catalogue.

mod attempt;
mod catalog;
mod choose;
mod diagnose;
mod draft;
pub mod edit;
mod fit;
mod group;
mod prescribe;
pub mod reason;
mod record;

pub use attempt::{Attempt, Ending, Hint};
pub use catalog::{Accelerator, Catalog, Feature, Image, InstanceType, Offerings, TypeName, Zone};
pub use choose::{Choice, Gap, NearMiss, choose};
pub use diagnose::{Diagnosis, Facts, Need, Trouble, diagnose};
pub use fit::{Misfit, Wants};
pub use group::{
    Blueprint, Consent, Distribution, Group, Member, NodeGroup, Override, Owner, Policy, Source, Suspension, Taint,
    Template, allowed_types,
};
pub use prescribe::{Prescription, Slot, Supplies, prescribe};
pub use record::{Applied, Pending, REPAIR_ACTION, Repair, Swap, UNDO_ACTION, UNDO_HOLD};

pub use crate::text::list;
