//! Observe, plan and apply for each job, shared by the functions and the CLI.
//!
//! AWS is reached only through [`Platform`] and each job's own trait, so the same code runs on the SDK
//! and in simulations. An invocation runs on one thread, and no future here needs to be `Send`.
#![allow(async_fn_in_trait)]

pub mod capacity;
pub mod jobs;
pub mod kubernetes;
pub mod launches;
pub mod organization;
mod runtime;
pub mod volumes;

pub use remediator_core::call::{CallResult, Stale};
pub use remediator_core::gate::Gate;
pub use remediator_core::notice::NoticeStatus;
pub use runtime::batch::CONCURRENCY;
pub use runtime::context::{Caller, Context};
pub use runtime::error::{AwsError, Error, ErrorKind};
pub use runtime::execute::{Action, Execution, Permit, execute};
pub use runtime::gate::PAUSE_DELAY;
pub use runtime::history::History;
pub use runtime::invoke::{InvocationResult, invoke, invoke_without_notices};
pub use runtime::platform::{Condition, Item, Key, LookupAttribute, Page, Platform};
pub use runtime::reconcile::{Planned, Reconciler, Target, reconcile, reconcile_all};
pub use runtime::resource::Resource;
pub use runtime::store::{GetResult, RecordMap, Store, Versioned};
