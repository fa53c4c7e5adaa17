//! The `wake` and `sleep` commands, `remediator:awake-until`, and stop-only schedules.

use remediator_core::capacity::HoldEnd;
use remediator_core::settings::Mode;
use remediator_engine::Caller;

use crate::fixture::{Fixture, GROUP, KEEP, NEW, OFFICE, PERSON, SHRINK, SLEPT, WOKEN, scale_action, time};

const HELD: &str = "waiting held-awake";
const STOP: (&str, &str) = (OFFICE.0, "stop daily 19:00 Asia/Tokyo");
const UNTIL: (&str, &str) = ("remediator:awake-until", "2027-01-11T23:00");

fn until(when: &str) -> HoldEnd {
    HoldEnd::At(time(when))
}

#[test]
fn wake_restores_the_sizes_during_a_pause_and_holds_them_until_its_time() {
    let mut fixture = Fixture::asleep();
    fixture.go_to("Mon 22:00");
    fixture.pause();
    let status = fixture.wake(&HoldEnd::Local("2027-01-12T02:00".into()));
    assert_eq!((status.as_str(), fixture.live().as_str()), (WOKEN, "2/3/4"));
    fixture.resume();
    assert_eq!(fixture.sweep_at("Mon 23:00"), HELD);
    fixture.update("3/4/4");
    fixture.wait(1);
    assert_eq!(fixture.invoke(&scale_action("-/-/6")), "done scaled");
    assert_eq!((fixture.sweep_at("Tue 01:59").as_str(), fixture.sweep_at("Tue 02:00").as_str()), (HELD, SLEPT));
    assert_eq!((fixture.sweep_at("Tue 09:00").as_str(), fixture.live().as_str()), (WOKEN, "3/4/6"));
    assert_eq!(fixture.history()[1].cause, "a test");
}

#[test]
fn a_hold_on_a_running_group_postpones_its_sleep_and_is_in_the_history() {
    let mut fixture = Fixture::asg("2/3/4", &[OFFICE]);
    fixture.sweep();
    assert_eq!(fixture.wake(&until("Mon 13:00")), "done hold-set");
    assert_eq!(fixture.sweep_at("Mon 13:05"), "", "the hold ended in working hours");
    assert_eq!(fixture.wake(&until("Tue 21:00")), "done hold-set");
    let statuses = ["Mon 19:00", "Tue 12:00", "Tue 19:00", "Tue 21:00"].map(|when| fixture.sweep_at(when));
    assert_eq!(statuses, [HELD, "", HELD, SLEPT]);
    assert_eq!(fixture.history().iter().map(|change| &change.action).collect::<Vec<_>>(), ["hold", "hold", "sleep"]);
}

#[test]
fn wake_without_a_time_lasts_until_the_next_closing() {
    let mut fixture = Fixture::asleep();
    assert_eq!(fixture.wake(&HoldEnd::NextClosing), WOKEN);
    assert_eq!(["Tue 03:00", "Tue 09:00", "Tue 19:00"].map(|when| fixture.sweep_at(when)), [HELD, "", SLEPT]);
}

#[test]
fn wake_refuses_a_past_time_a_kept_group_and_a_group_with_no_schedule() {
    let mut fixture = Fixture::asleep();
    assert_eq!(fixture.wake(&until("Mon 18:00")), "needs-person awake-until-passed");
    fixture.tag(KEEP);
    assert_eq!(fixture.wake(&until("Mon 23:00")), "needs-person keep-forbids-resize");
    assert_eq!(fixture.live(), "0/0/4");
    let mut fixture = Fixture::asg("1/1/1", &[]);
    assert_eq!([fixture.wake(&HoldEnd::NextClosing), fixture.sleep(Caller::Operator)], ["skipped not-opted-in"; 2]);
}

#[test]
fn sleep_stops_a_group_early_until_its_next_opening() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.sweep();
    assert_eq!((fixture.sleep(Caller::DryRun).as_str(), fixture.writes().as_str()), ("planned put-to-sleep", ""));
    assert_eq!(fixture.sleep(Caller::Operator), SLEPT);
    assert_eq!(["Mon 12:05", "Mon 19:00", "Tue 09:00"].map(|when| fixture.sweep_at(when)), ["", "", WOKEN]);
    assert_eq!(fixture.writes(), "0/0/4 2/3/4");
}

#[test]
fn sleep_ends_a_hold_and_an_awake_until() {
    let holds: [fn(&mut Fixture); 2] = [|it| drop(it.wake(&until("Mon 23:00"))), |it| it.tag(UNTIL)];
    for hold in holds {
        let mut fixture = Fixture::asleep();
        hold(&mut fixture);
        fixture.sweep_at("Mon 20:00");
        fixture.wait(1);
        assert_eq!(fixture.sleep(Caller::Operator), SLEPT);
        assert_eq!(["Mon 20:05", "Mon 23:00", "Tue 09:00"].map(|when| fixture.sweep_at(when)), ["", "", WOKEN]);
    }
}

