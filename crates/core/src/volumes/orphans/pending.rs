//! The limit on pending snapshots. AWS's own quota is shared with the user's backups, so it must not be filled.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ids::VolumeId;
use crate::record::{Lease, Record};
use crate::text;
use crate::volumes::model::{Snapshot, SnapshotState};
use crate::volumes::orphans::limits::{EXPECTED_SNAPSHOT_TIME, Slot};

/// Keeps the record small. Each sweep fills the queue again, and 25 slots clear about this many in an hour.
const MAX_QUEUE_LENGTH: usize = 250;

/// One record for all invocations. A slot is reserved here before `CreateSnapshot` is called.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingSnapshots {
    /// By the snapshot's token.
    pub slots: BTreeMap<String, Reservation>,
    /// The volumes that wait for a slot, in order. The event of a snapshot starts the next ones.
    pub queue: Vec<VolumeId>,
}

impl Record for PendingSnapshots {
    const KIND: &'static str = "pending-snapshots";
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub volume: VolumeId,
    /// The snapshot is created before this lease ends, or never.
    pub lease: Lease,
}

impl PendingSnapshots {
    /// The tokens of the slots that are free. `snapshots` has what EC2 showed for every token, in a read at `read_at`.
    pub fn ended(&self, snapshots: &BTreeMap<String, Vec<Snapshot>>, read_at: Timestamp) -> BTreeSet<String> {
        let has_ended = |(token, slot): &(&String, &Reservation)| match original(snapshots, token, &slot.volume) {
            Some(snapshot) => snapshot.state != SnapshotState::Pending,
            None => !slot.lease.is_held(read_at),
        };
        self.slots.iter().filter(has_ended).map(|(token, _)| token.clone()).collect()
    }

    pub fn release(&mut self, tokens: &BTreeSet<String>) {
        self.slots.retain(|token, _| !tokens.contains(token));
    }

    pub fn free_slots(&self, limit: u32) -> usize {
        (limit as usize).saturating_sub(self.slots.len())
    }

    /// Reserves up to `max_count` slots for the first volumes, and queues the others. `nonce` must be random.
    pub fn reserve(
        &mut self,
        volumes: &[VolumeId],
        limit: u32,
        max_count: usize,
        (lease, nonce): (Lease, u64),
        now: Timestamp,
    ) -> Vec<Slot> {
        let mut slots = Vec::with_capacity(volumes.len());
        let leased = self.slots.values().filter(|slot| slot.lease.is_held(now));
        let leased: BTreeSet<_> = leased.map(|slot| slot.volume.clone()).collect();
        let (mut count, is_limited) = (self.free_slots(limit).min(max_count), self.free_slots(limit) < volumes.len());
        // The record is up to date only if the limit matters, because only then were the snapshots read.
        let oldest = self.slots.values().map(|slot| slot.lease.until).min().filter(|_| is_limited);
        let expected_end = oldest.map(|until| until + EXPECTED_SNAPSHOT_TIME);
        self.queue.retain(|queued| !volumes.contains(queued));
        for volume in volumes {
            slots.push(if leased.contains(volume) {
                Slot::Leased
            } else if count > 0 {
                count -= 1;
                // A token is used for one call only, so that it identifies one snapshot.
                let token = text::digest(&[volume.as_str(), &now.to_string(), &nonce.to_string()]);
                self.slots.insert(token.clone(), Reservation { volume: volume.clone(), lease });
                Slot::Reserved(token)
            } else {
                self.queue.push(volume.clone());
                Slot::Unavailable(expected_end)
            });
        }
        self.queue.truncate(MAX_QUEUE_LENGTH);
        slots
    }
}

/// The snapshot of this volume with this token. A copy of a snapshot has the same tags, but not the same volume id.
pub fn original<'a>(
    snapshots: &'a BTreeMap<String, Vec<Snapshot>>,
    token: &str,
    volume: &VolumeId,
) -> Option<&'a Snapshot> {
    snapshots.get(token)?.iter().find(|snapshot| snapshot.volume == *volume)
}
