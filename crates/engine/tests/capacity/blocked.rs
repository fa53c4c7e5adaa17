//! Sleeps and wakes that meet a crash, a protected instance or a busy group.

use remediator_core::capacity::UpdateStatus;
use remediator_core::settings::Mode;
use remediator_engine::ErrorKind;

use crate::aws::instance;
use crate::fixture::{Fixture, GROUP, KEEP, OFFICE, PERSON, WOKEN};
use crate::support::InjectedFault;

#[test]
fn a_fault_at_any_call_of_a_closing_or_an_opening_loses_nothing() {
    let faults =
        [InjectedFault::CrashBefore, InjectedFault::CrashAfter, InjectedFault::ErrorBefore, InjectedFault::ErrorAfter];
    for (make, fault) in
        [Fixture::nodegroup, Fixture::asg].into_iter().flat_map(|make| faults.map(|fault| (make, fault)))
    {
        for nth in 0..30 {
            let mut fixture = make("2/3/4", &[OFFICE]);
            fixture.sweep();
            for (when, expected) in
                [("Mon 19:00", "0/0/4"), ("Tue 09:00", "2/3/4"), ("Tue 19:00", "0/0/4"), ("Wed 09:00", "2/3/4")]
            {
                let mut calls = 0..;
                fixture.aws.set_faults(move |_| (calls.next() == Some(nth)).then_some(fault));
                fixture.sweep_at(when);
                fixture.aws.set_faults(|_| None);
                fixture.wait(5);
                fixture.sweep();
                assert_eq!(fixture.live(), expected, "{fault:?} at call {nth} on {when}");
            }
            assert_eq!(fixture.writes(), "0/0/4 2/3/4 0/0/4 2/3/4");
        }
    }
}

#[test]
fn an_autoscaler_that_moves_right_after_a_crashed_closing_does_not_replace_the_saved_size() {
    let mut fixture = Fixture::nodegroup("0/3/4", &[OFFICE]);
    fixture.sweep();
    fixture.aws.set_faults(|call| (call == "eks:UpdateNodegroupConfig").then_some(InjectedFault::CrashAfter));
    fixture.sweep_at("Mon 19:00");
    fixture.aws.set_faults(|_| None);
    fixture.resize("0/1/4");
    fixture.sweep_at("Mon 19:05");
    fixture.sweep_at("Tue 09:00");
    assert_eq!(fixture.live(), "0/3/4");
}

#[test]
fn a_wake_that_is_blocked_needs_a_person_and_keeps_the_saved_size() {
    let blocks: [fn(&mut Fixture); 3] =
        [|fixture| fixture.tag(KEEP), Fixture::pause, |fixture| fixture.settings.mode = Mode::Observe];
    for block in blocks {
        let mut fixture = Fixture::asleep();
        block(&mut fixture);
        assert_eq!(fixture.sweep_at("Mon 23:00"), "");
        assert_eq!(fixture.sweep_at("Tue 09:00"), "needs-person wake-blocked");
        fixture.sweep_at("Tue 09:05");
        assert_eq!((fixture.live().as_str(), fixture.notices()), ("0/0/4", 1));
        fixture.remove_keep(GROUP, PERSON);
        fixture.resume();
        fixture.settings.mode = Mode::Enforce;
        assert_eq!((fixture.sweep_at("Tue 09:10").as_str(), fixture.live().as_str()), (WOKEN, "2/3/4"));
    }
}

#[test]
fn a_kept_group_is_not_put_to_sleep() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.sweep();
    fixture.tag(KEEP);
    assert_eq!((fixture.sweep_at("Mon 19:00").as_str(), fixture.writes().as_str()), ("", ""));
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
        let mut fixture = Fixture::asg("1/1/1", &[OFFICE, tag]);
        fixture.group().instances.push(instance("i-1", protected));
        fixture.cloud().kept_instances.extend(kept.then(|| "i-1".into()));
        fixture.sweep();
        assert_eq!((fixture.sweep_at("Mon 19:00"), fixture.writes().as_str()), (format!("needs-person {reason}"), ""));
    }
}

#[test]
fn a_group_stays_up_when_its_instances_cannot_be_read() {
    let mut fixture = Fixture::asg("1/1/1", &[OFFICE]);
    fixture.group().instances.push(instance("i-1", false));
    fixture.cloud().errors.insert("ec2:DescribeInstances", ErrorKind::AccessDenied);
    fixture.sweep();
    assert_eq!((fixture.sweep_at("Mon 19:00").as_str(), fixture.writes().as_str()), ("failed access-denied", ""));
}

#[test]
fn a_wake_waits_for_a_busy_group_and_is_tried_again_if_it_fails() {
    let mut fixture = Fixture::asleep();
    fixture.group().busy = true;
    assert_eq!(fixture.sweep_at("Tue 09:00"), "waiting group-busy");
    assert_eq!(fixture.sweep_at("Tue 10:05"), "needs-person group-stuck");
    fixture.group().busy = false;
    fixture.cloud().slow = true;
    assert_eq!(fixture.sweep_at("Tue 10:10"), "waiting update-in-progress");
    fixture.group().end_update(UpdateStatus::Failed("no capacity".into()));
    fixture.cloud().slow = false;
    assert_eq!(
        (fixture.sweep_at("Tue 10:15").as_str(), fixture.live().as_str()),
        ("failed update-failed, done woken", "2/3/4")
    );
}
