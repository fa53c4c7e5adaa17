//! The reconciler that deletes snapshots after their retention period, and its `DeleteSnapshot` action.

use std::collections::BTreeSet;

use remediator_core::plan::{Env, Trigger};
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::retention::state::SnapshotRecord;
use remediator_core::volumes::retention::{DeleteSnapshot, Lookup, Observed, needs_snapshot, plan, shows_interest};

use super::modify_api::ModifyApi;
use super::observe::snapshots_by_token;
use crate::{
    Action, AwsError, Context, Error, Execution, LookupAttribute, Permit, Planned, Reconciler, RecordMap, Resource,
    Stale, Target, reconcile_all,
};

/// `in_use` has the tokens of the snapshots that a volume's deletion is waiting for.
pub(super) async fn reconcile_snapshots(
    ctx: &Context<'_, impl ModifyApi>,
    records: RecordMap<SnapshotRecord>,
    in_use: &BTreeSet<String>,
) -> Result<(), Error> {
    let (env, mut targets, mut tokens) = (ctx.env(Trigger::Sweep), Vec::new(), Vec::new());
    for (token, stored) in records.into_iter().filter(|(token, _)| !in_use.contains(token)) {
        let Some(stored) = ctx.ok_or_report(stored).await else { continue };
        let record = &stored.value;
        if needs_snapshot(record, env) {
            tokens.push(token.clone());
        } else if record.with_retention(env.settings.snapshot_retention, env.now) == *record {
            continue;
        }
        let arn = record.snapshot.as_ref().map_or_else(|| record.volume.arn(&ctx.scope), |id| id.arn(&ctx.scope));
        let resource = Resource::new(arn, &token, env.trigger, Some(stored));
        targets.push(Target { resource, observed: Observed { token, ..Observed::default() } });
    }

    let mut found = snapshots_by_token(ctx, &tokens).await?;
    for Target { observed, .. } in targets.iter_mut().filter(|it| tokens.binary_search(&it.observed.token).is_ok()) {
        for snapshot in observed.snapshots.insert(found.remove(&observed.token).unwrap_or_default()) {
            ctx.lint_tag_keys(&snapshot.id.arn(&ctx.scope), &snapshot.keep_tags());
        }
    }
    reconcile_all(ctx, "snapshots", &Retention, targets).await;
    Ok(())
}

struct Retention;

impl<C: ModifyApi> Reconciler<C> for Retention {
    type Observed = Observed;
    type State = SnapshotRecord;
    type Lookup = Lookup;
    type Write = DeleteSnapshot;

    fn plan(&self, observed: &Observed, record: Option<&SnapshotRecord>, env: Env<'_>) -> Planned<C, Self> {
        plan(observed, record, env)
    }

    async fn lookup(&self, ctx: &Context<'_, C>, observed: &mut Observed, what: Lookup) -> Result<(), Error> {
        match what {
            Lookup::Snapshots => {
                observed.snapshots = Some(ctx.aws.snapshots_with_tokens(std::slice::from_ref(&observed.token)).await?);
            }
            Lookup::Reference(volume) => {
                let orphan = ctx.store.get::<OrphanState>(volume.as_str()).await?;
                observed.is_referenced = Some(orphan.is_some_and(|it| it.value.token() == Some(&observed.token)));
            }
            Lookup::Image(snapshot) => observed.image = Some(ctx.aws.image_using(&snapshot).await?),
            Lookup::Calls(snapshot, from) => {
                // The first page has the newest calls.
                let attribute = LookupAttribute::ResourceName(snapshot.as_str());
                let calls = ctx.aws.lookup_events_page(attribute, from, None, None).await?.items;
                observed.wanted_at = Some(calls.iter().find(|call| shows_interest(call)).map(|call| call.event_time));
            }
        }
        Ok(())
    }

    async fn refresh(&self, _: &Context<'_, C>, it: &mut Observed, _: Option<&SnapshotRecord>) -> Result<(), Error> {
        *it = Observed { token: it.token.clone(), ..Observed::default() };
        Ok(())
    }

    fn action(&self, write: DeleteSnapshot) -> Execution<'_, C, SnapshotRecord> {
        Execution::new(self, write)
    }
}

impl<C: ModifyApi> Action<C, DeleteSnapshot> for Retention {
    async fn verify(&self, ctx: &Context<'_, C>, write: &mut DeleteSnapshot, _: bool) -> Result<Option<Stale>, Error> {
        Ok(match ctx.aws.snapshot(&write.id).await? {
            None => Some(Stale("the snapshot was already deleted")),
            Some(snapshot) => snapshot.tags.keep().then_some(Stale("the snapshot got a keep tag")),
        })
    }

    async fn call(&self, aws: &C, write: &DeleteSnapshot, permit: Permit) -> Result<(), AwsError> {
        aws.delete_snapshot(permit, &write.id).await
    }
}
