//! `opt-in` and `keep`: an operator's commands that tag many volumes.

mod api;
mod unset;

use std::cell::RefCell;
use std::collections::BTreeSet;

use remediator_core::change::Change;
use remediator_core::ids::VolumeId;
use remediator_core::kubernetes::inventory::Coverage;
use remediator_core::outcome::Outcome;
use remediator_core::plan::{Env, NoticeKey, Plan, Report, Trigger};
use remediator_core::record::Lease;
use remediator_core::scope::Job;
use remediator_core::text;
use remediator_core::volumes::messages::Messages;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::reason::{ALREADY_TAGGED, NOT_TAGGED, VOLUME_TAGGED};
use remediator_core::volumes::tagging::{Clusters, NewTag, Request, TagBatch, choose_tag};

pub use self::api::TagApi;
use self::api::describe;
use self::unset::unset_delete_on_termination;
use super::observe::messages;
use crate::kubernetes::ClusterReader;
use crate::{Action, ActionResult, AwsError, CallResult, Context, Error, ErrorKind, Permit, Resource, execute};

/// As many volumes as the last read before the call can describe in one request.
const BATCH_SIZE: usize = 200;
/// How often a batch is tried while its volumes keep changing.
const MAX_ATTEMPTS: usize = 5;
/// If this many calls are denied and none succeeds, the caller lacks the permission for every volume.
const MAX_DENIALS: usize = 32;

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
        let is_new = |id: &VolumeId| self.to_tag.binary_search_by_key(&id, |(volume, _)| &volume.id).is_ok();
        unset_delete_on_termination(ctx, &self.attached, is_new).await;
    }

    /// EC2 refuses a whole call because of one volume, so a refused batch is split until that volume is alone.
    async fn add_tag(&self, ctx: &Context<'_, impl TagApi>, tag: &NewTag, ids: &[VolumeId]) {
        let mut batches = Vec::from_iter(ids.chunks(BATCH_SIZE).rev().map(<[_]>::to_vec));
        let (mut denials, mut has_succeeded) = (0, false);
        while let Some(batch) = batches.pop() {
            let action = CreateTags { plan: self, tag, ids: RefCell::new(batch) };
            let Err(error) = action.run(ctx).await else {
                has_succeeded = true;
                continue;
            };
            let (mut ids, refusal) = (action.ids.take(), if let Error::Aws(it) = &error { Some(it) } else { None });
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
}

struct CreateTags<'a> {
    plan: &'a TagPlan,
    tag: &'a NewTag,
    /// The last read removes each volume for which the tag is no longer right.
    ids: RefCell<Vec<VolumeId>>,
}

impl CreateTags<'_> {
    /// EC2 rejects the whole call if one volume was deleted after the last read, so that error is tried again.
    async fn run(&self, ctx: &Context<'_, impl TagApi>) -> Result<(), Error> {
        let mut attempts = 1;
        loop {
            let mut resource = Resource::new(ctx.scope.account_arn(), self.tag.key, Trigger::Event, None);
            match execute(ctx, &mut resource, None, self).await {
                Err(Error::Aws(error)) if error.kind == ErrorKind::NotFound && attempts < MAX_ATTEMPTS => attempts += 1,
                other => return other.map(drop),
            }
        }
    }
}

impl<C: TagApi> Action<C> for CreateTags<'_> {
    type State = TagBatch;
    type Output = ();
    type Stale = &'static str;

    const IS_IDEMPOTENT: bool = true;

    fn operation(&self) -> &'static str {
        "ec2:CreateTags"
    }

    fn intent(&self, env: Env<'_>) -> (Outcome, Option<NoticeKey>) {
        let message = format!("Would tag {}.", text::pluralize(self.ids.borrow().len(), "volume"));
        (Outcome::new(Job::Volumes, env.scope.account_arn(), VOLUME_TAGGED, message), None)
    }

    fn change(&self) -> Option<Change> {
        None
    }

    fn leased(&self, _planned: Option<TagBatch>, lease: Lease) -> TagBatch {
        TagBatch(lease)
    }

    fn is_in_progress(&self, _state: &TagBatch) -> bool {
        true
    }

    async fn verify(&self, ctx: &Context<'_, C>) -> Result<Option<&'static str>, Error> {
        let mut ids = self.ids.borrow().clone();
        let volumes = describe(ctx, &ids).await?;
        ids.retain(|id| {
            let skipped = match choose_tag(self.plan.request, volumes.get(id), &self.plan.clusters, messages(ctx, id)) {
                Ok(tag) if tag == *self.tag => return true,
                // An earlier request with an unknown result can have added the tag.
                Err(outcome) if outcome.reason == ALREADY_TAGGED && has_tag(volumes.get(id), self.tag) => return true,
                Ok(_) => messages(ctx, id).outcome(NOT_TAGGED, "The volume's tags changed while the command ran."),
                Err(outcome) => *outcome,
            };
            ctx.report(skipped);
            false
        });
        let stale = ids.is_empty().then_some("every volume has changed");
        self.ids.replace(ids);
        Ok(stale)
    }

    async fn call(&self, aws: &C, permit: Permit) -> Result<(), AwsError> {
        let ids = self.ids.borrow().clone();
        aws.tag_volumes(permit, &ids, self.tag).await
    }

    fn finish(&self, _leased: TagBatch, result: &ActionResult<C, Self>, env: Env<'_>) -> Plan<TagBatch> {
        let tagged = if matches!(result, CallResult::Ok(())) { self.ids.take() } else { Vec::new() };
        let report = |id| Report::from(self.tag.added(Messages { scope: env.scope, settings: env.settings, id }));
        Plan { reports: tagged.iter().map(report).collect(), ..Plan::new(None) }
    }
}

fn has_tag(volume: Option<&Volume>, tag: &NewTag) -> bool {
    volume.is_some_and(|volume| volume.tags.exact(tag.key) == Some(tag.value.as_str()))
}
