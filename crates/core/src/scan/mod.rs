//! What `scan` reports besides the jobs' plans. No function uses it, and nothing is changed because of it.

pub mod dollars;
pub mod gp2;
pub mod instances;
pub mod launch_sources;
pub mod placement;
pub mod snapshots;
#[cfg(test)]
mod tests;
pub mod usage;
