//! The reconciler that deletes snapshots after their retention period, and its `DeleteSnapshot` action.

use std::collections::BTreeSet;

use remediator_core::change::Change;
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, Next, NoticeKey, Plan, Trigger};
use remediator_core::record::Lease;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::retention::state::SnapshotRecord;
use remediator_core::volumes::retention::{DeleteSnapshot, Lookup, Observed, needs_snapshot, plan, shows_interest};

use super::modify_api::{ModifyApi, attempt_result};
use super::observe::snapshots_by_token;
use crate::{
    Action, ActionResult, AwsError, Context, Error, ErrorKind, LookupAttribute, Permit, Planned, Reconciler, RecordMap,
    Resource, Target, execute, reconcile_all,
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
    type Action = DeleteSnapshot;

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

    async fn execute(
        &self,
        ctx: &Context<'_, C>,
        target: &mut Target<Observed, SnapshotRecord>,
        record: Option<SnapshotRecord>,
        action: DeleteSnapshot,
    ) -> Result<Next, Error> {
        execute(ctx, &mut target.resource, record, &action).await
    }
}

impl<C: ModifyApi> Action<C> for DeleteSnapshot {
    type State = SnapshotRecord;
    type Output = ();
    type Stale = &'static str;

    fn operation(&self) -> &'static str {
        "ec2:DeleteSnapshot"
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        self.intent(env)
    }

    fn change(&self) -> Option<Change> {
        Some(self.change.clone())
    }

    fn follows_unknown_result(&self) -> bool {
        self.follows_unknown_result()
    }

    fn leased(&self, _: Option<SnapshotRecord>, lease: Lease) -> SnapshotRecord {
        self.leased(lease)
    }

    fn is_in_progress(&self, record: &SnapshotRecord) -> bool {
        record.deleting.is_some()
    }

    async fn verify(&self, ctx: &Context<'_, C>) -> Result<Option<Self::Stale>, Error> {
        Ok(match ctx.aws.snapshot(&self.id).await? {
            None => Some("the snapshot was already deleted"),
            Some(snapshot) => snapshot.tags.keep().then_some("the snapshot got a keep tag"),
        })
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<(), AwsError> {
        aws.delete_snapshot(permit, &self.id).await
    }

    fn reports_rejection(&self, error: &AwsError) -> bool {
        error.kind == ErrorKind::NotFound
    }

    fn finish(&self, leased: SnapshotRecord, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<SnapshotRecord> {
        self.finish(leased, attempt_result(result), env)
    }
}
