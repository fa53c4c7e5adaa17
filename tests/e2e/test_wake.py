"""`remediator wake` and `remediator sleep`, and an incident at night with real Terraform."""

import json
from pathlib import Path

import pytest

from demo.scenes.incident import NODE_GROUP
from e2e.helpers.capacity import CLOSING, OPENING, TAGS, put_to_sleep, sweep
from sandbox import NodeGroup, Sandbox

HELD = ("waiting", "held-awake")


def cluster(sandbox: Sandbox) -> tuple[NodeGroup, NodeGroup, NodeGroup]:
    """Two node groups with the cluster's schedule, and one without."""
    sandbox.make.cluster(tags=TAGS)
    return (
        sandbox.make.nodegroup("api", (2, 3, 4)),
        sandbox.make.nodegroup("batch", (0, 1, 2)),
        sandbox.make.nodegroup("system", tags={"remediator:schedule": "false"}),
    )


def test_a_hold_survives_a_terraform_apply_that_removes_awake_until(sandbox: Sandbox) -> None:
    sandbox.make.cluster()
    terraform, subnets = sandbox.terraform(NODE_GROUP), sandbox.make.subnets()
    terraform.apply(subnets=subnets)
    group = sandbox.make.existing_nodegroup("prod", "workers")
    put_to_sleep(sandbox)

    sandbox.make.tag(group.arn, {"remediator:awake-until": "2027-01-14T02:00"})
    assert (sweep(sandbox, "13T22:00").verdicts, group.sizes) == ([("done", "woken")], (2, 2, 4))
    terraform.apply(subnets=subnets)
    removed = sweep(sandbox, "13T22:10")
    assert removed.verdicts == [("needs-person", "awake-until-removed"), HELD]
    assert "awake-until was removed" in str(sandbox.notices())

    assert sandbox.cli("wake", "prod", "--for", "4h").code == 0
    assert sandbox.cli("wake", "prod", "--for", "1h").code == 0
    terraform.apply(subnets=subnets, max_size=6)
    assert (sweep(sandbox, "14T02:05").verdicts, group.sizes) == ([HELD], (2, 2, 6))
    assert sweep(sandbox, "14T02:15").verdicts == [("done", "put-to-sleep")]
    assert (sweep(sandbox, OPENING).verdicts, group.sizes) == ([("done", "woken")], (2, 2, 6))


def test_wake_restores_a_whole_cluster_and_waits_for_its_nodes(sandbox: Sandbox) -> None:
    api, batch, _ = cluster(sandbox)
    tags = {**TAGS, "kubernetes.io/cluster/prod": "owned"}
    self_managed = sandbox.make.asg("gpu", (1, 1, 1), tags=tags)
    put_to_sleep(sandbox)
    sandbox.launcher.block("t3.medium")

    def restore_capacity(_: object) -> None:
        sandbox.launcher.unblock()
        for group in (api, batch):
            sandbox.launcher.retry(group.asg)

    sandbox.faults.run("DescribeNodegroup", restore_capacity, nth=16)
    run = sandbox.cli("wake", "prod", "--until", "2027-01-13T23:00", "--wait", "--format", "json")
    assert run.code == 0
    assert [each["reason"] for each in run.outcomes] == ["woken", "woken", "not-opted-in", "woken"]
    assert "prod/api: After the wake, 0 of 3 nodes are in service." in run.stderr
    counts = [len(sandbox.autoscaling.instances(it)) for it in (api.asg, batch.asg, self_managed)]
    assert counts == [3, 1, 1]
    assert sandbox.cli("history").stdout.count("held awake until Wed 2027-01-13 23:00") == 3
    assert sweep(sandbox, "13T22:55").verdicts == [HELD] * 3
    assert sweep(sandbox, "13T23:00").verdicts == [("done", "put-to-sleep")] * 3


def test_wake_exits_1_if_the_nodes_do_not_come(sandbox: Sandbox) -> None:
    sandbox.make.asg(tags=TAGS)
    put_to_sleep(sandbox)
    sandbox.launcher.block("m5.large")
    run = sandbox.cli("wake", "web", "--wait", "--timeout", "1s", "--format", "json")
    assert (run.code, [it["reason"] for it in run.outcomes]) == (1, ["woken", "nodes-not-ready"])


def test_a_wake_is_complete_when_the_cluster_says_that_its_nodes_are_ready(
    sandbox: Sandbox,
) -> None:
    kubernetes = sandbox.kubernetes.cluster()
    group = sandbox.make.nodegroup(tags=TAGS)
    put_to_sleep(sandbox)
    args = ["wake", "prod", "--wait", "--timeout", "1s", "--format", "json"]
    run = sandbox.cli(*args)
    assert (run.code, run.reasons) == (1, ["woken", "nodes-not-ready"])
    (instance,) = sandbox.autoscaling.instances(group.asg)
    kubernetes.node(instance["InstanceId"], ready=False)
    assert ("needs-person", "nodes-not-ready") in sweep(sandbox, "13T19:25").verdicts
    kubernetes.node(instance["InstanceId"])
    assert "Its nodes are Ready." in sandbox.cli(*args).outcome()["message"]
    assert sweep(sandbox, "13T19:30").verdicts == [HELD]
    kubernetes.access.clear()
    run = sandbox.cli(*args)
    assert (run.code, "Only the instances were seen" in run.stdout) == (0, True)


