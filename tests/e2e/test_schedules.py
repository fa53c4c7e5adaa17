"""The `capacity` binary sleeps and wakes groups, and `remediator schedule` shows when."""

import itertools
import json

import pytest

from e2e.helpers.capacity import CLOSING, OFFICE, OPENING, TAGS, put_to_sleep, sweep
from sandbox import AwsError, Sandbox


def test_a_node_group_sleeps_through_eks_and_an_asg_through_auto_scaling(sandbox: Sandbox) -> None:
    sandbox.make.cluster(tags=TAGS)
    group = sandbox.make.nodegroup(sizes=(2, 3, 4))
    exempt = sandbox.make.nodegroup("system", tags={"remediator:schedule": "off"})
    asg = sandbox.make.asg(sizes=(1, 2, 3), tags=TAGS)
    assert sweep(sandbox).verdicts == [("waiting", "schedule-found")] * 2
    assert len(sandbox.notices()) == 1

    night = sweep(sandbox, CLOSING)
    assert night.verdicts == [("done", "put-to-sleep")] * 2
    writes = ["autoscaling:UpdateAutoScalingGroup", "eks:UpdateNodegroupConfig"]
    assert sorted(night.calls.writes.names) == writes
    assert (group.sizes, sandbox.autoscaling.sizes(asg)) == ((0, 0, 4), (0, 0, 3))
    assert exempt.sizes == (1, 1, 3)
    assert sweep(sandbox, "13T19:05").calls.writes == []

    assert sweep(sandbox, OPENING).verdicts == [("done", "woken")] * 2
    assert (group.sizes, sandbox.autoscaling.sizes(asg)) == ((2, 3, 4), (1, 2, 3))


def test_an_apply_rejected_at_night_is_held_and_its_min_is_kept(sandbox: Sandbox) -> None:
    group = sandbox.make.nodegroup(sizes=(2, 3, 4), tags=TAGS)
    sweep(sandbox)
    sweep(sandbox, CLOSING)
    sandbox.clock.advance(hours=3)
    with pytest.raises(AwsError):
        group.update(1, 0, 4)
    (repair,) = sandbox.function("capacity").deliver()
    assert "min_size = 0" in repair.outcome()["fix"]
    assert (sweep(sandbox, "13T22:55").verdicts, group.sizes) == (
        [("waiting", "held-awake")],
        (1, 3, 4),
    )
    assert (sweep(sandbox, "13T23:05").verdicts, group.sizes) == (
        [("done", "put-to-sleep")],
        (0, 0, 4),
    )
    sweep(sandbox, OPENING)
    assert group.sizes == (1, 3, 4)


def test_a_pause_blocks_the_wake_until_resume(sandbox: Sandbox) -> None:
    group = sandbox.make.nodegroup(tags=TAGS)
    sweep(sandbox)
    sweep(sandbox, CLOSING)
    sandbox.cli("pause")
    assert sweep(sandbox, OPENING).verdicts == [("needs-person", "wake-blocked")]
    sandbox.cli("resume")
    sandbox.make.untag(group.arn, *TAGS)
    assert (sweep(sandbox, "14T20:00").verdicts, group.sizes) == ([("done", "woken")], (1, 1, 3))


def test_asgs_that_must_not_sleep_stay_up(sandbox: Sandbox) -> None:
    managed = sandbox.make.nodegroup().asg
    sandbox.make.tag(managed, TAGS)
    sandbox.make.asg("control", tags={**TAGS, "k8s.io/role/control-plane": "1"})
    sandbox.make.asg("protected", tags=TAGS, NewInstancesProtectedFromScaleIn=True)
    sandbox.make.asg("kept", tags=TAGS)
    (instance,) = sandbox.autoscaling.instances("kept")
    sandbox.make.tag(instance["InstanceId"], {"Remediator:Keep": ""})
    sweep(sandbox)
    night = sweep(sandbox, CLOSING)
    assert night.calls.writes == []
    reasons = [night.outcome(name)["reason"] for name in (managed, "control", "protected", "kept")]
    assert reasons == ["cannot-be-scheduled"] * 2 + ["instance-guarded"] * 2


def test_scheduled_actions_are_reported_with_their_tag(sandbox: Sandbox) -> None:
    paired, lone = sandbox.make.nodegroup("paired"), sandbox.make.asg("lone")
    both = sandbox.make.asg("both", tags=TAGS)
    for asg in (paired.asg, lone, both):
        sandbox.make.scheduled_action(asg, "stop", "0 19 * * 1-5", (0, 0, 0), TimeZone="Asia/Tokyo")
    sandbox.make.scheduled_action(
        paired.asg, "start", "0 9 * * 1-5", (1, 1, 3), TimeZone="Asia/Tokyo"
    )
    sandbox.home.page_size = 1
    sweep(sandbox)
    run = sweep(sandbox, "13T12:05")
    reasons = [run.outcome(name)["reason"] for name in (paired.arn, lone, both)]
    assert reasons == ["action-breaks-apply", "stop-without-start", "schedule-conflict"]
    assert f'"remediator:schedule" = "{OFFICE}"' in run.outcome(paired.arn)["fix"]


