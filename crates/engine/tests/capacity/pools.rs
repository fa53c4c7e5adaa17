//! Karpenter's NodePools at night: the limit, the drain and the restore.

use std::cell::RefMut;

use jiff::SignedDuration;
use remediator_core::capacity::{GroupId, HoldEnd};
use remediator_core::kubernetes::node::KubeNode;
use remediator_core::scope::Job;
use remediator_core::settings::Mode;
use remediator_engine::capacity::pools::{self, PoolsCommand};
use remediator_engine::{Caller, ErrorKind, capacity};
use serde_json::{Value, json};

use crate::action_matrix;
use crate::aws::{CLUSTER, Cloud};
use crate::commands::scale;
use crate::fixture::{Fixture, GROUP, KEEP, OFFICE, PERSON, SLEPT, TERRAFORM, WOKEN, statuses, time};
use crate::kube::FakeCluster;
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, scope, settings, step};

pub const DRAIN: (&str, &str) = ("remediator:karpenter", "drain");
const LIMITED: &str = "done node-pool-limited";
const DRAINING: &str = "done karpenter-nodes-draining";
const RESTORED: &str = "done node-pool-restored";
const WAITING: &str = "waiting karpenter-waiting";
const BLOCKED: &str = "needs-person drain-blocked";
const OVERDUE: &str = "needs-person wake-overdue";

impl Fixture {
    /// At noon on Monday, with the pool `default` and its two nodes, and no node group.
    fn on_fargate() -> Self {
        let mut fixture = Self::nodegroup("2/3/4", &[]);
        fixture.cloud().groups.clear();
        fixture.add_karpenter();
        fixture
    }

    /// The same, with a node group.
    fn with_karpenter() -> Self {
        let mut fixture = Self::nodegroup("2/3/4", &[]);
        fixture.add_karpenter();
        fixture
    }

    fn add_karpenter(&mut self) {
        [OFFICE, DRAIN].into_iter().for_each(|tag| self.tag_cluster(tag));
        self.kube().edit("default", &json!({"spec": {"limits": {"cpu": "100"}}}));
        ["i-1", "i-2"].into_iter().for_each(|id| self.launch_in("default", id, &[]));
        self.sweep();
        self.aws.published.borrow_mut().clear();
    }

    pub fn kube(&self) -> RefMut<'_, FakeCluster> {
        RefMut::map(self.cloud(), Cloud::cluster)
    }

    pub fn tag_cluster(&self, (key, value): (&str, &str)) {
        self.cloud().cluster_tags.insert(key.into(), value.into());
    }

    pub fn launch_in(&self, pool: &str, id: &str, tags: &[(&str, &str)]) {
        self.cloud().launch(pool, id, tags, self.aws.clock.get());
    }

    fn running_nodes(&self) -> String {
        self.cloud().nodes.iter().map(|node| node.id.as_str()).collect::<Vec<_>>().join(" ")
    }

    fn limits(&self) -> Value {
        self.kube().pools["default"]["spec"]["limits"].clone()
    }

    pub fn lose_pools_record(&self) {
        self.aws.table.borrow_mut().retain(|key, _| !key.pk.ends_with("#pools"));
    }

    /// The pools' part of `wake`, or of `sleep` if there is no `end`.
    pub fn command_pools(&mut self, end: Option<&HoldEnd>) -> String {
        let has_groups = !self.cloud().groups.is_empty();
        self.command(Caller::Operator, async |ctx| {
            if let Some(command) = PoolsCommand::start(ctx, (CLUSTER, true), has_groups, end, "a test").await {
                command.finish(ctx, false, async |_| false).await;
            }
            Ok(())
        });
        statuses(&self.outcomes)
    }

    /// What `doctor` reads from the table.
    fn recorded(&mut self) -> String {
        let now = self.aws.clock.get();
        self.outcomes = self.command(Caller::DryRun, async |ctx| {
            Ok([
                pools::function_access(&ctx.store, &scope()).await,
                pools::limited(&ctx.store, &scope(), false, now).await,
            ]
            .concat())
        });
        statuses(&self.outcomes)
    }
}

