//! Runs a job for every account of an organization.
//!
//! The schedule puts one message for each account and region in a queue, and the hub's bus adds members' events.
//! Lambda passes the messages back in batches. Each member then gets its own role session and its own context.

mod admission;
mod batch;
mod directory;
mod fan_out;
mod invocation;
mod member;
mod respond;

pub(crate) use directory::Directory;
pub(crate) use invocation::HubInvocation;
pub(crate) use respond::respond;
