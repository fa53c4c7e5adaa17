//! `scan`, `explain` and `undo`.

use remediator_core::change::Change;
use remediator_core::launches::{Observation, UndoRequest, is_asg_name, skip_outcome, untagged_outcome};
use remediator_core::plan::Trigger;
use remediator_core::reason::Status;
use remediator_core::scope::short_name;

use super::api::LaunchesApi;
use super::reconciler::{Groups, target};
use super::sweep::sweep;
use crate::runtime::store::decode_payload;
use crate::{Context, Error, Resource, Target, reconcile};

/// Reports every group that cannot launch or whose type a zone lacks, whether or not it is tagged.
pub async fn scan(ctx: &Context<'_, impl LaunchesApi>) -> Result<(), Error> {
    sweep(ctx, |_, _| true).await
}

/// Reports what will happen to the group with this name or ARN. False if there is no such group.
pub async fn explain(ctx: &Context<'_, impl LaunchesApi>, name: &str) -> Result<bool, Error> {
    let is_other_arn = name.starts_with("arn:") && !name.contains(":autoScalingGroupName/");
    let name = short_name(name);
    if is_other_arn || !is_asg_name(name) {
        return Ok(false);
    }
    let stored = ctx.store.get(name).await;
    let Some(group) = ctx.aws.launch_group(&name.into()).await? else { return Ok(false) };
    ctx.lint_tag_keys(&group.arn, &group.tags);
    if let Some(outcome) = skip_outcome(&group) {
        ctx.report(outcome);
    }
    let untagged = untagged_outcome(&group, &ctx.scope.region);
    let mut target = target(Observation::new(group, None), Trigger::Event, stored?);
    reconcile(ctx, &Groups::new(ctx.aws), &mut target).await?;
    // An edit for the tag alone would be a second `kops update`, without the edit that the group needs.
    let needs_nothing = target.resource.outcomes.iter().all(|outcome| outcome.status != Status::NeedsPerson);
    if let Some(outcome) = untagged.filter(|_| needs_nothing) {
        ctx.report(outcome);
    }
    Ok(true)
}

pub async fn undo(ctx: &Context<'_, impl LaunchesApi>, change: &Change) -> Result<(), Error> {
    let undo = Some(UndoRequest { change, before: decode_payload(change, &change.before)? });
    let name = short_name(&change.resource);
    let resource = Resource::new(&change.resource, name, Trigger::Event, ctx.store.get(name).await?);
    let observed = ctx.aws.launch_group(&name.into()).await?.map(|group| Observation::new(group, None));
    reconcile(ctx, &Groups { undo, ..Groups::new(ctx.aws) }, &mut Target { resource, observed }).await
}
