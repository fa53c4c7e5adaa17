//! Working across the accounts of an AWS Organization.

pub mod account;
pub mod fan_out;
pub mod health;
pub mod hub;
pub mod input;
pub mod member;
pub mod messages;
pub mod reason;
pub mod role_tags;
pub mod settings;
