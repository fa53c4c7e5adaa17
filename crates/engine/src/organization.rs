//! What a hub does with a member's records when it cannot serve the member, and when it serves the member again.
//!
//! These steps use only the hub's table and topic, so they also work when the member's role does not.

use remediator_core::capacity::pools::{PoolsState, left_limited};
use remediator_core::capacity::{GroupState, wake_overdue};
use remediator_core::organization::member::{MISSED_SWEEPS, Membership};
use remediator_core::organization::messages;
use remediator_core::plan::{Report, Trigger};
use remediator_core::record::{Heartbeat, SINGLETON_KEY};
use remediator_core::time;
use remediator_core::volumes::orphans::state::OrphanState;

use crate::capacity::pools::report_overdue;
use crate::{Context, Error, Platform, Resource};

/// The stored subject of the notice for a group that is asleep in an account that has left.
const NOT_SERVED_SUBJECT: &str = "not-served";

/// Marks each running grace period as interrupted, so that the planner starts a new one with a new notice.
///
/// While a member is not served, its owners get no reminder and have no reason to expect a deletion. No volume may be
/// reconciled until this has succeeded. A second call continues where the first one stopped.
pub async fn restart_grace_periods(ctx: &Context<'_, impl Platform>) -> Result<(), Error> {
    // An account that has just moved from its own deployment has missed no reminder.
    let longest_gap = ctx.job.spec().sweep_interval * MISSED_SWEEPS;
    let last = ctx.store.get::<Heartbeat>(SINGLETON_KEY).await?.map(|stored| stored.value);
    if last.is_some_and(|last| last.in_member == Some(false) && ctx.now().duration_since(last.at) <= longest_gap) {
        return Ok(());
    }
    let interrupt = |last: Option<&OrphanState>| {
        let mut state = last?.clone();
        state.grace_period.as_mut().filter(|grace| grace.interrupted_at.is_none())?.interrupted_at = Some(ctx.now());
        Some(state)
    };
    for (id, stored) in ctx.store.list::<OrphanState>().await? {
        // A record that cannot be read permits no deletion.
        if stored.is_ok_and(|stored| interrupt(Some(&stored.value)).is_some()) {
            if ctx.deadline_reached() {
                return Err(Error::DeadlineExceeded);
            }
            ctx.store.update(&id, interrupt).await?;
        }
    }
    Ok(())
}

/// The ARNs of the groups, and of the clusters with limited pools, that must wake now, in a member that is not served in full.
pub async fn groups_to_wake(ctx: &Context<'_, impl Platform>, membership: Membership) -> Result<Vec<String>, Error> {
    let is_due = |state: &GroupState| {
        let Some((saved, wake_at)) = state.asleep().and_then(|saved| Some((saved, saved.wake_at?))) else {
            return false;
        };
        // The role of an account that has left may soon be deleted. A person's stop still lasts until its end.
        wake_at <= ctx.now() || (membership == Membership::Left && !saved.stopped_manually)
    };
    let states = ctx.store.list::<GroupState>().await?.into_iter();
    let groups = states.filter(|(_, stored)| stored.as_ref().is_ok_and(|it| is_due(&it.value))).map(|(arn, _)| arn);
    // Only a role that may soon be deleted can lift a pool's limit, so no stop delays that.
    let must_restore = |state: &PoolsState| {
        state.wake_at().is_some_and(|at| at <= ctx.now())
            || (membership == Membership::Left && state.has_limited_pools())
    };
    let pools = ctx.store.list::<PoolsState>().await?.into_iter();
    let pools = pools.filter(|(_, stored)| stored.as_ref().is_ok_and(|it| must_restore(&it.value))).map(|(arn, _)| arn);
    Ok(groups.chain(pools).collect())
}

/// Notifies each overdue wake, and each group that is asleep in a member that has left.
///
/// Returns whether a wake is still worth trying. That ends a day after it was due.
pub async fn report_sleeping_groups(ctx: &Context<'_, impl Platform>, membership: Membership) -> Result<bool, Error> {
    let mut has_wakes = false;
    for (arn, stored) in ctx.store.list::<GroupState>().await? {
        let stored = match stored {
            Ok(stored) => stored,
            Err(error) => {
                ctx.report_error(&arn, error).await;
                continue;
            }
        };
        let Some(saved) = stored.value.asleep() else { continue };
        has_wakes |= saved.wake_at > Some(ctx.now() - time::days(1));
        let left_asleep = (membership == Membership::Left && stored.value.pending.is_none()).then(|| {
            let outcome = messages::asleep_not_served(&ctx.scope, &arn, saved.since, saved.min, saved.desired);
            Report::notice(outcome, NOT_SERVED_SUBJECT, saved.since.to_string())
        });
        let overdue = wake_overdue(&arn, &stored.value, ctx.env(Trigger::Sweep));
        let mut resource = Resource::new(&arn, &arn, Trigger::Sweep, Some(stored));
        for report in left_asleep.into_iter().chain(overdue) {
            resource.report(ctx, report).await?;
        }
    }
    for (arn, stored) in ctx.store.list::<PoolsState>().await? {
        let Some(stored) = ctx.ok_or_report(stored).await.filter(|it| it.value.has_limited_pools()) else { continue };
        let state = &stored.value;
        has_wakes |= state.wake_at() > Some(ctx.now() - time::days(1));
        if let Some(outcome) = left_limited(&arn, &ctx.scope.region, state).filter(|_| membership == Membership::Left) {
            ctx.notify(outcome, NOT_SERVED_SUBJECT, &state.wake_at().unwrap_or_default().to_string()).await?;
        }
        report_overdue(ctx, &arn, Some(stored)).await?;
    }
    Ok(has_wakes)
}
