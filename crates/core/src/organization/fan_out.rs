//! Plans the hub's scheduled invocation: which members to sweep, and which records to change.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::member::{MemberId, MemberState, Membership};
use super::settings::HubSettings;
use crate::scope::Job;

/// The accounts of the selection that Organizations has shown.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// Their names by id. An account that is selected only by its id has no name.
    pub accounts: BTreeMap<String, Option<String>>,
    /// If a call failed, an account that is missing here may still be selected.
    pub is_complete: bool,
}

impl Listing {
    /// The record keeps its earlier name if this listing has none.
    pub fn with_name(&self, id: &MemberId, state: MemberState) -> MemberState {
        MemberState { name: self.accounts.get(&id.account).cloned().flatten().or(state.name), ..state }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct FanOut {
    /// The member with the oldest sweep is first, so that a backlog does not always drop the same members.
    pub sweeps: Vec<MemberId>,
    /// The members whose records must change, and what the listing says about each.
    pub changes: Vec<(MemberId, Membership)>,
    /// How many served members have missed too many sweeps.
    pub stale: usize,
}

pub fn plan(
    job: Job,
    settings: &HubSettings,
    listing: &Listing,
    states: &BTreeMap<MemberId, MemberState>,
    now: Timestamp,
) -> FanOut {
    let in_regions = |account: &String| {
        let account = account.clone();
        settings.regions.iter().map(move |region| MemberId { account: account.clone(), region: region.clone() })
    };
    let listed: BTreeSet<_> = listing.accounts.keys().flat_map(in_regions).collect();

    let mut plan = FanOut::default();
    for id in listed.iter().chain(states.keys().filter(|id| !listed.contains(id))) {
        let shown = match listed.contains(id) {
            true => Membership::Served,
            false if listing.is_complete || !settings.regions.contains(&id.region) => Membership::Left,
            false => Membership::Unconfirmed,
        };
        let last = states.get(id);
        let next = listing.with_name(id, MemberState::listed(last, job, shown, &settings.selection, now));
        if last != Some(&next) {
            plan.changes.push((id.clone(), shown));
        }
        if next.membership(job, &settings.selection, now).is_some_and(|it| next.needs_sweep(job, it)) {
            plan.sweeps.push(id.clone());
        }
        plan.stale += usize::from(next.is_stale(job, now));
    }
    plan.sweeps.sort_by_cached_key(|id| states.get(id).and_then(|state| state.swept_at));
    plan
}
