//! `opt-in` and `keep`: an operator's commands that tag many volumes.

mod api;

use std::collections::BTreeSet;

use remediator_core::ids::VolumeId;
use remediator_core::kubernetes::inventory::Coverage;
use remediator_core::outcome::Outcome;
use remediator_core::plan::Trigger;
use remediator_core::volumes::command_write::{CommandWrite, KEEP_CAUSE};
use remediator_core::volumes::delete_on_termination::{AttachmentId, is_requested};
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::reason::{ALREADY_TAGGED, NOT_TAGGED};
use remediator_core::volumes::tagging::{Clusters, NewTag, Request, choose_tag};

pub use self::api::TagApi;
use self::api::describe;
use super::observe::messages;
use crate::kubernetes::ClusterReader;
use crate::{Action, AwsError, Context, Error, ErrorKind, Permit, Resource, Stale, execute};

/// As many volumes as the last read before the call can describe in one request.
const BATCH_SIZE: usize = 200;
/// How often a batch is tried while its volumes keep changing.
const MAX_ATTEMPTS: usize = 5;
/// If this many calls are denied and none succeeds, the caller lacks the permission for every volume.
const MAX_DENIALS: usize = 32;
/// Terraform replaces an instance if the setting of an inline device differs from the code.
const NOT_OURS: &str = "remediator did not set it (if the instance's code sets it, change it there)";

/// What a command would do in one account and region.
pub struct TagPlan {
    request: Request,
    clusters: Clusters,
    /// For `keep`: the attached volumes, which may have `DeleteOnTermination`.
    attached: Vec<VolumeId>,
    /// In the order of the ids.
    pub to_tag: Vec<(Volume, NewTag)>,
    pub skipped: Vec<Outcome>,
}

impl TagPlan {
    /// If the context has a table, the plan uses its records.
    pub async fn read(ctx: &Context<'_, impl TagApi>, request: Request, ids: &[VolumeId]) -> Result<Self, Error> {
        let (mut volumes, mut clusters, mut attached) = (describe(ctx, ids).await?, Clusters::default(), Vec::new());
        match request {
            Request::Keep => attached.extend(volumes.values().filter(|it| it.is_attached()).map(|it| it.id.clone())),
            Request::OptIn => {
                for (id, state) in ctx.store.list::<OrphanState>().await? {
                    clusters.users.extend(state.ok().map(|stored| (id.into(), stored.value.clusters)));
                }
                let coverage = volumes.values().map(|volume| clusters.candidate(volume).coverage(true)).max();
                clusters.inventory =
                    ClusterReader::default().for_plan(ctx, coverage.unwrap_or(Coverage::Nothing)).await;
            }
        }
        let mut plan = Self { request, clusters, attached, to_tag: Vec::new(), skipped: Vec::new() };
        for id in BTreeSet::from_iter(ids) {
            let volume = volumes.remove(id);
            match choose_tag(request, volume.as_ref(), &plan.clusters, messages(ctx, id)) {
                Ok(tag) => plan.to_tag.extend(volume.map(|volume| (volume, tag))),
                Err(outcome) => plan.skipped.push(*outcome),
            }
        }
        Ok(plan)
    }

    /// The outcomes of the volumes that would be tagged.
    pub fn preview(&self, ctx: &Context<'_, impl TagApi>) -> Vec<Outcome> {
        self.to_tag.iter().map(|(volume, tag)| tag.planned(messages(ctx, &volume.id))).collect()
    }

    /// Tags the volumes, and reports an outcome for each. A volume that fails does not stop the others.
    pub async fn apply(&self, ctx: &Context<'_, impl TagApi>) {
        let tags: BTreeSet<_> = self.to_tag.iter().map(|(_, tag)| tag).collect();
        for tag in tags {
            let with_tag = self.to_tag.iter().filter(|(_, chosen)| chosen == tag);
            self.add_tag(ctx, tag, &Vec::from_iter(with_tag.map(|(volume, _)| volume.id.clone()))).await;
        }
        // The tag comes first, so that the function does not set it again.
        match describe(ctx, &self.attached).await {
            Ok(volumes) => {
                for volume in volumes.values() {
                    self.unset_delete_on_termination(ctx, volume).await;
                }
            }
            Err(error) => self.attached.iter().for_each(|id| ctx.report(error.outcome(ctx.job, &id.arn(&ctx.scope)))),
        }
    }

