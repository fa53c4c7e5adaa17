//! The planner for one volume: opt-in, notice, grace period, check of CloudTrail, snapshot, deletion.

use jiff::Timestamp;

use crate::change::ChangeEvent;
use crate::notice::volume_row::VolumeEvent;
use crate::plan::{Env, Next, NoticeKey, Plan, Report, Verbosity};
use crate::volumes::messages::Messages;
use crate::volumes::model::{CONSISTENCY_WINDOW, Volume};
use crate::volumes::orphans::actions::{AddRecycleTag, Deletion, OrphanAction, RemoveRecycleTag, VerifiedOrphan};
use crate::volumes::orphans::check::plan_reappeared;
use crate::volumes::orphans::clusters::KUBERNETES_SUBJECT;
use crate::volumes::orphans::eligibility::{InstancePolicy, OptIn, SkipReason};
use crate::volumes::orphans::grace::{PROGRESS_SUBJECT, SNAPSHOT_SUBJECT, TAG_SUBJECT};
use crate::volumes::orphans::limits::{BatchLimits, Slot, Step};
use crate::volumes::orphans::observed::{BatchRequest, Lookup, Observed, Pass};
use crate::volumes::orphans::report::{LONG_WAIT, cancellation, status_report, with_row};
use crate::volumes::orphans::state::OrphanState;
use crate::volumes::orphans::status::{Evaluation, OrphanStatus, evaluate};
use crate::volumes::recycle_bin::{has_recycle_tag, no_rule};

pub type OrphanPlan = Plan<OrphanState, OrphanAction>;

pub fn plan(observed: &Observed, previous: Option<&OrphanState>, env: Env<'_>) -> Result<OrphanPlan, Lookup> {
    let messages = Messages { scope: env.scope, settings: env.settings, id: &observed.id };
    if let Some((state, deleted)) = previous.and_then(|state| Some((state, state.deleted.as_deref()?))) {
        let plan =
            observed.volume.as_ref().and_then(|_| plan_reappeared(&observed.id, state, deleted, observed.at, env));
        let gone = Report::with_verbosity(messages.volume_gone(), Verbosity::TargetedOnly);
        return Ok(plan.map_or_else(
            || Plan::new(previous.cloned()).report(gone),
            |plan| plan.with_action_type().then(Next::Replan),
        ));
    }
    let Some(observation) = observed.observation() else { return plan_not_found(observed, previous, messages, env) };
    let (volume, evaluation) = (observation.volume, evaluate(observed, observation, previous, env)?);
    let cancelled = cancellation(volume, previous, &evaluation, messages);
    let report = status_report(observed, volume, previous, &evaluation, env);

    let Evaluation { mut state, status, needs_audit, .. } = evaluation;
    let request = BatchRequest { is_due: matches!(status, OrphanStatus::Due { .. }), needs_audit };
    let mut plan = match (&status, &observed.pass) {
        (OrphanStatus::Interrupted, _) => Plan::new(Some(state)).then(Next::Replan),
        (_, Pass::BeforeBatch) if request.is_due || request.needs_audit => {
            Plan::new(Some(state)).execute(OrphanAction::JoinBatch(request))
        }
        (OrphanStatus::Due { opt_in, since, audit_passed }, Pass::InBatch(Some(limits))) => {
            let due = Due { volume, read_at: observed.at, opt_in, since: *since, audit_passed: *audit_passed };
            plan_due(state, &due, limits, messages, env)
        }
        (OrphanStatus::NeedsAudit, Pass::InBatch(_)) => {
            let report = audit_incomplete(&mut state, messages, env);
            Plan::new(Some(state)).report(report)
        }
        (OrphanStatus::Due { .. }, Pass::Superseded) => Plan::new(Some(state)).report(messages.claimed()),
        _ => Plan { reports: Vec::from_iter(report), ..Plan::new(state.into_stored()) },
    };

    if let Some(state) = plan.state.as_ref().filter(|_| plan.next == Next::Stop && !request.is_due)
        && let Some(remove) = RemoveRecycleTag::if_cancelled(&observed.id, state, env.now)
    {
        plan = plan.execute(OrphanAction::RemoveRecycleTag(remove));
    }
    // Notify before the state is saved, so that a retry after a crash still notifies.
    plan.reports.splice(..0, cancelled);
    if !matches!(status, OrphanStatus::Ineligible(SkipReason::BadTag(_))) {
        plan = plan.resolve(TAG_SUBJECT);
    }
    // The notice stays while the volume is attached, so that it is not sent again at each detach.
    if volume.is_unattached() && !matches!(&status, OrphanStatus::KeptForKubernetes(report) if report.notice.is_some())
    {
        plan = plan.resolve(KUBERNETES_SUBJECT);
    }
    let unresolved = |state: Option<&OrphanState>| state?.grace_period.as_ref()?.unresolved_change().cloned();
    let replaces_snapshot = matches!(plan.next, Next::Execute(OrphanAction::CreateSnapshot(..)));
    if let Some(change) =
        unresolved(previous).filter(|_| replaces_snapshot || unresolved(plan.state.as_ref()).is_none())
    {
        plan = plan.update_change(&change, ChangeEvent::NotMade("the deletion was cancelled".to_owned()));
    }
    Ok(plan)
}

