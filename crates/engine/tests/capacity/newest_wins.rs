//! No stored, retried, reordered or repeated action overrides a later change.

use futures_executor::block_on;
use remediator_core::capacity::{PartialSizes, UpdateStatus};
use remediator_core::change::ChangeState;
use remediator_core::scope::Job;
use remediator_core::settings::Mode;
use remediator_engine::{Caller, Context, ErrorKind, capacity};
use serde_json::{Value, json};

use crate::aws::nodegroup_id;
use crate::fixture::{
    Fixture, GROUP, NEW, OFFICE, PERSON, REPAIR, SHRINK, SLEPT, WOKEN, scale_action, sizes, statuses,
};
use crate::support::scope;

const SUPERSEDED: &str = "skipped request-superseded";
const CHECKING: &str = "waiting checking-later-changes";
/// Through EKS, and directly on the Auto Scaling group.
const EDITS: [fn(&mut Fixture, &str); 2] = [Fixture::update, Fixture::resize];

fn action_now(fixture: &Fixture, sizes: &str) -> Value {
    let mut action = scale_action(sizes);
    action["time"] = json!(fixture.aws.clock.get());
    action
}

#[test]
fn a_stop_that_waited_in_a_pause_does_not_override_an_operator() {
    for edit in EDITS {
        let mut fixture = Fixture::nodegroup("2/3/10", &[SHRINK]);
        let stop = action_now(&fixture, "0/0/-");
        fixture.pause();
        assert_eq!(fixture.invoke(&stop), "waiting paused");
        fixture.wait(5);
        edit(&mut fixture, "6/8/10");
        fixture.resume();
        let waiting = fixture.command(Caller::Operator, async |ctx| capacity::waiting(&ctx.store, ctx.now()).await);
        assert_eq!(statuses(&waiting), "waiting change-waiting");
        assert!(waiting[0].message.contains("min 0, desired 0"));
        assert_eq!((fixture.sweep().as_str(), fixture.notices()), (SUPERSEDED, 2));
        assert_eq!((fixture.invoke(&stop).as_str(), fixture.writes().as_str()), (SUPERSEDED, ""));
    }
}

#[test]
fn a_repair_that_waited_does_not_override_an_operator() {
    for edit in EDITS {
        let mut fixture = Fixture::nodegroup("0/0/0", &[REPAIR]);
        fixture.pause();
        fixture.rejected("1/0/3");
        fixture.wait(5);
        edit(&mut fixture, "0/2/9");
        fixture.resume();
        assert_eq!(fixture.sweep(), SUPERSEDED);
        assert_eq!((fixture.sweep_at("Mon 12:10").as_str(), fixture.writes().as_str()), ("", ""));
    }
}

#[test]
fn a_repeated_action_does_not_override_a_change_since_its_first_delivery() {
    for edit in EDITS {
        let mut fixture = Fixture::nodegroup("2/3/10", &[SHRINK]);
        let stop = action_now(&fixture, "0/0/-");
        fixture.invoke(&stop);
        fixture.wait(1);
        edit(&mut fixture, "6/8/10");
        assert_eq!((fixture.invoke(&stop).as_str(), fixture.live().as_str()), (SUPERSEDED, "6/8/10"));
    }
}

#[test]
fn lambdas_retry_of_an_action_without_a_time_does_not_override_a_change_since_the_failure() {
    let (mut fixture, stop) = (Fixture::nodegroup("2/3/10", &[SHRINK]), scale_action("0/0/-"));
    fixture.group().write_error = Some(ErrorKind::Throttled);
    assert_eq!(fixture.invoke(&stop), "failed aws-unavailable");
    fixture.group().write_error = None;
    fixture.resize("6/8/10");
    fixture.wait(1);
    assert_eq!((fixture.invoke(&stop).as_str(), fixture.live().as_str()), (SUPERSEDED, "6/8/10"));
}

#[test]
fn an_action_that_arrives_late_loses_to_a_later_action_or_update() {
    let mut fixture = Fixture::nodegroup("2/3/10", &[SHRINK]);
    let stop = action_now(&fixture, "0/0/-");
    fixture.wait(1);
    assert_eq!(fixture.invoke(&action_now(&fixture, "2/3/-")), "skipped sizes-already-set");
    assert_eq!(fixture.invoke(&stop), SUPERSEDED);

    fixture.wait(1);
    let stop = action_now(&fixture, "0/0/-");
    fixture.wait(1);
    fixture.update("2/5/10");
    assert_eq!((fixture.invoke(&stop).as_str(), fixture.writes().as_str()), (SUPERSEDED, ""));
}