    /// `keep` does this itself, because the function may be paused or not deployed. A volume that EC2 would still
    /// delete with its instance gets an outcome that needs a person.
    async fn unset_delete_on_termination(&self, ctx: &Context<'_, impl TagApi>, volume: &Volume) {
        let is_newly_kept = self.to_tag.binary_search_by_key(&&volume.id, |(volume, _)| &volume.id).is_ok();
        // A read can miss that the function set it a moment before the volume was kept.
        let may_be_set = is_requested(volume) && is_newly_kept && !volume.spec.multi_attach;
        let attachments = volume.attachments.iter().filter(|it| it.delete_on_termination || may_be_set);
        for attachment in attachments.filter_map(AttachmentId::of) {
            let write = CommandWrite::UnsetDeleteOnTermination(&volume.id, &attachment);
            let obstacle = match is_requested(volume) {
                true => self.run(ctx, write).await.err().map(|error| format!("the call failed ({error})")),
                false => Some(NOT_OURS.to_owned()),
            };
            if let Some(obstacle) = obstacle {
                ctx.report(messages(ctx, &volume.id).unset_blocked(&attachment, KEEP_CAUSE, &obstacle));
            }
        }
    }

    /// EC2 refuses a whole call because of one volume, so a refused batch is split until that volume is alone.
    async fn add_tag(&self, ctx: &Context<'_, impl TagApi>, tag: &NewTag, ids: &[VolumeId]) {
        let mut batches = Vec::from_iter(ids.chunks(BATCH_SIZE).rev().map(<[_]>::to_vec));
        let (mut denials, mut has_succeeded) = (0, false);
        while let Some(mut ids) = batches.pop() {
            let Err(error) = self.run(ctx, CommandWrite::CreateTags(tag, &mut ids)).await else {
                has_succeeded = true;
                continue;
            };
            let refusal = if let Error::Aws(it) = &error { Some(it) } else { None };
            denials += usize::from(refusal.is_some_and(|it| it.kind == ErrorKind::AccessDenied));
            let may_be_one = refusal.is_some_and(|it| !it.is_retryable()) && (has_succeeded || denials < MAX_DENIALS);
            if may_be_one && ids.len() > 1 {
                batches.extend([ids.split_off(ids.len() / 2), ids]);
                continue;
            }
            for id in ids {
                let outcome = error.outcome(ctx.job, &id.arn(&ctx.scope));
                ctx.report(match refusal.filter(|it| it.code == "TagLimitExceeded") {
                    Some(_) => outcome.with_fix("Remove one of the volume's 50 tags, and run the command again."),
                    None => outcome,
                });
            }
        }
    }

    /// EC2 rejects the whole call if one volume was deleted after the last read, so that error is tried again.
    async fn run(&self, ctx: &Context<'_, impl TagApi>, mut write: CommandWrite<'_>) -> Result<(), Error> {
        let mut attempts = 1;
        loop {
            let mut resource = Resource::new(ctx.scope.account_arn(), "command", Trigger::Event, None);
            match execute(ctx, &mut resource, None, self, &mut write).await {
                Err(Error::Aws(error)) if error.kind == ErrorKind::NotFound && attempts < MAX_ATTEMPTS => attempts += 1,
                other => return other.map(drop),
            }
        }
    }
}

impl<'w, C: TagApi> Action<C, CommandWrite<'w>> for TagPlan {
    async fn verify(
        &self,
        ctx: &Context<'_, C>,
        write: &mut CommandWrite<'w>,
        _: bool,
    ) -> Result<Option<Stale>, Error> {
        // The other call names the volume, so EC2 rejects it if the attachment has ended. A stale read must not cancel it.
        let CommandWrite::CreateTags(tag, ids) = write else { return Ok(None) };
        let volumes = describe(ctx, ids).await?;
        ids.retain(|id| {
            let skipped = match choose_tag(self.request, volumes.get(id), &self.clusters, messages(ctx, id)) {
                Ok(chosen) if chosen == **tag => return true,
                // An earlier request with an unknown result can have added the tag.
                Err(outcome) if outcome.reason == ALREADY_TAGGED && has_tag(volumes.get(id), tag) => return true,
                Ok(_) => messages(ctx, id).outcome(NOT_TAGGED, "The volume's tags changed while the command ran."),
                Err(outcome) => *outcome,
            };
            ctx.report(skipped);
            false
        });
        Ok(ids.is_empty().then_some(Stale("every volume has changed")))
    }

    async fn call(&self, aws: &C, write: &CommandWrite<'w>, permit: Permit) -> Result<(), AwsError> {
        match write {
            CommandWrite::CreateTags(tag, ids) => aws.tag_volumes(permit, ids, tag).await,
            CommandWrite::UnsetDeleteOnTermination(id, attachment) => {
                aws.set_delete_on_termination(permit, id, attachment, false).await
            }
        }
    }
}

fn has_tag(volume: Option<&Volume>, tag: &NewTag) -> bool {
    volume.is_some_and(|volume| volume.tags.exact(tag.key) == Some(tag.value.as_str()))
}