def test_a_group_with_fewer_nodes_than_zones_is_warned_about_its_clusters_volumes(
    sandbox: Sandbox,
) -> None:
    persistent = {"kubernetes.io/created-for/pv/name": "pvc-1"}
    groups = [sandbox.make.nodegroup(cluster=it, tags=TAGS) for it in ("tagged", "in-use", "none")]
    sandbox.make.volume(tags={**persistent, "kubernetes.io/cluster/tagged": "owned"}, zone="b")
    (node,) = sandbox.autoscaling.instances(groups[1].asg)
    attached = sandbox.make.volume(tags=persistent, zone=node["AvailabilityZone"][-1])
    sandbox.make.attach(attached, node["InstanceId"])
    sandbox.make.volume(tags={"kubernetes.io/cluster/none": "owned"})
    warned = [it for it in sweep(sandbox).outcomes if it["reason"] == "fewer-nodes-than-zones"]
    assert {it["resource"] for it in warned} == {group.arn for group in groups[:2]}


def test_a_kill_at_each_call_of_a_night_and_a_morning_loses_no_size(sandbox: Sandbox) -> None:
    for nth in itertools.count(1):
        sandbox.reset()
        group = sandbox.make.nodegroup(sizes=(2, 3, 4), tags=TAGS)
        sweep(sandbox)
        kills = 0
        for when, sizes in [(CLOSING, (0, 0, 4)), (OPENING, (2, 3, 4))]:
            kill = sandbox.faults.kill(nth=nth, when="after")
            sweep(sandbox, when)
            sandbox.faults.clear()
            sweep(sandbox, when.replace(":00", ":05"))
            assert group.sizes == sizes, f"killed at call {nth} of {when}"
            kills += kill.fired
        assert len(sandbox.calls.by("capacity").writes) == 2
        if not kills:
            break
    assert nth > 15


def test_the_command_draws_the_week_and_calls_nothing(sandbox: Sandbox) -> None:
    run = sandbox.cli("schedule", OFFICE, "--closed", "2027-01-14", "--edges", "2")
    assert (run.code, run.calls) == (0, [])
    lines = run.stdout.splitlines()
    assert f"Wed 13 Jan  {'·' * 18}{'█' * 20}{'·' * 10}" in lines
    assert f"Thu 14 Jan  {'·' * 48}  closed" in lines
    assert "  sleep  Wed 2027-01-13 19:00 Asia/Tokyo  in 7h" in lines
    assert "  wake   Fri 2027-01-15 09:00 Asia/Tokyo  in 1d 21h" in lines
    assert "118 of the 168 hours of a usual week: 70% saved" in run.stdout
    assert max(map(len, lines)) <= 80


def test_the_command_gives_its_edges_as_json(sandbox: Sandbox) -> None:
    args = ["daily 02:30-18:00 Europe/Berlin", "--from", "2027-03-27T20:00", "--format", "json"]
    shown = json.loads(sandbox.cli("schedule", *args).stdout)
    assert shown["edges"][0] == {"action": "wake", "at": "2027-03-28T03:00:00+02:00"}
    assert (shown["awake"], shown["hours_asleep_per_week"]) == (False, 59.5)


def test_the_command_marks_the_place_of_an_error(sandbox: Sandbox) -> None:
    run = sandbox.cli("schedule", "Mon–Fri 9:00-5:00 UTC")  # noqa: RUF001
    assert run.code == 2
    assert f"9:00-5:00 UTC\n  {' ' * 13}^^^^\n" in run.stderr
    assert "Fri 9:00-17:00 UTC" in run.stderr


def test_scan_has_a_table_of_scheduled_groups(sandbox: Sandbox) -> None:
    sandbox.make.cluster(tags=TAGS)
    sandbox.make.nodegroup(sizes=(2, 3, 4))
    sandbox.make.asg("<b>", tags={"remediator:schedule": "stop daily 22:00 UTC"})
    row = "prod/workers us-east-1 2 3 4 cluster sleep Wed 2027-01-13 19:00 Asia/Tokyo 118 h"
    assert row in " ".join(sandbox.cli("scan").stdout.split())
    assert "<td>&lt;b&gt;</td>" in sandbox.cli("scan", "--format", "html").stdout
    put_to_sleep(sandbox)
    groups = json.loads(sandbox.cli("scan", "--format", "json").stdout)["scheduled_groups"]
    assert [(it["tag_source"], it["hours_asleep_per_week"]) for it in groups] == [
        ("group", None),
        ("cluster", 118),
    ]
    assert groups[1]["next_change"]["at"] == "2027-01-14T00:00:00Z"
