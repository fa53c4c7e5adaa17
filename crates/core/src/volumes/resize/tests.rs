//! The progress of a resize when EC2's reads are older than the call.

use jiff::{SignedDuration, Timestamp};

use super::spec::ResizeSpec;
use super::state::{Modification, ModificationState, Progress, ResizeState, Stage};
use crate::record::Lease;
use crate::volumes::spec::{Gib, VolumeSpec};

fn minute(n: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(n)
}

/// The progress at minute `now` of a resize from 8 to 16 GiB that was requested at minute 100.
fn progress(stage: Stage, size: u32, latest: Option<(ModificationState, u32, i64)>, now: i64) -> Progress {
    let spec = ResizeSpec {
        instance: "i-1".into(),
        device: "sdf".into(),
        windows: false,
        from: Gib(8),
        to: Gib(16),
        performance: None,
    };
    let latest = latest.map(|(state, to, at)| Modification {
        state,
        to: Some(Gib(to)),
        performance: None,
        started_at: Some(minute(at)),
    });
    ResizeState::new(spec, "c".into(), minute(100), stage).progress(
        &VolumeSpec { size: Gib(size), ..VolumeSpec::default() },
        latest.as_ref(),
        minute(now),
    )
}

#[test]
fn a_modification_that_ec2_does_not_show_yet_is_waited_for_but_not_for_ever() {
    assert_eq!(progress(Stage::Modifying, 8, None, 101), Progress::Reached(ModificationState::Modifying));
    assert!(matches!(progress(Stage::Modifying, 8, None, 160), Progress::Reached(ModificationState::Failed(_))));
}

#[test]
fn an_earlier_failure_at_the_same_size_is_not_mistaken_for_this_one() {
    let earlier = Some((ModificationState::Failed("old".into()), 16, 10));
    assert_eq!(progress(Stage::Modifying, 8, earlier, 101), Progress::Reached(ModificationState::Modifying));
}

#[test]
fn a_stale_read_does_not_move_the_stage_backwards() {
    let stale = Some((ModificationState::Modifying, 16, 100));
    assert_eq!(progress(Stage::Optimizing, 8, stale, 101), Progress::Reached(ModificationState::Optimizing));
}

#[test]
fn a_later_modification_by_somebody_else_shows_that_this_one_has_ended() {
    let later = Some((ModificationState::Modifying, 64, 150));
    assert_eq!(progress(Stage::Optimizing, 16, later, 160), Progress::Reached(ModificationState::Completed));
}

#[test]
fn a_usable_size_is_reported_even_while_the_lease_is_held() {
    let requesting = || Stage::Requesting { lease: Lease { until: minute(105) } };
    assert_eq!(progress(requesting(), 8, None, 101), Progress::Leased);
    assert_eq!(
        progress(requesting(), 16, Some((ModificationState::Optimizing, 16, 100)), 101),
        Progress::Reached(ModificationState::Optimizing)
    );
    assert_eq!(progress(requesting(), 8, None, 106), Progress::NotRunning);
}
