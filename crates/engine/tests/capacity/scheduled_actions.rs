//! Auto Scaling's own scheduled actions.

use remediator_core::capacity::scheduled_actions::ScheduledAction;

use crate::fixture::{Fixture, GROUP, KEEP, OFFICE, REPAIR, request};

fn action(name: &str, cron: &str, sizes: &str) -> ScheduledAction {
    ScheduledAction {
        asg: GROUP.into(),
        name: name.to_owned(),
        sizes: serde_json::from_value(request(sizes, ["min", "desired", "max"])).expect("sizes"),
        recurrence: Some(cron.to_owned()),
        zone: Some("Asia/Tokyo".to_owned()),
        start: None,
        end: None,
    }
}

fn stop() -> ScheduledAction {
    action("stop", "0 19 * * 1-5", "0/0/0")
}

fn start() -> ScheduledAction {
    action("start", "0 9 * * MON-FRI", "1/2/3")
}

fn with(fixture: Fixture, actions: &[ScheduledAction]) -> Fixture {
    fixture.cloud().actions = actions.to_vec();
    fixture
}

#[test]
fn a_stop_with_no_start_needs_a_person_and_is_notified_once() {
    let ended = ScheduledAction { end: "2026-12-28T00:00:00Z".parse().ok(), ..start() };
    for make in [Fixture::nodegroup, Fixture::asg] {
        let mut fixture = with(make("0/0/0", &[]), &[stop(), ended.clone()]);
        assert_eq!(fixture.sweep(), "needs-person stop-without-start");
        fixture.assert_output(r#" = "stop Mon-Fri 19:00 Asia/Tokyo""#);
        fixture.sweep_at("Mon 12:05");
        assert_eq!((fixture.notices(), fixture.writes().as_str()), (1, ""));
    }
}

#[test]
fn an_action_that_will_fail_the_next_apply_is_reported_with_the_equivalent_tag() {
    for live in ["1/2/3", "0/0/0"] {
        let mut fixture = with(Fixture::nodegroup(live, &[]), &[stop(), start()]);
        assert_eq!(fixture.sweep(), "needs-person action-breaks-apply");
        fixture.assert_output("min_size = 1");
        fixture.assert_output(r#""remediator:schedule" = "Mon-Fri 09:00-19:00 Asia/Tokyo""#);
    }
    let mut fixture = with(Fixture::nodegroup("1/2/3", &[]), &[action("peak", "0 9 1 * *", "1/8/8")]);
    assert_eq!(fixture.sweep(), "needs-person action-breaks-apply");
    fixture.assert_output("max_size = 3");
}

#[test]
fn actions_beside_a_schedule_are_a_conflict() {
    let mut fixture = with(Fixture::nodegroup("1/2/3", &[OFFICE]), &[stop(), start()]);
    assert_eq!(fixture.sweep(), "needs-person schedule-conflict, waiting schedule-found");
    fixture.assert_output("--scheduled-action-names stop start");
}

#[test]
fn harmless_actions_and_groups_that_opt_out_are_not_reported() {
    let within_bounds = [action("stop", "0 19 * * *", "-/0/-"), action("start", "0 9 * * *", "-/2/-")];
    for mut fixture in [
        with(Fixture::nodegroup("0/2/3", &[]), &within_bounds),
        with(Fixture::asg("1/2/3", &[]), &[stop(), start()]),
        with(Fixture::nodegroup("1/2/3", &[KEEP]), &[stop()]),
        with(Fixture::asg("1/2/3", &[(OFFICE.0, "false")]), &[stop()]),
    ] {
        assert_eq!(fixture.sweep(), "");
    }
}

#[test]
fn a_group_that_is_tagged_after_its_stop_is_repaired_to_the_size_that_it_had() {
    let mut fixture = with(Fixture::nodegroup("1/2/3", &[]), &[stop()]);
    fixture.sweep();
    fixture.resize("0/0/0");
    fixture.sweep_at("Tue 09:00");
    fixture.tag(REPAIR);
    assert_eq!((fixture.rejected("1/0/3").as_str(), fixture.live().as_str()), ("done sizes-repaired", "1/2/3"));
}