#[test]
fn pools_are_drained_before_the_groups_sleep_and_restored_exactly() {
    let mut fixture = Fixture::with_karpenter();
    let pools = [
        ("bare", json!({})),
        ("pods", json!({"spec": {"limits": {"pods": "1k", "nvidia.com/gpu": 0}}})),
        ("static", json!({"spec": {"replicas": 2, "limits": {"nodes": 5}}})),
        ("built-in", json!({"metadata": {"labels": {"app.kubernetes.io/managed-by": "eks"}}})),
        ("kept", json!({"metadata": {"annotations": {"remediator/keep": ""}}})),
        ("stopped", json!({"spec": {"limits": {"cpu": "0"}}})),
    ];
    for (name, pool) in &pools {
        fixture.kube().edit(name, pool);
        fixture.launch_in(name, &format!("i-{name}"), &[]);
    }
    fixture.launch_in("default", "i-keep", &[KEEP]);
    fixture.cloud().volume_tags.insert("i-2".into(), [KEEP].into_iter().collect());
    let specs = |it: &Fixture| it.kube().pools.values().map(|pool| pool["spec"].clone()).collect::<Vec<_>>();
    let before = specs(&fixture);

    assert_eq!(fixture.sweep_at("Mon 19:00"), [&[LIMITED; 4][..], &[DRAINING; 4], &[SLEPT]].concat().join(", "));
    assert_eq!(fixture.limits(), json!({"cpu": "100", "pods": 0}));
    assert_eq!(fixture.kube().pools["static"]["spec"]["limits"], json!({"nodes": 0}));
    assert_eq!(fixture.running_nodes(), "i-2 i-built-in i-kept i-stopped i-keep");
    assert_eq!(["Mon 19:05", "Mon 20:00"].map(|when| fixture.sweep_at(when)), ["", ""]);
    assert_eq!(fixture.recorded(), "done cluster-listed, waiting asleep");
    fixture.assert_output("patch nodepools.karpenter.sh static --type json");

    let morning = fixture.sweep_at("Tue 09:00");
    assert_eq!((morning.matches(RESTORED).count(), morning.matches(WOKEN).count()), (4, 1), "{morning}");
    assert_eq!((specs(&fixture), fixture.notices()), (before, 0));
    assert!(!format!("{:?}", fixture.kube().pools).contains("remediator/saved-limit"));
}

#[test]
fn the_groups_sleep_after_thirty_minutes_of_a_blocked_drain_and_the_history_has_what_ended() {
    for (is_draining, cause) in [(true, "a pod disruption budget"), (false, "controller is not running")] {
        let mut fixture = Fixture::with_karpenter();
        fixture.kube().blocked.insert("i-2".into());
        fixture.kube().nodes.push(KubeNode { name: "node-i-2".into(), instance: None, is_ready: true, is_draining });
        assert_eq!(fixture.sweep_at("Mon 19:00"), format!("{LIMITED}, {DRAINING}, {WAITING}, {WAITING}"));
        assert_eq!(
            (fixture.sweep_at("Mon 19:25"), fixture.live().as_str()),
            (format!("{WAITING}, {WAITING}"), "2/3/4")
        );
        assert_eq!(fixture.sweep_at("Mon 19:30"), format!("{BLOCKED}, {SLEPT}"));
        fixture.assert_output("node-i-2 (i-2)");
        fixture.assert_output(cause);
        assert_eq!((fixture.sweep_at("Mon 19:35").as_str(), fixture.notices()), ("", 1));

        let stopped =
            |it: &Fixture| it.history().into_iter().find(|it| it.action.starts_with("drain")).expect("one").after;
        let instance =
            |id, ended_at: Option<&str>| json!({"id": id, "type": "m5.large", "ended_at": ended_at.map(time)});
        let instances = [instance("i-1", Some("Mon 19:00")), instance("i-2", None)];
        assert_eq!(stopped(&fixture), json!({"instances": instances, "back_at": time("Tue 09:00")}));
        fixture.kube().blocked.clear();
        fixture.sweep_at("Mon 22:00");
        fixture.go_to("Mon 23:00");
        assert_eq!(fixture.command_pools(Some(&HoldEnd::NextClosing)), RESTORED);
        let instances = [instance("i-1", Some("Mon 19:00")), instance("i-2", Some("Mon 22:00"))];
        assert_eq!(stopped(&fixture), json!({"instances": instances, "back_at": time("Mon 23:00")}));
    }
}

