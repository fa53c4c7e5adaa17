//! Deletes orphaned volumes. The decisions are in `remediator_core::volumes::orphans`.
//!
//! [`reconciler`] plans every volume that an event or a sweep has read. A volume that needs CloudTrail or the limits
//! is deferred to [`batch`], which reads those for many volumes and plans them again. Only that leads to
//! [`create_snapshot`] and [`delete_volume`].

mod attempt;
mod audit;
pub(super) mod batch;
pub(super) mod check;
mod create_snapshot;
mod delete_volume;
mod limits;
mod lock;
mod lookups;
pub(super) mod observe;
pub(super) mod reconciler;
mod recycle_tag;
