//! The planner that follows a volume from its opt-in to the end of its grace period. It deletes nothing.

use crate::change::ChangeEvent;
use crate::plan::{Env, Next, Plan, Report, Verbosity};
use crate::retry::{DELETE_VOLUME, EC2_CONSISTENCY, Recovery};
use crate::volumes::messages::messages;
use crate::volumes::orphans::check::plan_reappeared;
use crate::volumes::orphans::cleanup::Due;
use crate::volumes::orphans::clusters::KUBERNETES_SUBJECT;
use crate::volumes::orphans::eligibility::{InstancePolicy, SkipReason};
use crate::volumes::orphans::grace::TAG_SUBJECT;
use crate::volumes::orphans::observed::{Lookup, Observed};
use crate::volumes::orphans::report::{audit_incomplete, cancellation, end_cancelled_change, status_report};
use crate::volumes::orphans::state::OrphanState;
use crate::volumes::orphans::status::{Evaluation, OrphanStatus, evaluate};
use crate::volumes::orphans::tag_writes::RemoveRecycleTag;
use crate::volumes::orphans::writes::after_deletion;

pub type TrackingPlan = Plan<OrphanState, RemoveRecycleTag>;

/// What is left to a batch, which reads CloudTrail and the limits for many volumes. The volume has had no outcome yet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deferred {
    pub due: Option<Box<Due>>,
    /// Whether CloudTrail must be read even if no write is possible now.
    pub needs_audit: bool,
}

pub fn plan(
    observed: &Observed,
    stored: Option<&OrphanState>,
    env: Env<'_>,
) -> Result<(TrackingPlan, Option<Deferred>), Lookup> {
    let messages = messages(&observed.id, env);
    if let Some((state, deleted)) = stored.and_then(|state| Some((state, state.deleted.as_deref()?))) {
        let reappeared =
            observed.volume.as_ref().and_then(|_| plan_reappeared(&observed.id, state, deleted, observed.at, env));
        let gone = || {
            Plan::new(stored.cloned()).report(Report::with_verbosity(messages.volume_gone(), Verbosity::TargetedOnly))
        };
        return Ok((reappeared.map_or_else(gone, |plan| plan.then(Next::Replan)).with_action_type(), None));
    }
    let Some(observation) = observed.observation() else {
        return Ok((plan_not_found(observed, stored, env)?.with_action_type(), None));
    };
    let (volume, evaluation) = (observation.volume, evaluate(observed, observation, stored, env)?);
    let cancelled = cancellation(volume, stored, &evaluation, messages);
    let report = status_report(observed, volume, stored, &evaluation, env);

    let Evaluation { mut state, status, needs_audit, .. } = evaluation;
    let was_audited = observed.audit_window.is_some();
    let (mut plan, deferred) = match &status {
        OrphanStatus::Interrupted => (Plan::new(Some(state)).then(Next::Replan), None),
        &OrphanStatus::Due { ref opt_in, since, is_audited } if observed.can_audit() => {
            // After a reading of CloudTrail, the cleanup stores the state together with its lease.
            let plan = Plan::new(if was_audited { stored.cloned() } else { Some(state.clone()) });
            let due = Due {
                volume: Box::new(volume.clone()),
                read_at: observed.at,
                opt_in: opt_in.clone(),
                since,
                is_audited,
                state,
            };
            (plan, Some(Deferred { due: Some(Box::new(due)), needs_audit }))
        }
        _ if needs_audit && observed.has_batch => (Plan::new(Some(state)), Some(Deferred { due: None, needs_audit })),
        OrphanStatus::NeedsAudit => {
            let report = audit_incomplete(&mut state, messages, env);
            (Plan::new(Some(state)).report(report), None)
        }
        status => {
            let is_due = matches!(status, OrphanStatus::Due { .. });
            let remove = RemoveRecycleTag::if_cancelled(&observed.id, &state).filter(|_| !is_due);
            let plan = Plan { reports: Vec::from_iter(report), ..Plan::new(state.into_stored()) };
            (plan.then(remove.map_or(Next::Stop, Next::Execute)), None)
        }
    };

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
    Ok((end_cancelled_change(plan, stored, false), deferred))
}

/// Deletes the state of a volume that does not exist, unless a `DeleteVolume` call of ours has deleted it.
fn plan_not_found(
    observed: &Observed,
    stored: Option<&OrphanState>,
    env: Env<'_>,
) -> Result<Plan<OrphanState>, Lookup> {
    let (messages, unchanged) = (messages(&observed.id, env), || Plan::new(stored.cloned()));
    let Some((state, grace)) = stored.and_then(|state| Some((state, state.grace_period.as_ref()?))) else {
        // A read can miss a new or a restored volume. The record of a refusal must not be lost to that.
        let mut recorded = stored.into_iter().flat_map(OrphanState::instances);
        let may_be_new = recorded.any(|each| each.policy == InstancePolicy::Keep && each.is_recent(observed.at));
        let restored_at = stored.and_then(|state| state.restored_at.as_deref());
        let may_exist = may_be_new || restored_at.is_some_and(|at| observed.at < *at + EC2_CONSISTENCY);
        let plan = if may_exist { unchanged() } else { Plan::new(None) };
        return Ok(plan.report(Report::with_verbosity(messages.volume_gone(), Verbosity::TargetedOnly)));
    };
    let gone = Plan::new(None).report(Report::from(messages.volume_gone()).after_save());
    let Some((change, token, lease)) = grace.unresolved_deletion() else { return Ok(gone) };
    if DELETE_VOLUME.recover(lease, true, env.now) == Recovery::Leased {
        return Ok(unchanged().report(messages.claimed()));
    }
    let lookup = || Lookup::Deletion { change: change.clone(), token: token.to_owned() };
    Ok(match observed.lookups.deletion.as_ref().ok_or_else(lookup)? {
        Some(volume) => after_deletion(state.clone(), volume, env).update_change(change, ChangeEvent::Succeeded),
        None => gone.update_change(change, ChangeEvent::NotMade("somebody else deleted the volume".to_owned())),
    })
}