#[test]
fn a_self_managed_group_of_the_cluster_waits_for_the_drain_too() {
    let mut fixture = Fixture::asg("2/3/4", &[OFFICE, ("kubernetes.io/cluster/prod", "owned")]);
    fixture.add_karpenter();
    fixture.kube().blocked.insert("i-2".into());
    fixture.sweep_at("Mon 19:00");
    assert_eq!(fixture.live(), "2/3/4");
    fixture.kube().blocked.clear();
    assert_eq!(fixture.sweep_at("Mon 19:05"), SLEPT);
}

#[test]
fn a_late_claim_is_deleted_but_a_limit_without_effect_is_not_fought_all_night() {
    let mut fixture = Fixture::on_fargate();
    fixture.sweep_at("Mon 19:00");
    fixture.launch_in("default", "i-late", &[]);
    assert_eq!(fixture.sweep_at("Mon 19:05"), DRAINING);
    fixture.launch_in("default", "i-again", &[]);
    fixture.kube().edit("created-at-night", &json!({}));
    fixture.sweep_at("Mon 19:35");
    assert_eq!((fixture.running_nodes().as_str(), fixture.kube().patches.len()), ("i-again", 1));
}

#[test]
fn a_later_edit_of_the_limit_wins_and_is_reported_once() {
    let edits = [
        json!({"spec": {"limits": {"pods": 50}}}),
        json!({"spec": {"limits": {"pods": 50}}, "metadata": {"annotations": null}}),
    ];
    for edit in edits {
        let mut fixture = Fixture::on_fargate();
        for day in ["Mon", "Tue"] {
            fixture.sweep_at(&format!("{day} 19:00"));
            fixture.kube().edit("default", &edit);
            fixture.launch_in("default", &format!("i-{day}"), &[]);
            assert!(fixture.sweep_at(&format!("{day} 19:05")).starts_with("skipped woken-by-others"));
            assert_eq!(fixture.sweep_at(&format!("{day} 19:10")), "");
            assert_eq!(fixture.running_nodes(), format!("i-{day}"));
        }
        assert_eq!((fixture.sweep_at("Wed 09:00").as_str(), fixture.notices()), ("", 1));
        assert_eq!(fixture.limits(), json!({"cpu": "100", "pods": 50}));
    }
}

#[test]
fn every_end_of_a_sleep_restores_the_pool_and_keeps_other_edits() {
    let cases: [fn(&mut Fixture); 10] = [
        |it| drop(it.cloud().cluster_tags.remove(DRAIN.0)),
        |it| drop(it.cloud().cluster_tags.remove(OFFICE.0)),
        |it| it.tag_cluster((DRAIN.0, "yes")),
        |it| it.tag_cluster((OFFICE.0, "9-5")),
        |it| it.tag_cluster(("remediator:awake-until", "2027-01-11T23:00")),
        |it| it.kube().edit("default", &json!({"metadata": {"labels": {"remediator/keep": "true"}}})),
        |it| it.lose_pools_record(),
        |it| {
            it.go_to("Mon 20:00");
            scale(it, "1/2/4", false, true);
        },
        |it| {
            it.kube().edit("default", &json!({"metadata": {"annotations": null}}));
            it.go_to("Tue 09:00");
        },
        |it| {
            it.resize_by(GROUP, "0/1/4", PERSON, 1);
            it.sweep_at("Mon 20:00");
        },
    ];
    for (index, end) in cases.into_iter().enumerate() {
        let mut fixture = Fixture::with_karpenter();
        fixture.sweep_at("Mon 19:00");
        fixture.kube().edit("default", &json!({"spec": {"limits": {"cpu": 200}}}));
        end(&mut fixture);
        fixture.wait(5);
        assert!(fixture.sweep().contains(RESTORED), "case {index}: {}", fixture.output());
        fixture.wait(5);
        fixture.sweep();
        assert_eq!(fixture.limits(), json!({"cpu": 200}), "case {index}");
    }
}