/// A volume whose grace period is over.
struct Due<'a> {
    volume: &'a Volume,
    read_at: Timestamp,
    opt_in: &'a OptIn,
    since: Timestamp,
    audit_passed: bool,
}

fn plan_due(
    mut state: OrphanState,
    due: &Due<'_>,
    limits: &BatchLimits,
    messages: Messages<'_>,
    env: Env<'_>,
) -> OrphanPlan {
    let Some(grace) = &mut state.grace_period else { return Plan::new(state.into_stored()) };
    let (grace_id, follows_unknown_result) = (grace.id(), grace.may_be_deleted(due.read_at));
    let verified = |state: &OrphanState| VerifiedOrphan {
        volume: Box::new(due.volume.clone()),
        state: state.clone(),
        follows_unknown_result,
    };
    let is_tag_leased = state.recycle_tag.as_ref().is_some_and(|tag| tag.is_leased(env.now));
    let is_newly_tagged = state.recycle_tag.as_ref().is_some_and(|tag| tag.was_added_since(due.read_at));
    let lacks_tag = matches!(limits.recycle_bin_days, Ok(Some(_))) && !has_recycle_tag(&due.volume.tags);
    let report = match (&limits.step, &limits.slot) {
        _ if is_tag_leased => messages.claimed().into(),
        (Step::Leased, _) | (Step::CreateSnapshot, Slot::Leased) => messages.claimed().into(),
        // The start of the snapshot had a notice, so the wait for it has none.
        (Step::AwaitSnapshot { id, expected_end }, _) => {
            Report::from(messages.snapshot_pending(id)).expected_by(*expected_end)
        }
        (Step::SnapshotFailed { id, cause }, _) => {
            let retry_at = grace.record_failed_snapshot(env.now);
            Report::notice(messages.snapshot_failed(Some((id, cause)), retry_at), SNAPSHOT_SUBJECT, grace_id)
        }
        (step, _) if limits.is_paused => {
            let intent = match step {
                Step::DeleteVolume(snapshot) => messages.would_delete_volume(snapshot),
                _ => messages.would_create_snapshot(),
            };
            let notice = NoticeKey::new(PROGRESS_SUBJECT, grace_id);
            return Plan::new(Some(state)).execute(OrphanAction::ReportPause(intent, notice));
        }
        // The account has one notice for all its volumes.
        _ if let Err(cause) = &limits.recycle_bin_days => {
            no_rule(due.volume.id.arn(env.scope), env.scope, cause).into()
        }
        _ if !limits.is_within_quota => {
            let outcome = with_row(messages.daily_limit_reached(), VolumeEvent::DailyLimitReached, due.volume);
            Report::notice(outcome, PROGRESS_SUBJECT, grace_id).expected_by(due.since + LONG_WAIT)
        }
        (Step::CreateSnapshot, Slot::Unavailable(expected_end)) => {
            Report::from(messages.snapshot_queued()).expected_by(expected_end.unwrap_or(due.since + LONG_WAIT))
        }
        _ if !due.audit_passed => audit_incomplete(&mut state, messages, env),
        (step, _) if lacks_tag && !is_newly_tagged => {
            let add = AddRecycleTag { orphan: verified(&state), is_before_snapshot: *step == Step::CreateSnapshot };
            return Plan::new(Some(state)).execute(OrphanAction::AddRecycleTag(add));
        }
        // It is unknown whether Recycle Bin sees a tag at once, so a later invocation deletes the volume.
        (Step::DeleteVolume(_), _) if lacks_tag => messages.recycle_tag_missing().into(),
        (Step::CreateSnapshot, Slot::Reserved(token)) => {
            let action = OrphanAction::CreateSnapshot(verified(&state), token.clone());
            return Plan::new(Some(state)).execute(action);
        }
        (Step::DeleteVolume(snapshot), _) => {
            let (orphan, days) = (verified(&state), limits.recycle_bin_days.clone().ok().flatten());
            let (deletion, change) = Deletion::new(&orphan, snapshot.clone(), days, due.opt_in, env);
            return Plan::new(Some(state)).execute(OrphanAction::DeleteVolume(orphan, deletion.into(), change.into()));
        }
    };
    Plan::new(Some(state)).report(report)
}

