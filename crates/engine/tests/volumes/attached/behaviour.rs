//! Later decisions, misspelt keep tags, long waits and permanent errors.

use futures_executor::block_on;
use jiff::SignedDuration;
use remediator_core::change::ChangeState;
use remediator_core::scope::Job;
use remediator_core::time::days;
use remediator_core::volumes::model::Gib;
use remediator_engine::ErrorKind;

use super::builders::{SIZE, WITH_INSTANCE, attached, changes, deleted, is_set, set_by_hand, tag_snapshot, undo};
use crate::fixture::{CLEANUP, Fixture, KEEP, reasons};
use crate::support::{InjectedFault, settings};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const SET: &str = "set-delete-on-termination";

pub fn sweep_hourly(fixture: &Fixture, hours: usize) {
    for _ in 0..hours {
        fixture.sweep();
        fixture.wait(HOUR);
    }
}

pub fn notices(fixture: &Fixture, reason: &str) -> usize {
    let count = |body: &str| {
        let body: serde_json::Value = serde_json::from_str(body).expect("JSON");
        body["email"].as_str().expect("an email").matches(&format!("({reason})")).count()
    };
    fixture.aws.published.borrow().iter().map(|(_, message)| count(&message.body)).sum()
}

#[test]
fn delete_on_termination_stays_unset_after_a_person_unsets_it_until_the_tag_is_added_again() {
    for delay in [SignedDuration::from_mins(1), HOUR] {
        let fixture = Fixture::new();
        let (volume, _) = attached(&fixture, &[WITH_INSTANCE], &[]);
        fixture.sweep();
        fixture.wait(delay);
        set_by_hand(&fixture, &volume, false);
        sweep_hourly(&fixture, 3);
        assert_eq!((is_set(&fixture, &volume), notices(&fixture, "delete-on-termination-undone")), (false, 1));
        for value in [None, Some(WITH_INSTANCE.1)] {
            fixture.tag(&volume, CLEANUP.0, value);
            fixture.deliver();
        }
        assert!(is_set(&fixture, &volume));
    }
}

#[test]
fn a_keep_that_is_removed_stays_in_force_until_the_cleanup_tag_is_added_again() {
    for (was_set, is_paused) in [(false, false), (true, false), (true, true)] {
        let fixture = Fixture::new();
        let (volume, instance) = attached(&fixture, &[WITH_INSTANCE], &[]);
        sweep_hourly(&fixture, usize::from(was_set));
        if is_paused {
            fixture.aws.pause(Job::Volumes);
        }
        fixture.tag(&volume, KEEP.0, Some(KEEP.1));
        fixture.deliver();
        fixture.tag(&volume, KEEP.0, None);
        fixture.aws.resume(Job::Volumes);
        sweep_hourly(&fixture, 2);
        assert!(!is_set(&fixture, &volume), "{was_set} {is_paused}");
        fixture.detach(&volume);
        sweep_hourly(&fixture, 1);
        fixture.attach(&volume, &instance);
        sweep_hourly(&fixture, 2);
        assert_eq!((is_set(&fixture, &volume), notices(&fixture, "delete-on-termination-undone")), (false, 1));
        for value in [None, Some(WITH_INSTANCE.1)] {
            fixture.tag(&volume, CLEANUP.0, value);
            fixture.deliver();
        }
        assert!(is_set(&fixture, &volume));
    }
}

#[test]
fn an_unset_that_failed_is_not_made_after_the_tag_has_returned() {
    for fault in [InjectedFault::Denied, InjectedFault::ErrorBefore] {
        let fixture = Fixture::new();
        let (volume, _) = attached(&fixture, &[WITH_INSTANCE], &[]);
        fixture.sweep();
        fixture.tag(&volume, CLEANUP.0, None);
        fixture.aws.set_faults(move |call| (call == "ec2:ModifyInstanceAttribute").then_some(fault));
        fixture.sweep();
        fixture.aws.set_faults(|_| None);
        fixture.tag(&volume, CLEANUP.0, Some(WITH_INSTANCE.1));
        sweep_hourly(&fixture, 3);
        assert_eq!(fixture.ec2().modify.writes.len(), 1, "{fault:?}");
        assert_eq!(changes(&fixture.aws, "unset-delete-on-termination")[0].state, ChangeState::Failed);
    }
}

#[test]
fn the_undo_of_an_earlier_set_is_refused_and_names_the_later_one() {
    let fixture = Fixture::new();
    let (volume, instance) = attached(&fixture, &[WITH_INSTANCE], &[]);
    fixture.sweep();
    fixture.detach(&volume);
    fixture.attach(&volume, &instance);
    fixture.sweep();
    let [earlier, later] = &changes(&fixture.aws, SET)[..] else { panic!("it is set twice") };
    let refused = block_on(undo(&fixture.aws, settings(), earlier));
    assert_eq!((reasons(&refused), is_set(&fixture, &volume)), (vec!["undo-superseded"], true));
    assert!(refused[0].fix_text().is_some_and(|fix| fix.contains(later.id.as_str())));
    block_on(undo(&fixture.aws, settings(), later));
    assert!(!is_set(&fixture, &volume));
}

