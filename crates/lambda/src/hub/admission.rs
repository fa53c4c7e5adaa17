//! Decides which tasks of one account and region run. No role is assumed here.

use jiff::Timestamp;
use remediator_core::organization::input::Task;
use remediator_core::organization::member::{MemberId, MemberState, Membership};
use remediator_core::organization::messages;
use remediator_engine::{Error, Versioned};

use super::invocation::HubInvocation;

/// A task, with the id of its queue message.
pub(super) type Queued = (String, Task);

type Admitted = (Versioned<MemberState>, Membership);

/// Drops the tasks that are not allowed or not needed. `None` means that no task is left.
pub(super) async fn admit(
    invocation: &HubInvocation<'_>,
    member: &MemberId,
    tasks: &mut Vec<Queued>,
    now: Timestamp,
) -> Result<Option<Admitted>, Error> {
    let (hub, job, scope) = (&invocation.ctx, invocation.ctx.job, member.scope(&invocation.ctx.scope));
    let (state, membership) = membership(invocation, member, now).await?;
    let state = state.filter(|state| state.value.needs_sweep(job, membership));
    let is_allowed = |task: &Task| state.is_some() && (task.is_sweep || membership == Membership::Served);
    if tasks.extract_if(.., |(_, task)| !is_allowed(task)).count() > 0 {
        hub.report(messages::not_served(job, &scope, membership));
    }
    let Some(state) = state else { return Ok(None) };
    // Events are urgent and quick, so they come before the sweep. One sweep is enough for the whole batch.
    tasks.sort_by_key(|(_, task)| task.is_sweep);
    let mut has_sweep = false;
    tasks.retain(|(_, task)| {
        let is_superseded = task.queued_at.is_some_and(|at| has_sweep || state.value.supersedes(job, at, now));
        has_sweep |= task.is_sweep && !is_superseded;
        if is_superseded {
            hub.report(messages::superseded(job, &scope));
        }
        !is_superseded
    });
    Ok((!tasks.is_empty()).then_some((state, membership)))
}

async fn membership(
    hub: &HubInvocation<'_>,
    member: &MemberId,
    now: Timestamp,
) -> Result<(Option<Versioned<MemberState>>, Membership), Error> {
    let HubInvocation { ctx, settings, directory, .. } = hub;
    let (id, selection) = (member.to_string(), &settings.selection);
    let state = ctx.store.get::<MemberState>(&id).await?;
    let membership = match state.as_ref().and_then(|state| state.value.membership(ctx.job, selection, now)) {
        _ if !settings.regions.contains(&member.region) => Membership::Left,
        Some(recorded) => recorded,
        None if directory.serves(ctx.aws, selection, &member.account).await? => {
            let serve = |last: Option<&_>| Some(MemberState::listed(last, ctx.job, Membership::Served, selection, now));
            return Ok((ctx.store.update(&id, serve).await?, Membership::Served));
        }
        None => Membership::Left,
    };
    Ok((state, membership))
}
