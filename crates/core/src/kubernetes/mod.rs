//! What is read from Kubernetes clusters, and whether one still uses an EBS volume.

pub mod access;
pub mod classify;
pub mod evidence;
pub mod inventory;
pub mod node;
pub mod persistent_volume;
pub mod reason;
pub mod tags;
#[cfg(test)]
mod tests;
