//! `remediator undo` of a modification: it restores the type, the IOPS and the throughput. The size stays.

use super::compare::with_applied_tags;
use super::follow::{ResizePlan, follow};
use super::modify::{Modify, succeeded};
use super::plan::{Lookup, Observed};
use super::spec::{PerformanceChange, ResizeSpec, Undoes};
use super::state::{ModificationState, Progress, ResizeState};
use crate::change::{Change, ChangeState};
use crate::outcome::Outcome;
use crate::plan::{Env, Next, Plan};
use crate::volumes::messages::messages;
use crate::volumes::performance::Performance;

/// `made` is the change's `after`. The function follows the new modification to its end, as one of its own.
pub fn plan_undo(
    all: &Observed,
    stored: Option<&ResizeState>,
    (change, made): (&Change, &ResizeSpec),
    env: Env<'_>,
) -> Result<ResizePlan, Lookup> {
    let (observed, latest, messages) = (&all.volume, all.latest.as_ref(), messages(&all.volume.id, env));
    let unchanged = |outcome: Outcome| Ok(Plan::new(stored.cloned()).report(outcome));
    let (volume, settings) = match (&observed.volume, &made.performance) {
        _ if change.state == ChangeState::Failed => return unchanged(messages.resize_not_made()),
        (_, None) => return unchanged(messages.resize_has_no_undo(made)),
        (None, _) => return unchanged(messages.undo_not_needed()),
        (Some(volume), Some(settings)) => (&volume.spec, settings),
    };

    let state = with_applied_tags(observed, latest, stored, env);
    if let Some(state) = &state {
        let is_this_undo = state.spec.undoes().is_some_and(|undoes| undoes.change == change.id);
        match state.progress(volume, latest, env.now) {
            Progress::Reached(reached) if is_this_undo && !matches!(reached, ModificationState::Failed(_)) => {
                return Ok(succeeded(Plan::new(stored.cloned()), state).report(messages.undo_started(state)));
            }
            Progress::Reached(ModificationState::Completed | ModificationState::Failed(_)) => {
                // The function has not seen the end yet, and the record must not lose what follows from it.
                if let Some(plan) = follow(observed, latest, state, None, env) {
                    return Ok(plan.then(Next::Replan));
                }
            }
            Progress::NotRunning if is_this_undo || !state.is_unconfirmed(env.now) => {}
            _ => return unchanged(messages.undo_must_wait()),
        }
    }
    if latest.is_some_and(|latest| latest.is_running()) {
        return unchanged(messages.undo_must_wait());
    }

    // A modification can show the new settings before the volume does.
    let current = latest.filter(|latest| latest.is_usable()).and_then(|latest| latest.performance.clone());
    let current = current.unwrap_or_else(|| Performance::of(volume));
    if current == settings.from {
        return unchanged(messages.undo_not_needed());
    }
    let tags = state.as_ref().and_then(|state| state.applied.clone()).unwrap_or_else(|| settings.tags.clone());
    let undoes = Some(Undoes { change: change.id.clone(), is_whole: !made.grows() });
    let reverse = PerformanceChange { undoes, ..PerformanceChange::new(current.clone(), settings.from.clone(), tags) };
    let spec = ResizeSpec { from: volume.size, to: volume.size, performance: Some(reverse), ..made.clone() };
    if current != settings.to {
        return unchanged(messages.undo_superseded(&spec));
    } else if let Some(protection) = observed.protection() {
        return unchanged(messages.undo_protected(&protection));
    } else if let Some(why) = spec.why_not_allowed(observed) {
        return unchanged(messages.undo_not_allowed(&spec, &why));
    }
    let spec = spec.priced(all.prices.as_ref().ok_or(Lookup::Prices)?);
    let modify = Modify::new(&observed.id, spec, state.as_ref(), env);
    Ok(Plan::new(state).execute(modify))
}