#[test]
fn a_delayed_sleep_does_not_override_a_change_since_the_closing() {
    let delays: [fn(&mut Fixture); 3] = [
        Fixture::pause,
        |fixture| fixture.group().write_error = Some(ErrorKind::AccessDenied),
        |fixture| fixture.deny("ec2:DescribeInstances"),
    ];
    for (delay, make) in delays.into_iter().flat_map(|it| [Fixture::nodegroup, Fixture::asg].map(|make| (it, make))) {
        let mut fixture = make("2/3/10", &[OFFICE]);
        fixture.sweep();
        delay(&mut fixture);
        fixture.sweep_at("Mon 19:00");
        fixture.resize("1/1/10");
        fixture.resume();
        fixture.group().write_error = None;
        fixture.cloud().errors.clear();
        assert_eq!(fixture.sweep_at("Mon 21:00"), SUPERSEDED);
        assert_eq!((fixture.sweep_at("Tue 09:00").as_str(), fixture.live().as_str()), ("", "1/1/10"));
        assert_eq!(fixture.sweep_at("Tue 19:00"), SLEPT);
    }
}

#[test]
fn a_repair_does_not_hide_a_change_from_a_delayed_sleep() {
    // The second repair returns the group to the min and the desired size that the sleep has seen.
    for rejected in ["2/1/12", "3/1/12"] {
        let mut fixture = Fixture::nodegroup("3/3/10", &[OFFICE]);
        fixture.sweep();
        fixture.pause();
        fixture.sweep_at("Mon 19:00");
        fixture.resize("1/1/10");
        fixture.resume();
        fixture.wait(2);
        assert_eq!(fixture.rejected(rejected), "done sizes-repaired");
        assert_eq!(fixture.sweep_at("Mon 19:05"), SUPERSEDED, "{rejected}");
    }
}

#[test]
fn a_repair_does_not_hide_an_action_from_the_first_sweep_after_the_closing() {
    let mut fixture = Fixture::nodegroup("2/3/10", &[OFFICE]);
    fixture.sweep();
    fixture.go_to("Mon 19:01");
    assert_eq!(fixture.invoke(&scale_action("-/4/-")), "done scaled");
    fixture.wait(1);
    assert_eq!(fixture.rejected("5/4/10"), "done sizes-repaired");
    assert_eq!((fixture.sweep_at("Mon 19:04").as_str(), fixture.live().as_str()), (SUPERSEDED, "5/5/10"));
    assert_eq!(fixture.sweep_at("Tue 19:00"), SLEPT);
}

#[test]
fn a_sleep_that_became_due_before_a_time_in_observe_mode_does_not_override_a_change() {
    let uses: [fn(&mut Fixture); 2] = [
        |fixture| {
            fixture.pause();
            fixture.sweep_at("Mon 19:00");
            fixture.settings.mode = Mode::Observe;
            assert_eq!(fixture.invoke(&scale_action("-/5/-")), "planned scaled");
        },
        |fixture| {
            fixture.settings.mode = Mode::Observe;
            fixture.deny("ec2:DescribeInstances");
            assert_eq!(fixture.sweep_at("Mon 19:00"), "failed access-denied");
        },
    ];
    let live = uses.map(|use_observe_mode| {
        let mut fixture = Fixture::nodegroup("2/3/10", &[OFFICE]);
        fixture.sweep();
        use_observe_mode(&mut fixture);
        fixture.resize("4/4/10");
        fixture.resume();
        fixture.cloud().errors.clear();
        fixture.settings.mode = Mode::Enforce;
        fixture.sweep_at("Mon 21:00");
        fixture.live()
    });
    assert_eq!(live, ["4/4/10"; 2]);
}

#[test]
fn a_sleep_after_missed_sweeps_does_not_override_an_eks_update_since_the_closing() {
    let mut fixture = Fixture::nodegroup("2/3/10", &[OFFICE]);
    fixture.sweep();
    fixture.go_to("Mon 20:00");
    fixture.update("6/8/10");
    assert_eq!((fixture.sweep_at("Mon 21:00").as_str(), fixture.writes().as_str()), (SUPERSEDED, ""));
}