#[test]
fn a_misspelt_keep_tag_stops_a_resize_a_set_and_a_snapshots_deletion() {
    let (fixture, typo) = (Fixture::new(), ("remediator:kep", ""));
    attached(&fixture, &[WITH_INSTANCE, typo], &[(SIZE, "16")]);
    attached(&fixture, &[WITH_INSTANCE], &[(SIZE, "16"), typo]);
    let (snapshot, _) = deleted(&fixture, &fixture.volume(&[]), false);
    tag_snapshot(&fixture.aws, &snapshot, typo.0, true);
    fixture.wait(days(31));
    let outcomes = fixture.sweep();
    assert_eq!(fixture.ec2().modify.writes, []);
    let about_snapshot: Vec<_> = outcomes.into_iter().filter(|it| it.resource.ends_with(snapshot.as_str())).collect();
    assert_eq!(reasons(&about_snapshot), ["kept", "misspelt-tag"]);
}

#[test]
fn each_wait_that_lasts_a_day_beyond_its_expected_end_sends_one_notice() {
    type Arrange = fn(&Fixture);
    let waits: [(&str, Arrange); 6] = [
        ("modifying", |fixture| drop(attached(fixture, &[], &[(SIZE, "16")]))),
        ("optimizing", |fixture| {
            attached(fixture, &[], &[(SIZE, "16")]);
            fixture.sweep();
            fixture.ec2().advance_modifications(|| false);
        }),
        ("another modification", |fixture| {
            let (volume, _) = attached(fixture, &[], &[(SIZE, "16")]);
            fixture.ec2().modify_volume(&volume, Gib(9), fixture.aws.clock.get()).expect("it is the first");
        }),
        ("a busy volume", |fixture| {
            let (volume, _) = attached(fixture, &[], &[(SIZE, "16")]);
            fixture.ec2().modify.failing.insert(volume.to_string(), ErrorKind::InUse);
        }),
        ("a busy instance", |fixture| {
            let (volume, _) = attached(fixture, &[WITH_INSTANCE], &[]);
            fixture.ec2().modify.failing.insert(volume.to_string(), ErrorKind::InUse);
        }),
        ("the daily limit", |fixture| {
            fixture.settings.borrow_mut().max_gib_added_per_day = 8;
            (0..4).for_each(|_| drop(attached(fixture, &[], &[(SIZE, "16")])));
            fixture.aws.set_hook(|aws, _| aws.cloud.borrow_mut().advance_modifications(|| false));
        }),
    ];
    for (wait, arrange) in waits {
        let fixture = Fixture::new();
        arrange(&fixture);
        sweep_hourly(&fixture, 23);
        assert_eq!(notices(&fixture, "wait-overdue"), 0, "{wait}");
        sweep_hourly(&fixture, 72);
        assert_eq!(notices(&fixture, "wait-overdue"), 1, "{wait}");
    }
}

#[test]
fn a_denied_write_is_tried_less_and_less_often_and_has_one_failed_history_entry() {
    let fixture = Fixture::new();
    let (volume, _) = attached(&fixture, &[WITH_INSTANCE], &[(SIZE, "16")]);
    let (snapshot, _) = deleted(&fixture, &fixture.volume(&[]), false);
    fixture
        .ec2()
        .modify
        .failing
        .extend([volume.to_string(), snapshot.to_string()].map(|id| (id, ErrorKind::AccessDenied)));
    fixture.wait(days(31));
    sweep_hourly(&fixture, 96);
    assert_eq!(reasons(&fixture.sweep()), ["backing-off"; 3]);
    for (call, action) in [
        ("ec2:ModifyVolume", "grow-volume"),
        ("ec2:ModifyInstanceAttribute", SET),
        ("ec2:DeleteSnapshot", "delete-snapshot"),
    ] {
        let states: Vec<_> = changes(&fixture.aws, action).iter().map(|change| change.state).collect();
        assert_eq!((fixture.count_calls(call), states), (9, vec![ChangeState::Failed]), "{call}");
    }
}

#[test]
fn a_snapshot_that_a_person_deletes_after_a_denial_is_not_reported_as_deleted_by_the_function() {
    let fixture = Fixture::new();
    let (snapshot, _) = deleted(&fixture, &fixture.volume(&[]), false);
    fixture.ec2().modify.failing.insert(snapshot.to_string(), ErrorKind::AccessDenied);
    fixture.wait(days(31));
    sweep_hourly(&fixture, 1);
    fixture.ec2().snapshots.clear();
    assert_eq!(reasons(&fixture.sweep()), [""; 0]);
    assert_eq!(changes(&fixture.aws, "delete-snapshot")[0].state, ChangeState::Failed);
}

#[test]
fn reads_that_are_older_than_a_write_neither_repeat_it_nor_count_as_a_persons_change() {
    let fixture = Fixture::new();
    let (volume, _) = attached(&fixture, &[WITH_INSTANCE], &[(SIZE, "16")]);
    fixture.ec2().stale.set_age(SignedDuration::from_mins(10));
    for _ in 0..10 {
        fixture.sweep();
        fixture.ec2().advance_modifications(|| false);
        fixture.wait(SignedDuration::from_mins(3));
    }
    assert_eq!((fixture.count_calls("ec2:ModifyVolume"), fixture.count_calls("ec2:ModifyInstanceAttribute")), (1, 1));
    assert_eq!(fixture.aws.changes().iter().map(|change| change.state).collect::<Vec<_>>(), [ChangeState::Done; 2]);
    fixture.tag(&volume, CLEANUP.0, None);
    sweep_hourly(&fixture, 2);
    assert!(!is_set(&fixture, &volume));
}
