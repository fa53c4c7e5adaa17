//! Nights and mornings.

use remediator_core::capacity::{Instance, UpdateStatus};
use remediator_core::settings::Mode;
use remediator_engine::{ErrorKind, Role, capacity};

use crate::account::{Account, KEEP, OFFICE};
use crate::support::Trouble;

const SLEPT: &str = "done put-to-sleep";
const WOKEN: &str = "done woken";

#[test]
fn a_group_sleeps_at_closing_and_gets_its_sizes_back_in_the_morning() {
    for make in [Account::nodegroup, Account::asg] {
        let mut account = make("2/3/4", &[OFFICE]);
        for (when, verdict) in [
            ("Mon 18:59", ""),
            ("Mon 19:00", SLEPT),
            ("Mon 19:00", ""),
            ("Tue 08:59", ""),
            ("Tue 09:00", WOKEN),
            ("Tue 09:00", ""),
            ("Tue 19:04", SLEPT),
            ("Wed 09:04", WOKEN),
        ] {
            assert_eq!(account.sweep_at(when), verdict, "{when}");
        }
        assert_eq!((account.writes().as_str(), account.notices()), ("0/0/4 2/3/4 0/0/4 2/3/4", 0));
    }
}

#[test]
fn a_wake_keeps_within_the_live_max_and_never_lowers_desired() {
    for (night, morning) in [("0/0/0", "2/3/3"), ("0/0/1", "1/1/1"), ("0/0/9", "2/3/9"), ("0/4/4", "2/4/4")] {
        let mut account = Account::asleep();
        account.resize(night);
        assert_eq!((account.sweep_at("Tue 09:00").as_str(), account.live().as_str()), (WOKEN, morning));
    }
}

#[test]
fn restoring_a_saved_size_is_exempt_from_the_cap_and_a_first_start_is_not() {
    let mut account = Account::asleep();
    account.settings.max_nodes_added = 1;
    assert_eq!(account.sweep_at("Tue 09:00"), WOKEN);
    let mut account = Account::nodegroup("0/0/0", &[OFFICE, ("remediator:desired", "21")]);
    assert_eq!(account.sweep(), "needs-person too-many-nodes");
}

#[test]
fn trouble_at_any_call_of_a_closing_or_an_opening_loses_nothing() {
    let troubles = [Trouble::CrashBefore, Trouble::CrashAfter, Trouble::ErrorBefore, Trouble::ErrorAfter];
    for (make, trouble) in
        [Account::nodegroup, Account::asg].into_iter().flat_map(|make| troubles.map(|trouble| (make, trouble)))
    {
        for nth in 0..30 {
            let mut account = make("2/3/4", &[OFFICE]);
            account.sweep();
            for (when, expected) in
                [("Mon 19:00", "0/0/4"), ("Tue 09:00", "2/3/4"), ("Tue 19:00", "0/0/4"), ("Wed 09:00", "2/3/4")]
            {
                let mut calls = 0..;
                account.world.set_troubles(move |_| (calls.next() == Some(nth)).then_some(trouble));
                account.sweep_at(when);
                account.world.set_troubles(|_| None);
                account.wait(5);
                account.sweep();
                assert_eq!(account.live(), expected, "{trouble:?} at call {nth} on {when}");
            }
            assert_eq!(account.writes(), "0/0/4 2/3/4 0/0/4 2/3/4");
        }
    }
}

#[test]
fn an_autoscaler_that_moves_right_after_a_crashed_closing_does_not_replace_the_saved_size() {
    let mut account = Account::nodegroup("0/3/4", &[OFFICE]);
    account.sweep();
    account.world.set_troubles(|call| (call == "eks:UpdateNodegroupConfig").then_some(Trouble::CrashAfter));
    account.sweep_at("Mon 19:00");
    account.world.set_troubles(|_| None);
    account.resize("0/1/4");
    account.sweep_at("Mon 19:05");
    account.sweep_at("Tue 09:00");
    assert_eq!(account.live(), "0/3/4");
}

#[test]
fn a_group_first_seen_at_zero_in_working_hours_needs_a_size() {
    let mut account = Account::nodegroup("0/0/0", &[OFFICE]);
    assert_eq!(account.sweep(), "needs-person no-size-to-wake");
    assert_eq!((account.sweep_at("Mon 12:05").as_str(), account.notices()), ("needs-person no-size-to-wake", 1));
    account.tag(("remediator:desired", "2"));
    assert_eq!((account.sweep_at("Mon 12:10").as_str(), account.live().as_str()), (WOKEN, "0/2/2"));
    assert_eq!(Account::nodegroup("0/0/4", &[OFFICE, ("remediator:desired", "0")]).sweep(), "");
}

