use jiff::SignedDuration;

use super::*;
use crate::attempt::Attempt;
use crate::plan::Trigger;
use crate::record::{Lease, Pause};
use crate::scope::Scope;
use crate::settings::Settings;
use crate::tags::{CLEANUP, RECYCLE};
use crate::volumes::model::VolumeState;
use crate::volumes::orphans::grace::{GracePeriod, Stage};
use crate::volumes::orphans::recycle_tag::RecycleTag;

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// A volume whose snapshot has completed, and that nothing blocks.
struct Case {
    due: Due,
    limits: BatchLimits,
}

type Edit = fn(&mut Case);

fn planned(edits: &[Edit]) -> Plan<OrphanState, CleanupWrite> {
    let (scope, settings) = (Scope::from_arn("arn:aws:ec2:r:1:x").expect("an ARN"), Settings::default());
    let volume = Volume {
        id: "vol-1".into(),
        state: VolumeState::Available,
        spec: Default::default(),
        attachments: Vec::new(),
        tags: [(CLEANUP.key, "true"), (RECYCLE.key, "true")].into_iter().collect(),
        operator: None,
        created_at: None,
    };
    let state = OrphanState { grace_period: Some(GracePeriod::new(NOW, &settings, NOW).into()), ..Default::default() };
    let mut case = Case {
        due: Due { volume: volume.into(), read_at: NOW, opt_in: OptIn::Volume, since: NOW, is_audited: true, state },
        limits: BatchLimits {
            step: CleanupStep::DeleteVolume("snap-1".into()),
            gate: Gate::Open,
            recycle_bin_days: Ok(Some(7)),
            reached_limit: None,
            reserved: None,
            slot: Slot::Unavailable(None),
        },
    };
    edits.iter().for_each(|edit| edit(&mut case));
    let env = Env { scope: &scope, settings: &settings, trigger: Trigger::Sweep, is_dry_run: false, now: NOW };
    plan(&case.due, &case.limits, Some(&case.due.state), env)
}

/// The write, or else the reason code.
fn next(edits: &[Edit]) -> &'static str {
    let plan = planned(edits);
    match &plan.next {
        Next::Execute(CleanupWrite::AddRecycleTag(write)) if write.is_before_snapshot => "tag, then snapshot",
        Next::Execute(CleanupWrite::AddRecycleTag(_)) => "tag",
        Next::Execute(CleanupWrite::CreateSnapshot(_)) => "snapshot",
        Next::Execute(CleanupWrite::DeleteVolume(_)) => "delete",
        _ => plan.reports[0].outcome.reason.code,
    }
}

const NO_SNAPSHOT: Edit =
    |it| (it.limits.step, it.limits.slot) = (CleanupStep::CreateSnapshot, Slot::Reserved("t".into()));
const NO_SLOT: Edit = |it| it.limits.slot = Slot::Unavailable(None);
const NO_TAG: Edit = |it| it.due.volume.tags = [(CLEANUP.key, "true")].into_iter().collect();
const JUST_TAGGED: Edit = |it| it.due.state.recycle_tag = Some(RecycleTag { added_at: NOW, attempt: None }.into());
const OVER_QUOTA: Edit = |it| it.limits.reached_limit = Some(crate::quota::ReachedLimit::Own);
const PAUSED: Edit = |it| it.limits.gate = Gate::Paused(Pause { since: NOW, by: "sre".into(), why: None });
const BEING_TAGGED: Edit = |it| {
    let attempt = Some(Attempt { first_at: NOW, lease: Some(Lease { until: NOW + SECOND }), backoff: None });
    it.due.state.recycle_tag = Some(RecycleTag { added_at: NOW, attempt }.into());
};

#[test]
fn the_tag_comes_first_then_the_snapshot_then_the_deletion() {
    assert_eq!(next(&[NO_SNAPSHOT, NO_TAG]), "tag, then snapshot");
    assert_eq!(next(&[NO_SNAPSHOT, NO_TAG, JUST_TAGGED]), "snapshot");
    assert_eq!(next(&[]), "delete");
    assert_eq!(next(&[NO_TAG]), "tag");
    assert_eq!(next(&[NO_TAG, JUST_TAGGED]), "recheck-differed");
    assert_eq!(next(&[NO_TAG, |it| it.limits.recycle_bin_days = Ok(None)]), "delete");
}

#[test]
fn each_obstacle_prevents_every_write() {
    let obstacles: [(Edit, &str); 6] = [
        (BEING_TAGGED, "claimed"),
        (|it| it.limits.step = CleanupStep::Leased, "claimed"),
        (PAUSED, "paused"),
        (|it| it.limits.recycle_bin_days = Err("there is none".into()), "no-recycle-bin-rule"),
        (OVER_QUOTA, "delete-cap-reached"),
        (|it| it.due.is_audited = false, "trail-unchecked"),
    ];
    for (obstacle, reason) in obstacles {
        assert_eq!([next(&[obstacle]), next(&[NO_SNAPSHOT, obstacle]), next(&[NO_TAG, obstacle])], [reason; 3]);
    }
    assert_eq!(next(&[NO_SNAPSHOT, NO_SLOT]), "snapshot-queued");
    assert_eq!(next(&[NO_SNAPSHOT, |it| it.limits.slot = Slot::Leased]), "claimed");
}

#[test]
fn a_pause_names_the_write_that_it_stops_and_a_long_wait_has_an_end() {
    let report = |edits: &[Edit]| planned(edits).reports.remove(0);
    assert!(report(&[PAUSED]).outcome.message.contains("snap-1"));
    assert!(!report(&[NO_SNAPSHOT, PAUSED]).outcome.message.contains("snap-1"));
    for edits in [&[OVER_QUOTA][..], &[NO_SNAPSHOT, NO_SLOT]] {
        assert_eq!(report(edits).expected_end, Some(NOW + LONG_WAIT));
    }
}

#[test]
fn a_new_snapshot_ends_the_history_entry_of_an_unconfirmed_deletion() {
    let unconfirmed: Edit = |it| {
        let (token, lease, change) = ("t".into(), Lease { until: NOW }, "volumes-1".into());
        let grace = it.due.state.grace_period.as_mut().expect("a grace period");
        grace.stage = Stage::Deleting { token, lease, change, at: NOW, not_made: false };
    };
    assert_eq!([&[unconfirmed][..], &[unconfirmed, NO_SNAPSHOT]].map(|edits| planned(edits).history.len()), [0, 1]);
}