#[test]
fn a_delayed_wake_does_not_override_a_start_by_a_person() {
    let mut fixture = Fixture::asleep();
    fixture.pause();
    fixture.sweep_at("Tue 09:00");
    fixture.resize("1/1/4");
    fixture.resume();
    assert_eq!((fixture.sweep_at("Tue 10:00").as_str(), fixture.live().as_str()), (SUPERSEDED, "1/1/4"));
    fixture.assert_output("remediator scale prod/workers --min 2 --desired 3 --max 4 --table state --region us-east-1");
}

#[test]
fn a_stop_just_after_the_opening_is_not_followed_by_a_wake() {
    let mut fixture = Fixture::asleep();
    fixture.go_to("Tue 09:02");
    fixture.invoke(&scale_action("-/0/-"));
    assert_eq!((fixture.sweep_at("Tue 09:04").as_str(), fixture.sweep_at("Wed 09:00").as_str()), ("", WOKEN));
}

#[test]
fn a_wake_never_lowers_the_min() {
    let mut fixture = Fixture::asleep();
    fixture.resize("4/4/4");
    assert_eq!((fixture.sweep_at("Tue 09:00").as_str(), fixture.live().as_str()), ("", "4/4/4"));
}

#[test]
fn the_saved_size_is_the_size_at_closing_even_after_a_stop_and_a_start() {
    for sweeps_between in [false, true] {
        let mut fixture = Fixture::nodegroup("4/6/10", &[OFFICE, SHRINK]);
        fixture.sweep();
        for sizes in ["0/0/-", "1/2/-"] {
            fixture.wait(60);
            assert_eq!(fixture.invoke(&scale_action(sizes)), "done scaled");
            assert!(!sweeps_between || fixture.sweep().is_empty());
        }
        fixture.sweep_at("Mon 19:00");
        assert_eq!((fixture.sweep_at("Tue 09:00").as_str(), fixture.live().as_str()), (WOKEN, "1/2/10"));
    }
}

#[test]
fn the_undo_of_an_earlier_nights_sleep_is_refused() {
    let mut fixture = Fixture::asleep();
    fixture.sweep_at("Tue 09:00");
    fixture.resize("4/4/4");
    fixture.sweep_at("Tue 19:00");
    let monday = fixture.history().remove(0);
    fixture.command(Caller::Operator, async |ctx| capacity::undo(ctx, &monday).await);
    assert_eq!(statuses(&fixture.outcomes), "needs-person undo-superseded");
    assert_eq!((fixture.sweep_at("Wed 09:00").as_str(), fixture.live().as_str()), (WOKEN, "4/4/4"));
}

#[test]
fn changes_can_be_undone_from_the_newest_to_the_oldest() {
    let mut fixture = Fixture::nodegroup("1/1/9", &[REPAIR]);
    for sizes in ["-/2/-", "-/3/-"] {
        fixture.invoke(&scale_action(sizes));
        fixture.wait(1);
    }
    for change in fixture.history().iter().rev() {
        fixture.command(Caller::Operator, async |ctx| capacity::undo(ctx, change).await);
        fixture.wait(1);
    }
    assert_eq!((fixture.live().as_str(), fixture.history()[0].state), ("1/1/9", ChangeState::Undone));
}

#[test]
fn an_edited_schedule_first_sleeps_at_its_next_closing() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.sweep();
    fixture.tag((OFFICE.0, "weekdays 9am-7pm Asia/Tokyo"));
    assert_eq!(fixture.sweep_at("Mon 14:00"), "", "only the spelling changed");
    fixture.tag((OFFICE.0, "Mon-Fri 09:00-13:00 Asia/Tokyo"));
    assert_eq!(fixture.sweep_at("Mon 15:00"), format!("{NEW}, waiting awaiting-closing"));
    assert_eq!((fixture.sweep_at("Mon 19:00").as_str(), fixture.writes().as_str()), ("waiting awaiting-closing", ""));
    assert_eq!(fixture.sweep_at("Tue 13:00"), SLEPT);
}