#[test]
fn a_group_tagged_or_enforced_outside_working_hours_first_sleeps_at_the_next_closing() {
    for was_observed in [false, true] {
        let mut account = Account::nodegroup("2/3/4", &[OFFICE]);
        if was_observed {
            account.settings.mode = Mode::Observe;
            account.sweep();
            assert_eq!(account.sweep_at("Mon 19:00"), "planned put-to-sleep");
            account.settings.mode = Mode::Enforce;
        }
        assert_eq!(account.sweep_at("Mon 22:00"), "waiting awaiting-closing");
        account.assert_said("Tue 2027-01-12 19:00 Asia/Tokyo");
        assert_eq!(
            (account.sweep_at("Mon 22:05").as_str(), account.writes().as_str()),
            ("waiting awaiting-closing", "")
        );
        assert_eq!(account.sweep_at("Tue 19:00"), SLEPT);
    }
}

#[test]
fn a_sleeping_group_is_woken_when_its_tag_goes_or_cannot_be_read() {
    let mut account = Account::asleep();
    account.untag(OFFICE);
    assert_eq!((account.sweep_at("Mon 22:00").as_str(), account.live().as_str()), (WOKEN, "2/3/4"));
    assert_eq!(account.records(), []);

    for bad in
        [(OFFICE.0, "Mon-Fri 09:00-19:00"), ("remediator:closed", "1/2/2027"), ("remediator:awake-until", "soon")]
    {
        let mut account = Account::asleep();
        account.tag(bad);
        assert_eq!(account.sweep_at("Mon 22:00"), "needs-person bad-tag, done woken");
        assert_eq!(
            (account.sweep_at("Tue 19:00").as_str(), account.live().as_str()),
            ("needs-person bad-tag", "2/3/4")
        );
    }
}

#[test]
fn a_wake_that_is_blocked_needs_a_person_and_keeps_the_saved_size() {
    let blocks: [fn(&mut Account); 3] =
        [|account| account.tag(KEEP), Account::pause, |account| account.settings.mode = Mode::Observe];
    for block in blocks {
        let mut account = Account::asleep();
        block(&mut account);
        assert_eq!(account.sweep_at("Mon 23:00"), "");
        assert_eq!(account.sweep_at("Tue 09:00"), "needs-person wake-blocked");
        account.sweep_at("Tue 09:05");
        assert_eq!((account.live().as_str(), account.notices()), ("0/0/4", 1));
        account.untag(KEEP);
        account.resume();
        account.settings.mode = Mode::Enforce;
        assert_eq!((account.sweep_at("Tue 09:10").as_str(), account.live().as_str()), (WOKEN, "2/3/4"));
    }
}

#[test]
fn a_kept_group_is_not_put_to_sleep() {
    let mut account = Account::nodegroup("2/3/4", &[OFFICE]);
    account.sweep();
    account.tag(KEEP);
    assert_eq!((account.sweep_at("Mon 19:00").as_str(), account.writes().as_str()), ("", ""));
}

#[test]
fn edges_that_were_missed_are_made_up() {
    let mut account = Account::asleep();
    assert_eq!(account.sweep_at("Thu 15:00"), WOKEN);
    assert_eq!(account.sweep_at("Sun 03:00"), SLEPT);
}

#[test]
fn between_edges_neither_autoscalers_nor_people_are_fought() {
    let mut account = Account::asleep();
    account.resize("0/1/4");
    assert_eq!(account.sweep_at("Mon 22:00"), "skipped woken-by-others");
    assert_eq!((account.sweep_at("Mon 22:05").as_str(), account.notices()), ("", 1));
    assert_eq!(account.sweep_at("Tue 09:00"), WOKEN);
    for (when, moved) in [("Tue 11:00", "0/0/4"), ("Tue 15:00", "2/4/4")] {
        account.resize(moved);
        assert_eq!(account.sweep_at(when), "");
    }
    account.sweep_at("Tue 19:00");
    account.sweep_at("Wed 09:00");
    assert_eq!(account.writes(), "0/0/4 2/3/4 0/0/4 2/4/4");
}

#[test]
fn an_apply_rejected_at_night_is_repaired_held_an_hour_and_put_to_sleep_again() {
    let mut account = Account::asleep();
    account.go_to("Mon 22:00");
    assert_eq!(account.rejected("1/0/5"), "done sizes-repaired");
    account.assert_said("`min_size = 0`");
    account.assert_said("ignore_changes");
    account.resize("1/1/5");
    assert_eq!(account.sweep_at("Mon 22:59"), "waiting held-awake");
    assert_eq!(account.sweep_at("Mon 23:00"), SLEPT);
    assert_eq!(account.sweep_at("Tue 09:00"), WOKEN);
    assert_eq!(account.writes(), "0/0/4 1/3/5 0/0/5 1/3/5");
}

#[test]
fn a_hold_that_reaches_the_morning_ends_awake() {
    let mut account = Account::asleep();
    account.go_to("Tue 08:30");
    account.rejected("1/0/5");
    assert_eq!(account.sweep_at("Tue 09:35"), "");
    assert_eq!((account.sweep_at("Tue 19:00").as_str(), account.writes().as_str()), (SLEPT, "0/0/4 1/3/5 0/0/5"));
}

