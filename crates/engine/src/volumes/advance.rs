//! Takes volumes whose grace is over to their snapshot and their deletion: the cap, CloudTrail, a fresh read.

use std::collections::BTreeMap;

use remediator_core::ids::VolumeId;
use remediator_core::outcome::Outcome;
use remediator_core::volumes::model::{Snapshot, Volume, VolumeState};
use remediator_core::volumes::orphan::{Move, Step, next_move};
use remediator_core::volumes::reason;
use remediator_core::volumes::watch::Watch;

use super::budget::Grants;
use super::events::{instances_named, look_up};
use super::settle::{Candidate, Look, Scene, plan, record, save};
use super::tell::{PROGRESS, Voice, spell, tell};
use super::{VolumesApi, delete, history, say, snapshot};
use crate::{Fault, Gate, Run, Stored};

/// A volume that has just passed every check but the last look.
pub(super) struct Cleared<'a> {
    pub volume: &'a Volume,
    pub stored: &'a Stored<Watch>,
    /// The record as it should now be. It has a clock.
    pub watch: Watch,
    pub cause: String,
    pub grants: &'a Grants,
}

/// What decides whether a volume that is due may move today.
struct Queue {
    gate: Gate,
    grants: Grants,
    snapshots: BTreeMap<String, Vec<Snapshot>>,
}

pub(super) async fn advance(
    run: &Run<'_, impl VolumesApi>,
    mut candidates: Vec<Candidate>,
    voice: Voice,
) -> Result<(), Fault> {
    if candidates.is_empty() {
        return Ok(());
    }
    // Volumes that have a snapshot go first, so that none is taken for a volume that the cap will hold back.
    candidates.sort_by_cached_key(|Candidate { id, stored, .. }| {
        let clock = stored.value.clock.as_ref().map(|clock| (clock.failures, clock.first_seen));
        (stored.value.token().is_none(), clock, id.clone())
    });
    let queue = Queue::read(run, &candidates).await?;

    let (mut held, mut going) = (Vec::new(), Vec::new());
    for candidate in &candidates {
        match queue
            .holds(run, &candidate.id, &candidate.stored.value)
            .filter(|_| candidate.due && !candidate.wants_check)
        {
            Some(outcome) => held.push((outcome.resource.clone(), (outcome, &candidate.stored.value))),
            None => going.push(candidate),
        }
    }
    let moved = move_on(run, &going, &queue, voice).await;
    run.side_by_side(held, async |(outcome, watch)| hold(run, outcome, watch).await).await;
    moved
}

async fn move_on(
    run: &Run<'_, impl VolumesApi>,
    going: &[&Candidate],
    queue: &Queue,
    voice: Voice,
) -> Result<(), Fault> {
    if going.is_empty() {
        return Ok(());
    }
    let evidence = history::read(run, going).await?;
    let at = run.now();
    let looks =
        look_up(run, going.iter().map(|going| (going.id.clone(), Some(going.stored.clone()))).collect()).await?;
    let instances = run.aws.instances(&instances_named(&looks)).await?;
    let scene = Scene { instances: &instances, survey: None, evidence: &evidence, at, can_check: true, voice };

    let work = async |Look { id, stored, volume }| {
        let (Some(volume), Some(stored)) =
            (volume.filter(|volume: &Volume| volume.state != VolumeState::Gone), &stored)
        else {
            return delete::gone(run, &id, stored, voice).await;
        };
        let plan = plan(run, &volume, Some(&stored.value), scene).await?;
        let (Step::Due { consent, cleared: true }, Some(stage)) = (&plan.step, plan.watch.stage()) else {
            record(run, &volume, Some(stored), &plan).await?;
            return tell(run, &volume, Some(&stored.value), &plan, scene).await;
        };
        let next = next_move(stage, queue.snapshot(&id, &plan.watch), run.now());
        if let Some(outcome) = queue.holds(run, &id, &plan.watch) {
            save(run, &id, Some(stored), plan.watch.clone()).await?;
            return hold(run, outcome, &plan.watch).await;
        }
        let cause = format!("unattached through its grace, and {consent}");
        let cleared = Cleared { volume: &volume, stored, watch: plan.watch, cause, grants: &queue.grants };
        match next {
            Move::TakeSnapshot => snapshot::take(run, cleared).await,
            Move::Retry(snapshot, why) => snapshot::failed(run, cleared, &snapshot, &why).await,
            Move::Delete(snapshot) => delete::delete(run, cleared, snapshot).await,
            Move::Claimed | Move::Await(_) => Err(Fault::Contended),
        }
    };
    // EC2 limits snapshots and deletions apart, so neither need queue behind the other.
    let (late, early): (Vec<_>, Vec<_>) = looks
        .into_iter()
        .map(|look| (look.id.arn(&run.scope), look))
        .partition(|(_, look)| look.stored.as_ref().is_some_and(|stored| stored.value.token().is_some()));
    futures_util::join!(run.each("deletions", late, &work), run.each("orphans", early, &work));
    Ok(())
}

/// The start of a snapshot has been announced already, so the wait for it is not.
pub(super) async fn hold(run: &Run<'_, impl VolumesApi>, outcome: Outcome, watch: &Watch) -> Result<(), Fault> {
    let is_news = ![reason::SNAPSHOT_PENDING, remediator_core::reason::CLAIMED].contains(&outcome.reason);
    match watch.clock.as_ref().filter(|_| is_news) {
        Some(clock) => drop(run.announce(outcome, PROGRESS, &spell(clock)).await?),
        None => run.report(outcome),
    }
    Ok(())
}

impl Queue {
    async fn read(run: &Run<'_, impl VolumesApi>, candidates: &[Candidate]) -> Result<Self, Fault> {
        let due = || candidates.iter().filter(|candidate| candidate.due);
        let gate = run.gate().await?;
        let tokens: Vec<_> = due().filter_map(|due| due.stored.value.token()).map(str::to_owned).collect();
        let snapshots = snapshot::by_token(run, &tokens).await?;
        let requests: Vec<_> =
            due().filter(|_| !matches!(gate, Gate::Paused(_))).map(|due| (due.id.to_string(), 1)).collect();
        let grants = Grants::reserve(run, "deletes", run.settings.max_deletes_per_day, &requests).await?;
        Ok(Self { gate, grants, snapshots })
    }

    /// The snapshot that counts for this volume. A copy of it bears the same token, but not the volume.
    fn snapshot(&self, id: &VolumeId, watch: &Watch) -> Option<&Snapshot> {
        self.snapshots.get(watch.token()?)?.iter().find(|snapshot| snapshot.volume == *id)
    }

    /// Why a volume that is due cannot move now, whatever CloudTrail says.
    fn holds(&self, run: &Run<'_, impl VolumesApi>, id: &VolumeId, watch: &Watch) -> Option<Outcome> {
        let say = say(run, id);
        let intended = match next_move(watch.stage()?, self.snapshot(id, watch), run.now()) {
            Move::Claimed => return Some(say.claimed()),
            Move::Await(snapshot) => return Some(say.snapshot_pending(&snapshot)),
            Move::Retry(..) => return None,
            Move::TakeSnapshot => say.snapshot_started(None),
            Move::Delete(snapshot) => say.will_delete(&snapshot),
        };
        match self.gate {
            Gate::Paused(_) => self.gate.withhold(&intended),
            Gate::Open | Gate::Observing => (!self.grants.allow(run, id.as_str())).then(|| say.capped()),
        }
    }
}
