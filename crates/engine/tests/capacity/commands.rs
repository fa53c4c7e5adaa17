//! The `scale` action, and the `scale`, `undo`, `explain` and `scan` commands.

use remediator_core::capacity::UpdateStatus;
use remediator_core::change::{Change, ChangeState};
use remediator_core::settings::Mode;
use remediator_engine::Caller;
use remediator_engine::capacity::{self, Scale};
use serde_json::json;

use crate::aws::nodegroup_id;
use crate::fixture::{Fixture, GROUP, KEEP, OFFICE, REPAIR, SHRINK, request, scale_action, statuses};

/// With `waits`, whatever is in progress ends while the command waits.
pub fn scale(fixture: &mut Fixture, asked: &str, may_shrink: bool, waits: bool) -> String {
    let request = serde_json::from_value(request(asked, ["min", "desired", "max"])).expect("sizes");
    let scale = Scale { group: nodegroup_id(GROUP), request, may_shrink, cause: "a test".into() };
    fixture.command(Caller::Operator, async |ctx| {
        let wait = async |_: &_| {
            for group in ctx.aws.aws.cloud.borrow_mut().groups.values_mut().filter(|_| waits) {
                group.busy = false;
                group.end_update(UpdateStatus::Successful);
            }
            waits
        };
        capacity::scale(ctx, &scale, wait).await;
        Ok(())
    });
    statuses(&fixture.outcomes)
}

fn undo(fixture: &mut Fixture, caller: Caller, change: &Change) -> String {
    fixture.wait(1);
    fixture.command(caller, async |ctx| capacity::undo(ctx, change).await);
    statuses(&fixture.outcomes)
}

fn explain(fixture: &mut Fixture, name: &str) -> Option<String> {
    fixture.command(Caller::DryRun, async |ctx| capacity::explain(ctx, name).await).then(|| statuses(&fixture.outcomes))
}

#[test]
fn the_action_sets_any_subset_of_the_sizes_in_one_call() {
    for (live, asked, sent) in [
        ("0/0/0", "1/2/3", "1/2/3"),
        ("1/1/1", "3/-/-", "3/3/3"),
        ("1/1/3", "-/5/-", "1/5/5"),
        ("2/3/4", "-/0/-", "0/0/4"),
        ("2/3/4", "-/-/1", "1/1/1"),
        ("0/0/0", "0/0/-", "0/0/1"),
    ] {
        let mut fixture = Fixture::nodegroup(live, &[SHRINK]);
        assert_eq!(fixture.invoke(&scale_action(asked)), "done scaled");
        assert_eq!(
            (fixture.invoke(&scale_action(asked)).as_str(), fixture.writes().as_str()),
            ("skipped sizes-already-set", sent)
        );
    }
}

#[test]
fn the_action_obeys_the_tags_the_node_limit_the_mode_and_its_time() {
    let mut stale = scale_action("2/-/-");
    stale["time"] = json!("2027-01-11T01:59:00Z");
    for (tags, mode, action, status) in [
        (&[][..], Mode::Enforce, scale_action("2/-/-"), "skipped not-opted-in"),
        (&[REPAIR, KEEP], Mode::Enforce, scale_action("2/-/-"), "skipped kept"),
        (&[REPAIR], Mode::Enforce, scale_action("-/0/-"), "needs-person shrink-not-allowed"),
        (&[REPAIR], Mode::Enforce, scale_action("-/22/-"), "needs-person too-many-nodes"),
        (&[REPAIR], Mode::Enforce, scale_action("3/2/4"), "needs-person impossible-sizes"),
        (&[REPAIR], Mode::Enforce, stale, "skipped request-too-old"),
        (&[REPAIR], Mode::Observe, scale_action("2/-/-"), "planned scaled"),
    ] {
        let mut fixture = Fixture::nodegroup("1/1/3", tags);
        fixture.settings.mode = mode;
        assert_eq!((fixture.invoke(&action).as_str(), fixture.writes().as_str()), (status, ""));
    }
}