#[test]
fn a_window_over_midnight_has_no_gap() {
    for (schedule, morning) in [("Mon-Fri 18:00-02:00", SLEPT), ("Mon 08:00-Fri 20:00", ""), ("daily 00:00-24:00", "")]
    {
        let mut account = Account::nodegroup("2/3/4", &[(OFFICE.0, &format!("{schedule} Asia/Tokyo"))]);
        for when in ["Mon 23:59", "Tue 00:00", "Tue 00:01", "Tue 01:59"] {
            assert_eq!(account.sweep_at(when), "", "{schedule} on {when}");
        }
        assert_eq!(account.sweep_at("Tue 02:00"), morning);
    }
}

#[test]
fn a_closed_date_is_local_and_has_no_wake_but_still_a_closing() {
    let mut account =
        Account::nodegroup("2/3/4", &[(OFFICE.0, "daily 08:00-19:00 Asia/Tokyo"), ("remediator:closed", "2027-01-01")]);
    account.sweep_at("2026-12-31T12:00+09:00");
    assert_eq!(account.sweep_at("2026-12-31T19:00+09:00"), SLEPT);
    // It is still 31 December in UTC.
    assert_eq!(account.sweep_at("2027-01-01T08:00+09:00"), "");
    account.resize("0/1/4");
    assert_eq!(account.sweep_at("2027-01-01T13:00+09:00"), "skipped woken-by-others");
    assert_eq!(account.sweep_at("2027-01-01T19:00+09:00"), SLEPT);
    // It is still 1 January in UTC.
    assert_eq!((account.sweep_at("2027-01-02T08:00+09:00").as_str(), account.live().as_str()), (WOKEN, "2/3/4"));
}

#[test]
fn awake_until_wakes_a_group_and_puts_off_its_closing() {
    let until = ("remediator:awake-until", "2027-01-11T23:00");
    let mut account = Account::asleep();
    account.tag(until);
    assert_eq!(account.sweep_at("Mon 20:00"), WOKEN);
    assert_eq!(account.sweep_at("Mon 22:59"), "");
    assert_eq!(account.sweep_at("Mon 23:00"), SLEPT);

    account.tag((until.0, "2027-01-13T14:00Z"));
    assert_eq!(account.sweep_at("Mon 23:30"), WOKEN);
    account.untag(until);
    assert_eq!(account.sweep_at("Mon 23:35"), SLEPT);
}

#[test]
fn an_auto_scaling_group_that_must_not_sleep_needs_a_person() {
    for (tag, protected, kept, reason) in [
        (("eks:nodegroup-name", "web"), false, false, "cannot-be-scheduled"),
        (("k8s.io/role/master", "1"), false, false, "cannot-be-scheduled"),
        (("k8s.io/role/control-plane", "1"), false, false, "cannot-be-scheduled"),
        (("team", "web"), true, false, "instance-guarded"),
        (("team", "web"), false, true, "instance-guarded"),
    ] {
        let mut account = Account::asg("1/1/1", &[OFFICE, tag]);
        account.group().instances.push(Instance { id: "i-1".into(), protected });
        account.cloud().kept_instances.extend(kept.then(|| "i-1".into()));
        account.sweep();
        assert_eq!((account.sweep_at("Mon 19:00"), account.writes().as_str()), (format!("needs-person {reason}"), ""));
    }
}

#[test]
fn a_group_stays_up_when_its_instances_cannot_be_read() {
    let mut account = Account::asg("1/1/1", &[OFFICE]);
    account.group().instances.push(Instance { id: "i-1".into(), protected: false });
    account.cloud().refusals.insert("ec2:DescribeInstances", ErrorKind::Denied);
    account.sweep();
    assert_eq!((account.sweep_at("Mon 19:00").as_str(), account.writes().as_str()), ("failed access-denied", ""));
}

#[test]
fn a_wake_waits_for_a_busy_group_and_is_tried_again_if_it_fails() {
    let mut account = Account::asleep();
    account.group().busy = true;
    assert_eq!(account.sweep_at("Tue 09:00"), "waiting group-busy");
    assert_eq!(account.sweep_at("Tue 10:05"), "needs-person group-stuck");
    account.group().busy = false;
    account.cloud().slow = true;
    assert_eq!(account.sweep_at("Tue 10:10"), "waiting update-in-progress");
    account.group().end_update(UpdateStatus::Failed("no capacity".into()));
    account.cloud().slow = false;
    assert_eq!(
        (account.sweep_at("Tue 10:15").as_str(), account.live().as_str()),
        ("failed update-failed, done woken", "2/3/4")
    );
}

#[test]
fn the_store_alone_says_which_groups_are_asleep() {
    let list = |account: &mut Account| account.command(Role::Preview, async |run| capacity::asleep(&run.store).await);
    let mut account = Account::asleep();
    let sleepers: Vec<_> =
        list(&mut account).into_iter().flatten().map(|sleeper| (sleeper.min, sleeper.desired)).collect();
    assert_eq!(sleepers, [(2, 3)]);
    account.sweep_at("Tue 09:00");
    assert_eq!(list(&mut account), []);
    account.cloud().refusals.insert("eks:UpdateNodegroupConfig", ErrorKind::Denied);
    assert_eq!(account.sweep_at("Tue 19:00"), "failed access-denied");
    assert_eq!(list(&mut account), []);
}