#[test]
fn an_awake_until_that_is_removed_or_reset_early_sends_one_notice_and_holds_until_its_time() {
    let resets: [fn(&mut Fixture); 3] =
        [|it| it.untag(UNTIL), |it| it.tag((UNTIL.0, "2026-12-01T23:00")), |it| it.tag((UNTIL.0, "2027-01-11T20:20"))];
    for reset in resets {
        let mut fixture = Fixture::asleep();
        fixture.tag(UNTIL);
        assert_eq!(fixture.sweep_at("Mon 20:00"), WOKEN);
        reset(&mut fixture);
        assert_eq!(fixture.sweep_at("Mon 20:30"), format!("needs-person awake-until-removed, {HELD}"));
        assert_eq!((fixture.sweep_at("Mon 22:44").as_str(), fixture.notices()), (HELD, 1));
        assert_eq!(fixture.sweep_at("Mon 23:00"), SLEPT);
    }
}

#[test]
fn an_awake_until_that_sleep_has_ended_holds_nothing_when_it_is_removed() {
    let mut fixture = Fixture::asleep();
    fixture.tag(UNTIL);
    fixture.sweep_at("Mon 20:00");
    fixture.sleep(Caller::Operator);
    fixture.untag(UNTIL);
    assert_eq!((fixture.sweep_at("Mon 20:30").as_str(), fixture.records()[0].hold_until), ("", None));
}

#[test]
fn nothing_but_its_end_ends_a_hold() {
    fn passing(fixture: &mut Fixture, tag: (&str, &str)) {
        fixture.tag(tag);
        fixture.sweep();
        fixture.remove_keep(GROUP, PERSON);
        fixture.untag(tag);
        fixture.tag(OFFICE);
    }
    let events: [fn(&mut Fixture); 7] = [
        |it| drop(it.wake(&until("Mon 22:00"))),
        |it| passing(it, KEEP),
        |it| passing(it, (OFFICE.0, "false")),
        |it| passing(it, ("remediator:closed", "soon")),
        |it| assert_eq!(it.rejected("4/3/4"), "done sizes-repaired"),
        |it| {
            it.tag(SHRINK);
            assert_eq!(it.invoke(&scale_action("0/0/-")), "skipped request-superseded");
            assert_eq!(it.notices_with("held awake until"), 1);
        },
        |it| {
            it.tag(UNTIL);
            it.sweep();
            it.untag(UNTIL);
        },
    ];
    for (index, event) in events.into_iter().enumerate() {
        let mut fixture = Fixture::asleep();
        fixture.go_to("Mon 20:00");
        fixture.wake(&until("Tue 21:00"));
        fixture.go_to("Mon 21:00");
        event(&mut fixture);
        for when in ["Mon 21:05", "Mon 23:30", "Tue 12:00", "Tue 19:00", "Tue 20:59"] {
            fixture.sweep_at(when);
            assert_ne!(fixture.live(), "0/0/4", "case {index} on {when}");
        }
        assert_eq!(fixture.sweep_at("Tue 21:00"), SLEPT, "case {index}");
    }
}

#[test]
fn a_short_wake_does_not_stop_a_group_that_a_person_started_for_the_night() {
    let mut fixture = Fixture::asleep();
    fixture.go_to("Mon 20:00");
    fixture.update("2/3/4");
    assert_eq!(fixture.wake(&until("Mon 21:00")), "done hold-set");
    assert_eq!(["Mon 21:05", "Tue 09:00", "Tue 19:00"].map(|when| fixture.sweep_at(when)), [HELD, "", SLEPT]);
}

#[test]
fn an_awake_until_in_the_past_is_reported_once_and_stops_nothing() {
    let mut fixture = Fixture::asleep();
    fixture.resize("1/1/4");
    fixture.sweep_at("Mon 22:00");
    fixture.tag(UNTIL);
    assert_eq!(fixture.sweep_at("Mon 23:30"), "needs-person awake-until-passed");
    assert_eq!((fixture.sweep_at("Mon 23:35").as_str(), fixture.live().as_str()), ("", "1/1/4"));
}

#[test]
fn a_switch_to_enforce_mode_ends_a_hold_with_a_sleep_only_if_the_hold_is_still_running() {
    for (enforced_at, live) in [("Mon 20:30", "0/0/4"), ("Mon 22:00", "2/3/4")] {
        let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
        fixture.settings.mode = Mode::Observe;
        fixture.sweep();
        fixture.wake(&HoldEnd::At(time("Mon 21:00")));
        for when in ["Mon 20:00", "Mon 20:30", "Mon 21:00", "Mon 22:00", "Mon 22:05"] {
            if when == enforced_at {
                fixture.settings.mode = Mode::Enforce;
            }
            fixture.sweep_at(when);
        }
        assert_eq!(fixture.live(), live, "{enforced_at}");
        fixture.sweep_at("Tue 09:00");
        assert_eq!(fixture.sweep_at("Tue 19:00"), SLEPT);
    }
}

