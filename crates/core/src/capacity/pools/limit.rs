//! Plans the limit of one NodePool: sets it once in each sleep, and restores what was there.

use super::input::Input;
use super::messages::{found_limited, lifted, lifted_subject, wake_blocked};
use super::model::{Limit, NodePool};
use super::state::{LimitedPool, PoolAttempt, PoolsState, WriteKind};
use super::writes::{PatchPool, Planned, PoolWrite, PoolsPlan, not_made, patched};
use crate::change::ChangeEvent;
use crate::plan::{Next, Report, Verbosity};
use crate::reason::{CLAIMED, KEPT};
use crate::retry::{CHANGE_POOL, Recovery};
use crate::tags::KEEP;

pub(super) fn plan_pool(input: &Input<'_>, name: &str, cause: &str) -> Planned {
    let Ok(pools) = input.listing()? else { return Ok(input.noop()) };
    let (pool, now) = (pools.iter().find(|pool| pool.name == name), input.env.now);
    let mut state = input.state.clone();
    let recorded = state.limited.get(name).filter(|it| pool.is_some_and(|pool| pool.uid == it.uid)).cloned();
    let limit = pool.and_then(|pool| pool.annotated.clone()).or(recorded.clone().map(|it| it.limit));
    let is_in_place = pool.zip(limit.as_ref()).is_some_and(|(pool, limit)| pool.has(limit));
    let stays_limited = is_in_place && state.is_asleep() && pool.is_some_and(|pool| !pool.is_kept);

    // While the pool stays limited, the drain's own planner learns the result of a deletion.
    let earlier = state.attempts.get(name).filter(|it| it.kind != WriteKind::Drain || !stays_limited);
    if let Some(plan) = earlier.and_then(|earlier| plan_result(input, name, earlier, pool, is_in_place)) {
        return Ok(plan);
    }
    let Some(pool) = pool else {
        state.attempts.remove(name);
        state.mark_handled(name);
        return Ok(state.release(name, now));
    };
    let patch = |kind, limit: Limit, due| {
        let (arn, tags, cause) = (input.observed.arn.clone(), input.observed.tags.clone(), cause.to_owned());
        PoolWrite::Patch(Box::new(PatchPool { arn, tags, pool: pool.clone(), kind, limit, due, cause }))
    };

    if let Some(limit) = limit.clone().filter(|_| is_in_place) {
        // The annotation alone is enough, so a pool that the table has lost is recorded again.
        let entries = recorded.map(|it| it.entries).unwrap_or_default();
        state.limited.insert(name.to_owned(), LimitedPool { uid: pool.uid.clone(), limit: limit.clone(), entries });
        state.mark_handled(name);
        if stays_limited {
            state.attempts.retain(|pool, it| pool != name || it.kind == WriteKind::Drain);
            return Ok(state.store(now));
        }
        let plan = state.store(now);
        // A scan without the table cannot tell whether the pool is due to be restored.
        if input.env.is_dry_run && input.env.settings.table.is_none() {
            return Ok(plan.report(found_limited(input, name, &limit)));
        }
        let due = plan.state.as_ref().and_then(PoolsState::wake_at);
        if !input.observed.tags.has(KEEP) {
            return Ok(plan.resolve(lifted_subject(name)).execute(patch(WriteKind::Restore, limit, due)));
        }
        let why = ("the cluster has remediator:keep", "Or remove remediator:keep from the cluster.".into());
        return Ok(plan.report(wake_blocked(&input.observed.arn, (name, &limit), due, why, input.env)));
    }
    if state.limited.contains_key(name) {
        let report =
            recorded.filter(|_| state.is_asleep() && !state.is_to_limit(name)).map(|it| lifted(input, name, &it.limit));
        state.spared.extend(report.is_some().then(|| name.to_owned()));
        return Ok(report.into_iter().fold(state.release(name, now), PoolsPlan::report).then(Next::Replan));
    }

    let why_left_alone = pool.why_left_alone();
    if state.is_to_limit(name) && why_left_alone.is_none() && input.may_drain() {
        return Ok(state.store(now).execute(patch(WriteKind::Limit, pool.new_limit(), None)));
    }
    if why_left_alone.is_some() {
        state.mark_handled(name);
    }
    // An annotation that stayed would make a later limit of the owner's look like ours.
    if let Some(limit) = limit.filter(|_| !input.observed.tags.has(KEEP)) {
        return Ok(state.store(now).execute(patch(WriteKind::Restore, limit, None)));
    }
    state.attempts.remove(name);
    let left_alone = why_left_alone.filter(|_| input.calendar().is_some() && input.env.is_dry_run).map(|why| {
        let outcome = input.outcome(KEPT, format!("The NodePool {name} is not drained: {why}."));
        Report::with_verbosity(outcome, Verbosity::ScanOrTargeted)
    });
    Ok(left_alone.into_iter().fold(state.store(now), PoolsPlan::report))
}

/// Learns the result of a call whose invocation crashed or got no reply. `None` if there is no such call.
fn plan_result(
    input: &Input<'_>,
    name: &str,
    earlier: &PoolAttempt,
    pool: Option<&NodePool>,
    is_in_place: bool,
) -> Option<PoolsPlan> {
    let (state, now) = (input.state.clone(), input.env.now);
    let is_annotated = pool.is_some_and(|pool| pool.annotated.is_some());
    let shows_effect = match earlier.kind {
        WriteKind::Limit => is_annotated && is_in_place,
        WriteKind::Restore => !is_annotated && !is_in_place,
        // A wake must not depend on a listing of the claims.
        WriteKind::Drain => false,
    };
    let plan = match CHANGE_POOL.recover(earlier.attempt.lease?, shows_effect, now) {
        Recovery::Leased | Recovery::Unconfirmed => {
            let message = format!("Another invocation is changing the NodePool {name}.");
            return Some(input.noop().report(input.outcome(CLAIMED, message)));
        }
        Recovery::Succeeded => {
            let plan = patched(state, &input.observed.arn, name, now).with_action_type();
            plan.update_change(&earlier.change, ChangeEvent::Succeeded)
        }
        Recovery::NotMade => not_made(state, name, now),
    };
    Some(plan.then(Next::Replan))
}
