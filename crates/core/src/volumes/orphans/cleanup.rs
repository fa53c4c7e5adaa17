//! The planner for a volume whose grace period is over: its tag, its snapshot and its deletion.

use jiff::Timestamp;

use crate::gate::Gate;
use crate::notice::gathering::Gathered;
use crate::notice::volume_row::VolumeEvent;
use crate::plan::{Env, Next, NoticeKey, Plan, Report};
use crate::volumes::messages::messages;
use crate::volumes::model::Volume;
use crate::volumes::orphans::eligibility::OptIn;
use crate::volumes::orphans::grace::{PROGRESS_SUBJECT, SNAPSHOT_SUBJECT};
use crate::volumes::orphans::limits::{BatchLimits, CleanupStep, Slot};
use crate::volumes::orphans::report::{LONG_WAIT, audit_incomplete, end_cancelled_change, with_row};
use crate::volumes::orphans::state::OrphanState;
use crate::volumes::orphans::tag_writes::AddRecycleTag;
use crate::volumes::orphans::writes::{CreateSnapshot, DeleteVolume, VerifiedOrphan};
use crate::volumes::recycle_bin::{has_recycle_tag, no_rule};

/// The evidence that a volume may be deleted. Only the tracking planner creates one, and no write is planned without it.
#[derive(Clone, Debug, PartialEq)]
pub struct Due {
    pub(super) volume: Box<Volume>,
    pub(super) read_at: Timestamp,
    pub(super) opt_in: OptIn,
    /// The end of the grace period.
    pub(super) since: Timestamp,
    /// Whether CloudTrail has just been read up to the present, and has shown no use.
    pub(super) is_audited: bool,
    /// The volume's state with that evidence applied. It may not be stored yet.
    pub state: OrphanState,
}

#[derive(Clone, Debug)]
pub enum CleanupWrite {
    AddRecycleTag(AddRecycleTag),
    CreateSnapshot(CreateSnapshot),
    DeleteVolume(Box<DeleteVolume>),
}

pub fn plan(
    due: &Due,
    limits: &BatchLimits,
    stored: Option<&OrphanState>,
    env: Env<'_>,
) -> Plan<OrphanState, CleanupWrite> {
    let mut state = due.state.clone();
    let plan = match next_write(due, &mut state, limits, env) {
        Ok(write) => Plan::new(Some(state)).execute(write),
        Err(report) => Plan::new(Some(state)).report(*report),
    };
    let replaces_snapshot = matches!(plan.next, Next::Execute(CleanupWrite::CreateSnapshot(_)));
    end_cancelled_change(plan, stored, replaces_snapshot)
}

/// The write that may be made now, or what the volume waits for.
fn next_write(
    due: &Due,
    state: &mut OrphanState,
    limits: &BatchLimits,
    env: Env<'_>,
) -> Result<CleanupWrite, Box<Report>> {
    let (volume, messages) = (&*due.volume, messages(&due.volume.id, env));
    let (grace_id, tag) =
        (state.grace_period.as_ref().map(|grace| grace.id()).unwrap_or_default(), state.recycle_tag.as_ref());
    let lacks_tag = matches!(limits.recycle_bin_days, Ok(Some(_))) && !has_recycle_tag(&volume.tags);
    let orphan = || VerifiedOrphan::new(due.volume.clone(), due.read_at, due.state.clone(), limits.reserved.clone());
    Err(Box::new(match (&limits.step, &limits.slot) {
        _ if tag.is_some_and(|tag| tag.is_leased(env.now)) => messages.claimed().into(),
        (CleanupStep::Leased, _) | (CleanupStep::CreateSnapshot, Slot::Leased) => messages.claimed().into(),
        (CleanupStep::AwaitSnapshot { id, expected_end }, _) => {
            Report::from(messages.snapshot_pending(id)).expected_by(*expected_end).preceding(Gathered::Deletions)
        }
        (CleanupStep::SnapshotFailed { id, cause }, _) => {
            let retry_at = state.grace_period.as_mut().map_or(env.now, |grace| grace.record_failed_snapshot(env.now));
            Report::notice(messages.snapshot_failed(Some((id, cause)), retry_at), SNAPSHOT_SUBJECT, grace_id)
        }
        // CloudTrail is not read during a pause, so there is no write for the executor to report.
        (step, _) if let gate @ Gate::Paused(_) = &limits.gate => {
            let intent = match step {
                CleanupStep::DeleteVolume(snapshot) => messages.would_delete_volume(snapshot),
                _ => messages.would_create_snapshot(),
            };
            gate.blocked_report(intent, Some(NoticeKey::new(PROGRESS_SUBJECT, grace_id)), env)
        }
        // The account has one notice for all its volumes.
        _ if let Err(cause) = &limits.recycle_bin_days => no_rule(volume.id.arn(env.scope), env.scope, cause).into(),
        _ if let Some(limit) = limits.reached_limit => {
            let outcome = with_row(messages.daily_limit_reached(limit), VolumeEvent::DailyLimitReached, volume);
            Report::notice(outcome, PROGRESS_SUBJECT, grace_id).expected_by(due.since + LONG_WAIT)
        }
        (CleanupStep::CreateSnapshot, Slot::Unavailable(expected_end)) => Report::from(messages.snapshot_queued())
            .expected_by(expected_end.unwrap_or(due.since + LONG_WAIT))
            .preceding(Gathered::Deletions),
        _ if !due.is_audited => audit_incomplete(state, messages, env).preceding(Gathered::Deletions),
        (step, _) if lacks_tag && !tag.is_some_and(|tag| tag.was_added_since(due.read_at)) => {
            let is_before_snapshot = *step == CleanupStep::CreateSnapshot;
            return Ok(CleanupWrite::AddRecycleTag(AddRecycleTag { orphan: orphan(), is_before_snapshot }));
        }
        (CleanupStep::CreateSnapshot, Slot::Reserved(token)) => {
            return Ok(CleanupWrite::CreateSnapshot(CreateSnapshot { orphan: orphan(), token: token.clone() }));
        }
        // It is unknown whether Recycle Bin sees a tag at once, so a later invocation deletes the volume.
        (CleanupStep::DeleteVolume(_), _) if lacks_tag => messages.recycle_tag_missing().into(),
        (CleanupStep::DeleteVolume(snapshot), _) => {
            let days = limits.recycle_bin_days.clone().ok().flatten();
            return Ok(CleanupWrite::DeleteVolume(DeleteVolume::new(orphan(), snapshot, days, &due.opt_in).into()));
        }
    }))
}

#[cfg(test)]
mod tests;
