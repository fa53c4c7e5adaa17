//! The `capacity` job: repairs rejected node group updates, applies `scale` actions, and sleeps and wakes groups.

pub mod kubernetes;
pub mod pools;

mod api;
mod cluster;
mod commands;
mod events;
mod observe;
mod operation;
mod ready;
mod reconciler;
mod sweep;
mod wakes_only;

use remediator_core::capacity::ScaleRequest;
use remediator_core::event::Input;
use remediator_core::organization::member::Membership;

pub use self::api::CapacityApi;
pub use self::commands::{SleepingGroup, asleep, explain, explain_cluster, scan, undo, waiting};
pub use self::observe::{TargetMatch, find_target};
pub use self::operation::{Scale, repair, run_command, scale};
use crate::{Context, Error};

pub async fn handle(ctx: &Context<'_, impl CapacityApi>, input: Input) -> Result<(), Error> {
    let request = match input {
        Input::Sweep if let Some(hub) = ctx.hub.as_ref().filter(|hub| hub.membership != Membership::Served) => {
            return wakes_only::sweep(ctx, hub.membership).await;
        }
        Input::Sweep => return sweep::sweep(ctx, None).await,
        Input::Action { name, body } if name == "scale" => Some(ScaleRequest::from_action(&body, ctx.now())?),
        Input::Action { name, .. } => return Err(ctx.unknown_action(&name)),
        Input::Event(event) => events::rejection(ctx, &event)?,
    };
    if let Some((id, request)) = request {
        events::handle_request(ctx, &id, &request).await;
    }
    Ok(())
}
