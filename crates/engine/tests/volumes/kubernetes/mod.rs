//! Volumes of Kubernetes, with clusters in memory.

mod access;
mod checks;
pub mod cluster;
mod fake;
mod simulation;
