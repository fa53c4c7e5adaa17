//! The sweep of a member that a hub no longer serves, or cannot confirm. It wakes groups and pools, and does nothing else.

use remediator_core::capacity::{Freshness, HoldEnd, Step, group_gone};
use remediator_core::organization::member::Membership;
use remediator_core::plan::Trigger;

use super::api::CapacityApi;
use super::observe::read_by_arn;
use super::pools;
use super::reconciler::{new_target, run, state};
use crate::organization::groups_to_wake;
use crate::{Context, Error, Resource};

pub(super) async fn sweep(ctx: &Context<'_, impl CapacityApi>, membership: Membership) -> Result<(), Error> {
    let cause = match membership {
        Membership::Left => "the hub no longer serves the account",
        _ => "remediator:schedule, in an account that the hub could not list",
    };
    let wake = async |arn: String| {
        if arn.contains(":cluster/") {
            return pools::restore(ctx, &arn, cause).await;
        }
        let stored = ctx.store.get(&arn).await?;
        let Some(group) = read_by_arn(ctx.aws, &arn).await? else {
            let mut resource = Resource::new(&arn, &arn, Trigger::Sweep, stored);
            let plan = group_gone(&arn, &resource.state().cloned().unwrap_or_default());
            return resource.apply(ctx, plan).await.map(drop);
        };
        let mut target = new_target(ctx, group, stored, Trigger::Sweep, Freshness::Fresh);
        run(ctx, &mut target, Step::Progress).await?;
        if state(&target).pending.is_none() && state(&target).asleep().is_some() {
            run(ctx, &mut target, Step::WakeCommand { end: &HoldEnd::NextClosing, cause }).await?;
        }
        Ok(())
    };
    let arns = groups_to_wake(ctx, membership).await?;
    ctx.for_each_resumable("wakes", arns.into_iter().map(|arn| (arn.clone(), arn)).collect(), wake).await;
    Ok(())
}
