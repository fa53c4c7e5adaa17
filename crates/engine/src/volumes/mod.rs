//! The `volumes` job: reconcilers that share the reads of an event or of a sweep.
//!
//! [`events`] and [`sweep`] read the volumes. They pass them to [`orphans`], and through [`attached`] to [`resize`], [`filesystem`] and
//! [`delete_on_termination`]. A sweep also runs [`retention`] on the snapshots.

mod api;
mod attached;
mod command_api;
mod commands;
mod delete_on_termination;
mod events;
mod filesystem;
mod modify_api;
mod observe;
mod orphans;
mod recycle_bin_api;
mod resize;
mod restore;
mod retention;
mod sweep;
mod tagging;
mod undo;
mod untagged;

use remediator_core::event::Input;
use remediator_core::volumes::event::EventTargets;

pub use self::api::VolumesApi;
pub use self::command_api::CommandApi;
pub use self::commands::{ScannedVolumes, Unattached, diagnose, explain, scan};
pub use self::modify_api::ModifyApi;
use self::orphans::tracking::Orphans;
pub use self::recycle_bin_api::RecycleBinApi;
pub use self::tagging::{TagApi, TagPlan};
pub use self::undo::{change_from_recycle_bin, change_from_snapshot, record_restore, undo};
use crate::{Context, Error};

pub async fn handle(ctx: &Context<'_, impl ModifyApi>, input: Input) -> Result<(), Error> {
    match input {
        Input::Sweep => sweep::sweep(ctx, &Orphans::default(), |_, _| {}).await,
        Input::Action { name, .. } => Err(ctx.unknown_action(&name)),
        Input::Event(event) => match EventTargets::of(&event)? {
            Some(targets) => {
                ctx.outbox.borrow_mut().is_tag_event |= event.source == "aws.tag";
                events::handle_event(ctx, targets).await
            }
            None => {
                ctx.unhandled(&event);
                Ok(())
            }
        },
    }
}
