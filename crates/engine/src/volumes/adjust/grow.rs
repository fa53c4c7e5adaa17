//! Starts a resize: claim, take a share of the cap, record, look once more, modify.

use remediator_core::change::{Change, ChangeState};
use remediator_core::ids::VolumeId;
use remediator_core::record::Claim;
use remediator_core::volumes::budget::Budget;
use remediator_core::volumes::resize::{GROW_VOLUME, Growth, Resize, Stage, Step};
use serde_json::json;

use super::resize::{PROGRESS, STANDING, plan};
use super::{Case, ModifyApi, cause, conclude};
use crate::fault::unless_contended;
use crate::volumes::budget::Grants;
use crate::volumes::say;
use crate::volumes::tell::Voice;
use crate::{AwsError, ErrorKind, Fault, Gate, Run};

const BUDGET: &str = "gib";
/// One apply can tag many instances, and their events all want the day's one record.
const RESERVE_TRIES: usize = 10;

/// The day's budget, as this invocation last knew it.
#[derive(Default)]
pub(super) struct Cap(Option<Budget>);

impl Cap {
    /// Whether the growth seems to fit. It saves a claim, at every sweep, for each volume that has to wait.
    pub(super) async fn has_room(
        &mut self,
        run: &Run<'_, impl ModifyApi>,
        id: &VolumeId,
        growth: &Growth,
    ) -> Result<bool, Fault> {
        let budget = match &mut self.0 {
            Some(budget) => budget,
            unread => {
                let stored = run.store.get::<Budget>(&Budget::id(BUDGET, run.now())).await?;
                unread.insert(stored.map_or_else(|| Budget::new(run.now()), |stored| stored.value))
            }
        };
        Ok(!budget.grant(run.settings.max_gib_added_per_day, &[(growth.grant_key(id), growth.added())]).is_empty())
    }

    /// Only for a call that is known not to have been made, and only under the volume's claim.
    async fn give_back(&mut self, run: &Run<'_, impl ModifyApi>, key: &str) -> Result<(), Fault> {
        let left = run.store.update(&Budget::id(BUDGET, run.now()), |last: Option<&Budget>| last?.without(key)).await?;
        self.0 = left.map(|stored| stored.value);
        Ok(())
    }
}

async fn reserve(run: &Run<'_, impl ModifyApi>, id: &VolumeId, growth: &Growth) -> Result<Grants, Fault> {
    let request = [(growth.grant_key(id), growth.added())];
    for _ in 0..RESERVE_TRIES {
        match Grants::reserve(run, BUDGET, run.settings.max_gib_added_per_day, &request).await {
            Err(Fault::Contended) => {}
            other => return other,
        }
    }
    Err(Fault::Contended)
}

enum Attempt {
    Started,
    Capped,
    /// Something is not as it was planned. It names what.
    Differed(&'static str),
    Turned(AwsError),
}

pub(super) async fn grow(
    run: &Run<'_, impl ModifyApi>,
    case: &Case<Resize>,
    growth: Growth,
    cap: &mut Cap,
) -> Result<(), Fault> {
    let (id, say, now) = (&case.id, say(run, &case.id), run.now());
    // Every try at one size is one change, unless a modification has begun and failed.
    let retried = case.record().filter(|last| !matches!(last.stage, Stage::Failed { .. }));
    let in_doubt = retried.filter(|last| last.is_in_doubt(now));
    let mut change = Change {
        summary: format!("Grow {growth}."),
        cause: format!("the tag {} on {}", growth.tag_key(), growth.instance),
        before: json!({"gib": growth.from}),
        after: json!(growth),
        ..Change::new(run.job, &id.arn(&run.scope), GROW_VOLUME, now)
    };
    change.id = retried.map_or(change.id, |last| last.change.clone());
    let asked_at = in_doubt.map_or(now, |last| last.asked_at);
    let at = |stage| Resize { growth: growth.clone(), change: change.id.clone(), asked_at, stage };

    let claim = run.claim();
    let claimed = run.store.put(id.as_str(), at(Stage::Asking { claim }), case.stored.as_ref()).await?;
    let lapsed = || Stage::Asking { claim: Claim { until: run.now() } };
    let size = growth.to.to_string();
    let (stage, why, said) = match attempt(run, id, &growth, &change).await {
        Ok(Attempt::Started) => {
            let started = at(Stage::Modifying);
            run.announce(say.resize_started(&started), PROGRESS, change.id.as_str()).await?;
            // If the record has moved on, the modification's own event has taken it further.
            unless_contended(run.store.put(id.as_str(), started, Some(&claimed)).await)?;
            return run.clear(&change.resource, STANDING).await;
        }
        // The call may have been made, or may yet be. The next look asks EC2 before it tries again.
        Ok(Attempt::Turned(error)) if error.kind == ErrorKind::Retry => {
            return run.store.put(id.as_str(), at(lapsed()), Some(&claimed)).await.and(Err(error.into()));
        }
        Ok(Attempt::Capped) => {
            let said = run.announce(say.growth_capped(&growth), STANDING, &size).await.map(drop);
            (Stage::Deferred, "the day's cap was reached".to_owned(), said)
        }
        Ok(Attempt::Differed(what)) => {
            run.report(say.recheck_differed(what));
            (Stage::Deferred, format!("{what} changed"), Ok(()))
        }
        Ok(Attempt::Turned(error)) if error.kind == ErrorKind::Busy => {
            let said = run.announce(say.resize_deferred(&growth, &cause(&error)), STANDING, &size).await.map(drop);
            (Stage::Deferred, cause(&error), said)
        }
        Ok(Attempt::Turned(error)) if error.kind == ErrorKind::Refused => {
            let outcome = say.resize_stuck(&growth, false, &cause(&error), claimed.value.retry_at());
            (
                Stage::Refused { why: cause(&error) },
                cause(&error),
                run.announce(outcome, STANDING, &size).await.map(drop),
            )
        }
        Ok(Attempt::Turned(error)) => (Stage::Deferred, cause(&error), Err(error.into())),
        Err(fault) => (Stage::Deferred, fault.to_string(), Err(fault)),
    };
    // What stopped this try may be an earlier one of ours, which EC2's reads do not show yet.
    let closed = async {
        if in_doubt.is_none() {
            cap.give_back(run, &growth.grant_key(id)).await?;
            conclude(run, &change.id, ChangeState::Failed, Some(&why)).await?;
        }
        Ok(())
    }
    .await;
    let stage = if in_doubt.is_none() && closed.is_ok() { stage } else { lapsed() };
    let released = run.store.put(id.as_str(), at(stage), Some(&claimed)).await;
    said.and(closed).and(released.map(drop))
}

async fn attempt(
    run: &Run<'_, impl ModifyApi>,
    id: &VolumeId,
    growth: &Growth,
    change: &Change,
) -> Result<Attempt, Fault> {
    let (grants, key) = (reserve(run, id, growth).await?, growth.grant_key(id));
    if !grants.allow(run, &key) {
        return Ok(Attempt::Capped);
    }
    run.store.record(change).await?;
    if run.gate().await? != Gate::Open {
        return Ok(Attempt::Differed("the pause"));
    }
    let fresh = Case::read(run, id, None).await?;
    if plan(run, &fresh, None, Voice::Event) != Some((growth.clone(), Step::Grow)) {
        return Ok(Attempt::Differed("the volume or a tag"));
    }
    if !grants.allow(run, &key) {
        return Ok(Attempt::Differed("the day"));
    }
    Ok(run.aws.grow_volume(id, growth.to).await.map_or_else(Attempt::Turned, |()| Attempt::Started))
}
