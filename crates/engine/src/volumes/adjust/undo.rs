//! Takes back a `DeleteOnTermination`, and says why the other changes cannot be.

use remediator_core::change::{Change, ChangeState};
use remediator_core::ids::VolumeId;
use remediator_core::scope::short_name;
use remediator_core::volumes::resize::GROW_VOLUME;
use remediator_core::volumes::with_instance::{Mark, SET_FLAG, Seat, UNSET_FLAG};

use super::ModifyApi;
use super::with_instance::unset;
use crate::store::part;
use crate::volumes::say;
use crate::{Fault, Run};

/// False if the change is of another kind.
pub(in crate::volumes) async fn undo(run: &Run<'_, impl ModifyApi>, change: &Change) -> Result<bool, Fault> {
    let id = VolumeId::from(short_name(&change.resource));
    match change.action.as_str() {
        GROW_VOLUME if change.state == ChangeState::Failed => run.report(say(run, &id).growth_not_made()),
        GROW_VOLUME => run.report(say(run, &id).growth_has_no_undo(&part(change, &change.after)?)),
        UNSET_FLAG => run.report(say(run, &id).unset_has_no_undo()),
        SET_FLAG => take_back(run, &id, change, &part(change, &change.before)?).await?,
        _ => return Ok(false),
    }
    Ok(true)
}

async fn take_back(run: &Run<'_, impl ModifyApi>, id: &VolumeId, change: &Change, seat: &Seat) -> Result<(), Fault> {
    let stored = run.store.get::<Mark>(id.as_str()).await?;
    let stands = run.aws.volume(id).await?.is_some_and(|volume| seat.on(&volume).is_some());
    let is_open = matches!(change.state, ChangeState::Started | ChangeState::Done);
    match stored.filter(|stored| is_open && stands && stored.value.seat == *seat && stored.value.is_ours()) {
        Some(stored) if stored.value.is_claimed(run.now()) => run.report(say(run, id).claimed()),
        Some(stored) => unset(run, id, &stored, &format!("a person ran `remediator undo {}`", change.id), true).await?,
        None => run.report(say(run, id).nothing_to_unset(seat)),
    }
    Ok(())
}
