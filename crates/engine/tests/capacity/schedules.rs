//! Scheduled sleeps and wakes.

use remediator_core::settings::Mode;
use remediator_engine::{Caller, ErrorKind, capacity};

use crate::fixture::{Fixture, NEW, OFFICE, SLEPT, WOKEN};

#[test]
fn a_group_sleeps_at_closing_and_gets_its_sizes_back_in_the_morning() {
    for make in [Fixture::nodegroup, Fixture::asg] {
        let mut fixture = make("2/3/4", &[OFFICE]);
        for (when, status) in [
            ("Mon 18:59", NEW),
            ("Mon 19:00", SLEPT),
            ("Mon 19:00", ""),
            ("Tue 08:59", ""),
            ("Tue 09:00", WOKEN),
            ("Tue 09:00", ""),
            ("Tue 19:04", SLEPT),
            ("Wed 09:04", WOKEN),
        ] {
            assert_eq!(fixture.sweep_at(when), status, "{when}");
        }
        assert_eq!((fixture.writes().as_str(), fixture.notices()), ("0/0/4 2/3/4 0/0/4 2/3/4", 1));
    }
}

#[test]
fn a_wake_keeps_within_the_live_max_and_never_lowers_desired() {
    for (night, morning) in [("0/0/0", "2/3/3"), ("0/0/1", "1/1/1"), ("0/0/9", "2/3/9"), ("0/4/4", "2/4/4")] {
        let mut fixture = Fixture::asleep();
        fixture.resize(night);
        assert_eq!((fixture.sweep_at("Tue 09:00").as_str(), fixture.live().as_str()), (WOKEN, morning));
    }
}

#[test]
fn restoring_a_saved_size_is_exempt_from_the_node_limit_and_a_first_start_is_not() {
    let mut fixture = Fixture::asleep();
    fixture.settings.max_nodes_added = 1;
    assert_eq!(fixture.sweep_at("Tue 09:00"), WOKEN);
    let mut fixture = Fixture::nodegroup("0/0/0", &[OFFICE, ("remediator:desired", "21")]);
    assert_eq!(fixture.sweep(), format!("{NEW}, needs-person too-many-nodes"));
}

#[test]
fn a_group_first_seen_at_zero_in_working_hours_needs_a_size() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[OFFICE]);
    assert_eq!(fixture.sweep(), format!("{NEW}, needs-person no-size-to-wake"));
    for when in ["Mon 12:05", "Mon 19:00", "Tue 09:00"] {
        assert_eq!((fixture.sweep_at(when).as_str(), fixture.notices()), ("", 1), "it is reported only once");
    }
    fixture.tag(("remediator:desired", "2"));
    assert_eq!((fixture.sweep_at("Tue 12:10").as_str(), fixture.live().as_str()), (WOKEN, "0/2/2"));
    assert_eq!(Fixture::nodegroup("0/0/4", &[OFFICE, ("remediator:desired", "0")]).sweep(), NEW);
}

#[test]
fn a_group_tagged_or_enforced_outside_working_hours_first_sleeps_at_the_next_closing() {
    for was_observed in [false, true] {
        let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
        if was_observed {
            fixture.settings.mode = Mode::Observe;
            fixture.sweep();
            assert_eq!(fixture.sweep_at("Mon 19:00"), "planned put-to-sleep");
            fixture.settings.mode = Mode::Enforce;
        }
        assert!(fixture.sweep_at("Mon 22:00").ends_with("waiting awaiting-closing"));
        fixture.assert_output("Tue 2027-01-12 19:00 Asia/Tokyo");
        assert_eq!(
            (fixture.sweep_at("Mon 22:05").as_str(), fixture.writes().as_str()),
            ("waiting awaiting-closing", "")
        );
        assert_eq!(fixture.sweep_at("Tue 19:00"), SLEPT);
    }
}

#[test]
fn a_sleeping_group_is_woken_when_its_tag_goes_or_cannot_be_read() {
    let mut fixture = Fixture::asleep();
    fixture.untag(OFFICE);
    assert_eq!((fixture.sweep_at("Mon 22:00").as_str(), fixture.live().as_str()), (WOKEN, "2/3/4"));
    fixture.sweep_at("Mon 22:05");
    fixture.go_to("Tue 22:01");
    assert_eq!(fixture.records(), []);

    for bad in
        [(OFFICE.0, "Mon-Fri 09:00-19:00"), ("remediator:closed", "1/2/2027"), ("remediator:awake-until", "soon")]
    {
        let mut fixture = Fixture::asleep();
        fixture.tag(bad);
        assert_eq!(fixture.sweep_at("Mon 22:00"), "needs-person bad-tag, done woken");
        assert_eq!(
            (fixture.sweep_at("Tue 19:00").as_str(), fixture.live().as_str()),
            ("needs-person bad-tag", "2/3/4")
        );
    }
}

#[test]
fn missed_transitions_are_made_late() {
    let mut fixture = Fixture::asleep();
    assert_eq!(fixture.sweep_at("Thu 15:00"), WOKEN);
    assert_eq!(fixture.sweep_at("Sun 03:00"), SLEPT);
}

#[test]
fn between_transitions_changes_by_others_stay() {
    let mut fixture = Fixture::asleep();
    fixture.resize("0/1/4");
    assert_eq!(fixture.sweep_at("Mon 22:00"), "skipped woken-by-others");
    assert_eq!((fixture.sweep_at("Mon 22:05").as_str(), fixture.notices()), ("", 1));
    assert_eq!(fixture.sweep_at("Tue 09:00"), WOKEN);
    for (when, moved) in [("Tue 11:00", "0/0/4"), ("Tue 15:00", "2/4/4")] {
        fixture.resize(moved);
        assert_eq!(fixture.sweep_at(when), "");
    }
    fixture.sweep_at("Tue 19:00");
    fixture.sweep_at("Wed 09:00");
    assert_eq!(fixture.writes(), "0/0/4 2/3/4 0/0/4 2/4/4");
}

