"""Volumes that the real `volumes` binary must not delete, or must not claim to have deleted."""

import json
import re
import subprocess

import pytest

from e2e.helpers.orphans import CLEANUP, due, snapshotted
from sandbox import Sandbox
from sandbox.service import tags_of


def test_a_data_volume_outlasts_its_groups_holiday(sandbox: Sandbox) -> None:
    schedule = {
        "remediator:schedule": "Mon-Fri 09:00-19:00 Asia/Tokyo",
        "remediator:closed": "2027-01-14..2027-01-24",
    }
    group, volume = sandbox.make.asg(tags=schedule | CLEANUP), sandbox.make.volume()
    capacity, volumes = sandbox.function("capacity"), sandbox.function("volumes")

    def attach_to_member() -> None:
        (member,) = sandbox.autoscaling.groups[group]["Instances"]
        sandbox.make.attach(volume, member["InstanceId"])

    attach_to_member()
    capacity.sweep()
    volumes.sweep()
    sandbox.clock.set("2027-01-13T19:00:01+09:00")
    assert capacity.sweep().verdicts == [("done", "put-to-sleep")]
    for _ in range(11):
        sandbox.clock.advance(days=1)
        assert volumes.sweep().outcome(volume)["reason"] == "group-asleep"
    assert sandbox.cli("explain", volume, "--format", "json").outcome()["reason"] == "group-asleep"

    sandbox.clock.set("2027-01-25T09:00:01+09:00")
    assert capacity.sweep().verdicts == [("done", "woken")]
    attach_to_member()
    assert volumes.sweep().verdicts == []
    assert sandbox.snapshots.of(volume) == []


def test_a_data_volume_outlasts_a_stop_by_another_tool(sandbox: Sandbox) -> None:
    group, volume = sandbox.make.asg(tags=CLEANUP), sandbox.make.volume()
    (member,) = sandbox.autoscaling.groups[group]["Instances"]
    sandbox.make.attach(volume, member["InstanceId"])
    volumes = sandbox.function("volumes")
    volumes.sweep()
    sandbox.call(
        "autoscaling:UpdateAutoScalingGroup",
        AutoScalingGroupName=group,
        MinSize=0,
        DesiredCapacity=0,
    )
    for _ in range(3):
        sandbox.clock.advance(days=8)
        assert volumes.sweep().outcome(volume)["reason"] == "group-asleep"
    assert sandbox.snapshots.of(volume) == []


@pytest.mark.parametrize("key", ["remediator:kep", "remediator-keep"])
def test_a_misspelling_of_keep_blocks_the_deletion_and_is_named(sandbox: Sandbox, key: str) -> None:
    function, volume = snapshotted(sandbox)
    sandbox.notices()
    sandbox.make.tag(volume, {key: "true"})
    run = function.sweep()
    assert ("needs-person", "misspelt-tag") in run.verdicts
    assert run.calls.writes.names == ["ec2:DeleteTags"]
    assert tags_of(sandbox.ebs.volumes[volume]) == {**CLEANUP, key: "true"}
    assert key in sandbox.notices()[0].email
    assert key in sandbox.cli("explain", volume).stdout


def test_the_printed_command_keeps_the_volume_when_pasted(sandbox: Sandbox) -> None:
    function, _ = due(sandbox)
    command = function.sweep().outcome()["fix"].splitlines()[0].split(": ", 1)[1]
    subprocess.run(["bash", "-e", "-c", command], check=True)
    sandbox.snapshots.complete()
    assert function.sweep().verdicts == [("skipped", "cleanup-cancelled"), ("skipped", "kept")]


@pytest.mark.parametrize("tags", [{}, CLEANUP], ids=["untagged", "tagged"])
def test_a_volume_in_the_state_error_is_in_scan(sandbox: Sandbox, tags: dict[str, str]) -> None:
    volume = sandbox.make.volume(tags=tags)
    sandbox.ebs.volumes[volume]["State"] = "error"
    scan = sandbox.cli("scan", "--format", "json")
    assert scan.outcome(volume)["reason"] == "volume-in-error"
    assert [each["id"] for each in json.loads(scan.stdout)["unattached_volumes"]] == [volume]
    explained = sandbox.cli("explain", volume, "--format", "json").outcome()
    assert "state `error`" in explained["message"]


def test_a_volume_that_vanishes_before_its_snapshot_is_gone(sandbox: Sandbox) -> None:
    function, (volume,) = due(sandbox)
    ec2 = sandbox.client("ec2")
    sandbox.faults.run("ec2:CreateSnapshot", lambda _: ec2.delete_volume(VolumeId=volume))
    assert function.sweep().verdicts == [("skipped", "gone")]
    assert sandbox.stored("volume") == sandbox.stored("snapshot") == []


@pytest.mark.parametrize("our_call", ["not found", "unknown result"])
def test_a_volume_that_somebody_else_deletes_is_not_our_deletion(
    sandbox: Sandbox, our_call: str
) -> None:
    function, volume = snapshotted(sandbox)
    ec2 = sandbox.client("ec2")
    if our_call == "not found":
        sandbox.faults.run("ec2:DeleteVolume", lambda _: ec2.delete_volume(VolumeId=volume), nth=1)
        verdicts = function.sweep().verdicts
    else:
        sandbox.faults.fail("ec2:DeleteVolume", nth=1)
        function.sweep()
        ec2.delete_volume(VolumeId=volume)
        verdicts = []
    sandbox.clock.advance(hours=1)
    assert verdicts + function.sweep().verdicts == [("skipped", "gone")]
    assert sandbox.cli("history", "--format", "json").outcome()["reason"] == "change-not-made"


def advice(sandbox: Sandbox, volume: str) -> tuple[str, list[str]]:
    """The fix that `scan` prints for the volume, and the AWS CLI commands in it."""
    fix = sandbox.cli("scan", "--format", "json").outcome(volume)["fix"]
    return fix, re.findall(r"aws ec2 .*", fix)


def test_a_disk_that_outlives_its_instance_is_a_note_whose_advice_hides_it(
    sandbox: Sandbox,
) -> None:
    volume = sandbox.make.volume()
    sandbox.make.instance(volumes={"/dev/sdf": volume})
    run = sandbox.cli("scan", "--format", "json")
    assert (run.code, run.verdicts) == (0, [("skipped", "will-be-orphaned")])
    ((key, value),) = re.findall(r"(remediator:\w+)=(\w+)", run.outcome()["fix"])
    sandbox.make.tag(volume, {key: value})
    assert (value, sandbox.cli("scan", "--format", "json").outcomes) == ("false", [])


def test_the_advice_for_a_volume_in_the_state_error_lists_its_snapshots(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume()
    snapshot = sandbox.client("ec2").create_snapshot(VolumeId=volume)["SnapshotId"]
    sandbox.ebs.volumes[volume]["State"] = "error"
    _, (command,) = advice(sandbox, volume)
    assert snapshot in subprocess.check_output(["bash", "-e", "-c", command], text=True)