#[test]
fn an_action_that_meets_our_own_update_waits_for_it() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.cloud().slow = true;
    fixture.rejected("1/0/3");
    assert_eq!(fixture.invoke(&scale_action("-/3/-")), "waiting update-in-progress, waiting group-busy");
    fixture.group().end_update(UpdateStatus::Successful);
    fixture.cloud().slow = false;
    assert_eq!(
        (fixture.sweep_at("Mon 12:05").as_str(), fixture.live().as_str()),
        ("done sizes-repaired, done scaled", "1/3/3")
    );
}

#[test]
fn the_command_needs_no_tag_or_table_and_waits_for_the_group_and_the_update() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[]);
    fixture.settings.table = None;
    fixture.cloud().slow = true;
    fixture.group().busy = true;
    assert_eq!(scale(&mut fixture, "50/-/-", false, false), "needs-person group-stuck");
    assert_eq!(
        (scale(&mut fixture, "50/-/-", false, true).as_str(), fixture.writes().as_str()),
        ("done scaled", "50/50/50")
    );
    assert_eq!(scale(&mut fixture, "-/-/5", false, true), "needs-person shrink-not-allowed");
    assert_eq!(scale(&mut fixture, "-/-/5", true, false), "waiting update-in-progress");
    fixture.tag(KEEP);
    assert_eq!(scale(&mut fixture, "-/-/9", true, true), "needs-person keep-forbids-resize");
    assert!(fixture.aws.table.borrow().is_empty());
}

#[test]
fn undo_restores_the_sizes_once_and_no_sweep_repairs_them_again() {
    let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
    fixture.rejected("1/0/3");
    let change = fixture.history().remove(0);
    assert_eq!(undo(&mut fixture, Caller::DryRun, &change), "planned sizes-put-back");
    fixture.cloud().slow = true;
    assert_eq!(undo(&mut fixture, Caller::Operator, &change), "waiting update-in-progress");
    assert_eq!(undo(&mut fixture, Caller::Operator, &change), "waiting update-in-progress");
    fixture.group().end_update(UpdateStatus::Successful);
    assert_eq!(undo(&mut fixture, Caller::Operator, &change), "done sizes-put-back");
    assert_eq!(undo(&mut fixture, Caller::Operator, &change), "done change-undone");
    assert_eq!((fixture.sweep().as_str(), fixture.writes().as_str()), ("", "1/1/3 0/0/1"));
    let states: Vec<_> = fixture.history().iter().map(|change| (change.action.clone(), change.state)).collect();
    assert_eq!(states, [("repair-sizes".into(), ChangeState::Undone), ("undo-sizes".into(), ChangeState::Done)]);
}

#[test]
fn undo_leaves_a_group_that_has_moved_since_or_is_another_group() {
    let mut fixture = Fixture::nodegroup("1/1/1", &[REPAIR]);
    fixture.rejected("2/1/5");
    let change = fixture.history().remove(0);
    fixture.resize("2/5/5");
    assert_eq!(undo(&mut fixture, Caller::Operator, &change), "needs-person sizes-moved-since");
    fixture.assert_output("remediator scale prod/workers --min 1 --desired 1 --max 1");
    fixture.resize("2/2/5");
    fixture.group().serial += 1;
    assert_eq!(
        (undo(&mut fixture, Caller::Operator, &change).as_str(), fixture.writes().as_str()),
        ("skipped gone", "2/2/5")
    );
}

#[test]
fn an_undone_sleep_or_wake_stays_undone_until_the_next_transition() {
    let mut fixture = Fixture::asleep();
    let sleep = fixture.history().remove(0);
    assert_eq!(undo(&mut fixture, Caller::Operator, &sleep), "done sizes-put-back");
    assert_eq!(
        (fixture.sweep_at("Mon 23:00").as_str(), fixture.live().as_str()),
        ("waiting awaiting-closing", "2/3/4")
    );

    let mut fixture = Fixture::asleep();
    fixture.sweep_at("Tue 09:00");
    let wake = fixture.history().remove(1);
    assert_eq!(undo(&mut fixture, Caller::Operator, &wake), "done sizes-put-back");
    assert_eq!((fixture.sweep_at("Tue 12:00").as_str(), fixture.live().as_str()), ("", "0/0/4"));
    assert_eq!((fixture.sweep_at("Wed 09:00").as_str(), fixture.live().as_str()), ("done woken", "2/3/4"));
}

