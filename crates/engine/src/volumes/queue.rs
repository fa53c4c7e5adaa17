//! What decides whether a volume that is due may move today: the pause, the cap and its snapshot.

use std::collections::BTreeMap;

use remediator_core::ids::VolumeId;
use remediator_core::outcome::Outcome;
use remediator_core::volumes::model::Snapshot;
use remediator_core::volumes::orphan::{Move, next_move};
use remediator_core::volumes::watch::Watch;

use super::budget::Grants;
use super::settle::Candidate;
use super::{VolumesApi, say, snapshot};
use crate::{Fault, Gate, Run};

pub(super) struct Queue {
    gate: Gate,
    pub grants: Grants,
    /// By token.
    snapshots: BTreeMap<String, Vec<Snapshot>>,
}

impl Queue {
    /// The candidates that are due take their places under the cap, in order.
    pub(super) async fn read(run: &Run<'_, impl VolumesApi>, candidates: &[Candidate]) -> Result<Self, Fault> {
        let due = || candidates.iter().filter(|candidate| candidate.due);
        let gate = run.gate().await?;
        let tokens: Vec<_> = due().filter_map(|due| due.stored.value.token()).map(str::to_owned).collect();
        let snapshots = snapshot::by_token(run, &tokens).await?;
        let requests: Vec<_> =
            due().filter(|_| !matches!(gate, Gate::Paused(_))).map(|due| (due.id.to_string(), 1)).collect();
        let grants = Grants::reserve(run, "deletes", run.settings.max_deletes_per_day, &requests).await?;
        Ok(Self { gate, grants, snapshots })
    }

    /// `None` for a volume whose clock is not running.
    pub(super) fn next_move(&self, run: &Run<'_, impl VolumesApi>, id: &VolumeId, watch: &Watch) -> Option<Move> {
        // A copy of the snapshot bears the same token, but not the volume.
        let bearers = watch.token().and_then(|token| self.snapshots.get(token));
        let snapshot = bearers.into_iter().flatten().find(|snapshot| snapshot.volume == *id);
        Some(next_move(watch.stage()?, snapshot, run.now()))
    }

    /// Why a volume that is due cannot move now, whatever CloudTrail says.
    pub(super) fn holds(&self, run: &Run<'_, impl VolumesApi>, id: &VolumeId, watch: &Watch) -> Option<Outcome> {
        let say = say(run, id);
        let intended = match self.next_move(run, id, watch)? {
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