#[test]
fn wake_needs_no_record_and_no_tag_and_a_removed_tag_leaves_no_record() {
    let mut fixture = Fixture::on_fargate();
    fixture.sweep_at("Mon 19:00");
    fixture.cloud().cluster_tags.clear();
    fixture.lose_pools_record();
    assert_eq!(fixture.command_pools(Some(&HoldEnd::NextClosing)), RESTORED);
    assert_eq!((fixture.limits(), fixture.sweep().as_str()), (json!({"cpu": "100"}), ""));
    assert!(fixture.aws.table.borrow().keys().all(|key| !key.pk.ends_with("#pools")));
}

#[test]
fn a_pool_that_cannot_be_restored_is_reported_with_the_command_that_lifts_its_limit() {
    type Obstacle = fn(&mut Fixture);
    let cases: [(Obstacle, &str); 8] = [
        (|it| it.deny("kubernetes:ListNodepools"), OVERDUE),
        (|it| it.deny("kubernetes:PatchNodepools"), OVERDUE),
        (|it| it.deny("eks:DescribeCluster"), OVERDUE),
        (|it| _ = it.cloud().errors.insert("kubernetes:ListNodepools", ErrorKind::Transient), OVERDUE),
        (|it| _ = it.kube().rejected.insert("default"), OVERDUE),
        (|it| it.pause(), "wake-blocked"),
        (|it| it.settings.mode = Mode::Observe, "wake-blocked"),
        (|it| it.tag_cluster(KEEP), "wake-blocked"),
    ];
    for (index, (obstacle, status)) in cases.into_iter().enumerate() {
        let mut fixture = Fixture::on_fargate();
        fixture.sweep_at("Mon 19:00");
        obstacle(&mut fixture);
        let morning = ["Tue 09:00", "Tue 09:05", "Tue 09:10", "Tue 09:15"].map(|when| fixture.sweep_at(when));
        assert!(morning[2].contains(status), "case {index}: {morning:?}");
        assert_eq!(fixture.notices_with("patch nodepools.karpenter.sh default"), 1, "case {index}");
        assert!(fixture.recorded().ends_with(OVERDUE), "case {index}");
    }
}

