//! A simulation of a hub's listings, while an account moves, the selection changes and Organizations fails.

use std::collections::BTreeMap;

use jiff::Timestamp;
use remediator_core::organization::fan_out::{Listing, plan};
use remediator_core::organization::member::{MISSED_SWEEPS, MemberId, MemberState, Membership};
use remediator_core::organization::settings::HubSettings;
use remediator_core::scope::Job;

#[test]
fn simulation_of_listings_never_serves_an_account_that_left_and_never_drops_a_wake() {
    let id = MemberId { account: "111122223333".into(), region: "us-east-1".into() };
    for (seed, job) in (0..300).zip(Job::ALL.into_iter().cycle()) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut settings = HubSettings {
            member_role: "member".into(),
            queue_url: "queue".into(),
            regions: [id.region.clone()].into(),
            selection: Default::default(),
            max_deletes_per_day: None,
        };
        let mut states = BTreeMap::<MemberId, MemberState>::new();
        let (mut is_selected, mut is_failing, mut now) = (true, false, Timestamp::UNIX_EPOCH);
        // Counted in listings, since the last one that showed the account.
        let (mut unseen, mut has_left, mut was_served) = (0, false, false);
        for round in 0..60 {
            is_selected ^= rng.u8(..8) == 0;
            is_failing ^= rng.u8(..5) == 0;
            if rng.u8(..10) == 0 {
                let selection = &mut settings.selection;
                let units = if rng.bool() { &mut selection.units } else { &mut selection.excluded_units };
                units.insert(format!("ou-{round}"));
            }
            let is_shown = is_selected && (!is_failing || rng.u8(..4) == 0);
            let accounts = is_shown.then(|| (id.account.clone(), None)).into_iter().collect();
            let planned = plan(job, &settings, &Listing { accounts, is_complete: !is_failing }, &states, now);
            for (id, shown) in planned.changes {
                let next = MemberState::listed(states.get(&id), job, shown, &settings.selection, now);
                states.insert(id, next);
            }
            let membership = states.get(&id).and_then(|state| state.membership(job, &settings.selection, now));
            let (is_swept, history) = (planned.sweeps.contains(&id), format!("seed {seed}, round {round}"));

            if is_shown {
                assert!(is_swept && membership == Some(Membership::Served), "{history}");
                let was_absent = std::mem::take(&mut states.get_mut(&id).expect("a record").was_absent);
                assert_eq!(was_absent, was_served && (has_left || unseen >= MISSED_SWEEPS), "{history}");
                (unseen, has_left, was_served) = (0, false, true);
            } else {
                (unseen, has_left) = (unseen + 1, has_left || !is_failing);
                let may_be_served = job != Job::Volumes && !has_left && unseen <= MISSED_SWEEPS;
                assert!(membership != Some(Membership::Served) || may_be_served, "{history}");
                assert!(is_swept || job != Job::Capacity || !was_served, "{history}");
            }
            now += job.spec().sweep_interval;
        }
    }
}