#[test]
fn a_new_schedule_and_the_first_planned_sleep_each_send_one_notice_in_observe_mode() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[]);
    let own = Fixture::nodegroup("1/1/1", &[(OFFICE.0, "daily 09:00-21:00 Asia/Tokyo")]).group().clone();
    fixture.cloud().groups.insert("batch".into(), own);
    fixture.cloud().cluster_tags.insert(OFFICE.0.into(), OFFICE.1.into());
    fixture.settings.mode = Mode::Observe;
    assert_eq!((fixture.sweep(), fixture.notices()), (format!("{NEW}, {NEW}"), 1));
    for text in ["its cluster prod", "Mon 2027-01-11 19:00", "the group itself", "Mon 2027-01-11 21:00"] {
        assert_eq!(fixture.notices_with(text), 1, "{text}");
    }
    for when in ["Mon 19:00", "Mon 19:05", "Tue 09:00", "Tue 19:00"] {
        fixture.sweep_at(when);
    }
    assert_eq!((fixture.notices_with("Would set the sizes from min 2, desired 3, max 4"), fixture.notices()), (1, 2));
}

#[test]
fn a_stop_only_schedule_never_wakes_and_saves_the_size_at_each_stop() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[STOP]);
    assert_eq!(fixture.sweep(), NEW);
    assert_eq!(["Mon 19:00", "Tue 09:00", "Tue 19:00"].map(|when| fixture.sweep_at(when)), [SLEPT, "", ""]);
    fixture.go_to("Wed 08:00");
    fixture.update("1/1/4");
    assert_eq!(["Wed 08:05", "Wed 19:00"].map(|when| fixture.sweep_at(when)), ["", SLEPT]);
    fixture.go_to("Thu 08:00");
    assert_eq!((fixture.wake(&HoldEnd::NextClosing).as_str(), fixture.live().as_str()), (WOKEN, "1/1/4"));
    assert_eq!(fixture.wake(&until("Thu 09:00")), "done hold-set");
    assert_eq!(["Thu 09:05", "Thu 19:00"].map(|when| fixture.sweep_at(when)), [HELD, SLEPT]);
    assert_eq!(fixture.wake(&until("Thu 21:00")), WOKEN);
    assert_eq!((fixture.sweep_at("Thu 21:00").as_str(), fixture.notices()), (SLEPT, 1));
}

#[test]
fn an_apply_starts_a_group_with_a_stop_only_schedule_until_its_next_stop() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[STOP]);
    fixture.sweep();
    fixture.sweep_at("Mon 19:00");
    fixture.go_to("Tue 08:00");
    assert_eq!(fixture.rejected("2/0/4"), "done sizes-repaired");
    assert_eq!(["Tue 12:00", "Tue 19:00"].map(|when| fixture.sweep_at(when)), ["", SLEPT]);
}

#[test]
fn wake_needs_a_person_for_a_group_that_nothing_can_start() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[OFFICE]);
    assert_eq!(fixture.wake(&until("Mon 23:00")), "needs-person no-size-to-wake");
    fixture.assert_output("remediator scale prod/workers --min 0 --desired 1 --max 1");
    fixture.resize("0/0/4");
    assert_eq!(fixture.wake(&until("Mon 23:00")), "done hold-set", "an autoscaler can start it");
    assert_eq!(fixture.wake_and_wait(|_| false), "needs-person no-size-to-wake");
    fixture.tag(("remediator:desired", "0"));
    assert_eq!(fixture.wake_and_wait(|_| false), "done hold-set");
}

#[test]
fn a_wake_that_waits_fails_if_its_update_does_not_end() {
    let mut fixture = Fixture::asleep();
    fixture.cloud().slow = true;
    assert_eq!(fixture.wake_and_wait(|_| false), "needs-person group-stuck");
}

#[test]
fn one_warning_comes_15_minutes_before_a_long_hold_ends_with_a_sleep() {
    for (end, quiet, warned, warnings) in [
        ("Mon 23:00", "Mon 22:44", ["Mon 22:45", "Mon 22:50"], 1),
        ("Tue 19:00", "Tue 18:44", ["Tue 18:45", "Tue 18:50"], 1),
        ("Mon 20:00", "Mon 19:44", ["Mon 19:45", "Mon 19:50"], 0),
        ("Tue 12:00", "Tue 11:44", ["Tue 11:45", "Tue 11:50"], 0),
    ] {
        let mut fixture = Fixture::asleep();
        fixture.wake(&until(end));
        fixture.sweep_at(quiet);
        assert_eq!(fixture.notices(), 0, "{end}");
        for when in warned {
            fixture.sweep_at(when);
            assert_eq!(fixture.notices_with("remediator wake prod/workers --for 2h"), warnings, "{when}");
        }
    }
}

#[test]
fn an_extended_hold_gets_a_new_warning() {
    let mut fixture = Fixture::asleep();
    for (end, when, warnings) in [("Mon 21:00", "Mon 20:45", 1), ("Mon 21:30", "Mon 21:15", 2)] {
        fixture.wake(&until(end));
        assert_eq!((fixture.sweep_at(when).as_str(), fixture.notices()), (HELD, warnings));
    }
}
