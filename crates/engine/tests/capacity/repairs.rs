//! Rejected updates.

use std::pin::pin;

use remediator_core::capacity::UpdateStatus;
use remediator_core::change::ChangeState;
use remediator_core::settings::Mode;
use remediator_engine::ErrorKind;
use serde_json::json;

use crate::fixture::{Fixture, KEEP, OFFICE, REPAIR, SHRINK, sizes};
use crate::support::step;

const REPAIRED: &str = "done sizes-repaired";

#[test]
fn the_requested_bounds_are_set_in_one_call_around_a_desired_size_that_fits() {
    for (live, tags, asked, sent) in [
        ("0/0/0", &[REPAIR][..], "1/0/3", "1/1/3"),
        ("0/0/0", &[REPAIR, ("remediator:desired", "2")], "1/0/3", "1/2/3"),
        ("0/0/0", &[REPAIR, ("remediator:desired", "9")], "1/0/3", "1/3/3"),
        ("0/0/0", &[OFFICE], "1/0/3", "1/1/3"),
        ("1/1/1", &[REPAIR, ("remediator:desired", "5")], "2/1/2", "2/2/2"),
        ("1/1/2", &[REPAIR], "2/1/3", "2/2/3"),
        ("1/6/8", &[SHRINK], "1/6/4", "1/4/4"),
    ] {
        let mut fixture = Fixture::nodegroup(live, tags);
        assert_eq!((fixture.rejected(asked).as_str(), fixture.writes().as_str()), (REPAIRED, sent));
        fixture.assert_output("A saved plan");
        let change = &fixture.history()[0];
        assert_eq!(
            (change.state, &change.before, &change.after),
            (ChangeState::Done, &json!(sizes(live)), &json!(sizes(sent)))
        );
    }
}

#[test]
fn sizes_that_the_request_leaves_out_come_from_the_live_group() {
    for (live, asked, sent) in [("1/1/5", "3/-/-", "3/3/5"), ("1/6/8", "-/-/4", "1/4/4"), ("0/0/0", "2/-/-", "2/2/2")] {
        let mut fixture = Fixture::nodegroup(live, &[SHRINK]);
        assert_eq!((fixture.rejected(asked).as_str(), fixture.writes().as_str()), (REPAIRED, sent));
    }
}

#[test]
fn what_only_a_person_can_decide_is_not_written() {
    for (live, asked, reason) in [
        ("1/6/8", "1/6/4", "shrink-not-allowed"),
        ("1/1/3", "5/1/3", "impossible-sizes"),
        ("1/1/3", "5/-/-", "impossible-sizes"),
        ("1/1/3", "-/9/-", "impossible-sizes"),
        ("2/2/3", "-/1/-", "impossible-sizes"),
        ("1/1/3", "0/0/0", "impossible-sizes"),
        ("1/1/3", "501/1/600", "too-many-nodes"),
    ] {
        let mut fixture = Fixture::nodegroup(live, &[REPAIR]);
        assert_eq!(fixture.rejected(asked), format!("needs-person {reason}"), "{asked}");
        fixture.wait(5);
        fixture.sweep();
        assert_eq!((fixture.writes().as_str(), fixture.notices()), ("", 1));
    }
}

#[test]
fn a_call_that_failed_for_another_reason_is_not_repeated() {
    let mut fixture = Fixture::nodegroup("1/1/3", &[SHRINK]);
    for code in [json!("AccessDenied"), json!("ResourceInUseException"), json!(null)] {
        let mut event = fixture.reject("2/1/3");
        event["detail"]["errorCode"] = code;
        assert_eq!(fixture.invoke(&event), "skipped no-rejection");
    }
    assert_eq!(fixture.rejected("2/5/9"), "skipped sizes-not-at-fault");
    assert_eq!(fixture.writes(), "");
}

#[test]
fn a_node_group_takes_its_clusters_tag_unless_it_has_its_own() {
    for (own, status) in [
        (&[][..], REPAIRED),
        (&[("Remediator:Capacity", "false")], "skipped not-opted-in"),
        (&[("remediator:capacity", "please")], "needs-person bad-tag"),
        (&[("remediator:desired", "two")], "needs-person bad-tag"),
        (&[KEEP], "skipped kept"),
    ] {
        let mut fixture = Fixture::nodegroup("0/0/0", own);
        fixture.cloud().cluster_tags.insert(REPAIR.0.into(), REPAIR.1.into());
        assert_eq!(fixture.rejected("1/0/3"), status);
        assert_eq!(fixture.writes().is_empty(), status != REPAIRED);
    }
}

#[test]
fn an_event_over_an_hour_old_changes_nothing() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    let event = fixture.reject("1/0/3");
    fixture.wait(61);
    assert_eq!(fixture.invoke(&event), "skipped request-too-old");
    assert_eq!((fixture.sweep().as_str(), fixture.writes().as_str()), ("", ""));
}

