//! The deleted volumes, and the snapshots of all deletions, also of those that were cancelled.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use super::item::{Item, Kind, was_made};
use crate::change::{Change, ChangeState, HISTORY_RETENTION};
use crate::ids::{SnapshotId, VolumeId};
use crate::prices::PriceList;
use crate::tags::Tags;
use crate::time::days;
use crate::volumes::model::Volume;
use crate::volumes::retention::state::{
    DELETE_SNAPSHOT, DELETE_VOLUME, DeletedVolume, RESTORE_VOLUME, SnapshotRecord, SnapshotSource,
};

/// What EC2 shows now. It reveals a restore that was made without the table.
#[derive(Clone, Debug, Default)]
pub struct LiveVolumes {
    pub volumes: BTreeMap<VolumeId, Volume>,
    /// The snapshots from which an existing volume was created.
    pub restored: BTreeSet<SnapshotId>,
}

/// The `before` of a `delete-snapshot` change.
#[derive(Deserialize)]
struct DeletedSnapshot {
    snapshot: SnapshotId,
    volume: VolumeId,
    source: Option<SnapshotSource>,
}

/// A snapshot whose volume was not deleted.
struct UnusedSnapshot {
    volume: VolumeId,
    source: Option<SnapshotSource>,
    /// The start of its retention period, for a record that has no source.
    released_at: Timestamp,
    until: Timestamp,
}

/// The records of the `volumes` job in one account and region.
pub struct VolumeHistory<'a> {
    deletions: Vec<(&'a Change, DeletedVolume)>,
    /// The restores from Recycle Bin. A restore from the snapshot leaves the deleted volume there.
    recoveries: Vec<&'a Change>,
    expired: BTreeMap<SnapshotId, Timestamp>,
    unused: BTreeMap<SnapshotId, UnusedSnapshot>,
    now: Timestamp,
}

fn payload<'a, T: Deserialize<'a>>(change: &'a Change) -> Result<T, String> {
    T::deserialize(&change.before).map_err(|error| format!("the history entry {} cannot be read: {error}", change.id))
}

impl<'a> VolumeHistory<'a> {
    /// `retention` is the deployed retention period of snapshots.
    pub fn new(
        history: &'a [Change],
        records: Vec<SnapshotRecord>,
        retention: SignedDuration,
        now: Timestamp,
    ) -> Result<Self, String> {
        let made = |action| history.iter().filter(move |change| change.action == action && was_made(change));
        let deletions = made(DELETE_VOLUME).map(|change| Ok((change, payload(change)?)));
        let deletions: Vec<(_, DeletedVolume)> = deletions.collect::<Result<_, String>>()?;
        let (mut expired, mut unused) = (BTreeMap::new(), BTreeMap::new());
        for SnapshotRecord { snapshot, volume, source, retention, .. } in records {
            let released_at = retention.map_or(now, |it| it.at);
            unused.extend(snapshot.map(|id| (id, UnusedSnapshot { volume, source, released_at, until: now })));
        }
        for change in made(DELETE_SNAPSHOT) {
            let (DeletedSnapshot { snapshot, volume, source }, until) = (payload(change)?, change.at);
            expired.insert(snapshot.clone(), until);
            unused.insert(snapshot, UnusedSnapshot { volume, source, released_at: until - retention, until });
        }
        for snapshot in deletions.iter().filter_map(|(_, deleted)| deleted.snapshot.as_ref()) {
            unused.remove(snapshot);
        }
        let has_same_id = |it: &&Change| it.after["volume"].as_str().is_some_and(|id| it.resource.ends_with(id));
        Ok(Self { deletions, recoveries: made(RESTORE_VOLUME).filter(has_same_id).collect(), expired, unused, now })
    }

    pub fn is_empty(&self) -> bool {
        self.deletions.is_empty() && self.unused.is_empty()
    }

    /// The volumes and the snapshots to look up for [`LiveVolumes`].
    pub fn ids_to_read(&self) -> (Vec<VolumeId>, Vec<SnapshotId>) {
        let deleted = self.deletions.iter().filter(|(change, _)| change.state == ChangeState::Done).map(|it| &it.1);
        let without_size = self.unused.values().filter(|it| it.source.is_none()).map(|it| it.volume.clone());
        let volumes: BTreeSet<_> = deleted.clone().map(|it| it.volume.clone()).chain(without_size).collect();
        (Vec::from_iter(volumes), deleted.filter_map(|it| it.snapshot.clone()).collect())
    }

    pub fn items(&self, live: &LiveVolumes, prices: &PriceList) -> Vec<Item> {
        let snapshot = |source: Option<(u32, &Tags)>, from, until| {
            let gib = source.map(|(gib, _)| gib);
            let monthly_usd = prices.snapshot_gib.zip(gib).map(|(price, gib)| price * f64::from(gib));
            let kind = Kind::Snapshot { from, until, gib: gib.unwrap_or(0).into(), monthly_usd };
            Item { tags: source.map(|(_, tags)| tags.clone()).unwrap_or_default(), kind }
        };
        let mut items = Vec::new();
        for (change, deleted) in &self.deletions {
            items.push(self.deletion(change, deleted, live, prices));
            // The entry gets its expiry when the snapshot is found to be gone, whoever deleted it.
            let gone_at = change.expires_at.map(|at| at - HISTORY_RETENTION).filter(|at| *at > change.at);
            let expired_at = deleted.snapshot.as_ref().and_then(|id| self.expired.get(id)).copied();
            let until = expired_at.or(gone_at).unwrap_or(self.now);
            items.push(snapshot(Some((deleted.shape.size.0, &deleted.tags)), change.at, until));
        }
        for UnusedSnapshot { volume, source, released_at, until } in self.unused.values() {
            let existing = || live.volumes.get(volume).map(|it| (it.spec.size.0, &it.tags));
            let deleted_later = || {
                let (_, deleted) = self.deletions.iter().find(|(_, deleted)| deleted.volume == *volume)?;
                Some((deleted.shape.size.0, &deleted.tags))
            };
            let size = source.as_ref().map(|it| (it.gib, &it.tags)).or_else(existing).or_else(deleted_later);
            items.push(snapshot(size, source.as_ref().map_or(*released_at, |it| it.at), *until));
        }
        items
    }

    fn deletion(&self, change: &Change, deleted: &DeletedVolume, live: &LiveVolumes, prices: &PriceList) -> Item {
        let is_restored = change.state == ChangeState::Undone
            || live.volumes.contains_key(&deleted.volume)
            || deleted.snapshot.as_ref().is_some_and(|id| live.restored.contains(id));
        let recoveries = self.recoveries.iter().filter(|it| it.resource == change.resource && it.at >= change.at);
        let exit_at = change.at + days(deleted.recycle_bin_days.unwrap_or(0).into());
        let kind = Kind::Deletion {
            at: change.at,
            saves_until: (!is_restored).then_some(self.now),
            recycled_until: recoveries.map(|it| it.at).fold(exit_at.min(self.now), Timestamp::min),
            gib: deleted.shape.size.0.into(),
            monthly_cents: prices.monthly_cents(&deleted.shape),
        };
        Item { tags: deleted.tags.clone(), kind }
    }
}
