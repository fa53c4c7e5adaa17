//! Lists every volume, one page at a time, so that memory use does not grow with the number of volumes.

use std::collections::BTreeSet;
use std::rc::Rc;

use jiff::Timestamp;
use remediator_core::ids::VolumeId;
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::reason;
use remediator_core::record::{Cursor, SINGLETON_KEY};
use remediator_core::volumes::model::{Instances, Volume};
use remediator_core::volumes::orphans::checkpoint::SweepCheckpoint;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::retention::state::SnapshotRecord;

use super::api::VolumesApi;
use super::attached::AttachedVolumes;
use super::events::{check_instance_tags, read_checkpoint};
use super::modify_api::ModifyApi;
use super::observe::BATCH;
use super::orphans::batch::process_deferred;
use super::orphans::check::check_deletions;
use super::orphans::observe::{OrphanTarget, describe_volumes, new_target, referenced_instances, set_volume};
use super::orphans::tracking::{BatchItem, Orphans};
use super::restore::apply_team_restores;
use super::retention::reconcile_snapshots;
use super::untagged::Untagged;
use crate::runtime::error::ignore_conflict;
use crate::{Caller, Context, Error, ErrorKind, GetResult, RecordMap};

const PAGES_CURSOR: &str = "volume-pages";

/// `visit` is called for each listed volume, with its stored state.
pub(super) async fn sweep(
    ctx: &Context<'_, impl ModifyApi>,
    orphans: &Orphans,
    visit: impl FnMut(&Volume, Option<&OrphanState>),
) -> Result<(), Error> {
    let began = ctx.now();
    apply_team_restores(ctx).await?;
    // These reads are sequential so that they share a connection: each new one costs a TLS handshake.
    let states = ctx.store.list::<OrphanState>().await?;
    let snapshots = ctx.store.list::<SnapshotRecord>().await?;
    let attached_volumes = AttachedVolumes::for_sweep(ctx).await?;
    let tokens = states.values().flatten().filter_map(|stored| stored.value.token());
    let tokens_in_use: BTreeSet<_> = tokens.map(str::to_owned).collect();
    let to_verify = states.iter().filter(|(_, state)| state.as_ref().map_or(true, |stored| stored.value.is_attached()));
    let unverified: BTreeSet<VolumeId> = to_verify.map(|(id, _)| id.as_str().into()).collect();
    let needs_checkpoint = !unverified.is_empty();
    let last = if needs_checkpoint { read_checkpoint(ctx).await? } else { None };

    let mut listing = Listing {
        ctx,
        orphans,
        states,
        unverified,
        checkpoint: last.as_ref().map(|last| &last.value),
        instances: None,
        instances_unavailable: false,
        deferred: Vec::new(),
        deleted: Vec::new(),
        attached_volumes,
        untagged: Untagged::default(),
        // The other half of the time is for snapshots and deletions, so that neither starves the other.
        stop_at: ctx.time_left().map(|left| ctx.now() + left / 2),
    };
    let listed = async {
        listing.list_pages(visit).await?;
        listing.describe_unlisted().await
    }
    .await;

    let Listing { unverified, deferred, deleted, attached_volumes, checkpoint, untagged, .. } = listing;
    let save_checkpoint = async {
        let next = SweepCheckpoint::next(checkpoint, began, unverified).filter(|_| needs_checkpoint);
        let Some(next) = next else { return Ok(()) };
        // The checkpoint of a concurrent sweep is equally valid.
        ignore_conflict(ctx.store.put(SINGLETON_KEY, next, last.as_ref()).await).map(drop)
    };
    ctx.ok_or_report(untagged.notify(ctx).await).await;
    // Each deferred volume is read again by its id, so an incomplete listing does not block it.
    let (saved, checked, processed, expired, modified) = futures_util::join!(
        save_checkpoint,
        check_deletions(ctx, &orphans.clusters, deleted),
        process_deferred(ctx, orphans, deferred, Trigger::Sweep),
        reconcile_snapshots(ctx, snapshots, &tokens_in_use),
        attached_volumes.reconcile(ctx)
    );
    ctx.first_error([listed, checked, processed, expired, modified, saved].into_iter().filter_map(Result::err)).await
}

struct Listing<'a, 'c, A> {
    ctx: &'a Context<'c, A>,
    orphans: &'a Orphans,
    /// The states of the volumes that have not been listed yet.
    states: RecordMap<OrphanState>,
    /// The volumes that are recorded as attached, and that this sweep has not seen so.
    unverified: BTreeSet<VolumeId>,
    checkpoint: Option<&'a SweepCheckpoint>,
    /// Read when a page first needs them.
    instances: Option<Rc<Instances>>,
    /// Whether a scan has failed to read the instances.
    instances_unavailable: bool,
    deferred: Vec<BatchItem>,
    deleted: Vec<OrphanTarget>,
    attached_volumes: AttachedVolumes,
    untagged: Untagged,
    stop_at: Option<Timestamp>,
}

