//! Plans the deletion of the limited pools' NodeClaims, and follows the drain to its end.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::input::{Input, InstanceFacts, Lookup};
use super::messages::{drain_blocked, on_schedule};
use super::model::{NodeClaim, NodePool};
use super::state::WriteKind;
use super::writes::{DeleteClaims, Planned, PoolWrite, PoolsPlan, deleted, not_made};
use crate::capacity::cluster::KarpenterMode;
use crate::capacity::reason;
use crate::change::ChangeEvent;
use crate::plan::Report;
use crate::retry::{CHANGE_POOL, Recovery};
use crate::stopped::StoppedInstance;
use crate::text::pluralize;
use crate::time::format_time;

const BLOCKED_SUBJECT: &str = "drain";

/// The claims to delete now, for each pool.
pub fn claims_to_delete(input: &Input<'_>) -> Result<Vec<Vec<NodeClaim>>, Lookup> {
    let deletes = input.may_drain() && input.state.sleep.as_ref().is_some_and(|it| it.deletes_claims(input.env.now));
    let of_pool = |pool: &NodePool| {
        Ok(input.claims()?.iter().filter(|claim| claim.pool == pool.name && !claim.is_deleting).cloned().collect())
    };
    input.limited_pools().filter(|_| deletes).map(of_pool).collect()
}

fn require_instances<'c>(input: &Input<'_>, claims: impl Iterator<Item = &'c NodeClaim>) -> Result<(), Lookup> {
    let ids = claims.filter_map(|claim| claim.instance.as_ref());
    let unread: Vec<_> = ids.filter(|id| !input.observed.instances.contains_key(id)).cloned().collect();
    if unread.is_empty() { Ok(()) } else { Err(Lookup::Instances(unread)) }
}

fn facts<'a>(input: &Input<'a>, claim: &NodeClaim) -> Option<&'a InstanceFacts> {
    input.observed.instances.get(claim.instance.as_ref()?)?.as_ref()
}

pub(super) fn plan_batch(input: &Input<'_>, claims: &[NodeClaim], cause: &str) -> Planned {
    input.listing()?;
    let pool = claims.first().and_then(|claim| input.limited_pools().find(|pool| pool.name == claim.pool));
    let Some(pool) = pool.filter(|_| input.may_drain()) else { return Ok(input.noop()) };
    // The result of an earlier call is learned first, and it may have deleted these claims.
    if input.state.attempts.get(&pool.name).is_some_and(|earlier| earlier.attempt.lease.is_some()) {
        return Ok(input.noop());
    }
    // After a conflict there is a newer list, in which another invocation may have deleted them.
    let uids: BTreeSet<_> = claims.iter().map(|claim| &claim.uid).collect();
    let claims = input.claims()?.iter().filter(|claim| uids.contains(&claim.uid) && !claim.is_deleting);
    require_instances(input, claims.clone())?;
    // An instance that EC2 does not show yet may have `remediator:keep`.
    let may_end = |claim: &&NodeClaim| claim.instance.is_none() || facts(input, claim).is_some_and(|it| !it.is_kept);
    let claims: Vec<_> = claims.filter(may_end).cloned().collect();
    if claims.is_empty() {
        return Ok(input.noop());
    }
    let stopped = |claim: &NodeClaim| {
        let instance_type = facts(input, claim)?.instance_type.clone();
        Some(StoppedInstance { id: claim.instance.clone()?, instance_type, ended_at: None })
    };
    let write = DeleteClaims {
        arn: input.observed.arn.clone(),
        tags: input.observed.tags.clone(),
        pool: pool.clone(),
        number: input.state.limited.get(&pool.name).map_or(0, |it| it.entries.len()),
        instances: claims.iter().filter_map(stopped).collect(),
        claims,
        back_at: input.state.wake_at,
        cause: cause.to_owned(),
    };
    Ok(input.noop().execute(PoolWrite::Delete(Box::new(write))))
}