#[test]
fn an_apply_rejected_at_night_is_repaired_held_an_hour_and_put_to_sleep_again() {
    let mut fixture = Fixture::asleep();
    fixture.go_to("Mon 22:00");
    assert_eq!(fixture.rejected("1/0/5"), "done sizes-repaired");
    fixture.assert_output("`min_size = 0`");
    fixture.assert_output("remediator wake");
    fixture.resize("1/1/5");
    assert_eq!(fixture.sweep_at("Mon 22:59"), "waiting held-awake");
    assert_eq!(fixture.sweep_at("Mon 23:00"), SLEPT);
    assert_eq!(fixture.sweep_at("Tue 09:00"), WOKEN);
    assert_eq!(fixture.writes(), "0/0/4 1/3/5 0/0/5 1/3/5");
}

#[test]
fn a_hold_that_reaches_the_morning_ends_awake() {
    let mut fixture = Fixture::asleep();
    fixture.go_to("Tue 08:30");
    fixture.rejected("1/0/5");
    assert_eq!(fixture.sweep_at("Tue 09:35"), "");
    assert_eq!((fixture.sweep_at("Tue 19:00").as_str(), fixture.writes().as_str()), (SLEPT, "0/0/4 1/3/5 0/0/5"));
}

#[test]
fn a_window_over_midnight_has_no_gap() {
    for (schedule, morning) in [("Mon-Fri 18:00-02:00", SLEPT), ("Mon 08:00-Fri 20:00", ""), ("daily 00:00-24:00", "")]
    {
        let mut fixture = Fixture::nodegroup("2/3/4", &[(OFFICE.0, &format!("{schedule} Asia/Tokyo"))]);
        fixture.sweep_at("Mon 23:58");
        for when in ["Mon 23:59", "Tue 00:00", "Tue 00:01", "Tue 01:59"] {
            assert_eq!(fixture.sweep_at(when), "", "{schedule} on {when}");
        }
        assert_eq!(fixture.sweep_at("Tue 02:00"), morning);
    }
}

#[test]
fn a_closed_date_is_local_and_has_no_wake_but_still_a_closing() {
    let mut fixture =
        Fixture::nodegroup("2/3/4", &[(OFFICE.0, "daily 08:00-19:00 Asia/Tokyo"), ("remediator:closed", "2027-01-01")]);
    fixture.sweep_at("2026-12-31T12:00+09:00");
    assert_eq!(fixture.sweep_at("2026-12-31T19:00+09:00"), SLEPT);
    // It is still 31 December in UTC.
    assert_eq!(fixture.sweep_at("2027-01-01T08:00+09:00"), "");
    fixture.resize("0/1/4");
    assert_eq!(fixture.sweep_at("2027-01-01T13:00+09:00"), "skipped woken-by-others");
    assert_eq!(fixture.sweep_at("2027-01-01T19:00+09:00"), SLEPT);
    // It is still 1 January in UTC.
    assert_eq!((fixture.sweep_at("2027-01-02T08:00+09:00").as_str(), fixture.live().as_str()), (WOKEN, "2/3/4"));
}

#[test]
fn awake_until_wakes_a_group_and_postpones_its_closing() {
    let until = ("remediator:awake-until", "2027-01-11T23:00");
    let mut fixture = Fixture::asleep();
    fixture.tag(until);
    assert_eq!(fixture.sweep_at("Mon 20:00"), WOKEN);
    assert_eq!(fixture.sweep_at("Mon 22:59"), "");
    assert_eq!(fixture.sweep_at("Mon 23:00"), SLEPT);

    fixture.tag((until.0, "2027-01-13T14:00Z"));
    assert_eq!(fixture.sweep_at("Mon 23:30"), WOKEN);
    fixture.tag((until.0, "2027-01-11T23:31"));
    assert_eq!(fixture.sweep_at("Mon 23:35"), "needs-person awake-until-removed, waiting held-awake");
}

#[test]
fn the_store_alone_says_which_groups_are_asleep() {
    let list = |fixture: &mut Fixture| fixture.command(Caller::DryRun, async |ctx| capacity::asleep(&ctx.store).await);
    let mut fixture = Fixture::asleep();
    let sleepers: Vec<_> =
        list(&mut fixture).into_iter().flatten().map(|sleeper| (sleeper.min, sleeper.desired)).collect();
    assert_eq!(sleepers, [(2, 3)]);
    fixture.sweep_at("Tue 09:00");
    assert_eq!(list(&mut fixture), []);
    fixture.cloud().errors.insert("eks:UpdateNodegroupConfig", ErrorKind::AccessDenied);
    assert_eq!(fixture.sweep_at("Tue 19:00"), "failed access-denied");
    assert_eq!(list(&mut fixture), []);
}

#[test]
fn the_notice_about_a_new_holiday_gives_the_next_wake() {
    let holiday = ("remediator:closed", "2027-01-12");
    let mut fixture = Fixture::asleep();
    fixture.tag(holiday);
    assert_eq!(fixture.sweep_at("Mon 20:00"), NEW);
    fixture.assert_output("The group will next wake on Wed 2027-01-13 09:00 Asia/Tokyo.");
    assert!(!fixture.output().contains("2027-01-12"), "{}", fixture.output());

    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.sweep();
    fixture.tag(holiday);
    assert_eq!(fixture.sweep_at("Mon 13:00"), NEW);
    fixture.assert_output("next sleep on Mon 2027-01-11 19:00 Asia/Tokyo. It then wakes on Wed 2027-01-13 09:00");
}
