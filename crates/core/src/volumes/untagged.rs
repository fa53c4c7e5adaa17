//! The weekly list of the unattached volumes that no tag applies to, and that no earlier list had.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::ids::VolumeId;
use crate::notice::MAX_DETAILED_VOLUMES;
use crate::notice::volume_row::{VolumeEvent, VolumeRow};
use crate::outcome::Outcome;
use crate::plan::Env;
use crate::reason::NOT_OPTED_IN;
use crate::record::Record;
use crate::text::pluralize;
use crate::time::days;
use crate::volumes::messages::messages;
use crate::volumes::model::Volume;
use crate::volumes::orphans::eligibility::SkipReason;
use crate::volumes::orphans::state::OrphanState;

const INTERVAL: SignedDuration = days(7);
/// A younger volume may be about to be attached.
const MIN_AGE: SignedDuration = days(1);
/// The list and the remembered ids are each one item, which holds 400 KB.
const MAX_LISTED: usize = 400;
const MAX_REMEMBERED: usize = 15_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UntaggedVolumes {
    /// When the last list was made, or when the first such volume was seen.
    pub since: Timestamp,
    pub known: BTreeSet<VolumeId>,
}

impl Record for UntaggedVolumes {
    const KIND: &'static str = "untagged";

    /// A sweep that finds no such volume does not read the record.
    fn expires_at(&self) -> Option<Timestamp> {
        Some(self.since + INTERVAL * 4)
    }
}

impl UntaggedVolumes {
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.since + INTERVAL <= now
    }
}

pub fn is_untagged(volume: &Volume, state: Option<&OrphanState>) -> bool {
    // A person who has refused a deletion, as with `undo`, is not asked again.
    let has_no_tag =
        |state: &OrphanState| state.refusal.is_none() && state.eligibility(volume) == Err(SkipReason::NoTag);
    volume.is_unattached() && state.map_or_else(|| has_no_tag(&OrphanState::default()), has_no_tag)
}

/// The list, while a sweep makes it.
#[derive(Default)]
pub struct WeeklyList {
    seen: BTreeSet<VolumeId>,
    /// The largest of the new volumes.
    largest: Vec<Volume>,
    new: usize,
}

impl WeeklyList {
    pub fn add(&mut self, volume: &Volume, last: &UntaggedVolumes, now: Timestamp) {
        if volume.created_at.is_some_and(|created| now < created + MIN_AGE) || !self.seen.insert(volume.id.clone()) {
            return;
        }
        if !last.known.contains(&volume.id) {
            let place = self.largest.partition_point(|other| other.spec.size >= volume.spec.size);
            self.largest.insert(place, volume.clone());
            self.largest.truncate(MAX_LISTED);
            self.new += 1;
        }
    }

    /// The notices, and the next record. Only a complete listing shows that a known volume is attached or gone.
    pub fn finish(
        mut self,
        last: &UntaggedVolumes,
        is_complete: bool,
        env: Env<'_>,
    ) -> (Vec<Outcome>, UntaggedVolumes) {
        let unlisted = self.new - self.largest.len();
        let note = (unlisted > 0).then(|| format!("Not listed: {}.", pluralize(unlisted, "smaller volume")));
        let entry = |volume: &Volume| {
            let row =
                VolumeRow { note: note.clone(), ..VolumeRow::new(VolumeEvent::Untagged, &volume.spec, &volume.tags) };
            let messages = messages(&volume.id, env);
            // A table shows only the row, and the record must stay small.
            let outcome = match self.new > MAX_DETAILED_VOLUMES {
                true => messages.outcome(NOT_OPTED_IN, ""),
                false => messages.unattached_untagged(volume),
            };
            // The list is routine, so it must not reach a subscription that is filtered for problems.
            Outcome { reason: NOT_OPTED_IN, status: NOT_OPTED_IN.status, ..outcome }.with_volume_row(row)
        };
        let entries = self.largest.iter().map(entry).collect();
        self.seen.extend(last.known.iter().filter(|_| !is_complete).cloned());
        (entries, UntaggedVolumes { since: env.now, known: self.seen.into_iter().take(MAX_REMEMBERED).collect() })
    }
}
