//! AWS's rules beyond the call: what it rejects, and whether instances really start and stop.

use jiff::SignedDuration;
use remediator_core::capacity::WarmPool;
use remediator_core::change::ChangeState;
use remediator_core::kubernetes::node::KubeNode;
use remediator_engine::ErrorKind;

use crate::aws::instance;
use crate::fixture::{Fixture, GROUP, NEW, OFFICE, SHRINK, SLEPT, WOKEN, scale_action};
use crate::kube::FakeCluster;

#[test]
fn a_suspended_process_is_reported_with_the_command_that_resumes_it() {
    for make in [Fixture::nodegroup, Fixture::asg] {
        let mut fixture = make("2/3/4", &[OFFICE]);
        fixture.sweep();
        for (client, when) in [("Terminate", "Mon 19:00"), ("Launch", "Tue 09:00")] {
            fixture.group().suspended = vec![client.to_owned()];
            assert_eq!(fixture.sweep_at(when), "needs-person process-suspended");
            fixture.assert_output(&format!(
                "aws autoscaling resume-processes --auto-scaling-group-name=workers --scaling-processes {client} \
                 --region us-east-1"
            ));
        }
        assert_eq!((fixture.sweep_at("Tue 09:05").as_str(), fixture.notices()), ("needs-person process-suspended", 3));
        fixture.group().suspended.clear();
        assert_eq!((fixture.sweep_at("Tue 09:10").as_str(), fixture.live().as_str()), ("", "2/3/4"));
    }
}

#[test]
fn each_wake_that_a_suspended_process_defeats_has_one_notice() {
    let mut fixture = Fixture::asleep();
    fixture.group().suspended = vec!["Launch".to_owned()];
    for (day, notices) in [("Tue", 1), ("Wed", 2)] {
        ["09:00", "09:30", "19:00", "19:05"].into_iter().for_each(|at| drop(fixture.sweep_at(&format!("{day} {at}"))));
        assert_eq!(fixture.notices_with("resume-processes"), notices);
    }
}

#[test]
fn a_wake_that_waits_for_an_unfinished_sleep_is_overdue() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.sweep();
    fixture.cloud().slow = true;
    ["Mon 19:00", "Mon 20:05", "Tue 09:00", "Tue 09:10"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    assert_eq!(fixture.notices_with("wake-overdue"), 1);
}