#[test]
fn a_later_update_of_the_bounds_wins() {
    let mut fixture = Fixture::nodegroup("1/1/1", &[REPAIR]);
    let event = fixture.reject("2/1/2");
    fixture.wait(4);
    fixture.group().begin_update("theirs", sizes("1/1/9"), fixture.aws.clock.get());
    fixture.group().end_update(UpdateStatus::Successful);
    assert_eq!(fixture.invoke(&event), "skipped request-superseded");
    assert_eq!((fixture.sweep().as_str(), fixture.writes().as_str()), ("", ""));
}

#[test]
fn of_two_rejections_the_later_wins_in_whatever_order_they_arrive() {
    for reversed in [false, true] {
        let mut fixture = Fixture::nodegroup("1/1/1", &[REPAIR]);
        let mut events = vec![fixture.reject("2/1/2")];
        fixture.wait(1);
        events.insert(usize::from(!reversed), fixture.reject("3/1/5"));
        for event in &events {
            fixture.wait(1);
            fixture.invoke(event);
        }
        assert_eq!(fixture.live(), "3/3/5");
    }
}

#[test]
fn the_bounds_are_set_around_a_desired_size_that_has_moved_since() {
    let mut fixture = Fixture::nodegroup("1/1/5", &[REPAIR]);
    let event = fixture.reject("2/1/8");
    fixture.resize("1/4/5");
    // EKS does not show the autoscaler's change yet.
    fixture.group().shown = Some(sizes("1/1/5"));
    assert_eq!((fixture.invoke(&event).as_str(), fixture.writes().as_str()), (REPAIRED, "2/4/8"));
}

#[test]
fn the_same_event_twice_is_one_update_even_if_the_sizes_were_reset_between() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    let event = fixture.reject("1/0/3");
    fixture.invoke(&event);
    fixture.resize("0/0/0");
    assert_eq!(fixture.invoke(&event), "skipped rejection-already-handled");
    assert_eq!(fixture.writes(), "1/1/3");
}

#[test]
fn two_invocations_at_once_make_one_update_however_they_interleave() {
    for seed in 0..200 {
        let (mut fixture, mut rng) = (Fixture::nodegroup("0/0/0", &[REPAIR]), fastrand::Rng::with_seed(seed));
        let event = fixture.reject("1/0/3");
        let (first, second) = (pin!(fixture.invocation(&event)), pin!(fixture.invocation(&event)));
        let mut both = [Some(first), Some(second)];
        while both.iter().any(Option::is_some) {
            both[rng.usize(..2)].take_if(|invocation| step(invocation.as_mut()).is_ready());
        }
        assert_eq!((fixture.writes().as_str(), fixture.history().len()), ("1/1/3", 1), "seed {seed}");
    }
}

#[test]
fn a_busy_group_is_repaired_by_a_later_sweep() {
    for answers_409 in [false, true] {
        let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
        fixture.group().busy = !answers_409;
        fixture.cloud().errors.extend(answers_409.then_some(("eks:UpdateNodegroupConfig", ErrorKind::InUse)));
        assert_eq!(fixture.rejected("1/0/3"), "waiting group-busy");
        fixture.aws.trail.borrow_mut().clear();
        assert_eq!(fixture.sweep_at("Mon 12:05"), "waiting group-busy");
        fixture.group().busy = false;
        fixture.cloud().errors.clear();
        assert_eq!((fixture.sweep_at("Mon 12:10").as_str(), fixture.writes().as_str()), (REPAIRED, "1/1/3"));
    }
}

#[test]
fn a_group_that_stays_busy_for_an_hour_is_reported_and_its_request_expires() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.group().busy = true;
    fixture.rejected("1/0/3");
    assert_eq!(fixture.sweep_at("Mon 13:05"), "needs-person request-expired");
    fixture.group().busy = false;
    assert_eq!((fixture.sweep_at("Mon 13:10").as_str(), fixture.writes().as_str()), ("", ""));
}

#[test]
fn an_update_is_followed_to_its_result_over_later_sweeps() {
    for (ending, status, state) in [
        (UpdateStatus::Successful, REPAIRED, ChangeState::Done),
        (UpdateStatus::Failed("no capacity".into()), "failed update-failed", ChangeState::Failed),
    ] {
        let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
        fixture.cloud().slow = true;
        assert_eq!(fixture.rejected("1/0/3"), "waiting update-in-progress");
        fixture.assert_output("plan again");
        assert_eq!(fixture.sweep_at("Mon 12:05"), "waiting update-in-progress");
        assert_eq!(fixture.history()[0].state, ChangeState::Started);
        fixture.group().end_update(ending);
        assert_eq!(fixture.sweep_at("Mon 12:10"), status);
        assert_eq!((fixture.sweep_at("Mon 12:15").as_str(), fixture.writes().as_str()), ("", "1/1/3"));
        assert_eq!((fixture.history()[0].state, fixture.notices()), (state, 2));
    }
}

