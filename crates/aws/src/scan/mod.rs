//! The reads that only `scan` and `explain` make.

mod launch_sources;
mod leftovers;
mod metrics;
