"""`undo` with a Recycle Bin rule, and the steps that it prints when the volume has a new id."""

import json
import textwrap

import pytest
import yaml

from e2e.helpers.undo import delete, settings
from sandbox import Sandbox
from sandbox.service import tags_of


@pytest.mark.parametrize("by_snapshot", [False, True])
def test_the_volume_comes_back_with_its_id_and_is_not_deleted_again(
    sandbox: Sandbox, by_snapshot: bool
) -> None:
    old, change = delete(sandbox)
    names = [*sandbox.snapshots.all, change] if by_snapshot else [change, *sandbox.snapshots.all]
    preview = sandbox.cli("undo", names[0], "--format", "json")
    assert (preview.outcome()["status"], preview.calls.writes) == ("planned", [])
    assert "Recycle Bin" in preview.outcome()["message"]

    first, second = (sandbox.cli("undo", name, "--yes", "--format", "json") for name in names)
    assert (first.code, first.reasons) == (0, ["volume-restored"])
    assert first.calls.writes.names == ["ec2:RestoreVolumeFromRecycleBin", "ec2:DeleteTags"]
    assert (second.code, second.calls.writes) == (0, [])
    [(volume_id, restored)] = sandbox.ebs.volumes.items()
    assert (volume_id, settings(restored)) == (old["VolumeId"], settings(old))
    assert tags_of(restored) == {"Name": "data", "team": "a b"}

    writes = []
    for _ in range(3):
        sandbox.clock.advance(days=8)
        writes += sandbox.function("volumes").sweep().calls.writes
    assert writes == []


@pytest.mark.parametrize(
    "cause", ["expired", "expired-but-listed", "no-rule", "empty-list", "denied"]
)
def test_the_snapshot_is_used_when_recycle_bin_cannot_restore_the_volume(
    sandbox: Sandbox, cause: str
) -> None:
    sandbox.recycle_bin.rejects_unknown_ids = cause != "empty-list"
    old, change = delete(sandbox, recycle_bin=cause not in ("no-rule", "empty-list"))
    if cause in ("expired", "expired-but-listed"):
        sandbox.clock.advance(days=10 if cause == "expired" else 7, minutes=1)
        listed = sandbox.call("ec2:ListVolumesInRecycleBin")["Volumes"]
        assert len(listed) == (cause == "expired-but-listed")
    if cause == "denied":
        sandbox.faults.deny("ListVolumesInRecycleBin")
    preview = sandbox.cli("undo", change, "--format", "json").outcome()
    assert ("read (ec2:ListVolumesInRecycleBin" in preview["message"]) == (cause == "denied")
    assert "Would create a new volume" in preview["message"]
    run = sandbox.cli("undo", change, "--yes", "--format", "json")
    (new,) = sandbox.ebs.volumes
    assert (run.code, run.calls.writes.names) == (0, ["ec2:CreateVolume"])
    assert new != old["VolumeId"]
    assert f'volumeHandle: "{new}"' in run.outcome()["fix"]


def test_a_volume_with_no_snapshot_is_not_offered_when_its_time_has_ended(sandbox: Sandbox) -> None:
    volume = sandbox.make.volume(tags={"remediator:cleanup": "with-instance"})
    instance = sandbox.make.instance(volumes={"/dev/sdf": volume})
    change = sandbox.function("volumes").sweep().outcome(volume)["change_id"]
    sandbox.make.terminate(instance)
    assert sandbox.cli("undo", volume, "--format", "json").verdicts == [
        ("planned", "volume-restored")
    ]
    sandbox.clock.advance(days=7, minutes=1)
    assert len(sandbox.call("ec2:ListVolumesInRecycleBin")["Volumes"]) == 1
    by_volume, by_change = (sandbox.cli("undo", name, "--yes") for name in (volume, change))
    assert (by_volume.code, "Recycle Bin does not show it" in by_volume.stderr) == (2, True)
    assert (by_volume.calls.writes, by_change.calls.writes) == ([], [])
    assert "volume-restored" not in by_change.stdout


@pytest.mark.parametrize("call", ["ec2:RestoreVolumeFromRecycleBin", "ec2:DeleteTags"])
def test_an_undo_that_is_killed_is_completed_by_the_next(sandbox: Sandbox, call: str) -> None:
    old, change = delete(sandbox)
    sandbox.faults.kill(call, when="after", times=1)
    assert [sandbox.cli("undo", change, "--yes").code for _ in range(2)] == [-9, 0]
    assert list(sandbox.ebs.volumes) == [old["VolumeId"]]
    assert sorted(tags_of(sandbox.ebs.volumes[old["VolumeId"]])) == ["Name", "team"]
    states = {entry["action"]: entry["state"] for entry in sandbox.stored("change")}
    assert states == {"delete-volume": "undone", "restore-volume": "done"}


def test_a_kubernetes_volume_gets_a_persistent_volume_for_its_claim(sandbox: Sandbox) -> None:
    _, change = delete(sandbox, recycle_bin=False)
    claim = 'data: "x" #{y}'
    [item] = [each for each in sandbox.records() if each["sk"]["S"] == f"#{change}"]
    entry = json.loads(item["data"]["S"])
    entry["before"]["tags"] |= {
        "kubernetes.io/created-for/pvc/namespace": "shop",
        "kubernetes.io/created-for/pvc/name": claim,
    }
    sandbox.client("dynamodb").update_item(
        TableName=sandbox.table,
        Key={key: item[key] for key in ("pk", "sk")},
        AttributeUpdates={"data": {"Value": {"S": json.dumps(entry)}}},
    )
    fix = sandbox.cli("undo", change, "--yes", "--format", "json").outcome()["fix"]
    manifest = fix[fix.index("  apiVersion") : fix.index("Then create the claim")]
    spec = yaml.safe_load(textwrap.dedent(manifest))["spec"]
    assert [spec["csi"]["volumeHandle"]] == list(sandbox.ebs.volumes)
    assert spec["claimRef"] == {"namespace": "shop", "name": claim}
    assert (spec["capacity"], spec["persistentVolumeReclaimPolicy"]) == (
        {"storage": "500Gi"},
        "Retain",
    )
    assert "us-east-1b" in json.dumps(spec["nodeAffinity"])
