//! The real `capacity` engine against EKS and Auto Scaling in memory.

#[path = "../support/mod.rs"]
mod support;

mod account;
mod by_hand;
mod cloud;
mod native;
mod obstacles;
mod repairs;
mod schedules;
mod sweeps;
mod year;
