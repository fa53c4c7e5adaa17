//! Deletes orphaned volumes. The decisions are in `remediator_core::volumes::orphans`.
//!
//! [`tracking`] reconciles every volume that an event or a sweep has read. A volume that needs CloudTrail or the limits
//! is deferred to [`batch`], which reads those for many volumes. Only that leads to [`cleanup`]. An hour after a
//! deletion, a sweep passes the volume to [`check`].

mod audit;
pub(super) mod batch;
pub(super) mod check;
mod cleanup;
mod limits;
mod lock;
mod lookups;
pub(super) mod observe;
pub(super) mod tracking;