pub(super) fn plan_drain_result(input: &Input<'_>, pool: &str) -> Planned {
    let (state, now) = (input.state.clone(), input.env.now);
    let earlier = input.state.attempts.get(pool).filter(|earlier| earlier.kind == WriteKind::Drain);
    let Some((earlier, lease)) = earlier.and_then(|it| Some((it, it.attempt.lease?))) else { return Ok(input.noop()) };
    // If only some were deleted, the next batch has the others.
    let is_untouched = |claim: &&NodeClaim| earlier.claims.contains(&claim.uid) && !claim.is_deleting;
    let shows_effect = input.claims()?.iter().filter(is_untouched).count() < earlier.claims.len();
    Ok(match CHANGE_POOL.recover(lease, shows_effect, now) {
        Recovery::Leased | Recovery::Unconfirmed => input.noop(),
        Recovery::Succeeded => {
            let plan = deleted(state, &input.observed.arn, pool, now).with_action_type();
            plan.update_change(&earlier.change, ChangeEvent::Succeeded)
        }
        Recovery::NotMade => not_made(state, pool, now),
    })
}

pub(super) fn plan_progress(input: &Input<'_>) -> Planned {
    let explained = |plan: PoolsPlan| on_schedule(input).into_iter().fold(plan, PoolsPlan::report);
    let (mut state, now) = (input.state.clone(), input.env.now);
    let Some(sleep) = state.sleep.as_mut().filter(|it| !it.is_drained() || it.deletes_claims(now)) else {
        return Ok(explained(input.noop()));
    };
    if input.listing()?.is_err() {
        return Ok(explained(input.noop()));
    }
    let pools: BTreeSet<_> = input.limited_pools().map(|pool| &pool.name).collect();
    let claims = if pools.is_empty() { &[] } else { input.claims()? };
    let mut remaining: Vec<_> = claims.iter().filter(|claim| pools.contains(&claim.pool)).collect();
    require_instances(input, remaining.iter().copied().filter(|claim| !claim.is_deleting))?;
    remaining.retain(|claim| claim.is_deleting || facts(input, claim).is_none_or(|it| !it.is_kept));

    let has_changed = sleep.remaining.replace(remaining.len()) != Some(remaining.len());
    if remaining.iter().all(|claim| claim.is_deleting) && sleep.to_limit.as_ref().is_some_and(BTreeSet::is_empty) {
        sleep.deleted_at.get_or_insert(now);
    }
    let is_late = now >= sleep.deadline();
    let report = if remaining.is_empty() {
        None
    } else if !is_late {
        let (nodes, until) = (pluralize(remaining.len(), "Karpenter node"), format_time(sleep.deadline()));
        let message = format!("The drain has {nodes} left, and may take until {until}.");
        Some(input.outcome(reason::KARPENTER_WAITING, message).into())
    } else if input.mode() == KarpenterMode::Drain && (!sleep.is_reported || input.env.is_dry_run) {
        sleep.is_reported = true;
        let (outcome, cause) = drain_blocked(input, &remaining, input.observed.nodes.as_ref().ok_or(Lookup::Nodes)?);
        Some(Report::notice(outcome, BLOCKED_SUBJECT, cause))
    } else {
        None
    };
    // A cause that returns every night is notified again only after a night without it.
    let was_in_time = remaining.is_empty() && !pools.is_empty() && !sleep.is_reported;

    let mut plan = report.into_iter().fold(state.store(now), PoolsPlan::report);
    if has_changed {
        let running: Rc<BTreeSet<_>> = Rc::new(claims.iter().filter_map(|claim| claim.instance.clone()).collect());
        let limited = input.state.limited.iter().filter(|(name, _)| pools.contains(name));
        for id in limited.flat_map(|(_, pool)| &pool.entries) {
            plan = plan.update_change(id, ChangeEvent::InstancesEnded { running: Rc::clone(&running), at: now });
        }
    }
    Ok(explained(if was_in_time { plan.resolve(BLOCKED_SUBJECT) } else { plan }))
}
