//! The engine's reads and writes, on the AWS SDK.

mod batch;
mod call;
mod capacity;
mod classify;
mod client;
mod clock;
mod convert;
mod deployment;
mod http;
mod kubernetes;
mod launches;
mod organization;
mod platform;
mod prices;
mod queue;
mod rate;
mod regions;
mod scan;
mod table;
mod table_item;
mod table_writes;
mod verify;
mod volume_names;
mod volumes;

pub use client::{Aws, ConnectOptions, Identity};
pub use http::ConnectError;
pub use organization::RoleSession;
pub use verify::{NewVolume, TestResources};
