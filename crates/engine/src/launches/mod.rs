//! The `launches` job: gives a group that cannot launch an instance type that its zones offer.
//!
//! A group's record is always read before the group. In the other order, a repair that is made between the two reads
//! would look like a repair that was reverted.

mod actions;
mod api;
mod commands;
mod observe;
mod offerings;
mod reconciler;
mod sweep;
mod warm;

use remediator_core::event::Input;
use remediator_core::launches::{LaunchFailure, LaunchGroup, LaunchState, Observation, skip_outcome};
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason::GONE;

pub use self::api::{LaunchesApi, TemplateVersion};
pub use self::commands::{explain, scan, undo};
pub use self::observe::Ec2Cache;
pub use self::offerings::{OfferingQuery, OfferingReport, UnavailableType};
use self::reconciler::{Groups, target};
pub use self::warm::WarmCache;
use crate::{Context, Error, reconcile};

/// For an event that the next failed launch, or the next sweep, can replace.
const THROTTLED_ATTEMPTS: u32 = 2;

pub async fn handle(ctx: &Context<'_, impl LaunchesApi>, input: Input) -> Result<(), Error> {
    handle_warm(ctx, input, &WarmCache::default()).await
}

/// As [`handle`], for a process that serves many invocations.
pub async fn handle_warm(ctx: &Context<'_, impl LaunchesApi>, input: Input, cache: &WarmCache) -> Result<(), Error> {
    match input {
        Input::Sweep => sweep::sweep(ctx, LaunchGroup::needs_sweep).await,
        Input::Action { name, .. } => Err(ctx.unknown_action(&name)),
        Input::Event(event) => match LaunchFailure::parse(&event, ctx.now())? {
            Some(failure) => handle_launch_failure(ctx, failure, cache).await,
            None => {
                ctx.unhandled(&event);
                Ok(())
            }
        },
    }
}

async fn handle_launch_failure(
    ctx: &Context<'_, impl LaunchesApi>,
    failure: LaunchFailure,
    cache: &WarmCache,
) -> Result<(), Error> {
    let name = &failure.group;
    let arn = failure.arn.unwrap_or_else(|| ctx.scope.asg_arn(name));
    let stored = ctx.store.get::<LaunchState>(name.as_str()).await;
    // The failure may be the sign that a repair must be rolled back, which should not wait for a sweep.
    let is_repaired = |state: &LaunchState| state.applied.is_some() || state.has_unfinished_write();
    let group = if stored.iter().flatten().any(|stored| is_repaired(&stored.value)) {
        Some(ctx.aws.launch_group(name).await?)
    } else {
        ctx.unless_throttled(THROTTLED_ATTEMPTS, ctx.aws.launch_group(name)).await?
    };
    let Some(group) = group else {
        ctx.report_left_to_sweep(&arn);
        return Ok(());
    };
    let Some(group) = group else {
        ctx.report(Outcome::new(ctx.job, arn, GONE, format!("There is no Auto Scaling group {name}.")));
        return Ok(());
    };
    ctx.lint_tag_keys(&group.arn, &group.tags);
    if let Some(outcome) = skip_outcome(&group) {
        ctx.report(outcome);
        if !group.has_kept_opt_in() {
            return Ok(());
        }
    }
    let is_never_changed = group.nodegroup().is_some() || group.is_untagged();
    let (arn, mut groups) = (group.arn.clone(), Groups::new(ctx.aws));
    if is_never_changed {
        groups.cache.reads = cache.reads(&ctx.scope, ctx.now());
    }
    let observed = Observation::new(group, Some(failure.activity));
    // Unboxed, this future would be a part of the handler's future several times.
    let work = Box::pin(async { reconcile(ctx, &groups, &mut target(observed, Trigger::Event, stored?)).await });
    match if is_never_changed { ctx.unless_throttled(THROTTLED_ATTEMPTS, work).await } else { work.await.map(Some) } {
        Ok(Some(_)) => {}
        Ok(None) => ctx.report_left_to_sweep(&arn),
        Err(error) => ctx.report_error(&arn, error).await,
    }
    Ok(())
}