#[test]
fn a_first_start_that_keeps_failing_is_overdue() {
    let mut fixture = Fixture::nodegroup("0/0/4", &[OFFICE, ("remediator:desired", "2")]);
    fixture.sweep_at("Mon 20:00");
    fixture.cloud().errors.insert("eks:UpdateNodegroupConfig", ErrorKind::Transient);
    ["Tue 09:00", "Tue 09:05", "Tue 09:10", "Tue 09:15"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    assert_eq!(fixture.notices_with("wake-overdue"), 1);
    fixture.cloud().errors.clear();
    assert_eq!((fixture.sweep_at("Tue 09:30").as_str(), fixture.live().as_str()), (WOKEN, "0/2/4"));
}

#[test]
fn a_wake_whose_nodes_are_not_up_after_20_minutes_is_reported_each_morning() {
    let mut fixture = Fixture::asleep();
    for (day, notices) in [("Tue", 1), ("Wed", 2)] {
        fixture.group().can_launch = false;
        assert_eq!(fixture.sweep_at(&format!("{day} 09:00")), WOKEN);
        assert_eq!(fixture.sweep_at(&format!("{day} 09:19")), "waiting nodes-starting");
        assert_eq!(fixture.sweep_at(&format!("{day} 09:20")), "needs-person nodes-not-ready");
        fixture.assert_output("0 of 3 nodes are in service");
        fixture.group().can_launch = true;
        assert_eq!((fixture.sweep_at(&format!("{day} 09:25")).as_str(), fixture.notices()), ("", notices));
        assert_eq!(fixture.sweep_at(&format!("{day} 19:00")), SLEPT);
    }
}

#[test]
fn a_warm_pool_that_a_sleep_would_grow_is_reported() {
    for (min, max_prepared, growth) in [(0, None, Some("1 to 4")), (0, Some(3), Some("0 to 3")), (2, Some(2), None)] {
        let mut fixture = Fixture::asg("2/3/4", &[OFFICE]);
        fixture.group().warm_pool = Some(WarmPool { min, max_prepared });
        assert_eq!(fixture.sweep().contains("needs-person warm-pool-grows"), growth.is_some());
        fixture.assert_output(growth.unwrap_or_default());
    }
}

#[test]
fn a_max_that_we_choose_is_at_least_max_unavailable() {
    let mut fixture = Fixture::asleep();
    fixture.group().max_unavailable = 4;
    fixture.resize("0/0/0");
    assert_eq!((fixture.sweep_at("Tue 09:00").as_str(), fixture.live().as_str()), (WOKEN, "2/3/4"));

    let mut fixture = Fixture::nodegroup("0/0/0", &[SHRINK]);
    fixture.group().max_unavailable = 3;
    assert_eq!((fixture.rejected("1/-/-").as_str(), fixture.live().as_str()), ("done sizes-repaired", "1/1/3"));
    fixture.wait(1);
    assert_eq!(fixture.invoke(&scale_action("-/-/2")), "needs-person impossible-sizes");
    fixture.assert_output("maxUnavailable is 3");
}

#[test]
fn a_group_wakes_although_its_updates_cannot_be_read() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.deny("eks:DescribeUpdate");
    fixture.deny("eks:ListUpdates");
    fixture.sweep();
    assert_eq!(fixture.sweep_at("Mon 19:00"), format!("failed access-denied, {SLEPT}"));
    fixture.deny("ec2:DescribeInstances");
    assert_eq!(fixture.sweep_at("Tue 09:00"), format!("failed access-denied, {WOKEN}"));
    assert_eq!(fixture.live(), "2/3/4");
}

#[test]
fn a_group_that_is_down_in_working_hours_gets_a_notice_every_day() {
    for (operation, kind) in [
        ("eks:DescribeNodegroup", ErrorKind::Throttled),
        ("eks:DescribeCluster", ErrorKind::AccessDenied),
        ("eks:UpdateNodegroupConfig", ErrorKind::Transient),
        ("eks:UpdateNodegroupConfig", ErrorKind::AccessDenied),
    ] {
        let mut fixture = Fixture::asleep();
        for (day, notices) in [("Tue", 1), ("Wed", 2)] {
            fixture.cloud().errors.insert(operation, kind);
            for time in ["09:00", "09:05", "09:10", "09:15"] {
                fixture.sweep_at(&format!("{day} {time}"));
            }
            assert_eq!(fixture.notices_with("wake-overdue"), notices, "{operation} {kind:?}");
            fixture.assert_output("remediator wake prod/workers --table state --region us-east-1");
            fixture.cloud().errors.clear();
            assert_eq!(fixture.sweep_at(&format!("{day} 09:30")), WOKEN);
            fixture.sweep_at(&format!("{day} 19:00"));
        }
    }
}

#[test]
fn a_sleep_that_is_always_denied_backs_off_and_has_one_history_entry() {
    let mut fixture = Fixture::asg("2/3/4", &[OFFICE]);
    fixture.group().write_error = Some(ErrorKind::AccessDenied);
    assert_eq!(fixture.sweep(), NEW);
    let statuses = ["19:00", "19:05", "19:10", "19:15", "19:20"].map(|time| fixture.sweep_at(&format!("Mon {time}")));
    let (denied, waiting) = ("failed access-denied", "waiting backing-off");
    assert_eq!(statuses, [denied, denied, waiting, waiting, denied]);
    assert_eq!(fixture.history().iter().map(|change| change.state).collect::<Vec<_>>(), [ChangeState::Failed]);
}

