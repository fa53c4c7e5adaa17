//! A whole cluster at night: Karpenter's nodes, and Cluster Autoscaler.

use jiff::SignedDuration;
use remediator_core::capacity::HoldEnd;
use remediator_core::scope::Job;
use remediator_core::settings::{Mode, Settings};
use remediator_engine::{Caller, capacity};
use serde_json::json;

use crate::action_matrix;
use crate::aws::{Cloud, instance, node, nodegroup_id};
use crate::fixture::{Fixture, GROUP, KEEP, OFFICE, SLEPT, TERRAFORM, WOKEN, sizes, statuses};
use crate::support::matrix::Scenario;
use crate::support::{FakeAws, settings};

const POOL: (&str, &str) = ("karpenter.sh/nodepool", "default");
const OWNED: (&str, &str) = ("kubernetes.io/cluster/prod", "owned");
const OPT_IN: (&str, &str) = ("remediator:karpenter", "terminate");
const TERMINATED: &str = "done karpenter-nodes-terminated";
const NOT_TERMINATED: &str = "needs-person karpenter-not-terminated";
const WAITING: &str = "waiting karpenter-waiting";
const CHECKING: &str = "waiting restarted-after-sleep";
const AUTOSCALER: &str = "aws-sdk-go/1.44 cluster-autoscaler/v1.33.0";

fn launch(fixture: &Fixture, id: &str, tags: &[(&str, &str)]) {
    let (tags, launched_at) = (tags.iter().copied().collect(), fixture.aws.clock.get());
    fixture.cloud().nodes.push(node(&id.into(), tags, launched_at));
}

fn running(fixture: &Fixture) -> String {
    fixture.cloud().nodes.iter().map(|node| node.id.as_str()).collect::<Vec<_>>().join(" ")
}

fn add_group(fixture: &Fixture, name: &str, live: &str, tags: &[(&str, &str)]) {
    fixture.cloud().groups.insert(name.into(), Fixture::nodegroup(live, tags).group().clone());
}

/// At noon, with both opt-ins and two Karpenter nodes.
fn karpenter_cluster() -> Fixture {
    let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
    fixture.settings.karpenter_termination = true;
    fixture.cloud().cluster_tags.insert(OPT_IN.0.into(), OPT_IN.1.into());
    launch(&fixture, "i-1", &[POOL, OWNED]);
    launch(&fixture, "i-2", &[POOL, ("eks:eks-cluster-name", "prod")]);
    fixture.sweep();
    fixture
}

#[test]
fn by_default_the_sleep_scan_and_explain_say_how_many_nodes_stay_up() {
    let mut fixture = karpenter_cluster();
    fixture.cloud().cluster_tags.clear();
    launch(&fixture, "i-auto", &[POOL, ("eks:eks-cluster-name", "prod")]);
    let text = "2 Karpenter nodes of the cluster will stay up. 1 EKS Auto Mode node of the cluster will stay up.";
    fixture.command(Caller::DryRun, async |ctx| capacity::scan(ctx, &mut Vec::new()).await);
    fixture.assert_output(text);
    fixture.command(Caller::DryRun, async |ctx| capacity::explain(ctx, "prod/workers").await);
    fixture.assert_output(text);
    assert_eq!(fixture.sweep_at("Mon 19:00"), SLEPT);
    fixture.assert_output(text);
    assert_eq!((fixture.sweep_at("Mon 19:05").as_str(), running(&fixture).as_str()), ("", "i-1 i-2 i-auto"));
}

#[test]
fn only_this_clusters_karpenter_nodes_are_terminated_after_its_groups_have_no_instances() {
    let mut fixture = karpenter_cluster();
    add_group(&fixture, "empty", "0/0/1", &[]);
    launch(&fixture, "i-kept", &[POOL, OWNED, KEEP]);
    launch(&fixture, "i-kep", &[POOL, OWNED, ("remediator:kep", "")]);
    launch(&fixture, "i-other", &[POOL, ("eks:eks-cluster-name", "other")]);
    launch(&fixture, "i-both", &[POOL, OWNED, ("eks:eks-cluster-name", "other")]);
    launch(&fixture, "i-bastion", &[OWNED]);
    launch(&fixture, "i-auto", &[POOL, OWNED]);
    fixture.group().instances.push(instance("i-draining", false));
    assert_eq!(fixture.sweep_at("Mon 19:00"), format!("{SLEPT}, {WAITING}"));
    assert_eq!(fixture.sweep_at("Mon 19:05"), WAITING);
    fixture.group().instances.clear();
    assert_eq!(["Mon 19:10", "Mon 19:15", "Tue 09:00"].map(|when| fixture.sweep_at(when)), [TERMINATED, "", WOKEN]);
    assert_eq!(running(&fixture), "i-kept i-kep i-other i-both i-bastion i-auto");

    let change = fixture.history().remove(1);
    fixture.command(Caller::Operator, async |ctx| capacity::undo(ctx, &change).await);
    assert_eq!(statuses(&fixture.outcomes), "needs-person termination-is-final");
}

