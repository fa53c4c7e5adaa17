//! The notice records that an invocation has read or written.

use std::collections::BTreeSet;

use jiff::Timestamp;
use remediator_core::notice::gathering::Gathered;
use remediator_core::notice::{NoticeRecord, QueuedOutcome};

use super::store::{RecordMap, Versioned};

/// A record that has unsent notices, with its id.
pub(super) type Pending = (String, Versioned<NoticeRecord>);

#[derive(Default)]
pub(crate) struct Outbox {
    pub known: RecordMap<NoticeRecord>,
    /// Whether `known` holds every record, so that a missing one needs no read.
    pub complete: bool,
    /// The ids of the notices that this invocation queued and will send.
    pub leased: BTreeSet<String>,
    /// The kinds of which more notices are about to follow.
    pub expected: BTreeSet<Gathered>,
    /// Whether the event is a change of tags. Volumes are tagged in batches, and each has its own event.
    pub is_tag_event: bool,
}

impl Outbox {
    /// The records with unsent notices that no other invocation is sending.
    pub(super) fn take_pending(&mut self, now: Timestamp) -> Vec<Pending> {
        let records = std::mem::take(&mut self.known).into_iter().filter_map(|(id, stored)| Some((id, stored.ok()?)));
        let is_free = |(id, stored): &Pending| {
            self.leased.contains(id) || !stored.value.lease.is_some_and(|lease| lease.is_held(now))
        };
        records.filter(|(_, stored)| !stored.value.unsent.is_empty()).filter(is_free).collect()
    }
}

pub(super) fn entries(notices: &[Pending]) -> Vec<&QueuedOutcome> {
    notices.iter().flat_map(|(_, stored)| &stored.value.unsent).collect()
}
