"""`undo` takes the names that `history` takes, and a node group can be named by a prefix."""

import json

from e2e.helpers.capacity import TAGS, put_to_sleep
from e2e.helpers.launches import launch_settings, master, on_failure
from e2e.helpers.undo import delete
from sandbox import Sandbox


def causes(sandbox: Sandbox, name: str) -> dict[str, str]:
    changes = json.loads(sandbox.cli("history", name, "--format", "json").stdout)["changes"]
    return {change["action"]: change["cause"] for change in changes}


def caller(sandbox: Sandbox) -> str:
    assert sandbox.cli("pause").code == 0
    return str(sandbox.stored("pause")[0]["by"])


def test_undo_takes_a_volumes_name_and_a_groups_name_and_records_the_caller(
    sandbox: Sandbox,
) -> None:
    old, _ = delete(sandbox)
    asg = master(sandbox, "launches-web")
    before = launch_settings(asg)
    on_failure(sandbox)
    for name in ("data", "launches-web"):
        first, second = (sandbox.cli("undo", name, "--yes") for _ in range(2))
        assert (first.code, second.code, second.calls.writes) == (0, 0, []), first.stderr
    assert (old["VolumeId"] in sandbox.ebs.volumes, launch_settings(asg)) == (True, before)
    by = f", by {caller(sandbox)}"
    assert causes(sandbox, "data")["restore-volume"].endswith(by)
    assert causes(sandbox, "launches-web")["restore-instance-types"].endswith(by)


def test_undo_of_a_snapshot_is_recorded_if_there_is_a_table(sandbox: Sandbox) -> None:
    delete(sandbox, recycle_bin=False)
    run = sandbox.cli("undo", *sandbox.snapshots.all, "--yes")
    assert (run.code, "warning" in run.stderr) == (0, False)
    assert causes(sandbox, "data")["restore-volume"].endswith(f", by {caller(sandbox)}")


def test_a_unique_prefix_names_a_node_group_and_an_ambiguous_name_changes_nothing(
    sandbox: Sandbox,
) -> None:
    web = sandbox.make.nodegroup("web-2027a", sizes=(1, 2, 4), tags=TAGS)
    workers = sandbox.make.nodegroup("workers-2027b", sizes=(1, 2, 4), tags=TAGS)
    put_to_sleep(sandbox)
    for command in ("undo prod --yes", "undo prod/w --yes", "wake prod/w", "scale prod/w --min 1"):
        run = sandbox.cli(*command.split())
        assert (run.code, run.calls.writes) == (2, [])
        assert all(name in run.stderr for name in ("prod/web-2027a", "prod/workers-2027b"))

    assert sandbox.cli("explain", "prod/web").code == 0
    assert sandbox.cli("undo", "prod/web", "--yes").code == 0
    assert causes(sandbox, "prod/web")["undo-sizes"].startswith("remediator undo, by arn:")
    assert (web.sizes, workers.sizes) == ((1, 2, 4), (0, 0, 4))
    assert sandbox.cli("wake", "prod/work", "--wait").code == 0
    assert sandbox.cli("scale", "prod/work", "--max", "5", "--wait").code == 0
    assert workers.sizes == (1, 2, 5)

    # This group has no history, so its full name must not reach the other group's.
    sandbox.make.nodegroup("workers")
    run = sandbox.cli("undo", "prod/workers", "--yes")
    assert (run.code, run.calls.writes) == (2, [])
