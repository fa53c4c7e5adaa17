//! Reconciles every group of the region, and deletes the records of groups that no longer exist.

use remediator_core::launches::{LaunchGroup, LaunchState, Observation};
use remediator_core::plan::Trigger;

use super::api::LaunchesApi;
use super::reconciler::{Groups, target};
use crate::{Context, Error, Resource, Target, reconcile_all};

/// `is_wanted` also gets whether the group has a record.
pub(super) async fn sweep(
    ctx: &Context<'_, impl LaunchesApi>,
    is_wanted: fn(&LaunchGroup, bool) -> bool,
) -> Result<(), Error> {
    let mut records = ctx.store.list::<LaunchState>().await?;
    let mut targets = Vec::new();
    for group in ctx.aws.launch_groups(None).await? {
        ctx.lint_tag_keys(&group.arn, &group.tags);
        match records.remove(group.name.as_str()).transpose() {
            Ok(stored)
                if is_wanted(&group, stored.is_some()) || stored.as_ref().is_some_and(|it| it.value.needs_sweep()) =>
            {
                targets.push(target(Observation::new(group, None), Trigger::Sweep, stored));
            }
            Err(error) if is_wanted(&group, true) => ctx.report_error(&group.arn, error).await,
            _ => {}
        }
    }
    let groups = Groups::new(ctx.aws);
    groups.cache.prefetch(targets.iter().filter_map(|target| Some(&target.observed.as_ref()?.group))).await;

    let deleted = records.into_iter().filter_map(|(name, stored)| {
        let stored = stored.ok()?;
        Some(Target {
            resource: Resource::new(stored.value.arn.clone(), name, Trigger::Sweep, Some(stored)),
            observed: None,
        })
    });
    futures_util::join!(
        reconcile_all(ctx, "groups", &groups, targets),
        reconcile_all(ctx, "deleted groups", &groups, deleted.collect())
    );
    Ok(())
}
