//! The reads that the orphan planner asks for.

use std::collections::BTreeSet;

use futures_util::lock::Mutex;
use remediator_core::change::ChangeState;
use remediator_core::event::CloudTrailEvent;
use remediator_core::ids::{ChangeId, VolumeId};
use remediator_core::volumes::orphans::grace::GRACE_SUBJECT;
use remediator_core::volumes::orphans::observed::{Lookup, Observed};
use remediator_core::volumes::orphans::schedule::GroupName;
use remediator_core::volumes::reason;
use remediator_core::volumes::retention::state::DeletedVolume;

use super::cleanup::start_retention;
use crate::kubernetes::{ClusterReader, KubernetesApi};
use crate::runtime::store::decode_payload;
use crate::{Caller, Context, Error, LookupAttribute, Platform};

/// What is read at most once in an invocation.
#[derive(Default)]
pub(super) struct LookupCache {
    /// The groups that exist and do not run.
    sleeping_groups: Mutex<Option<Result<BTreeSet<GroupName>, Error>>>,
}

impl LookupCache {
    pub(super) async fn lookup(
        &self,
        ctx: &Context<'_, impl KubernetesApi>,
        clusters: &ClusterReader,
        observed: &mut Observed,
        what: Lookup,
    ) -> Result<(), Error> {
        let Observed { id, lookups, .. } = observed;
        match what {
            Lookup::Notice(grace_id) => {
                let status =
                    ctx.notice_status(&id.arn(&ctx.scope), GRACE_SUBJECT, reason::GRACE_RUNNING, &grace_id).await;
                lookups.notice = Some(status?);
            }
            Lookup::SleepingGroup(names) => lookups.sleeping_group = Some(self.sleeping_group(ctx, &names).await?),
            Lookup::Clusters(coverage) => lookups.clusters = Some(clusters.for_plan(ctx, coverage).await),
            Lookup::Deletion { change, token } => {
                let deleted = own_deletion(ctx, id, &change).await?;
                if let Some(deleted) = &deleted {
                    start_retention(ctx, &token, (id, deleted.snapshot.as_ref()), &change).await?;
                }
                lookups.deletion = Some(deleted.map(Box::new));
            }
        }
        Ok(())
    }

    async fn sleeping_group(
        &self,
        ctx: &Context<'_, impl KubernetesApi>,
        names: &BTreeSet<GroupName>,
    ) -> Result<Option<GroupName>, Error> {
        let mut cached = self.sleeping_groups.lock().await;
        let sleeping = match &mut *cached {
            Some(sleeping) => sleeping,
            empty => empty.insert(ctx.aws.group_summaries().await.map_err(Error::from).map(|groups| {
                let sleeping = groups.iter().filter(|group| !group.is_running);
                sleeping.flat_map(|group| GroupName::all_of(Some(&group.name), &group.tags)).collect()
            })),
        };
        Ok(sleeping.as_ref().map_err(Error::clone)?.intersection(names).last().cloned())
    }
}

/// The volume is gone after an attempt with an unknown result. The deletion counts as ours, so that it can be undone,
/// unless the attempt never started or CloudTrail shows that another caller deleted the volume.
async fn own_deletion(
    ctx: &Context<'_, impl Platform>,
    volume: &VolumeId,
    id: &ChangeId,
) -> Result<Option<DeletedVolume>, Error> {
    let entry = ctx.history().get(id).await?.map(|stored| stored.value);
    let Some(entry) = entry.filter(|entry| entry.state != ChangeState::Failed) else { return Ok(None) };
    if let (ChangeState::Started, Caller::Lambda { name, .. }) = (entry.state, &ctx.caller) {
        // The deletion is among the volume's last events, and the first page has the newest.
        let attribute = LookupAttribute::ResourceName(volume.as_str());
        let page = ctx.aws.lookup_events_page(attribute, entry.at, None, None).await?;
        let is_deletion = |call: &&CloudTrailEvent| call.event_name == "DeleteVolume" && call.error_code.is_none();
        let deletions: Vec<_> = page.items.iter().filter(is_deletion).collect();
        if !deletions.is_empty() && !deletions.iter().any(|call| call.is_from_session(name)) {
            return Ok(None);
        }
    }
    decode_payload(&entry, &entry.before).map(Some)
}