#[test]
fn a_second_blocked_wake_on_one_day_has_its_own_notice() {
    for is_restored_between in [true, false] {
        let mut fixture = Fixture::on_fargate();
        fixture.sweep_at("Mon 19:00");
        fixture.pause();
        fixture.sweep_at("Tue 09:00");
        fixture.resume();
        if is_restored_between {
            assert_eq!(fixture.sweep_at("Tue 09:05"), RESTORED);
        }
        fixture.go_to("Tue 10:00");
        fixture.command_pools(None);
        fixture.pause();
        fixture.cloud().cluster_tags.remove(OFFICE.0);
        ["Tue 11:00", "Tue 11:05"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
        assert_eq!(fixture.notices_with("patch nodepools.karpenter.sh default"), 2, "{is_restored_between}");
    }
}

#[test]
fn two_sweeps_at_a_closing_record_every_limited_pool() {
    for seed in 0..200 {
        let (mut fixture, mut rng) = (Fixture::on_fargate(), fastrand::Rng::with_seed(seed));
        fixture.kube().edit("second", &json!({}));
        fixture.go_to("Mon 19:00");
        let sweep = json!({"action": "sweep"});
        let mut running = [(); 2].map(|()| Some(Box::pin(fixture.invocation(&sweep))));
        while running.iter().any(Option::is_some) {
            running[rng.usize(..2)].take_if(|invocation| step(invocation.as_mut()).is_ready());
        }
        drop(running);
        fixture.recorded();
        fixture.assert_output("the NodePools default and second");
        assert_eq!(fixture.notices(), 0, "seed {seed}");
    }
}

#[test]
fn a_pool_that_is_refused_blocks_no_other() {
    let mut fixture = Fixture::on_fargate();
    fixture.kube().edit("a-refused", &json!({}));
    fixture.launch_in("a-refused", "i-3", &[]);
    fixture.kube().rejected.insert("a-refused");
    assert_eq!(fixture.sweep_at("Mon 19:00"), format!("failed aws-refused, {LIMITED}, {DRAINING}"));
    assert_eq!((fixture.running_nodes().as_str(), fixture.sweep_at("Tue 09:00").as_str()), ("i-3", RESTORED));
}

#[test]
fn a_missing_right_is_reported_by_day_and_delays_no_group() {
    let mut fixture = Fixture::with_karpenter();
    fixture.kube().forbidden.insert("delete");
    assert_eq!(fixture.sweep_at("Mon 13:00"), "needs-person pools-not-accessible");
    fixture.assert_output("do not allow `delete nodeclaims`");
    assert_eq!(fixture.recorded(), "needs-person pools-not-accessible");
    assert!(fixture.sweep_at("Mon 19:00").ends_with(SLEPT));
    assert_eq!((fixture.kube().patches.len(), fixture.notices()), (0, 1));
}

#[test]
fn nothing_is_drained_before_the_next_closing_in_observe_mode_or_under_keep() {
    let cases: [fn(&mut Fixture); 4] = [
        |it| {
            it.go_to("Mon 20:00");
            it.lose_pools_record();
        },
        |it| {
            it.settings.mode = Mode::Observe;
            assert_eq!(it.sweep_at("Mon 19:00"), "planned node-pool-limited");
            it.settings.mode = Mode::Enforce;
        },
        |it| {
            it.go_to("Mon 20:00");
            it.tag_cluster((OFFICE.0, "Mon-Fri 09:00-18:00 Asia/Tokyo"));
        },
        |it| {
            it.tag_cluster(KEEP);
            it.sweep_at("Mon 18:00");
            it.remove_cluster_keep(TERRAFORM);
            it.sweep_at("Mon 19:00");
            it.go_to("Mon 20:00");
            it.remove_cluster_keep(PERSON);
        },
    ];
    for (index, case) in cases.into_iter().enumerate() {
        let mut fixture = Fixture::on_fargate();
        case(&mut fixture);
        ["Mon 20:05", "Mon 20:10"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
        assert_eq!(fixture.running_nodes(), "i-1 i-2", "case {index}");
        assert_eq!(fixture.sweep_at("Tue 19:00"), format!("{LIMITED}, {DRAINING}"), "case {index}");
    }
}

#[test]
fn a_drain_that_a_pause_delays_still_gets_its_thirty_minutes() {
    let mut fixture = Fixture::with_karpenter();
    fixture.kube().blocked.insert("i-2".into());
    fixture.pause();
    assert!(fixture.sweep_at("Mon 19:00").starts_with("waiting paused"));
    fixture.resume();
    fixture.sweep_at("Mon 22:00");
    assert_eq!((fixture.running_nodes().as_str(), fixture.live().as_str()), ("i-2", "2/3/4"));
}

#[test]
fn a_hold_keeps_the_pools_up_and_sleep_lasts_until_the_next_opening() {
    let mut fixture = Fixture::on_fargate();
    assert_eq!(fixture.command_pools(None), format!("{LIMITED}, {DRAINING}"));
    assert_eq!(["Mon 12:05", "Mon 19:00", "Tue 09:00"].map(|when| fixture.sweep_at(when)), ["", "", RESTORED]);
    assert_eq!(fixture.command_pools(Some(&HoldEnd::At(time("Tue 23:00")))), "done hold-set");
    assert_eq!(["Tue 19:00", "Tue 23:00"].map(|when| fixture.sweep_at(when)), ["", LIMITED]);

    // The hold was set before the tag.
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.wake(&HoldEnd::At(time("Mon 23:00")));
    fixture.add_karpenter();
    fixture.sweep_at("Mon 19:00");
    assert_eq!(fixture.running_nodes(), "i-1 i-2");
}

#[test]
fn a_second_wake_holds_the_pools_of_a_stop_only_schedule_as_long_as_the_groups() {
    let mut fixture = Fixture::with_karpenter();
    fixture.tag_cluster((OFFICE.0, "stop daily 19:00 Asia/Tokyo"));
    ["Mon 12:05", "Mon 19:00", "Mon 19:05"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    for end in [HoldEnd::At(time("Mon 21:00")), HoldEnd::NextClosing] {
        fixture.command_pools(Some(&end));
        fixture.wake(&end);
    }
    fixture.sweep_at("Mon 21:05");
    assert_eq!((fixture.live().as_str(), fixture.limits()), ("2/3/4", json!({"cpu": "100"})));
}

#[test]
fn a_command_limits_no_pool_that_the_function_could_not_restore() {
    let mut fixture = Fixture::on_fargate();
    fixture.kube().forbidden.insert("patch");
    fixture.sweep_at("Mon 13:00");
    fixture.kube().forbidden.clear();
    assert_eq!(fixture.command_pools(None), "needs-person pools-not-accessible");
    assert_eq!(fixture.limits(), json!({"cpu": "100"}));
}

#[test]
fn the_start_of_a_self_managed_group_restores_the_pools() {
    let mut fixture = Fixture::asg("2/3/4", &[OFFICE, ("kubernetes.io/cluster/prod", "owned")]);
    fixture.add_karpenter();
    ["Mon 19:00", "Mon 19:05"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    let id = GroupId::Asg(GROUP.into());
    let cluster = fixture.command(Caller::DryRun, async |ctx| Ok(pools::cluster_of_group(ctx, &id).await));
    assert_eq!(cluster.as_deref(), Some(CLUSTER));
    fixture.go_to("Mon 20:00");
    fixture.resize_by(GROUP, "0/1/4", PERSON, 1);
    assert_eq!(["Mon 20:05", "Mon 20:10"].map(|when| fixture.sweep_at(when))[1], RESTORED);
}

#[test]
fn the_start_of_a_group_after_a_sleep_by_day_restores_the_pools() {
    let starts: [fn(&mut Fixture); 2] = [|it| drop(scale(it, "-/2/-", false, true)), |it| it.update("0/2/4")];
    for start in starts {
        let mut fixture = Fixture::with_karpenter();
        fixture.command_pools(None);
        fixture.sleep(Caller::Operator);
        fixture.sweep_at("Mon 12:05");
        assert_eq!((fixture.live().as_str(), &fixture.limits()["pods"]), ("0/0/4", &json!(0)));
        fixture.go_to("Mon 13:00");
        start(&mut fixture);
        ["Mon 13:05", "Mon 13:10"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
        assert_eq!(fixture.limits(), json!({"cpu": "100"}));
    }
}

#[test]
fn the_pools_stay_up_as_long_as_a_group_that_a_person_keeps_up() {
    let mut fixture = Fixture::with_karpenter();
    fixture.kube().blocked.insert("i-2".into());
    fixture.sweep_at("Mon 19:00");
    fixture.go_to("Mon 19:10");
    fixture.resize_by(GROUP, "2/4/4", PERSON, 1);
    ["Mon 19:30", "Mon 19:50", "Mon 19:55"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    assert_eq!((fixture.live().as_str(), fixture.limits()), ("2/4/4", json!({"cpu": "100"})));

    fixture.command_pools(Some(&HoldEnd::At(time("Mon 21:00"))));
    fixture.sweep_at("Mon 21:05");
    assert_eq!(fixture.limits(), json!({"cpu": "100"}));
}

#[test]
fn a_failed_listing_does_not_end_the_wait_for_a_drain() {
    let mut fixture = Fixture::with_karpenter();
    fixture.kube().blocked.insert("i-2".into());
    fixture.sweep_at("Mon 19:00");
    fixture.deny("eks:ListNodegroups");
    fixture.sweep_at("Mon 19:05");
    assert_eq!(fixture.live(), "2/3/4");
}

#[test]
fn a_cluster_with_no_group_is_warned_before_a_long_hold_ends() {
    for (until, warnings) in [("Mon 23:00", 1), ("Mon 19:50", 0)] {
        let mut fixture = Fixture::on_fargate();
        fixture.sweep_at("Mon 19:00");
        fixture.command_pools(Some(&HoldEnd::At(time(until))));
        ["Mon 19:40", "Mon 22:40", "Mon 22:45", "Mon 22:50"].into_iter().for_each(|it| drop(fixture.sweep_at(it)));
        assert_eq!(fixture.notices_with("wake prod --for 2h"), warnings);
    }
}

#[test]
fn the_function_finishes_a_wake_whose_credentials_cannot_reach_the_cluster() {
    let mut fixture = Fixture::on_fargate();
    fixture.sweep_at("Mon 19:00");
    fixture.deny("kubernetes:ListNodepools");
    assert_eq!(fixture.command_pools(Some(&HoldEnd::NextClosing)), format!("done hold-set, {WAITING}"));
    fixture.pause();
    fixture.wait(1);
    assert_eq!(fixture.command_pools(Some(&HoldEnd::NextClosing)), format!("done hold-set, {OVERDUE}"));
    fixture.resume();
    fixture.cloud().errors.clear();
    assert_eq!(fixture.sweep_at("Mon 19:05"), RESTORED);
}

#[test]
fn terminate_drains_first_and_a_running_controller_is_then_no_obstacle() {
    let mut fixture = Fixture::on_fargate();
    fixture.tag_cluster((DRAIN.0, "terminate"));
    fixture.settings.karpenter_termination = true;
    fixture.cloud().fargate_profiles.push("karpenter".into());
    fixture.kube().edit("kept", &json!({"metadata": {"labels": {"remediator/keep": ""}}}));
    fixture.kube().edit("lifted", &json!({}));
    fixture.launch_in("kept", "i-kept", &[]);
    fixture.kube().blocked.insert("i-2".into());
    fixture.sweep_at("Mon 19:00");
    fixture.kube().edit("lifted", &json!({"spec": {"limits": null}}));
    fixture.launch_in("lifted", "i-lifted", &[]);
    fixture.sweep_at("Mon 19:25");
    assert_eq!(fixture.running_nodes(), "i-2 i-kept i-lifted");
    assert_eq!(["Mon 19:30", "Mon 19:35"].map(|when| fixture.sweep_at(when)), ["done karpenter-nodes-terminated", ""]);
    assert_eq!(fixture.running_nodes(), "i-kept i-lifted");
    let stopped = fixture.history().pop().expect("an entry").after;
    let instance = json!({"id": "i-2", "type": "m5.large", "ended_at": time("Mon 19:30")});
    assert_eq!(stopped, json!({"instances": [instance], "back_at": time("Tue 09:00")}));
}

#[test]
fn a_schedule_or_a_tag_that_has_no_effect_alone_is_reported() {
    for missing in [DRAIN.0, OFFICE.0] {
        let mut fixture = Fixture::on_fargate();
        fixture.cloud().cluster_tags.remove(missing);
        assert_eq!(fixture.sweep_at("Mon 12:05"), "needs-person cannot-be-scheduled");
        fixture.assert_output(missing);
        fixture.sweep_at("Mon 19:00");
        assert_eq!((fixture.notices(), fixture.running_nodes().as_str()), (1, "i-1 i-2"));
        fixture.command(Caller::DryRun, async |ctx| capacity::scan(ctx, &mut Vec::new()).await);
        assert_eq!(statuses(&fixture.outcomes), "needs-person cannot-be-scheduled");
    }
}

#[test]
fn explain_says_which_pools_are_drained_and_when() {
    let mut fixture = Fixture::on_fargate();
    fixture.kube().edit("kept", &json!({"metadata": {"labels": {"remediator/keep": ""}}}));
    let explain = |it: &mut Fixture| {
        it.command(Caller::DryRun, async |ctx| capacity::explain_cluster(ctx, CLUSTER, Vec::new()).await)
    };
    explain(&mut fixture);
    fixture.assert_output("drains the NodePool default on Mon 2027-01-11 19:00 Asia/Tokyo");
    fixture.assert_output("The NodePool kept is not drained");
    fixture.sweep_at("Mon 19:00");
    explain(&mut fixture);
    fixture.assert_output("limited the NodePool default to 0. The limit is lifted on Tue 2027-01-12 09:00");
}

action_matrix! { limit_pool: LimitPool, delete_claims: DeleteClaims, restore_pool: RestorePool }

/// Declares `NAME: OPERATION, HISTORY_ACTION, WHEN, effects;`.
macro_rules! scenarios {
    ($($name:ident: $operation:literal, $action:literal, $when:literal, $effects:ident;)+) => {$(
        struct $name;

        impl Scenario for $name {
            type Cloud = Cloud;
            const JOB: Job = Job::Capacity;
            const WAITS_FOR_CONSISTENT_READS: bool = false;
            const OPERATION: &'static str = $operation;
            const HISTORY_ACTION: Option<&'static str> = Some($action);

            fn setup() -> FakeAws<Cloud> {
                let mut fixture = Fixture::on_fargate();
                // The claims come after the limit, so that each scenario has one write.
                fixture.kube().claims.clear();
                if $when != "Mon 19:00" {
                    fixture.sweep_at("Mon 19:00");
                }
                if $when == "Mon 19:01" {
                    fixture.launch_in("default", "i-3", &[]);
                }
                fixture.go_to($when);
                fixture.kube().patches.clear();
                fixture.aws
            }

            async fn invoke(aws: &FakeAws<Cloud>) {
                let sweep = json!({"action": "sweep"});
                aws.invoke(Job::Capacity, settings(), sweep, async |ctx, it| capacity::handle(ctx, it).await).await;
            }

            fn effects(aws: &FakeAws<Cloud>) -> usize {
                aws.cloud.borrow_mut().cluster().$effects.len()
            }

            fn add_keep_tag(aws: &FakeAws<Cloud>) -> bool {
                let cloud = &mut *aws.cloud.borrow_mut();
                match $when {
                    "Mon 19:00" => cloud.cluster().edit("default", &json!({"metadata": {"labels": {"remediator/keep": ""}}})),
                    "Mon 19:01" => _ = cloud.volume_tags.insert("i-3".into(), [KEEP].into_iter().collect()),
                    _ => _ = cloud.cluster_tags.insert(KEEP.0.into(), String::new()),
                }
                true
            }

            const INTERVAL: SignedDuration = SignedDuration::from_mins(8);
        }
    )+};
}

scenarios! {
    LimitPool: "kubernetes:PatchNodepools", "limit-node-pool", "Mon 19:00", patches;
    DeleteClaims: "kubernetes:DeleteNodeclaims", "drain-karpenter-nodes", "Mon 19:01", deletions;
    RestorePool: "kubernetes:PatchNodepools", "restore-node-pool", "Tue 09:00", patches;
}
