//! The real `volumes` engine, against EC2 in memory.

#[path = "../support/mod.rs"]
mod support;

mod actions;
mod attached;
mod audit;
mod backlog;
mod blocked;
mod digests;
mod ec2;
mod eligibility;
mod events;
mod fixture;
mod kubernetes;
mod ledger;
mod lifecycle;
mod modify;
mod oracle;
mod organization;
mod recycle_bin;
mod refusals;
mod reports;
mod scale;
mod schedule;
mod simulation;
mod stale_reads;
mod tagging;
mod views;
