//! Observe, plan and apply for each job, shared by the functions and the CLI.
//!
//! AWS is reached only through [`Platform`] and each job's own trait, so the same code runs on the SDK
//! and in simulations. An invocation runs on one thread, and no future here needs to be `Send`.
#![allow(async_fn_in_trait)]

pub mod capacity;

mod fault;
mod invoke;
pub mod launches;
mod notices;
mod pass;
mod platform;
mod report;
mod run;
mod store;
mod trail;
pub mod volumes;

pub use fault::{AwsError, ErrorKind, Fault};
pub use invoke::{Invocation, invoke};
pub use pass::CONCURRENCY;
pub use platform::{Expect, Item, Key, Page, Platform};
pub use remediator_core::notice::Delivery;
pub use run::{Gate, Role, Run};
pub use store::{Found, Listing, Store, Stored};