def test_wake_exits_1_for_a_group_that_it_leaves_at_zero(sandbox: Sandbox) -> None:
    sandbox.make.nodegroup(sizes=(0, 0, 0), tags=TAGS)
    for name in ("db", "system"):
        sandbox.make.nodegroup(name)
    run = sandbox.cli("wake", "prod", "--wait")
    assert run.code == 1
    assert "remediator scale prod/workers --min 0 --desired 1 --max 1" in run.stdout
    assert run.stdout.count("not-opted-in") == 1
    assert "prod/db and prod/system" in run.stdout


def test_sleep_lists_what_it_will_stop_and_needs_yes(sandbox: Sandbox) -> None:
    api, batch, system = cluster(sandbox)
    sweep(sandbox)
    asked = sandbox.cli("sleep", "prod")
    assert (asked.code, asked.calls.writes, asked.stdout.count("Would set")) == (1, [], 2)
    assert "--yes" in asked.stdout
    assert sandbox.cli("sleep", "prod", "--yes").code == 0
    assert (api.sizes, batch.sizes, system.sizes) == ((0, 0, 4), (0, 0, 2), (1, 1, 3))
    changes = json.loads(sandbox.cli("history", "--format", "json").stdout)["changes"]
    assert [it["cause"].split(",")[0] for it in changes] == ["remediator sleep"] * 2
    assert sweep(sandbox, "13T12:05").calls.writes == []
    sweep(sandbox, OPENING)
    assert (api.sizes, batch.sizes) == ((2, 3, 4), (0, 1, 2))


def test_a_stop_only_schedule_is_started_by_wake(sandbox: Sandbox) -> None:
    schedule = "stop daily 19:00 Asia/Tokyo"
    group = sandbox.make.nodegroup(tags={"remediator:schedule": schedule})
    assert "sleep  Wed 2027-01-13 19:00" in sandbox.cli("schedule", schedule).stdout
    put_to_sleep(sandbox)
    assert (sweep(sandbox, "14T12:00").verdicts, group.sizes) == ([], (0, 0, 3))
    assert (sandbox.cli("wake", group.arn).code, group.sizes) == (0, (1, 1, 3))
    assert sweep(sandbox, "14T19:00").verdicts == [("done", "put-to-sleep")]


def test_resume_lists_what_is_waiting(sandbox: Sandbox) -> None:
    sandbox.make.nodegroup(tags=TAGS)
    sweep(sandbox)
    sandbox.cli("pause", "--job", "capacity")
    sweep(sandbox, CLOSING)
    assert "A sleep has been due since 2027-01-13 10:00 UTC" in sandbox.cli("resume").stdout


@pytest.mark.parametrize(
    ("args", "code", "text"),
    [
        (["wake", "other"], 2, "is not a cluster"),
        (["wake", "prod/other"], 2, "is not a cluster"),
        (["wake", "both"], 2, "is a cluster and an Auto Scaling group"),
        (["wake", "prod", "--for", "4"], 2, "expected a duration"),
        (["wake", "prod", "--until", "23:00"], 2, "expected a date and a time"),
        (["wake", "prod", "--until", "2027-01-01T00:00"], 1, "is not after"),
        (["wake", "prod", "--for", "1h", "--until", "2027-02-01T00:00"], 2, "cannot be used"),
        (["sleep", "both/workers", "--yes"], 1, "has no remediator:schedule"),
    ],
)
def test_bad_input_is_named(sandbox: Sandbox, args: list[str], code: int, text: str) -> None:
    sandbox.make.nodegroup(tags=TAGS)
    sandbox.make.nodegroup(cluster="both")
    sandbox.make.asg("both")
    run = sandbox.cli(*args)
    assert (run.code, run.calls.writes) == (code, [])
    assert text in run.stdout + run.stderr


@pytest.mark.parametrize("minutes", [-6, 6])
def test_a_hold_is_measured_by_the_clock_of_aws(
    sandbox: Sandbox, tmp_path: Path, minutes: int
) -> None:
    name = sandbox.make.asg(tags=TAGS)
    put_to_sleep(sandbox)
    variable = "FAKETIME_TIMESTAMP_FILE"
    offset = float(Path(sandbox.clock.environment()[variable]).read_text())
    (wrong := tmp_path / "clock").write_text(f"{offset + minutes * 60:+.6f}\n")
    assert sandbox.cli("wake", name, "--for", "1h", env={variable: str(wrong)}).code == 0
    assert sweep(sandbox, "13T19:59").verdicts == [HELD]
    assert sweep(sandbox, "13T20:01").verdicts == [("done", "put-to-sleep")]
