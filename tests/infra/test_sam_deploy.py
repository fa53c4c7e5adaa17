"""The manual's SAM commands on a release with the debug binaries, against an emulator."""

import json
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import boto3
import pytest

import archive
import package
from infra.emulator import emulator
from infra.release import MANUAL, code_blocks, succeed
from sandbox.programs import binary

[DEPLOY] = code_blocks(MANUAL, "Deploy with SAM")
[REMOVE, _] = code_blocks(MANUAL, "Removing")


@pytest.fixture
def aws(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Any]:
    with emulator(tmp_path_factory.mktemp("emulator")):
        yield boto3.Session()


def sweep(aws: Any, job: str) -> list[tuple[str, str]]:
    reply = aws.client("lambda").invoke(
        FunctionName=f"remediator-{job}", Payload=json.dumps({"action": "sweep"})
    )
    payload = json.load(reply["Payload"])
    assert "outcomes" in payload, payload
    return [(outcome["status"], outcome["reason"]) for outcome in payload["outcomes"]]


def test_sam_deploys_updates_and_removes_functions_that_work_under_their_roles(
    aws: Any, tmp_path: Path
) -> None:
    names = (*package.FUNCTIONS, "remediator")
    package.write_dist({name: binary(name) for name in names}, tmp_path / "built")
    archive.copy_release(tmp_path / "built", "x86_64", tmp_path / "remediator")
    ec2 = aws.client("ec2")
    tags = [{"Key": "remediator:cleanup", "Value": "true"}]
    volume = ec2.create_volume(
        AvailabilityZone="us-east-1a",
        Size=1,
        TagSpecifications=[{"ResourceType": "volume", "Tags": tags}],
    )["VolumeId"]

    succeed(tmp_path, f"{DEPLOY.rstrip()} CreateAlarms=false", stdin="y\n")
    assert sweep(aws, "capacity") == sweep(aws, "launches") == []
    assert sweep(aws, "volumes") == [("planned", "grace-running")]

    # The emulator has no Recycle Bin.
    update = "VolumesMode=enforce Grace=1s RecycleBinDays=0"
    succeed(tmp_path, f"{DEPLOY.rstrip()} {update}", stdin="y\n")
    assert sweep(aws, "volumes") == [("waiting", "grace-running")]
    time.sleep(2)
    assert sweep(aws, "volumes") == [("done", "snapshot-started")]
    snapshots = ec2.describe_snapshots(OwnerIds=["self"])["Snapshots"]
    assert volume in [snapshot["VolumeId"] for snapshot in snapshots]

    # The sweeps above prove something only if the emulator enforces the role.
    function = aws.client("lambda").get_function_configuration(FunctionName="remediator-volumes")
    role = function["Role"].rpartition("/")[2]
    aws.client("iam").delete_role_policy(RoleName=role, PolicyName="observe")
    assert ("failed", "access-denied") in sweep(aws, "volumes")

    succeed(tmp_path, REMOVE, stdin="y\ny\n")
    assert aws.client("lambda").list_functions()["Functions"] == []
    assert aws.client("dynamodb").list_tables()["TableNames"] == ["remediator"]