#[test]
fn wakes_come_before_all_other_work() {
    let mut fixture = Fixture::asleep();
    let other = Fixture::nodegroup("1/1/1", &[]).group().clone();
    fixture.cloud().groups.extend((0..100).map(|n| (format!("other-{n}"), other.clone())));
    // Throttling leaves time for about 25 calls.
    fixture
        .aws
        .set_hook(|aws, call| aws.advance(SignedDuration::from_secs(if call.starts_with("eks:") { 10 } else { 0 })));
    assert!(fixture.sweep_at("Tue 09:00").starts_with(&format!("{WOKEN}, waiting out-of-time")));
}

#[test]
fn groups_whose_wakes_keep_failing_do_not_starve_another() {
    let mut fixture = Fixture::asg("2/3/4", &[OFFICE]);
    let group = fixture.group().clone();
    fixture.cloud().groups.extend((0..40).map(|n| (format!("failing-{n}"), group.clone())));
    fixture.sweep();
    fixture.sweep_at("Mon 19:00");
    for (_, group) in fixture.cloud().groups.iter_mut().filter(|(name, _)| *name != GROUP) {
        group.write_error = Some(ErrorKind::Rejected);
    }
    // Each sweep has time for one batch of concurrent writes.
    fixture
        .aws
        .set_hook(|aws, call| aws.advance(SignedDuration::from_secs(if call.contains(":Update") { 300 } else { 0 })));
    fixture.go_to("Tue 09:00");
    let sweeps = (1..=41).find(|_| fixture.sweep().contains(WOKEN));
    assert_eq!((sweeps.is_some(), fixture.live().as_str()), (true, "2/3/4"));
}

#[test]
fn a_problem_that_returns_at_each_closing_is_notified_once_until_it_is_solved() {
    type Cause = fn(&mut Fixture, bool);
    let causes: [(&str, Cause); 3] = [
        ("instance-guarded", |it, on| it.group().instances = Vec::from_iter(on.then(|| instance("i-1", true)))),
        ("instances-still-running", |it, on| it.group().instances = Vec::from_iter(on.then(|| instance("i-1", false)))),
        ("process-suspended", |it, on| it.group().suspended = Vec::from_iter(on.then(|| "Terminate".to_owned()))),
    ];
    for (reason, cause) in causes {
        let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
        for (day, is_present, notices) in [("Mon", true, 1), ("Tue", true, 1), ("Wed", false, 1), ("Thu", true, 2)] {
            cause(&mut fixture, is_present);
            for time in ["12:00", "12:05", "19:00", "19:05", "20:00"] {
                fixture.sweep_at(&format!("{day} {time}"));
            }
            assert_eq!(fixture.notices_with(reason), notices, "{reason} on {day}");
        }
    }
}

#[test]
fn instances_that_still_run_an_hour_after_a_sleep_are_named() {
    let mut fixture = Fixture::asleep();
    fixture.group().instances.push(instance("i-stuck", false));
    assert_eq!(["Mon 19:05", "Mon 19:59"].map(|when| fixture.sweep_at(when)), [""; 2]);
    assert_eq!(fixture.sweep_at("Mon 20:00"), "needs-person instances-still-running");
    fixture.assert_output("i-stuck");
    assert_eq!(fixture.sweep_at("Tue 09:00"), WOKEN);
}

#[test]
fn a_group_with_fewer_nodes_than_zones_gets_one_warning_if_those_zones_have_volumes() {
    const WARNED: &str = "needs-person fewer-nodes-than-zones";
    for (live, volume_zone, is_warned) in [("1/1/4", "a", true), ("1/1/4", "c", false), ("1/2/4", "a", false)] {
        let mut fixture = Fixture::nodegroup(live, &[OFFICE]);
        fixture.group().zones = ["a", "b"].map(str::to_owned).into();
        fixture.cloud().volume_zones.insert(volume_zone.to_owned());
        assert_eq!(fixture.sweep().contains(WARNED), is_warned, "{live} {volume_zone}");
        fixture.aws.calls.take();
        assert_eq!(fixture.sweep_at("Mon 12:05"), "");
        assert!(!fixture.aws.calls.take().contains(&"ec2:DescribeVolumes"));
        assert_eq!(fixture.sweep_at("Mon 19:00"), SLEPT);
    }
}

