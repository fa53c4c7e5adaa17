"""`history`, `explain` and `undo`, for volumes."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from e2e.helpers.undo import delete, settings
from sandbox import Json, Sandbox
from sandbox.calls import Caller
from sandbox.programs import ROOT

FIXTURES = ROOT / "crates/core/tests/fixtures"
CLEANUP = {"remediator:cleanup": "true"}
FROM_SNAPSHOT, FROM_RECYCLE_BIN = "ec2:CreateVolume", "ec2:RestoreVolumeFromRecycleBin"
KEY = "arn:aws:kms:us-east-1:123456789012:key/11111111-2222-4333-8444-555555555555"
MULTI_AZ = {
    "VolumeType": "io2a",
    "Iops": 9000,
    "TrimOnAttach": "disabled",
    "MultiAvailabilityZoneConfiguration": {
        "ConfigurationType": "multi-az-1",
        "StandbyAvailabilityZones": [{"AvailabilityZone": "us-east-1c"}],
    },
}


@pytest.mark.parametrize(
    "extra",
    [
        {"Iops": 4000, "Throughput": 250, "Encrypted": True, "KmsKeyId": KEY},
        {"VolumeType": "gp2"},
        {"VolumeType": "io2", "Iops": 9000, "MultiAttachEnabled": True},
        {"TrimOnAttach": "enabled"},
        MULTI_AZ,
    ],
    ids=["gp3", "gp2", "io2", "trim", "multi-az"],
)
def test_undo_restores_the_same_settings_and_tags_once(sandbox: Sandbox, extra: Json) -> None:
    old, change = delete(sandbox, recycle_bin=False, **extra)
    first, second = sandbox.cli("undo", change, "--yes"), sandbox.cli("undo", change, "--yes")
    (new,) = sandbox.ebs.volumes.values()
    assert (first.code, second.code, second.stdout) == (0, 0, first.stdout)
    assert second.calls.writes.names == []
    assert settings(new) == settings(old)
    assert {tag["Key"]: tag["Value"] for tag in new["Tags"]} == {"Name": "data", "team": "a b"}
    assert f"aws ec2 attach-volume --volume-id {new['VolumeId']} " in first.stdout
    assert f"terraform import aws_ebs_volume.NAME {new['VolumeId']}" in first.stdout

    changes = json.loads(sandbox.cli("history", old["VolumeId"], "--format", "json").stdout)
    states = {change["action"]: change["state"] for change in changes["changes"]}
    assert states == {"delete-volume": "undone", "restore-volume": "done"}


def test_undo_waits_until_the_volume_is_available(sandbox: Sandbox) -> None:
    _, change = delete(sandbox, recycle_bin=False)
    sandbox.ebs.hold_creation = True
    sandbox.faults.run("ec2:DescribeVolumes", lambda _: sandbox.ebs.finish_creation(), nth=3)
    run = sandbox.cli("undo", change, "--yes")
    assert "The new volume is being made." in run.stderr
    assert [volume["State"] for volume in sandbox.ebs.volumes.values()] == ["available"]


def test_without_yes_and_without_a_terminal_undo_only_plans(sandbox: Sandbox) -> None:
    _, change = delete(sandbox)
    run = sandbox.cli("undo", change, stdin="y\n")
    assert (run.code, sandbox.ebs.volumes) == (1, {})
    assert "--yes" in run.stdout


def test_an_undo_killed_after_its_call_makes_no_second_volume(sandbox: Sandbox) -> None:
    _, change = delete(sandbox, recycle_bin=False)
    sandbox.faults.kill("ec2:CreateVolume", when="after", times=1)
    assert sandbox.cli("undo", change, "--yes").code == -9
    assert sandbox.cli("undo", change, "--yes").code == 0
    assert len(sandbox.ebs.volumes) == 1


def test_undo_works_while_the_functions_are_paused(sandbox: Sandbox) -> None:
    _, change = delete(sandbox)
    assert sandbox.cli("pause").code == 0
    assert (sandbox.cli("undo", change, "--yes").code, len(sandbox.ebs.volumes)) == (0, 1)


@pytest.mark.parametrize(
    "extra", [{"Iops": 4000, "Throughput": 250, "Encrypted": True, "KmsKeyId": KEY}, MULTI_AZ]
)
def test_the_snapshots_tags_are_enough_when_the_table_is_lost(
    sandbox: Sandbox, extra: Json
) -> None:
    old, _ = delete(sandbox, recycle_bin=False, **extra)
    sandbox.client("dynamodb").delete_table(TableName=sandbox.table)
    for _ in range(2):
        assert sandbox.cli("undo", *sandbox.snapshots.all, "--yes").code == 0
    [new], [snapshot] = sandbox.ebs.volumes.values(), sandbox.snapshots.all.values()
    assert settings(new) == settings(old)
    assert {tag["Key"]: tag["Value"] for tag in new["Tags"]} == {"Name": "data", "team": "a b"}
    assert {"Key": "team", "Value": "a b"} in snapshot["Tags"]


@pytest.mark.parametrize("order", [1, -1], ids=["change-first", "snapshot-first"])
def test_undo_by_change_and_by_snapshot_make_one_volume(sandbox: Sandbox, order: int) -> None:
    _, change = delete(sandbox, recycle_bin=False)
    runs = [
        sandbox.cli("undo", name, "--yes") for name in [change, *sandbox.snapshots.all][::order]
    ]
    (new,) = sandbox.ebs.volumes
    assert [(run.code, new in run.stdout) for run in runs] == [(0, True)] * 2


def test_a_volume_restored_by_its_snapshot_stays_when_a_tool_tags_it_again(
    sandbox: Sandbox,
) -> None:
    delete(sandbox, recycle_bin=False)
    assert sandbox.cli("undo", *sandbox.snapshots.all, "--yes").code == 0
    (new,) = sandbox.ebs.volumes
    sandbox.clock.advance(hours=1)
    tags = [{"Key": "remediator:cleanup", "Value": "true"}]
    terraform = Caller("Terraform/1.9.0", "pipeline", "apply")
    sandbox.call("ec2:CreateTags", terraform, Resources=[new], Tags=tags)
    for _ in range(3):
        sandbox.clock.advance(days=8)
        sandbox.function("volumes").sweep()
    assert sandbox.snapshots.of(new) == []


@pytest.mark.parametrize("minutes", [6, -6], ids=["ahead", "behind"])
@pytest.mark.parametrize("has_table", [True, False], ids=["table", "no-table"])
@pytest.mark.parametrize("write", [FROM_SNAPSHOT, FROM_RECYCLE_BIN])
def test_undo_on_a_host_with_a_wrong_clock_restores_one_volume(
    sandbox: Sandbox, tmp_path: Path, write: str, has_table: bool, minutes: int
) -> None:
    old, change = delete(sandbox, recycle_bin=write == FROM_RECYCLE_BIN)
    (snapshot,) = sandbox.snapshots.all
    if not has_table:
        sandbox.client("dynamodb").delete_table(TableName=sandbox.table)
    offset = sandbox.clock.now() - datetime.now(UTC) + timedelta(minutes=minutes)
    (tmp_path / "clock").write_text(f"{offset.total_seconds():+f}\n")
    env = {"FAKETIME_TIMESTAMP_FILE": str(tmp_path / "clock")}
    for _ in range(2):
        run = sandbox.cli("undo", change if has_table else snapshot, "--yes", env=env)
        assert run.code == 0, run.stdout + run.stderr
    assert sandbox.calls.by("cli").named(FROM_SNAPSHOT, FROM_RECYCLE_BIN).names == [write]
    assert [settings(new) for new in sandbox.ebs.volumes.values()] == [settings(old)]


@pytest.mark.parametrize("write", [FROM_SNAPSHOT, FROM_RECYCLE_BIN])
def test_a_denied_undo_ends_its_history_entry(sandbox: Sandbox, write: str) -> None:
    _, change = delete(sandbox, recycle_bin=write == FROM_RECYCLE_BIN)
    sandbox.faults.deny(write)
    assert sandbox.cli("undo", change, "--yes", "--format", "json").reasons == ["access-denied"]
    states = {entry["action"]: entry["state"] for entry in sandbox.stored("change")}
    assert states == {"delete-volume": "done", "restore-volume": "failed"}


def test_undo_says_when_the_snapshot_has_expired(sandbox: Sandbox) -> None:
    _, change = delete(sandbox)
    sandbox.clock.advance(days=31)
    sandbox.function("volumes").sweep()
    run = sandbox.cli("undo", change, "--yes", "--format", "json")
    assert (run.code, run.outcome()["reason"]) == (1, "cannot-restore")


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["undo", "yesterday"], "is not a change id"),
        (["undo", "volumes-20270101-000000-0"], "no change volumes-20270101-000000-0 is recorded"),
        (["undo", "snap-0123"], "does not exist"),
        (["explain", "nothing"], "is no volume, instance"),
        (["explain", "arn:aws:ec2:eu-west-1:123456789012:volume/vol-1"], "in eu-west-1"),
        (["history", "--table", "misspelt"], "table misspelt"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause(
    sandbox: Sandbox, args: list[str], cause: str
) -> None:
    run = sandbox.cli(*args)
    assert (run.code, run.stdout, len(run.stderr.splitlines())) == (2, "", 1)
    assert cause in run.stderr


def test_explain_follows_a_volume_through_its_life_and_changes_nothing(sandbox: Sandbox) -> None:
    volume, function = sandbox.make.volume(), sandbox.function("volumes", grace="2d")

    def explain(name: str = volume) -> list[tuple[str, str]]:
        run = sandbox.cli("explain", name, "--format", "json")
        assert not run.calls.writes
        assert not run.calls.named("dynamodb:PutItem")
        return [(each["reason"], each["message"]) for each in run.outcomes if volume in str(each)]

    assert explain()[0][0] == "not-opted-in"
    instance = sandbox.make.instance(tags=CLEANUP, volumes={"/dev/sdf": volume})
    function.sweep()
    assert explain() == explain(instance)
    when = f"If {instance} is terminated with the volume attached"
    assert f"{when}, it is deleted after a grace period of 2d" in explain()[0][1]
    sandbox.make.terminate(instance)
    function.sweep()
    assert "not before 2027-01-15 03:00 UTC" in explain()[0][1]
    sandbox.clock.advance(days=3)
    assert explain()[0][0] == "snapshot-started"
    function.sweep()
    assert explain()[0][0] == "snapshot-pending"
    (snapshot,) = sandbox.snapshots.complete()
    function.sweep()
    assert [reason for reason, _ in explain()] == ["snapshot-retained", "gone"]
    assert "until 2027-02-15 03:00 UTC" in explain(snapshot)[0][1]


def test_an_item_as_the_first_release_stored_it_is_still_read(sandbox: Sandbox) -> None:
    data = (FIXTURES / "v1" / "volumes" / "change.delete-volume.json").read_text()
    item = {
        "pk": {"S": "volumes#123456789012#us-east-1#change"},
        "sk": {"S": json.loads(data)["id"]},
        "version": {"N": "1"},
        "revision": {"S": "1"},
        "data": {"S": data},
    }
    sandbox.client("dynamodb").put_item(TableName=sandbox.table, Item=item)
    history = json.loads(sandbox.cli("history", "--format", "json").stdout)
    assert [change["before"] for change in history["changes"]] == [json.loads(data)["before"]]