#[test]
fn nodes_stay_up_while_the_controller_may_run_or_an_opt_in_is_missing() {
    type Setup = fn(&mut Fixture);
    let still_running = format!("needs-person instances-still-running, {NOT_TERMINATED}");
    let cases: [(Setup, &str, &str); 8] = [
        (|it| add_group(it, "system", "1/1/1", &[]), NOT_TERMINATED, "still up: prod/system"),
        (|it| launch(it, "i-3", &[OWNED, ("aws:autoscaling:groupName", "gpu")]), NOT_TERMINATED, "still up: gpu"),
        (|it| it.group().instances.push(instance("i-stuck", false)), &still_running, "still up: prod/workers"),
        (|it| it.cloud().fargate_profiles.push("karpenter".into()), NOT_TERMINATED, "Fargate profiles: karpenter"),
        (|it| it.settings.karpenter_termination = false, NOT_TERMINATED, "karpenter_termination"),
        (|it| it.settings.mode = Mode::Observe, "planned karpenter-nodes-terminated", "Would terminate 2"),
        (|it| drop(it.cloud().cluster_tags.insert(OPT_IN.0.into(), "true".into())), "needs-person bad-tag", "false"),
        (|it| it.deny("eks:ListFargateProfiles"), "failed access-denied", "ListFargateProfiles"),
    ];
    for (setup, status, text) in cases {
        let mut fixture = karpenter_cluster();
        fixture.sweep_at("Mon 19:00");
        setup(&mut fixture);
        for when in ["Mon 20:00", "Mon 20:05"] {
            assert_eq!(fixture.sweep_at(when), status, "{text}");
        }
        fixture.assert_output(text);
        assert_eq!((running(&fixture).starts_with("i-1 i-2"), fixture.notices()), (true, 2), "{text}");
    }
}

#[test]
fn nodes_that_appear_after_the_termination_are_reported_and_left_until_the_next_sleep() {
    let mut fixture = karpenter_cluster();
    fixture.sweep_at("Mon 19:00");
    assert_eq!(fixture.sweep_at("Mon 19:05"), TERMINATED);
    fixture.wait(2);
    launch(&fixture, "i-new", &[POOL, OWNED]);
    assert_eq!((fixture.sweep_at("Mon 19:10").as_str(), running(&fixture).as_str()), (NOT_TERMINATED, "i-new"));
    fixture.sweep_at("Tue 09:00");
    fixture.sweep_at("Tue 19:00");
    assert_eq!(fixture.sweep_at("Tue 19:05"), TERMINATED);
}

#[test]
fn a_wake_before_or_during_the_sweep_keeps_the_nodes() {
    let mut fixture = karpenter_cluster();
    fixture.sweep_at("Mon 19:00");
    fixture.aws.set_hook(|aws, call| {
        if call == "eks:ListFargateProfiles" {
            aws.cloud.borrow_mut().groups.values_mut().for_each(|group| group.busy = true);
        }
    });
    assert_eq!(fixture.sweep_at("Mon 19:05"), "");
    fixture.group().busy = false;
    assert_eq!(fixture.wake(&HoldEnd::NextClosing), WOKEN);
    assert_eq!((fixture.sweep_at("Mon 19:10").as_str(), running(&fixture).as_str()), ("waiting held-awake", "i-1 i-2"));
}

