//! Deletes orphaned volumes. The decisions are in `remediator_core::volumes::orphans`.
//!
//! [`tracking`] reconciles every volume that an event or a sweep has read. A volume that needs CloudTrail or the limits
//! is deferred to [`batch`], which reads those for many volumes. Only that leads to [`cleanup`]. An hour after a
//! deletion, a sweep passes the volume to [`check`].
//!
//! Autoscalers share EC2's rate limits, so a termination makes no EC2 call: a stored index names the instance's volumes,
//! and the next sweep starts their grace periods. CloudTrail takes at most one lookup for each volume and terminated
//! instance before the snapshot, the deletion and the check, whatever the account's traffic.

mod audit;
pub(super) mod batch;
pub(super) mod check;
mod cleanup;
mod limits;
mod lock;
mod lookups;
pub(super) mod observe;
pub(super) mod tracking;
