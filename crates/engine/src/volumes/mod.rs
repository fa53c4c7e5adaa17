//! The `volumes` job.
//!
//! Events and sweeps both read ([`events`], [`sweep`]) and then bring each volume's record up to date
//! ([`settle`]). Only [`advance`], which asks CloudTrail first, leads to a snapshot or a deletion. What they
//! have read also goes to [`adjust`], which grows volumes and sets `DeleteOnTermination`.

mod adjust;
mod advance;
mod api;
mod budget;
mod delete;
mod events;
mod expire;
mod history;
mod preview;
mod settle;
mod snapshot;
mod sweep;
mod tell;
mod undo;

use remediator_core::event::Input;
use remediator_core::ids::VolumeId;
use remediator_core::volumes::event::Lead;
use remediator_core::volumes::say::Say;

pub use self::adjust::ModifyApi;
pub use self::api::VolumesApi;
pub use self::preview::{Unattached, explain, scan};
use self::tell::Voice;
pub use self::undo::{change_from_snapshot, undo};
use crate::{Fault, Run};

pub async fn handle(run: &Run<'_, impl ModifyApi>, input: Input) -> Result<(), Fault> {
    match input {
        Input::Sweep => sweep::sweep(run, Voice::Sweep, |_, _| {}).await,
        Input::Action { name, .. } => Err(run.unknown_action(&name)),
        Input::Event(event) => match Lead::of(&event)? {
            Some(lead) => events::follow(run, &lead).await,
            None => {
                run.unhandled(&event);
                Ok(())
            }
        },
    }
}

fn say<'a, A>(run: &'a Run<'_, A>, id: &'a VolumeId) -> Say<'a> {
    Say { scope: &run.scope, settings: &run.settings, id }
}