#[test]
fn an_update_that_does_not_end_is_reported_after_an_hour() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.cloud().slow = true;
    fixture.rejected("1/0/3");
    assert_eq!(fixture.sweep_at("Mon 13:05"), "needs-person group-stuck");
}

#[test]
fn a_degraded_group_is_tried_and_its_health_issues_are_reported() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.group().health_issues.push("AsgInstanceLaunchFailures: no capacity".into());
    assert_eq!(fixture.rejected("1/0/3"), REPAIRED);
    fixture.assert_output("AsgInstanceLaunchFailures: no capacity");
}

#[test]
fn the_sweep_finds_a_rejection_whose_event_never_came() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.reject("1/0/2");
    fixture.wait(1);
    let late = fixture.reject("1/0/3");
    assert_eq!(fixture.sweep_at("Mon 12:05"), REPAIRED);
    assert_eq!(fixture.sweep_at("Mon 12:10"), "");
    assert_eq!(
        (fixture.invoke(&late).as_str(), fixture.writes().as_str()),
        ("skipped rejection-already-handled", "1/1/3")
    );
}

#[test]
fn a_fourth_repair_in_a_day_needs_a_person() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    for (when, status) in [
        ("Mon 12:00", REPAIRED),
        ("Mon 15:00", REPAIRED),
        ("Tue 08:00", REPAIRED),
        ("Tue 11:00", "needs-person too-many-repairs"),
        ("Tue 12:30", REPAIRED),
    ] {
        fixture.go_to(when);
        fixture.resize("0/0/0");
        assert_eq!(fixture.rejected("1/0/3"), status, "{when}");
    }
}

#[test]
fn observe_mode_plans_the_same_repair_and_makes_none() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.settings.mode = Mode::Observe;
    assert_eq!(fixture.rejected("1/0/3"), "planned sizes-repaired");
    fixture.assert_output("to min 1, desired 1, max 3");
    fixture.sweep_at("Mon 12:05");
    assert_eq!((fixture.writes().as_str(), fixture.history().len(), fixture.notices()), ("", 0, 1));
}

#[test]
fn a_pause_holds_a_repair_until_resume() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.pause();
    assert_eq!((fixture.rejected("1/0/3").as_str(), fixture.writes().as_str()), ("waiting paused", ""));
    fixture.resume();
    assert_eq!(fixture.sweep_at("Mon 12:01"), REPAIRED);
}

#[test]
fn a_repair_from_zero_restores_the_last_size_within_the_bounds_and_the_node_limit() {
    for (live, tags, asked, sent, source) in [
        ("1/2/3", &[REPAIR][..], "1/0/3", "1/2/3", "last desired size above zero, which was 2."),
        ("1/8/9", &[REPAIR], "1/0/3", "1/3/3", "which was 8."),
        ("1/30/40", &[REPAIR], "1/0/40", "1/20/40", "which was 30, and is limited by REMEDIATOR_MAX_NODES_ADDED"),
        ("1/2/3", &[REPAIR], "3/0/3", "3/3/3", "is the new min."),
        ("0/0/3", &[REPAIR], "1/0/3", "1/1/3", "no earlier size was recorded"),
        ("1/2/3", &[REPAIR, ("remediator:desired", "3")], "1/0/3", "1/3/3", "comes from remediator:desired"),
    ] {
        let mut fixture = Fixture::nodegroup(live, tags);
        fixture.sweep();
        fixture.resize("0/0/0");
        fixture.sweep_at("2027-03-01T12:00Z");
        assert_eq!((fixture.rejected(asked).as_str(), fixture.writes().as_str()), (REPAIRED, sent));
        fixture.assert_output(source);
    }
}

#[test]
fn the_extra_nodes_of_a_version_update_are_not_the_last_size() {
    let mut fixture = Fixture::nodegroup("1/2/9", &[REPAIR]);
    fixture.sweep();
    fixture.resize("1/6/13");
    fixture.group().busy = true;
    fixture.sweep_at("Mon 12:05");
    fixture.group().busy = false;
    fixture.resize("0/0/0");
    assert_eq!((fixture.rejected("1/0/9").as_str(), fixture.writes().as_str()), (REPAIRED, "1/2/9"));
}

#[test]
fn the_functions_own_sleeps_do_not_count_as_reverted_repairs() {
    let mut fixture = Fixture::asleep();
    for _ in 0..5 {
        fixture.wait(10);
        assert_eq!(fixture.rejected("2/0/4"), REPAIRED);
        fixture.wait(60);
        assert_eq!(fixture.sweep(), "done put-to-sleep");
    }
    let reverted = [(); 4].map(|()| {
        fixture.resize("0/0/4");
        fixture.wait(5);
        fixture.rejected("2/0/4")
    });
    assert_eq!(reverted, [REPAIRED, REPAIRED, REPAIRED, "needs-person too-many-repairs"]);
}
