//! Makes the weekly list of untagged volumes during a sweep. It costs no call in an account that has none.

use remediator_core::plan::Trigger;
use remediator_core::record::SINGLETON_KEY;
use remediator_core::time::days;
use remediator_core::volumes::model::Volume;
use remediator_core::volumes::orphans::state::OrphanState;
use remediator_core::volumes::untagged::{UntaggedVolumes, WeeklyList, is_untagged};

use crate::runtime::error::ignore_conflict;
use crate::{Context, Error, GetResult, Platform};

const SUBJECT: &str = "untagged";

#[derive(Default)]
pub(super) struct Untagged {
    /// Read when the first untagged volume is listed.
    last: Option<GetResult<UntaggedVolumes>>,
    list: WeeklyList,
    /// Whether the sweep has listed every volume.
    pub is_complete: bool,
}

impl Untagged {
    pub async fn observe(&mut self, ctx: &Context<'_, impl Platform>, volume: &Volume, state: Option<&OrphanState>) {
        if ctx.topic().is_none() || !is_untagged(volume, state) {
            return;
        }
        if self.last.is_none() {
            self.last = Some(ctx.store.get(SINGLETON_KEY).await);
        }
        if let Some(Ok(Some(last))) = &self.last
            && last.value.is_due(ctx.now())
        {
            self.list.add(volume, &last.value, ctx.now());
        }
    }

    pub async fn notify(self, ctx: &Context<'_, impl Platform>) -> Result<(), Error> {
        let Some(last) = self.last.transpose()? else { return Ok(()) };
        let next = match last.as_ref().map(|last| &last.value) {
            None => UntaggedVolumes { since: ctx.now(), known: Default::default() },
            // A listing that never completes delays the list by only a day.
            Some(last) if last.is_due(ctx.store.opened_at - days((!self.is_complete).into())) => {
                let (outcomes, next) = self.list.finish(last, self.is_complete, ctx.env(Trigger::Sweep));
                // Notify before saving the record, so that a retry after a crash still notifies.
                ctx.notify_list(&ctx.scope.account_arn(), SUBJECT, &last.since.to_string(), outcomes).await?;
                next
            }
            Some(_) => return Ok(()),
        };
        ignore_conflict(ctx.store.put(SINGLETON_KEY, next, last.as_ref()).await).map(drop)
    }
}
