//! The real `capacity` engine against EKS and Auto Scaling in memory.

#[path = "../support/mod.rs"]
mod support;

mod advice;
mod aws;
mod blocked;
mod cluster;
mod commands;
mod effects;
mod fixture;
mod holds;
mod kube;
mod kube_api;
mod matrix;
mod newest_wins;
mod pools;
mod refusals;
mod repairs;
mod scheduled_actions;
mod schedules;
mod simulation;
mod sweeps;
mod year;