impl<A: VolumesApi> Listing<'_, '_, A> {
    async fn list_pages(&mut self, mut visit: impl FnMut(&Volume, Option<&OrphanState>)) -> Result<(), Error> {
        let ctx = self.ctx;
        let (mut token, mut cursor, mut at) = (None, None, ctx.now());
        let mut page = ctx.aws.volume_page(None).await?;
        loop {
            let mut targets = Vec::with_capacity(page.items.len());
            for volume in page.items {
                let state = self.states.remove(volume.id.as_str()).transpose();
                if let Some(mut target) = self.target(volume.id.clone(), state).await {
                    visit(&volume, target.resource.state());
                    self.untagged.observe(ctx, &volume, target.resource.state()).await;
                    set_volume(&mut target.observed, Some(volume), at);
                    targets.push(target);
                }
            }
            self.process(targets).await?;

            let Some(next) = page.next else { break };
            if token.is_none() {
                cursor = ctx.cursor(PAGES_CURSOR).await.filter(|_| self.stop_at.is_some());
            }
            let resumed = cursor.as_ref().filter(|_| token.is_none()).map(|cursor| cursor.value.next.clone());
            // The page at the cursor is always read, so that every sweep gets further than the last.
            if resumed.is_none() && self.is_late() {
                ctx.store.overwrite(PAGES_CURSOR, Cursor { next }).await?;
                let message = "The listing of volumes is not finished. The next sweep continues it.";
                ctx.report(Outcome::new(ctx.job, ctx.scope.account_arn(), reason::OUT_OF_TIME, message));
                return Ok(());
            }
            (token, at) = (Some(next), ctx.now());
            page = match ctx.aws.volume_page(resumed.clone().or(token.clone())).await {
                // The saved token has expired.
                Err(error) if resumed.is_some() && error.kind == ErrorKind::Rejected => {
                    ctx.aws.volume_page(token.clone()).await
                }
                other => other,
            }?;
        }
        self.untagged.is_complete = cursor.is_none();
        match cursor {
            Some(cursor) => ctx.store.delete(PAGES_CURSOR, &cursor).await,
            None => Ok(()),
        }
    }

    /// A volume that is missing from a listing may only have moved between two pages, so it is read by its id.
    async fn describe_unlisted(&mut self) -> Result<(), Error> {
        while !self.states.is_empty() {
            let mut targets = Vec::new();
            for (id, state) in std::iter::from_fn(|| self.states.pop_first()).take(BATCH).collect::<Vec<_>>() {
                targets.extend(self.target(id.into(), state.map(Some)).await);
            }
            describe_volumes(self.ctx, &mut targets).await?;
            self.process(targets).await?;
            if self.is_late() {
                break;
            }
        }
        Ok(())
    }

    /// An unreadable state is reported, and its volume is skipped.
    async fn target(&self, id: VolumeId, state: GetResult<OrphanState>) -> Option<OrphanTarget> {
        match state {
            Ok(stored) => Some(new_target(self.ctx, Trigger::Sweep, id, stored)),
            Err(error) => {
                self.ctx.report_error(&id.arn(&self.ctx.scope), error).await;
                None
            }
        }
    }

    /// A scan that cannot read the instances still shows the volumes that have no instance.
    async fn process(&mut self, mut targets: Vec<OrphanTarget>) -> Result<(), Error> {
        if self.ctx.caller != Caller::DryRun {
            return self.reconcile(targets).await;
        }
        let attached = targets.extract_if(.., |target| !referenced_instances([&*target]).is_empty()).collect();
        self.reconcile(targets).await?;
        if !self.instances_unavailable {
            let reconciled = self.reconcile(attached).await;
            self.instances_unavailable = self.ctx.ok_or_report(reconciled).await.is_none();
        }
        Ok(())
    }

    async fn reconcile(&mut self, mut targets: Vec<OrphanTarget>) -> Result<(), Error> {
        self.update_instances(&targets).await?;
        let instances = self.instances.clone().unwrap_or_default();
        for OrphanTarget { resource, observed } in &mut targets {
            observed.volume.iter().for_each(|volume| self.ctx.lint_tag_keys(&resource.arn, &volume.tags));
            self.attached_volumes.observe(self.ctx, &observed.id, observed.volume.as_ref(), &instances).await;
            observed.instances = Rc::clone(&instances);
            observed.verified_at = self.checkpoint.and_then(|checkpoint| checkpoint.verified_at(&observed.id));
        }
        let result = self.orphans.track_all(self.ctx, targets).await;
        for id in &result.verified {
            self.unverified.remove(id);
        }
        self.deferred.extend(result.deferred);
        self.deleted.extend(result.deleted);
        Ok(())
    }

    async fn update_instances(&mut self, targets: &[OrphanTarget]) -> Result<(), Error> {
        let ctx = self.ctx;
        if let Some(instances) = &mut self.instances {
            // The instances were listed before this page. A termination since then must not be taken for a detach.
            let was_detached = |target: &&OrphanTarget| {
                let mut attachments = target.observed.volume.iter().flat_map(|volume| &volume.attachments);
                attachments.all(|it| it.is_detaching) && target.resource.state().is_some_and(OrphanState::is_attached)
            };
            let stale = referenced_instances(targets.iter().filter(was_detached));
            let (fresh, instances) = (ctx.aws.instances(&stale).await?, Rc::make_mut(instances));
            stale.iter().for_each(|id| drop(instances.remove(id)));
            instances.extend(fresh);
        } else if !referenced_instances(targets).is_empty() {
            let all = ctx.aws.all_instances().await?;
            let instances = all.values().map(|instance| (instance.id.arn(&ctx.scope), instance)).collect();
            ctx.for_each_concurrent(instances, async |instance| {
                check_instance_tags(ctx, instance, Trigger::Sweep).await.map(drop)
            })
            .await;
            self.instances = Some(Rc::new(all));
        }
        Ok(())
    }

    fn is_late(&self) -> bool {
        self.stop_at.is_some_and(|stop_at| self.ctx.now() >= stop_at)
    }
}