#[test]
fn a_sleep_does_not_override_a_call_to_auto_scaling_between_the_closing_and_the_first_sweep() {
    let times = [["Mon 20:00", "Mon 21:00"], ["Mon 20:59", "Mon 21:00"], ["Mon 19:02", "Mon 19:04"]];
    for (make, [edited, swept]) in
        times.into_iter().flat_map(|it| [Fixture::nodegroup, Fixture::asg].map(|make| (make, it)))
    {
        let mut fixture = make("2/3/10", &[OFFICE]);
        fixture.sweep();
        fixture.go_to(edited);
        fixture.resize_by(GROUP, "2/8/10", PERSON, 12);
        fixture.go_to(swept);
        for _ in 0..6 {
            fixture.sweep();
            fixture.wait(5);
        }
        assert_eq!((fixture.writes().as_str(), fixture.notices_with("is cancelled")), ("", 1), "{edited}");
        assert_eq!(fixture.sweep_at("Tue 19:00"), SLEPT);
    }
}

#[test]
fn a_change_before_the_closing_or_by_an_autoscaler_only_delays_the_sleep() {
    let closing = |change: fn(&mut Fixture)| {
        let mut fixture = Fixture::asg("2/3/10", &[OFFICE]);
        fixture.sweep_at("Mon 18:58");
        change(&mut fixture);
        (fixture.sweep_at("Mon 19:03"), fixture)
    };
    assert_eq!(closing(|it| it.resize_by(GROUP, "2/4/10", PERSON, 3)).0, SLEPT);
    let autoscaler = |it: &mut Fixture| {
        it.go_to("Mon 19:01");
        it.resize_by(GROUP, "2/4/10", "cluster-autoscaler/v1.33.0", 1);
    };
    assert_eq!(closing(autoscaler).0, SLEPT);

    let (status, mut fixture) = closing(|it| it.resize("2/4/10"));
    fixture.resize("2/2/10");
    let later = ["Mon 19:08", "Mon 19:22", "Mon 19:23"].map(|when| fixture.sweep_at(when));
    assert_eq!((status.as_str(), later), (CHECKING, [CHECKING, CHECKING, SLEPT].map(String::from)));
}

#[test]
fn a_refused_call_for_nodes_cancels_a_late_sleep() {
    let mut fixture = Fixture::asg("2/3/10", &[OFFICE]);
    fixture.sweep();
    fixture.go_to("Mon 20:00");
    fixture.refuse_resize(GROUP, "2/8/10");
    assert_eq!((fixture.sweep_at("Mon 21:00").as_str(), fixture.writes().as_str()), (SUPERSEDED, ""));
}

#[test]
fn a_refused_call_for_nodes_cancels_a_shrink_that_has_waited() {
    let mut fixture = Fixture::nodegroup("2/6/10", &[SHRINK]);
    fixture.pause();
    fixture.invoke(&action_now(&fixture, "1/2/-"));
    fixture.wait(3);
    fixture.refuse_resize(GROUP, "2/8/10");
    fixture.wait(30);
    fixture.resume();
    assert_eq!((fixture.sweep().as_str(), fixture.writes().as_str()), (SUPERSEDED, ""));
}

#[test]
fn a_stop_that_arrives_late_waits_until_cloudtrail_can_show_a_later_call() {
    for (is_edited, result) in [(true, "2/8/10"), (false, "0/0/10")] {
        let mut fixture = Fixture::nodegroup("2/3/10", &[SHRINK]);
        let stop = action_now(&fixture, "0/0/-");
        fixture.wait(4);
        if is_edited {
            fixture.resize_by(GROUP, "2/8/10", PERSON, 12);
        }
        assert_eq!(fixture.invoke(&stop), CHECKING);
        fixture.sweep_at("Mon 12:20");
        assert_eq!(fixture.live(), result);
    }
}

#[test]
fn a_command_that_waits_does_not_repeat_its_update_after_a_sweep_has_recorded_the_result() {
    let fixture = Fixture::nodegroup("2/3/10", &[]);
    fixture.cloud().slow = true;
    let request = PartialSizes { min: Some(0), desired: Some(0), max: None };
    let scale = capacity::Scale { group: nodegroup_id(GROUP), request, may_shrink: true, cause: "a test".into() };
    let client = fixture.aws.client();
    let ctx = Context::new(&client, Job::Capacity, scope(), fixture.settings.clone(), Caller::Operator);
    block_on(capacity::scale(&ctx, &scale, async |_| {
        fixture.group().end_update(UpdateStatus::Successful);
        fixture.invocation(&json!({"action": "sweep"})).await;
        fixture.group().sizes = sizes("0/5/10");
        fixture.group().writes.len() < 2
    }));
    assert_eq!((statuses(&ctx.take_reply().outcomes).as_str(), fixture.writes().as_str()), ("done scaled", "0/0/10"));
}
