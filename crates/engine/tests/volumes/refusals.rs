//! A person's refusal lasts after a tool has reset the tags.

use jiff::SignedDuration;
use remediator_core::ids::VolumeId;
use remediator_core::time::days;

use crate::fixture::{CLEANUP, Fixture, KEEP, orphans, reasons};

fn announced() -> (Fixture, VolumeId) {
    let fixture = Fixture::new();
    let volume = fixture.volume(&[CLEANUP]);
    fixture.sweep();
    fixture.wait(days(1));
    (fixture, volume)
}

/// It must outlast CloudTrail's 90 days, send one notice, and end when a person opts in.
fn assert_lasts_until_opt_in(fixture: &Fixture, volume: &VolumeId) {
    assert!(fixture.survives(volume) && fixture.survives(volume));
    assert_eq!(fixture.count_notices("keep-removed"), 1);
    for _ in 0..2 {
        fixture.wait(days(60));
        assert!(fixture.survives(volume));
    }
    fixture.apply_tag(volume, CLEANUP.0, Some("true"));
    assert!(fixture.survives(volume), "a tool cannot opt in again");
    fixture.tag(volume, CLEANUP.0, Some("true"));
    assert!(!fixture.survives(volume));
}

#[test]
fn a_keep_that_terraform_removes_stays_in_force_whether_or_not_the_function_saw_it() {
    for is_seen in [true, false] {
        let (fixture, volume) = announced();
        fixture.tag(&volume, KEEP.0, Some("true"));
        if is_seen {
            fixture.deliver();
        }
        fixture.apply_tag(&volume, KEEP.0, None);
        assert_lasts_until_opt_in(&fixture, &volume);
    }
}

#[test]
fn a_cleanup_tag_that_terraform_puts_back_deletes_nothing() {
    for value in [Some("false"), None] {
        let (fixture, volume) = announced();
        fixture.tag(&volume, CLEANUP.0, value);
        fixture.deliver();
        fixture.wait(days(20));
        fixture.apply_tag(&volume, CLEANUP.0, Some("true"));
        assert_lasts_until_opt_in(&fixture, &volume);
    }
}

#[test]
fn a_keep_that_terraform_removes_from_the_instance_stays_in_force() {
    let fixture = Fixture::new();
    let (volume, instance) = (fixture.volume(&[]), fixture.instance(&[CLEANUP, KEEP]));
    fixture.attach(&volume, &instance);
    fixture.sweep();
    fixture.wait(days(1));
    fixture.apply_tag(&instance, KEEP.0, None);
    fixture.sweep();
    fixture.wait(days(1));
    fixture.sweep();
    fixture.terminate(&instance);
    assert_lasts_until_opt_in(&fixture, &volume);
}

#[test]
fn a_keep_that_a_person_removes_has_ended_as_soon_as_cloudtrail_shows_that() {
    let (fixture, volume) = announced();
    fixture.trail_lag.set(SignedDuration::from_mins(10));
    fixture.tag(&volume, KEEP.0, Some("true"));
    fixture.deliver();
    fixture.tag(&volume, KEEP.0, None);
    assert_eq!([reasons(&fixture.deliver()), reasons(&fixture.sweep())], [["trail-unchecked"]; 2]);
    fixture.wait(SignedDuration::from_mins(10));
    assert!(!fixture.survives(&volume));
    assert_eq!(fixture.count_notices("keep-removed"), 0);
}

#[test]
fn an_edit_of_the_cleanup_tag_in_the_code_is_no_refusal() {
    let (fixture, volume) = announced();
    for value in ["false", "true"] {
        fixture.apply_tag(&volume, CLEANUP.0, Some(value));
        fixture.deliver();
    }
    assert!(!fixture.survives(&volume));
}

#[test]
fn a_refused_attach_starts_the_grace_period_again_with_or_without_its_event() {
    for has_event in [true, false] {
        let fixture = orphans(1);
        fixture.try_to_attach(&fixture.volume_ids()[0]);
        let outcomes = if has_event { fixture.deliver() } else { fixture.sweep() };
        assert_eq!(reasons(&outcomes), ["grace-running"]);
        assert!(outcomes[0].message.contains("Somebody tried to attach"), "{}", outcomes[0].message);
    }
}

#[test]
fn a_misspelt_key_on_a_volume_refuses_its_instances_opt_in() {
    let fixture = Fixture::new();
    let (volume, instance) = (fixture.volume(&[("remediator:clenaup", "false")]), fixture.instance(&[CLEANUP]));
    fixture.attach(&volume, &instance);
    fixture.sweep();
    fixture.terminate(&instance);
    assert!(fixture.survives(&volume));
}
