//! What every job runs on: the driver, the executor, the table and the notices.

pub(crate) mod batch;
pub(crate) mod call_cache;
pub(crate) mod cloudtrail;
pub(crate) mod context;
pub(crate) mod digest;
pub(crate) mod error;
pub(crate) mod execute;
pub(crate) mod gate;
pub(crate) mod history;
pub(crate) mod invoke;
pub(crate) mod notices;
mod optional;
pub(crate) mod outbox;
pub(crate) mod platform;
mod publish;
pub(crate) mod quota;
pub(crate) mod reconcile;
pub(crate) mod report;
pub(crate) mod resource;
pub(crate) mod store;