#[test]
fn a_failed_read_of_the_volumes_is_reported_and_repeated() {
    let mut fixture = Fixture::nodegroup("1/1/4", &[OFFICE]);
    fixture.group().zones = ["a", "b"].map(str::to_owned).into();
    fixture.cloud().volume_zones.insert("a".to_owned());
    fixture.deny("ec2:DescribeVolumes");
    assert_eq!(fixture.sweep(), format!("failed access-denied, {NEW}"));
    fixture.cloud().errors.clear();
    assert_eq!(fixture.sweep_at("Mon 12:05"), "needs-person fewer-nodes-than-zones");
}

/// A cluster that has a node for each of the group's three instances. The first `ready` of them are Ready.
fn cluster_with(ready: usize) -> FakeCluster {
    let mut cluster = FakeCluster::default();
    cluster.nodes.extend((0..3).map(|n| KubeNode {
        name: format!("node-{n}"),
        instance: Some(format!("i-{GROUP}-{n}").into()),
        is_ready: n < ready,
        is_draining: false,
    }));
    cluster
}

#[test]
fn a_wake_is_complete_when_its_nodes_are_ready() {
    let mut fixture = Fixture::asleep();
    fixture.cloud().kube = Some(cluster_with(2));
    let statuses = ["09:00", "09:05", "09:20"].map(|time| fixture.sweep_at(&format!("Tue {time}")));
    assert_eq!(statuses, [WOKEN, "waiting nodes-starting", "needs-person nodes-not-ready"]);
    fixture.assert_output("2 of 3 nodes are Ready. These instances run, and have no Ready node: i-workers-2.");
    fixture.cloud().kube = Some(cluster_with(3));
    assert_eq!((fixture.sweep_at("Tue 09:25").as_str(), fixture.records()[0].awaiting_nodes_since), ("", None));
}

#[test]
fn a_sweep_asks_a_cluster_once_for_all_its_groups_and_only_after_a_wake() {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    let group = fixture.group().clone();
    fixture.cloud().groups.extend((1..20).map(|n| (format!("group-{n}"), group.clone())));
    let asked = ["Mon 12:00", "Mon 19:00", "Tue 09:00", "Tue 09:05", "Tue 09:10"].map(|when| {
        fixture.sweep_at(when);
        fixture.aws.calls.take().into_iter().filter(|call| *call == "kubernetes:ListNodes").count()
    });
    assert_eq!(asked, [0, 0, 0, 1, 0]);
}

#[test]
fn a_command_waits_for_ready_nodes_or_says_that_it_saw_only_the_instances() {
    let mut fixture = Fixture::asleep();
    assert_eq!(fixture.wake_and_wait(|_| false), WOKEN);
    fixture.assert_output("Only the instances were seen");

    let mut fixture = Fixture::asleep();
    fixture.cloud().kube = Some(cluster_with(0));
    let mut answers = [None, Some(cluster_with(2)), Some(cluster_with(3))].into_iter();
    assert_eq!(fixture.wake_and_wait(|cloud| answers.next().map(|answer| cloud.kube = answer).is_some()), WOKEN);
    fixture.assert_output("Its nodes are Ready.");

    let mut fixture = Fixture::asleep();
    fixture.cloud().kube = Some(cluster_with(0));
    assert_eq!(fixture.wake_and_wait(|cloud| cloud.kube.take().is_some()), "done woken, needs-person nodes-not-ready");
}