fn audit_incomplete(state: &mut OrphanState, messages: Messages<'_>, env: Env<'_>) -> Report {
    let since = **state.audit_incomplete_since.get_or_insert_with(|| env.now.into());
    Report::from(messages.audit_incomplete()).expected_by(since)
}

/// Deletes the state of a volume that does not exist, and resolves a `DeleteVolume` attempt with an unknown result.
fn plan_not_found(
    observed: &Observed,
    previous: Option<&OrphanState>,
    messages: Messages<'_>,
    env: Env<'_>,
) -> Result<OrphanPlan, Lookup> {
    let unchanged = || Plan::new(previous.cloned());
    let Some(grace) = previous.and_then(|previous| previous.grace_period.as_ref()) else {
        // A read can miss a new volume. The record of its instance's `remediator:keep` must not be lost to that.
        let mut recorded = previous.into_iter().flat_map(OrphanState::instances);
        let may_be_new = recorded.any(|each| each.policy == InstancePolicy::Keep && each.is_recent(observed.at));
        let restored_at = previous.and_then(|state| state.restored_at.as_deref());
        let plan = if may_be_new || restored_at.is_some_and(|at| observed.at < *at + CONSISTENCY_WINDOW) {
            unchanged()
        } else {
            Plan::new(None)
        };
        return Ok(plan.report(Report::with_verbosity(messages.volume_gone(), Verbosity::TargetedOnly)));
    };
    if grace.is_being_deleted(env.now) {
        return Ok(unchanged().report(messages.claimed()));
    }
    let gone = Plan::new(None).report(Report::from(messages.volume_gone()).after_save());
    let Some((change, token)) = grace.unresolved_change().zip(grace.token()) else { return Ok(gone) };
    Ok(match observed.lookups.deletion.as_ref().ok_or_else(|| Lookup::Deletion(change.clone()))? {
        Some(volume) => {
            let deletion = Deletion { token: token.to_owned(), change: change.clone(), volume: (**volume).clone() };
            unchanged().execute(OrphanAction::ConfirmDeletion(deletion.into()))
        }
        None => gone.update_change(change, ChangeEvent::NotMade("somebody else deleted the volume".to_owned())),
    })
}