#[test]
fn a_node_with_termination_protection_keeps_no_other_up() {
    for names_protected in [true, false] {
        let mut fixture = karpenter_cluster();
        ["i-10", "i-other-zone"].into_iter().for_each(|id| launch(&fixture, id, &[POOL, OWNED]));
        fixture.cloud().protected.insert("i-10".into());
        fixture.cloud().names_protected = names_protected;
        fixture.sweep_at("Mon 19:00");
        assert_eq!(fixture.sweep_at("Mon 19:05"), TERMINATED);
        if names_protected {
            let entry = fixture.history().pop().expect("an entry");
            assert_eq!(entry.before["instances"], json!(["i-1", "i-2", "i-other-zone"]));
        }
        ["Mon 19:10", "Mon 19:15"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
        assert_eq!(fixture.sweep_at("Mon 19:20"), "needs-person instance-guarded");
        assert_eq!((running(&fixture).as_str(), fixture.notices_with("termination protection: i-10")), ("i-10", 1));
    }
}

#[test]
fn only_a_sleep_leads_to_a_termination() {
    let scale_down = |fixture: &mut Fixture| {
        let request = serde_json::from_value(json!({"desired": 0, "min": 0})).expect("sizes");
        let scale = capacity::Scale { group: nodegroup_id(GROUP), request, may_shrink: true, cause: "a test".into() };
        fixture.command(Caller::Operator, async |ctx| {
            capacity::scale(ctx, &scale, async |_| false).await;
            Ok(())
        });
    };
    let mut fixture = karpenter_cluster();
    scale_down(&mut fixture);
    ["Mon 12:05", "Mon 14:00"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    assert_eq!((fixture.live().as_str(), running(&fixture).as_str()), ("0/0/4", "i-1 i-2"));
    ["Mon 19:00", "Mon 19:05"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    assert_eq!(running(&fixture), "");

    let mut fixture = karpenter_cluster();
    add_group(&fixture, "early", "1/1/1", &[(OFFICE.0, "Mon-Fri 09:00-13:00 Asia/Tokyo")]);
    ["Mon 12:05", "Mon 13:00"].into_iter().for_each(|when| drop(fixture.sweep_at(when)));
    scale_down(&mut fixture);
    assert_eq!((fixture.sweep_at("Mon 15:00").as_str(), running(&fixture).as_str()), (WAITING, "i-1 i-2"));

    let mut fixture = karpenter_cluster();
    fixture.sleep(Caller::Operator);
    assert_eq!(fixture.sweep_at("Mon 12:05"), TERMINATED);
}

#[test]
fn the_listings_of_a_closing_do_not_grow_with_the_groups() {
    let listings = [1, 20].map(|groups| {
        let mut fixture = karpenter_cluster();
        fixture.cloud().cluster_tags.clear();
        (0..groups).for_each(|n| add_group(&fixture, &format!("group-{n}"), "1/1/1", &[OFFICE]));
        // A group with no instances reads none of its own.
        fixture.cloud().groups.values_mut().for_each(|group| group.can_launch = false);
        fixture.sweep();
        fixture.aws.calls.take();
        assert_eq!(fixture.sweep_at("Mon 19:00").matches(SLEPT).count(), groups + 1);
        fixture.aws.calls.take().iter().filter(|call| call.starts_with("ec2:")).count()
    });
    assert_eq!(listings, [1, 1]);
}

struct TerminateNodes;

action_matrix! { terminate_nodes: TerminateNodes }

impl Scenario for TerminateNodes {
    type Cloud = Cloud;
    const JOB: Job = Job::Capacity;
    const WAITS_FOR_CONSISTENT_READS: bool = false;
    const OPERATION: &'static str = "ec2:TerminateInstances";
    const HISTORY_ACTION: Option<&'static str> = Some("terminate-karpenter-nodes");
    const INTERVAL: SignedDuration = SignedDuration::from_mins(15);

    fn setup() -> FakeAws<Cloud> {
        let mut fixture = karpenter_cluster();
        fixture.sweep_at("Mon 19:00");
        fixture.wait(5);
        fixture.aws
    }

    async fn invoke(aws: &FakeAws<Cloud>) {
        let (settings, sweep) = (Settings { karpenter_termination: true, ..settings() }, json!({"action": "sweep"}));
        aws.invoke(Job::Capacity, settings, sweep, async |ctx, input| capacity::handle(ctx, input).await).await;
    }

    fn effects(aws: &FakeAws<Cloud>) -> usize {
        aws.cloud.borrow().terminations
    }

    fn add_keep_tag(aws: &FakeAws<Cloud>) -> bool {
        aws.cloud.borrow_mut().nodes[0].tags = [POOL, OWNED, KEEP].into_iter().collect();
        true
    }
}

/// Sets a group's desired size through Auto Scaling. CloudTrail shows the call after three minutes.
fn set_desired(fixture: &mut Fixture, name: &str, desired: u32, agent: &str) {
    fixture.wait(1);
    let now = fixture.aws.clock.get();
    let call = json!({
        "eventName": "SetDesiredCapacity", "eventTime": now, "userAgent": agent,
        "requestParameters": {"autoScalingGroupName": name, "desiredCapacity": desired},
    });
    let visible_at = now + SignedDuration::from_mins(3);
    fixture.aws.trail.borrow_mut().push((visible_at, serde_json::from_value(call).expect("a CloudTrail record")));
    fixture.cloud().groups.get_mut(name).expect("the group").sizes = sizes(&format!("0/{desired}/4"));
}

#[test]
fn a_group_that_cluster_autoscaler_restarts_is_set_to_zero_once_more() {
    let mut fixture = Fixture::asleep();
    set_desired(&mut fixture, GROUP, 1, AUTOSCALER);
    assert_eq!(fixture.sweep_at("Mon 19:02"), CHECKING, "CloudTrail does not show the call yet");
    assert_eq!((fixture.sweep_at("Mon 19:05"), fixture.notices()), (format!("{CHECKING}, {SLEPT}"), 0));
    set_desired(&mut fixture, GROUP, 1, AUTOSCALER);
    assert_eq!(fixture.sweep_at("Mon 19:10"), "skipped woken-by-others");
    assert_eq!((fixture.sweep_at("Tue 09:00").as_str(), fixture.writes().as_str()), (WOKEN, "0/0/4 0/0/4 2/3/4"));
}

#[test]
fn a_restarted_group_stays_up_if_a_person_was_involved_or_the_cluster_is_not_asleep() {
    let cases: [fn(&mut Fixture); 6] = [
        |it| it.refuse_resize(GROUP, "0/3/4"),
        |it| set_desired(it, GROUP, 2, "aws-cli/2"),
        |it| it.resize("0/2/4"),
        |it| it.update("0/1/4"),
        |it| set_desired(it, "second", 1, "console.amazonaws.com"),
        |it| add_group(it, "system", "1/1/1", &[]),
    ];
    for (index, change) in cases.into_iter().enumerate() {
        let mut fixture = Fixture::nodegroup("2/3/4", &[OFFICE]);
        add_group(&fixture, "second", "1/1/4", &[OFFICE]);
        fixture.sweep();
        fixture.sweep_at("Mon 19:00");
        set_desired(&mut fixture, GROUP, 1, AUTOSCALER);
        change(&mut fixture);
        fixture.sweep_at("Mon 19:10");
        assert!(fixture.sweep_at("Mon 19:30").contains("skipped woken-by-others"), "case {index}");
        assert_eq!(fixture.writes(), "0/0/4", "case {index}");
    }
}

#[test]
fn a_node_with_a_kept_volume_or_a_misspelt_key_is_not_terminated() {
    let mut fixture = karpenter_cluster();
    launch(&fixture, "i-typo", &[POOL, OWNED, ("remediator:karpentr", "false")]);
    fixture.cloud().volume_tags.insert("i-2".into(), [KEEP].into_iter().collect());
    fixture.sweep_at("Mon 19:00");
    fixture.sweep_at("Mon 19:05");
    assert_eq!(running(&fixture), "i-2 i-typo");
}

#[test]
fn no_node_is_terminated_after_a_tool_removes_the_clusters_keep() {
    let mut fixture = karpenter_cluster();
    fixture.sweep_at("Mon 19:00");
    fixture.cloud().cluster_tags.insert(KEEP.0.into(), "".into());
    fixture.sweep_at("Mon 19:05");
    fixture.remove_cluster_keep(TERRAFORM);
    fixture.sweep_at("Mon 19:10");
    assert_eq!(running(&fixture), "i-1 i-2");
}

#[test]
fn a_node_that_replaces_a_terminated_one_stays_up_even_if_ec2s_clock_is_behind() {
    let mut fixture = karpenter_cluster();
    fixture.sweep_at("Mon 19:00");
    fixture.sweep_at("Mon 19:05");
    launch(&fixture, "i-3", &[POOL, OWNED]);
    fixture.cloud().nodes[0].launched_at -= SignedDuration::from_mins(6);
    assert_eq!((fixture.sweep_at("Mon 19:10").as_str(), running(&fixture).as_str()), (NOT_TERMINATED, "i-3"));
}