#[test]
fn explain_says_what_happens_next_and_changes_nothing() {
    let mut fixture = Fixture::asleep();
    let table = fixture.aws.table.borrow().clone();
    assert_eq!(explain(&mut fixture, "prod/workers").as_deref(), Some("waiting on-schedule"));
    fixture.assert_output("min 2 and desired 3 on Tue 2027-01-12 09:00 Asia/Tokyo");
    fixture.go_to("Tue 09:00");
    let arn = fixture.history().remove(0).resource;
    assert_eq!(explain(&mut fixture, &arn).as_deref(), Some("planned woken"));
    assert_eq!((explain(&mut fixture, "prod/other"), explain(&mut fixture, "vol-1")), (None, None));
    assert_eq!((fixture.writes().as_str(), &*fixture.aws.table.borrow()), ("0/0/4", &table));

    assert_eq!(explain(&mut Fixture::asg("1/1/1", &[]), GROUP).as_deref(), Some("skipped not-opted-in"));
    assert_eq!(
        explain(&mut Fixture::nodegroup("1/1/1", &[REPAIR]), "prod/workers").as_deref(),
        Some("skipped no-rejection")
    );
}

#[test]
fn scan_reports_untagged_groups_with_no_table() {
    let scan = |fixture: &mut Fixture| {
        fixture.settings.table = None;
        fixture.wait(5);
        fixture.command(Caller::DryRun, async |ctx| capacity::scan(ctx, &mut Vec::new()).await);
        statuses(&fixture.outcomes)
    };
    assert_eq!(scan(&mut Fixture::nodegroup("1/1/3", &[OFFICE])), "");
    assert_eq!(scan(&mut Fixture::nodegroup("0/0/0", &[])), "needs-person stop-without-start");
    assert_eq!(scan(&mut Fixture::asg("1/1/3", &[("remediator:shedule", "x")])), "needs-person misspelt-tag");
    for (tags, status) in [(&[][..], "needs-person rejection-untagged"), (&[REPAIR], "planned sizes-repaired")] {
        let mut fixture = Fixture::nodegroup("1/1/1", tags);
        fixture.reject("2/1/2");
        assert_eq!((scan(&mut fixture).as_str(), fixture.writes().as_str()), (status, ""));
    }
}

#[test]
fn a_repair_by_command_holds_a_sleeping_group_for_an_hour_or_says_that_it_cannot() {
    let repair = |fixture: &mut Fixture| {
        let request = serde_json::from_value(request("1/1/4", ["min", "desired", "max"])).expect("sizes");
        let scale = Scale { group: nodegroup_id(GROUP), request, may_shrink: false, cause: "a test".into() };
        fixture.command(Caller::Operator, async |ctx| {
            capacity::repair(ctx, &scale, async |_| false).await;
            Ok(())
        });
        fixture.assert_output("`remediator wake`");
    };
    let mut fixture = Fixture::asleep();
    repair(&mut fixture);
    let statuses = ["Mon 19:59", "Mon 20:00", "Tue 09:00"].map(|when| fixture.sweep_at(when));
    assert_eq!(statuses, ["waiting held-awake", "done put-to-sleep", "done woken"]);
    assert_eq!((fixture.live().as_str(), fixture.notices()), ("1/3/4", 0));

    let mut fixture = Fixture::asleep();
    fixture.settings.table = None;
    repair(&mut fixture);
    fixture.assert_output("without the deployment's table, so it next sleeps on Tue 2027-01-12 19:00");
}
